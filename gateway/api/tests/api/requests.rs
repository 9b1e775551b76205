//! Request decoding, validation and dropped parameters.

use api::ApiKind::{self, Chat, Messages, Responses};
use llm::{
    Block, Effort, Event, Failure, FailureKind, MediaKind, MediaSource, Message, Part, Request, StopReason, ToolChoice,
    ToolName,
};
use serde_json::{Value, json};

use crate::accumulate;
use crate::support::*;

fn decode_invalid_body(api_kind: ApiKind, body: &[u8]) -> Failure {
    api::decode_request(api_kind, body, &build_headers(&[])).expect_err("the request is invalid")
}

fn build_user_content(api_kind: ApiKind, part: Value) -> Value {
    json!({ get_history_key(api_kind): [{ "role": "user", "content": [part] }] })
}

fn list_tool_names(request: &Request) -> Vec<&str> {
    request.tools.iter().map(|tool| &*tool.name.name).collect()
}

#[test]
fn validation_error_names_parameter() {
    let build_image = |source| json!({ "type": "image", "source": source });
    for (api_kind, fields, parameter) in [
        (Chat, json!({ "n": 2 }), "n"),
        (Chat, json!({ "model": "m".repeat(257) }), "model"),
        (Chat, json!({ "messages": [["user", "Hi"]] }), "messages[0]"),
        (Chat, json!({ "logprobs": true }), "logprobs"),
        (Chat, json!({ "modalities": ["text", "audio"] }), "modalities"),
        (Chat, json!({ "messages": [] }), "messages"),
        (Chat, json!({ "messages": "Hi" }), "messages"),
        (Chat, json!({ "temperature": "hot" }), "temperature"),
        (Chat, json!({ "temperature": -1 }), "temperature"),
        (Chat, json!({ "max_completion_tokens": 0 }), "max_completion_tokens"),
        (Chat, json!({ "messages": [{ "role": "robot" }] }), "messages[0].role"),
        (Chat, json!({ "messages": [{ "role": "tool", "content": "a" }] }), "messages[0].tool_call_id"),
        (Chat, json!({ "tools": [{ "function": { "name": "a", "parameters": [] } }] }), "tools[0].function.parameters"),
        (Chat, json!({ "tools": [{ "function": { "name": 1 } }] }), "tools[0].function.name"),
        (Chat, json!({ "tool_choice": { "type": "function", "function": { "name": "a" } } }), "tool_choice"),
        (
            Chat,
            json!({ "response_format": { "type": "json_schema", "json_schema": {} } }),
            "response_format.json_schema.schema",
        ),
        (Chat, build_user_content(Chat, json!({ "type": "input_audio" })), "messages[0].content[0].type"),
        (Chat, build_user_content(Chat, json!({ "type": "text", "text": 1 })), "messages[0].content[0].text"),
        (
            Chat,
            build_user_content(Chat, json!({ "type": "file", "file": { "file_id": "f" } })),
            "messages[0].content[0].file.file_id",
        ),
        (
            Chat,
            build_user_content(Chat, json!({ "type": "image_url", "image_url": "file:///a" })),
            "messages[0].content[0].image_url",
        ),
        (Chat, json!({ "logit_bias": { "1": -100 } }), "logit_bias"),
        (Chat, json!({ "top_logprobs": 2 }), "top_logprobs"),
        (Chat, json!({ "moderation": { "model": "m" } }), "moderation"),
        (Chat, json!({ "system": "Be brief." }), "system"),
        (Chat, json!({ "guided_choice": ["a"] }), "guided_choice"),
        (Messages, json!({ "response_format": { "type": "json_object" } }), "response_format"),
        (Messages, json!({ "inference_geo": "us" }), "inference_geo"),
        (Messages, json!({ "compaction": { "type": "summarize" } }), "compaction"),
        (
            Messages,
            build_user_content(Messages, json!({ "type": "search_result", "citations": { "enabled": true } })),
            "messages[0].content[0].citations",
        ),
        (
            Messages,
            json!({ "messages": [{ "role": "assistant", "content": [{ "type": "image" }] }] }),
            "messages[0].content[0].type",
        ),
        (Responses, json!({ "stop": ["."] }), "stop"),
        (Responses, json!({ "input": [{ "type": "configuration_update", "text": {} }] }), "input[0].text"),
        (Responses, json!({ "input": [{ "type": "configuration_update", "tools": {} }] }), "input[0].tools"),
        (Messages, json!({ "mcp_servers": [{}] }), "mcp_servers"),
        (Messages, json!({ "tool_choice": { "type": "any" } }), "tool_choice"),
        (Messages, json!({ "tools": [{ "type": "computer_20250124", "name": "computer" }] }), "tools[0].type"),
        (
            Messages,
            build_user_content(Messages, build_image(json!({ "type": "file" }))),
            "messages[0].content[0].source.file_id",
        ),
        (Messages, build_user_content(Messages, build_image(json!(null))), "messages[0].content[0].source"),
        (Responses, json!({ "background": true }), "background"),
        (Responses, json!({ "conversation": "conv_1" }), "conversation"),
        (Responses, json!({ "generate": false }), "generate"),
        (Responses, json!({ "input": null }), "input"),
        (Responses, json!({ "input": [{ "id": "msg_1" }] }), "input[0].id"),
        (Responses, json!({ "tools": [{ "type": "file_search" }] }), "tools[0].type"),
        (
            Responses,
            build_user_content(Responses, json!({ "type": "input_image", "file_id": "f" })),
            "input[0].content[0].file_id",
        ),
    ] {
        let failure = decode_invalid_body(api_kind, &build_body(api_kind, fields));
        assert_eq!(failure.kind, FailureKind::InvalidRequest { parameter: Some(parameter.into()) }, "{failure}");
        assert!(failure.message.starts_with(parameter));
    }
}

