//! The steps common to unary and streaming calls: sending, validating the response head, and recording.

use std::future::poll_fn;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};

use super::chunks::CoalescingBody;
use super::classify::ClassifyError;
use super::pool::ConnectionPools;
use super::request;
use crate::{Call, Codec, Error, Status, TransportError, gzip};
use recording::{CallOutcome, CallRecorder};

/// The maximum size of a response message, both compressed and inflated.
pub const MAX_RESPONSE_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;

/// A call in progress. Every method records an error before returning it.
pub(super) struct ActiveCall {
    is_streaming: bool,
    recorder: Option<CallRecorder>,
}

impl ActiveCall {
    pub fn new(call: &Call, is_streaming: bool) -> Self {
        Self {
            is_streaming,
            recorder: call.recorder.as_ref().map(|recorder| call.record_request(recorder, is_streaming)),
        }
    }

    /// Returns the response body if the status and content type indicate RPC messages.
    pub async fn send_request(&mut self, pools: &ConnectionPools, call: Call) -> Result<CoalescingBody, Error> {
        let codec = call.codec;
        let http_client =
            pools.get_client(&call.base_url).map_err(|transport_error| self.record_error(transport_error, &[]))?;
        let send_result = http_client.execute(request::build_request(call, self.is_streaming)).await;
        let (head, body) =
            http::Response::from(send_result.map_err(|error| self.record_error(error.classify_error(), &[]))?)
                .into_parts();
        let body = CoalescingBody::new(body);
        if let Some(recorder) = &self.recorder {
            recorder.record_head(head.status.as_u16(), &head.headers);
        }
        let media_type = parse_media_type(&head.headers);
        if head.status == StatusCode::OK && self.is_message_type(&media_type, codec) {
            return Ok(body);
        }
        // Any other body is dropped unread: it is not used, and may be unbounded.
        if head.status != StatusCode::OK && media_type == Codec::Json.get_content_type(false) {
            let json = collect_body(body, MAX_ERROR_BYTES).await.unwrap_or_default();
            if let Some(status) = serde_json::from_slice(&json).ok().and_then(|json| Status::from_json(&json, None)) {
                return Err(self.record_error(Error::Server(status), &json));
            }
        }
        Err(self.record_error(Error::UnexpectedHttpResponse { status: head.status.as_u16() }, &[]))
    }

    /// Protobuf has many media types, so a unary response is rejected only if it is text, JSON or XML.
    fn is_message_type(&self, media_type: &str, codec: Codec) -> bool {
        if self.is_streaming || codec == Codec::Json {
            media_type == codec.get_content_type(self.is_streaming)
        } else {
            !media_type.starts_with("text/") && !media_type.ends_with("json") && !media_type.ends_with("xml")
        }
    }

    /// Reads the body of a unary response.
    pub async fn read_message(&mut self, body: CoalescingBody) -> Result<Bytes, Error> {
        let message = collect_body(body, MAX_RESPONSE_BYTES)
            .await
            .map_err(|transport_error| self.record_error(transport_error, &[]))?;
        self.record_frame(&message);
        self.record_end(CallOutcome::Clean, &[]);
        Ok(message)
    }

    pub fn record_frame(&self, message: &[u8]) {
        if let Some(recorder) = &self.recorder {
            recorder.record_frame(message);
        }
    }

    pub fn record_end(&mut self, outcome: CallOutcome, bytes: &[u8]) {
        if let Some(recorder) = self.recorder.take() {
            recorder.record_end(outcome, bytes);
        }
    }

    pub fn record_error(&mut self, error: impl Into<Error>, bytes: &[u8]) -> Error {
        let error = error.into();
        self.record_end(CallOutcome::Failed(error.clone()), bytes);
        error
    }
}

fn parse_media_type(headers: &HeaderMap) -> String {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Reads a complete body. Inflates it if it has the gzip magic, because intermediaries drop `content-encoding`.
async fn collect_body(mut body: CoalescingBody, max_bytes: usize) -> Result<Bytes, TransportError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = poll_fn(|cx| body.poll_next(cx)).await? {
        if bytes.len() + chunk.len() > max_bytes {
            return Err(TransportError::TooLarge { limit: max_bytes });
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(if bytes.starts_with(gzip::MAGIC) { gzip::inflate_bytes(&bytes, max_bytes)? } else { bytes }.into())
}
