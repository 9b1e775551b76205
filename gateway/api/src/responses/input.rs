//! Decodes the `input` items of a Responses request.

use llm::{
    Block, DroppedParameters, Effort, Message, Part, Search, SearchHit, ToolCall, ToolName, ToolResult, envelope,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::json::{BoundedList, StringOrList, UnknownFields, WithUnknownFields, format_fields};
use crate::openai::{
    BUILT_IN_TOOLS, CallArguments, TOOL_SEARCH_NAME, ToolDeclarations, WireContent, WireTool, decode_parts,
    decode_tool_output,
};
use crate::request::{self, RecordUnknownFields, join_text_parts, media};
use crate::request_error::{RequestError, decode_entries, reject_if, require_field};

const COMPACTION_PROMPT: &str = include_str!("compact.md");

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct WireItem<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    id: Option<String>,
    role: Option<String>,
    content: WireContent<'a>,
    call_id: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    arguments: CallArguments,
    input: Option<String>,
    encrypted_content: Option<String>,
    summary: WireContent<'a>,
    output: WireContent<'a>,
    tools: StringOrList<WithUnknownFields<'a, WireTool<'a>>>,
    status: Option<String>,
    action: Option<&'a RawValue>,
    actions: Option<&'a RawValue>,
    operation: Option<&'a RawValue>,
    results: Option<&'a RawValue>,
    author: Option<String>,
    current_time: Option<String>,
    reasoning: Option<ReasoningConfig>,
    text: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
pub(super) struct ReasoningConfig {
    pub effort: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an action")]
struct WireSearchAction {
    query: Option<String>,
    queries: BoundedList<String>,
    url: Option<String>,
    sources: BoundedList<WireSearchHit>,
}

#[derive(Deserialize)]
#[serde(expecting = "a search result")]
struct WireSearchHit {
    url: Option<String>,
    title: Option<String>,
    snippet: Option<String>,
}

/// The conversation state accumulated from input items.
#[derive(Clone, Default)]
pub(crate) struct ConversationContext {
    pub messages: Vec<Message>,
    pub declarations: ToolDeclarations,
    /// The effort from a `configuration_update` item, which overrides the request's.
    pub effort: Option<Effort>,
}

impl ConversationContext {
    pub fn merge_context(&mut self, additional: Self) {
        self.messages.extend(additional.messages);
        self.declarations.merge_declarations(additional.declarations);
        self.effort = additional.effort.or(self.effort);
    }
}

#[derive(Default)]
pub(crate) struct DecodedInput {
    pub context: ConversationContext,
    /// The client requests a summary to replace the history.
    pub is_compaction: bool,
}

impl DecodedInput {
    pub(super) fn from_items(
        items: StringOrList<WithUnknownFields<WireItem>>,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<Self, RequestError> {
        let build_user_item = |text| {
            WireItem { role: Some("user".into()), content: StringOrList::Text(text), ..WireItem::default() }.into()
        };
        let mut input = Self::default();
        decode_entries("input", items.into_vec(build_user_item), |item| input.decode_item(item, dropped_parameters))?;
        Ok(input)
    }

    fn decode_item(
        &mut self,
        WithUnknownFields(mut item, unknown_fields): WithUnknownFields<WireItem>,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        let is_reference = item.role.is_none() && item.id.is_some();
        let kind = item.kind.take();
        match kind.as_deref().unwrap_or(if is_reference { "item_reference" } else { "message" }) {
            "message" => self.decode_message(item, dropped_parameters)?,
            "reasoning" => {
                let summary = join_text_parts(decode_parts("summary", item.summary, dropped_parameters)?)?;
                let full_text = join_text_parts(decode_parts("content", item.content, dropped_parameters)?)?;
                self.push_assistant_block(Block::Thinking(envelope::decode_thinking(
                    if full_text.is_empty() { summary } else { full_text },
                    item.encrypted_content,
                )));
            }
            "function_call" => self.decode_call(item, false)?,
            "custom_tool_call" => self.decode_call(item, true)?,
            "tool_search_call" if item.call_id.is_some() => {
                self.decode_call(WireItem { name: Some(TOOL_SEARCH_NAME.into()), ..item }, false)?;
            }
            "function_call_output" | "custom_tool_call_output" | "shell_call_output" | "computer_call_output" => {
                self.push_tool_result(item.call_id, decode_tool_output("output", item.output, dropped_parameters)?);
            }
            "local_shell_call_output" => {
                let content = decode_tool_output("output", item.output, dropped_parameters)?;
                self.push_tool_result(item.call_id.or(item.id), content);
            }
            "apply_patch_call_output" => {
                let mut content = decode_tool_output("output", item.output, dropped_parameters)?;
                let is_error = item.status.as_deref() == Some("failed");
                content.insert(
                    0,
                    Part::Text(if is_error { "The patch failed." } else { "The patch was applied." }.into()),
                );
                let call_id = require_field(item.call_id, "call_id")?;
                self.push_message(Message::ToolResult(ToolResult { call_id, content, is_error }));
            }
            call_type if BUILT_IN_TOOLS.iter().any(|tool| tool.call_type == call_type) => {
                self.decode_built_in_call(call_type, item)?
            }
            "tool_search_output" => {
                let result_text = self.load_tools(item.tools, dropped_parameters)?;
                if item.call_id.is_some() {
                    self.push_tool_result(item.call_id, vec![Part::Text(result_text)]);
                }
            }
            "additional_tools" => {
                self.load_tools(item.tools, dropped_parameters)?;
            }
            "web_search_call" => self.decode_search(item)?,
            "agent_message" => {
                let sender_part = item.author.map(|author| Part::Text(format!("Message from the agent {author}:")));
                self.push_message(Message::User(
                    sender_part.into_iter().chain(decode_parts("content", item.content, dropped_parameters)?).collect(),
                ));
            }
            "compaction" | "compaction_summary" | "context_compaction" => {
                let summary = item.encrypted_content.as_deref().and_then(envelope::decode_text);
                dropped_parameters.insert_if(summary.is_none(), "input.compaction");
                let summary = summary.unwrap_or("(Another provider wrote it, and it cannot be read here.)");
                self.push_message(Message::User(vec![Part::Text(format!(
                    "Summary of the conversation so far:\n\n{summary}"
                ))]));
            }
            "compaction_trigger" => {
                self.is_compaction = true;
                self.push_message(Message::User(vec![Part::Text(COMPACTION_PROMPT.into())]));
            }
            "current_time_reminder" => {
                self.push_message(Message::System(format!(
                    "The time is now {}.",
                    require_field(item.current_time, "current_time")?
                )));
            }
            "configuration_update" => {
                let effort = item.reasoning.and_then(|reasoning| reasoning.effort);
                let effort = request::parse_effort("input.configuration_update.reasoning", effort, dropped_parameters);
                const REASON: &str = "cannot be updated by an item; set the request's parameter";
                reject_if(item.text.is_some(), "text", REASON)?;
                reject_if(!matches!(item.tools, StringOrList::Absent), "tools", REASON)?;
                self.context.effort = effort.or(self.context.effort);
            }
            "item_reference" => {
                return Err(RequestError::new(
                    "id",
                    "items are not stored; set store to false and send complete items",
                ));
            }
            // The provider's tool search is replaced by loading all tools.
            "tool_search_call" => {}
            unknown_type => return self.decode_unknown_item(unknown_type, item, unknown_fields, dropped_parameters),
        }
        dropped_parameters.record_unknown_fields("input[].", WithUnknownFields((), unknown_fields));
        Ok(())
    }

    /// Converts an item of an unknown type, such as a call that another provider ran, to a message with its fields.
    fn decode_unknown_item(
        &mut self,
        item_type: &str,
        item: WireItem,
        mut fields: UnknownFields,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        let image_field =
            fields.extract_if(.., |(name, _)| item_type == "image_generation_call" && name == "result").next();
        let image = image_field.and_then(|(_, json)| serde_json::from_str(json).ok());
        let image = image.and_then(|base64| media::from_data(base64, Some("image/png"), None).ok());
        let arguments = Some(&*item.arguments.0).filter(|arguments| !arguments.is_empty());
        let known_fields =
            [("name", item.name.as_deref()), ("arguments", arguments), ("results", item.results.map(RawValue::get))];
        let known_fields = known_fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        let fields: UnknownFields = known_fields.chain(fields).collect();
        let mut parts = vec![Part::Text(format!("[{item_type}]\n{}", format_fields(&fields)))];
        parts.extend(decode_tool_output("content", item.content, dropped_parameters)?);
        parts.extend(decode_tool_output("output", item.output, dropped_parameters)?);
        parts.extend(image);
        self.push_message(Message::User(parts));
        Ok(())
    }

    fn decode_built_in_call(&mut self, call_type: &str, item: WireItem) -> Result<(), RequestError> {
        let inputs = [("actions", item.actions), ("action", item.action), ("operation", item.operation)];
        let call = BUILT_IN_TOOLS.iter().filter(|tool| tool.call_type == call_type).find_map(|tool| {
            let (field, input) = inputs.iter().find(|(field, _)| *field == tool.input_field)?;
            Some((tool.name, format!(r#"{{"{field}":{}}}"#, (*input)?)))
        });
        let (name, arguments) =
            call.ok_or_else(|| RequestError::new("", format!("a {call_type} requires its input")))?;
        self.decode_call(WireItem { name: Some(name.into()), arguments: CallArguments(arguments), ..item }, false)
    }

    fn decode_message(
        &mut self,
        item: WireItem,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        let content = decode_parts("content", item.content, dropped_parameters)?;
        match require_field(item.role, "role")?.as_str() {
            "user" => self.push_message(Message::User(content)),
            "system" | "developer" => self.push_message(Message::System(join_text_parts(content)?)),
            "assistant" => self.push_assistant_block(Block::Text(join_text_parts(content)?)),
            unknown_role => return Err(RequestError::new_unsupported("role", unknown_role)),
        }
        Ok(())
    }

    fn decode_call(&mut self, item: WireItem, is_freeform: bool) -> Result<(), RequestError> {
        let id = require_field(item.call_id.or(item.id), "call_id")?;
        let namespace = item.namespace.filter(|namespace| !namespace.is_empty());
        let name = ToolName { namespace, name: require_field(item.name, "name")? };
        let input = if is_freeform { item.input.unwrap_or_default() } else { item.arguments.0 };
        self.push_assistant_block(Block::ToolCall(ToolCall { id, name, input, is_freeform }));
        Ok(())
    }

    fn push_tool_result(&mut self, call_id: Option<String>, content: Vec<Part>) {
        self.push_message(match call_id {
            Some(call_id) => Message::ToolResult(ToolResult { call_id, content, is_error: false }),
            None => Message::User(content),
        });
    }

    /// Declares `tools` as loaded, and returns the tool result text that lists them.
    fn load_tools(
        &mut self,
        tools: StringOrList<WithUnknownFields<WireTool>>,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<String, RequestError> {
        let mut loaded_declarations = ToolDeclarations::default();
        loaded_declarations.decode_tools("tools", BoundedList(tools.into_objects()), dropped_parameters)?;
        let mut tool_names = Vec::new();
        for (tool, is_deferred) in &mut loaded_declarations.tools {
            *is_deferred = false;
            tool_names.push(tool.name.name.clone());
        }
        self.context.declarations.merge_declarations(loaded_declarations);
        Ok(if tool_names.is_empty() {
            "No tools were found.".into()
        } else {
            format!("Now available: {}", tool_names.join(", "))
        })
    }

    fn decode_search(&mut self, item: WireItem) -> Result<(), RequestError> {
        let action: WireSearchAction = parse_field(item.action, "action")?;
        let results: BoundedList<WireSearchHit> = parse_field(item.results, "results")?;
        let hits = if results.0.is_empty() { action.sources } else { results };
        let hits = hits.0.into_iter().filter_map(|hit| {
            Some(SearchHit {
                url: hit.url?,
                title: hit.title.unwrap_or_default(),
                summary: hit.snippet.unwrap_or_default(),
            })
        });
        self.push_assistant_block(Block::Search(Search {
            // Some clients omit item ids.
            id: item.id.unwrap_or_else(|| format!("search_{}", self.context.messages.len())),
            query: action.query.or(action.url).unwrap_or_else(|| action.queries.0.join("; ")),
            hits: hits.collect(),
            has_failed: item.status.as_deref() == Some("failed"),
        }));
        Ok(())
    }

    fn push_message(&mut self, message: Message) {
        self.context.messages.push(message);
    }

    /// Appends `block` to the last assistant message, so that adjacent assistant items form one message.
    fn push_assistant_block(&mut self, block: Block) {
        if block == Block::Text(String::new()) {
            return;
        }
        match self.context.messages.last_mut() {
            Some(Message::Assistant(blocks)) => blocks.push(block),
            _ => self.push_message(Message::Assistant(vec![block])),
        }
    }
}

/// Parses `field`, whose shape depends on the item's type. An absent field is the default value.
fn parse_field<'a, T: Deserialize<'a> + Default>(json: Option<&'a RawValue>, field: &str) -> Result<T, RequestError> {
    let result = json.map(|json| serde_json::from_str(json.get())).transpose();
    result.map(Option::unwrap_or_default).map_err(|error| RequestError::new(field, error.to_string()))
}
