//! The tools of a request, in order of first declaration.

use std::collections::HashMap;

use llm::{Request, Tool, ToolChoice, ToolName, WebSearch, append_paragraph};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::request_error::{RequestError, reject_if};

#[derive(Default)]
pub(crate) struct ToolSet {
    entries: Vec<ToolEntry>,
    index_by_name: HashMap<ToolName, usize>,
    pub web_search: Option<WebSearch>,
    /// The `user_location` of the web search tool, as JSON.
    pub user_location: Option<String>,
}

struct ToolEntry {
    tool: Tool,
    /// A deferred tool is hidden from the model until a tool search returns it.
    is_deferred: bool,
}

impl ToolSet {
    /// Adds `tool`. A redefinition replaces the earlier definition at the same index.
    pub fn insert_tool(&mut self, tool: Tool, is_deferred: bool) {
        let index = *self.index_by_name.entry(tool.name.clone()).or_insert(self.entries.len());
        match self.entries.get_mut(index) {
            Some(entry) => *entry = ToolEntry { tool, is_deferred },
            None => self.entries.push(ToolEntry { tool, is_deferred }),
        }
    }

    pub fn load_tool(&mut self, name: &ToolName) {
        if let Some(&index) = self.index_by_name.get(name) {
            self.entries[index].is_deferred = false;
        }
    }

    /// Loads all deferred tools, for requests without a tool search. Returns whether any tool was deferred.
    pub fn load_deferred_tools(&mut self) -> bool {
        let has_deferred = self.entries.iter().any(|entry| entry.is_deferred);
        for entry in &mut self.entries {
            entry.is_deferred = false;
        }
        has_deferred
    }

    pub fn has_only_deferred_tools(&self) -> bool {
        self.entries.iter().all(|entry| entry.is_deferred)
    }

    /// Validates `request.tool_choice`, then sets the tools and web search of `request`.
    pub fn apply_to_request(mut self, request: &mut Request) -> Result<(), RequestError> {
        match &request.tool_choice {
            ToolChoice::Named(name) if !self.index_by_name.contains_key(name) => {
                return Err(RequestError::new("tool_choice", format!("`tools` has no tool named {:?}", name.name)));
            }
            ToolChoice::Named(name) => self.load_tool(name),
            ToolChoice::WebSearch => {
                reject_if(self.web_search.is_none(), "tool_choice", "`tools` has no web search tool")?
            }
            ToolChoice::Required => {
                reject_if(
                    self.entries.is_empty() && self.web_search.is_none(),
                    "tool_choice",
                    "requires a tool call, but `tools` is empty",
                )?;
            }
            ToolChoice::Auto | ToolChoice::None => {}
        }
        request.tools = self.entries.into_iter().filter(|entry| !entry.is_deferred).map(|entry| entry.tool).collect();
        // The upstream's search has no location parameter, so the model must put the location in its queries.
        if let Some(location) = self.user_location.filter(|_| self.web_search.is_some()) {
            append_paragraph(&mut request.system, format!("The user's location, for web searches: {location}"));
        }
        request.web_search = self.web_search;
        Ok(())
    }
}

/// Builds the error for a tool of `tool_type`, which the provider runs or whose input only its models know.
pub(crate) fn build_hosted_tool_error(tool_type: &str) -> RequestError {
    let reason =
        format!("the gateway cannot provide the tool {tool_type:?}; remove it, or declare a tool with your own schema");
    RequestError::new("type", reason)
}

/// Builds the schema of an object that requires all `properties` except `optional_names`.
pub(crate) fn build_object_schema(properties: Value, optional_names: &[&str]) -> Value {
    let names = properties.as_object().into_iter().flat_map(|properties| properties.keys());
    let required_names: Vec<_> = names.filter(|name| !optional_names.contains(&name.as_str())).collect();
    json!({ "type": "object", "properties": properties, "required": required_names })
}

/// Returns the unmodified JSON Schema text. Fails unless `raw_schema` is an object.
pub(crate) fn decode_schema(raw_schema: Option<&RawValue>, field: &str) -> Result<Option<String>, RequestError> {
    let text = raw_schema.map(RawValue::get);
    reject_if(text.is_some_and(|text| !text.starts_with('{')), field, "must be a JSON Schema object")?;
    Ok(text.map(str::to_owned))
}
