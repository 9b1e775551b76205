use std::borrow::Cow;

use bytes::Bytes;
use http::HeaderMap;

use crate::{BaseUrl, gzip};
use recording::{CallRecorder, Codec, Recorder};

/// One request. It does not implement `Debug`, because `headers` and `message` may contain a credential.
#[derive(Clone)]
pub struct Call {
    pub base_url: BaseUrl,
    /// `/package.Service/Method`.
    pub path: Cow<'static, str>,
    /// Sent in addition to the protocol headers. gzip is requested only if these request it, but is always decoded.
    pub headers: HeaderMap,
    /// The message, as segments that are sent in order without copying. Protobuf can be split between any two fields,
    /// so a retry can replace one segment and share the others. JSON must be one segment.
    pub message: Vec<Bytes>,
    /// The gzip of `message`. If set, it is sent instead; a recording still has `message`.
    pub compressed_message: Option<Bytes>,
    pub codec: Codec,
    pub recorder: Option<Recorder>,
}

impl Call {
    pub fn new(base_url: BaseUrl, path: impl Into<Cow<'static, str>>, message: impl Into<Bytes>) -> Self {
        Self {
            base_url,
            path: path.into(),
            headers: HeaderMap::new(),
            message: vec![message.into()],
            compressed_message: None,
            codec: Codec::Proto,
            recorder: None,
        }
    }

    /// Sends the current `message` with gzip. CPU-bound: compress a large message on a blocking thread pool.
    #[must_use]
    pub fn compress_message(self) -> Self {
        Self { compressed_message: Some(gzip::compress_segments(&self.message).into()), ..self }
    }

    /// Writes the request to `recorder` and returns the recorder of its response.
    pub fn record_request(&self, recorder: &Recorder, is_streaming: bool) -> CallRecorder {
        recorder.record_request(self.path.clone(), self.codec, &self.headers, &self.message, is_streaming)
    }
}
