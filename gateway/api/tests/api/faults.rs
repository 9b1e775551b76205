//! Regression tests for the faults in docs/apis.md that concern API translation.

use api::ApiKind::{self, Chat, Messages, Responses};
use llm::{
    Block, Event, Media, MediaKind, MediaSource, Message, Part, StopReason, Thinking, ToolCall, ToolInput, ToolName,
};
use serde_json::{Value, json};

use crate::accumulate;
use crate::support::*;

fn build_usage_option() -> Value {
    json!({ "stream_options": { "include_usage": true } })
}

/// Encodes `events` as a stream of each API and rebuilds the three responses.
fn accumulate_streams(events: &[Event]) -> [Value; 3] {
    [
        accumulate::rebuild_message(&encode_stream(Messages, json!({}), events)),
        accumulate::rebuild_completion(&encode_stream(Chat, build_usage_option(), events)),
        accumulate::rebuild_response(&encode_stream(Responses, json!({}), events)),
    ]
}

#[test]
fn f1_content_type_change_opens_block_with_first_delta() {
    let events = [
        build_thinking_event("a"),
        build_text_event("b"),
        build_thinking_event("c"),
        build_call_event("c1"),
        build_input_event("{}"),
        build_text_event("d"),
        build_finish_event(StopReason::ToolCalls),
    ];
    let [message, ..] = accumulate_streams(&events);
    let expected = json!([
        { "type": "thinking", "thinking": "a", "signature": "d2a1." },
        { "type": "text", "text": "b" },
        { "type": "thinking", "thinking": "c", "signature": "d2a1." },
        { "type": "tool_use", "id": "c1", "name": "read", "input": {} },
        { "type": "text", "text": "d" },
    ]);
    assert_eq!(message["content"], expected);
    assert_eq!(accumulate_streams(&[build_finish_event(StopReason::EndTurn)])[0]["content"], json!([]));
}

#[test]
fn f3_chat_call_fragments_have_zero_based_index() {
    let events = [
        build_thinking_event("a"),
        build_text_event("b"),
        build_call_event("c1"),
        build_input_event("{"),
        build_input_event("}"),
        build_call_event("c2"),
        build_input_event("{}"),
    ];
    let chunks = encode_stream(Chat, json!({}), &events);
    let indexes: Vec<_> =
        chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["tool_calls"][0]["index"].as_u64()).collect();
    assert_eq!(indexes, [0, 0, 0, 1, 1]);
    assert_eq!(chunks[0]["choices"][0]["delta"]["role"], "assistant");
}

#[test]
fn f4_responses_stream_emits_added_delta_and_done_events() {
    let events = [
        build_thinking_event("a"),
        build_text_event("b"),
        build_call_event("c1"),
        build_input_event("{}"),
        build_finish_event(StopReason::ToolCalls),
    ];
    let event_names = list_types(&encode_stream(Responses, json!({}), &events)).join(" ").replace("response.", "");
    let expected = "created in_progress \
        output_item.added reasoning_summary_part.added reasoning_summary_text.delta reasoning_summary_text.done \
        reasoning_summary_part.done output_item.done \
        output_item.added content_part.added output_text.delta output_text.done content_part.done output_item.done \
        output_item.added function_call_arguments.delta function_call_arguments.done output_item.done completed";
    assert_eq!(event_names, expected);
}

#[test]
fn f6_tool_calls_set_stop_reason() {
    let [message, chat, _] = accumulate_streams(&[
        build_call_event("c1"),
        build_input_event("{}"),
        build_finish_event(StopReason::ToolCalls),
    ]);
    assert_eq!([&message["stop_reason"], &chat["choices"][0]["finish_reason"]], ["tool_use", "tool_calls"]);
}

