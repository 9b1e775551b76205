//! Classifies a failed call: by its message first, because Devin's status codes are unreliable, and then by its code.

use std::time::Duration;

use redact::redact_text;
use rpc::{Code, Error, Status};

use crate::known_error::{KnownError, is_opaque_text};
use crate::quota::QuotaWindow;
use crate::reset_delay::parse_reset_delay;
use crate::token_format::register_token_prefixes;

const MAX_TRACE_ID_CHARS: usize = 64;

/// The cause of a failed call, which determines whether and when it may be retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// The connection or the stream failed.
    Transient,
    /// The model has no capacity (E12).
    Overloaded,
    /// The message names no cause (E1, E2, E14): an outage, an invalid request or an invalid model.
    Opaque(Code),
    /// The client's name or version is refused (E7, E7b). E1 with their code does not state the cause.
    ClientRejected {
        is_certain: bool,
    },
    /// The model does not accept documents or video (E4).
    UnsupportedMedia,
    /// The prompt exceeds the context window (E3).
    ContextOverflow,
    /// The limit, and the delay until it resets if the message states one.
    RateLimited(LimitKind, Option<Duration>),
    InvalidCredential,
    /// A policy refusal (E9, E10). The request must never be resent.
    ContentPolicy,
    /// A denial with an unknown message. It may be a reworded policy refusal, so it is never resent.
    Forbidden,
    /// The request is invalid for a reason that the message states (E5), or with an unknown message. That may be a
    /// reworded policy refusal, so it is never resent.
    InvalidRequest,
    RequestTooLarge,
    DeadlineExceeded,
    /// Any other error that a retry would not fix.
    NonRetryable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LimitKind {
    /// Applies to the whole account.
    Messages,
    /// Applies to the requested model. A limit of unknown scope is treated as this kind.
    Model,
    FreeModels,
    Quota(QuotaWindow),
}

/// An error status from Devin, parsed and classified.
#[derive(Debug, PartialEq, Eq)]
pub struct ClassifiedStatus {
    pub class: ErrorClass,
    pub known_error: Option<KnownError>,
    /// The message and the details, with credentials redacted and the trace id removed.
    pub message: String,
    pub trace_id: Option<String>,
}

pub fn classify_error(error: &Error) -> ErrorClass {
    match error {
        Error::Server(status) => classify_status(status).class,
        Error::UnexpectedHttpResponse { status: 429 } => ErrorClass::RateLimited(LimitKind::Model, None),
        Error::UnexpectedHttpResponse { status: 413 } => ErrorClass::RequestTooLarge,
        Error::UnexpectedHttpResponse { status: 408 | 500.. } | Error::Transport(_) => ErrorClass::Transient,
        Error::UnexpectedHttpResponse { .. } => match error.get_code() {
            Some(Code::Unauthenticated) => ErrorClass::InvalidCredential,
            Some(Code::PermissionDenied) => ErrorClass::Forbidden,
            _ => ErrorClass::NonRetryable,
        },
    }
}

pub fn classify_status(status: &Status) -> ClassifiedStatus {
    register_token_prefixes();
    let redacted_message = redact_text(&status.message);
    let (text, trace_id) = split_trace_id(&redacted_message);
    let details: String = status.details.iter().map(|detail| format!(" {detail}")).collect();
    let message = [text, &redact_text(&details)].concat();
    let lowercase_message = message.to_ascii_lowercase();
    let known_error = KnownError::from_message(&message);
    let class = match known_error {
        Some(known_error) => classify_known_error(known_error, status.code, &lowercase_message),
        None => classify_code(status.code, &lowercase_message),
    };
    ClassifiedStatus { class, known_error, message, trace_id }
}

fn split_trace_id(message: &str) -> (&str, Option<String>) {
    let Some((text, suffix)) = message.rsplit_once("(trace ID:") else { return (message.trim(), None) };
    let trace_id: String =
        suffix.trim_start().chars().take_while(char::is_ascii_alphanumeric).take(MAX_TRACE_ID_CHARS).collect();
    (text.trim(), Some(trace_id).filter(|trace_id| !trace_id.is_empty()))
}

