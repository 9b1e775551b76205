//! Formats a failure in each API's error envelope, with the codes and text that make clients compact, retry or stop.

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use llm::{Failure, FailureKind};
use serde::Serialize;

use crate::api_kind::ApiKind;
use crate::client::Client;
use crate::json::{Fields, Object, object, to_vec};

/// Without `retry-after`, Codex responds to a persistent 503 with 30 requests in 25 s.
const OVERLOADED_RETRY_AFTER_SECONDS: u64 = 5;

/// The complete HTTP response to a request that failed before its response began.
#[derive(Debug)]
pub struct ErrorResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub fn build_error_response(api_kind: ApiKind, client: Client, failure: &Failure, request_id: &str) -> ErrorResponse {
    let formatter = ErrorFormatter { failure, request_id, client };
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert("x-should-retry", HeaderValue::from_static(if formatter.should_retry() { "true" } else { "false" }));
    if let Some(seconds) = formatter.get_retry_after_seconds() {
        headers.insert(RETRY_AFTER, client.clamp_retry_after(seconds).into());
    }
    let body = match api_kind {
        ApiKind::Messages => to_vec(object! { "type": "error" }.with_fields(formatter.build_anthropic_error())),
        ApiKind::Chat | ApiKind::Responses => {
            to_vec(object! { "error": formatter.build_openai_error(formatter.get_error_code()) })
        }
    };
    ErrorResponse { status: get_status_code(failure), headers, body }
}

