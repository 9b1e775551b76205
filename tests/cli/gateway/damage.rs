//! Behavior with a damaged database.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use stub::Turn;

use super::fixture::{GatewayFixture, GatewayProcess, fetch_status};
use crate::support::GATEWAY;

const FREE_PORT_CONFIG: &str = "server: {listen: ':0'}";

/// Overwrites the start of the root page of `table`. The gateway must be stopped.
fn damage_table(fixture: &GatewayFixture, table: &str) {
    let sql = "SELECT (rootpage - 1) * (SELECT * FROM pragma_page_size) FROM sqlite_schema WHERE name = ?";
    let connection = rusqlite::Connection::open(fixture.get_database_path()).unwrap();
    let page_offset = connection.query_row(sql, [table], |row| row.get(0)).unwrap();
    drop(connection);
    let file = File::options().write(true).open(fixture.get_database_path()).unwrap();
    file.write_all_at(&[0xff; 64], page_offset).unwrap();
}

fn start_gateway(fixture: &mut GatewayFixture) {
    fixture.gateway = GatewayProcess::spawn_process(&mut fixture.home.build_command(GATEWAY));
}

fn build_rate_limited_turn() -> Turn {
    Turn::new().error(stub::build_rate_limit_status(Duration::from_mins(40)))
}

#[tokio::test]
async fn doctor_names_damage_in_any_table() {
    let mut fixture = GatewayFixture::new(FREE_PORT_CONFIG).await;
    fixture.gateway.stop_process().await;
    let intact_bytes = fs::read(fixture.get_database_path()).unwrap();
    for table in ["requests", "requests_by_outcome", "rollups", "quota_samples", "cooldowns", "catalog", "tokens"] {
        fs::write(fixture.get_database_path(), &intact_bytes).unwrap();
        damage_table(&fixture, table);
        let (exit_code, report) = fixture.run_subcommand(&["doctor"]).await;
        let state_line = report.lines().find(|line| line.starts_with("FAIL state")).unwrap_or_default();
        assert!(exit_code == 1 && state_line.contains("devin-2api.db is damaged"), "{table}: {report}");
        assert!(state_line.contains("restore the file"), "{table}: {report}");
    }
}

#[tokio::test]
async fn damaged_request_table_loses_neither_cooldown_nor_token_usage() {
    let stub_config = stub::Config::default().turn(Turn::new().text("Hi")).turn(build_rate_limited_turn());
    let mut fixture = GatewayFixture::with_stub(stub_config, "").await;
    let key = fixture.create_token(&["ci"]).await;
    fixture.gateway.stop_process().await;
    damage_table(&fixture, "requests");
    start_gateway(&mut fixture);
    for expected_status in [200, 429] {
        assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&key)).await, expected_status);
    }
    let (_, status_report) = fixture.run_subcommand(&["status"]).await;
    fixture.restart_gateway().await;
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&key)).await, 429);
    assert!(!fixture.run_subcommand(&["token", "list", "--json"]).await.1.contains(r#""used_today": 0"#));
    assert!(status_report.contains("devin-2api.db is damaged"), "{status_report}");
}

#[tokio::test]
async fn truncated_database_neither_opens_access_nor_ends_cooldown() {
    for length in [0, 1, 5000] {
        let mut fixture =
            GatewayFixture::with_stub(stub::Config::default().turn(build_rate_limited_turn()), FREE_PORT_CONFIG).await;
        let key = fixture.create_token(&["ci"]).await;
        assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&key)).await, 429);
        fixture.gateway.stop_process().await;
        // Release 0.1.0 stored its tokens without the marker.
        fs::remove_file(fixture.get_state_directory().join("key-required")).unwrap();
        File::options().write(true).open(fixture.get_database_path()).unwrap().set_len(length).unwrap();
        let call_count = fixture.stub.get_snapshot().request_count;
        assert_eq!(fixture.run_subcommand(&["doctor"]).await.0, 1);
        assert_eq!(fixture.stub.get_snapshot().request_count, call_count);
        let start_result = fixture.home.run_binary(GATEWAY, &[]);
        start_result.code(2).stderr_eq("[..]devin-2api.db is damaged: [..]\n");

        fs::remove_file(fixture.get_database_path()).unwrap();
        start_gateway(&mut fixture);
        assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 401);
        let key = fixture.create_token(&["ci"]).await;
        assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&key)).await, 429);
        assert_eq!(fixture.stub.chats().len(), 1);
    }
}

#[tokio::test]
async fn token_without_marker_keeps_gateway_closed_after_database_is_deleted() {
    let mut fixture = GatewayFixture::new("").await;
    fixture.create_token(&["ci"]).await;
    fs::remove_file(fixture.get_state_directory().join("key-required")).unwrap();
    fixture.restart_gateway().await;
    fixture.gateway.stop_process().await;
    fs::remove_file(fixture.get_database_path()).unwrap();
    start_gateway(&mut fixture);
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 401);
}
