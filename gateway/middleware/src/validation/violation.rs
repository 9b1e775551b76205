//! The ways in which an answer can violate its request.

use llm::{Failure, FailureKind, FailureStage};

/// Names and reasons are truncated when displayed, since they come from the client or the model.
#[derive(Debug, thiserror::Error)]
pub(super) enum Violation {
    #[error("the model called the tool `{0:.80}`, which the request excludes")]
    ExcludedCall(String),
    #[error("the model did not make the tool call that tool_choice requires")]
    MissingCall,
    #[error("the model's input for the tool `{name:.80}` is invalid: {reason:.300}")]
    InvalidInput { name: String, reason: String },
    #[error("the model's answer does not match the output format: {0:.300}")]
    InvalidText(String),
}

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::new(FailureKind::Upstream, FailureStage::ProviderStream, violation.to_string())
    }
}
