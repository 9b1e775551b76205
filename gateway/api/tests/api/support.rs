//! Builders for requests and events, and parsers for encoder output.

use api::{ApiKind, DecodedRequest, Encoder};
use http::HeaderMap;
use llm::{
    Answer, Block, Event, Failure, FailureKind, FailureStage, Finish, Message, Part, Request, Signature, StopReason,
    ToolName, Usage,
};
use serde_json::{Value, json};

pub const USAGE: Usage = Usage { input_tokens: 10, cache_read_tokens: 200, cache_write_tokens: 3000, output_tokens: 7 };

pub fn build_headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
    pairs
        .iter()
        .map(|&(name, value)| (http::HeaderName::from_static(name), http::HeaderValue::from_static(value)))
        .collect()
}

/// Builds a minimal request body with `fields` added or replaced.
pub fn build_body(api_kind: ApiKind, fields: Value) -> Vec<u8> {
    let mut body = json!({ "model": "swe-2", get_history_key(api_kind): [{ "role": "user", "content": "Hi" }] });
    for (key, value) in fields.as_object().expect("fields are an object") {
        body[key] = value.clone();
    }
    body.to_string().into_bytes()
}

pub fn get_history_key(api_kind: ApiKind) -> &'static str {
    if api_kind == ApiKind::Responses { "input" } else { "messages" }
}

pub fn decode_fields(api_kind: ApiKind, fields: Value) -> Result<DecodedRequest, Failure> {
    api::decode_request(api_kind, &build_body(api_kind, fields), &HeaderMap::new())
}

#[track_caller]
pub fn decode_valid_request(api_kind: ApiKind, fields: Value) -> Request {
    decode_fields(api_kind, fields).expect("the request is valid").request
}

#[track_caller]
pub fn decode_history(api_kind: ApiKind, messages: Value) -> Vec<Message> {
    decode_valid_request(api_kind, json!({ get_history_key(api_kind): messages })).messages
}

/// A Messages request enables thinking unless `fields` has that key.
pub fn build_encoder(api_kind: ApiKind, mut fields: Value) -> Encoder {
    if api_kind == ApiKind::Messages && fields.get("thinking").is_none() {
        fields["thinking"] = json!({ "type": "adaptive" });
    }
    Encoder::new(
        decode_fields(api_kind, fields).expect("the request is valid").response_options,
        "r1",
        "swe-2-high",
        1_800_000_000,
    )
}

pub fn write_events(encoder: &mut Encoder, events: &[Event]) -> Vec<u8> {
    let mut buffer = Vec::new();
    events.iter().for_each(|event| encoder.write_event(event.clone(), &mut buffer));
    buffer
}

pub fn encode_stream(api_kind: ApiKind, fields: Value, events: &[Event]) -> Vec<Value> {
    parse_sse(&write_events(&mut build_encoder(api_kind, fields), events))
}

pub fn encode_response(api_kind: ApiKind, fields: Value, events: &[Event]) -> Value {
    parse_json(&build_encoder(api_kind, fields).encode_response(&Answer::from_iter(events.iter().cloned())))
}

pub fn parse_json(json: &[u8]) -> Value {
    serde_json::from_slice(json).expect("the output is JSON")
}

/// Returns the data of each event, with `[DONE]` as a string, and asserts that the framing is valid.
pub fn parse_sse(bytes: &[u8]) -> Vec<Value> {
    let text = str::from_utf8(bytes).expect("the stream is UTF-8");
    assert!(text.is_empty() || text.ends_with("\n\n"), "an event is unfinished: {text}");
    assert!(!text.contains('\r'));
    let parse_event = |parse_event: &str| match parse_event.split('\n').collect::<Vec<_>>()[..] {
        ["data: [DONE]"] => json!("[DONE]"),
        [data] => parse_json(data.strip_prefix("data: ").expect("a data line").as_bytes()),
        [name, data] => {
            let data = parse_json(data.strip_prefix("data: ").expect("a data line").as_bytes());
            assert_eq!(name.strip_prefix("event: "), data["type"].as_str());
            data
        }
        _ => panic!("an event has too many lines: {parse_event}"),
    };
    text.split_terminator("\n\n").filter(|event| *event != ": keepalive").map(parse_event).collect()
}

pub fn expect_string(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn expect_array(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not an array"))
}

pub fn list_types(values: &[Value]) -> Vec<&str> {
    values.iter().map(|value| expect_string(&value["type"])).collect()
}

pub fn build_text_event(text: &str) -> Event {
    Event::Text(text.into())
}

pub fn build_thinking_event(text: &str) -> Event {
    Event::Thinking(text.into())
}

pub fn build_signature(suffix: &str) -> Signature {
    Signature(format!("{}{suffix}", llm::envelope::PREFIX))
}

pub fn build_call_event(id: &str) -> Event {
    Event::CallStart { id: id.into(), name: ToolName::from_name("read"), is_freeform: false }
}

pub fn build_input_event(json: &str) -> Event {
    Event::CallInput(json.into())
}

pub fn build_finish_event(reason: StopReason) -> Event {
    Event::Finish(Finish { reason, usage: USAGE })
}

pub fn build_failure(kind: FailureKind) -> Failure {
    Failure { trace_id: Some("t1".into()), ..Failure::new(kind, FailureStage::ProviderStream, "stream failed") }
}

pub fn build_user_message(text: &str) -> Message {
    Message::User(vec![Part::Text(text.into())])
}

pub fn build_assistant_message(text: &str) -> Message {
    Message::Assistant(vec![Block::Text(text.into())])
}
