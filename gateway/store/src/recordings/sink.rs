//! Sends a recording's bytes to the writer thread, in bounded memory.

use std::{
    io::{self, Write},
    mem,
    sync::{Arc, atomic::Ordering::Relaxed, mpsc::Sender},
};

use super::{
    chunk::{BufferPool, Chunk, RecordingState},
    writer::WriterCommand,
};
use crate::request_id::RequestId;

/// Most turns fit in one chunk and cost one send and one write. Larger chunks need new pages, in the kernel too.
const CHUNK_BYTES: usize = 256 << 10;
/// Recordings are truncated when this many bytes await the disk. The stages of the largest request fit.
const MAX_UNWRITTEN_BYTES: usize = 128 << 20;

pub struct RecordingSink {
    pub state: Arc<RecordingState>,
    buffer: Vec<u8>,
    is_first: bool,
    command_sender: Sender<WriterCommand>,
    buffer_pool: Arc<BufferPool>,
}

impl RecordingSink {
    pub fn new(id: RequestId, command_sender: Sender<WriterCommand>, buffer_pool: Arc<BufferPool>) -> Self {
        let state = Arc::new(RecordingState { id, has_succeeded: false.into(), has_write_error: false.into() });
        Self { state, buffer: Vec::new(), is_first: true, command_sender, buffer_pool }
    }

    fn send_chunk(&mut self, is_last: bool) {
        let _ = self.command_sender.send(WriterCommand::Write(Chunk {
            bytes: mem::take(&mut self.buffer),
            is_first: mem::take(&mut self.is_first),
            is_last,
            state: self.state.clone(),
            buffer_pool: self.buffer_pool.clone(),
        }));
    }
}

impl Write for RecordingSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(CHUNK_BYTES - self.buffer.len())];
        let reserve_bytes =
            |unwritten_bytes| Some(unwritten_bytes + bytes.len()).filter(|&sum| sum <= MAX_UNWRITTEN_BYTES);
        if self.buffer_pool.unwritten_bytes.try_update(Relaxed, Relaxed, reserve_bytes).is_err() {
            tracing::warn!(
                "the recording of {} is truncated: over {MAX_UNWRITTEN_BYTES} bytes are queued for the disk",
                self.state.id
            );
            return Err(io::ErrorKind::StorageFull.into());
        }
        if self.buffer.capacity() == 0 {
            self.buffer = self.buffer_pool.free_buffers.lock().pop().unwrap_or_default();
        }
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() == CHUNK_BYTES {
            self.send_chunk(false);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        // The recorder flushes just before it drops the sink. After a success, the chunk sent on drop is sufficient.
        if !self.buffer.is_empty() && !self.state.has_succeeded.load(Relaxed) {
            self.send_chunk(false);
        }
        Ok(())
    }
}

impl Drop for RecordingSink {
    fn drop(&mut self) {
        self.send_chunk(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalled_writer_bounds_and_releases_memory() {
        let (command_sender, command_receiver) = std::sync::mpsc::channel();
        let buffer_pool = Arc::new(BufferPool {
            unwritten_bytes: (MAX_UNWRITTEN_BYTES - 3 * CHUNK_BYTES).into(),
            ..BufferPool::default()
        });
        let mut sink = RecordingSink::new(RequestId::generate(), command_sender, buffer_pool.clone());
        let chunk = vec![0; CHUNK_BYTES];
        assert_eq!((0..10).take_while(|_| sink.write_all(&chunk).is_ok()).count(), 3);
        drop((sink, command_receiver));
        assert_eq!(buffer_pool.unwritten_bytes.load(Relaxed), MAX_UNWRITTEN_BYTES - 3 * CHUNK_BYTES);
    }
}
