//! Credentials, limits and quota.

use std::time::Duration;

use devin::{AccountSettings, Login, Settings};
use devin_proto::seat;
use futures_util::future::join_all;
use llm::{Adapter, AdapterAdmin, CooldownScope, FailureKind, Request, TurnPhase};
use stub::{Code, Config, KnownError, Plan, Quota, Status, Turn, TurnCondition, build_rate_limit_status};
use tokio::time::sleep;

use crate::fixture::*;

const fn to_duration(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn build_conversation_request(name: &str) -> Request {
    Request { conversation_id: Some(name.into()), ..build_minimal_request() }
}

fn expect_retry_after(outcome: &TurnOutcome) -> u64 {
    let FailureKind::RateLimited { retry_after } = outcome.expect_failure_kind() else { panic!("{outcome:?}") };
    retry_after.as_secs()
}

fn configure_two_accounts(settings: &mut Settings) {
    settings.accounts = vec![build_account("b", 0), build_account("a", 1)];
}

fn build_rate_limited_turn(reset_seconds: u64) -> Turn {
    Turn::new().error(build_rate_limit_status(to_duration(reset_seconds)))
}

#[tokio::test]
async fn missing_credential_prevents_calls_until_login() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("credentials.toml");
    let write_credentials =
        |token: &str| std::fs::write(&path, format!("windsurf_api_key = \"dummy-{token}\"")).unwrap();
    let fixture = AdapterFixture::start_without_catalog(Config::default(), |settings| {
        settings.accounts[0].login = Login::File(path.clone())
    })
    .await;
    assert_eq!(fixture.run_turn(build_minimal_request()).await.expect_failure_kind(), FailureKind::Unauthenticated);
    assert!(fixture.adapter.list_models().await.is_err() && fixture.adapter.get_quota(true).await.is_err());
    assert!(!fixture.adapter.list_account_statuses()[0].is_logged_in && !fixture.adapter.run_checks().await[0].is_ok);
    assert_eq!(fixture.stub.get_snapshot().connection_count, 0);

    for token in ["first", "renewed"] {
        write_credentials(token);
        fixture.run_turn(build_minimal_request()).await.expect_finish();
    }
    assert_eq!(fixture.list_chat_accounts(), ["first", "renewed"]);
}

#[tokio::test]
async fn rejected_credential_fails_over_to_next_account() {
    let fixture = AdapterFixture::from_config(Config::default().token("dummy-b"), configure_two_accounts).await;
    fixture.run_turn(build_conversation_request("1")).await.expect_finish();
    fixture.run_turn(build_conversation_request("2")).await.expect_finish();
    assert_eq!(fixture.list_chat_accounts(), ["a", "a", "b", "b"]);
}

#[tokio::test(start_paused = true)]
async fn rate_limit_moves_conversation_affinity_to_next_account() {
    let fixture =
        AdapterFixture::from_config(Config::default().turn(build_rate_limited_turn(30)), configure_two_accounts).await;
    fixture.run_turn(build_conversation_request("1")).await.expect_finish();
    fixture.run_turn(build_conversation_request("2")).await.expect_finish();
    sleep(to_duration(31)).await;
    fixture.run_turn(build_conversation_request("1")).await.expect_finish();
    fixture.run_turn(build_conversation_request("3")).await.expect_finish();
    assert_eq!(fixture.list_chat_accounts(), ["a", "b", "b", "b", "a"]);
}

