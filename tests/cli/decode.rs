//! `protocensus decode`.

use serde_json::{Value, json};

use crate::diff::compile_schema;
use crate::support::{PROTOCENSUS, TempHome};

/// Field 1 is 150, and field 2 is "hi".
const MESSAGE: &[u8] = b"\x08\x96\x01\x12\x02hi";

/// Returns the printed messages and standard error.
fn run_decode(
    home: &TempHome,
    input: impl AsRef<[u8]>,
    options: &[&str],
    expected_status: i32,
) -> (Vec<Value>, String) {
    home.write_file("input", input);
    let result = home.run_binary(PROTOCENSUS, &[&["decode", "input"], options].concat()).code(expected_status);
    let output = result.get_output();
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
    (messages.collect(), String::from_utf8_lossy(&output.stderr).into())
}

fn encode_envelope(flags: u8, payload: &[u8]) -> Vec<u8> {
    [&rpc::envelope::encode_prefix(flags, payload.len()), payload].concat()
}

#[test]
fn every_input_form_gives_same_message() {
    let compressed_message = rpc::gzip::compress_bytes(MESSAGE);
    let inputs: [&[u8]; 11] = [
        MESSAGE,
        b"08960112026869\n",
        "\u{feff}08 96 01\r\n12:02 0x68, 0x69\r\n".as_bytes(),
        br"\x08\x96\x01\x12\x02\x68\x69",
        b"CJYBEgJoaQ==\n",
        b"CJYBEg\nJoaQ",
        b"AAAAAAc=CJYBEgJoaQ==",
        &compressed_message,
        &encode_envelope(1, &compressed_message),
        &[encode_envelope(0, MESSAGE), encode_envelope(2, b"{}")].concat(),
        &[encode_envelope(0, MESSAGE), encode_envelope(0x80, b"grpc-status: 0\r\n")].concat(),
    ];
    let home = TempHome::new();
    for input in inputs {
        let (messages, _) = run_decode(&home, input, &[], 0);
        assert_eq!(messages, [json!({"#1": [{"varint": 150}], "#2": [{"text": "hi"}]})], "{input:?}");
    }
}

#[test]
fn encoding_option_resolves_ambiguous_input() {
    let home = TempHome::new();
    let (messages, stderr) = run_decode(&home, "0801", &[], 0);
    assert!(messages == [json!({"#1": [{"varint": 1}]})] && stderr.contains("as hex"), "{stderr}");
    assert_eq!(
        run_decode(&home, "0801", &["--encoding", "raw"], 0).0,
        [json!({"#6": [{"varint": 56}, {"varint": 49}]})]
    );
    run_decode(&home, MESSAGE, &["--encoding", "hex"], 2);
}

#[test]
fn malformed_input_prints_valid_prefix_and_fails() {
    let home = TempHome::new();
    let (messages, stderr) = run_decode(&home, &MESSAGE[..6], &[], 1);
    assert!(messages[0]["#malformed"] == "EgJo" && stderr.contains("ends inside a field"), "{stderr}");
    let (messages, stderr) = run_decode(&home, &encode_envelope(0, MESSAGE).repeat(2)[..20], &[], 1);
    assert!(messages.len() == 1 && stderr.contains("inside an envelope"), "{stderr}");
    run_decode(&home, "", &[], 2);
}

#[test]
fn schema_without_type_ranks_fitting_types() {
    let home = TempHome::new();
    let source = "message Best { int32 id = 1; string name = 2; } message Partial { int32 id = 1; }
                  message Flag { bool id = 1; bytes name = 2; message Partial {} } message Wrong { string id = 1; }";
    compile_schema(&home, "schema", &[("a.proto", source)]);
    let (messages, stderr) = run_decode(&home, MESSAGE, &["--schema", "schema.pb"], 0);
    assert_eq!(messages, [json!({"id": 150, "name": "hi"})]);
    assert!(
        stderr.contains("3 matching types") && stderr.contains("1. p.Best") && !stderr.contains("Wrong"),
        "{stderr}"
    );
    run_decode(&home, b"\x0d\0\0\0\0", &["--schema", "schema.pb"], 1);
    let (messages, _) = run_decode(&home, MESSAGE, &["--schema", "schema.pb", "--type", "Flag"], 0);
    assert_eq!(messages, [json!({"id": true, "name": "aGk="})]);
    for (name, expected_error) in [("Partial", "matches 2 messages"), ("Absent", "no message Absent")] {
        assert!(run_decode(&home, MESSAGE, &["--schema", "schema.pb", "--type", name], 2).1.contains(expected_error));
    }
}
