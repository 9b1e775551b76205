//! The error of a failed turn: classified once, rendered once per API.

use std::time::Duration;

use serde::Serialize;
use strum::IntoStaticStr;

#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub stage: FailureStage,
    /// Shown to the client and the operator, so it never contains a credential.
    pub message: String,
    /// The upstream's id for this failure.
    pub trace_id: Option<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, stage: FailureStage, message: impl Into<String>) -> Self {
        Self { kind, stage, message: message.into(), trace_id: None }
    }

    /// Creates the failure for a request whose `parameter` is invalid.
    pub fn from_invalid_parameter(parameter: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(
            FailureKind::InvalidRequest { parameter: Some(parameter.into()) },
            FailureStage::RequestDecode,
            message,
        )
    }

    /// True for a policy refusal, or an unrecognized denial that may be one. The prompt must not be sent again.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, FailureKind::ContentPolicy | FailureKind::Forbidden)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    InvalidRequest {
        parameter: Option<String>,
    },
    /// The previous response that the request refers to is unknown.
    UnknownPreviousResponse,
    /// The client's key, or the upstream credential, is missing or wrong.
    Unauthenticated,
    Forbidden,
    /// No such endpoint.
    NotFound,
    UnknownModel,
    /// The request exceeds a size limit in bytes.
    TooLarge,
    /// The request's content encoding is not supported.
    UnsupportedEncoding,
    /// The prompt exceeds the model's context window. `tokens` is an estimate, and always greater than `limit`.
    ContextOverflow {
        tokens: u64,
        limit: u64,
    },
    /// An upstream rate limit, an exhausted quota or a gateway limit.
    RateLimited {
        retry_after: Duration,
    },
    /// The provider refused the content. Reported once, in a form that clients do not retry.
    ContentPolicy,
    /// The provider is temporarily out of capacity; a retry may succeed.
    Overloaded,
    /// The upstream failed, or its stream was truncated.
    Upstream,
    Timeout,
    Internal,
}

/// The processing stage in which a turn failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub enum FailureStage {
    Admission,
    RequestDecode,
    RequestBuild,
    #[strum(serialize = "rate_gate")]
    RateLimiter,
    #[strum(serialize = "devin_connect")]
    UpstreamConnect,
    #[strum(serialize = "devin_transport")]
    UpstreamTransport,
    ProviderStream,
    Relay,
    ClientDisconnected,
    /// The gateway stopped before the request ended.
    Shutdown,
}

impl FailureStage {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
