//! The census and `show`, on a schema that has every kind of field.

use std::sync::Arc;

use prost_reflect::DescriptorPool;
use recording::{CallOutcome, NoOpScrubber, Recorder, Recording};
use rpc::{Call, Codec, TransportError};
use serde_json::json;
use tempfile::TempDir;
use wire::{Field, Value};

use crate::{Census, CensusReport, show};

const SCHEMA: &str = r#"
    syntax = "proto2";
    package t;
    service S { rpc Go(Empty) returns (stream M); }
    message Empty {}
    enum HueName { RED = 0; BLUE = 1; }
    message M {
        optional string text = 1;
        repeated HueName hues = 2;
        map<string, sint32> sizes = 3;
        optional group Old = 4 { optional float ratio = 1; }
        optional M inner = 5;
        repeated sfixed32 marks = 6;
        optional bytes blob = 70;
        extensions 100 to 110;
    }
    extend M { optional int32 extra = 100; }
"#;

struct TrafficFixture {
    directory: TempDir,
    pool: DescriptorPool,
    census: Census,
}

impl TrafficFixture {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        std::fs::write(directory.path().join("t.proto"), SCHEMA).unwrap();
        let pool = protox::Compiler::new([directory.path()]).unwrap().open_file("t.proto").unwrap().descriptor_pool();
        Self { directory, census: Census::new(&pool), pool }
    }

    /// Adds a recording to the census, and returns it as `show` would.
    fn record_traffic(&mut self, name: &str, write_calls: impl FnOnce(&Recorder)) -> serde_json::Value {
        let path = self.directory.path().join(name);
        write_calls(&Recorder::create_file(&path, Arc::new(NoOpScrubber)).unwrap());
        self.census.add_recording(name, std::fs::File::open(&path).unwrap()).unwrap();
        json!(show::render_recording(&Recording::open(path).unwrap(), &self.pool))
    }

    fn frames(&mut self, name: &str, frames: &[Vec<u8>]) -> serde_json::Value {
        let rendered_json = self.record_traffic(name, |recorder| {
            let reply = build_call("/t.S/Go").record_request(recorder, true);
            frames.iter().for_each(|frame| reply.record_frame(frame));
        });
        rendered_json["calls"][0]["frames"][0]["message"].clone()
    }
}

fn build_call(path: &'static str) -> Call {
    Call::new("http://localhost".parse().unwrap(), path, "")
}

fn build_json_call() -> Call {
    Call { codec: Codec::Json, message: vec!["{}".into()], ..build_call("/t.S/Go") }
}

fn encode_field(number: u32, value: Value<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Field { number, value }.write_to(&mut bytes);
    bytes
}

fn encode_bytes_field(number: u32, payload: impl AsRef<[u8]>) -> Vec<u8> {
    encode_field(number, Value::Bytes(payload.as_ref()))
}

fn analyze_frame(fields: &[Vec<u8>]) -> (CensusReport, serde_json::Value) {
    let mut traffic = TrafficFixture::new();
    let rendered_json = traffic.frames("a.rec", &[fields.concat()]);
    (traffic.census.build_report(), rendered_json)
}

fn list_drift(report: &CensusReport) -> Vec<String> {
    report.drift.iter().map(|drift| format!("{}: {}", drift.symbol, drift.description)).collect()
}

