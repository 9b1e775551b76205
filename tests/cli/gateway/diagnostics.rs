//! `doctor --live`, and the figures that reports and rows show.

use std::time::Duration;

use stub::{Plan, Turn};

use super::client::ApiKind;
use super::fixture::{GatewayFixture, fetch_status};
use super::timeout::await_with_timeout;

const FREE_PORT_CONFIG: &str = "server: {listen: ':0'}";

#[tokio::test]
async fn doctor_runs_one_chat_only_with_live_flag() {
    let fixture = GatewayFixture::new(FREE_PORT_CONFIG).await;
    let (exit_code, report) = fixture.run_subcommand(&["doctor"]).await;
    assert!(exit_code == 0 && report.contains("No chat was tried") && fixture.stub.chats().is_empty(), "{report}");
    let (exit_code, report) = fixture.run_subcommand(&["doctor", "--live"]).await;
    assert!(exit_code == 0 && report.contains("ok   chat") && !report.contains("No chat was tried"), "{report}");
    assert_eq!(fixture.stub.chats().len(), 1);
}

#[tokio::test]
async fn live_doctor_names_quota_and_stores_cooldown() {
    let rate_limited_turn = Turn::new().error(stub::build_rate_limit_status(Duration::from_mins(40)));
    let fixture = GatewayFixture::with_stub(stub::Config::default().turn(rate_limited_turn), FREE_PORT_CONFIG).await;
    for _ in 0..2 {
        let (exit_code, report) = fixture.run_subcommand(&["doctor", "--live"]).await;
        let chat_line = report.lines().find(|line| line.starts_with("FAIL chat")).unwrap_or_default();
        assert!(exit_code == 1 && chat_line.contains("quota"), "{report}");
        assert_eq!(fixture.stub.chats().len(), 1);
    }
}

#[tokio::test]
async fn status_and_quota_show_acu_and_dollar_spend() {
    let plan = Plan { acu_limit: Some(250.0), dollar_limit: Some(20.0), ..Plan::default() };
    let fixture = GatewayFixture::with_stub(stub::Config::default().plan(plan), "").await;
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 200);
    let quota = fixture.gateway.get_json("/v1/quota?fresh=1").await;
    assert_eq!([&quota["acu"]["consumed"], &quota["dollars"]["limit"]], [0.5, 20.0]);
    let (_, report) = fixture.run_subcommand(&["status"]).await;
    assert!(report.contains("0.50 of 250.00 ACU used, $0.25 of $20.00 used"), "{report}");
}

#[tokio::test]
async fn row_counts_queue_time_of_disconnected_client() {
    let rate_limited_turn = Turn::new().error(stub::build_rate_limit_status(Duration::from_secs(100)));
    let config = "dashboard: {password: panel-password}";
    let mut fixture = GatewayFixture::with_stub(stub::Config::default().turn(rate_limited_turn), config).await;
    let request_task = tokio::spawn(fixture.gateway.build_turn_request(ApiKind::Chat, "Hello", true).send());
    let fetch_live_requests = async || {
        let request = fixture.gateway.build_get("/admin/live").bearer_auth("panel-password");
        request.send().await.unwrap().text().await.unwrap()
    };
    await_with_timeout("the turn to be queued", async { while !fetch_live_requests().await.contains("held") {} }).await;
    tokio::time::sleep(Duration::from_millis(20)).await;
    request_task.abort();
    assert!(fixture.stop_and_read_rows().await[0].queue_time >= Duration::from_millis(20));
}
