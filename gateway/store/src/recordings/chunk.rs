//! The unit that a request's thread sends to the writer thread, and the state that both threads share.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::request_id::RequestId;

/// Written buffers are reused for later chunks, which avoids mapping and zeroing new pages.
const MAX_FREE_BUFFER_COUNT: usize = 32;

/// The memory budget and reusable buffers shared by all recordings.
#[derive(Default)]
pub struct BufferPool {
    /// The bytes of all recordings that have not been written to disk.
    pub unwritten_bytes: AtomicUsize,
    pub free_buffers: Mutex<Vec<Vec<u8>>>,
}

/// The state of one recording, shared by the request's thread and the writer thread.
pub struct RecordingState {
    pub id: RequestId,
    pub has_succeeded: AtomicBool,
    /// A write failed. Later chunks are discarded because they would be unreadable.
    pub has_write_error: AtomicBool,
}

/// Recording bytes that count toward [`BufferPool::unwritten_bytes`] until the chunk is dropped.
pub struct Chunk {
    pub bytes: Vec<u8>,
    pub is_first: bool,
    pub is_last: bool,
    pub state: Arc<RecordingState>,
    pub buffer_pool: Arc<BufferPool>,
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.buffer_pool.unwritten_bytes.fetch_sub(self.bytes.len(), Relaxed);
        let mut free_buffers = self.buffer_pool.free_buffers.lock();
        if free_buffers.len() < MAX_FREE_BUFFER_COUNT && !self.bytes.is_empty() {
            self.bytes.clear();
            free_buffers.push(mem::take(&mut self.bytes));
        }
    }
}
