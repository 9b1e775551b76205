//! The definition of a conformance case, and its builder methods.

use devin_proto::api::GetChatMessageRequest;
use rpc::Code;

use super::expectation::{ErrorDetail, Expectation, TurnCheck};
use super::model_requirement::ModelRequirement;

pub struct ConformanceCase {
    /// A rule of `docs/upstream.md`, or the name of another documented behaviour.
    pub rule: &'static str,
    pub title: &'static str,
    pub model_requirement: ModelRequirement,
    pub call_kind: CallKind,
    /// Modifies the signed base request for this case.
    pub edit_request: fn(&mut GetChatMessageRequest),
    pub expectation: Expectation,
    /// The title of the earlier case whose conversation this case continues.
    pub parent_title: Option<&'static str>,
    /// The maximum number of attempts before a mismatch is reported.
    pub max_attempts: usize,
    /// The service has been observed both to follow and to violate the rule.
    pub is_disputed: bool,
    pub is_large: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Chat,
    /// A chat with gzip, which lets a large request pass the front proxy.
    CompressedChat,
    ChatWithoutToken,
    /// `authorization: Basic <token>` in place of `Basic <token>-<token>`.
    ChatWithSingleToken,
    /// `AssignModel`, with the request's model as the router.
    AssignModel,
}

/// Builds a case that sends a chat call to the default model and expects a complete answer.
pub fn build_case(
    rule: &'static str,
    title: &'static str,
    edit_request: fn(&mut GetChatMessageRequest),
) -> ConformanceCase {
    ConformanceCase {
        rule,
        title,
        model_requirement: ModelRequirement::Default,
        call_kind: CallKind::Chat,
        edit_request,
        expectation: Expectation::Answer(&[]),
        parent_title: None,
        max_attempts: 1,
        is_disputed: false,
        is_large: false,
    }
}

impl ConformanceCase {
    pub fn require_model(self, model_requirement: ModelRequirement) -> Self {
        Self { model_requirement, ..self }
    }

    pub fn with_call_kind(self, call_kind: CallKind) -> Self {
        Self { call_kind, ..self }
    }

    pub fn continue_from(self, title: &'static str) -> Self {
        Self { parent_title: Some(title), ..self }
    }

    pub fn with_max_attempts(self, max_attempts: usize) -> Self {
        Self { max_attempts, ..self }
    }

    pub fn mark_disputed(self) -> Self {
        Self { is_disputed: true, ..self }
    }

    pub fn mark_large(self) -> Self {
        Self { is_large: true, ..self }
    }

    pub fn with_expectation(self, expectation: Expectation) -> Self {
        Self { expectation, ..self }
    }

    pub fn expect_answer(self, checks: &'static [TurnCheck]) -> Self {
        self.with_expectation(Expectation::Answer(checks))
    }

    pub fn expect_error(self, code: Code, detail: ErrorDetail) -> Self {
        self.with_expectation(Expectation::Error(code, detail))
    }
}