#[test]
fn f7_truncated_tool_call_is_not_executable() {
    let events = [build_call_event("c1"), build_input_event(r#"{"path":"/"#), build_finish_event(StopReason::Length)];
    let [message, chat, response] = accumulate_streams(&events);
    assert_eq!([&message["stop_reason"], &chat["choices"][0]["finish_reason"]], ["max_tokens", "length"]);
    assert_eq!(response["incomplete_details"]["reason"], "max_output_tokens");
    assert_eq!(
        [&response["output"][0]["status"], &response["output"][0]["arguments"]],
        ["incomplete", r#"{"path":"/"#]
    );
    assert_eq!(response["usage"]["output_tokens"], 7);
    assert_eq!(encode_response(Messages, json!({}), &events)["content"], json!([]));

    let script_call = Event::CallStart { id: "c1".into(), name: ToolName::from_name("exec"), is_freeform: true };
    let events = encode_stream(
        Responses,
        json!({}),
        &[script_call, build_input_event("rm -r /"), build_finish_event(StopReason::Length)],
    );
    assert!(!list_types(&events).contains(&"response.output_item.done"));
}

#[test]
fn f8_cached_tokens_are_counted_once() {
    let [message, chat, response] =
        accumulate_streams(&[build_finish_event(StopReason::EndTurn)]).map(|mut reply| reply["usage"].take());
    let expected = json!({ "input_tokens": 10, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 3000, "output_tokens": 7 });
    assert_eq!(message, expected);
    assert_eq!(
        [&chat["prompt_tokens"], &chat["prompt_tokens_details"]["cached_tokens"], &chat["total_tokens"]],
        [3210, 200, 3217]
    );
    assert_eq!([&response["input_tokens"], &response["input_tokens_details"]["cached_tokens"]], [3210, 200]);
}

#[test]
fn f9_chat_usage_chunk_requires_include_usage() {
    let events = [build_text_event("a"), build_finish_event(StopReason::EndTurn)];
    let (chunks_without_usage, chunks_with_usage) =
        (encode_stream(Chat, json!({}), &events), encode_stream(Chat, build_usage_option(), &events));
    assert_eq!(chunks_without_usage, [&chunks_with_usage[..3], &chunks_with_usage[4..]].concat());
    assert_eq!(chunks_with_usage[3]["usage"]["completion_tokens"], 7);
}

#[test]
fn f11_lone_surrogate_becomes_replacement_character() {
    let messages = r#"{"messages":[{"role":"user","content":"\ud83d"},
        {"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"read","input":{"a":"\ud83d"}}]}]}"#;
    let chat = r#"{"messages":[{"role":"user","content":"\ud83d"},
        {"role":"assistant","tool_calls":[{"id":"c1","function":{"name":"read","arguments":"{\"a\":\"\\ud83d\"}"}}]}]}"#;
    let responses = r#"{"input":[{"role":"user","content":"\ud83d"},
        {"type":"function_call","call_id":"c1","name":"read","arguments":"{\"a\":\"\\ud83d\"}"}]}"#;
    let call = ToolCall {
        id: "c1".into(),
        name: ToolName::from_name("read"),
        input: r#"{"a":"\ufffd"}"#.into(),
        is_freeform: false,
    };
    for (api_kind, body) in [(Messages, messages), (Chat, chat), (Responses, responses)] {
        let request = api::decode_request(api_kind, body.as_bytes(), &build_headers(&[])).unwrap().request;
        assert_eq!(
            request.messages,
            [build_user_message("\u{fffd}"), Message::Assistant(vec![Block::ToolCall(call.clone())])]
        );
    }
}

