use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::status::Status;

/// A failed call. The client's messages never contain a URL's userinfo, a header value or part of a body.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallError {
    /// The service returned an error status.
    #[error("{0}")]
    Server(Status),
    /// The response is not Connect: it came from a proxy, for example, or a router without this path.
    #[error("the answer was an HTTP page with status {status}, not a Connect reply")]
    #[serde(rename = "page")]
    UnexpectedHttpResponse { status: u16 },
    /// The connection or the framing failed.
    #[error(transparent)]
    Transport(#[from] TransportError),
}

impl CallError {
    /// Returns the server's code, or the code that Connect infers from the HTTP status. A transport error has none.
    pub fn get_code(&self) -> Option<Code> {
        match self {
            Self::Server(status) => Some(status.code),
            Self::UnexpectedHttpResponse { status } => Some(Code::from_http_status(*status)),
            Self::Transport(_) => None,
        }
    }
}

/// A connection or framing error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TransportError {
    /// No connection was made, so the request was not sent.
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// The connection or the HTTP/2 stream ended before the HTTP response was complete.
    #[error("the connection was interrupted: {0}")]
    Reset(String),
    #[error("the stream ended before any frame")]
    Empty,
    /// Both sizes include the envelope's prefix.
    #[error("the stream ended inside an envelope, after {received} of {expected} bytes")]
    #[serde(rename = "cut")]
    Truncated { expected: usize, received: usize },
    #[error("the stream ended without an end-of-stream envelope")]
    MissingEnd,
    #[error("an envelope has the invalid flags {0:#04x}")]
    #[serde(rename = "bad_flags")]
    InvalidFlags(u8),
    #[error("a message is larger than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("a compressed message is not valid gzip")]
    #[serde(rename = "bad_gzip")]
    InvalidGzip,
    #[error("the end-of-stream envelope is not the JSON object that Connect defines")]
    #[serde(rename = "bad_end")]
    InvalidEnd,
}
