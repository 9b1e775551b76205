//! The service's error messages, under the numbers that docs/upstream.md gives them.

use std::time::Duration;

use rpc::{Code, Status};

/// The period in which a model's own limit counts turns (R58).
pub(crate) const MODEL_LIMIT_WINDOW: Duration = Duration::from_hours(20);

/// The known errors. Each converts to a [`Status`] with its most common code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum KnownError {
    /// An internal error, which mostly means a bad request.
    E1,
    /// The model provider is unavailable.
    E2,
    /// The prompt is too long.
    E3,
    /// The model does not support file inputs.
    E4,
    /// A document URL came with a MIME type.
    E5,
    /// The account's rate limit; the hint says 30 seconds.
    E6,
    /// The rate limit of free models; the hint says 62 minutes.
    E6b,
    /// The rate limit of one model; the hint says 20 hours.
    E6c,
    /// Wrong request type or client version.
    E7,
    /// The client version is outdated.
    E7b,
    /// The daily quota is exhausted.
    E8,
    /// Blocked by the content policy.
    E9,
    /// Flagged by a provider's policy.
    E9b,
    /// The tool definitions were rejected.
    E10,
    /// The token is invalid.
    E11,
    /// The model is in high demand.
    E12,
    /// The plan has no access to the seat service.
    E13,
    /// An invalid or overlong request, without a cause.
    E14,
}

impl KnownError {
    /// Returns the same message with `code`; the service uses several codes for E1, E2, E6 and E10.
    pub fn with_code(self, code: Code) -> Status {
        Status { code, ..self.into() }
    }
}

impl From<KnownError> for Status {
    fn from(known_error: KnownError) -> Self {
        let (code, message) = match known_error {
            KnownError::E1 => (Code::InvalidArgument, "an internal error occurred"),
            KnownError::E2 => (
                Code::Unavailable,
                "The third-party model provider is experiencing issues and is currently not available. \
                 Please try this model again later",
            ),
            KnownError::E3 => (Code::InvalidArgument, "The prompt is too long for this model"),
            KnownError::E4 => return build_unsupported_input_status("swe-2-max", "file"),
            KnownError::E5 => (Code::InvalidArgument, "document url must not set a mime_type"),
            KnownError::E6 => return build_rate_limit_status(Duration::from_secs(30)),
            KnownError::E6b => (
                Code::ResourceExhausted,
                "Reached free model rate limit. Upgrade to Max for higher limits, or switch to a different model. \
                 Your limit will reset in 1 hour 2 minutes.",
            ),
            KnownError::E6c => return build_model_limit_status(MODEL_LIMIT_WINDOW),
            KnownError::E7b => (Code::FailedPrecondition, "Your Windsurf version is out of date"),
            KnownError::E7 => {
                (Code::FailedPrecondition, "There was an error with your Cascade session, please update your editor")
            }
            KnownError::E8 => return build_quota_status("daily"),
            KnownError::E9 => (Code::PermissionDenied, "Your request was blocked by our content policy."),
            KnownError::E9b => {
                (Code::InvalidArgument, "This request was flagged by Anthropic's cyber verification policy.")
            }
            KnownError::E10 => (Code::PermissionDenied, "Unable to process request due to an MCP configuration issue."),
            KnownError::E11 => (Code::Unauthenticated, "invalid api key"),
            KnownError::E12 => {
                (Code::PermissionDenied, "We're currently facing high demand for this model. Please try again later.")
            }
            KnownError::E13 => (Code::PermissionDenied, "This endpoint is not available on an individual plan"),
            KnownError::E14 => {
                (Code::InvalidArgument, "There is an issue with this request, please try a different model.")
            }
        };
        Self::new(code, message)
    }
}

/// Builds E6. The hint gives `retry_after` in seconds if below a minute, otherwise in minutes, rounded down.
pub fn build_rate_limit_status(retry_after: Duration) -> Status {
    let seconds = retry_after.as_nanos().div_ceil(1_000_000_000);
    let (count, unit) = if seconds < 60 { (seconds, "second") } else { (seconds / 60, "minute") };
    let plural_suffix = if count == 1 { "" } else { "s" };
    let hint = format!("Your limit will reset in {count} {unit}{plural_suffix}.");
    Status::new(Code::ResourceExhausted, format!("Reached overall message rate limit. Please try again later. {hint}"))
}

/// Builds E6c. The hint gives `retry_after` in hours, rounded up.
pub(crate) fn build_model_limit_status(retry_after: Duration) -> Status {
    let message = format!(
        "You have reached the rate limit for this model. Please try again later or switch to a different model. \
         Your limit will reset in {} hours",
        retry_after.as_secs().div_ceil(3600)
    );
    Status::new(Code::ResourceExhausted, message)
}

/// Builds E8. `period` is `daily` or `weekly`.
pub fn build_quota_status(period: &str) -> Status {
    Status::new(Code::FailedPrecondition, format!("Your {period} usage quota has been exhausted."))
}

/// Builds E4. `input_kind` is `file` or `video`.
pub(crate) fn build_unsupported_input_status(model: &str, input_kind: &str) -> Status {
    Status::new(Code::InvalidArgument, format!("model \"{model}\" does not support {input_kind} inputs"))
}

/// Appends a random trace id to the message, as the service does for every error.
pub(crate) fn append_trace_id(status: Status) -> Status {
    Status { message: format!("{} (trace ID: {:032x})", status.message, fastrand::u128(..)), ..status }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rate_limit_hint_uses_seconds_then_minutes() {
        for (millis, hint) in [
            (0, "in 0 seconds."),
            (400, "in 1 second."),
            (59_000, "in 59 seconds."),
            (119_000, "in 1 minute."),
            (600_000, "in 10 minutes."),
        ] {
            let message = build_rate_limit_status(Duration::from_millis(millis)).message;
            assert!(message.ends_with(hint), "{message}");
        }
    }
}