fn classify_known_error(known_error: KnownError, code: Code, lowercase_message: &str) -> ErrorClass {
    use KnownError::*;
    let build_limit = |limit_kind| ErrorClass::RateLimited(limit_kind, parse_reset_delay(lowercase_message));
    match known_error {
        ContentPolicy | McpConfiguration => ErrorClass::ContentPolicy,
        PromptTooLong => ErrorClass::ContextOverflow,
        QuotaExhausted if lowercase_message.contains("weekly") => build_limit(LimitKind::Quota(QuotaWindow::Weekly)),
        QuotaExhausted => build_limit(LimitKind::Quota(QuotaWindow::Daily)),
        FreeModelLimit => build_limit(LimitKind::FreeModels),
        ModelLimit => build_limit(LimitKind::Model),
        RateLimit => build_limit(LimitKind::Messages),
        HighDemand => ErrorClass::Overloaded,
        InvalidApiKey => ErrorClass::InvalidCredential,
        UnsupportedFileInput | UnsupportedVideoInput => ErrorClass::UnsupportedMedia,
        UrlWithMimeType => ErrorClass::InvalidRequest,
        TruncatedStream => ErrorClass::Transient,
        CascadeSession | OutdatedClient => ErrorClass::ClientRejected { is_certain: true },
        _ if code == Code::Unauthenticated => ErrorClass::InvalidCredential,
        PolicyWording => ErrorClass::ContentPolicy,
        AmbiguousWording => match classify_code(code, lowercase_message) {
            ErrorClass::Transient | ErrorClass::Opaque(_) | ErrorClass::NonRetryable => ErrorClass::Forbidden,
            class => class,
        },
        InternalError if code == Code::FailedPrecondition => ErrorClass::ClientRejected { is_certain: false },
        InternalError | ProviderError | RequestIssue if is_opaque_text(lowercase_message) => ErrorClass::Opaque(code),
        InternalError | ProviderError | RequestIssue => classify_code(code, lowercase_message),
    }
}