#[test]
fn f13_keepalive_format_depends_on_client() {
    let encode_keepalive = |api_kind, client_headers: &[(&'static str, &'static str)], previous_events: &[Event]| {
        let decoded_request =
            api::decode_request(api_kind, &build_body(api_kind, json!({})), &build_headers(client_headers)).unwrap();
        let (mut encoder, mut buffer) = (api::Encoder::new(decoded_request.response_options, "r1", "m", 0), Vec::new());
        write_events(&mut encoder, previous_events);
        encoder.write_keepalive(&mut buffer);
        buffer
    };
    let claude_headers = [("user-agent", "claude-cli/2.1.358 (external, cli)")];
    assert_eq!(list_types(&parse_sse(&encode_keepalive(Messages, &claude_headers, &[]))), ["message_start", "ping"]);
    assert_eq!(list_types(&parse_sse(&encode_keepalive(Messages, &[], &[build_text_event("a")]))), ["ping"]);
    assert_eq!(
        parse_sse(&encode_keepalive(Messages, &claude_headers, &[build_text_event("a")]))[1]["delta"],
        json!({ "type": "text_delta", "text": "" })
    );
    assert_eq!(encode_keepalive(Chat, &[], &[]), b": keepalive\n\n");
    assert_eq!(
        list_types(&parse_sse(&encode_keepalive(Responses, &[], &[]))),
        ["response.created", "response.in_progress"]
    );
    assert_eq!(
        list_types(&parse_sse(&encode_keepalive(Responses, &[], &[build_text_event("a")]))),
        ["response.in_progress"]
    );
}

#[test]
fn f18_decoder_preserves_unsigned_empty_and_redacted_thinking() {
    let content = json!([
        { "type": "thinking", "thinking": "a", "signature": "" },
        { "type": "thinking", "thinking": "b", "signature": "d2a1." },
        { "type": "thinking", "thinking": "", "signature": "d2a1.x" },
        { "type": "redacted_thinking", "data": "d2a1.y" },
    ]);
    let build_block = |text: &str, signature, redacted| {
        Block::Thinking(Thinking { text: text.into(), signature, is_redacted: redacted })
    };
    let expected = vec![
        build_block("a", None, false),
        build_block("b", None, false),
        build_block("", Some(build_signature("x")), false),
        build_block("", Some(build_signature("y")), true),
    ];
    assert_eq!(
        decode_history(Messages, json!([{ "role": "assistant", "content": content }])),
        [Message::Assistant(expected)]
    );
}

#[test]
fn f18_late_signature_is_omitted_only_from_messages_stream() {
    let events = [
        build_thinking_event("a"),
        build_text_event("b"),
        Event::Signature(build_signature("x")),
        build_finish_event(StopReason::EndTurn),
    ];
    let [message, _, response] = accumulate_streams(&events);
    assert_eq!(list_types(expect_array(&message["content"])), ["thinking", "text"]);
    assert_eq!(response["output"][0]["encrypted_content"], "d2a1.x");
    assert_eq!(encode_response(Messages, json!({}), &events)["content"][0]["signature"], "d2a1.x");
}

#[test]
fn f19_later_system_messages_keep_position() {
    let build_message = |role, content| json!({ "role": role, "content": content });
    let messages = json!([
        build_message("system", "a"),
        build_message("developer", "b"),
        build_message("user", "c"),
        build_message("system", "d")
    ]);
    for api_kind in ApiKind::ALL {
        let request = decode_valid_request(api_kind, json!({ get_history_key(api_kind): messages }));
        assert_eq!(
            (&*request.system, request.messages),
            ("a\n\nb", vec![build_user_message("c"), Message::System("d".into())])
        );
    }
}

