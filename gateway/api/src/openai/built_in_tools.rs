//! OpenAI's built-in tools that the client runs. Only OpenAI's models know their inputs, so each becomes a function
//! whose single argument is the corresponding field of the tool's call item.

use llm::{Tool, ToolInput, ToolName};
use serde_json::{Value, json};

use crate::request::build_object_schema;

#[derive(Debug)]
pub(crate) struct BuiltInTool {
    /// The tool's type, and the name that the model sees.
    pub name: &'static str,
    pub call_type: &'static str,
    pub item_id_prefix: &'static str,
    /// The field of the call item that contains the input.
    pub input_field: &'static str,
    description: &'static str,
    build_input_schema: fn() -> Value,
}

pub(crate) const COMPUTER_CALL_TYPE: &str = "computer_call";

pub(crate) static BUILT_IN_TOOLS: [BuiltInTool; 5] = [
    BuiltInTool {
        name: "apply_patch",
        call_type: "apply_patch_call",
        item_id_prefix: "apc",
        input_field: "operation",
        description: "Create, update or delete one file. `path` is relative to the workspace. To create a file, `diff` \
            is its content with `+` before every line. To update a file, `diff` is a list of hunks without file headers \
            or line numbers. A hunk starts with the line `@@`, and each of its lines starts with a space (context), `-` \
            (removed) or `+` (added). Include three lines of context around each change.",
        build_input_schema: build_patch_schema,
    },
    BuiltInTool {
        name: "shell",
        call_type: "shell_call",
        item_id_prefix: "sh",
        input_field: "action",
        description: "Run non-interactive shell commands on the user's computer. Returns the output and exit code of each.",
        build_input_schema: build_shell_schema,
    },
    BuiltInTool {
        name: "local_shell",
        call_type: "local_shell_call",
        item_id_prefix: "lsh",
        input_field: "action",
        description: "Run a program on the user's computer. `command` is the program and its arguments, such as \
            [\"bash\", \"-lc\", \"ls\"]. `env` has additional environment variables, and may be {}.",
        build_input_schema: build_local_shell_schema,
    },
    BuiltInTool {
        name: "computer",
        call_type: COMPUTER_CALL_TYPE,
        item_id_prefix: "cu",
        input_field: "actions",
        description: "Perform mouse and keyboard actions in order. Coordinates are screenshot pixels. Returns a screenshot.",
        build_input_schema: || json!({ "type": "array", "items": build_computer_action_schema() }),
    },
    BuiltInTool {
        name: "computer_use_preview",
        call_type: COMPUTER_CALL_TYPE,
        item_id_prefix: "cu",
        input_field: "action",
        description: "Perform one mouse or keyboard action. Coordinates are screenshot pixels. Returns a screenshot.",
        build_input_schema: build_computer_action_schema,
    },
];

impl BuiltInTool {
    pub fn find_by_name(name: &str) -> Option<&'static Self> {
        BUILT_IN_TOOLS.iter().find(|tool| tool.name == name)
    }

    pub fn has_name(&self, name: &ToolName) -> bool {
        name.namespace.is_none() && name.name == self.name
    }

    /// The function is validated, because SDKs fail to parse a call item whose input is malformed.
    pub fn build_function(&self) -> Tool {
        let schema = build_object_schema(json!({ self.input_field: (self.build_input_schema)() }), &[]);
        Tool {
            name: ToolName::from_name(self.name),
            description: self.description.into(),
            input: ToolInput::Schema(schema.to_string()),
            is_strict: false,
            is_validated: true,
        }
    }
}

/// Builds the schema of an object whose `type` is `type_name`, and which requires all `properties`.
fn build_variant_schema(type_name: &str, mut properties: Value) -> Value {
    properties["type"] = json!({ "type": "string", "enum": [type_name] });
    build_object_schema(properties, &[])
}

fn build_patch_schema() -> Value {
    let string = json!({ "type": "string" });
    json!({ "anyOf": [
        build_variant_schema("create_file", json!({ "path": string, "diff": string })),
        build_variant_schema("update_file", json!({ "path": string, "diff": string })),
        build_variant_schema("delete_file", json!({ "path": string })),
    ] })
}

fn build_shell_schema() -> Value {
    let properties = json!({
        "commands": { "type": "array", "items": { "type": "string" } },
        "timeout_ms": { "type": "integer" },
        "max_output_length": { "type": "integer" },
    });
    build_object_schema(properties, &["timeout_ms", "max_output_length"])
}

fn build_local_shell_schema() -> Value {
    let properties = json!({
        "type": { "type": "string", "enum": ["exec"] },
        "command": { "type": "array", "items": { "type": "string" } },
        "env": { "type": "object", "additionalProperties": { "type": "string" } },
        "working_directory": { "type": "string" },
        "timeout_ms": { "type": "integer" },
    });
    build_object_schema(properties, &["working_directory", "timeout_ms"])
}

fn build_computer_action_schema() -> Value {
    let integer = json!({ "type": "integer" });
    let point = json!({ "x": integer, "y": integer });
    let button = json!({ "type": "string", "enum": ["left", "right", "wheel", "back", "forward"] });
    let path = json!({ "type": "array", "items": build_object_schema(point.clone(), &[]) });
    let variants = [
        ("screenshot", json!({})),
        ("click", json!({ "x": integer, "y": integer, "button": button })),
        ("double_click", point.clone()),
        ("move", point),
        ("drag", json!({ "path": path })),
        ("scroll", json!({ "x": integer, "y": integer, "scroll_x": integer, "scroll_y": integer })),
        ("keypress", json!({ "keys": { "type": "array", "items": { "type": "string" } } })),
        ("type", json!({ "text": { "type": "string" } })),
        ("wait", json!({})),
    ];
    json!({ "anyOf": variants.map(|(type_name, properties)| build_variant_schema(type_name, properties)) })
}
