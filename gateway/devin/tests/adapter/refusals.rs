//! Refused clients, policy refusals and errors with unknown wording.

use llm::{AdapterAdmin, CooldownScope, FailureKind, Message, Request};
use stub::{Code, Config, FLAGGED_MARKER, KnownError, ServiceConditions, Status, Turn};

use crate::fixture::*;

/// A request that a fallback would alter.
fn build_alterable_request(text: &str) -> Request {
    build_request(
        CLAUDE_MODEL,
        [Message::User(vec![build_image()]), build_assistant_message("1"), build_user_message(text)],
    )
}

#[tokio::test]
async fn rejected_client_fails_once_with_name_and_version() {
    let conditions = ServiceConditions { rejected_clients: vec!["0.3.0".into()], ..ServiceConditions::default() };
    for (config, expected_text) in [
        (Config::default().conditions(conditions), "Devin refused this client"),
        (Config::default().turn(Turn::new().error(KnownError::E7)), "Devin refused this client"),
        (
            Config::default().turn(Turn::new().error(KnownError::E1.with_code(Code::FailedPrecondition))),
            "Devin may have refused this client",
        ),
    ] {
        let fixture = AdapterFixture::from_config(config, |settings| settings.identity.version = "0.3.0".into()).await;
        let failure = fixture.run_turn(build_minimal_request()).await.failure.unwrap();
        assert_eq!((&failure.kind, fixture.stub.chats().len()), (&FailureKind::Forbidden, 1));
        assert!(failure.message.starts_with(expected_text), "{failure}");
        assert!(failure.message.contains(r#"name "devin-2api" and version "0.3.0""#), "{failure}");
    }
}

#[tokio::test]
async fn flagged_request_is_sent_once() {
    let fixture = AdapterFixture::from_config(Config::default().without_rule(41), |_| {}).await;
    let outcome = fixture.run_turn(build_alterable_request(FLAGGED_MARKER)).await;
    assert_eq!((outcome.expect_failure_kind(), fixture.stub.chats().len()), (FailureKind::ContentPolicy, 1));
}

#[tokio::test]
async fn unknown_refusal_is_sent_once() {
    let invalid_request_kind = FailureKind::InvalidRequest { parameter: None };
    for (code, message, expected_kind) in [
        (Code::InvalidArgument, "We cannot help with that", invalid_request_kind.clone()),
        (Code::InvalidArgument, "There is an issue with this request: it was refused", invalid_request_kind),
        (Code::Internal, "request stopped by a block", FailureKind::Forbidden),
        (Code::FailedPrecondition, "We decline this request", FailureKind::Forbidden),
        (Code::Internal, "The prompt was rejected as harmful", FailureKind::ContentPolicy),
        (Code::PermissionDenied, "Account flagged for rate limit evasion", FailureKind::ContentPolicy),
        (Code::InvalidArgument, "This violates our usage policies", FailureKind::ContentPolicy),
        (Code::Unknown, "an internal error occurred: the input was flagged", FailureKind::ContentPolicy),
        (Code::Unavailable, "Request blocked", FailureKind::ContentPolicy),
    ] {
        let config = Config::default().without_rule(41).turn(Turn::new().error(Status::new(code, message)));
        let fixture = AdapterFixture::from_config(config, |_| {}).await;
        let outcome = fixture.run_turn(build_alterable_request("2")).await;
        assert_eq!((outcome.expect_failure_kind(), fixture.stub.chats().len()), (expected_kind, 1), "{message}");
    }
}

#[tokio::test]
async fn unknown_limit_suspends_only_its_model() {
    for message in ["slow down", "A new rate limit was reached"] {
        let fixture = AdapterFixture::new([Turn::new().error(Status::new(Code::ResourceExhausted, message))]).await;
        let outcome = fixture.run_turn(build_minimal_request()).await;
        assert!(matches!(outcome.expect_failure_kind(), FailureKind::RateLimited { .. }));
        let cooldowns = &fixture.adapter.list_account_statuses()[0].cooldowns;
        assert_eq!(cooldowns[0].scope, CooldownScope::Model("swe-2-max".into()));
    }
}
