//! The WebSocket transport: receives request messages and sends each output line as a message.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message, Utf8Bytes};

use crate::body::MAX_BODY_BYTES;
use crate::limits::MemoryLease;

/// The limit on requests received while another is being served.
const MAX_QUEUED_REQUEST_COUNT: usize = 4;
const READ_BUFFER_BYTES: usize = 16 << 10;
/// The header of a client's ping or pong: two bytes and the mask.
const CONTROL_HEADER_BYTES: usize = 6;

/// The client disconnected or exceeded a limit.
pub struct ConnectionClosed;

pub struct Peer<S> {
    socket: WebSocketStream<MeteredStream<S>>,
    queued_requests: VecDeque<Bytes>,
    /// Names the exceeded limit, if that is why the socket closes.
    close_frame: Option<CloseFrame>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Peer<S> {
    /// The socket's buffer memory is charged to `lease`.
    pub async fn new(io: S, lease: MemoryLease) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_message_size(Some(MAX_BODY_BYTES))
            .max_frame_size(Some(MAX_BODY_BYTES));
        let metered_stream = MeteredStream { io, lease, unparsed_bytes: 0, last_read_bytes: 0, request_bytes: 0 };
        let socket = WebSocketStream::from_raw_socket(metered_stream, Role::Server, Some(config)).await;
        Self { socket, queued_requests: VecDeque::new(), close_frame: None }
    }

    pub async fn close_socket(mut self) {
        let _ = self.socket.close(self.close_frame).await;
    }

    fn set_close_reason(&mut self, code: CloseCode, reason: impl Into<Utf8Bytes>) -> ConnectionClosed {
        self.close_frame = Some(CloseFrame { code, reason: reason.into() });
        ConnectionClosed
    }

    pub async fn next_request(&mut self) -> Result<Bytes, ConnectionClosed> {
        let message = match self.queued_requests.pop_front() {
            Some(message) => message,
            None => self.receive_message().await?,
        };
        self.socket.get_mut().request_bytes -= message.len();
        Ok(message)
    }

    async fn receive_message(&mut self) -> Result<Bytes, ConnectionClosed> {
        loop {
            match self.socket.next().await {
                Some(Ok(Message::Ping(payload) | Message::Pong(payload))) => {
                    self.socket.get_mut().release_control_frame(payload.len());
                    // Otherwise the pongs for a client that does not read would accumulate without limit.
                    self.socket.flush().await.map_err(|_| ConnectionClosed)?;
                }
                Some(Err(Error::Capacity(_))) => {
                    let reason = format!("the message is over the limit of {} MiB", MAX_BODY_BYTES >> 20);
                    return Err(self.set_close_reason(CloseCode::Size, reason));
                }
                Some(Err(Error::Io(error))) if error.kind() == io::ErrorKind::OutOfMemory => {
                    return Err(
                        self.set_close_reason(CloseCode::Again, "the memory limit for buffered messages is reached")
                    );
                }
                Some(Ok(Message::Close(_)) | Err(_)) | None => return Err(ConnectionClosed),
                Some(Ok(message)) => {
                    self.socket.get_mut().complete_request(message.len());
                    return Ok(message.into_data());
                }
            }
        }
    }

    /// Runs `future` while reading the socket, which answers pings and detects a disconnect immediately.
    pub async fn run_while_open<T>(&mut self, future: impl Future<Output = T>) -> Result<T, ConnectionClosed> {
        let mut future = std::pin::pin!(future);
        loop {
            let message = tokio::select! {
                biased;
                output = &mut future => return Ok(output),
                message = self.receive_message() => message?,
            };
            if self.queued_requests.len() == MAX_QUEUED_REQUEST_COUNT {
                return Err(self.set_close_reason(
                    CloseCode::Policy,
                    format!("more than {MAX_QUEUED_REQUEST_COUNT} requests are waiting"),
                ));
            }
            self.queued_requests.push_back(message);
        }
    }

    /// Sends each line as one message, and all of them in one write.
    pub async fn send_lines(&mut self, lines: Bytes) -> Result<(), ConnectionClosed> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &lines).chain([lines.len()]) {
            if start < end {
                let text = Utf8Bytes::try_from(lines.slice(start..end)).map_err(|_| ConnectionClosed)?;
                self.socket.feed(Message::Text(text)).await.map_err(|_| ConnectionClosed)?;
            }
            start = end + 1;
        }
        self.socket.flush().await.map_err(|_| ConnectionClosed)
    }
}

/// Charges incoming bytes to `lease`. The read buffer never shrinks, so neither does the lease.
struct MeteredStream<S> {
    io: S,
    lease: MemoryLease,
    /// At least the bytes that were read and are not yet part of a complete message.
    unparsed_bytes: usize,
    last_read_bytes: usize,
    /// The bytes of the complete requests that have not been taken.
    request_bytes: usize,
}

impl<S> MeteredStream<S> {
    fn release_control_frame(&mut self, payload_bytes: usize) {
        self.unparsed_bytes = self.unparsed_bytes.saturating_sub(CONTROL_HEADER_BYTES + payload_bytes);
    }

    /// The size of the request's frame headers is unknown, but only bytes of the last read can follow the request.
    fn complete_request(&mut self, payload_bytes: usize) {
        self.unparsed_bytes = self.unparsed_bytes.saturating_sub(payload_bytes).min(self.last_read_bytes);
        self.request_bytes += payload_bytes;
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for MeteredStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let previous_length = buffer.filled().len();
        ready!(Pin::new(&mut self.io).poll_read(context, buffer))?;
        self.last_read_bytes = buffer.filled().len() - previous_length;
        self.unparsed_bytes += self.last_read_bytes;
        let additional_bytes = (self.unparsed_bytes + self.request_bytes).saturating_sub(self.lease.byte_count());
        Poll::Ready(self.lease.reserve_bytes(additional_bytes).map_err(|_| io::ErrorKind::OutOfMemory.into()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for MeteredStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncWriteExt, duplex};
    use tokio::time::timeout;

    use super::*;
    use crate::limits::{MAX_BUFFERED_BYTES, MemoryBudget};

    /// Client frames with a zero mask.
    const PING_FRAME: &[u8] = b"\x89\x84\0\0\0\0ping";
    const TEXT_FRAME: &[u8] = b"\x81\x81\0\0\0\0a";
    const TIMEOUT: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn pings_and_frame_headers_do_not_accumulate_in_budget() {
        let budget = MemoryBudget::default();
        let mut other_lease = budget.create_lease();
        other_lease.reserve_bytes(MAX_BUFFERED_BYTES - 4096).unwrap();
        let (mut client, socket) = duplex(1 << 20);
        let mut peer = Peer::new(socket, budget.create_lease()).await;
        for _ in 0..2000 {
            client.write_all(PING_FRAME).await.unwrap();
            assert!(timeout(TIMEOUT, peer.next_request()).await.is_err(), "the socket closed");
        }
        for _ in 0..2000 {
            client.write_all(TEXT_FRAME).await.unwrap();
            assert!(timeout(TIMEOUT, peer.next_request()).await.unwrap().is_ok(), "the socket closed");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn unread_pongs_stop_reading() {
        let (mut client, socket) = duplex(1024);
        let mut peer = Peer::new(socket, MemoryBudget::default().create_lease()).await;
        let pings = PING_FRAME.repeat(10_000);
        tokio::select! {
            _ = peer.next_request() => panic!("the socket closed"),
            write_result = timeout(TIMEOUT, client.write_all(&pings)) => assert!(write_result.is_err()),
        }
    }
}
