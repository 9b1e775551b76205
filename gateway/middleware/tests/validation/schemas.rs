//! The schema dialects that clients send, and the schemas that cannot be enforced.

use llm::{FailureKind, StopReason};
use serde_json::{Value, json};

use crate::fixture::*;

async fn validate_answer(schema: &Value, answer: Value) -> Result<(), String> {
    let attempt = build_attempt(&build_text_events(&answer.to_string()), StopReason::EndTurn);
    let outcome = run_turn(build_format_request(&schema.to_string()), true, &[attempt]).await;
    outcome.result.map(drop).map_err(|failure| failure.message)
}

/// Builds `length` definitions, each of which `build_link` connects to the next, ending in an integer.
fn build_reference_chain(length: usize, build_link: fn(Value) -> Value) -> Value {
    let mut definitions: Value = (0..length)
        .map(|index| (index.to_string(), build_link(json!({ "$ref": format!("#/$defs/{}", index + 1) }))))
        .collect();
    definitions[length.to_string()] = json!({ "type": "integer" });
    json!({ "$ref": "#/$defs/0", "$defs": definitions })
}

#[tokio::test]
async fn client_schema_dialects_are_enforced() {
    let tree = json!({ "type": "array", "items": { "$ref": "#" } });
    let draft_7_tuple =
        json!({ "$schema": "http://json-schema.org/draft-07/schema#", "items": [{ "type": "string" }] });
    for (schema, valid_answer, invalid_answer) in [
        (tree, json!([[], [[]]]), json!([[], [[1]]])),
        (
            json!({ "$ref": "#/$defs/List%5Bint%5D", "$defs": { "List[int]": { "type": "array" } } }),
            json!([]),
            json!(1),
        ),
        (draft_7_tuple, json!(["a", 1]), json!([1])),
        (json!({ "$schema": "http://json-schema.org/schema#", "type": "string" }), json!("a"), json!(1)),
        (json!({ "type": "string", "enum": ["a"], "nullable": true }), json!(null), json!("b")),
        (json!({ "type": "string", "format": "date" }), json!("2026-02-28"), json!("tomorrow")),
        (json!({ "type": "string", "format": "file-path" }), json!("a"), json!(1)),
        (json!({ "pattern": "^(?!\\.)\\w+$" }), json!("a"), json!(".a")),
        (json!({ "pattern": r"^(?!\.)[\w-\.]*\d-[\\w-z]$" }), json!("a-.1-y"), json!("a+1-y")),
        (json!({ "multipleOf": 0.01 }), json!(19.99), json!(19.999)),
        (build_reference_chain(30, |reference| reference), json!(1), json!("a")),
    ] {
        assert_eq!(validate_answer(&schema, valid_answer).await, Ok(()), "{schema}");
        assert!(validate_answer(&schema, invalid_answer).await.is_err(), "{schema}");
    }
}

#[tokio::test]
async fn failure_names_path_without_value() {
    let schema = json!({ "properties": { "age": { "type": "integer" } } });
    let message = validate_answer(&schema, json!({ "age": "private" })).await.unwrap_err();
    assert!(message.contains("/age") && !message.contains("private"), "{message}");
}

#[test]
fn unenforceable_schema_is_rejected_before_any_attempt() {
    for schema in [
        json!({ "$ref": "https://example.invalid/schema.json" }),
        json!({ "$ref": "file:///schema.json" }),
        json!({ "$ref": "#/$defs/missing" }),
        json!({ "type": "text" }),
        json!({ "pattern": "(" }),
        json!({ "$ref": "#" }),
        build_reference_chain(10_000, |reference| json!({ "allOf": [reference] })),
        build_reference_chain(14, |reference| json!({ "anyOf": [reference, reference] })),
    ] {
        let failure = prepare_turn(build_format_request(&schema.to_string()), &[]).err().unwrap();
        assert_eq!(
            failure.kind,
            FailureKind::InvalidRequest { parameter: Some("response_format".into()) },
            "{failure}"
        );
    }
}
