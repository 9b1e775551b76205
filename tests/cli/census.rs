//! `protocensus census` and `show`, on what `probe` records of the stub.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};
use snapbox::str;

use crate::support::{PROBE, PROTOCENSUS, ServerProcess, TempHome, UPSTREAMSTUB};

const TOKEN: &str = "a-dummy-token";
const PROMPT: &str = "private words \u{9b} and a-dummy-token";

/// Records one command into `out/`, and returns the recording's path.
fn record_probe_command(home: &TempHome, command: &[&str]) -> String {
    let stub = ServerProcess::spawn_server(home.build_command(UPSTREAMSTUB).stderr(Stdio::null()));
    home.run_binary(PROBE, &[&["--base-url", &stub.url, "--token", TOKEN, "--record", "out"], command].concat())
        .success();
    fs::read_dir(home.resolve_path("out")).unwrap().next().unwrap().unwrap().path().display().to_string()
}

fn capture_stdout(home: &TempHome, expected_status: i32, args: &[&str]) -> String {
    String::from_utf8(home.run_binary(PROTOCENSUS, args).code(expected_status).get_output().stdout.clone()).unwrap()
}

/// Writes the pinned schema as it would be without the prompt of a chat message.
fn write_older_schema(home: &TempHome, path: &str) {
    let mut files: Vec<_> = devin_proto::get_descriptor_pool().file_descriptor_protos().cloned().collect();
    let mut messages = files.iter_mut().flat_map(|file| &mut file.message_type);
    messages
        .find(|message| message.name() == "ChatMessagePrompt")
        .unwrap()
        .field
        .retain(|field| field.name() != "prompt");
    let mut set = Vec::new();
    files.iter().for_each(|file| prost::encoding::message::encode(1, file, &mut set));
    home.write_file(path, set);
}

#[test]
fn traffic_matching_schema_has_no_drift() {
    let home = TempHome::new();
    record_probe_command(&home, &["chat", PROMPT]);
    let report = capture_stdout(&home, 0, &["census", "out", "--deny-drift"]);
    assert!(report.starts_with("rpc exa.api_server_pb.ApiServerService.GetChatMessage: 1 call"), "{report}");
    assert!(report.contains("1  CHAT_MESSAGE_SOURCE_USER = 1\n") && report.ends_with("no drift\n"), "{report}");
}

#[test]
fn census_reports_unknown_field_without_content() {
    let home = TempHome::new();
    record_probe_command(&home, &["chat", "private words"]);
    write_older_schema(&home, "old/descriptors.pb");
    let text = capture_stdout(&home, 0, &["census", "out", "--schema", "old"]);
    assert!(text.contains("overlay for exa/chat_pb/chat.proto: string unknown_3 = 3;"), "{text}");

    let json = capture_stdout(&home, 1, &["census", "out", "--schema", "old/descriptors.pb", "--deny-drift", "--json"]);
    let drift = &serde_json::from_str::<Value>(&json).unwrap()["drift"][0];
    let drift_fields =
        json!([drift["kind"], drift["symbol"], drift["number"], drift["wire_type"], drift["recording_count"]]);
    assert_eq!(drift_fields, json!(["unknown_field", "exa.chat_pb.ChatMessagePrompt", 3, "len", 1]));
    assert_eq!(
        home.run_with_closed_stdout(PROTOCENSUS, &["census", "out", "--schema", "old", "--deny-drift"]),
        Some(1)
    );
    assert!(!text.contains("private") && !json.contains("private"));
}

#[test]
fn show_omits_token_and_escapes_control_characters() {
    let home = TempHome::new();
    let path = record_probe_command(&home, &["chat", PROMPT]);
    assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(TOKEN));
    let show_output = capture_stdout(&home, 0, &["show", &path]);
    assert!(show_output.contains(r#""prompt": "private words \u009b and [redacted]""#), "{show_output}");
    let call = &serde_json::from_str::<Value>(&show_output).unwrap()["calls"][0];
    assert_eq!([&call["request"]["metadata"]["api_key"], &call["end"]["how"]], ["[redacted]", "clean"]);
}

#[test]
fn quota_recording_contains_plan_without_user_identity() {
    let home = TempHome::new();
    let path = record_probe_command(&home, &["quota"]);
    let show_output: Value = serde_json::from_str(&capture_stdout(&home, 0, &["show", &path])).unwrap();
    let reply = &show_output["calls"][0]["frames"][0]["message"];
    assert_eq!([&reply["user_status"]["email"], &reply["user_status"]["name"]], ["", ""]);
    assert!(reply["plan_info"]["plan_name"].as_str().is_some_and(|name| !name.is_empty()), "{reply}");
}

#[test]
fn census_counts_truncated_recording_and_rejects_invalid_file() {
    let home = TempHome::new();
    let complete_recording = fs::read(record_probe_command(&home, &["chat", "hi"])).unwrap();
    home.write_file("out/cut.rec", &complete_recording[..complete_recording.len() - 1]);
    assert!(
        capture_stdout(&home, 0, &["census", "out"])
            .ends_with("1 recording truncated, and counted up to the last complete record\n")
    );

    home.write_file("out/a.rec", "{}");
    let census =
        home.run_binary(PROTOCENSUS, &["census", "out"]).code(2).stderr_eq("protocensus: out/a.rec: not a recording\n");
    assert!(String::from_utf8_lossy(&census.get_output().stdout).contains("2 recordings, 2 calls"));
}

#[test]
fn census_fails_without_recordings() {
    let home = TempHome::new();
    home.write_file("empty/README.md", "");
    home.run_binary(PROTOCENSUS, &["census", "empty", "--deny-drift"])
        .code(2)
        .stderr_eq(str!["[..]found no recordings[..]\n"]);
    home.run_binary(PROTOCENSUS, &["show", "absent.rec"]).code(2).stderr_eq(str!["protocensus: absent.rec: [..]\n"]);
}
