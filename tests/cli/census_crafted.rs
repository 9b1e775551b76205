//! `protocensus census` and `show` on crafted recordings: the gate, `--write-overlay` and the memory bound.

use std::fs;
use std::sync::Arc;

use recording::{CallError, CallOutcome, CallRecorder, NoOpScrubber, Recorder, TransportError};
use serde_json::{Value, json};
use snapbox::str;

use crate::support::{PROTOCENSUS, PROTOEXTRACT, TempHome};

fn create_recorder(home: &TempHome) -> Recorder {
    Recorder::create_file(&home.resolve_path("calls.rec"), Arc::new(NoOpScrubber)).unwrap()
}

fn record_request(recorder: &Recorder, path: &'static str, request: &[u8]) -> CallRecorder {
    rpc::Call::new("http://localhost".parse().unwrap(), path, request.to_vec()).record_request(recorder, false)
}

fn record_call(recorder: &Recorder, path: &'static str, request: &[u8], responses: &[&[u8]]) {
    let call = record_request(recorder, path, request);
    responses.iter().for_each(|response| call.record_frame(response));
    call.record_end(CallOutcome::Clean, b"");
}

/// Writes a schema with the first line `header`, in which `M` has a nested message and an enum.
fn write_schema(home: &TempHome, header: &str, extra_members: &str) {
    let label = if header.contains("proto2") { "optional" } else { "" };
    let source = format!(
        "{header} package p; service S {{ rpc R(M) returns (M); }}
         message M {{ {label} N n = 1; {label} E e = 2; message N {{}} enum E {{ ZERO = 0; }} {extra_members} }}"
    );
    home.write_file("schema/a.proto", source);
}

fn write_overlay(home: &TempHome) -> snapbox::cmd::OutputAssert {
    home.run_binary(PROTOCENSUS, &["census", "calls.rec", "--schema", "schema", "--write-overlay", "overlay"])
}

fn check_merged_schema(home: &TempHome, expected_status: i32) {
    home.run_binary(PROTOEXTRACT, &["schema", "merged", "--overlay", "overlay"]).success();
    home.run_binary(PROTOCENSUS, &["census", "calls.rec", "--schema", "merged", "--deny-drift"]).code(expected_status);
}

#[test]
fn gate_fails_without_response_frame() {
    let home = TempHome::new();
    write_schema(&home, "syntax = 'proto3';", "");
    let recorder = create_recorder(&home);
    for error in [CallError::UnexpectedHttpResponse { status: 404 }, TransportError::Reset("closed".into()).into()] {
        record_request(&recorder, "/p.S/R", b"").record_end(CallOutcome::Failed(error), b"");
    }
    drop(recorder);
    let args = ["census", "calls.rec", "--schema", "schema"];
    let result = home.run_binary(PROTOCENSUS, &[&args[..], &["--json"]].concat()).success();
    let report: Value = serde_json::from_slice(&result.get_output().stdout).unwrap();
    assert_eq!(report["endings"], json!({"page": 1, "fault": 1}));
    home.run_binary(PROTOCENSUS, &[&args[..], &["--deny-drift"]].concat()).code(1).stdout_eq(str![[r#"
...
Call endings: 1 with an HTTP error page, 1 with a transport error
1 recording, 2 calls, 0 frames: no response to check for drift

"#]]);
}

#[cfg(target_os = "linux")]
#[test]
fn show_renders_many_small_fields_in_bounded_memory() {
    let home = TempHome::new();
    write_schema(&home, "syntax = 'proto3';", "");
    record_call(&create_recorder(&home), "/p.S/R", b"", &[&b"\x18\x00".repeat(400_000)]);
    // As a JSON tree, this frame takes over 100 MB.
    let script = r#"ulimit -d 48000 && RAYON_NUM_THREADS=1 exec "$0" show calls.rec --schema schema > /dev/null"#;
    home.run_binary("/bin/sh", &["-c", script, PROTOCENSUS]).success();
}

#[test]
fn merged_overlay_removes_drift_in_every_syntax() {
    let cases: [(&str, &str, &[u8]); 3] = [
        ("syntax = 'proto3';", "", b""),
        ("edition = '2023';", "extensions 3 to 4;", b""),
        ("syntax = 'proto2';", "extensions 3 to 4;", b"\x4b\x08\x01\x4c"),
    ];
    for (header, extra_members, group) in cases {
        let home = TempHome::new();
        write_schema(&home, header, extra_members);
        let recorder = create_recorder(&home);
        // A field in the nested type, an enum value, two nested messages, and a number both packed and unpacked.
        let response = [b"\x0a\x02\x08\x07\x10\x05\x1a\x05\x12\x03\x0a\x01a\x28\x01\x2a\x02\x02\x03", group].concat();
        record_call(&recorder, "/p.S/R", b"\x22\x02hi", &[&response]);
        record_call(&recorder, "/p.S/New", b"\x08\x01", &[b"\x0d\0\0\x80\x3f"]);
        drop(recorder);
        write_overlay(&home).success().stderr_eq("protocensus: wrote 1 file to overlay; with it, no drift remains\n");
        check_merged_schema(&home, 0);
        write_overlay(&home).code(2).stderr_eq("[..]not an empty directory\n");
    }
}

#[test]
fn overlay_of_unknown_service_is_complete_schema() {
    let home = TempHome::new();
    let recorder = create_recorder(&home);
    record_call(&recorder, "/shop.v1.Orders/Watch", b"\x0a\x02hi", &[b"\x12\x04\x08\x02\x08\x03", b"\x1a\x01\xff"]);
    drop(recorder);
    home.run_binary(PROTOCENSUS, &["census", "calls.rec", "--write-overlay", "overlay"]).success();
    snapbox::assert_data_eq!(
        fs::read_to_string(home.resolve_path("overlay/shop/v1/inferred.proto")).unwrap(),
        str![[r#"
// Inferred from traffic[..]
syntax = "proto3";

package shop.v1;

message WatchRequest {
  string unknown_1 = 1;
}

message WatchResponse {
  Unknown2 unknown_2 = 2;
  bytes unknown_3 = 3;

  message Unknown2 {
    repeated int64 unknown_1 = 1;
  }
}

service Orders {
  rpc Watch(.shop.v1.WatchRequest) returns (stream .shop.v1.WatchResponse);
}

"#]]
    );
    home.run_binary(PROTOCENSUS, &["census", "calls.rec", "--schema", "overlay", "--deny-drift"]).success();
}

#[test]
fn overlay_omits_and_reports_undeclarable_drift() {
    let home = TempHome::new();
    write_schema(&home, "syntax = 'proto3';", "reserved 3;");
    let recorder = create_recorder(&home);
    // A reserved number, a number with two wire types, and a nested message with such a number, which becomes bytes.
    record_call(&recorder, "/p.S/R", b"\x18\x01\x20\x01\x25\0\0\0\0", &[b"\x2a\x07\x08\x01\x0d\0\0\0\0"]);
    record_call(&recorder, "/../x {}/R", b"", &[]);
    drop(recorder);
    write_overlay(&home)
        .success()
        .stderr_eq("protocensus: wrote 1 file to overlay; with it, drift remains in 4 places:\n...");
    check_merged_schema(&home, 1);
}
