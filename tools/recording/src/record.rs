//! The decoded records of a recording.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::call_error::CallError;
use crate::codec::Codec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Time since the recording began.
    pub elapsed: Duration,
    pub entry: Entry,
}

/// `call_index` numbers the calls of a file from 0, in request order. Calls may overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Request {
        call_index: usize,
        request: RecordedRequest,
    },
    Head {
        call_index: usize,
        head: ResponseHead,
    },
    /// One response message, inflated.
    Frame {
        call_index: usize,
        message: Bytes,
    },
    End {
        call_index: usize,
        end: CallEnd,
    },
    /// Annotations with the same `name` are parts of one text.
    Annotation {
        name: String,
        data: Bytes,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedRequest {
    /// `/package.Service/Method`.
    pub path: String,
    #[serde(rename = "streaming")]
    pub is_streaming: bool,
    pub codec: Codec,
    pub headers: Vec<(String, String)>,
    #[serde(skip)]
    pub message: Bytes,
}

/// The HTTP status and headers of a response.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResponseHead {
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallEnd {
    pub outcome: CallOutcome,
    /// The JSON of the end envelope or of a unary error. After a transport error, the bytes that followed the last
    /// complete frame: their envelope prefix, then zeros, because a partial message cannot be scrubbed.
    pub bytes: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Clean,
    Failed(CallError),
    /// The caller dropped the call.
    Cancelled,
}
