//! Converts a call to an HTTP request.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Method};
use http_body::{Body, Frame, SizeHint};

use crate::{Call, envelope};

const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("connect-protocol-version");
const STREAM_ENCODING: HeaderName = HeaderName::from_static("connect-content-encoding");

pub(super) fn build_request(call: Call, is_streaming: bool) -> reqwest::Request {
    let mut headers = call.headers;
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(call.codec.get_content_type(is_streaming)));
    headers.insert(PROTOCOL_VERSION, HeaderValue::from_static("1"));
    let is_compressed = call.compressed_message.is_some();
    if is_compressed {
        headers.insert(if is_streaming { STREAM_ENCODING } else { CONTENT_ENCODING }, HeaderValue::from_static("gzip"));
    }
    let mut body = SegmentedBody(call.compressed_message.map_or(call.message, |message| vec![message]).into());
    if is_streaming {
        let prefix = envelope::encode_prefix(if is_compressed { envelope::GZIP } else { 0 }, body.len());
        body.0.push_front(Bytes::copy_from_slice(&prefix));
    }
    // Set explicitly because hyper omits the header for an empty body, which some proxies reject with 411.
    headers.insert(CONTENT_LENGTH, body.len().into());

    let mut request = reqwest::Request::new(Method::POST, call.base_url.join_path(&call.path));
    *request.headers_mut() = headers;
    *request.body_mut() = Some(reqwest::Body::wrap(body));
    request
}

/// A body of known length whose segments are never concatenated in memory.
struct SegmentedBody(VecDeque<Bytes>);

impl SegmentedBody {
    fn len(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }
}

impl Body for SegmentedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|segment| Ok(Frame::data(segment))))
    }

    fn is_end_stream(&self) -> bool {
        self.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len() as u64)
    }
}