pub fn get_status_code(failure: &Failure) -> StatusCode {
    use FailureKind::*;
    match failure.kind {
        InvalidRequest { .. } | UnknownPreviousResponse | ContextOverflow { .. } => StatusCode::BAD_REQUEST,
        Unauthenticated => StatusCode::UNAUTHORIZED,
        Forbidden | ContentPolicy => StatusCode::FORBIDDEN,
        NotFound | UnknownModel => StatusCode::NOT_FOUND,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        UnsupportedEncoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        RateLimited { .. } => StatusCode::TOO_MANY_REQUESTS,
        Internal => StatusCode::INTERNAL_SERVER_ERROR,
        Upstream => StatusCode::BAD_GATEWAY,
        Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        Timeout => StatusCode::GATEWAY_TIMEOUT,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ErrorFormatter<'a> {
    pub failure: &'a Failure,
    pub request_id: &'a str,
    pub client: Client,
}

impl<'a> ErrorFormatter<'a> {
    /// Builds Anthropic's error envelope without its `type` field.
    pub fn build_anthropic_error(self) -> Object<impl Fields> {
        let error = object! { "type": self.get_error_type(), "message": self.format_message() };
        object! { "error": error.with_optional("param", self.get_parameter()) }.with_fields(self.build_id_fields())
    }

    /// Builds OpenAI's error object with `code`.
    pub fn build_openai_error(self, code: &'static str) -> impl Serialize {
        let error_type =
            if get_status_code(self.failure).is_server_error() { "server_error" } else { self.get_error_type() };
        object! { "message": self.format_message(), "type": error_type, "param": self.get_parameter(), "code": code }
            .with_fields(self.build_id_fields())
    }

    /// Builds a WebSocket error message without its `type` field. Codex handles it like an HTTP response.
    pub fn build_websocket_error(self) -> Object<impl Fields> {
        let headers =
            object! {}.with_optional("retry-after", self.get_retry_after_seconds().map(|seconds| seconds.to_string()));
        let error = self.build_openai_error(self.get_error_code());
        object! { "status": get_status_code(self.failure).as_u16(), "headers": headers, "error": error }
    }

    pub fn get_error_code(self) -> &'static str {
        use FailureKind::*;
        match self.failure.kind {
            InvalidRequest { .. } => "invalid_request",
            UnknownPreviousResponse => "previous_response_not_found",
            Unauthenticated => "invalid_api_key",
            Forbidden => "permission_denied",
            NotFound => "not_found",
            UnknownModel => "model_not_found",
            TooLarge => "request_too_large",
            UnsupportedEncoding => "unsupported_encoding",
            ContextOverflow { .. } => "context_length_exceeded",
            RateLimited { .. } => "rate_limit_exceeded",
            ContentPolicy => "content_policy_violation",
            // Not `server_is_overloaded`, on which Codex ends the turn.
            Overloaded | Upstream | Timeout | Internal => "server_error",
        }
    }

    /// Returns the code for `response.failed`. Codex retries all but a few codes; `invalid_prompt` stops it.
    pub fn get_response_failed_code(self) -> &'static str {
        match self.failure.kind {
            FailureKind::ContextOverflow { .. } | FailureKind::RateLimited { .. } => self.get_error_code(),
            _ if get_status_code(self.failure).is_server_error() => self.get_error_code(),
            _ => "invalid_prompt",
        }
    }

    fn get_error_type(self) -> &'static str {
        match get_status_code(self.failure).as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            503 => "overloaded_error",
            504 => "timeout_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        }
    }

    fn should_retry(self) -> bool {
        matches!(get_status_code(self.failure).as_u16(), 429 | 502..=504)
            && self.get_retry_after_seconds().is_none_or(|seconds| self.client.should_wait(seconds))
    }

    fn build_id_fields(self) -> Object<impl Fields> {
        let [request_id, trace_id] = self.get_visible_ids();
        object! {}.with_optional("request_id", request_id).with_optional("trace_id", trace_id)
    }

    /// Returns the request id and trace id, omitting any that would make the client retry a non-retryable error.
    fn get_visible_ids(self) -> [Option<&'a str>; 2] {
        let is_visible = |id: &&str| self.should_retry() || !self.client.misreads_id_as_status(id);
        [Some(self.request_id), self.failure.trace_id.as_deref()].map(|id| id.filter(is_visible))
    }

    fn get_parameter(self) -> Option<String> {
        match &self.failure.kind {
            FailureKind::InvalidRequest { parameter } => parameter.clone(),
            FailureKind::UnknownPreviousResponse => Some("previous_response_id".into()),
            FailureKind::UnknownModel => Some("model".into()),
            _ => None,
        }
    }

    fn get_retry_after_seconds(self) -> Option<u64> {
        match self.failure.kind {
            FailureKind::RateLimited { retry_after } => Some((retry_after.as_secs_f64().ceil() as u64).max(1)),
            FailureKind::Overloaded => Some(OVERLOADED_RETRY_AFTER_SECONDS),
            _ => None,
        }
    }

    /// Clients match on this text: Claude Code on the context overflow, Codex on the retry delay, and pi retries only
    /// messages that indicate a server error. Most display only the message, so an upstream failure repeats the ids.
    fn format_message(self) -> String {
        let Failure { kind, message, trace_id, .. } = self.failure;
        let text = match (kind, self.get_retry_after_seconds()) {
            (FailureKind::ContextOverflow { tokens, limit }, _) => {
                return format!("prompt is too long: {tokens} tokens > {limit} maximum");
            }
            (FailureKind::Overloaded, Some(wait_seconds)) => {
                format!("Overloaded, try again in {wait_seconds}s: {message}")
            }
            (_, Some(wait_seconds)) => format!("Rate limit reached, try again in {wait_seconds}s: {message}"),
            (FailureKind::Upstream | FailureKind::Timeout, _) => format!("Upstream server error: {message}"),
            _ => message.clone(),
        };
        if trace_id.is_none() && !get_status_code(self.failure).is_server_error() {
            return text;
        }
        match self.get_visible_ids() {
            [Some(request_id), Some(trace_id)] => format!("{text} (request id {request_id}, trace id {trace_id})"),
            [Some(request_id), None] => format!("{text} (request id {request_id})"),
            [None, Some(trace_id)] => format!("{text} (trace id {trace_id})"),
            [None, None] => text,
        }
    }
}
