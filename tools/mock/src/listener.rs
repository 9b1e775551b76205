//! The accept loop. It retains each socket, so that a fault can reset the connection.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use crate::dispatcher::Dispatcher;
use crate::plan::Abort;
use crate::service::Service;
use crate::shared_socket::SharedSocket;

/// Large enough for a load test to open all its connections at once.
const LISTEN_BACKLOG: u32 = 4096;

/// The delay after `accept` fails, which it does while the process is out of file descriptors.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Returns the bound address, which differs from `address` if its port is 0, and the listener.
pub(crate) fn bind_listener(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok((socket.local_addr()?, socket.listen(LISTEN_BACKLOG)?))
}

/// Serves until dropped, which also closes every connection.
pub(crate) async fn accept_connections(listener: TcpListener, dispatcher: Arc<Dispatcher<impl Service>>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accept_result = listener.accept() => match accept_result {
                Ok((socket, _)) => drop(connections.spawn(serve_socket(socket, dispatcher.clone()))),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            },
        }
    }
}

async fn serve_socket(socket: TcpStream, dispatcher: Arc<Dispatcher<impl Service>>) {
    let _ = socket.set_nodelay(true);
    let socket = SharedSocket::new(socket);
    if serve_connection(socket.clone(), dispatcher).await == Some(Abort::Reset) {
        // Closing without lingering sends RST instead of FIN.
        let _ = socket.lock().set_zero_linger();
    }
}

/// Serves HTTP/1.1 or HTTP/2 on one connection. Returns the [`Abort`] if a response aborted it.
pub(crate) async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    dispatcher: Arc<Dispatcher<impl Service>>,
) -> Option<Abort> {
    dispatcher.journal.record_connection();
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // Copying small frames into one buffer takes far fewer system calls than vectored writes.
    builder.http1().writev(false);
    builder.http2().max_concurrent_streams(None);
    let handler = service_fn(move |request| dispatcher.clone().handle_request(request));
    let error = builder.serve_connection(TokioIo::new(stream), handler).await.err()?;
    let mut causes = std::iter::successors(Some(&*error as &dyn Error), |&error| error.source());
    causes.find_map(|cause| cause.downcast_ref().copied())
}
