//! Errors, retries and timeouts.

use std::time::Duration;

use futures_util::StreamExt;
use llm::{AdapterAdmin, Event, FailureKind, Message, Request};
use stub::{Config, Fault, KnownError, Scenario, StopReason, Turn};
use tokio::time::Instant;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn scenarios_are_retried_only_before_content() {
    use Scenario::*;
    let fixture = AdapterFixture::new([]).await;
    for &scenario in Scenario::list_all() {
        let expected = match scenario {
            Normal | Stream | Trickle | EndHang => (None, 1),
            Empty | Recover => (None, 2),
            Precontent | Cleaneof | Badframe | Badflags | Close | Html => (Some(FailureKind::Upstream), 3),
            PreframeError => (Some(FailureKind::Upstream), 2),
            Midcontent | CleaneofContent | BareEnd | EndstreamError | Reset => (Some(FailureKind::Upstream), 1),
            Heartbeat | Stall => (Some(FailureKind::Timeout), 1),
            Chaos => continue,
        };
        fixture.stub.set_scenario(scenario);
        let outcome = fixture.run_turn(build_minimal_request()).await;
        assert_eq!(
            (outcome.failure.map(|failure| failure.kind), outcome.progress.attempt_count),
            expected,
            "{scenario:?}"
        );
    }
}

#[tokio::test]
async fn stream_truncated_after_stop_reason_fails() {
    let fixture = AdapterFixture::new([Turn::new().text("All.").stop(StopReason::StopPattern).fault(Fault::Eof)]).await;
    assert_eq!(fixture.run_turn(build_minimal_request()).await.expect_failure_kind(), FailureKind::Upstream);
}

#[tokio::test(start_paused = true)]
async fn early_error_is_first_item_and_has_trace_id() {
    let invalid_request_kind = FailureKind::InvalidRequest { parameter: None };
    for (error, kind, attempt_count) in [
        (KnownError::E1, FailureKind::Upstream, 2),
        (KnownError::E2, FailureKind::Upstream, 2),
        (KnownError::E4, invalid_request_kind.clone(), 1),
        (KnownError::E5, invalid_request_kind, 1),
        (KnownError::E6, FailureKind::RateLimited { retry_after: Duration::from_secs(30) }, 1),
        (KnownError::E7, FailureKind::Forbidden, 1),
        (KnownError::E11, FailureKind::Unauthenticated, 2),
        (KnownError::E12, FailureKind::Overloaded, 3),
    ] {
        let outcome = AdapterFixture::new([Turn::new().heartbeats(2).error(error).forever()])
            .await
            .run_turn(build_minimal_request())
            .await;
        assert_eq!(
            (outcome.expect_failure_kind(), outcome.progress.attempt_count, outcome.events.len()),
            (kind, attempt_count, 0),
            "{error:?}"
        );
        assert_eq!(outcome.failure.unwrap().trace_id.map(|id| id.len()), Some(32), "{error:?}");
    }
}

#[tokio::test]
async fn policy_refusal_skips_fallback_and_failover() {
    for error in [KnownError::E9, KnownError::E10] {
        let config = Config::default().without_rule(41).turn(Turn::new().error(error));
        let fixture =
            AdapterFixture::from_config(config, |settings| settings.accounts.push(build_account("b", 0))).await;
        let outcome = fixture
            .run_turn(build_request(
                CLAUDE_MODEL,
                [Message::User(vec![build_image()]), build_assistant_message("1"), build_user_message("2")],
            ))
            .await;
        assert_eq!((outcome.expect_failure_kind(), fixture.stub.chats().len()), (FailureKind::ContentPolicy, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn resent_refused_prompt_is_not_forwarded() {
    let fixture = AdapterFixture::new([Turn::new().text("Well").error(KnownError::E9)]).await;
    let request = Request { conversation_id: Some("session".into()), ..build_minimal_request() };
    let refusal = fixture.run_turn(request.clone()).await.failure;
    assert_eq!((fixture.run_turn(request.clone()).await.failure, fixture.stub.chats().len()), (refusal, 1));

    assert_eq!(fixture.run_turn(Request { system: "Another task.".into(), ..request.clone() }).await.failure, None);
    tokio::time::sleep(Duration::from_secs(120)).await;
    assert_eq!(fixture.run_turn(request).await.failure, None);
}

#[tokio::test]
async fn context_overflow_reports_token_counts_without_retry_or_cooldown() {
    let fixture = AdapterFixture::new([Turn::new().error(KnownError::E3)]).await;
    let small_outcome = fixture.run_turn(build_request(CLAUDE_MODEL, [build_user_message("Hi")])).await;
    assert_eq!(small_outcome.expect_failure_kind(), FailureKind::ContextOverflow { tokens: 210_000, limit: 200_000 });
    let large_outcome =
        fixture.run_turn(build_request(CLAUDE_MODEL, [build_user_message(&"word ".repeat(300_000))])).await;
    assert!(matches!(
        large_outcome.expect_failure_kind(),
        FailureKind::ContextOverflow { tokens: 350_000..450_000, limit: 200_000 }
    ));
    assert_eq!((fixture.stub.chats().len(), fixture.adapter.list_account_statuses()[0].cooldowns.len()), (2, 0));
}

#[tokio::test]
async fn dropping_turn_cancels_call_and_records_usage() {
    let fixture = AdapterFixture::new([Turn::new().text("Some words").fault(Fault::Heartbeat)]).await;
    let mut turn = fixture.start_turn(build_minimal_request());
    let progress = turn.progress();
    assert_eq!(await_with_timeout(turn.next()).await, Some(Ok(Event::Text("Some words".into()))));
    drop(turn);
    fixture.stub.wait_for(|traffic| traffic.disconnect_count == 1).await;
    assert_ne!(progress.take_snapshot().usage.output_tokens, 0);
}

#[tokio::test(start_paused = true)]
async fn each_stream_timeout_expires_at_configured_duration() {
    let fixture = AdapterFixture::new([]).await;
    for (turn, seconds) in [
        (Turn::new().pause(Duration::from_secs(999)).text("late"), 120),
        (Turn::new().text("a").pause(Duration::from_secs(100)).text("b").fault(Fault::Stall), 220),
        (Turn::new().fault(Fault::Heartbeat), 600),
        (Turn::new().text("a").fault(Fault::Heartbeat), 2700),
    ] {
        fixture.stub.push_turn(turn);
        let start_time = Instant::now();
        assert_eq!(fixture.run_turn(build_minimal_request()).await.expect_failure_kind(), FailureKind::Timeout);
        assert_eq!(start_time.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn slow_reader_does_not_trigger_idle_timeout() {
    let fixture = AdapterFixture::new([Turn::new().text("a").pause(Duration::from_secs(1)).text("b")]).await;
    let mut turn = fixture.start_turn(build_minimal_request());
    await_with_timeout(turn.next()).await;
    tokio::time::sleep(Duration::from_secs(200)).await;
    assert_eq!(TurnOutcome::from_turn(turn).await.collect_text(), "b");
}
