//! Inspection and editing of relayed bodies.

use api::ApiKind::{self, Messages, Responses};
use api::relay::{self, OutcomeDetector, StreamOutcome};

const GATEWAY_THINKING: &str = r#"{"type":"thinking","thinking":"\ud83d","signature":"d2a1.x"}"#;
const PROVIDER_THINKING: &str = r#"{"type":"thinking","thinking":"d2a1.","signature":"EqQB"}"#;
const UNSIGNED_THINKING: &str = r#"{"type":"thinking","thinking":"a","signature":""}"#;

fn remove_thinking(api_kind: ApiKind, body: &str) -> Option<String> {
    relay::remove_gateway_thinking(api_kind, body.as_bytes()).map(|body| String::from_utf8_lossy(&body).into_owned())
}

fn build_messages_body(model: &str, turns: &[&[&str]]) -> String {
    let turns: Vec<_> = turns
        .iter()
        .map(|blocks| format!(r#"{{"content": [ {} ],"role":"assistant"}}"#, blocks.join(" ,\n")))
        .collect();
    format!("\u{feff}{{ \"messages\":[{}], \"top_p\": 1.00e0, \"model\":\"{model}\"}}\n", turns.join(", "))
}

#[test]
fn find_model_reads_only_top_level_key() {
    assert_eq!(relay::find_model(br#"{"input":[{"model":"a"},"\ud83d"],"mod\u0065l":"b", cut"#).unwrap(), "b");
    for body in [&br#"{"input":{"model":"a"}}"#[..], br#"{"model":1}"#, b"[]", b""] {
        assert_eq!(relay::find_model(body), None);
    }
}

#[test]
fn thinking_removal_preserves_other_bytes() {
    let mixed_body = build_messages_body(
        "m",
        &[
            &[GATEWAY_THINKING],
            &[
                GATEWAY_THINKING,
                GATEWAY_THINKING,
                PROVIDER_THINKING,
                GATEWAY_THINKING,
                UNSIGNED_THINKING,
                GATEWAY_THINKING,
            ],
            &[GATEWAY_THINKING, GATEWAY_THINKING],
            &[],
        ],
    );
    let expected = build_messages_body("m", &[&[PROVIDER_THINKING, UNSIGNED_THINKING], &[]]);
    assert_eq!(remove_thinking(Messages, &mixed_body).unwrap(), expected);
    assert_eq!(remove_thinking(Messages, &expected), None);
}

#[test]
fn unsigned_thinking_is_removed_for_claude() {
    assert_eq!(
        remove_thinking(Messages, &build_messages_body("claude-x", &[&[UNSIGNED_THINKING, PROVIDER_THINKING]]))
            .unwrap(),
        build_messages_body("claude-x", &[&[PROVIDER_THINKING]])
    );
}

#[test]
fn reasoning_removal_preserves_provider_items() {
    let provider_items = r#"{"type":"reasoning","encrypted_content":"gAAAA"}, {"role":"user","content":"d2a1."}"#;
    let body = format!(r#"{{"input":[{{"type":"reasoning","encrypted_content":"d2a1."}}, {provider_items}]}}"#);
    assert_eq!(remove_thinking(Responses, &body).unwrap(), format!(r#"{{"input":[{provider_items}]}}"#));
    assert_eq!(remove_thinking(Responses, r#"{"input":"d2a1."}"#), None);
}

#[test]
fn outcome_detection_is_independent_of_chunk_size() {
    let stream_prefix = "event: delta\ndata: {\"text\":\"event: error\\n\"}\n\n".repeat(9);
    let cases = [
        ("event: response.completed\ndata: {\"error\":null}\n\n", Some(StreamOutcome::Finished)),
        ("event:message_stop\r\ndata: {}\r\n\r\n", Some(StreamOutcome::Finished)),
        ("data: {\"error\": {}}\n\n: bye\n\ndata: [DONE]\n\n", Some(StreamOutcome::Failed)),
        ("event: response.completed\ndata: {", None),
        ("event: errors\n\n", None),
    ];
    for (stream_suffix, expected) in cases {
        let stream = stream_prefix.clone() + stream_suffix;
        for chunk_size in 1..=stream.len() {
            let mut detector = OutcomeDetector::default();
            stream.as_bytes().chunks(chunk_size).for_each(|chunk| detector.scan_chunk(chunk));
            assert_eq!(detector.outcome(), expected, "{stream_suffix:?} in chunks of {chunk_size}");
        }
    }
}
