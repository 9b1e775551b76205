//! The wire types shared by Chat Completions and Responses.
//!
//! Chat nests fields that are top-level in Responses: `{"type": "function", "function": {"name": …}}` versus
//! `{"type": "function", "name": …}`. Clients mix the two forms, so both APIs accept both.

mod built_in_tools;
mod content;
mod tools;

pub(crate) use built_in_tools::{BUILT_IN_TOOLS, BuiltInTool, COMPUTER_CALL_TYPE};
pub(crate) use content::{CallArguments, WireContent, decode_parts, decode_tool_output};
pub(crate) use tools::{TOOL_SEARCH_NAME, ToolDeclarations, WireTool, WireToolChoice, WireTools};
