//! Decodes tool declarations and `tool_choice`.

use std::collections::HashSet;

use llm::{DroppedParameters, Request, Tool, ToolChoice, ToolInput, ToolName, WebSearch, append_paragraph};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::built_in_tools::BuiltInTool;
use crate::json::{BoundedList, StringOrList, WithUnknownFields};
use crate::request::{RecordUnknownFields, ToolSet, build_hosted_tool_error, decode_schema, validate_name};
use crate::request_error::{RequestError, decode_entries, reject_if, require_field};

/// The tool name that the model sees for a client-executed tool search.
pub(crate) const TOOL_SEARCH_NAME: &str = "tool_search";
const WEB_SEARCH_NAME: &str = "web_search";

pub(crate) type WireTools<'a> = BoundedList<WithUnknownFields<'a, WireTool<'a>>>;

#[derive(Deserialize)]
#[serde(expecting = "a tool")]
pub(crate) struct WireTool<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    function: Option<Box<WithUnknownFields<'a, WireTool<'a>>>>,
    #[serde(borrow)]
    custom: Option<Box<WithUnknownFields<'a, WireTool<'a>>>>,
    name: Option<String>,
    description: Option<String>,
    #[serde(borrow)]
    parameters: Option<&'a RawValue>,
    strict: Option<bool>,
    defer_loading: Option<bool>,
    format: Option<Box<WireGrammar>>,
    #[serde(default, borrow)]
    tools: WireTools<'a>,
    execution: Option<String>,
    filters: Option<Box<DomainFilters>>,
    #[serde(borrow)]
    user_location: Option<&'a RawValue>,
    #[serde(borrow)]
    environment: Option<&'a RawValue>,
    display_width: Option<u32>,
    display_height: Option<u32>,
}

#[derive(Deserialize)]
#[serde(expecting = "a format")]
struct WireGrammar {
    definition: Option<String>,
    syntax: Option<String>,
    grammar: Option<Box<WireGrammar>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "filters")]
struct DomainFilters {
    allowed_domains: BoundedList<String>,
    blocked_domains: BoundedList<String>,
}

/// Tool declarations with their namespaces flattened.
#[derive(Clone, Default)]
pub(crate) struct ToolDeclarations {
    /// Each tool, and whether it is deferred.
    pub tools: Vec<(Tool, bool)>,
    pub web_search: Option<WebSearch>,
    /// The `user_location` of the web search tool, as JSON.
    pub user_location: Option<String>,
    pub has_tool_search: bool,
    /// The built-in tools among `tools`, without duplicates.
    pub built_in_tools: Vec<&'static BuiltInTool>,
}

impl ToolDeclarations {
    pub fn decode_tools(
        &mut self,
        field: &str,
        tools: WireTools,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        decode_entries(field, tools, |tool| self.decode_tool(tool, None, dropped_parameters))
    }

    pub fn merge_declarations(&mut self, additional: Self) {
        self.tools.extend(additional.tools);
        self.web_search = additional.web_search.or(self.web_search.take());
        self.user_location = additional.user_location.or(self.user_location.take());
        self.has_tool_search |= additional.has_tool_search;
        additional.built_in_tools.into_iter().for_each(|tool| self.record_built_in_tool(tool));
    }

    fn record_built_in_tool(&mut self, tool: &'static BuiltInTool) {
        self.built_in_tools.retain(|recorded_tool| recorded_tool.name != tool.name);
        self.built_in_tools.push(tool);
    }

