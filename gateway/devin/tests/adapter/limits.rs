//! The limit of one model, high demand, and a stream without an end envelope.

use std::time::Duration;

use futures_util::StreamExt;
use llm::{AdapterAdmin, FailureKind, FailureStage, Request, Spend};
use stub::{Config, Fault, Plan, ServiceConditions, StopReason, Turn};
use tokio::time::{Instant, timeout};

use crate::fixture::*;

fn build_model_request(model: &str) -> Request {
    build_request(model, [build_user_message("Hi")])
}

async fn start_with_model_limit(model_limit: u32) -> AdapterFixture {
    let plan = Plan { model_limit: Some(model_limit), ..Plan::default() };
    AdapterFixture::from_config(Config::default().plan(plan), |_| {}).await
}

async fn start_with_high_demand(high_demand_duration: Duration, queue_timeout: Duration) -> AdapterFixture {
    let config = Config::default().conditions(ServiceConditions { high_demand_duration, ..<_>::default() });
    AdapterFixture { queue_timeout, ..AdapterFixture::from_config(config, |_| {}).await }
}

#[tokio::test]
async fn model_limit_suspends_only_that_model() {
    let mut fixture = start_with_model_limit(1).await;
    fixture.run_turn(build_model_request(CLAUDE_MODEL)).await.expect_finish();
    for _ in 0..2 {
        let kind = fixture.run_turn(build_model_request(CLAUDE_MODEL)).await.expect_failure_kind();
        assert!(matches!(kind, FailureKind::RateLimited { retry_after } if retry_after.as_secs() / 3600 == 20));
        fixture.restart_adapter();
    }
    fixture.run_turn(build_model_request("swe-2-max")).await.expect_finish();
    assert_eq!(fixture.stub.chats().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn model_limit_applies_to_router_assignment() {
    let fixture = start_with_model_limit(0).await;
    for model in ["adaptive", "adaptive", "swe-2-high"] {
        let kind = fixture.run_turn(build_model_request(model)).await.expect_failure_kind();
        assert!(matches!(kind, FailureKind::RateLimited { .. }), "{model}: {kind:?}");
    }
    assert_eq!(fixture.stub.chats().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn high_demand_queues_turn_with_backoff() {
    let fixture = start_with_high_demand(Duration::from_mins(8), Duration::from_mins(15)).await;
    let outcome = fixture.run_turn(build_minimal_request()).await;
    assert_eq!(outcome.collect_text(), stub::ANSWER);
    assert!((10..25).contains(&outcome.progress.attempt_count), "{:?}", outcome.progress);
    assert!((470..560).contains(&outcome.progress.queue_time.as_secs()), "{:?}", outcome.progress);
}

#[tokio::test(start_paused = true)]
async fn high_demand_fails_within_queue_timeout() {
    let fixture = start_with_high_demand(Duration::from_mins(8), Duration::from_secs(100)).await;
    let outcome = fixture.run_turn(build_minimal_request()).await;
    assert_eq!(outcome.expect_failure_kind(), FailureKind::Overloaded);
    assert!((30..=100).contains(&outcome.progress.queue_time.as_secs()), "{:?}", outcome.progress);
}

#[tokio::test(start_paused = true)]
async fn dropped_turn_records_queue_time() {
    let config = Config::default().turn(Turn::new().error(stub::build_rate_limit_status(Duration::from_mins(10))));
    let queue_timeout = Duration::from_mins(15);
    let fixture = AdapterFixture { queue_timeout, ..AdapterFixture::from_config(config, |_| {}).await };
    let mut turn = fixture.start_turn(build_minimal_request());
    let progress = turn.progress();
    timeout(Duration::from_secs(300), turn.next()).await.unwrap_err();
    drop(turn);
    assert!((290..=300).contains(&progress.take_snapshot().queue_time.as_secs()));
}

#[tokio::test(start_paused = true)]
async fn answer_without_end_envelope_is_complete() {
    let config = Config::default().conditions(ServiceConditions { omits_end_envelope: true, ..<_>::default() });
    let fixture = AdapterFixture::from_config(config, |_| {}).await;
    for model in ["swe-2-max", "gpt-5-4"] {
        let start_time = Instant::now();
        assert_eq!(fixture.run_turn(build_model_request(model)).await.collect_text(), stub::ANSWER);
        assert!(start_time.elapsed() <= Duration::from_secs(15));
    }
}

#[tokio::test(start_paused = true)]
async fn heartbeats_or_eof_after_stop_and_usage_complete_answer() {
    let usage = devin_proto::common::ModelUsageStats { output_tokens: 7, ..<_>::default() };
    let usage_frame = devin_proto::api::GetChatMessageResponse { usage: Some(usage), ..<_>::default() };
    let stopped_turn = Turn::new().text("All.").stop(StopReason::StopPattern).frame(usage_frame);
    for fault in [Fault::Heartbeat, Fault::Eof] {
        let fixture = AdapterFixture::new([stopped_turn.clone().fault(fault)]).await;
        let start_time = Instant::now();
        assert_eq!(fixture.run_turn(build_minimal_request()).await.expect_finish().usage.output_tokens, 7);
        assert!(start_time.elapsed() <= Duration::from_secs(15));
    }
}

#[tokio::test(start_paused = true)]
async fn silent_upstream_fails_in_transport_stage() {
    let fixture = AdapterFixture::new([Turn::new().fault(Fault::Stall)]).await;
    let failure = fixture.run_turn(build_minimal_request()).await.failure.unwrap();
    assert_eq!((failure.kind, failure.stage), (FailureKind::Timeout, FailureStage::UpstreamTransport));
}

#[tokio::test]
async fn quota_has_spending_of_plan_billed_in_acus_or_dollars() {
    let plan = Plan { acu_limit: Some(40.0), dollar_limit: Some(0.0), ..Plan::default() };
    let fixture = AdapterFixture::from_config(Config::default().plan(plan), |_| {}).await;
    fixture.run_turn(build_minimal_request()).await.expect_finish();
    let quota = fixture.adapter.get_quota(true).await.unwrap();
    assert_eq!(quota.acu, Some(Spend { consumed: 0.5, limit: Some(40.0) }));
    assert_eq!(quota.dollars, Some(Spend { consumed: 0.25, limit: None }));
    assert!(quota.has_remaining() && quota.daily_remaining_percent.is_none());
}
