//! Recording a turn, running a census on it and replaying it.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use recording::Recording;
use serde_json::Value;
use stub::Turn;

use super::client::{API_KINDS, ApiKind, ParsedResponse, RequestMode};
use super::fixture::{GatewayFixture, GatewayProcess};
use crate::support::{GATEWAY, PROTOCENSUS, ServerProcess, TempHome, UPSTREAMSTUB};

fn read_note(recording: &Recording, name: &str) -> Option<Vec<u8>> {
    let parts = recording.annotations.iter().filter(|note| note.name == name);
    parts.map(|note| note.data.to_vec()).reduce(|combined_bytes, part| [combined_bytes, part].concat())
}

/// Replays the recording at `path` and checks the outcome against its row. Returns `None` for a non-gateway recording.
async fn replay_recording(path: &Path) -> Option<ParsedResponse> {
    let recording = Recording::open(path).unwrap();
    let read_json_note = |name| serde_json::from_slice::<Value>(&read_note(&recording, name)?).ok();
    let (request, row) = (read_json_note("01-http-request.json")?, read_json_note("meta.json")?);
    let api = API_KINDS.into_iter().find(|api| request["path"].as_str().unwrap().ends_with(api.path()))?;

    let home = TempHome::new();
    let stub =
        ServerProcess::spawn_server(home.build_command(UPSTREAMSTUB).arg("--replay").arg(path).stderr(Stdio::null()));
    home.write_file(".config/devin-2api/config.yaml", format!("devin: {{base_url: '{}', token: dummy}}", stub.url));
    let gateway = GatewayProcess::spawn_process(&mut home.build_command(GATEWAY));
    gateway.get_json("/v1/models").await;
    let response = ParsedResponse::from_request(gateway.build_post(api.path()).body(request["body"].to_string())).await;

    let events = read_note(&recording, "05-response-events.jsonl").unwrap_or_default();
    let events = serde_json::Deserializer::from_slice(&events).into_iter::<Value>().map(Result::unwrap);
    let text: String = events.filter_map(|event| event["text"].as_str().map(str::to_owned)).collect();
    assert_eq!(
        (response.is_finished, &row["status"]),
        (row["outcome"] == "ok", &response.status.into()),
        "{path:?}: {response:?}"
    );
    assert!(response.status != 200 || response.text == text, "{path:?}: {response:?}");
    Some(response)
}

#[tokio::test]
async fn recorded_turn_reports_drift_and_replays_identically() {
    let drifted_turn = Turn::new().thinking("Hm.").text("Only the recording").unknown_field(99, 7).text(" knows this.");
    let mut fixture =
        GatewayFixture::with_stub(stub::Config::default().turn(drifted_turn), "debug: {enabled: true}").await;
    let response = fixture.gateway.send_prompt(RequestMode::Streaming(ApiKind::Messages), "Hello").await;
    fixture.gateway.stop_process().await;
    let log_directory = fixture.get_state_directory().join("logs");
    let recording_path = log_directory.join(response.get_header("x-request-id")).with_extension(recording::EXTENSION);

    let census = fixture
        .home
        .run_binary(PROTOCENSUS, &["census", log_directory.to_str().unwrap(), "--deny-drift", "--json"])
        .code(1);
    let drift = serde_json::from_slice::<Value>(&census.get_output().stdout).unwrap()["drift"].take();
    assert_eq!((drift.as_array().unwrap().len(), &drift[0]["number"]), (1, &99.into()));
    assert_eq!(replay_recording(&recording_path).await.unwrap().text, "Only the recording knows this.");
}

#[tokio::test]
async fn repository_recordings_replay_with_recorded_outcome() {
    let directory = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    let mut replayed_count = 0;
    for path in recording::list_files(&[directory]).unwrap() {
        replayed_count += usize::from(replay_recording(&path).await.is_some());
    }
    assert!(replayed_count > 0);
}

#[tokio::test]
async fn recording_is_disabled_by_default() {
    let mut fixture = GatewayFixture::new("").await;
    fixture.gateway.send_prompt(RequestMode::NonStreaming(ApiKind::Chat), "A private prompt").await;
    fixture.gateway.stop_process().await;
    for entry in walkdir::WalkDir::new(fixture.get_state_directory()) {
        let bytes = std::fs::read(entry.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("private prompt"));
    }
}
