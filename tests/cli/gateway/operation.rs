//! Starting, reloading, stopping, and the commands that report on the gateway.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use stub::{ANSWER, Stub, Turn};

use super::client::{ApiKind, ParsedResponse, RequestMode};
use super::fixture::{DEVIN_TOKEN, GatewayFixture, GatewayProcess, build_http_client, fetch_status, run_command};
use super::timeout::wait_for_exit_status;
use crate::support::{GATEWAY, TempHome};

#[tokio::test]
async fn built_in_stub_requires_no_credential() {
    let gateway = GatewayProcess::spawn_process(TempHome::new().build_command(GATEWAY).arg("--stub"));
    gateway.wait_for_log("built-in stub").await;
    assert_eq!(gateway.get_json("/v1/models/swe-2-max").await["id"], "swe-2-max");
    assert_eq!(ParsedResponse::from_request(gateway.build_chat_request()).await.text, ANSWER);
}

#[tokio::test]
async fn gateway_reports_missing_credential_and_detects_login() {
    let (home, stub) = (TempHome::new(), Stub::start().await.unwrap());
    home.write_file(".config/devin-2api/config.yaml", format!("devin: {{base_url: '{}'}}", stub.url()));
    let gateway = GatewayProcess::spawn_process(&mut home.build_command(GATEWAY));
    let response = ParsedResponse::from_request(gateway.build_chat_request()).await;
    assert!(response.status == 401 && response.get_error_message().contains("devin auth login"), "{response:?}");
    assert_eq!(stub.get_snapshot().request_count, 0);
    let credentials_toml = format!("windsurf_api_key = \"{DEVIN_TOKEN}\"\napi_server_url = \"{}\"\n", stub.url());
    home.write_file(".local/share/devin/credentials.toml", credentials_toml);
    assert_eq!(ParsedResponse::from_request(gateway.build_chat_request()).await.text, ANSWER);
}

#[tokio::test]
async fn reload_applies_valid_config_and_rejects_invalid_config() {
    let mut fixture = GatewayFixture::new("catalog: {snapshot: a}").await;
    fixture.write_config("catalog: {snapshot: a}\nauth: {api_key: first}");
    fixture.gateway.send_signal(Signal::HUP);
    fixture.gateway.wait_for_log("reloaded the configuration").await;
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 401);

    fixture.write_config("  aliases: {a: b, b: a}\nauth: {api_key: second}");
    fixture.gateway.send_signal(Signal::HUP);
    fixture.gateway.wait_for_log("kept the old configuration").await;
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth("first")).await, 200);
    assert_eq!(fixture.gateway.stop_process().await.matches("catalog.snapshot is unused").count(), 1);
}

#[tokio::test]
async fn reload_finds_config_created_after_startup() {
    let home = TempHome::new();
    let gateway = GatewayProcess::spawn_process(home.build_command(GATEWAY).arg("--stub"));
    home.write_file(".config/devin-2api/config.yaml", "auth: {api_key: sesame}");
    gateway.send_signal(Signal::HUP);
    gateway.wait_for_log("reloaded the configuration").await;
    assert_eq!(fetch_status(gateway.build_chat_request()).await, 401);
}

#[tokio::test]
async fn doctor_detects_rejected_credential_without_chat_call() {
    let fixture = GatewayFixture::new("server: {listen: ':0'}").await;
    let (exit_code, report) = fixture.run_subcommand(&["doctor"]).await;
    assert_eq!(exit_code, 0, "{report}");
    fixture.stub.set_tokens(&["another"]);
    let (exit_code, report) = fixture.run_subcommand(&["doctor"]).await;
    assert!(exit_code == 1 && report.contains("FAIL") && !report.contains(DEVIN_TOKEN), "{report}");
    assert!(fixture.stub.chats().is_empty());

    let occupied_address = fixture.stub.url().replace("http://", "");
    let (_, report) = fixture.run_subcommand(&["doctor", "--json", "--listen", &occupied_address]).await;
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "port").unwrap()["ok"], false);
}

