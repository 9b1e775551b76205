//! Tests the `upstreamstub` executable. The `stub` crate's tests cover its responses.

use std::mem::discriminant;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use futures_util::StreamExt;
use prost::Message;
use recording::{CallOutcome, NoOpScrubber, RecordedCall, Recorder, Recording};
use rpc::{Call, Client, ClientOptions, Codec, Error};
use tokio::time::timeout;

use crate::support::{PROBE, ServerProcess, TempHome, UPSTREAMSTUB};

const TIMEOUT: Duration = Duration::from_secs(60);

fn start_stub(home: &TempHome, args: &[&str]) -> ServerProcess {
    let log = std::fs::File::create(home.resolve_path("stub.log")).unwrap();
    ServerProcess::spawn_server(home.build_command(UPSTREAMSTUB).args(args).stderr(Stdio::from(log)))
}

/// Returns the stdout and stderr of `probe chat`.
fn run_probe_chat(home: &TempHome, stub: &ServerProcess, args: &[&str]) -> String {
    let probe = snapbox::cmd::Command::from_std(home.build_command(PROBE)).timeout(TIMEOUT);
    let output = probe.env("DEVIN_TOKEN", "dummy-token").args(["--base-url", &stub.url, "chat"]).args(args).output();
    let output = output.unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn script_runs_and_log_names_rules_without_token() {
    let home = TempHome::new();
    home.write_file("script.yaml", "- text: scripted\n");
    let stub =
        start_stub(&home, &["--script", "script.yaml", "--off", "r5,41", "--rate-limit", "2", "--rate-window", "9m"]);
    assert!(run_probe_chat(&home, &stub, &["--model", "unlisted", "hi"]).contains("scripted"));
    assert!(run_probe_chat(&home, &stub, &["hi"]).contains(stub::ANSWER));
    assert!(run_probe_chat(&home, &stub, &["hi"]).contains("Reached overall message rate limit"));
    let log = std::fs::read_to_string(home.resolve_path("stub.log")).unwrap();
    for line in ["playing turn 1 of 1", "no turn matches", "GetChatMessage refused by R55: message 3 of 2 in 9m"] {
        assert!(log.contains(line), "{log}");
    }
    assert!(!log.contains("dummy-token"));
}

#[test]
fn stream_scenario_applies_delta_flags() {
    let home = TempHome::new();
    let stub = start_stub(&home, &["--scenario", "stream", "--deltas", "3", "--delta-bytes", "4", "--interval", "1ms"]);
    assert!(run_probe_chat(&home, &stub, &["hi"]).starts_with("000\n001\n002\n"));
}

#[test]
fn invalid_argument_exits_with_cause() {
    let home = TempHome::new();
    home.write_file("script.yaml", "- text: a\n- pause: soon\n");
    home.write_file("junk.rec", "no recording, but long enough to be one");
    let occupied_listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (args, cause) in [
        (&["--script", "script.yaml"][..], "script.yaml: .[1].pause: expected a duration with a unit"),
        (&["--off", "R200"], "there is no rule R200"),
        (&["--replay", "junk.rec"], "junk.rec: not a recording"),
        (&["--replay", "missing"], "missing"),
        (&["--replay", ".", "--rate-limit", "1"], "cannot be used with"),
        (&["--in-order"], "--replay"),
        (&["--listen", &occupied_listener.local_addr().unwrap().to_string()], "cannot listen on 127.0.0.1:"),
    ] {
        let assertion = home.run_binary(UPSTREAMSTUB, args).code(2);
        let message = String::from_utf8_lossy(&assertion.get_output().stderr);
        assert!(message.contains(cause), "{args:?}: {message}");
    }
}

#[test]
fn manual_lists_every_scenario_and_example_script_parses() {
    let manual = include_str!("../../docs/upstreamstub.md");
    for scenario in stub::Scenario::list_all() {
        assert!(manual.contains(&format!("`{scenario}`")), "{scenario:?}");
    }
    let script = manual.split("```yaml").nth(1).and_then(|suffix| suffix.split("```").next()).unwrap();
    assert_eq!(stub::parse_script(script).unwrap().len(), 4);
}

#[tokio::test]
async fn replay_uses_custom_schema_and_matches_id_fields() {
    let home = TempHome::new();
    let source = "syntax = 'proto3'; package shop; service Shop { rpc Get(Query) returns (Item); }
        message Query { int32 id = 1; string request_id = 2; map<string, int32> tags = 3; }
        message Item { string name = 1; }";
    let descriptors = protox::compile([home.write_file("shop.proto", source)], [home.resolve_path("")]).unwrap();
    home.write_file("shop.pb", descriptors.encode_to_vec());
    let build_call = |base_url: &str, json: &'static str| Call {
        codec: Codec::Json,
        ..Call::new(base_url.parse().unwrap(), "/shop.Shop/Get", json)
    };
    let query = build_call("http://127.0.0.1:1", r#"{"id":7,"requestId":"a","tags":{"x":1,"y":2,"z":3}}"#);
    let call_recorder = query.record_request(
        &Recorder::create_file(&home.resolve_path("shop.rec"), std::sync::Arc::new(NoOpScrubber)).unwrap(),
        false,
    );
    call_recorder.record_frame(br#"{"name":"tea"}"#);
    call_recorder.record_end(CallOutcome::Clean, b"");

    let assertion = home.run_binary(UPSTREAMSTUB, &["--replay", "shop.rec"]).code(2);
    assert!(String::from_utf8_lossy(&assertion.get_output().stderr).contains("--schema"));
    let stub = start_stub(&home, &["--replay", "shop.rec", "--schema", "shop.pb"]);
    let client = Client::new(ClientOptions::default()).unwrap();
    let send_json = async |json| timeout(TIMEOUT, client.call_unary(build_call(&stub.url, json))).await.unwrap();
    let matching_result = send_json(r#"{"id":7,"requestId":"b","tags":{"z":3,"y":2,"x":1}}"#).await;
    assert_eq!(matching_result.unwrap(), r#"{"name":"tea"}"#);
    let mismatching_result = send_json(r#"{"id":8,"tags":{"x":1,"y":2,"z":3}}"#).await;
    assert!(mismatching_result.unwrap_err().to_string().contains("id\n  recorded: \"7\"\n  received: \"8\""));
}

#[tokio::test]
async fn fixture_recordings_replay_identical_frames() {
    let files = recording::list_files(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings")]).unwrap();
    assert!(!files.is_empty());
    for file in files {
        let replay = stub::Replay::load_recordings(&[&file], stub::ReplayOptions::default());
        // The gateway also records requests that it rejects without an upstream call.
        if matches!(replay, Err(stub::ReplayError::Empty)) {
            continue;
        }
        let stub = stub::Config::default().replay(replay.unwrap()).start().await.unwrap();
        let calls = Recording::open(&file).unwrap().calls.into_iter();
        for call in calls.filter(|call| !stub::TOKEN_EXCHANGE_PATHS.contains(&call.request.path.as_str())) {
            assert_call_replays(&stub.url(), call, &file.display().to_string()).await;
        }
    }
}

async fn assert_call_replays(url: &str, recorded_call: RecordedCall, file: &str) {
    let RecordedCall { request, frames, end, .. } = recorded_call;
    let client = Client::new(ClientOptions::default()).unwrap();
    let call = Call { codec: request.codec, ..Call::new(url.parse().unwrap(), request.path, request.message) };
    let replayed_items = if request.is_streaming {
        timeout(TIMEOUT, client.call_streaming(call).collect()).await.unwrap()
    } else {
        vec![timeout(TIMEOUT, client.call_unary(call)).await.unwrap()]
    };

    let messages = replayed_items.iter().flatten();
    assert!(messages.eq(frames.iter().map(|frame| &frame.value)), "{file}: the frames differ");
    match (end.map(|end| end.value.outcome), replayed_items.into_iter().find_map(Result::err)) {
        (Some(CallOutcome::Clean), None) | (Some(CallOutcome::Cancelled) | None, Some(Error::Transport(_))) => {}
        // The error text depends on the platform, and replay reproduces `Unreachable` as a closed connection.
        (Some(CallOutcome::Failed(Error::Transport(recorded_error))), Some(Error::Transport(replayed_error))) => {
            let was_unreachable = matches!(recorded_error, rpc::TransportError::Unreachable(_));
            assert!(
                was_unreachable || discriminant(&recorded_error) == discriminant(&replayed_error),
                "{file}: {recorded_error} became {replayed_error}"
            );
        }
        (recorded_outcome, replayed_error) => {
            assert_eq!(recorded_outcome, replayed_error.map(CallOutcome::Failed).or(Some(CallOutcome::Clean)), "{file}")
        }
    }
}
