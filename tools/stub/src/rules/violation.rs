use rpc::{Code, Status};

use crate::errors::KnownError;

const MAX_QUOTED_BYTES: usize = 80;

pub(crate) type RuleResult<T = ()> = Result<T, Violation>;

/// A violated rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("R{rule}: {reason}")]
pub struct Violation {
    pub rule: u8,
    /// The cause, which the real service does not disclose. Never contains a credential.
    pub reason: String,
    /// The error that the client receives. For R60 and R61, which send no Connect error, it describes the response.
    pub status: Status,
    /// The number of empty frames sent before `status`.
    pub(crate) preceding_frame_count: u32,
}

impl Violation {
    pub(crate) fn new(rule: u8, status: impl Into<Status>, reason: impl Into<String>) -> Self {
        Self { rule, reason: reason.into(), status: status.into(), preceding_frame_count: 0 }
    }

    /// Creates a violation that is reported as E1 with `invalid_argument`.
    pub(crate) fn from_invalid_argument(rule: u8, reason: impl Into<String>) -> Self {
        Self::new(rule, KnownError::E1, reason)
    }

    /// Creates a violation that is reported as E2, the provider outage message, with `unknown`.
    pub(super) fn from_provider_error(rule: u8, reason: impl Into<String>) -> Self {
        Self::new(rule, KnownError::E2.with_code(Code::Unknown), reason)
    }

    pub(super) fn with_preceding_frames(self) -> Self {
        Self { preceding_frame_count: 2, ..self }
    }
}

/// Truncates and escapes a client's `text` for one log line.
pub(crate) fn quote_for_log(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)])
}
