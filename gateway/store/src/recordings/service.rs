//! Owns the writer thread and creates the recordings that send to it.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    thread,
};

use recording::Scrub;

use super::{
    chunk::BufferPool,
    files::{StoredRecording, build_recording_path, list_recording_files},
    request_recording::RequestRecording,
    retention::Retention,
    sink::RecordingSink,
    writer::{RecordingWriter, WriterCommand},
};
use crate::{
    database::Database,
    error::{Error, Result},
    request_id::RequestId,
};

pub(crate) struct RecordingService {
    directory: PathBuf,
    command_sender: Sender<WriterCommand>,
    buffer_pool: Arc<BufferPool>,
}

impl RecordingService {
    pub fn spawn_writer(state_directory: &Path, database: Database) -> io::Result<Self> {
        let directory = state_directory.join("logs");
        let (command_sender, command_receiver) = mpsc::channel();
        let writer = RecordingWriter::new(directory.clone(), database);
        thread::Builder::new().name("recordings".into()).spawn(move || writer.process_commands(&command_receiver))?;
        Ok(Self { directory, command_sender, buffer_pool: Arc::default() })
    }

    pub fn flush_recordings(&self) {
        let (flush_sender, flush_receiver) = mpsc::channel();
        let _ = self.command_sender.send(WriterCommand::Flush(flush_sender));
        let _ = flush_receiver.recv();
    }

    pub fn set_retention(&self, retention: Retention) {
        let _ = self.command_sender.send(WriterCommand::SetRetention(retention));
    }

    pub fn start_recording(&self, id: RequestId, scrubber: Arc<dyn Scrub>) -> RequestRecording {
        RequestRecording::new(RecordingSink::new(id, self.command_sender.clone(), self.buffer_pool.clone()), scrubber)
    }

    pub fn get_recording_path(&self, id: RequestId) -> PathBuf {
        build_recording_path(&self.directory, id)
    }

    pub fn list_recordings(&self) -> Result<Vec<StoredRecording>> {
        list_recording_files(&self.directory).map_err(Error::for_path(&self.directory))
    }
}

impl Drop for RecordingService {
    fn drop(&mut self) {
        self.flush_recordings();
    }
}
