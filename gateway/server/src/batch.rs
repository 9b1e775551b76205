//! Combines the chunks that are ready into one write, without waiting for more.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::Bytes;
use futures_util::Stream;

/// A larger batch saves no time and delays the client.
const MAX_BATCH_BYTES: usize = 32 << 10;

pub enum ChunkOutcome {
    Continue,
    End,
    /// Abort the connection, so that the client detects the truncated response.
    Abort,
}

pub trait ChunkSource: Unpin {
    /// Appends the next chunk, which may be empty, to `output`.
    fn poll_chunk(&mut self, context: &mut Context<'_>, output: &mut Vec<u8>) -> Poll<ChunkOutcome>;

    /// Called with each batch before it is written.
    fn observe_batch(&mut self, _batch: &[u8]) {}
}

pub struct BatchStream<S> {
    pub source: S,
    buffer: Vec<u8>,
    state: StreamState,
}

enum StreamState {
    Open,
    Aborting { is_flushed: bool },
    Closed,
}

impl<S> BatchStream<S> {
    pub fn new(source: S) -> Self {
        Self { source, buffer: Vec::new(), state: StreamState::Open }
    }
}

impl<S: ChunkSource> Stream for BatchStream<S> {
    type Item = io::Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        while matches!(this.state, StreamState::Open) && this.buffer.len() < MAX_BATCH_BYTES {
            match this.source.poll_chunk(context, &mut this.buffer) {
                Poll::Ready(ChunkOutcome::Continue) => {}
                Poll::Ready(ChunkOutcome::End) => this.state = StreamState::Closed,
                Poll::Ready(ChunkOutcome::Abort) => this.state = StreamState::Aborting { is_flushed: false },
                Poll::Pending if this.buffer.is_empty() => return Poll::Pending,
                Poll::Pending => break,
            }
        }
        if !this.buffer.is_empty() {
            this.source.observe_batch(&this.buffer);
            return Poll::Ready(Some(Ok(std::mem::take(&mut this.buffer).into())));
        }
        match this.state {
            // hyper discards unwritten data when a body fails, and flushes when a body is pending.
            StreamState::Aborting { is_flushed: false } => {
                this.state = StreamState::Aborting { is_flushed: true };
                context.waker().wake_by_ref();
                Poll::Pending
            }
            StreamState::Aborting { is_flushed: true } => {
                Poll::Ready(Some(Err(io::ErrorKind::ConnectionAborted.into())))
            }
            StreamState::Open | StreamState::Closed => Poll::Ready(None),
        }
    }
}
