//! The mapping between the client's tools and the upstream's. `prompt` builds it, and `response` reverses it.

use foldhash::HashMap;
use llm::ToolName;
use serde::de::IgnoredAny;

/// The only argument of a tool whose input is not an object: freeform text, or a wrapped answer.
pub const WRAPPER_ARGUMENT: &str = "input";

/// How a call to a declared name is handled.
#[derive(Clone, Debug, PartialEq)]
pub enum ToolRole {
    Function(ToolName),
    Freeform(ToolName),
    /// The gateway runs the search.
    Search,
    /// The arguments are the structured output.
    Answer {
        is_wrapped: bool,
    },
}

/// Roles by upstream name. A name without an entry is a client function of the same name.
pub type ToolRoles = HashMap<String, ToolRole>;

/// The request's options that affect how its response is decoded.
#[derive(Debug, Default)]
pub struct DecodeOptions {
    pub roles: ToolRoles,
    pub is_single_call: bool,
    pub treats_filter_as_refusal: bool,
    /// The text must be JSON.
    pub is_structured: bool,
    pub stop_sequences: Vec<String>,
}

pub fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}
