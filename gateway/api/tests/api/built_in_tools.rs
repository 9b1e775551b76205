//! The providers' built-in tools: translated if the client runs them, and otherwise rejected.

use api::ApiKind::{Chat, Messages, Responses};
use llm::{Answer, Event, FailureKind, Message, Part, StopReason, ToolChoice, ToolInput, ToolName};
use serde_json::json;

use crate::accumulate;
use crate::support::*;

#[test]
fn responses_built_in_call_round_trips() {
    for (tool_type, call_type, arguments) in [
        ("apply_patch", "apply_patch_call", json!({ "operation": { "type": "delete_file", "path": "a" } })),
        ("shell", "shell_call", json!({ "action": { "commands": ["ls"] } })),
        ("local_shell", "local_shell_call", json!({ "action": { "type": "exec", "command": ["ls"], "env": {} } })),
        ("computer", "computer_call", json!({ "actions": [{ "type": "wait" }] })),
        ("computer_use_preview", "computer_call", json!({ "action": { "type": "wait" } })),
    ] {
        let name = ToolName::from_name(tool_type);
        let fields = json!({ "tools": [{ "type": tool_type }], "tool_choice": { "type": tool_type } });
        let request = decode_valid_request(Responses, fields.clone());
        assert_eq!((&request.tools[0].name, request.tool_choice), (&name, ToolChoice::Named(name.clone())));

        let build_events = |input: String| {
            let start_event = Event::CallStart { id: "c1".into(), name: name.clone(), is_freeform: false };
            [start_event, Event::CallInput(input), build_finish_event(StopReason::ToolCalls)]
        };
        // Line breaks in the arguments must not split an event.
        let events = build_events(format!("{arguments:#}"));
        let response = accumulate::rebuild_response(&encode_stream(Responses, fields.clone(), &events));
        assert_eq!(response, encode_response(Responses, fields, &events));
        assert_eq!(list_types(expect_array(&response["output"])), [call_type]);
        let expected = Message::Assistant(Answer::from_iter(build_events(arguments.to_string())).blocks);
        assert_eq!(decode_history(Responses, response["output"].clone()), [expected]);
    }
}

#[test]
fn responses_built_in_output_becomes_tool_result() {
    let command_output = json!({ "stdout": "a", "stderr": "", "outcome": { "type": "timeout" } });
    let screenshot = json!({ "type": "computer_screenshot", "image_url": "data:image/png;base64,AAAA" });
    let build_text = |text: &str| Part::Text(text.into());
    for (item, expected_content, is_error) in [
        (
            json!({ "type": "apply_patch_call_output", "call_id": "c", "status": "failed", "output": "No file" }),
            vec![build_text("The patch failed."), build_text("No file")],
            true,
        ),
        (
            json!({ "type": "shell_call_output", "call_id": "c", "output": [command_output] }),
            vec![build_text("stdout: \"a\"\nstderr: \"\"\noutcome: {\"type\":\"timeout\"}")],
            false,
        ),
        (json!({ "type": "local_shell_call_output", "id": "c", "output": "a" }), vec![build_text("a")], false),
        (
            json!({ "type": "computer_call_output", "call_id": "c", "output": screenshot }),
            vec![Part::Media(llm::Media::from_base64("image/png", "AAAA".into(), None).unwrap())],
            false,
        ),
    ] {
        let expected = llm::ToolResult { call_id: "c".into(), content: expected_content, is_error };
        assert_eq!(decode_history(Responses, json!([item])), [Message::ToolResult(expected)]);
    }
}

#[test]
fn function_with_built_in_name_stays_function_call() {
    let start_event = Event::CallStart { id: "c1".into(), name: ToolName::from_name("shell"), is_freeform: false };
    let events = [start_event, build_input_event("{}"), build_finish_event(StopReason::ToolCalls)];
    let response = encode_response(Responses, json!({ "tools": [{ "type": "function", "name": "shell" }] }), &events);
    assert_eq!(response["output"][0]["type"], "function_call");
}

#[test]
fn messages_built_in_tool_schema_depends_on_version() {
    for (tool_type, present_word, absent_word) in [
        ("bash_20250124", "restart", "path"),
        ("text_editor_20250124", "undo_edit", "insert_text"),
        ("text_editor_20250728", "insert_text", "undo_edit"),
        ("memory_20250818", "new_path", "undo_edit"),
    ] {
        let request = decode_valid_request(Messages, json!({ "tools": [{ "type": tool_type, "name": "a" }] }));
        let ToolInput::Schema(schema) = &request.tools[0].input else { panic!("{request:?}") };
        assert!(schema.contains(present_word) && !schema.contains(absent_word), "{schema}");
    }
}

#[test]
fn unavailable_tool_is_rejected_by_name() {
    let container_shell = json!({ "type": "shell", "environment": { "type": "container_auto" } });
    for (api_kind, tools, parameter, expected_word) in [
        (Responses, json!([{ "type": "code_interpreter" }]), "tools[0].type", "code_interpreter"),
        (Responses, json!([{ "type": "image_generation" }]), "tools[0].type", "image_generation"),
        (Responses, json!([container_shell]), "tools[0].environment", "container"),
        (Responses, json!([{ "type": "shell" }, { "type": "function", "name": "shell" }]), "tools", "shell"),
        (Chat, json!([{ "type": "apply_patch" }]), "tools", "apply_patch"),
        (Messages, json!([{ "type": "web_fetch_20250910", "name": "web_fetch" }]), "tools[0].type", "web_fetch"),
        (Messages, json!([{ "type": "bash_20990101", "name": "bash" }]), "tools[0].type", "bash_20990101"),
    ] {
        let failure = decode_fields(api_kind, json!({ "tools": tools })).unwrap_err();
        assert_eq!(failure.kind, FailureKind::InvalidRequest { parameter: Some(parameter.into()) });
        assert!(failure.message.contains(expected_word), "{failure}");
    }
}
