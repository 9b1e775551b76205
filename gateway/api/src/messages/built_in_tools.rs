//! Anthropic's built-in tools that the client runs. Their calls are ordinary `tool_use` blocks, but only Anthropic's
//! models know their inputs, so the gateway supplies a description and a schema.

use serde_json::{Value, json};

use crate::request::build_object_schema;

const BASH_DESCRIPTION: &str = "Run `command` in a persistent, non-interactive bash session, or restart the session.";
const FILE_COMMANDS: &str = "`view` shows a directory, or a file with line numbers. `create` writes `file_text` to a file. \
    `str_replace` replaces `old_str`, which must occur exactly once, with `new_str`. `insert` adds text after `insert_line`.";

/// Returns the description and the input schema of `tool_type`, or `None` if they are unknown.
pub(super) fn find_definition(tool_type: &str) -> Option<(String, Value)> {
    let string = json!({ "type": "string" });
    let describe_editor = |suffix| format!("View and edit text files. {FILE_COMMANDS}{suffix}");
    Some(match tool_type {
        "bash_20241022" | "bash_20250124" => {
            let properties = json!({ "command": string, "restart": { "type": "boolean" } });
            (BASH_DESCRIPTION.into(), build_object_schema(properties, &["command", "restart"]))
        }
        "text_editor_20241022" | "text_editor_20250124" => (
            describe_editor(" The inserted text is `new_str`. `undo_edit` reverts the last edit of a file."),
            build_file_schema(&["undo_edit"], &[]),
        ),
        "text_editor_20250429" => (describe_editor(" The inserted text is `new_str`."), build_file_schema(&[], &[])),
        "text_editor_20250728" => (describe_editor(""), build_file_schema(&[], &["insert_text"])),
        "memory_20250818" => {
            let description = format!(
                "Your memory: files under /memories that persist between conversations. View that directory before you \
                start a task, and record your progress there. {FILE_COMMANDS} `delete` removes `path`, and `rename` moves \
                `old_path` to `new_path`."
            );
            let mut schema = build_file_schema(&["delete", "rename"], &["insert_text", "old_path", "new_path"]);
            schema["required"] = json!(["command"]);
            (description, schema)
        }
        _ => return None,
    })
}

/// Builds the schema of [`FILE_COMMANDS`] with `extra_commands` and the optional `extra_string_fields`.
fn build_file_schema(extra_commands: &[&str], extra_string_fields: &[&str]) -> Value {
    let commands = [&["view", "create", "str_replace", "insert"], extra_commands].concat();
    let mut properties = json!({
        "command": { "type": "string", "enum": commands },
        "view_range": { "type": "array", "items": { "type": "integer" }, "description": "The first and last line, from 1." },
        "insert_line": { "type": "integer", "description": "0 inserts at the start of the file." },
    });
    for field in ["path", "file_text", "old_str", "new_str"].iter().chain(extra_string_fields) {
        properties[field] = json!({ "type": "string" });
    }
    json!({ "type": "object", "properties": properties, "required": ["command", "path"] })
}
