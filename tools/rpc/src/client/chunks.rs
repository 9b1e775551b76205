//! Coalesces the buffered chunks of a response body without waiting for the network.
//!
//! The HTTP client delivers one chunk at a time from its connection task, so a body is pending between any two chunks
//! even when hundreds arrived in one read, and a forwarder would issue one write per chunk. A short-lived task
//! therefore yields to the connection task until a yield produces no chunk. The consumer cannot yield by itself: a
//! server polls its response again without returning to the scheduler.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::task::JoinHandle;

use super::classify::ClassifyError;
use crate::TransportError;

const MAX_COALESCED_BYTES: usize = 64 << 10;
/// The maximum number of chunks between two backlog checks. The interval doubles after each check that finds none.
const MAX_CHECK_INTERVAL: u32 = 32;

#[derive(Default)]
pub struct CoalescingBody<B = reqwest::Body> {
    state: BodyState<B>,
    check_interval: u32,
    chunks_until_check: u32,
}

#[derive(Default)]
enum BodyState<B> {
    Reading(B),
    Coalescing(JoinHandle<CoalescedChunks<B>>),
    Failed(TransportError),
    #[default]
    Ended,
}

struct CoalescedChunks<B> {
    bytes: Bytes,
    has_backlog: bool,
    next_state: BodyState<B>,
}

impl<B: http_body::Body<Data = Bytes, Error: ClassifyError> + Send + Unpin + 'static> CoalescingBody<B> {
    pub fn new(body: B) -> Self {
        Self { state: BodyState::from_body(body), check_interval: 0, chunks_until_check: 0 }
    }

    /// Whether the body has no further bytes or error to return.
    pub fn is_ended(&self) -> bool {
        matches!(self.state, BodyState::Ended)
    }

    /// Returns the next bytes, or `None` at the end of the body. Bytes received before an error are returned first.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, TransportError>> {
        loop {
            match &mut self.state {
                BodyState::Reading(body) => {
                    let next_chunk = ready!(poll_data(body, cx));
                    let (BodyState::Reading(body), Ok(Some(chunk))) = (mem::take(&mut self.state), &next_chunk) else {
                        return Poll::Ready(next_chunk);
                    };
                    if self.chunks_until_check > 0 || chunk.len() >= MAX_COALESCED_BYTES || body.is_end_stream() {
                        self.chunks_until_check = self.chunks_until_check.saturating_sub(1);
                        self.state = BodyState::from_body(body);
                        return Poll::Ready(next_chunk);
                    }
                    self.state = BodyState::Coalescing(tokio::spawn(coalesce_chunks(chunk.to_vec(), body)));
                }
                BodyState::Coalescing(task) => {
                    let coalesced_chunks = ready!(Pin::new(task).poll(cx));
                    self.state = BodyState::Ended;
                    let coalesced_chunks =
                        coalesced_chunks.map_err(|error| TransportError::Reset(error.to_string()))?;
                    self.check_interval = if coalesced_chunks.has_backlog {
                        0
                    } else {
                        (self.check_interval * 2).clamp(1, MAX_CHECK_INTERVAL)
                    };
                    (self.state, self.chunks_until_check) = (coalesced_chunks.next_state, self.check_interval);
                    return Poll::Ready(Ok(Some(coalesced_chunks.bytes)));
                }
                BodyState::Failed(_) | BodyState::Ended => {
                    return Poll::Ready(match mem::take(&mut self.state) {
                        BodyState::Failed(transport_error) => Err(transport_error),
                        _ => Ok(None),
                    });
                }
            }
        }
    }
}

impl<B: http_body::Body> BodyState<B> {
    fn from_body(body: B) -> Self {
        if body.is_end_stream() { Self::Ended } else { Self::Reading(body) }
    }
}