#[tokio::test]
async fn cooldown_is_reported_and_blocks_doctor_calls() {
    let rate_limited_turn = Turn::new().error(stub::build_rate_limit_status(Duration::from_mins(40)));
    let mut fixture =
        GatewayFixture::with_stub(stub::Config::default().turn(rate_limited_turn), "server: {listen: ':0'}").await;
    fixture.gateway.get_json("/v1/quota").await;
    let rejected_response = ParsedResponse::from_request(fixture.gateway.build_chat_request()).await;
    let (_, report) = fixture.run_subcommand(&["status"]).await;
    assert!(
        report.contains("waiting until") && report.contains(rejected_response.get_header("x-request-id")),
        "{report}"
    );
    let metrics = fixture.gateway.build_get("/metrics").send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains(r#"cooldown_seconds{account="default",scope="all"} 2"#), "{metrics}");
    assert!(metrics.contains(r#"quota_remaining_percent{account="default",window="daily"} 100"#), "{metrics}");

    fixture.gateway.stop_process().await;
    let call_count = fixture.stub.get_snapshot().request_count;
    let (exit_code, report) = fixture.run_subcommand(&["doctor"]).await;
    assert!(exit_code == 1 && report.contains("rate limited for another"), "{report}");
    assert_eq!(fixture.stub.get_snapshot().request_count, call_count);
}

#[tokio::test]
async fn status_reports_only_running_gateway() {
    let mut fixture = GatewayFixture::new("").await;
    let (exit_code, report) = fixture.run_subcommand(&["status"]).await;
    assert!(exit_code == 0 && report.contains(&format!("{}/web", fixture.gateway.server.url)), "{report}");
    fixture.gateway.server.child.kill().unwrap();
    wait_for_exit_status(&mut fixture.gateway.server.child);
    assert_eq!(run_command(fixture.home.build_command(GATEWAY).arg("status")).await.0, 1);
}

#[tokio::test]
async fn port_conflict_error_names_running_gateway() {
    let fixture = GatewayFixture::new("").await;
    let address = fixture.gateway.server.url.trim_start_matches("http://");
    let pid = fixture.gateway.server.child.id();
    let second_start = fixture.home.run_binary(GATEWAY, &["--listen", address]);
    second_start.code(2).stderr_eq(format!("[..]already running there (pid {pid})[..]--listen\n"));
}

#[tokio::test]
async fn dashboard_listener_serves_only_panel() {
    let fixture = GatewayFixture::new("dashboard: {listen: ':0'}").await;
    let log = fixture.gateway.wait_for_log("the panel alone is on ").await;
    let url = log.split("the panel alone is on ").nth(1).unwrap().lines().next().unwrap();
    let get_path_status =
        |path: &str| fetch_status(build_http_client().get(format!("{url}{path}")).header("host", "published.example"));
    assert_eq!([get_path_status("/web").await, get_path_status("/admin/status").await], [200, 401]);
    assert_eq!([get_path_status("/v1/models").await, get_path_status("/metrics").await], [404, 404]);
}

#[tokio::test]
async fn metrics_count_turns_and_tokens() {
    let fixture = GatewayFixture::new("").await;
    fixture.gateway.send_prompt(RequestMode::NonStreaming(ApiKind::Chat), "Hello").await;
    fixture.gateway.send_prompt(RequestMode::NonStreaming(ApiKind::Messages), "[stub:E9]").await;
    let text = fixture.gateway.build_get("/metrics").send().await.unwrap().text().await.unwrap();
    for expected_line in [
        r#"devin2api_requests_total{surface="chat",outcome="ok"} 1"#,
        r#"devin2api_requests_total{surface="messages",outcome="failed"} 1"#,
        "devin2api_active_requests 0",
    ] {
        assert!(text.lines().any(|actual_line| actual_line == expected_line), "{expected_line} is not in {text}");
    }
    assert!(text.contains(r#"tokens_total{class="output"} "#) && !text.contains(r#"{class="output"} 0"#));
}

#[tokio::test]
async fn stub_turns_do_not_count_as_real_usage() {
    let mut fixture = GatewayFixture::new("").await;
    fixture.gateway.stop_process().await;
    fixture.gateway = GatewayProcess::spawn_process(fixture.home.build_command(GATEWAY).arg("--stub"));
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 200);
    let (exit_code, report) = fixture.run_subcommand(&["status"]).await;
    assert!(exit_code == 0 && report.contains("built-in stub") && report.contains(" 1 ok"), "{report}");
    assert_eq!(fixture.stop_and_read_rows().await, []);
}
