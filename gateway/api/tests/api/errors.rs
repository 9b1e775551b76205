//! Error envelopes and client-specific error behavior.

use std::time::Duration;

use api::ApiKind::{self, Chat, Messages, Responses};
use api::Client;
use llm::FailureKind::{self, *};
use serde_json::{Value, json};

use crate::support::*;

fn build_claude_code_client() -> Client {
    Client::from_headers(&build_headers(&[("x-claude-code-session-id", "s"), ("x-stainless-timeout", "300")]))
}

fn build_error_response(api_kind: ApiKind, kind: FailureKind) -> api::ErrorResponse {
    api::build_error_response(api_kind, Client::default(), &build_failure(kind), "r1")
}

fn encode_stream_error(kind: FailureKind) -> Value {
    let mut buffer = Vec::new();
    build_encoder(Responses, json!({})).write_failure(&build_failure(kind), &mut buffer);
    parse_sse(&buffer).pop().expect("an event")["response"]["error"].take()
}

#[test]
fn f15_early_failure_returns_status_and_api_envelope() {
    for (kind, status, should_retry, anthropic_type, openai_code) in [
        (InvalidRequest { parameter: None }, 400, "false", "invalid_request_error", "invalid_request"),
        (Unauthenticated, 401, "false", "authentication_error", "invalid_api_key"),
        (ContentPolicy, 403, "false", "permission_error", "content_policy_violation"),
        (UnknownModel, 404, "false", "not_found_error", "model_not_found"),
        (TooLarge, 413, "false", "request_too_large", "request_too_large"),
        (RateLimited { retry_after: Duration::ZERO }, 429, "true", "rate_limit_error", "rate_limit_exceeded"),
        (Internal, 500, "false", "api_error", "server_error"),
        (Upstream, 502, "true", "api_error", "server_error"),
        (Overloaded, 503, "true", "overloaded_error", "server_error"),
        (Timeout, 504, "true", "timeout_error", "server_error"),
    ] {
        let (messages_error, chat_error) =
            (build_error_response(Messages, kind.clone()), build_error_response(Chat, kind));
        assert_eq!([messages_error.status, chat_error.status], [status; 2]);
        assert_eq!(messages_error.headers["x-should-retry"], should_retry);
        let (messages_error, chat_error) =
            (parse_json(&messages_error.body), parse_json(&chat_error.body)["error"].take());
        assert_eq!(
            [&messages_error["type"], &messages_error["error"]["type"], &chat_error["code"]],
            ["error", anthropic_type, openai_code]
        );
        for envelope in [messages_error, chat_error] {
            assert_eq!([&envelope["request_id"], &envelope["trace_id"]], ["r1", "t1"]);
        }
    }
}

#[test]
fn f16_context_overflow_has_compaction_message_and_code() {
    let overflow = ContextOverflow { tokens: 300_000, limit: 262_144 };
    for api_kind in ApiKind::ALL {
        let response = build_error_response(api_kind, overflow.clone());
        let error = parse_json(&response.body)["error"].take();
        assert_eq!(response.status, 400);
        assert_eq!(error["message"], "prompt is too long: 300000 tokens > 262144 maximum");
        assert!(api_kind == Messages || error["code"] == "context_length_exceeded");
    }
    assert_eq!(encode_stream_error(overflow)["code"], "context_length_exceeded");
}

#[test]
fn f17_rate_limit_reports_retry_delay() {
    let build_rate_limit = |millis| RateLimited { retry_after: Duration::from_millis(millis) };
    for (millis, seconds) in [(0, "1"), (6100, "7"), (300_000, "300")] {
        assert_eq!(build_error_response(Chat, build_rate_limit(millis)).headers["retry-after"], seconds);
        assert!(
            expect_string(&encode_stream_error(build_rate_limit(millis))["message"])
                .contains(&format!("try again in {seconds}s"))
        );
    }
    assert_eq!(
        api::build_error_response(
            Messages,
            build_claude_code_client(),
            &build_failure(build_rate_limit(300_000)),
            "r1"
        )
        .headers["retry-after"],
        "60"
    );
}

#[test]
fn policy_refusal_is_streamed_to_codex_as_invalid_prompt() {
    let decoded_request = api::decode_request(
        Responses,
        &build_body(Responses, json!({})),
        &build_headers(&[("originator", "codex_exec")]),
    )
    .unwrap();
    let codex_encoder = api::Encoder::new(decoded_request.response_options, "r1", "m", 0);
    assert!(
        codex_encoder.requires_stream_error(&build_failure(ContentPolicy))
            && codex_encoder.requires_stream_error(&build_failure(Forbidden))
    );
    assert!(!codex_encoder.requires_stream_error(&build_failure(Overloaded)));
    assert!(!build_encoder(Responses, json!({})).requires_stream_error(&build_failure(ContentPolicy)));
    assert_eq!(encode_stream_error(ContentPolicy)["code"], "invalid_prompt");
    assert_eq!(encode_stream_error(Overloaded)["code"], "server_error");
}

#[test]
fn non_retryable_error_omits_ids_containing_status_codes() {
    let build_error_body = |user_agent, kind| {
        let client = Client::from_headers(&build_headers(&[("user-agent", user_agent)]));
        String::from_utf8(api::build_error_response(Chat, client, &build_failure(kind), "r-500-a").body).unwrap()
    };
    for user_agent in ["opencode/1.19.5", "pi/1.11.0"] {
        let refusal = build_error_body(user_agent, ContentPolicy);
        assert!(!refusal.contains("500") && refusal.contains("trace id t1"), "{refusal}");
        assert!(build_error_body(user_agent, Upstream).contains("r-500-a"));
    }
    assert!(build_error_body("curl/8", ContentPolicy).contains("r-500-a"));
}

#[test]
fn queue_timeout_is_shorter_than_client_timeout() {
    assert_eq!(
        [true, false].map(|is_streaming| build_claude_code_client().compute_queue_timeout(is_streaming).as_secs()),
        [480, 150]
    );
    let build_sdk_client = |timeout| {
        Client::from_headers(&build_headers(&[
            ("user-agent", "OpenAI/Python 3"),
            ("x-stainless-read-timeout", timeout),
        ]))
    };
    assert_eq!(
        ["20.0", "-1", "NaN", "1e300"].map(|timeout| build_sdk_client(timeout).compute_queue_timeout(false).as_secs()),
        [10, 150, 150, 150]
    );
    assert_eq!(
        [build_claude_code_client().name(), build_sdk_client("1").name(), Client::default().name()],
        ["claude-code", "openai-sdk", "other"]
    );
}

#[test]
fn client_and_api_names_match_stored_values() {
    assert_eq!(ApiKind::ALL.map(ApiKind::name), ["messages", "chat", "responses"]);
    let user_agents = ["codex_exec/1", "opencode/1", "pi/1", "Anthropic/Python 1"];
    let clients = user_agents.map(|user_agent| Client::from_headers(&build_headers(&[("user-agent", user_agent)])));
    assert_eq!(clients.map(Client::name), ["codex", "opencode", "pi", "anthropic-sdk"]);
}