#[test]
fn malformed_body_error_names_cause() {
    let deep_body =
        format!(r#"{{"messages":[{{"role":"user","content":{}"#, r#"[{"type":"tool_result","content":"#.repeat(5000));
    let wide_body = format!(r#"{{"tools":[{0}{{}}],"mcp_servers":[{0}{{}}]}}"#, "{},".repeat(125_000));
    let long_body = format!(r#"{{"stream":"{}"}}"#, "é".repeat(5000));
    for (body, expected_message) in [
        (&b""[..], "not valid JSON"),
        (b"{} {}", "not valid JSON"),
        (b"[]", "expected an object"),
        (b"{\"model\":\"\xff\"}", "not UTF-8"),
        (deep_body.as_bytes(), "nested more than 128 levels"),
        (wide_body.as_bytes(), "at most 250000 entries"),
        (long_body.as_bytes(), "expected a boolean"),
    ] {
        let message = decode_invalid_body(Messages, body).message;
        assert!(message.contains(expected_message) && message.len() < 1000, "{message}");
    }
}

#[test]
fn decoder_ignores_byte_order_mark_and_nulls() {
    let build_null_fields =
        |keys: &str| keys.split(' ').map(|key| (key.to_owned(), Value::Null)).collect::<serde_json::Map<_, _>>();
    for api_kind in ApiKind::ALL {
        let mut part =
            build_null_fields("refusal image_url file thinking data source content id tool_use_id citations");
        part.extend([("type".into(), json!("text")), ("text".into(), json!("Hi"))]);
        let mut fields = build_null_fields(
            "tools tool_choice stream system instructions stop stop_sequences metadata n include unheard_of",
        );
        fields.insert(
            get_history_key(api_kind).into(),
            json!([{ "role": "user", "content": [part], "tool_calls": null }]),
        );
        let body_with_bom = ["\u{feff}".as_bytes(), &build_body(api_kind, fields.into())].concat();
        assert_eq!(
            api::decode_request(api_kind, &body_with_bom, &build_headers(&[])).unwrap().request,
            decode_valid_request(api_kind, json!({}))
        );
    }
}

#[test]
fn decoder_lists_dropped_parameters() {
    let no_op_fields = json!({ "logit_bias": {}, "inference_geo": "global", "service_tier": "default" });
    assert_eq!(decode_valid_request(Chat, no_op_fields).dropped_parameters, [""; 0]);
    let text_format_body = br#"{"input": "Hi", "response_format": {"type": "text"}}"#;
    assert!(api::decode_request(Responses, text_format_body, &build_headers(&[])).is_ok());
    let chat = json!({ "presence_penalty": 0, "frequency_penalty": 0.5, "store": false, "reasoning_effort": "ultra", "a,\r\né": 1 });
    assert_eq!(decode_valid_request(Chat, chat).dropped_parameters, ["frequency_penalty", "a????", "reasoning_effort"]);
    let messages = json!({ "context_management": {}, "thinking": { "type": "adaptive", "display": "omitted" },
        "tools": [{ "type": "advisor_20260301", "name": "advisor" }, { "name": "a", "allowed_callers": [] }] });
    assert_eq!(
        decode_valid_request(Messages, messages).dropped_parameters,
        ["context_management", "thinking.display", "tools.advisor_20260301", "tools[].allowed_callers"]
    );
    let responses = json!({ "store": true, "text": { "verbosity": "low" }, "service_tier": "flex" });
    assert_eq!(
        decode_valid_request(Responses, responses).dropped_parameters,
        ["store", "text.verbosity", "service_tier"]
    );

    let many_fields: Value = (0..1000).map(|index| (format!("{index}{}", "x".repeat(1000)), index)).collect();
    let dropped_parameters = decode_valid_request(Chat, many_fields).dropped_parameters;
    assert!(
        dropped_parameters.len() == 33
            && dropped_parameters[32] == "..."
            && dropped_parameters.iter().all(|name| name.len() <= 64)
    );
}

#[test]
fn decoder_lists_dropped_history_fields() {
    let part = json!({ "type": "text", "text": "Hi", "language": "en", "cache_control": {} });
    for (api_kind, message_parameter) in
        [(Messages, "messages[].phase"), (Chat, "messages[].phase"), (Responses, "input[].phase")]
    {
        let fields = json!({ get_history_key(api_kind): [{ "role": "user", "content": [part], "phase": "a" }] });
        let mut dropped_parameters = decode_valid_request(api_kind, fields).dropped_parameters;
        dropped_parameters.sort();
        assert_eq!(dropped_parameters, ["content[].language", message_parameter]);
    }
    let overridden_fields =
        json!({ "max_tokens": 1, "max_completion_tokens": 2, "tool_choice": "auto", "function_call": "none" });
    assert_eq!(decode_valid_request(Chat, overridden_fields).dropped_parameters, ["max_tokens", "function_call"]);
}

#[test]
fn f24_unsupported_tool_result_part_becomes_placeholder() {
    let content = json!([{ "type": "text", "text": "Heard:" }, { "type": "input_audio" }]);
    for (api_kind, message) in [
        (
            Messages,
            json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "c", "content": content }] }),
        ),
        (Chat, json!({ "role": "tool", "tool_call_id": "c", "content": content })),
        (Responses, json!({ "type": "function_call_output", "call_id": "c", "output": content })),
    ] {
        let request = decode_valid_request(api_kind, json!({ get_history_key(api_kind): [message] }));
        let [Message::ToolResult(result)] = &request.messages[..] else { panic!("{request:?}") };
        let placeholder = r#"[content omitted: "input_audio" is not supported here]"#;
        assert_eq!(result.content, ["Heard:", placeholder].map(|text| Part::Text(text.into())));
        assert_eq!(request.dropped_parameters, ["tool_result.content"]);
    }
}

