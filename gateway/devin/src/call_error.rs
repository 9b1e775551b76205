//! Maps the error of an upstream call to a neutral [`Failure`], retaining its class for the retry logic.

use std::time::Duration;

use account::{ClassifiedStatus, ClientIdentity, ErrorClass, KnownError, classify_error, classify_status};
use llm::{Failure, FailureKind, FailureStage};
use rpc::{Code, Status, TransportError};

use crate::response::DecodeError;

const MAX_MESSAGE_CHARS: usize = 600;
/// Reported for a rate limit error without a reset time.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(60);
const CLIENT_REJECTION_TEXT: &str = "refused this client";

/// A failed call. `class` selects the recovery; `failure` is reported if recovery fails.
#[derive(Debug)]
pub struct CallError {
    pub class: ErrorClass,
    pub known_error: Option<KnownError>,
    pub failure: Failure,
}

impl CallError {
    fn new(class: ErrorClass, stage: FailureStage, message: impl Into<String>) -> Self {
        Self { class, known_error: None, failure: Failure::new(map_failure_kind(class), stage, message) }
    }

    pub fn from_transient_message(message: impl Into<String>) -> Self {
        Self::new(ErrorClass::Transient, FailureStage::UpstreamTransport, message)
    }

    fn from_status(status: &Status) -> Self {
        let ClassifiedStatus { class, known_error, message, trace_id } = classify_status(status);
        let text: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
        let message = match class {
            ErrorClass::InvalidCredential => {
                format!("Devin refused the credential ({text}): run `devin auth login`, or set a new token")
            }
            ErrorClass::Opaque(code) => format!("Devin answered {code}: {text}"),
            _ if text.is_empty() => format!("Devin answered {}", status.code),
            _ => text,
        };
        let failure = Failure { kind: map_failure_kind(class), stage: FailureStage::ProviderStream, message, trace_id };
        Self { class, known_error, failure }
    }

    /// If the upstream refused the client, adds the `identity` that was sent to the message.
    pub fn with_identity(mut self, identity: &ClientIdentity) -> Self {
        if let ErrorClass::ClientRejected { is_certain } = self.class {
            self.failure.message = format!(
                "Devin {}{CLIENT_REJECTION_TEXT}, which sent the name {:?} and version {:?}: {}",
                if is_certain { "" } else { "may have " },
                identity.name,
                identity.version,
                self.failure.message
            );
        }
        self
    }

    /// True if the upstream may have rejected the structure of the request.
    pub fn is_malformed_request(&self) -> bool {
        self.class == ErrorClass::Opaque(Code::InvalidArgument)
    }
}

/// True if `failure` was built by [`CallError::with_identity`].
pub fn is_client_rejection(failure: &Failure) -> bool {
    failure.kind == FailureKind::Forbidden && failure.message.contains(CLIENT_REJECTION_TEXT)
}

fn map_failure_kind(class: ErrorClass) -> FailureKind {
    match class {
        ErrorClass::Transient | ErrorClass::Opaque(_) | ErrorClass::NonRetryable => FailureKind::Upstream,
        ErrorClass::Overloaded => FailureKind::Overloaded,
        // A chat call replaces the kind of a context overflow, because only it knows the token counts.
        ErrorClass::UnsupportedMedia | ErrorClass::ContextOverflow | ErrorClass::InvalidRequest => {
            FailureKind::InvalidRequest { parameter: None }
        }
        ErrorClass::RateLimited(_, reset_delay) => {
            FailureKind::RateLimited { retry_after: reset_delay.unwrap_or(DEFAULT_RETRY_AFTER) }
        }
        ErrorClass::InvalidCredential => FailureKind::Unauthenticated,
        ErrorClass::ContentPolicy => FailureKind::ContentPolicy,
        ErrorClass::Forbidden | ErrorClass::ClientRejected { .. } => FailureKind::Forbidden,
        ErrorClass::RequestTooLarge => FailureKind::TooLarge,
        ErrorClass::DeadlineExceeded => FailureKind::Timeout,
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        Self { class: ErrorClass::NonRetryable, known_error: None, failure }
    }
}

impl From<DecodeError> for CallError {
    fn from(error: DecodeError) -> Self {
        let message = error.to_string();
        match error {
            DecodeError::Malformed(_) | DecodeError::Truncated => Self::from_transient_message(message),
            DecodeError::Filtered => Self::new(ErrorClass::ContentPolicy, FailureStage::ProviderStream, message),
            _ => Self::new(ErrorClass::Opaque(Code::Unknown), FailureStage::ProviderStream, message),
        }
    }
}

impl From<account::Error> for CallError {
    fn from(error: account::Error) -> Self {
        match error {
            account::Error::KeyExchange(rpc_error) => rpc_error.into(),
            _ => Self::new(ErrorClass::InvalidCredential, FailureStage::UpstreamConnect, error.to_string()),
        }
    }
}

impl From<rpc::Error> for CallError {
    fn from(error: rpc::Error) -> Self {
        let stage = match &error {
            rpc::Error::Server(status) => return Self::from_status(status),
            rpc::Error::Transport(TransportError::Unreachable(_)) | rpc::Error::UnexpectedHttpResponse { .. } => {
                FailureStage::UpstreamConnect
            }
            rpc::Error::Transport(_) => FailureStage::UpstreamTransport,
        };
        Self::new(classify_error(&error), stage, redact::redact_text(&format!("the call to Devin failed: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oversized_request_is_reported_as_too_large() {
        let status = Status::new(Code::ResourceExhausted, "message size 40000000 is larger than configured max");
        assert_eq!(CallError::from_status(&status).failure.kind, FailureKind::TooLarge);
    }

    #[test]
    fn failure_has_trace_id_and_omits_credential() {
        let message = "no devin-session-token$abc.def.ghi (error ID: e1) (trace ID: 00ff)";
        let failure = CallError::from_status(&Status::new(Code::FailedPrecondition, message)).failure;
        assert_eq!((&*failure.message, failure.trace_id.as_deref()), ("no [redacted] (error ID: e1)", Some("00ff")));
    }
}