async fn coalesce_chunks<B>(mut bytes: Vec<u8>, mut body: B) -> CoalescedChunks<B>
where
    B: http_body::Body<Data = Bytes, Error: ClassifyError> + Unpin,
{
    let initial_length = bytes.len();
    let mut has_yielded = false;
    let terminal_state = poll_fn(|cx| {
        while bytes.len() < MAX_COALESCED_BYTES {
            match poll_data(&mut body, cx) {
                Poll::Ready(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
                Poll::Ready(Ok(None)) => return Poll::Ready(Some(BodyState::Ended)),
                Poll::Ready(Err(transport_error)) => return Poll::Ready(Some(BodyState::Failed(transport_error))),
                Poll::Pending if has_yielded => break,
                Poll::Pending => {
                    // Moves this task to the back of the run queue. Unlike `yield_now`, this makes no system call.
                    has_yielded = true;
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
            has_yielded = false;
        }
        Poll::Ready(None)
    })
    .await;
    CoalescedChunks {
        has_backlog: bytes.len() > initial_length,
        bytes: bytes.into(),
        next_state: terminal_state.unwrap_or_else(|| BodyState::from_body(body)),
    }
}

/// Returns trailers as an empty chunk, because Connect does not use them.
fn poll_data<B>(body: &mut B, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, TransportError>>
where
    B: http_body::Body<Data = Bytes, Error: ClassifyError> + Unpin,
{
    let frame = ready!(Pin::new(body).poll_frame(cx)).transpose().map_err(ClassifyError::classify_error)?;
    Poll::Ready(Ok(frame.map(|frame| frame.into_data().unwrap_or_default())))
}

#[cfg(test)]
mod tests {
    use http_body::Frame;
    use tokio::sync::mpsc;
    use tokio::time::{Duration, Instant, sleep, timeout};

    use super::*;

    impl ClassifyError for TransportError {
        fn classify_error(self) -> TransportError {
            self
        }
    }

    /// Delivers one chunk at a time from another task, as the HTTP client's body does.
    struct ChannelBody(mpsc::Receiver<Result<Bytes, TransportError>>);

    impl http_body::Body for ChannelBody {
        type Data = Bytes;
        type Error = TransportError;

        fn poll_frame(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
        ) -> Poll<Option<Result<Frame<Bytes>, TransportError>>> {
            self.0.poll_recv(cx).map(|chunk| Some(chunk?.map(Frame::data)))
        }
    }

    /// Sends one byte per chunk, `!` as an error, and `bursts` a second apart. Returns each result with its time in ms.
    async fn read_bursts(bursts: Vec<Vec<u8>>) -> Vec<(Result<Bytes, TransportError>, u64)> {
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            for burst in bursts {
                for byte in burst {
                    let chunk = if byte == b'!' { Err(TransportError::Empty) } else { Ok(vec![byte].into()) };
                    sender.send(chunk).await.unwrap();
                }
                sleep(Duration::from_secs(1)).await;
            }
        });
        let (mut chunks, start_time, mut results) =
            (CoalescingBody::new(ChannelBody(receiver)), Instant::now(), Vec::new());
        while let Some(next_chunk) =
            timeout(Duration::from_secs(60), poll_fn(|cx| chunks.poll_next(cx))).await.unwrap().transpose()
        {
            results.push((next_chunk, start_time.elapsed().as_millis() as u64));
        }
        results
    }

    #[tokio::test(start_paused = true)]
    async fn body_coalesces_buffered_chunks_without_waiting() {
        let results = read_bursts(vec![b"abc".into(), b"d".into(), b"e".into(), b"fg!".into()]).await;
        let build_result = |text: &'static str, elapsed_millis| (Ok(text.into()), elapsed_millis);
        assert_eq!(
            results,
            [
                build_result("abc", 0),
                build_result("d", 1000),
                build_result("e", 2000),
                build_result("fg", 3000),
                (Err(TransportError::Empty), 3000)
            ]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn body_detects_backlog_after_single_chunks_and_bounds_buffer() {
        let mut bursts = vec![b"a".to_vec(); 100];
        bursts.push(vec![b'b'; 2 * MAX_COALESCED_BYTES]);
        let sizes: Vec<_> =
            read_bursts(bursts).await.into_iter().skip(100).map(|(bytes, _)| bytes.unwrap().len()).collect();
        assert!(sizes.len() <= MAX_CHECK_INTERVAL as usize + 2, "{sizes:?}");
        assert_eq!(
            (sizes.iter().sum::<usize>(), sizes.iter().max()),
            (2 * MAX_COALESCED_BYTES, Some(&MAX_COALESCED_BYTES))
        );
    }
}