#[test]
fn census_counts_and_renders_all_known_field_kinds() {
    let (report, rendered_json) = analyze_frame(&[
        encode_bytes_field(1, ""),
        encode_bytes_field(2, [1, 0]),
        encode_field(2, Value::Varint(1)),
        encode_bytes_field(3, [encode_bytes_field(1, "k"), encode_field(2, Value::Varint(3))].concat()),
        encode_field(4, Value::Group(&encode_field(1, Value::Fixed32(0.1f32.to_bits())))),
        encode_bytes_field(6, (-2i32).to_le_bytes()),
        encode_field(100, Value::Varint(u64::MAX)),
    ]);
    assert_eq!(report.drift, []);
    let message = report.messages.iter().find(|message| message.name == "t.M").unwrap();
    let counts: Vec<_> = message.fields.iter().map(|field| (field.name.as_str(), field.count)).collect();
    assert_eq!(counts, [("text", 1), ("hues", 3), ("sizes", 1), ("old", 1), ("marks", 1), ("[t.extra]", 1)]);
    assert_eq!(message.absent_fields, ["inner", "blob"]);
    let hues: Vec<_> = report.enums[0].values.iter().map(|value| (value.name.as_str(), value.count)).collect();
    assert_eq!(hues, [("RED", 1), ("BLUE", 2)]);
    let expected = json!({
        "text": "", "hues": ["BLUE", "RED", "BLUE"], "sizes": [{"key": "k", "value": -2}], "old": {"ratio": 0.1},
        "marks": [-2], "[t.extra]": -1,
    });
    assert_eq!(rendered_json, expected);
}

#[test]
fn invalid_value_is_reported_without_skipping_other_fields() {
    let (report, rendered_json) = analyze_frame(&[
        encode_bytes_field(1, b"\xff"),
        encode_bytes_field(2, [7]),
        encode_field(70, Value::Varint(1)),
        encode_bytes_field(6, [1, 2, 3]),
        encode_bytes_field(5, [encode_bytes_field(99, encode_bytes_field(1, "deep")), vec![0x0a, 9]].concat()),
    ]);
    let expected = [
        "t.M: unknown field 99 (len)",
        "t.HueName: unknown value 7",
        "t.M: field 70 (blob) arrived as varint, not len",
        "t.M: field 1 (text) is not UTF-8",
        "t.M: not a valid message",
        "t.M: field 6 (marks) ends inside a packed number",
    ];
    assert_eq!(list_drift(&report), expected);
    let expected = json!({
        "#1": [{"base64": "/w=="}], "hues": [7], "#70": [{"varint": 1}], "#6": [{"base64": "AQID"}],
        "inner": {"#99": [{"message": {"#1": [{"text": "deep"}]}}], "#malformed": "Cgk="},
    });
    assert_eq!(rendered_json, expected);
    assert!(!format!("{report} {report:?}").contains("deep"));
}

#[test]
fn overlay_suggestions_match_all_values_and_compile() {
    let mut traffic = TrafficFixture::new();
    let first_frame = [
        encode_field(10, Value::Varint(1)),
        encode_field(11, Value::Varint(1)),
        encode_field(12, Value::Fixed64(1.5f64.to_bits())),
        encode_field(13, Value::Fixed32(1)),
        encode_bytes_field(14, "a"),
        encode_bytes_field(14, "b"),
        encode_bytes_field(15, encode_bytes_field(1, "a")),
        encode_field(16, Value::Group(b"")),
        encode_field(2, Value::Varint(u64::MAX)),
    ];
    traffic.frames("a.rec", &[first_frame.concat(), encode_field(11, Value::Varint(2))]);
    traffic.frames("b.rec", &[]);
    traffic.frames("c.rec", &[encode_field(11, Value::Varint(0))]);
    let report = traffic.census.build_report();
    let lines: Vec<_> = report.drift.iter().map(|drift| drift.overlay.as_ref().unwrap().line.as_str()).collect();
    let expected = [
        "optional bool unknown_10 = 10;",
        "optional int64 unknown_11 = 11;",
        "optional double unknown_12 = 12;",
        "optional fixed32 unknown_13 = 13;",
        "repeated string unknown_14 = 14;",
        "optional bytes unknown_15 = 15; // reads as a message",
        "optional group Unknown16 = 16 {}",
        "HUE_NAME_UNKNOWN_MINUS_1 = -1;",
    ];
    assert_eq!(lines, expected);
    assert_eq!((report.drift[1].count, &report.drift[1].recordings[..]), (3, &["a.rec".into(), "c.rec".into()][..]));
    let source = format!("syntax = 'proto2'; message M {{ {} }} enum E {{ {} }}", lines[..7].join("\n"), lines[7]);
    protox::file::File::from_source("overlay.proto", &source).unwrap();
}