    fn decode_tool(
        &mut self,
        wire_tool: WithUnknownFields<WireTool>,
        namespace: Option<&str>,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        let mut wire_tool = dropped_parameters.record_unknown_fields("tools[].", wire_tool);
        let kind = wire_tool.kind.take().unwrap_or_else(|| "function".into());
        match (kind.as_str(), wire_tool.function.take().or(wire_tool.custom.take())) {
            ("function" | "custom", Some(nested_tool)) => {
                let nested_tool = dropped_parameters.record_unknown_fields("tools[].", *nested_tool);
                self.decode_callable_tool(nested_tool, &kind, namespace, dropped_parameters)
                    .map_err(|error| error.with_parent(&kind))?;
            }
            ("function" | "custom", None) => {
                self.decode_callable_tool(wire_tool, &kind, namespace, dropped_parameters)?
            }
            ("namespace", _) => {
                reject_if(namespace.is_some(), "type", "namespaces cannot be nested")?;
                let (name, first_index) =
                    (require_field(validate_name(wire_tool.name, "name")?, "name")?, self.tools.len());
                decode_entries("tools", wire_tool.tools, |tool| {
                    self.decode_tool(tool, Some(&name), dropped_parameters)
                })?;
                // The upstream has no namespaces, so the namespace's description is appended to its first tool.
                let description = wire_tool.description.filter(|description| !description.is_empty());
                if let Some(description) = description
                    && let Some((tool, _)) = self.tools.get_mut(first_index)
                {
                    append_paragraph(&mut tool.description, format!("About the {name} tools: {description}"));
                }
            }
            ("tool_search", _) if wire_tool.execution.as_deref() == Some("client") => {
                self.has_tool_search = true;
                self.decode_callable_tool(
                    WireTool { name: Some(TOOL_SEARCH_NAME.into()), ..wire_tool },
                    "function",
                    None,
                    dropped_parameters,
                )?;
            }
            (tool_type, _) if tool_type.starts_with("web_search") => {
                let DomainFilters { allowed_domains, blocked_domains } = *wire_tool.filters.unwrap_or_default();
                let (allowed_domains, blocked_domains) = (allowed_domains.0, blocked_domains.0);
                self.web_search = Some(WebSearch { max_uses: None, allowed_domains, blocked_domains });
                self.user_location = wire_tool.user_location.map(RawValue::to_string);
            }
            // The provider's tool search is replaced by loading all tools.
            ("tool_search", _) => dropped_parameters.insert("tools.tool_search"),
            _ => {
                let built_in_tool = BuiltInTool::find_by_name(&kind).ok_or_else(|| build_hosted_tool_error(&kind))?;
                self.decode_built_in_tool(built_in_tool, wire_tool)?;
            }
        }
        Ok(())
    }

