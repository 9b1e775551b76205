//! The default response to a chat that no scripted turn matches.

use devin_proto::api::GetChatMessageRequest;
use devin_proto::chat::ChatToolDefinition;
use devin_proto::chat::chat_tool_choice::Choice;
use devin_proto::common::StopReason;
use serde_json::{Map, Value, json};

use crate::usage::estimate_tokens;
use crate::{ModelFamily, Turn, Usage};

/// The thinking of the normal answer.
pub const THINKING: &str = "Nothing is scripted for this request, so a short greeting will do.";
/// The text of the normal answer.
pub const ANSWER: &str = "Hello from upstreamstub! No model was called, but these words came the way Devin's do.";

/// Bounds generated arguments regardless of the schema's `minLength` and `minItems`.
const MAX_EXAMPLE_LENGTH: u64 = 256;
const MAX_EXAMPLE_VALUE_COUNT: usize = 10_000;

/// Builds a turn of thinking if `is_thinking`, followed by the text or by the call that `tool_choice` forces.
pub(crate) fn build_normal_turn(request: &GetChatMessageRequest, family: ModelFamily, is_thinking: bool) -> Turn {
    let turn = match family {
        _ if !is_thinking => Turn::new(),
        ModelFamily::Swe | ModelFamily::Gpt | ModelFamily::Gemini => Turn::new().thinking(THINKING),
        ModelFamily::Claude | ModelFamily::Glm => THINKING.split_inclusive(' ').fold(Turn::new(), Turn::thinking),
    };
    match find_forced_tool(request) {
        Some(tool) => turn.call(&tool.name, generate_arguments(&tool.json_schema_string)),
        None => ANSWER.split_inclusive(' ').fold(turn, Turn::text),
    }
}

/// Truncates `turn` at the step that exceeds `max_tokens`, and reports exactly `max_tokens` as output (R45).
pub(crate) fn truncate_to_max_tokens(mut turn: Turn, max_tokens: u64, prompt_usage: Usage) -> Turn {
    let mut output_bytes = 0;
    let overflow_index = turn.steps.iter().position(|step| {
        output_bytes += step.count_output_bytes();
        estimate_tokens(output_bytes) > max_tokens
    });
    let Some(overflow_index) = overflow_index else { return turn };
    turn.steps.truncate(overflow_index.max(1));
    turn.stop(StopReason::MaxTokens).usage(Usage { output: max_tokens, ..prompt_usage })
}

fn find_forced_tool(request: &GetChatMessageRequest) -> Option<&ChatToolDefinition> {
    match request.tool_choice.as_ref()?.choice.as_ref()? {
        Choice::OptionName(option) => request.tools.first().filter(|_| option == "required"),
        Choice::ToolName(name) => request.tools.iter().find(|tool| tool.name == *name),
    }
}

fn generate_arguments(schema: &str) -> Value {
    let example = ExampleGenerator { remaining_values: MAX_EXAMPLE_VALUE_COUNT }
        .generate_value(&serde_json::from_str(schema).unwrap_or_default());
    if example.is_object() { example } else { json!({}) }
}

struct ExampleGenerator {
    remaining_values: usize,
}

impl ExampleGenerator {
    /// Generates a minimal value that satisfies `schema`. Ignores `pattern` and `format`.
    fn generate_value(&mut self, schema: &Value) -> Value {
        let Some(remaining_values) = self.remaining_values.checked_sub(1) else { return Value::Null };
        self.remaining_values = remaining_values;
        if let Some(fixed_value) = schema.get("const").or_else(|| schema["enum"].get(0)) {
            return fixed_value.clone();
        }
        let alternative = schema["anyOf"].get(0).or_else(|| schema["oneOf"].get(0));
        let subschemas: Vec<_> = alternative.into_iter().chain(iter_array(&schema["allOf"])).collect();
        let read_minimum = |keyword: &str| schema[keyword].as_u64().unwrap_or(0).min(MAX_EXAMPLE_LENGTH) as usize;
        match (schema["type"].as_str().or_else(|| schema["type"][0].as_str()), subschemas.as_slice()) {
            (Some("integer" | "number"), _) => generate_number(schema),
            (Some("boolean"), _) => json!(true),
            (Some("null"), _) => Value::Null,
            (Some("array"), _) => {
                (0..read_minimum("minItems")).map(|_| self.generate_value(&schema["items"])).collect()
            }
            (Some("object"), _) => self.generate_object(schema, &subschemas),
            (None, _) if schema["properties"].is_object() => self.generate_object(schema, &subschemas),
            (None, [subschema]) => self.generate_value(subschema),
            (None, [_, ..]) => self.generate_object(schema, &subschemas),
            _ => {
                let length = read_minimum("minLength")
                    .max(4)
                    .min(schema["maxLength"].as_u64().unwrap_or(MAX_EXAMPLE_LENGTH) as usize);
                "stub".chars().cycle().take(length).collect::<String>().into()
            }
        }
    }

    /// Generates an object with the required keys of `schema` and of its `subschemas`.
    fn generate_object(&mut self, schema: &Value, subschemas: &[&Value]) -> Value {
        let mut object = Map::new();
        for subschema in [schema].iter().chain(subschemas) {
            for key in iter_array(&subschema["required"]).filter_map(Value::as_str) {
                let property = subschema["properties"].get(key).unwrap_or(&schema["properties"][key]);
                object.insert(key.to_owned(), self.generate_value(property));
            }
        }
        object.into()
    }
}

fn iter_array(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns the integer nearest to 1 within the bounds of `schema`.
fn generate_number(schema: &Value) -> Value {
    let read_bound = |keyword: &str| schema[keyword].as_f64();
    let minimum =
        read_bound("minimum").map(f64::ceil).or(read_bound("exclusiveMinimum").map(|minimum| minimum.floor() + 1.0));
    let maximum =
        read_bound("maximum").map(f64::floor).or(read_bound("exclusiveMaximum").map(|maximum| maximum.ceil() - 1.0));
    json!(1f64.max(minimum.unwrap_or(f64::MIN)).min(maximum.unwrap_or(f64::MAX)) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_arguments_match_required_keys_and_types() {
        let schema = json!({
            "type": "object",
            "required": ["path", "mode", "line", "tags", "owner", "note"],
            "properties": {
                "path": { "type": "string", "minLength": 6 },
                "mode": { "enum": ["read", "write"] },
                "line": { "type": "integer", "exclusiveMinimum": 9 },
                "tags": { "type": "array", "minItems": 1, "items": { "type": ["boolean", "null"] } },
                "owner": { "allOf": [{ "required": ["a"] }, { "required": ["b"], "properties": { "b": { "const": 2 } } }] },
                "note": { "anyOf": [{ "type": "number", "maximum": -0.5 }, { "type": "null" }] },
                "optional": { "type": "string" },
            },
        });
        let expected = json!({
            "path": "stubst", "mode": "read", "line": 10, "tags": [true], "owner": { "a": "stub", "b": 2 }, "note": -1,
        });
        assert_eq!(generate_arguments(&schema.to_string()), expected);
        assert_eq!(generate_arguments("not JSON"), json!({}));
    }

    #[test]
    fn generator_bounds_nested_min_items() {
        let list = (0..8).fold(json!({}), |items, _| json!({ "type": "array", "minItems": 1000, "items": items }));
        let schema = json!({ "properties": { "list": list }, "required": ["list"] });
        assert!(generate_arguments(&schema.to_string()).to_string().len() < 200_000);
    }
}