#[test]
fn census_limits_nesting_depth_and_drift_count() {
    let (report, rendered_json) = analyze_frame(&[(0..3000).fold(Vec::new(), |inner, _| encode_bytes_field(5, inner))]);
    assert_eq!(list_drift(&report), ["t.M: field 5 (inner) is nested more than 100 deep"]);
    assert!(rendered_json.to_string().contains("#too_deep"));

    let (report, _) =
        analyze_frame(&Vec::from_iter((1000..11_005).map(|number| encode_field(number, Value::Varint(0)))));
    assert_eq!((report.drift.len(), report.unlisted_drift_count), (10_000, 5));
}

#[test]
fn census_handles_unknown_methods_json_codec_and_notes() {
    let mut traffic = TrafficFixture::new();
    let rendered_json = traffic.record_traffic("a.rec", |recorder| {
        let truncation = CallOutcome::Failed(TransportError::Truncated { expected: 9, received: 6 }.into());
        Call { message: vec![encode_bytes_field(1, "hi").into()], ..build_call("/t.S/New") }
            .record_request(recorder, true)
            .record_end(truncation, &[0; 6]);
        build_json_call().record_request(recorder, true).record_frame(br#"{"text":"a"}"#);
        recorder.append_annotation("meta.json", br#"{"ok":true}"#);
        recorder.append_annotation("events.jsonl", b"1\n");
        recorder.append_annotation("log", b"event: ping\n");
    });
    let report = traffic.census.build_report();
    assert_eq!((list_drift(&report), report.json_message_count), (vec!["/t.S/New: unknown method".to_owned()], 2));
    let (calls, notes) = (&rendered_json["calls"], &rendered_json["notes"]);
    assert_eq!(calls[0]["request"], json!({"#1": [{"text": "hi"}]}));
    assert_eq!((&calls[0]["end"]["how"], &calls[0]["end"]["leftover_bytes"]), (&json!("fault"), &json!(6)));
    assert_eq!(
        (&calls[1]["frames"][0]["message"]["text"], &calls[1]["end"]["how"]),
        (&json!("a"), &json!("cancelled"))
    );
    let contents = [&notes[0]["json"], &notes[1]["lines"], &notes[2]["text"]];
    assert_eq!(contents, [&json!({"ok": true}), &json!([1]), &json!("event: ping\n")]);
}

#[test]
fn json_codec_matches_protobuf_counts_and_reports_drift_by_name() {
    let run_json_census = |frames: &[&str]| {
        let mut traffic = TrafficFixture::new();
        traffic.record_traffic("a.rec", |recorder| {
            let reply = build_json_call().record_request(recorder, true);
            frames.iter().for_each(|frame| reply.record_frame(frame.as_bytes()));
        });
        traffic.census.build_report()
    };
    let json = run_json_census(&[
        r#"{"hues": ["BLUE", 0], "sizes": {"k": 3}, "inner": {"text": "a", "blob": null}, "[t.extra]": 1}"#,
    ]);
    let entry = [encode_bytes_field(1, "k"), encode_field(2, Value::Varint(6))].concat();
    let (proto, _) = analyze_frame(&[
        encode_bytes_field(2, [1, 0]),
        encode_bytes_field(3, entry),
        encode_bytes_field(5, encode_bytes_field(1, "a")),
        encode_field(100, Value::Varint(1)),
    ]);
    assert_eq!((json.messages, json.enums, json.drift), (proto.messages, proto.enums, vec![]));

    let drift_report =
        run_json_census(&[r#"{"newField": "private", "private words": 1, "hues": ["GREEN", 7], "text": [1]}"#, "{"]);
    let expected = [
        "t.M: unknown field ? in JSON",
        "t.M: unknown field newField in JSON",
        "t.HueName: unknown value GREEN in JSON",
        "t.HueName: unknown value 7",
        "t.M: field 1 (text) arrived as another JSON type",
        "t.M: not a valid message",
    ];
    assert_eq!(list_drift(&drift_report), expected);
}
