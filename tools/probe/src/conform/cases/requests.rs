//! Rules on top-level request fields: credentials, model, sampling, size and routers.

use account::KnownError;
use devin_proto::api::{ChatMessageRequestType, GetChatMessageRequest};
use rpc::Code::{
    FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, ResourceExhausted, Unauthenticated, Unavailable,
    Unknown,
};

use super::common::{E1, E2, E14, get_first_message_mut};
use crate::conform::case::{CallKind, ConformanceCase, build_case};
use crate::conform::expectation::ErrorDetail::{AnyText, Known};
use crate::conform::expectation::Expectation;
use crate::conform::model_requirement::ModelRequirement;
use crate::request::{generate_id, get_sampling_mut};

const ASSIGNMENT_TITLE: &str = "AssignModel for a router";

pub fn list_cases() -> Vec<ConformanceCase> {
    vec![
        build_case("R1", "no token", |_| {})
            .with_call_kind(CallKind::ChatWithoutToken)
            .expect_error(Unauthenticated, Known("E11", &[KnownError::InvalidApiKey])),
        build_case("R2", "the token only once in Basic", |_| {})
            .with_call_kind(CallKind::ChatWithSingleToken)
            .expect_error(PermissionDenied, AnyText),
        build_case("R3", "optional Metadata", |request| {
            let metadata = request.metadata.get_or_insert_default();
            metadata.session_id = generate_id();
            metadata.request_id = 1;
            metadata.disable_telemetry = true;
        }),
        build_case("R4", "no model", |request| request.chat_model_uid.clear()).expect_error(Unknown, E1),
        build_case("R5", "an unknown model", |request| request.chat_model_uid = "no-such-model".into())
            .expect_error(PermissionDenied, E1),
        build_case("R5", "a model with a version suffix", |request| request.chat_model_uid += "-09102026")
            .expect_error(PermissionDenied, E1),
        build_case("R5", "a model outside the plan", |_| {})
            .require_model(ModelRequirement::Disabled)
            .expect_error(PermissionDenied, E1),
        build_case("R5", "use_internal_chat_model", |request| request.use_internal_chat_model = true)
            .expect_error(PermissionDenied, E1),
        build_case("R6", "request_type GENERAL", |request| {
            request.request_type = ChatMessageRequestType::General.into()
        })
        .expect_error(FailedPrecondition, Known("E7", &[KnownError::CascadeSession])),
        build_case("R7", "no cascade_id and no trajectory", |request| {
            request.cascade_id.clear();
            request.trajectory_reference = None;
        })
        .mark_disputed(),
        build_case("R43", "temperature 0", |request| get_sampling_mut(request).temperature = 0.0)
            .expect_error(InvalidArgument, E1),
        build_case("R43", "temperature 0.001", |request| get_sampling_mut(request).temperature = 0.001),
        build_case("R44", "two completions", |request| get_sampling_mut(request).num_completions = 2)
            .with_expectation(Expectation::TruncatedStream),
        build_case("R49", "a prompt over the context window", set_overlong_prompt).mark_large().expect_error(
            InvalidArgument,
            Known("E3, E1 or E14", &[KnownError::PromptTooLong, KnownError::InternalError, KnownError::RequestIssue]),
        ),
        build_case("R50", "a request over 32 MiB", |request| request.prompt_id = "x".repeat(33 << 20))
            .with_call_kind(CallKind::CompressedChat)
            .mark_large()
            .expect_error(ResourceExhausted, AnyText),
        build_case("R51", "a router without an assignment", |_| {})
            .require_model(ModelRequirement::Router)
            .expect_error(Unavailable, E2),
        build_case("R52", ASSIGNMENT_TITLE, |_| {})
            .require_model(ModelRequirement::Router)
            .with_call_kind(CallKind::AssignModel)
            .with_expectation(Expectation::Success),
        build_case("R52", "an assignment with its cascade_id", |_| {}).continue_from(ASSIGNMENT_TITLE),
        build_case("R52", "an assignment with another cascade_id", |request| request.cascade_id = generate_id())
            .continue_from(ASSIGNMENT_TITLE)
            .expect_error(InvalidArgument, AnyText),
        build_case("R53", "AssignModel for an ordinary model", |_| {})
            .with_call_kind(CallKind::AssignModel)
            .expect_error(InvalidArgument, AnyText),
        build_case("R53", "AssignModel for an unknown router", |request| {
            request.chat_model_uid = "no-such-router".into()
        })
        .with_call_kind(CallKind::AssignModel)
        .expect_error(NotFound, AnyText),
        // It is unknown whether the service checks the version of a client whose name it does not know.
        build_case("R57", "client version 0.0.0", |request| {
            let metadata = request.metadata.get_or_insert_default();
            (metadata.ide_version, metadata.extension_version) = ("0.0.0".into(), "0.0.0".into());
        })
        .expect_error(FailedPrecondition, AnyText)
        .mark_disputed(),
        build_case("R59", "a prompt over Claude's context window", set_overlong_prompt)
            .require_model(ModelRequirement::Claude)
            .mark_large()
            .expect_error(InvalidArgument, E14),
        build_case("R61", "a body over 10 MiB", set_large_prompt_id)
            .mark_large()
            .with_expectation(Expectation::HttpStatus(413)),
        build_case("R61", "the same request with gzip", set_large_prompt_id)
            .with_call_kind(CallKind::CompressedChat)
            .mark_large(),
        build_case("R64", "a Fusion pairing as the model", |_| {}).require_model(ModelRequirement::FusionPairing),
    ]
}

/// Two million words overflow any context window and stay below the request size limits.
fn set_overlong_prompt(request: &mut GetChatMessageRequest) {
    get_first_message_mut(request).prompt = "word ".repeat(2_000_000);
}

/// The model never receives `prompt_id`, so its size costs no tokens.
fn set_large_prompt_id(request: &mut GetChatMessageRequest) {
    request.prompt_id = "x".repeat(11 << 20);
}
