//! The thread that writes and deletes recordings.

use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::PathBuf,
    sync::{
        atomic::Ordering::Relaxed,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use recording::create_file;

use super::{
    chunk::Chunk,
    files::{build_recording_path, list_recording_files},
    retention::Retention,
};
use crate::{clock::get_unix_time, database::Database, error::Result, private_files, request_id::RequestId};

const RETENTION_INTERVAL: Duration = Duration::from_secs(600);
/// Chunks are batched for this long, because waking the writer per chunk costs the sender as much as the write.
const BATCH_DELAY: Duration = Duration::from_millis(5);

pub enum WriterCommand {
    Write(Chunk),
    SetRetention(Retention),
    Flush(Sender<()>),
}

pub struct RecordingWriter {
    directory: PathBuf,
    database: Database,
    retention: Option<Retention>,
    file_sizes: BTreeMap<RequestId, u64>,
    total_bytes: u64,
    next_retention_time: Instant,
    is_failing: bool,
}

impl RecordingWriter {
    pub fn new(directory: PathBuf, database: Database) -> Self {
        let next_retention_time = Instant::now() + RETENTION_INTERVAL;
        Self {
            directory,
            database,
            retention: None,
            file_sizes: BTreeMap::new(),
            total_bytes: 0,
            next_retention_time,
            is_failing: false,
        }
    }

    pub fn process_commands(mut self, command_receiver: &Receiver<WriterCommand>) {
        loop {
            let timeout = self.next_retention_time.saturating_duration_since(Instant::now());
            let first_command = match command_receiver.recv_timeout(timeout) {
                Err(RecvTimeoutError::Disconnected) => return,
                receive_result => receive_result.ok(),
            };
            if matches!(first_command, Some(WriterCommand::Write(_))) {
                thread::sleep(BATCH_DELAY);
            }
            // Dropping `flush_senders`, after retention has run, unblocks the callers of `flush`.
            let (mut chunks, mut flush_senders) = (Vec::new(), Vec::new());
            for command in first_command.into_iter().chain(command_receiver.try_iter()) {
                match command {
                    WriterCommand::Write(chunk) => chunks.push(chunk),
                    WriterCommand::SetRetention(retention) => {
                        self.retention = Some(retention);
                        self.next_retention_time = Instant::now();
                    }
                    WriterCommand::Flush(flush_sender) => flush_senders.push(flush_sender),
                }
            }
            chunks.sort_by_key(|chunk| chunk.state.id);
            chunks
                .chunk_by(|previous_chunk, next_chunk| previous_chunk.state.id == next_chunk.state.id)
                .for_each(|chunks| self.process_chunks(chunks));
            drop(chunks);
            if Instant::now() >= self.next_retention_time {
                self.next_retention_time = Instant::now() + RETENTION_INTERVAL;
                self.scan_directory();
                self.apply_retention();
            } else if self.retention.is_some_and(|retention| self.total_bytes > retention.get_max_total_bytes()) {
                self.apply_retention();
            }
        }
    }

    /// Writes or discards consecutive `chunks` of one recording.
    fn process_chunks(&mut self, chunks: &[Chunk]) {
        let (Some(first_chunk), Some(last_chunk)) = (chunks.first(), chunks.last()) else { return };
        let recording_state = &first_chunk.state;
        if last_chunk.is_last
            && recording_state.has_succeeded.load(Relaxed)
            && self.retention.is_some_and(|retention| retention.errors_only)
        {
            return self.delete_recording(recording_state.id);
        }
        // Retention may delete the file of a request that is still running.
        let is_deleted = !first_chunk.is_first && !self.file_sizes.contains_key(&recording_state.id);
        if first_chunk.bytes.is_empty() || is_deleted || recording_state.has_write_error.load(Relaxed) {
            return;
        }
        let write_result = self.write_chunks(recording_state.id, first_chunk.is_first, chunks);
        if let Err(error) = &write_result
            && !self.is_failing
        {
            tracing::warn!(
                "cannot write a recording to {}: {error}; requests are still served",
                self.directory.display()
            );
        }
        self.is_failing = write_result.is_err();
        recording_state.has_write_error.store(write_result.is_err(), Relaxed);
    }

    /// Opens and closes the file on each call, so recording holds no file descriptor per stream.
    fn write_chunks(&mut self, id: RequestId, is_new: bool, chunks: &[Chunk]) -> io::Result<()> {
        let path = build_recording_path(&self.directory, id);
        let mut file = match is_new {
            true => create_file(&path)
                .or_else(|_| private_files::create_directory(&self.directory).and_then(|()| create_file(&path)))?,
            false => File::options().append(true).open(&path)?,
        };
        let byte_count: u64 = chunks.iter().map(|chunk| chunk.bytes.len() as u64).sum();
        *self.file_sizes.entry(id).or_default() += byte_count;
        self.total_bytes += byte_count;
        chunks.iter().try_for_each(|chunk| file.write_all(&chunk.bytes))
    }

    fn delete_recording(&mut self, id: RequestId) {
        let Some(byte_count) = self.file_sizes.remove(&id) else { return };
        self.total_bytes -= byte_count;
        let path = build_recording_path(&self.directory, id);
        if let Err(error) = fs::remove_file(&path)
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!("cannot delete {}: {error}", path.display());
        }
    }

    /// Rebuilds `file_sizes` from the directory, which reflects earlier runs and files that the user removed.
    fn scan_directory(&mut self) {
        match list_recording_files(&self.directory) {
            Ok(recordings) => {
                self.file_sizes = recordings.into_iter().map(|recording| (recording.id, recording.size_bytes)).collect()
            }
            Err(error) => tracing::warn!("cannot list {}: {error}", self.directory.display()),
        }
        self.total_bytes = self.file_sizes.values().sum();
    }

    fn apply_retention(&mut self) {
        let Some(retention) = self.retention else { return };
        // The limits apply even if the query for failed requests returns an error.
        let failed_ids = self.find_latest_failed_ids(retention.keep_error_dirs).unwrap_or_default();
        for id in retention.select_expired_ids(&self.file_sizes, &failed_ids, get_unix_time()) {
            self.delete_recording(id);
        }
    }

    fn find_latest_failed_ids(&self, max_count: usize) -> Result<HashSet<RequestId>> {
        let Some(oldest_id) = self.file_sizes.keys().next() else { return Ok(HashSet::new()) };
        let connection = self.database.open_connection()?;
        let sql = "SELECT id FROM requests WHERE outcome != 'ok' AND outcome = 'failed' AND id >= ? ORDER BY id DESC";
        let mut query = connection.prepare(sql)?;
        let failed_ids = query.query_map([oldest_id.0], |row| row.get(0).map(RequestId))?.map_while(Result::ok);
        Ok(failed_ids.filter(|id| self.file_sizes.contains_key(id)).take(max_count).collect())
    }
}
