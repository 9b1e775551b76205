//! Decodes the parameters of a Messages request.

use http::HeaderMap;
use llm::{
    DroppedParameters, Effort, OutputFormat, Request, Sampling, Tool, ToolChoice, ToolInput, ToolName, WebSearch,
    append_paragraph,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::built_in_tools;
use super::history::{HistoryDecoder, WireContent, WireMessage};
use crate::client::{self, Client};
use crate::decoded_request::{ApiOptions, DecodedRequest, MessagesOptions, ResponseOptions};
use crate::json::{BoundedList, WithUnknownFields};
use crate::request::{self, RecordUnknownFields, ToolSet, WireOutputFormat, build_hosted_tool_error, decode_schema};
use crate::request_error::{RequestError, decode_entries, reject_if, require_field};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RequestBody<'a> {
    model: Option<String>,
    system: WireContent<'a>,
    messages: BoundedList<WithUnknownFields<'a, WireMessage<'a>>>,
    stream: Option<bool>,
    tools: BoundedList<WithUnknownFields<'a, WireTool<'a>>>,
    tool_choice: Option<WireToolChoice>,
    thinking: Option<WithUnknownFields<'a, ThinkingConfig>>,
    output_config: Option<WithUnknownFields<'a, OutputConfig<'a>>>,
    output_format: Option<WireOutputFormat<'a>>,
    speed: Option<String>,
    max_tokens: Option<u64>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    top_k: Option<u64>,
    stop_sequences: BoundedList<String>,
    metadata: Option<WithUnknownFields<'a, RequestMetadata>>,
    mcp_servers: BoundedList<IgnoredAny>,
    container: Option<IgnoredAny>,
    thread: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct WireTool<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    description: Option<String>,
    input_schema: Option<&'a RawValue>,
    input_examples: Option<&'a RawValue>,
    strict: Option<bool>,
    defer_loading: Option<bool>,
    max_uses: Option<u32>,
    user_location: Option<&'a RawValue>,
    allowed_domains: BoundedList<String>,
    blocked_domains: BoundedList<String>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object with a type")]
struct WireToolChoice {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    disable_parallel_tool_use: Option<bool>,
}

#[derive(Default, Deserialize)]
struct ThinkingConfig {
    #[serde(rename = "type")]
    kind: Option<String>,
    budget_tokens: Option<u64>,
    display: Option<String>,
}

impl ThinkingConfig {
    /// The thresholds lie between the budgets that clients send for their low, medium and high levels.
    fn infer_effort(&self) -> Option<Effort> {
        match (self.kind.as_deref(), self.budget_tokens) {
            (Some("disabled"), _) => Some(Effort::None),
            (_, Some(..=4096)) => Some(Effort::Low),
            (_, Some(4097..16_000)) => Some(Effort::Medium),
            (_, Some(_)) | (Some("enabled" | "adaptive"), None) => Some(Effort::High),
            _ => None,
        }
    }
}

#[derive(Default, Deserialize)]
struct OutputConfig<'a> {
    effort: Option<String>,
    #[serde(borrow)]
    format: Option<WireOutputFormat<'a>>,
}

#[derive(Default, Deserialize)]
struct RequestMetadata {
    user_id: Option<String>,
}

pub(crate) fn decode_request(text: &str, headers: &HeaderMap) -> Result<DecodedRequest, RequestError> {
    let (body, mut dropped_parameters) = request::decode_body::<RequestBody>(text)?;
    reject_if(body.messages.0.is_empty(), "messages", "at least one message is required")?;
    reject_if(!body.mcp_servers.0.is_empty(), "mcp_servers", "the gateway does not connect to MCP servers")?;
    reject_if(body.container.is_some(), "container", "the gateway runs no containers")?;
    reject_if(body.thread.is_some(), "thread", "the gateway stores no conversations; send the full history")?;

    let thinking = dropped_parameters.record_optional_unknown_fields("thinking.", body.thinking);
    let hide_thinking = matches!(thinking.kind.as_deref(), None | Some("disabled"));
    let is_known_type = matches!(thinking.kind.as_deref(), None | Some("enabled" | "adaptive" | "disabled"));
    dropped_parameters.insert_if(!is_known_type, "thinking.type");
    // Thinking text is always sent, because the next turn receives it only from the client's history.
    dropped_parameters.insert_if(thinking.display.as_deref() == Some("omitted"), "thinking.display");
    let output_config = dropped_parameters.record_optional_unknown_fields("output_config.", body.output_config);
    let effort = request::parse_effort("output_config.effort", output_config.effort, &mut dropped_parameters);
    dropped_parameters.insert_if(effort.is_some() && thinking.budget_tokens.is_some(), "thinking.budget_tokens");
    let output_format = request::decode_output_format("output_config.format", output_config.format)?
        .or(request::decode_output_format("output_format", body.output_format)?)
        // This API has no `strict` flag for a format, because it always guarantees the schema.
        .map(|format| OutputFormat { is_validated: true, ..format });

    let is_priority = request::parse_priority("speed", body.speed, &mut dropped_parameters);

    let user_id = dropped_parameters.record_optional_unknown_fields("metadata.", body.metadata).user_id;
    let session_id = user_id.as_deref().and_then(parse_session_id);
    dropped_parameters.insert_if(user_id.is_some() && session_id.is_none(), "metadata.user_id");

    let mut tool_set = decode_tools(body.tools, &mut dropped_parameters)?;
    let mut history_decoder = HistoryDecoder::new(&mut tool_set, &mut dropped_parameters);
    let RequestBody { max_tokens, temperature, top_p, top_k, .. } = body;
    let choice = body.tool_choice.unwrap_or_default();
    let client = Client::from_headers(headers);
    let mut request = Request {
        model: request::validate_name(body.model, "model")?,
        effort: effort.or(thinking.infer_effort()),
        is_priority,
        system: history_decoder.decode_instructions("system", body.system)?,
        messages: history_decoder.decode_messages(body.messages)?,
        is_single_tool_call: choice.disable_parallel_tool_use == Some(true),
        treats_filter_as_refusal: client.retries_filtered_response(),
        tool_choice: decode_tool_choice(choice, &tool_set)?,
        output_format,
        sampling: request::validate_sampling(
            Sampling { max_tokens, temperature, top_p, top_k, seed: None },
            "max_tokens",
        )?,
        stop_sequences: body.stop_sequences.0,
        conversation_id: client::find_conversation_id(headers, session_id),
        ..Request::default()
    };
    request::hoist_system_messages(&mut request);
    tool_set.apply_to_request(&mut request)?;
    request.dropped_parameters = dropped_parameters.into_names();
    let options = ApiOptions::Messages(MessagesOptions { hide_thinking });
    Ok(DecodedRequest {
        request,
        is_streaming: body.stream == Some(true),
        response_options: ResponseOptions { client, options },
    })
}