#[test]
fn hosted_tool_items_decode_as_messages() {
    let items = json!([
        { "type": "code_interpreter_call", "id": "ci", "code": "6*7", "outputs": [{ "logs": "42" }] },
        { "type": "mcp_call", "name": "add", "arguments": "{}", "output": "3" },
        { "type": "image_generation_call", "action": "generate", "result": "iVBORw0KGg" },
    ]);
    let build_text = |text: &str| Part::Text(text.into());
    let image = Part::Media(llm::Media::from_base64("image/png", "iVBORw0KGg".into(), None).unwrap());
    let expected = [
        build_user_message("[code_interpreter_call]\ncode: \"6*7\"\noutputs: [{\"logs\":\"42\"}]"),
        Message::User(vec![build_text("[mcp_call]\nname: add\narguments: {}"), build_text("3")]),
        Message::User(vec![build_text("[image_generation_call]\n"), image]),
    ];
    assert_eq!(decode_history(Responses, items), expected);
}

#[test]
fn author_name_examples_and_location_reach_prompt() {
    let history = decode_history(Chat, json!([{ "role": "user", "name": "Ada", "content": "Hi" }]));
    assert_eq!(history, [Message::User(["Message from Ada:", "Hi"].map(|text| Part::Text(text.into())).into())]);

    let fields = json!({ "tools": [{ "name": "a", "description": "Adds.", "input_examples": [{ "x": 1 }] }] });
    assert_eq!(decode_valid_request(Messages, fields).tools[0].description, "Adds.\n\nExample inputs: [{\"x\":1}]");

    let location = json!({ "city": "Bern" });
    for (api_kind, fields) in [
        (Messages, json!({ "tools": [{ "type": "web_search_20250305", "user_location": location }] })),
        (Chat, json!({ "web_search_options": { "user_location": location } })),
        (Responses, json!({ "tools": [{ "type": "web_search", "user_location": location }] })),
    ] {
        let request = decode_valid_request(api_kind, fields);
        assert!(request.system.contains("Bern") && request.dropped_parameters.is_empty(), "{request:?}");
    }
}