    fn decode_built_in_tool(
        &mut self,
        built_in_tool: &'static BuiltInTool,
        wire_tool: WireTool,
    ) -> Result<(), RequestError> {
        let mut tool = built_in_tool.build_function();
        if let Some(environment) = wire_tool.environment {
            #[derive(Deserialize)]
            struct ShellEnvironment {
                r#type: String,
            }
            let is_hosted =
                serde_json::from_str(environment.get()).is_ok_and(|ShellEnvironment { r#type }| r#type != "local");
            reject_if(is_hosted, "environment", "the gateway runs no containers; use a local environment")?;
            append_paragraph(&mut tool.description, format!("Environment: {environment}"));
        }
        if let Some((width, height)) = wire_tool.display_width.zip(wire_tool.display_height) {
            append_paragraph(&mut tool.description, format!("The display is {width}x{height} pixels."));
        }
        self.record_built_in_tool(built_in_tool);
        self.tools.push((tool, false));
        Ok(())
    }

    /// Fails if a function has the name of a declared built-in tool, since their calls could not be distinguished.
    fn check_built_in_names(&self) -> Result<(), RequestError> {
        for built_in_tool in &self.built_in_tools {
            let input = built_in_tool.build_function().input;
            if self.tools.iter().any(|(tool, _)| built_in_tool.has_name(&tool.name) && tool.input != input) {
                let reason = format!("the name {:?} is already used by a built-in tool", built_in_tool.name);
                return Err(RequestError::new("tools", reason));
            }
        }
        Ok(())
    }

    fn decode_callable_tool(
        &mut self,
        wire_tool: WireTool,
        kind: &str,
        namespace: Option<&str>,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        let name = require_field(wire_tool.name.filter(|name| !name.is_empty()), "name")?;
        let (input, is_validated) = match kind {
            "custom" => {
                let format = wire_tool.format.map(|mut format| format.grammar.take().unwrap_or(format));
                let (grammar, syntax) = format.map_or((None, None), |format| (format.definition, format.syntax));
                // A Lark grammar is included in the prompt but not enforced. Codex declares one, and parses the input itself.
                let is_regex = syntax.as_deref() == Some("regex");
                dropped_parameters.insert_if(grammar.is_some() && !is_regex, "tools[].format");
                (ToolInput::Freeform { grammar }, is_regex)
            }
            _ => {
                let schema = decode_schema(wire_tool.parameters, "parameters")?.unwrap_or_default();
                (ToolInput::Schema(schema), wire_tool.strict == Some(true))
            }
        };
        let tool = Tool {
            name: ToolName { namespace: namespace.map(str::to_owned), name },
            description: wire_tool.description.unwrap_or_default(),
            input,
            is_strict: wire_tool.strict == Some(true),
            is_validated,
        };
        self.tools.push((tool, wire_tool.defer_loading == Some(true)));
        Ok(())
    }

    /// Sets the tool choice of `request` and adds the tools that `choice` allows.
    pub fn apply_to_request(
        self,
        choice: StringOrList<WireToolChoice>,
        request: &mut Request,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        self.check_built_in_names()?;
        let mut choice = choice
            .into_first(|kind| WireToolChoice { kind: Some(kind), ..WireToolChoice::default() })
            .unwrap_or_default();
        let mut allowed_names = None;
        if choice.kind.as_deref() == Some("allowed_tools") {
            let subset = choice.allowed_tools.take().map_or(choice, |nested_choice| *nested_choice);
            allowed_names =
                Some(subset.tools.0.into_iter().filter_map(WireToolChoice::into_name).collect::<HashSet<_>>());
            choice = WireToolChoice { kind: subset.mode, ..WireToolChoice::default() };
        }
        let is_allowed = |name: &str| allowed_names.as_ref().is_none_or(|allowed_names| allowed_names.contains(name));
        request.tool_choice = choice.resolve_choice(&self.tools)?;

        let mut tool_set = ToolSet::default();
        tool_set.web_search = self.web_search.filter(|_| is_allowed(WEB_SEARCH_NAME));
        tool_set.user_location = self.user_location;
        for (tool, is_deferred) in self.tools {
            if is_allowed(&tool.name.name) || tool.name.namespace.as_deref().is_some_and(is_allowed) {
                tool_set.insert_tool(tool, is_deferred);
            } else {
                request.excluded_tools.push(tool.name);
            }
        }
        if !self.has_tool_search {
            let has_deferred = tool_set.load_deferred_tools();
            dropped_parameters.insert_if(has_deferred, "tools[].defer_loading");
        }
        tool_set.apply_to_request(request)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a tool choice")]
pub(crate) struct WireToolChoice {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    function: Option<Box<WireToolChoice>>,
    custom: Option<Box<WireToolChoice>>,
    allowed_tools: Option<Box<WireToolChoice>>,
    mode: Option<String>,
    tools: BoundedList<WireToolChoice>,
}

impl WireToolChoice {
    fn into_name(self) -> Option<String> {
        match self.kind {
            Some(kind) if kind.starts_with(WEB_SEARCH_NAME) => Some(WEB_SEARCH_NAME.into()),
            Some(kind) if is_named_by_type(&kind) => Some(kind),
            _ => self.name.or_else(|| self.function.or(self.custom)?.name),
        }
    }

    fn resolve_choice(mut self, tools: &[(Tool, bool)]) -> Result<ToolChoice, RequestError> {
        Ok(match self.kind.as_deref() {
            None if self.name.is_none() && self.function.is_none() => ToolChoice::Auto,
            Some("auto") => ToolChoice::Auto,
            Some("none") => ToolChoice::None,
            Some("required" | "any") => ToolChoice::Required,
            Some(kind) if kind.starts_with(WEB_SEARCH_NAME) => ToolChoice::WebSearch,
            Some(kind) if !matches!(kind, "function" | "custom") && !is_named_by_type(kind) => {
                return Err(RequestError::new_unsupported("tool_choice", kind));
            }
            _ => {
                let namespace = self.namespace.take();
                let name = require_field(self.into_name(), "tool_choice.name")?;
                // An unqualified name selects the tool without a namespace, or else the first tool of that name.
                let matching_names = tools.iter().map(|(tool, _)| &tool.name).filter(|tool| tool.name == name);
                let namespace = namespace.or_else(|| {
                    matching_names.min_by_key(|tool_name| tool_name.namespace.is_some())?.namespace.clone()
                });
                ToolChoice::Named(ToolName { namespace, name })
            }
        })
    }
}

/// Whether a tool of type `kind` has no name, so that `tool_choice` refers to its type.
fn is_named_by_type(kind: &str) -> bool {
    kind == TOOL_SEARCH_NAME || BuiltInTool::find_by_name(kind).is_some()
}