fn classify_code(code: Code, lowercase_message: &str) -> ErrorClass {
    let is_size_error = ["large", "size", "bytes"].iter().any(|word| lowercase_message.contains(word));
    match code {
        Code::Unauthenticated => ErrorClass::InvalidCredential,
        Code::PermissionDenied | Code::FailedPrecondition => ErrorClass::Forbidden,
        Code::InvalidArgument => ErrorClass::InvalidRequest,
        Code::ResourceExhausted if is_size_error => ErrorClass::RequestTooLarge,
        Code::ResourceExhausted => ErrorClass::RateLimited(LimitKind::Model, parse_reset_delay(lowercase_message)),
        Code::Unavailable | Code::Aborted | Code::Canceled => ErrorClass::Transient,
        Code::DeadlineExceeded => ErrorClass::DeadlineExceeded,
        Code::Unknown | Code::Internal | Code::DataLoss | Code::NotFound => ErrorClass::Opaque(code),
        _ => ErrorClass::NonRetryable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_class(code: Code, message: &str) -> ErrorClass {
        classify_error(&Error::Server(Status::new(code, message)))
    }

    #[test]
    fn message_takes_precedence_over_status_code() {
        let build_quota_limit = |window| ErrorClass::RateLimited(LimitKind::Quota(window), None);
        for (message, expected_class) in [
            (
                "Reached overall message rate limit. Your limit will reset in 7 seconds.",
                ErrorClass::RateLimited(LimitKind::Messages, Some(Duration::from_secs(7))),
            ),
            ("Reached free model rate limit. Upgrade to Max", ErrorClass::RateLimited(LimitKind::FreeModels, None)),
            (
                "Reached message rate limit for this model. Resets in: 3h0m0s",
                ErrorClass::RateLimited(LimitKind::Model, Some(Duration::from_hours(3))),
            ),
            ("Your daily usage quota has been exhausted.", build_quota_limit(QuotaWindow::Daily)),
            ("Your weekly usage quota has been exhausted.", build_quota_limit(QuotaWindow::Weekly)),
            ("We're currently facing high demand for this model.", ErrorClass::Overloaded),
            ("an internal error occurred", ErrorClass::Opaque(Code::PermissionDenied)),
            ("The third-party model provider is experiencing issues", ErrorClass::Opaque(Code::PermissionDenied)),
            ("The prompt is too long for this model", ErrorClass::ContextOverflow),
            ("model \"m\" does not support file inputs", ErrorClass::UnsupportedMedia),
            ("model \"m\" does not support video inputs", ErrorClass::UnsupportedMedia),
            ("document url must not set a mime_type", ErrorClass::InvalidRequest),
            ("invalid api key", ErrorClass::InvalidCredential),
            ("protocol error: incomplete envelope", ErrorClass::Transient),
            ("unexpected EOF", ErrorClass::Transient),
            ("Unable to process request due to an MCP configuration issue.", ErrorClass::ContentPolicy),
            ("Your request was blocked by our content policy. The rate limit is fine", ErrorClass::ContentPolicy),
        ] {
            assert_eq!(get_class(Code::PermissionDenied, message), expected_class, "{message}");
        }
    }

    #[test]
    fn status_code_classifies_uninformative_message() {
        for (code, message, expected_class) in [
            (Code::PermissionDenied, "something new", ErrorClass::Forbidden),
            (Code::InvalidArgument, "something new", ErrorClass::InvalidRequest),
            (Code::Unavailable, "", ErrorClass::Transient),
            (Code::DeadlineExceeded, "", ErrorClass::DeadlineExceeded),
            (Code::NotFound, "", ErrorClass::Opaque(Code::NotFound)),
            (Code::Unauthenticated, "an internal error occurred", ErrorClass::InvalidCredential),
            (
                Code::FailedPrecondition,
                "There was an error with your Cascade session",
                ErrorClass::ClientRejected { is_certain: true },
            ),
            (Code::FailedPrecondition, "something new", ErrorClass::Forbidden),
            (Code::Unimplemented, "something new", ErrorClass::NonRetryable),
            (
                Code::InvalidArgument,
                "an internal error occurred (error ID: e1)",
                ErrorClass::Opaque(Code::InvalidArgument),
            ),
            (Code::InvalidArgument, "an internal error occurred (error ID: e1): no", ErrorClass::InvalidRequest),
            (Code::Unauthenticated, "this key is blocked", ErrorClass::InvalidCredential),
            (Code::Unavailable, "unexpected EOF in a block", ErrorClass::Forbidden),
            (Code::ResourceExhausted, "slow down", ErrorClass::RateLimited(LimitKind::Model, None)),
            (Code::ResourceExhausted, "message size 40000000 is larger than max", ErrorClass::RequestTooLarge),
        ] {
            assert_eq!(get_class(code, message), expected_class, "{code}: {message}");
        }
    }

    #[test]
    fn http_status_classifies_response_without_rpc_status() {
        for (status, expected_class) in [
            (429, ErrorClass::RateLimited(LimitKind::Model, None)),
            (413, ErrorClass::RequestTooLarge),
            (408, ErrorClass::Transient),
            (502, ErrorClass::Transient),
            (401, ErrorClass::InvalidCredential),
            (403, ErrorClass::Forbidden),
            (404, ErrorClass::NonRetryable),
        ] {
            assert_eq!(classify_error(&Error::UnexpectedHttpResponse { status }), expected_class, "{status}");
        }
    }

    #[test]
    fn classification_appends_redacted_details() {
        let debug = Some("devin-session-token$abc.def.ghi was flagged".into());
        let detail = rpc::StatusDetail { type_name: "a.B".into(), value: "CAE".into(), debug };
        let status =
            Status { details: vec![detail], ..Status::new(Code::InvalidArgument, "an internal error occurred") };
        let ClassifiedStatus { class, message, .. } = classify_status(&status);
        assert_eq!(class, ErrorClass::ContentPolicy);
        assert_eq!(message, r#"an internal error occurred [a.B "[redacted] was flagged"]"#);
    }

    #[test]
    fn classification_extracts_trace_id_and_redacts_credential() {
        let message = "no devin-session-token$abc.def.ghi (error ID: e1) (trace ID: 00ff)";
        let status = classify_status(&Status::new(Code::FailedPrecondition, message));
        assert_eq!((&*status.message, status.trace_id.as_deref()), ("no [redacted] (error ID: e1)", Some("00ff")));
    }
}
