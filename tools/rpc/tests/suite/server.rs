//! A raw TCP server whose bytes the test controls.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use recording::{NoOpScrubber, Recorder, Recording};
use rpc::{Call, Client, ClientOptions};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub const STREAM_HEAD: &[u8] =
    b"HTTP/1.1 200 OK\r\ncontent-type: application/connect+proto\r\nset-cookie: id=1\r\ntransfer-encoding: chunked\r\n\r\n";
pub const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

pub fn build_client() -> Client {
    Client::new(ClientOptions::default()).unwrap()
}

pub fn encode_chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

pub fn build_http_response(status: u16, content_type: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!("HTTP/1.1 {status} X\r\ncontent-type: {content_type}\r\ncontent-length: {length}\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

pub struct TestServer(TcpListener);

impl TestServer {
    pub async fn start() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub fn get_address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    pub fn build_call(&self) -> Call {
        Call::new(format!("http://{}", self.get_address()).parse().unwrap(), "/demo.Echo/Say", "hello")
    }

    pub async fn accept_connection(&self) -> Peer {
        let (socket, _) = self.0.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        Peer(BufReader::new(socket))
    }

    /// Answers one request, and leaves its connection open.
    pub async fn answer_request(&self, response: &[u8]) -> Peer {
        let mut peer = self.accept_connection().await;
        peer.read_request().await;
        peer.send_bytes(response).await;
        peer
    }
}

pub struct Peer(pub BufReader<TcpStream>);

impl Peer {
    /// Returns the next request's head, in lower case, and its body.
    pub async fn read_request(&mut self) -> (String, Vec<u8>) {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).await.unwrap(), 0, "the client hung up");
        }
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap_or("0");
        let body = self.read_bytes(length.parse().unwrap()).await;
        (head, body)
    }

    pub async fn read_bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).await.unwrap();
        bytes
    }

    /// Ignores write errors, because the client may disconnect before it has read all of `bytes`.
    pub async fn send_bytes(&mut self, bytes: &[u8]) {
        let _ = self.0.write_all(bytes).await;
    }

    pub async fn is_disconnected(&mut self) -> bool {
        matches!(self.0.read(&mut [0]).await, Ok(0) | Err(_))
    }
}

/// An in-memory destination for a recording.
#[derive(Clone, Default)]
pub struct MemorySink(Arc<Mutex<Vec<u8>>>);

impl MemorySink {
    pub fn create_recorder(&self) -> Recorder {
        Recorder::new(self.clone(), Arc::new(NoOpScrubber))
    }

    pub fn to_bytes(&self) -> Bytes {
        self.0.lock().clone().into()
    }

    pub fn read_recording(&self) -> Recording {
        Recording::from_reader(&*self.to_bytes()).unwrap()
    }
}

impl io::Write for MemorySink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::Write::write(&mut *self.0.lock(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