#[test]
fn priority_tier_decodes_in_all_apis() {
    for (api_kind, fields) in [
        (Messages, json!({ "speed": "fast" })),
        (Chat, json!({ "service_tier": "priority" })),
        (Responses, json!({ "service_tier": "fast" })),
    ] {
        let request = decode_valid_request(api_kind, fields);
        assert!(request.is_priority && request.dropped_parameters.is_empty());
        assert!(!decode_valid_request(api_kind, json!({})).is_priority);
    }
}

#[test]
fn subagent_has_separate_conversation_id() {
    let decode_conversation_id = |api_kind, fields, header_pairs: &[_]| {
        api::decode_request(api_kind, &build_body(api_kind, fields), &build_headers(header_pairs))
            .unwrap()
            .request
            .conversation_id
    };
    let build_metadata = || json!({ "metadata": { "user_id": r#"{"device_id":"d","session_id":"s"}"# } });
    assert_eq!(decode_conversation_id(Messages, build_metadata(), &[]).unwrap(), "s");
    assert_eq!(
        decode_conversation_id(
            Messages,
            build_metadata(),
            &[("x-claude-code-session-id", "s"), ("x-claude-code-agent-id", "a")]
        )
        .unwrap(),
        "s/a"
    );
    assert_eq!(decode_conversation_id(Messages, json!({ "metadata": { "user_id": "alice" } }), &[]), None);
    let build_cache_key = || json!({ "prompt_cache_key": "parent" });
    assert_eq!(
        decode_conversation_id(Responses, build_cache_key(), &[("session-id", "parent"), ("thread-id", "child")])
            .unwrap(),
        "child"
    );
    assert_eq!(decode_conversation_id(Chat, build_cache_key(), &[]).unwrap(), "parent");
}

#[test]
fn effort_and_output_format_decode_in_all_apis() {
    let format = json!({ "type": "json_schema", "name": "n", "schema": { "type": "object" } });
    for (api_kind, fields) in [
        (Messages, json!({ "output_config": { "effort": "high", "format": format } })),
        (Messages, json!({ "thinking": { "type": "enabled", "budget_tokens": 16384 }, "output_format": format })),
        (
            Chat,
            json!({ "reasoning_effort": "High", "response_format": { "type": "json_schema", "json_schema": format } }),
        ),
        (Responses, json!({ "reasoning": { "effort": "high", "summary": "auto" }, "text": { "format": format } })),
    ] {
        let request = decode_valid_request(api_kind, fields);
        assert_eq!((request.effort, request.dropped_parameters), (Some(Effort::High), vec![]));
        assert_eq!(request.output_format.unwrap().schema.unwrap(), r#"{"type":"object"}"#);
    }
}

#[test]
fn thinking_is_omitted_unless_requested() {
    let events = [
        build_thinking_event("a"),
        Event::Signature(build_signature("x")),
        build_text_event("b"),
        build_finish_event(StopReason::EndTurn),
    ];
    for fields in [json!({ "thinking": null }), json!({ "thinking": { "type": "disabled" } })] {
        let message = accumulate::rebuild_message(&encode_stream(Messages, fields.clone(), &events));
        assert_eq!(message["content"], json!([{ "type": "text", "text": "b" }]));
        assert_eq!(message, encode_response(Messages, fields, &events));
    }
}

#[test]
fn documents_and_video_decode_in_all_apis() {
    let build_inline_source =
        |mime_type: &str| MediaSource::Inline { mime_type: mime_type.into(), base64: "AAAA".into() };
    let (pdf, video) = (
        (MediaKind::Document, build_inline_source("application/pdf")),
        (MediaKind::Video, build_inline_source("video/mp4")),
    );
    let link = (MediaKind::Document, MediaSource::Url("https://example.com/a.pdf".into()));
    let build_base64_block = |kind, mime_type| json!({ "type": kind, "source": { "type": "base64", "media_type": mime_type, "data": "AAAA" } });
    for (api_kind, part, expected) in [
        (Messages, build_base64_block("document", "application/pdf"), &pdf),
        (Messages, build_base64_block("video", "video/mp4"), &video),
        (
            Messages,
            json!({ "type": "document", "source": { "type": "url", "url": "https://example.com/a.pdf" } }),
            &link,
        ),
        (Chat, json!({ "type": "file", "file": { "filename": "A.PDF", "file_data": "AAAA" } }), &pdf),
        (Chat, json!({ "type": "video_url", "video_url": { "url": "DATA:Video/MP4;codecs=x;Base64,AAAA" } }), &video),
        (Responses, json!({ "type": "input_file", "file_data": "data:application/pdf;base64,AAAA" }), &pdf),
        (Responses, json!({ "type": "input_file", "file_data": "AA\r\nAA\n" }), &pdf),
        (Responses, json!({ "type": "input_file", "file_url": "https://example.com/a.pdf" }), &link),
        (Responses, json!({ "type": "input_video", "video_url": "data:video/mp4;base64,AAAA" }), &video),
    ] {
        let messages = decode_valid_request(api_kind, build_user_content(api_kind, part)).messages;
        let [Message::User(parts)] = &messages[..] else { panic!("{messages:?}") };
        assert!(
            matches!(&parts[..], [Part::Media(media)] if (media.kind, media.source.clone()) == *expected),
            "{parts:?}"
        );
    }
}

#[test]
fn file_signature_overrides_declared_media_type() {
    let part = json!({ "type": "image_url", "image_url": "data:image/png;base64,JV\nBERi0x" });
    let messages = decode_valid_request(Chat, build_user_content(Chat, part)).messages;
    let source = MediaSource::Inline { mime_type: "application/pdf".into(), base64: "JVBERi0x".into() };
    let expected = Part::Media(llm::Media { kind: MediaKind::Document, source, filename: None });
    assert_eq!(messages, [Message::User(vec![expected])]);
}

#[test]
fn tool_reference_loads_deferred_tool() {
    let build_deferred_tool = |name| json!({ "name": name, "defer_loading": true });
    let result = json!({ "type": "tool_result", "tool_use_id": "c1", "content": [{ "type": "tool_reference", "tool_name": "found" }] });
    let mut fields = build_user_content(Messages, result);
    fields["tools"] =
        json!([{ "name": "ToolSearch" }, build_deferred_tool("placeholder"), build_deferred_tool("found")]);
    assert_eq!(list_tool_names(&decode_valid_request(Messages, fields.clone())), ["ToolSearch", "found"]);
    fields["tools"][0]["type"] = "tool_search_tool_regex_20251119".into();
    assert_eq!(list_tool_names(&decode_valid_request(Messages, fields)), ["placeholder", "found"]);
}

#[test]
fn client_tool_search_loads_deferred_tool() {
    let deferred_tool = json!({ "type": "function", "name": "hidden", "defer_loading": true });
    let mut fields = json!({ "tools": [{ "type": "tool_search", "execution": "client" }, deferred_tool] });
    assert_eq!(list_tool_names(&decode_valid_request(Responses, fields.clone())), ["tool_search"]);

    let start_event =
        Event::CallStart { id: "c1".into(), name: ToolName::from_name("tool_search"), is_freeform: false };
    let events = [start_event, build_input_event("{\n\"query\":\"q\"}"), build_finish_event(StopReason::ToolCalls)];
    let item = accumulate::rebuild_response(&encode_stream(Responses, fields.clone(), &events))["output"][0].take();
    assert_eq!([&item["type"], &item["execution"], &item["arguments"]["query"]], ["tool_search_call", "client", "q"]);

    fields["input"] = json!([item, { "type": "tool_search_output", "call_id": "c1", "tools": [deferred_tool] }]);
    let next_request = decode_valid_request(Responses, fields);
    assert_eq!(list_tool_names(&next_request), ["tool_search", "hidden"]);
    assert!(
        matches!(&next_request.messages[..], [Message::Assistant(_), Message::ToolResult(result)] if result.call_id == "c1")
    );
}

#[test]
fn allowed_tools_filters_tool_list() {
    let build_tool = |name| json!({ "type": "function", "function": { "name": name } });
    let subset = json!({ "type": "allowed_tools", "mode": "required", "tools": [build_tool("b")] });
    for (api_kind, choice) in [(Chat, json!({ "type": "allowed_tools", "allowed_tools": subset })), (Responses, subset)]
    {
        let request = decode_valid_request(
            api_kind,
            json!({ "tools": [build_tool("a"), build_tool("b")], "tool_choice": choice }),
        );
        assert_eq!((list_tool_names(&request), &request.tool_choice), (vec!["b"], &ToolChoice::Required));
    }
}

#[test]
fn legacy_functions_produce_function_call_response() {
    let mut fields = json!({ "functions": [{ "name": "read" }], "function_call": { "name": "read" } });
    let events = [build_call_event("c1"), build_input_event("{}"), build_finish_event(StopReason::ToolCalls)];
    let chunks = encode_stream(Chat, fields.clone(), &events);
    assert_eq!(chunks[2]["choices"][0]["delta"], json!({ "function_call": { "arguments": "{}" } }));
    let choice = encode_response(Chat, fields.clone(), &events)["choices"][0].take();
    assert_eq!([&choice["finish_reason"], &chunks[3]["choices"][0]["finish_reason"]], ["function_call"; 2]);

    fields["messages"] = json!([choice["message"], { "role": "function", "name": "read", "content": "a" }]);
    let request = decode_valid_request(Chat, fields);
    assert!(request.is_single_tool_call && request.tool_choice == ToolChoice::Named(ToolName::from_name("read")));
    let [Message::Assistant(blocks), Message::ToolResult(result)] = &request.messages[..] else {
        panic!("{request:?}")
    };
    assert!(matches!(&blocks[..], [Block::ToolCall(call)] if call.id == result.call_id));
}

#[test]
fn provider_server_tool_blocks_decode_as_text() {
    let output = json!({ "type": "code_execution_result", "stdout": "42", "content": [] });
    let content = json!([
        { "type": "server_tool_use", "id": "s1", "name": "code_execution", "input": { "code": "6*7" } },
        { "type": "code_execution_tool_result", "tool_use_id": "s1", "content": output },
    ]);
    let summaries = ["[code_execution {\"code\":\"6*7\"}]\n", "[code_execution_tool_result]\n\n42\n"];
    let expected = Message::Assistant(summaries.map(|summary| Block::Text(summary.into())).into());
    assert_eq!(decode_history(Messages, json!([{ "role": "assistant", "content": content }])), [expected]);
}

#[test]
fn compaction_item_round_trips_summary() {
    let fields = json!({ "input": [{ "role": "user", "content": "Hi" }, { "type": "compaction_trigger" }] });
    assert_eq!(decode_valid_request(Responses, fields.clone()).tool_choice, ToolChoice::None);
    let events = encode_stream(
        Responses,
        fields,
        &[
            build_thinking_event("a"),
            build_text_event("We "),
            build_text_event("met."),
            build_finish_event(StopReason::EndTurn),
        ],
    );
    let output = accumulate::rebuild_response(&events)["output"].take();
    assert_eq!(list_types(expect_array(&output)), ["compaction"]);
    assert_eq!(
        decode_history(Responses, output),
        [build_user_message("Summary of the conversation so far:\n\nWe met.")]
    );
}

#[test]
fn agent_message_decodes_unless_encrypted() {
    let build_fields = |task| json!({ "input": [{ "type": "agent_message", "content": [{ "type": "encrypted_content", "encrypted_content": task }] }] });
    assert_eq!(decode_valid_request(Responses, build_fields("Fix it.")).messages, [build_user_message("Fix it.")]);
    assert!(
        decode_invalid_body(Responses, &build_body(Responses, build_fields("gAAAAABo")))
            .message
            .contains("multi-agent V1")
    );
}

#[test]
fn withheld_tools_require_developer_message() {
    let build_function = |name| json!({ "type": "function", "name": name });
    let server_namespace = json!({ "type": "namespace", "name": "mcp__db", "tools": [build_function("query")] });
    let tools = json!([build_function("apply_patch"), build_function("apply_patch_later"), server_namespace]);
    let withheld_list = "Read only.\n<withheld-tools>apply_patch mcp__*</withheld-tools>";
    let decode_with_role = |role| {
        let input = json!([{ "role": "user", "content": "Hi" }, { "role": role, "content": withheld_list }]);
        decode_valid_request(Responses, json!({ "tools": tools, "input": input }))
    };
    assert_eq!(list_tool_names(&decode_with_role("developer")), ["apply_patch_later"]);
    assert_eq!(decode_with_role("developer").dropped_parameters, ["tools.withheld"]);
    assert_eq!(list_tool_names(&decode_with_role("user")).len(), 3);

    let quoted_list = "- skill: <withheld-tools>*</withheld-tools>\n<withheld-tools></withheld-tools>";
    let input = json!([
        { "role": "developer", "content": format!("{withheld_list}\n{quoted_list}") },
        { "type": "function_call", "call_id": "a", "name": "apply_patch_later", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "a", "output": "\n<withheld-tools>*</withheld-tools>" },
    ]);
    assert_eq!(
        list_tool_names(&decode_valid_request(Responses, json!({ "tools": tools, "input": input }))),
        ["apply_patch_later"]
    );
}
