//! The contents of the state directory, and behavior on storage failures.

use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;
use rusqlite::Connection;
use serde_json::json;
use stub::{ANSWER, Code, Status, Turn, TurnCondition};

use super::client::{API_KINDS, ApiKind, ParsedResponse, list_request_modes};
use super::fixture::{DEVIN_TOKEN, GatewayFixture, GatewayProcess, fetch_status};
use crate::support::GATEWAY;

fn open_database(fixture: &GatewayFixture) -> Connection {
    Connection::open(fixture.get_database_path()).unwrap()
}

fn check_integrity(fixture: &GatewayFixture) -> String {
    open_database(fixture).query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn locked_database_preserves_turns_and_rows() {
    let mut fixture = GatewayFixture::new("").await;
    let locking_connection = open_database(&fixture);
    locking_connection.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_eq!(ParsedResponse::from_request(fixture.gateway.build_chat_request()).await.text, ANSWER);
    fixture.gateway.wait_for_log("cannot write the database").await;
    assert_eq!(ParsedResponse::from_request(fixture.gateway.build_chat_request()).await.text, ANSWER);
    assert!(fixture.run_subcommand(&["status"]).await.1.contains("database is locked"));
    drop(locking_connection);
    assert_eq!(fixture.stop_and_read_rows().await.len(), 2);
}

#[tokio::test]
async fn turns_succeed_when_disk_is_full() {
    let mut fixture = GatewayFixture::new("debug: {enabled: true}").await;
    fixture.gateway.stop_process().await;
    // Limits files to 32 KiB. Unlike filling a file system, this needs no privilege.
    let ulimit_script = r#"trap '' XFSZ; ulimit -f 64; exec "$0" "$@""#;
    fixture.gateway =
        GatewayProcess::spawn_process(fixture.home.build_command("/bin/sh").args(["-c", ulimit_script, GATEWAY]));
    let mut turn_count = 0;
    while !fixture.run_subcommand(&["status"]).await.1.contains("\ndatabase ") {
        assert_eq!(
            ParsedResponse::from_request(fixture.gateway.build_turn_request(
                ApiKind::Chat,
                &"long ".repeat(20_000),
                true
            ))
            .await
            .text,
            ANSWER
        );
        turn_count += 1;
        assert!(turn_count < 50, "the database never filled up");
    }
    assert_eq!(
        ParsedResponse::from_request(fixture.gateway.build_turn_request(ApiKind::Chat, &"long ".repeat(20_000), true))
            .await
            .text,
        ANSWER
    );
    fixture.gateway.wait_for_log("cannot write a recording").await;
    fixture.gateway.stop_process().await;
    assert_eq!(check_integrity(&fixture), "ok");
}

#[tokio::test]
async fn kill_during_writes_preserves_database_integrity() {
    let mut fixture = GatewayFixture::new("debug: {enabled: true}\ndashboard: {password: panel-password}").await;
    for _ in 0..3 {
        // Each admin request makes the store commit.
        let trigger_commit =
            || fetch_status(fixture.gateway.build_get("/admin/requests").bearer_auth("panel-password"));
        join_all(
            (0..10)
                .map(|_| async { (fetch_status(fixture.gateway.build_chat_request()).await, trigger_commit().await) }),
        )
        .await;
        let request_tasks: Vec<_> =
            (0..10).map(|_| tokio::spawn(fixture.gateway.build_chat_request().send())).collect();
        request_tasks.into_iter().next().unwrap().await.unwrap().unwrap();
        fixture.gateway.server.child.kill().unwrap();
        fixture.gateway = GatewayProcess::spawn_process(&mut fixture.home.build_command(GATEWAY));
    }
    assert!(fixture.stop_and_read_rows().await.len() >= 30);
    assert_eq!(check_integrity(&fixture), "ok");
}

#[tokio::test]
async fn state_excludes_prompts_and_emails_without_recording() {
    const PROMPT: &str = "private \"words\" of mine";
    let suspension_status = Status::new(Code::FailedPrecondition, "jane@corp.example is suspended");
    let mut fixture =
        GatewayFixture::with_stub(stub::Config::default().turn(Turn::new().error(suspension_status)), "").await;
    for api in API_KINDS {
        fetch_status(fixture.gateway.build_turn_request(api, PROMPT, true)).await;
        for invalid_messages in [json!([PROMPT]), json!([PROMPT.repeat(500)])] {
            let body =
                json!({"model": "swe-2", "max_tokens": 9, "messages": invalid_messages, "input": invalid_messages});
            assert_eq!(fetch_status(fixture.gateway.build_post(api.path()).body(body.to_string())).await, 400);
        }
    }
    fetch_status(fixture.gateway.build_post("/__clientlog").body("signed in as jane@corp.example")).await;
    let log = fixture.gateway.stop_process().await;
    assert!(log.contains("[e-mail] is suspended"), "{log}");
    assert_secrets_absent(&fixture, log, &["jane@", "private", "of mine"]);
}

#[tokio::test]
async fn state_and_logs_exclude_credentials() {
    const API_KEY: &str = "gateway-key-91d7c3";
    const PASSWORD: &str = "panel-password-5e02";
    let echo_status = Status::new(Code::Internal, format!("bad token {DEVIN_TOKEN}"));
    let echo_turn = Turn::new().when(TurnCondition::match_latest_messages("echo")).error(echo_status).forever();
    let mut fixture =
        GatewayFixture::with_stub(stub::Config::default().turn(echo_turn), "debug: {enabled: true}").await;
    for mode in list_request_modes() {
        fixture.gateway.send_prompt(mode, &format!("My token is {DEVIN_TOKEN}")).await;
        assert!(!fixture.gateway.send_prompt(mode, "echo").await.get_error_message().contains(DEVIN_TOKEN));
    }
    fixture.gateway.get_json("/v1/quota").await;
    let token = fixture.create_token(&["ci"]).await;
    fixture.write_config(&format!(
        "debug: {{enabled: true}}\nauth: {{api_key: {API_KEY}}}\ndashboard: {{password: {PASSWORD}}}"
    ));
    let mut log = fixture.gateway.stop_process().await;
    fixture.gateway = GatewayProcess::spawn_process(&mut fixture.home.build_command(GATEWAY));
    for key in [API_KEY, &token] {
        let prompt = format!("My key is {key}, and my password {PASSWORD}");
        assert_eq!(
            fetch_status(fixture.gateway.build_turn_request(ApiKind::Chat, &prompt, true).bearer_auth(key)).await,
            200
        );
    }
    log += &fixture.gateway.stop_process().await;
    assert!(fixture.get_state_directory().join("logs").read_dir().unwrap().count() > 2 * list_request_modes().count());
    assert_secrets_absent(&fixture, log, &[DEVIN_TOKEN, API_KEY, PASSWORD, &token, "@example"]);
}

/// Asserts that neither `log` nor any state file contains one of `secrets`, and that every file has mode 0600.
fn assert_secrets_absent(fixture: &GatewayFixture, log: String, secrets: &[&str]) {
    let entries = walkdir::WalkDir::new(fixture.get_state_directory()).into_iter().map(Result::unwrap);
    let mut texts = vec![("the log".to_owned(), log)];
    for file in entries.filter(|entry| entry.file_type().is_file()) {
        assert_eq!(std::fs::metadata(file.path()).unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
        texts.push((format!("{file:?}"), String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned()));
    }
    for (name, text) in texts {
        for secret in secrets {
            assert!(!text.contains(secret), "{name} contains {secret}");
        }
    }
}