/// Claude Code embeds its session id in `user_id`: as JSON, or in older releases as `user_…_session_…`.
fn parse_session_id(user_id: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct UserId {
        session_id: String,
    }
    match serde_json::from_str::<UserId>(user_id) {
        Ok(user) => Some(user.session_id),
        Err(_) => user_id.rsplit_once("_session_").map(|(_, session_id)| session_id.to_owned()),
    }
}

fn decode_tools(
    tools: BoundedList<WithUnknownFields<WireTool>>,
    dropped_parameters: &mut DroppedParameters,
) -> Result<ToolSet, RequestError> {
    let mut tool_set = ToolSet::default();
    let mut has_server_tool_search = false;
    decode_entries("tools", tools, |wire_tool| {
        let wire_tool = dropped_parameters.record_unknown_fields("tools[].", wire_tool);
        match wire_tool.kind.as_deref().unwrap_or("custom") {
            kind if kind.starts_with("web_search_") => {
                let (allowed_domains, blocked_domains) = (wire_tool.allowed_domains.0, wire_tool.blocked_domains.0);
                tool_set.web_search =
                    Some(WebSearch { max_uses: wire_tool.max_uses, allowed_domains, blocked_domains });
                tool_set.user_location = wire_tool.user_location.map(RawValue::to_string);
            }
            // A tool search is replaced by loading all tools, and Claude Code declares the advisor on its own.
            kind if kind.starts_with("tool_search_") || kind.starts_with("advisor_") => {
                has_server_tool_search |= kind.starts_with("tool_search_");
                dropped_parameters.insert(&format!("tools.{kind}"));
            }
            _ => {
                let is_deferred = wire_tool.defer_loading == Some(true);
                tool_set.insert_tool(decode_client_tool(wire_tool)?, is_deferred);
            }
        }
        Ok(())
    })?;
    if has_server_tool_search || tool_set.has_only_deferred_tools() {
        // The model cannot search for deferred tools.
        let has_deferred = tool_set.load_deferred_tools();
        dropped_parameters.insert_if(has_deferred, "tools[].defer_loading");
    }
    Ok(tool_set)
}

fn decode_client_tool(wire_tool: WireTool) -> Result<Tool, RequestError> {
    let (mut description, schema) = match wire_tool.kind.as_deref() {
        None | Some("custom") => (
            wire_tool.description.unwrap_or_default(),
            decode_schema(wire_tool.input_schema, "input_schema")?.unwrap_or_default(),
        ),
        Some(kind) => {
            let (description, schema) =
                built_in_tools::find_definition(kind).ok_or_else(|| build_hosted_tool_error(kind))?;
            (description, schema.to_string())
        }
    };
    if let Some(examples) = wire_tool.input_examples.filter(|examples| examples.get() != "[]") {
        append_paragraph(&mut description, format!("Example inputs: {examples}"));
    }
    let name = ToolName::from_name(require_field(wire_tool.name.filter(|name| !name.is_empty()), "name")?);
    let is_strict = wire_tool.strict == Some(true);
    Ok(Tool { name, description, input: ToolInput::Schema(schema), is_strict, is_validated: is_strict })
}

fn decode_tool_choice(choice: WireToolChoice, tool_set: &ToolSet) -> Result<ToolChoice, RequestError> {
    Ok(match choice.kind.as_deref().unwrap_or("auto") {
        "auto" => ToolChoice::Auto,
        "none" => ToolChoice::None,
        "any" => ToolChoice::Required,
        "tool" => match require_field(choice.name, "tool_choice.name")? {
            name if name == "web_search" && tool_set.web_search.is_some() => ToolChoice::WebSearch,
            name => ToolChoice::Named(ToolName::from_name(name)),
        },
        unknown_type => return Err(RequestError::new_unsupported("tool_choice.type", unknown_type)),
    })
}
