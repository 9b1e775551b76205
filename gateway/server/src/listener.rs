//! Accepts connections, and limits the resources that a slow or idle one can hold.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use crate::shutdown::Shutdown;

/// Further connections wait in the kernel's backlog.
const MAX_CONNECTION_COUNT: usize = 4096;
/// The timeout for receiving request headers, which is also the idle timeout between requests.
const HEADER_READ_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a client may leave a response unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
/// Limits the request headers, and the response bytes buffered for a client that does not read.
const MAX_BUFFER_BYTES: usize = 128 << 10;
/// File descriptor exhaustion is transient, and an immediate retry would busy-loop.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub fn bind_socket(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another program take the port over.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTION_COUNT as u32)
}

/// Serves `router` until `shutdown` starts to drain. Active requests then run to completion.
pub async fn accept_connections(listener: TcpListener, router: Router, shutdown: Shutdown) {
    let connection_permits = Arc::new(Semaphore::new(MAX_CONNECTION_COUNT));
    let accept_loop = async {
        while let Ok(permit) = Arc::clone(&connection_permits).acquire_owned().await {
            match listener.accept().await {
                Ok((socket, _)) => {
                    let _ = socket.set_nodelay(true);
                    let connection = serve_connection(socket, router.clone(), shutdown.drain_token.child_token());
                    shutdown.tasks.spawn(async move {
                        connection.await;
                        drop(permit);
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    };
    shutdown.drain_token.run_until_cancelled(accept_loop).await;
}

async fn serve_connection(
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    router: Router,
    cancellation_token: CancellationToken,
) {
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(WRITE_TIMEOUT));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_READ_TIMEOUT)
        .max_buf_size(MAX_BUFFER_BYTES)
        .serve_connection(TokioIo::new(Box::pin(socket)), TowerToHyperService::new(router))
        .with_upgrades();
    let mut connection = pin!(connection);
    // A connection error is caused by the client, and the request's row already records it.
    if cancellation_token.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use axum::routing::get;
    use tokio::io::{AsyncWriteExt, duplex};
    use tokio::time::{Instant, timeout};

    use super::*;

    async fn measure_time_until_close(request: &[u8]) -> Duration {
        let stream_forever =
            || async { Body::from_stream(futures_util::stream::repeat_with(|| io::Result::Ok("more"))) };
        let (mut client, socket) = duplex(1024);
        client.write_all(request).await.unwrap();
        let start_time = Instant::now();
        let connection =
            serve_connection(socket, Router::new().route("/", get(stream_forever)), CancellationToken::new());
        timeout(Duration::from_secs(3600), connection).await.expect("the connection was never closed");
        start_time.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn incomplete_headers_time_out() {
        assert_eq!(measure_time_until_close(b"").await, HEADER_READ_TIMEOUT);
        assert_eq!(measure_time_until_close(b"GET / HTTP/1.1\r\nhost").await, HEADER_READ_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn unread_response_times_out() {
        assert_eq!(measure_time_until_close(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await, WRITE_TIMEOUT);
    }
}
