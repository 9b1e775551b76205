//! The rules that depend on a plan, a service condition or the model, enabled and disabled.

use std::time::Duration;

use devin_proto::api::GetChatMessageRequest as Request;
use devin_proto::seat::{self, GetUserStatusResponse};
use futures_util::StreamExt;
use stub::{ANSWER, Config, Plan, ServiceConditions, Stub};

use crate::support::*;

/// Returns a stub with `rule` enabled, and one with it disabled.
async fn start_stubs(config: Config, rule: u8) -> [Stub; 2] {
    [config.clone().start().await.unwrap(), config.without_rule(rule).start().await.unwrap()]
}

fn build_model_request(model: &str) -> Request {
    build_request(model, [build_user_message("hi")])
}

#[tokio::test]
async fn rule_rejects_request_only_while_enabled() {
    let high_demand = ServiceConditions { high_demand_duration: Duration::from_mins(8), ..<_>::default() };
    let oversized_request = Request { prompt_id: "x".repeat(10 << 20), ..build_text_request("hi") };
    let unsigned_loop = [build_user_message("hi"), build_calls_message(&["a"]), build_result_message("a")];
    for (rule, config, request, expected_outcome) in [
        (
            58,
            Config::default().plan(Plan { model_limit: Some(0), ..Plan::default() }),
            build_text_request("hi"),
            "resource_exhausted",
        ),
        (60, Config::default(), build_request("gemini-3-1-pro", unsigned_loop), "statistics"),
        (61, Config::default(), oversized_request, "413"),
        (69, Config::default().conditions(high_demand), build_text_request("hi"), "permission_denied"),
    ] {
        let [strict_stub, lenient_stub] = start_stubs(config, rule).await;
        let response = send_chat(&strict_stub, &request).await;
        assert_eq!((response.describe_outcome(), response.join_text()), (expected_outcome.into(), String::new()));
        assert_eq!(strict_stub.refusals()[0].rule, rule);
        assert_eq!(send_chat(&lenient_stub, &request).await.join_text(), ANSWER, "R{rule}");
    }
}

#[tokio::test]
async fn claude_reports_overflow_without_cause() {
    let request = build_request(CLAUDE_MODEL, [build_user_message(&"x".repeat(900_000))]);
    for (stub, text) in
        start_stubs(Config::default(), 59).await.iter().zip(["There is an issue", "The prompt is too long"])
    {
        assert!(send_chat(stub, &request).await.expect_status().message.starts_with(text));
    }
}

#[tokio::test]
async fn variant_without_thinking_sends_none() {
    for (stub, has_thinking) in start_stubs(Config::default(), 65).await.iter().zip([false, true]) {
        let response = send_chat(stub, &build_model_request("claude-opus-4-6")).await;
        assert_eq!(response.describe_frames().contains("thinking"), has_thinking);
    }
}

#[tokio::test]
async fn claude_caches_nothing_without_marks() {
    let request = build_request(CLAUDE_MODEL, [build_user_message(&"word ".repeat(100))]);
    for (stub, has_cache_hit) in start_stubs(Config::default(), 70).await.iter().zip([false, true]) {
        send_chat(stub, &request).await;
        assert_eq!(send_chat(stub, &request).await.find_final_usage().cache_read_tokens > 0, has_cache_hit);
    }
}

#[tokio::test]
async fn omitted_end_envelope_leaves_body_open() {
    let config = Config::default().conditions(ServiceConditions { omits_end_envelope: true, ..<_>::default() });
    let [strict_stub, lenient_stub] = start_stubs(config, 68).await;
    let request = build_text_request("hi");
    let frame_count = send_chat(&lenient_stub, &request).await.frames.len();
    let frames = build_client().call_streaming(build_chat_call(&strict_stub, &request));
    assert_eq!(await_with_timeout(frames.take(frame_count).count()).await, frame_count);
    strict_stub.wait_for(|snapshot| snapshot.disconnect_count == 1).await;
}

#[tokio::test]
async fn plan_reports_spending_instead_of_quota() {
    let config = Config::default().plan(Plan { acu_limit: Some(40.0), ..Plan::default() });
    for (stub, expected) in start_stubs(config, 71).await.iter().zip([(0.5, 40.0, 0), (0.0, 0.0, 100)]) {
        send_chat(stub, &build_text_request("hi")).await;
        let call = build_metadata_call(stub, seat::GET_USER_STATUS, TOKEN);
        let status = send_unary::<GetUserStatusResponse>(call).await.unwrap().user_status.unwrap().plan_status.unwrap();
        assert_eq!((status.acu_consumed, status.acu_limit, status.daily_quota_remaining_percent), expected);
    }
}