#[test]
fn f20_prompt_excludes_per_request_metadata() {
    let schema = json!({ "type": "object", "properties": { "z": {}, "a": {} } });
    let decode_turn = |billing_line: &str, content: Value| {
        let system = json!([{ "type": "text", "text": billing_line }, { "type": "text", "text": "Be brief." }]);
        let tools = json!([{ "name": "z", "input_schema": schema }, { "name": "a" }]);
        decode_valid_request(
            Messages,
            json!({ "system": system, "tools": tools, "messages": [{ "role": "user", "content": content }] }),
        )
    };
    let first_request = decode_turn(
        "x-anthropic-billing-header: cch=1;",
        json!([{ "type": "text", "text": "Hi", "cache_control": {} }]),
    );
    assert_eq!(first_request, decode_turn("x-anthropic-billing-header: cch=2;", json!("Hi")));
    assert_eq!(first_request.system, "Be brief.");
    assert_eq!(
        first_request.tools[0].input,
        ToolInput::Schema(r#"{"type":"object","properties":{"z":{},"a":{}}}"#.into())
    );
}

#[test]
fn f21_tool_namespace_round_trips_as_separate_field() {
    let build_namespace =
        |name| json!({ "type": "namespace", "name": name, "tools": [{ "type": "function", "name": "spawn" }] });
    let items = json!([
        { "type": "additional_tools", "role": "developer", "tools": [build_namespace("b")] },
        { "type": "function_call", "call_id": "c1", "namespace": "b", "name": "spawn", "arguments": "{}" },
    ]);
    let request = decode_valid_request(Responses, json!({ "tools": [build_namespace("a")], "input": items }));
    let build_name = |namespace: &str| ToolName { namespace: Some(namespace.into()), name: "spawn".into() };
    assert_eq!(request.tools.into_iter().map(|tool| tool.name).collect::<Vec<_>>(), [build_name("a"), build_name("b")]);
    let replayed_call = ToolCall { id: "c1".into(), name: build_name("b"), input: "{}".into(), is_freeform: false };
    assert_eq!(request.messages, [Message::Assistant(vec![Block::ToolCall(replayed_call)])]);

    let start_event = Event::CallStart { id: "c2".into(), name: build_name("a"), is_freeform: false };
    let [.., response] =
        accumulate_streams(&[start_event, build_input_event("{}"), build_finish_event(StopReason::ToolCalls)]);
    assert_eq!([&response["output"][0]["namespace"], &response["output"][0]["name"]], ["a", "spawn"]);
}

#[test]
fn f22_custom_tool_uses_raw_text_input() {
    let grammar = json!({ "type": "grammar", "syntax": "lark", "definition": "start: /.+/" });
    let flat_fields = json!({ "tools": [{ "type": "custom", "name": "patch", "format": grammar }] });
    let nested_fields = json!({ "tools": [{ "type": "custom", "custom": { "name": "patch", "format": { "type": "grammar", "grammar": grammar } } }] });
    for request in [decode_valid_request(Responses, flat_fields), decode_valid_request(Chat, nested_fields)] {
        assert_eq!(request.tools[0].input, ToolInput::Freeform { grammar: Some("start: /.+/".into()) });
    }
    let start_event = Event::CallStart { id: "c1".into(), name: ToolName::from_name("patch"), is_freeform: true };
    let events = [start_event, build_input_event("*** Begin\n"), build_finish_event(StopReason::ToolCalls)];
    let [_, chat, response] = accumulate_streams(&events);
    assert_eq!([&response["output"][0]["type"], &response["output"][0]["input"]], ["custom_tool_call", "*** Begin\n"]);
    assert_eq!(chat["choices"][0]["message"]["tool_calls"][0]["custom"]["input"], "*** Begin\n");
}

#[test]
fn f24_tool_result_retains_media() {
    let (url, caption) = ("data:image/png;base64,AAAA", json!({ "type": "text", "text": "a" }));
    let block = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AAAA" } });
    let messages = json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "c1", "content": [caption, block] }] });
    let chat = json!({ "role": "tool", "tool_call_id": "c1", "content": [caption, { "type": "image_url", "image_url": { "url": url } }] });
    let responses = json!({ "type": "function_call_output", "call_id": "c1", "output": [caption, { "type": "input_image", "image_url": url }] });

    let source = MediaSource::Inline { mime_type: "image/png".into(), base64: "AAAA".into() };
    let content = vec![Part::Text("a".into()), Part::Media(Media { kind: MediaKind::Image, source, filename: None })];
    let expected = [Message::ToolResult(llm::ToolResult { call_id: "c1".into(), content, is_error: false })];
    for (api_kind, result) in [(Messages, messages), (Chat, chat), (Responses, responses)] {
        assert_eq!(decode_history(api_kind, json!([result])), expected);
    }
}

#[test]
fn f27_messages_response_reports_stop_sequence() {
    let [message, chat, _] =
        accumulate_streams(&[build_text_event("a"), build_finish_event(StopReason::StopSequence("END".into()))]);
    assert_eq!([&message["stop_reason"], &message["stop_sequence"]], ["stop_sequence", "END"]);
    assert_eq!(chat["choices"][0]["finish_reason"], "stop");
}
