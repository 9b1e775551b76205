//! A response as a lazy sequence of body actions, independent of the call's codec.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use rpc::{Status, end_of_stream};
use tokio::time::Instant;

pub(crate) const HTML_BODY: &[u8] = b"<!DOCTYPE html>\n<html><head><title>Gateway error</title></head>\n\
    <body><h1>This page comes from a proxy, not from the service</h1></body></html>\n";

/// One step of a response body.
#[derive(Clone)]
pub enum BodyAction {
    /// Sends a protobuf message in the call's codec and framing.
    Message(Bytes),
    /// Sends the end envelope with this JSON payload.
    End(Bytes),
    /// Sends these bytes without encoding or framing.
    Raw(Bytes),
    WaitUntil(Instant),
    /// Keeps the body open until the client disconnects.
    Hang,
    Abort(Abort),
}

/// How a connection is aborted. On HTTP/2, both variants reset only the call's stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Abort {
    #[error("the response plan closed the connection")]
    Close,
    #[error("the response plan reset the connection")]
    Reset,
}

impl BodyAction {
    /// Waits until `delay` from now.
    pub fn from_delay(delay: Duration) -> Self {
        Instant::now().checked_add(delay).map_or(Self::Hang, Self::WaitUntil)
    }

    /// Ends a stream with `error`, or successfully if it is `None`.
    pub fn from_end_status(error: Option<&Status>) -> Self {
        Self::End(end_of_stream::encode_payload(error).into())
    }
}

/// The HTTP head and the body actions of one response.
pub struct ResponsePlan {
    /// The status and content type, or `None` for those of a successful call.
    pub(crate) http_head: Option<(StatusCode, &'static str)>,
    pub(crate) actions: Box<dyn Iterator<Item = BodyAction> + Send>,
    pub(crate) is_trickled: bool,
}

impl ResponsePlan {
    /// Creates a plan with a successful head. Each of `actions` is pulled after the previous one has executed.
    pub fn new(actions: impl IntoIterator<Item = BodyAction, IntoIter: Send + 'static>) -> Self {
        Self { http_head: None, actions: Box::new(actions.into_iter()), is_trickled: false }
    }

    /// Creates the plain text response to a request that is not a valid call.
    pub(crate) fn from_http_status(status: StatusCode) -> Self {
        Self::new([BodyAction::Raw(format!("{status}\n").into())]).with_http_head(status, "text/plain; charset=utf-8")
    }

    /// Creates an HTML error page with `status`, as a proxy sends.
    pub fn from_html_status(status: StatusCode) -> Self {
        Self::new([BodyAction::Raw(Bytes::from_static(HTML_BODY))]).with_http_head(status, "text/html; charset=utf-8")
    }

    /// Creates a response that fails with `status`: in the end envelope if `is_streaming`, otherwise as an HTTP error.
    pub fn from_error(status: &Status, is_streaming: bool) -> Self {
        if is_streaming {
            return Self::new([BodyAction::from_end_status(Some(status))]);
        }
        let http_status =
            StatusCode::from_u16(status.code.to_http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self::new([BodyAction::Raw(status.to_json().into())]).with_http_head(http_status, "application/json")
    }

    pub(crate) fn with_http_head(self, status: StatusCode, content_type: &'static str) -> Self {
        Self { http_head: Some((status, content_type)), ..self }
    }

    /// Sends one byte per write if `is_trickled`.
    pub fn with_trickle(self, is_trickled: bool) -> Self {
        Self { is_trickled, ..self }
    }

    pub fn prepend_action(self, action: BodyAction) -> Self {
        Self { actions: Box::new([action].into_iter().chain(self.actions)), ..self }
    }
}
