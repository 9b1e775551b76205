//! Decoding of the constraints that an answer is validated against.

use api::ApiKind::{Chat, Messages, Responses};
use llm::ToolName;
use serde_json::json;

use crate::support::*;

#[test]
fn only_guaranteed_output_format_is_validated() {
    let build_format = |is_strict| json!({ "type": "json_schema", "schema": {}, "strict": is_strict });
    for (api_kind, fields, expected) in [
        (Messages, json!({ "output_config": { "format": { "type": "json_schema", "schema": {} } } }), true),
        (Chat, json!({ "response_format": { "type": "json_object" } }), true),
        (Responses, json!({ "text": { "format": build_format(true) } }), true),
        (Responses, json!({ "text": { "format": build_format(false) } }), false),
    ] {
        assert_eq!(decode_valid_request(api_kind, fields).output_format.unwrap().is_validated, expected);
    }
}

#[test]
fn only_strict_tool_and_regex_grammar_are_validated() {
    let build_custom_tool =
        |syntax| json!({ "type": "custom", "name": syntax, "format": { "syntax": syntax, "definition": "a" } });
    let tools = json!([{ "name": "a", "strict": true }, { "name": "b" }, build_custom_tool("regex"), build_custom_tool("lark")]);
    let request = decode_valid_request(Responses, json!({ "tools": tools }));
    assert_eq!(request.tools.iter().map(|tool| tool.is_validated).collect::<Vec<_>>(), [true, false, true, false]);
}

#[test]
fn withheld_deferred_and_disallowed_tools_are_excluded() {
    let fields = json!({
        "instructions": "<withheld-tools>withheld*</withheld-tools>",
        "tools": [
            { "type": "tool_search", "execution": "client" },
            { "name": "withheld" },
            { "name": "withheld_deferred", "defer_loading": true },
            { "name": "disallowed" },
        ],
        "tool_choice": { "type": "allowed_tools", "mode": "auto", "tools": [{ "type": "tool_search" }] },
    });
    let expected = ["withheld", "withheld_deferred", "disallowed"].map(ToolName::from_name);
    assert_eq!(decode_valid_request(Responses, fields).excluded_tools, expected);
}
