//! Declares the client's tools and the gateway's search and answer tools, under names that the upstream accepts (R24).

use devin_proto::chat::ChatToolDefinition;
use foldhash::{HashMap, HashSet};
use llm::{Failure, OutputFormat, Tool, ToolInput, ToolName};

use super::invalid_request::build_invalid_request_failure;
use super::schema::{SchemaError, SchemaNormalizer};
use crate::ids::{self, Digest};
use crate::tool_mapping::{ToolRole, ToolRoles, WRAPPER_ARGUMENT};

const FREEFORM_SCHEMA: &str = r#"{"type":"object","properties":{"input":{"type":"string","description":"The tool's whole input, as raw text."}},"required":["input"]}"#;
const SEARCH_SCHEMA: &str = r#"{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}"#;
const SEARCH_DESCRIPTION: &str = "Search the web. Returns the title, URL and a summary of each result.";
const ANSWER_DESCRIPTION: &str = "Give your final answer. It reaches the user only through this tool.";

#[derive(Default)]
pub struct ToolRegistry {
    pub definitions: Vec<ChatToolDefinition>,
    pub roles: ToolRoles,
    pub schema_normalizer: SchemaNormalizer,
    /// The upstream name of each declared tool.
    upstream_names: HashMap<ToolName, String>,
    reserved_names: HashSet<String>,
    search_tool_name: Option<String>,
}

impl ToolRegistry {
    pub fn new(tools: Vec<Tool>) -> Result<Self, Failure> {
        // Valid names are reserved first, so that they never depend on the other tools.
        let reserved_names =
            tools.iter().filter(|tool| is_valid_upstream_name(&tool.name)).map(|tool| tool.name.name.clone()).collect();
        let mut registry = Self { reserved_names, ..Self::default() };
        tools.into_iter().try_for_each(|tool| registry.declare_tool(tool))?;
        registry.register_unqualified_names();
        Ok(registry)
    }

    /// Creates a registry that contains only the search tool's `name`.
    pub fn from_search_name(name: &str) -> Self {
        Self { search_tool_name: Some(name.into()), ..Self::default() }
    }

    fn declare_tool(&mut self, tool: Tool) -> Result<(), Failure> {
        let Tool { name, mut description, input, is_strict, .. } = tool;
        let upstream_name =
            if is_valid_upstream_name(&name) { name.name.clone() } else { self.allocate_name(&flatten_name(&name)) };
        let json_schema_string = match input {
            ToolInput::Schema(json) => {
                if !is_valid_upstream_name(&name) {
                    self.roles.insert(upstream_name.clone(), ToolRole::Function(name.clone()));
                }
                self.schema_normalizer
                    .normalize_argument_schema(json)
                    .map_err(|error| build_schema_failure("tools", &name.name, &error))?
            }
            // The upstream fails on a tool declared as freeform (R29).
            ToolInput::Freeform { grammar } => {
                description.push_str("\n\nPass the raw text as the string argument `input`.");
                if let Some(grammar) = grammar {
                    description.extend([" It must follow this grammar:\n", &grammar]);
                }
                self.roles.insert(upstream_name.clone(), ToolRole::Freeform(name.clone()));
                FREEFORM_SCHEMA.into()
            }
        };
        self.upstream_names.insert(name, upstream_name.clone());
        let definition = build_definition(upstream_name, description, json_schema_string);
        self.definitions.push(ChatToolDefinition { strict: is_strict, ..definition });
        Ok(())
    }

    /// The prompt may refer to a tool without its namespace, and the model may then call that name.
    fn register_unqualified_names(&mut self) {
        let mut unqualified_roles: HashMap<String, Option<ToolRole>> = HashMap::default();
        for role in self.roles.values() {
            if let ToolRole::Function(name) | ToolRole::Freeform(name) = role
                && !self.reserved_names.contains(&name.name)
            {
                unqualified_roles
                    .entry(name.name.clone())
                    .and_modify(|ambiguous_role| *ambiguous_role = None)
                    .or_insert(Some(role.clone()));
            }
        }
        self.roles.extend(unqualified_roles.into_iter().filter_map(|(name, role)| Some((name, role?))));
    }

    /// Declares the web search tool and returns its name.
    pub fn declare_search(&mut self) -> String {
        let name = self.get_search_name().to_owned();
        self.definitions.push(build_definition(name.clone(), SEARCH_DESCRIPTION.into(), SEARCH_SCHEMA.into()));
        self.roles.insert(name.clone(), ToolRole::Search);
        name
    }

    /// Declares the tool that receives structured output and returns its name.
    pub fn declare_answer(&mut self, format: OutputFormat) -> Result<String, Failure> {
        let json = format.schema.unwrap_or_else(|| r#"{"type":"object","additionalProperties":true}"#.into());
        let (schema, is_wrapped) = self
            .schema_normalizer
            .normalize_answer_schema(&json, WRAPPER_ARGUMENT)
            .map_err(|error| build_schema_failure("response_format", "the output format", &error))?;

        let name = self.allocate_name("final_answer");
        let description = format!("{ANSWER_DESCRIPTION} {}", format.description.unwrap_or_default());
        let definition = build_definition(name.clone(), description.trim_end().into(), schema);
        self.definitions.push(ChatToolDefinition { strict: format.is_strict, ..definition });
        self.roles.insert(name.clone(), ToolRole::Answer { is_wrapped });
        Ok(name)
    }

    pub fn find_declared_name(&self, name: &ToolName) -> Option<&String> {
        self.upstream_names.get(name)
    }

    /// Returns the upstream name for a call in the history, whose tool may no longer be declared.
    pub fn resolve_history_name(&self, name: &ToolName) -> String {
        self.find_declared_name(name).cloned().unwrap_or_else(|| ids::sanitize_prefix(&flatten_name(name), 64))
    }

    pub fn get_search_name(&mut self) -> &str {
        let name = self.search_tool_name.take().unwrap_or_else(|| self.allocate_name("web_search"));
        self.search_tool_name.insert(name)
    }

    /// Reserves a valid, unused name derived from `preferred_name`.
    fn allocate_name(&mut self, preferred_name: &str) -> String {
        let mut name = ids::sanitize_prefix(preferred_name, 65);
        let mut digest = Digest::default().chain_bytes(preferred_name);
        while !ids::is_valid_identifier(&name) || !self.reserved_names.insert(name.clone()) {
            name = format!("{}_{:08x}", ids::sanitize_prefix(preferred_name, 55), digest.to_u64() as u32);
            digest = digest.chain_bytes(self.reserved_names.len().to_le_bytes());
        }
        name
    }
}

fn is_valid_upstream_name(name: &ToolName) -> bool {
    name.namespace.is_none() && ids::is_valid_identifier(&name.name)
}

fn flatten_name(name: &ToolName) -> String {
    match &name.namespace {
        Some(namespace) => format!("{namespace}__{}", name.name),
        None if name.name.is_empty() => "tool".into(),
        None => name.name.clone(),
    }
}

fn build_definition(name: String, description: String, json_schema_string: String) -> ChatToolDefinition {
    ChatToolDefinition { name, description, json_schema_string, ..ChatToolDefinition::default() }
}

fn build_schema_failure(parameter: &str, owner: &str, error: &SchemaError) -> Failure {
    build_invalid_request_failure(parameter, format!("the schema of {owner:.80} {error}"))
}
