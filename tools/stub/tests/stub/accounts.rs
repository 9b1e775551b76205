//! Authentication, rate limits and quota.

use std::time::Duration;

use devin_proto::{api, auth, seat};
use rpc::{Code, Error};
use stub::{Config, Plan, Quota, Stub};

use crate::support::*;

async fn get_error_code(
    stub: &Stub,
    authorization: Option<&str>,
    request: &api::GetChatMessageRequest,
) -> Option<Code> {
    let mut call = build_chat_call(stub, request);
    call.headers.clear();
    call.headers.extend(authorization.map(|value| (http::header::AUTHORIZATION, value.parse().unwrap())));
    let response = collect_stream(&build_client(), call).await;
    response.error.is_some().then(|| response.expect_status().code)
}

#[tokio::test]
async fn authorization_header_requires_token_twice() {
    let stub = Stub::start().await.unwrap();
    let permissive_stub = Config::default().without_rule(1).without_rule(2).token("pinned").start().await.unwrap();
    for (authorization, code) in [
        (Some("Basic dummy-token-dummy-token"), None),
        (Some("Basic dummy-token"), Some(Code::PermissionDenied)),
        (Some("Basic other-other"), Some(Code::Unauthenticated)),
        (Some("Bearer dummy-token"), Some(Code::Unauthenticated)),
        (None, Some(Code::Unauthenticated)),
    ] {
        assert_eq!(get_error_code(&stub, authorization, &build_text_request("hi")).await, code, "{authorization:?}");
        assert_eq!(get_error_code(&permissive_stub, authorization, &build_text_request("hi")).await, None);
    }
    let violations = stub.refusals();
    assert_eq!(violations.iter().map(|violation| violation.rule).collect::<Vec<_>>(), [2, 1, 1, 1]);
    assert!(violations.iter().all(|violation| !violation.to_string().contains(TOKEN)));
}

#[tokio::test]
async fn user_jwt_replaces_authorization_header() {
    let stub = Stub::start().await.unwrap();
    let call = apply_edit(build_metadata_call(&stub, auth::GET_USER_JWT, TOKEN), |call| call.headers.clear());
    let jwt = send_unary::<auth::GetUserJwtResponse>(call).await.unwrap().user_jwt;
    let request = apply_edit(build_text_request("hi"), |request| request.metadata.as_mut().unwrap().user_jwt = jwt);
    assert_eq!(get_error_code(&stub, None, &request).await, None);
    let other_account_request =
        apply_edit(request, |request| request.metadata.as_mut().unwrap().api_key = "other".into());
    assert_eq!(get_error_code(&stub, None, &other_account_request).await, Some(Code::Unauthenticated));
}

#[tokio::test]
async fn durable_key_authenticates_after_exchange_until_revoked() {
    let stub = Config::default().token("cog_dummy").start().await.unwrap();
    let is_accepted = async |token| {
        send_chat(&stub, &apply_edit(build_text_request("hi"), |request| request.metadata = build_metadata(token)))
            .await
            .error
            .is_none()
    };
    let mut call = build_metadata_call(&stub, seat::GET_SELF_DEVIN_SESSION_TOKEN, "cog_dummy");
    assert!(send_raw_unary(call.clone()).await.is_err());
    call.headers.insert("x-api-key", "cog_dummy".parse().unwrap());
    let token = send_unary::<seat::GetSelfDevinSessionTokenResponse>(call).await.unwrap().session_token;
    assert_eq!(
        (is_accepted(&token).await, is_accepted("cog_dummy").await, is_accepted(TOKEN).await),
        (true, false, false)
    );
    stub.set_tokens(&[TOKEN]);
    assert_eq!((is_accepted(&token).await, is_accepted(TOKEN).await), (false, true));
}

#[tokio::test(start_paused = true)]
async fn rate_limit_applies_per_token_and_early_retry_extends_window() {
    let plan = Plan { rate_limit: Some(2), rate_window: Duration::from_secs(150), ..Plan::default() };
    let stub = Config::default().plan(plan.clone()).start().await.unwrap();
    let permissive_stub = Config::default().plan(plan).without_rule(55).start().await.unwrap();
    let get_reset_hint = async |stub: &Stub, token| {
        collect_timed_chunks(
            stub,
            &apply_edit(build_text_request("hi"), |request| request.metadata = build_metadata(token)),
        )
        .await;
        let violation = stub.get_snapshot().requests.pop_back().unwrap().violation;
        violation
            .map_or(String::new(), |violation| violation.status.message.rsplit("reset in ").next().unwrap().to_owned())
    };
    for (wait_seconds, token, expected) in [
        (0, "a", ""),
        (0, "a", ""),
        (0, "a", "2 minutes."),
        (0, "b", ""),
        (59, "a", "1 minute."),
        (61, "a", "1 minute."),
        (45, "a", "45 seconds."),
        (45, "a", ""),
    ] {
        tokio::time::advance(Duration::from_secs(wait_seconds)).await;
        assert_eq!(
            (&*get_reset_hint(&stub, token).await, &*get_reset_hint(&permissive_stub, token).await),
            (expected, "")
        );
    }
}

#[tokio::test]
async fn web_search_counts_against_rate_limit() {
    let plan = Plan { rate_limit: Some(1), rate_limit_code: Code::PermissionDenied, ..Plan::default() };
    let stub = Config::default().plan(plan).start().await.unwrap();
    send_raw_unary(build_metadata_call(&stub, api::GET_WEB_SEARCH_RESULTS, TOKEN)).await.unwrap();
    let response = send_chat(&stub, &build_text_request("hi")).await;
    assert_eq!(response.expect_status().code, Code::PermissionDenied);
    assert!(response.expect_status().message.starts_with("Reached overall message rate limit."));
}

#[tokio::test]
async fn quota_limits_paid_models_only() {
    let plan = Plan {
        daily_quota: Some(Quota::from_remaining_percent(71)),
        weekly_quota: Some(Quota { turn_limit: 1, used_turns: 0 }),
        ..Plan::default()
    };
    let stub = Config::default().plan(plan.clone()).start().await.unwrap();
    let get_remaining_percents = async |token| {
        let status =
            send_unary::<seat::GetUserStatusResponse>(build_metadata_call(&stub, seat::GET_USER_STATUS, token)).await?;
        let plan = status.user_status.unwrap().plan_status.unwrap();
        Ok::<_, Error>((plan.daily_quota_remaining_percent, plan.weekly_quota_remaining_percent))
    };
    assert_eq!(send_chat(&stub, &build_text_request("hi")).await.error, None);
    assert!(
        send_chat(&stub, &build_text_request("hi"))
            .await
            .expect_status()
            .message
            .starts_with("Your weekly usage quota has been exhausted.")
    );
    assert_eq!(send_chat(&stub, &build_request("swe-1-6", [build_user_message("hi")])).await.error, None);
    assert_eq!(
        (get_remaining_percents(TOKEN).await, get_remaining_percents("other").await),
        (Ok((70, 0)), Ok((71, 100)))
    );

    stub.set_plan("other", Plan { is_seat_service_denied: true, ..Plan::default() });
    assert!(get_remaining_percents("other").await.unwrap_err().to_string().contains("individual plan"));

    let exhausted_plan = Plan { daily_quota: Some(Quota::from_remaining_percent(0)), ..plan };
    let permissive_stub = Config::default().plan(exhausted_plan).without_rule(54).start().await.unwrap();
    assert_eq!(send_chat(&permissive_stub, &build_text_request("hi")).await.error, None);
}
