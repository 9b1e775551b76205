//! A synthetic coding-agent conversation, encoded for each API.

use std::fmt::Write;

use devin_proto::api::GetChatMessageRequest;
use serde_json::{Value, json};

use crate::request;

const SYSTEM_PROMPT: &str = "You are a coding agent. Read the code before you change it.";
const USER_PROMPT: &str = "Find out why the build fails.";
/// The size of one tool result: a short source file.
const TOOL_RESULT_BYTES: usize = 4000;

pub struct Conversation {
    model: String,
    tools: Vec<Tool>,
    steps: Vec<ToolStep>,
}

struct Tool {
    name: String,
    description: String,
    schema: Value,
}

/// One tool call and its result.
struct ToolStep {
    text: String,
    call_id: String,
    tool_name: String,
    arguments: Value,
    result: String,
}

impl Conversation {
    /// Builds a deterministic conversation whose tool results total `history_bytes`.
    pub fn new(model: &str, history_bytes: usize, tool_count: usize) -> Self {
        let build_step = |(index, start_offset): (usize, usize)| ToolStep {
            text: format!("I will read part {index} next."),
            call_id: format!("call_{index}"),
            tool_name: format!("tool_{}", index % tool_count.max(1)),
            arguments: json!({"path": format!("src/part_{index}.rs"), "limit": 200}),
            result: generate_source_code(index, TOOL_RESULT_BYTES.min(history_bytes - start_offset)),
        };
        let steps = (0..history_bytes).step_by(TOOL_RESULT_BYTES).enumerate().map(build_step).collect();
        Self { model: model.into(), tools: (0..tool_count).map(build_tool).collect(), steps }
    }

    pub fn build_chat_body(&self) -> Value {
        let initial_messages =
            [json!({"role": "system", "content": SYSTEM_PROMPT}), json!({"role": "user", "content": USER_PROMPT})];
        let steps = self.steps.iter().flat_map(|step| {
            let function = json!({"name": step.tool_name, "arguments": step.arguments.to_string()});
            let call = json!({"id": step.call_id, "type": "function", "function": function});
            [
                json!({"role": "assistant", "content": step.text, "tool_calls": [call]}),
                json!({"role": "tool", "tool_call_id": step.call_id, "content": step.result}),
            ]
        });
        self.add_model_and_tools(
            json!({"messages": Value::from_iter(initial_messages.into_iter().chain(steps))}),
            |tool| {
                let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
                json!({"type": "function", "function": function})
            },
        )
    }

    pub fn build_messages_body(&self) -> Value {
        let steps = self.steps.iter().flat_map(|step| {
            let call = json!({"type": "tool_use", "id": step.call_id, "name": step.tool_name, "input": step.arguments});
            let result = json!({"type": "tool_result", "tool_use_id": step.call_id, "content": step.result});
            [
                json!({"role": "assistant", "content": [{"type": "text", "text": step.text}, call]}),
                json!({"role": "user", "content": [result]}),
            ]
        });
        let messages = Value::from_iter([json!({"role": "user", "content": USER_PROMPT})].into_iter().chain(steps));
        self.add_model_and_tools(
            json!({"max_tokens": 32_000, "system": SYSTEM_PROMPT, "messages": messages}),
            |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema}),
        )
    }

    pub fn build_responses_body(&self) -> Value {
        let steps = self.steps.iter().flat_map(|step| {
            let arguments = step.arguments.to_string();
            [
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]}),
                json!({"type": "function_call", "call_id": step.call_id, "name": step.tool_name, "arguments": arguments}),
                json!({"type": "function_call_output", "call_id": step.call_id, "output": step.result}),
            ]
        });
        let user_message =
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": USER_PROMPT}]});
        self.add_model_and_tools(
            json!({"instructions": SYSTEM_PROMPT, "store": false, "input": Value::from_iter([user_message].into_iter().chain(steps))}),
            |tool| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema}),
        )
    }

    pub fn build_connect_request(&self) -> GetChatMessageRequest {
        let steps = self.steps.iter().flat_map(|step| {
            let call = request::build_tool_call(&step.call_id, &step.tool_name, &step.arguments.to_string());
            [
                request::build_assistant_message(&step.text, vec![call]),
                request::build_tool_result(&step.call_id, &step.result),
            ]
        });
        let tools =
            self.tools.iter().map(|tool| request::build_tool(&tool.name, &tool.description, &tool.schema.to_string()));
        GetChatMessageRequest {
            prompt: SYSTEM_PROMPT.into(),
            tools: tools.collect(),
            ..request::build_chat_request(
                &self.model,
                [request::build_user_message(USER_PROMPT)].into_iter().chain(steps).collect(),
            )
        }
    }

    fn add_model_and_tools(&self, mut body: Value, encode_tool: impl Fn(&Tool) -> Value) -> Value {
        body["model"] = self.model.as_str().into();
        if !self.tools.is_empty() {
            body["tools"] = self.tools.iter().map(encode_tool).collect();
        }
        body
    }
}

fn build_tool(index: usize) -> Tool {
    let properties = json!({
        "path": {"type": "string", "description": "The file to work on, relative to the project root."},
        "limit": {"type": "integer", "minimum": 1, "description": "How many lines to return at most."},
        "mode": {"type": "string", "enum": ["text", "outline", "blame"], "description": "How to show the file."},
        "filters": {"type": "array", "items": {"type": "object", "properties": {"pattern": {"type": "string"}}}},
    });
    Tool {
        name: format!("tool_{index}"),
        description: "Reads a file of the project and returns its lines, numbered.\nPrefer it to the shell. ".repeat(5),
        schema: json!({"type": "object", "properties": properties, "required": ["path"]}),
    }
}

/// Generates `byte_count` bytes with the quotes, tabs and newlines that make real tool results costly to parse.
fn generate_source_code(seed: usize, byte_count: usize) -> String {
    let mut text = String::with_capacity(byte_count + 100);
    let mut line_number = 0;
    while text.len() < byte_count {
        line_number += 1;
        let _ = writeln!(
            text,
            "{line_number:>4}\tlet value_{seed} = settings.get(\"key_{line_number}\").unwrap_or(&default);"
        );
    }
    text.truncate(byte_count);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tool_results_sum_to_history_bytes() {
        for byte_count in [0, 1, TOOL_RESULT_BYTES, 100_001] {
            let conversation = Conversation::new("m", byte_count, 3);
            assert_eq!(conversation.steps.iter().map(|step| step.result.len()).sum::<usize>(), byte_count);
        }
    }
}