#[tokio::test(start_paused = true)]
async fn remaining_cooldown_is_reported_across_reloads_and_restarts() {
    let mut fixture = AdapterFixture::new([build_rate_limited_turn(600)]).await;
    fixture.queue_timeout = to_duration(500);
    let first_outcome = fixture.run_turn(build_minimal_request()).await;
    assert_eq!((expect_retry_after(&first_outcome), first_outcome.progress.queue_time), (659, Duration::ZERO));

    sleep(to_duration(100)).await;
    fixture.adapter.apply_settings(fixture.settings.clone()).unwrap();
    assert_eq!(expect_retry_after(&fixture.run_turn(build_minimal_request()).await), 559);
    fixture.restart_adapter();
    assert!(expect_retry_after(&fixture.run_turn(build_minimal_request()).await) > 559);
    assert_eq!(fixture.stub.chats().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn cooldown_blocks_every_rpc() {
    let mut fixture = AdapterFixture::new([build_rate_limited_turn(1800)]).await;
    fixture.adapter.get_quota(false).await.unwrap();
    expect_retry_after(&fixture.run_turn(build_minimal_request()).await);
    let call_count = fixture.stub.get_snapshot().request_count;
    assert!(fixture.adapter.get_quota(true).await.unwrap().is_stale);

    fixture.restart_adapter();
    tokio::spawn(fixture.adapter.run_maintenance());
    sleep(to_duration(400)).await;
    fixture.adapter.list_models().await.unwrap();
    expect_retry_after(&fixture.run_turn(build_request("adaptive", [build_user_message("Hi")])).await);
    assert!(matches!(fixture.adapter.get_quota(true).await.unwrap_err().kind, FailureKind::RateLimited { .. }));
    assert!(fixture.adapter.run_checks().await[1].detail.contains("rate limited"));
    assert_eq!(fixture.stub.get_snapshot().request_count, call_count);
}

#[tokio::test]
async fn rate_limit_outside_turn_starts_cooldown() {
    let fixture =
        AdapterFixture::new([build_rate_limited_turn(40).when(TurnCondition::match_rpc("GetUserStatus"))]).await;
    fixture.adapter.get_quota(true).await.unwrap_err();
    assert!(
        expect_retry_after(&fixture.run_turn(build_minimal_request()).await) > 1 && fixture.stub.chats().is_empty()
    );
}

#[tokio::test]
async fn cooldown_matches_by_account_name_or_token() {
    let mut fixture = AdapterFixture::new([build_rate_limited_turn(1800)]).await;
    expect_retry_after(&fixture.run_turn(build_minimal_request()).await);
    for (name, token, is_limited) in [("renamed", "a", true), ("a", "renewed", true), ("other", "other", false)] {
        fixture.settings.accounts = vec![AccountSettings { name: name.into(), ..build_account(token, 0) }];
        fixture.restart_adapter();
        assert_eq!(fixture.run_turn(build_minimal_request()).await.failure.is_some(), is_limited, "{name}");
    }
    assert_eq!(fixture.list_chat_accounts(), ["a", "other"]);
}

#[tokio::test(start_paused = true)]
async fn queued_turns_resume_with_jitter_after_reset() {
    let mut fixture = AdapterFixture::new([build_rate_limited_turn(40)]).await;
    fixture.run_turn(build_minimal_request()).await.expect_failure_kind();
    fixture.queue_timeout = to_duration(600);
    let turns: Vec<_> = (0..8).map(|_| fixture.start_turn(build_minimal_request())).collect();
    let progress = turns[0].progress();
    let outcomes = tokio::spawn(join_all(turns.into_iter().map(TurnOutcome::from_turn)));
    sleep(to_duration(39)).await;
    assert_eq!((progress.get_phase(), fixture.stub.chats().len()), (TurnPhase::Queued, 1));

    let outcomes = outcomes.await.unwrap();
    let queue_times: Vec<_> = outcomes.iter().map(|outcome| outcome.progress.queue_time).collect();
    assert!(outcomes.iter().all(|outcome| outcome.failure.is_none()));
    assert!(
        queue_times.iter().all(|queue_time| (40..=45).contains(&queue_time.as_secs()))
            && queue_times.iter().any(|other_time| *other_time != queue_times[0])
    );
}

#[tokio::test(start_paused = true)]
async fn permanent_rate_limit_fails_within_max_queue_time() {
    let config = Config::default().turn(build_rate_limited_turn(0).forever());
    let mut fixture = AdapterFixture::from_config(config, |settings| settings.max_queue_time = to_duration(100)).await;
    fixture.queue_timeout = to_duration(600);
    let outcome = fixture.run_turn(build_minimal_request()).await;
    assert!(
        expect_retry_after(&outcome) > 1
            && outcome.progress.queue_time <= to_duration(100)
            && outcome.progress.attempt_count < 9
    );
}

#[tokio::test(start_paused = true)]
async fn reload_with_new_account_resumes_queued_turn() {
    let mut fixture = AdapterFixture::new([build_rate_limited_turn(500)]).await;
    fixture.queue_timeout = to_duration(600);
    let outcome = tokio::spawn(TurnOutcome::from_turn(fixture.start_turn(build_minimal_request())));
    sleep(to_duration(5)).await;
    configure_two_accounts(&mut fixture.settings);
    fixture.adapter.apply_settings(fixture.settings.clone()).unwrap();
    assert!(outcome.await.unwrap().progress.queue_time <= to_duration(5));
    assert_eq!(fixture.list_chat_accounts(), ["a", "b"]);
}

#[tokio::test]
async fn rate_limit_after_content_starts_default_cooldown() {
    let turn = Turn::new().text("a").error(Status::new(Code::PermissionDenied, "Reached overall message rate limit."));
    let fixture = AdapterFixture::from_config(Config::default().turn(turn), configure_two_accounts).await;
    assert_eq!(expect_retry_after(&fixture.run_turn(build_minimal_request()).await), 60);
    fixture.run_turn(build_minimal_request()).await.expect_finish();
    assert_eq!(fixture.list_chat_accounts(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn max_rpm_queues_within_timeout_and_rejects_excess() {
    let configure_max_rpm = |settings: &mut Settings| {
        settings.accounts = vec![AccountSettings { max_rpm: Some(2), ..build_account("a", 0) }]
    };
    let mut fixture = AdapterFixture::from_config(Config::default(), configure_max_rpm).await;
    fixture.queue_timeout = to_duration(90);
    let outcomes = join_all((0..5).map(|_| fixture.run_turn(build_minimal_request()))).await;
    let queue_times: Vec<_> = outcomes.iter().map(|outcome| outcome.progress.queue_time.as_secs()).collect();
    assert_eq!((queue_times, expect_retry_after(&outcomes[4])), (vec![0, 0, 60, 60, 0], 120));

    // A cancelled turn releases its slot.
    for _ in 0..3 {
        assert!(tokio::time::timeout(to_duration(1), fixture.run_turn(build_minimal_request())).await.is_err());
    }
    fixture.run_turn(build_minimal_request()).await.expect_finish();
}

#[tokio::test(start_paused = true)]
async fn exhausted_quota_blocks_paid_models_until_restored() {
    let build_plan = |percent| Plan { daily_quota: Some(Quota::from_remaining_percent(percent)), ..Plan::default() };
    let fixture = AdapterFixture::from_config(Config::default().plan(build_plan(0)), |_| {}).await;
    expect_retry_after(&fixture.run_turn(build_minimal_request()).await);
    expect_retry_after(&fixture.run_turn(build_request(CLAUDE_MODEL, [build_user_message("Hi")])).await);
    fixture.run_turn(build_request("swe-1-6", [build_user_message("Hi")])).await.expect_finish();
    assert_eq!(fixture.stub.chats().len(), 2);
    let quota = fixture.adapter.get_quota(false).await.unwrap();
    assert_eq!(quota.daily_remaining_percent, Some(0));
    assert!(fixture.adapter.list_account_statuses()[0].cooldowns[0].expires_at.abs_diff(quota.daily_reset_at) <= 2);

    fixture.stub.set_plan("dummy-a", build_plan(50));
    sleep(to_duration(300)).await;
    fixture.adapter.get_quota(false).await.unwrap();
    fixture.run_turn(build_minimal_request()).await.expect_finish();
}

#[tokio::test(start_paused = true)]
async fn restored_quota_ends_only_quota_cooldowns_after_restart() {
    let mut fixture = AdapterFixture::new([]).await;
    let expires_at = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed() + 3600;
    let rate_limit_scope = CooldownScope::Model("a".into());
    let scopes = [rate_limit_scope.clone(), CooldownScope::ModelQuota("b".into()), CooldownScope::PaidModels];
    let build_cooldown = |scope| llm::Cooldown {
        account: "a".into(),
        token_digest: String::new(),
        scope,
        expires_at,
        reason: String::new(),
    };
    fixture.state_store.saved_state.lock().cooldowns = scopes.map(build_cooldown).into();
    fixture.restart_adapter();
    fixture.stub.set_plan("dummy-a", Plan { daily_quota: Some(Quota::from_remaining_percent(50)), ..Plan::default() });
    sleep(to_duration(300)).await;
    fixture.adapter.get_quota(true).await.unwrap();
    let cooldowns = fixture.adapter.list_account_statuses().remove(0).cooldowns;
    assert_eq!(cooldowns, [build_cooldown(rate_limit_scope)]);
}

#[tokio::test]
async fn free_model_limit_does_not_block_paid_models() {
    let fixture = AdapterFixture::new([Turn::new().error(KnownError::E6b)]).await;
    assert_eq!(expect_retry_after(&fixture.run_turn(build_request("swe-1-6", [build_user_message("Hi")])).await), 3779);
    fixture.run_turn(build_minimal_request()).await.expect_finish();
}

#[tokio::test(start_paused = true)]
async fn quota_sample_is_cached_and_marked_stale_on_failure() {
    let fixture = AdapterFixture::new([]).await;
    let count_calls = || fixture.stub.list_requests(seat::GET_USER_STATUS).len();
    let (first_quota, second_quota) = tokio::join!(fixture.adapter.get_quota(false), fixture.adapter.get_quota(false));
    assert_eq!(
        (&first_quota, &second_quota, count_calls()),
        (&second_quota, &fixture.adapter.get_quota(false).await, 1)
    );

    fixture.stub.push_turn(Turn::new().error(KnownError::E2).when(TurnCondition::match_rpc("GetUserStatus")));
    let stale_quota = Ok(llm::Quota { is_stale: true, ..first_quota.unwrap() });
    assert_eq!(
        (&fixture.adapter.get_quota(true).await, &fixture.adapter.get_quota(false).await, count_calls()),
        (&stale_quota, &stale_quota, 2)
    );
    sleep(to_duration(30)).await;
    assert!(!fixture.adapter.get_quota(false).await.unwrap().is_stale);
}

#[tokio::test(start_paused = true)]
async fn quota_reports_first_account_with_remaining_quota() {
    let fixture = AdapterFixture::from_config(Config::default(), configure_two_accounts).await;
    for (token, percent) in [("dummy-a", 0), ("dummy-b", 40)] {
        fixture
            .stub
            .set_plan(token, Plan { weekly_quota: Some(Quota::from_remaining_percent(percent)), ..Plan::default() });
    }
    tokio::spawn(fixture.adapter.run_maintenance());
    sleep(to_duration(400)).await;
    assert_eq!(fixture.state_store.quotas.lock().len(), 4);
    assert_eq!(fixture.adapter.get_quota(false).await.unwrap().weekly_remaining_percent, Some(40));
}

#[tokio::test]
async fn checks_report_remediation_without_chat_calls() {
    let fixture =
        AdapterFixture::start_without_catalog(Config::default().token("dummy-a"), configure_two_accounts).await;
    let failed_checks: Vec<_> = fixture.adapter.run_checks().await.into_iter().filter(|check| !check.is_ok).collect();
    assert_eq!((failed_checks.len(), &*failed_checks[0].name, fixture.stub.chats().len()), (1, "upstream (b)", 0));
    assert!(failed_checks[0].detail.contains("devin auth login"));
}
