//! The handle of a running server.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use tokio::io::DuplexStream;
use tokio::task::JoinHandle;

use crate::body::ResponseBody;
use crate::codec::MethodIndex;
use crate::dispatcher::Dispatcher;
use crate::journal::{Journal, JournalSnapshot};
use crate::listener::{accept_connections, bind_listener, serve_connection};
use crate::plan::Abort;
use crate::service::Service;
use crate::timeout::{TimeoutError, run_with_timeout};

const PIPE_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct ServerConfig {
    pub listen_address: SocketAddr,
    /// The methods to serve. Any other path gets status 404.
    pub methods: MethodIndex,
    /// The maximum size of a request message, both compressed and inflated.
    pub max_request_bytes: usize,
    /// How many of the latest requests the journal retains.
    pub journal_capacity: usize,
}

/// A running server. Dropping it closes the listener and every socket.
pub struct Server<S: Service> {
    address: SocketAddr,
    dispatcher: Arc<Dispatcher<S>>,
    accept_task: JoinHandle<()>,
}

impl<S: Service> Server<S> {
    /// Binds `config.listen_address` and serves `service` on the current tokio runtime.
    pub fn start_listening(config: ServerConfig, service: S) -> io::Result<Self> {
        let ServerConfig { listen_address, methods, max_request_bytes, journal_capacity } = config;
        let (address, listener) = bind_listener(listen_address)?;
        let journal = Journal::new(journal_capacity, methods.keys().cloned());
        let dispatcher = Arc::new(Dispatcher { service, journal, methods, max_request_bytes });
        let accept_task = tokio::spawn(accept_connections(listener, dispatcher.clone()));
        Ok(Self { address, dispatcher, accept_task })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn service(&self) -> &S {
        &self.dispatcher.service
    }

    pub fn get_snapshot(&self) -> JournalSnapshot<S::Violation> {
        self.dispatcher.journal.subscribe_to_changes().borrow().clone()
    }

    /// Returns the first snapshot that satisfies `predicate`. `timeout` is real time, even under a paused clock.
    pub async fn wait_until(
        &self,
        timeout: Duration,
        predicate: impl FnMut(&JournalSnapshot<S::Violation>) -> bool,
    ) -> Result<JournalSnapshot<S::Violation>, TimeoutError> {
        let mut receiver = self.dispatcher.journal.subscribe_to_changes();
        let wait = async { receiver.wait_for(predicate).await.expect("`self` owns the sender").clone() };
        run_with_timeout(timeout, wait).await
    }

    /// Opens an in-memory connection and returns the client's end. Works under a paused clock.
    pub fn open_connection(&self) -> DuplexStream {
        let (client_stream, server_stream) = tokio::io::duplex(PIPE_BUFFER_BYTES);
        tokio::spawn(serve_connection(server_stream, self.dispatcher.clone()));
        client_stream
    }

    /// Handles `request` without a connection. Works under a paused clock.
    pub async fn handle_request(&self, request: http::Request<Bytes>) -> Result<http::Response<ResponseBody>, Abort> {
        self.dispatcher.clone().handle_request(request.map(Full::new)).await
    }
}

impl<S: Service> Drop for Server<S> {
    fn drop(&mut self) {
        self.accept_task.abort();
    }
}
