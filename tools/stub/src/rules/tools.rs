//! Rules on tool definitions and the tool choice.

use devin_proto::api::GetChatMessageRequest;
use devin_proto::chat::ChatToolDefinition;
use devin_proto::chat::chat_tool_choice::Choice;
use serde_json::{Map, Value};

use super::{RuleResult, RuleSet, Violation, quote_for_log};
use crate::{KnownError, Model, ModelFamily};

/// Keywords whose value maps user-defined names to schemas.
const SCHEMA_MAP_KEYWORDS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// Keywords whose value is an instance, in which `$ref` and `type` are not keywords.
const INSTANCE_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];

pub(super) fn check_definitions(rules: RuleSet, tools: &[ChatToolDefinition], model: &Model) -> RuleResult {
    for tool in tools {
        let format_reason = |description: &str| format!("tool {} {description}", quote_for_log(&tool.name));
        if !is_valid_name(&tool.name) {
            rules.enforce_rule(Violation::from_invalid_argument(
                24,
                format_reason("has a name outside [A-Za-z0-9_-]"),
            ))?;
        }
        if tool.is_custom_tool() {
            rules.enforce_rule(Violation::from_provider_error(29, format_reason("is declared with is_custom_tool")))?;
            continue;
        }
        let Ok(schema) = serde_json::from_str::<Value>(&tool.json_schema_string) else {
            rules.enforce_rule(Violation::from_provider_error(
                26,
                format_reason("has a json_schema_string that is not JSON"),
            ))?;
            continue;
        };
        if has_subschema(&schema, &|schema| schema.get("$ref").and_then(Value::as_str).is_some_and(is_local_reference))
        {
            rules
                .enforce_rule(Violation::from_invalid_argument(27, format_reason("has a local $ref in its schema")))?;
        }
        if schema.as_object().is_some_and(is_bare_property_map) {
            rules.enforce_rule(Violation::from_invalid_argument(
                27,
                format_reason("has a bare map of properties as its schema"),
            ))?;
        }
        if model.family == ModelFamily::Gemini
            && has_subschema(&schema, &|schema| schema.get("type").is_some_and(Value::is_array))
        {
            rules.enforce_rule(Violation::from_invalid_argument(
                28,
                format_reason("gives a type as an array, which Gemini rejects"),
            ))?;
        }
        if model.family == ModelFamily::Gemini && has_subschema(&schema, &lacks_items_or_type) {
            let reason = format_reason("has an array without one items schema, or properties or enum without type");
            rules.enforce_rule(Violation::new(62, KnownError::E14, reason))?;
        }
    }
    Ok(())
}

pub(super) fn is_valid_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn lacks_items_or_type(schema: &Map<String, Value>) -> bool {
    match schema.get("type") {
        Some(type_name) => type_name == "array" && !schema.get("items").is_some_and(Value::is_object),
        None => schema.contains_key("properties") || schema.contains_key("enum"),
    }
}

fn is_local_reference(reference: &str) -> bool {
    reference.starts_with('#')
}

fn is_bare_property_map(schema: &Map<String, Value>) -> bool {
    !schema.is_empty() && !schema.contains_key("properties") && schema.values().all(Value::is_object)
}

fn has_subschema(schema: &Value, predicate: &dyn Fn(&Map<String, Value>) -> bool) -> bool {
    let has_nested_match = |(keyword, value): (&String, &Value)| match value {
        _ if INSTANCE_KEYWORDS.contains(&keyword.as_str()) => false,
        Value::Object(schemas_by_name) if SCHEMA_MAP_KEYWORDS.contains(&keyword.as_str()) => {
            schemas_by_name.values().any(|schema| has_subschema(schema, predicate))
        }
        _ => has_subschema(value, predicate),
    };
    match schema {
        Value::Object(keywords) => predicate(keywords) || keywords.iter().any(has_nested_match),
        Value::Array(schemas) => schemas.iter().any(|schema| has_subschema(schema, predicate)),
        _ => false,
    }
}

pub(super) fn check_choice(rules: RuleSet, request: &GetChatMessageRequest, model: &Model) -> RuleResult {
    let Some(choice) = request.tool_choice.as_ref().and_then(|choice| choice.choice.as_ref()) else { return Ok(()) };
    match choice {
        Choice::OptionName(option) => match option.as_str() {
            "" | "auto" | "none" => return Ok(()),
            "required" => {}
            option_name => {
                let reason = format!("option_name is {}, not auto, none or required", quote_for_log(option_name));
                return rules.enforce_rule(Violation::from_invalid_argument(31, reason));
            }
        },
        Choice::ToolName(name) if request.tools.iter().any(|tool| tool.name == *name) => {}
        Choice::ToolName(name) => {
            rules.enforce_rule(
                Violation::from_invalid_argument(
                    32,
                    format!("the chosen tool {} is not declared", quote_for_log(name)),
                )
                .with_preceding_frames(),
            )?;
        }
    }
    if model.uid == "swe-1-7" {
        rules.enforce_rule(Violation::from_invalid_argument(34, "swe-1-7 does not support a forced tool_choice"))?;
    }
    Ok(())
}
