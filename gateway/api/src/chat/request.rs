//! Decodes a Chat Completions request.

use std::borrow::Cow;

use http::HeaderMap;
use llm::{
    Block, DroppedParameters, Message, Part, Request, Sampling, Thinking, ToolCall, ToolName, ToolResult, WebSearch,
    append_paragraph,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::client::{self, Client};
use crate::decoded_request::{ApiOptions, ChatOptions, DecodedRequest, ResponseOptions};
use crate::json::{BoundedList, StringOrList, WithUnknownFields};
use crate::openai::{
    CallArguments, ToolDeclarations, WireContent, WireToolChoice, WireTools, decode_parts, decode_tool_output,
};
use crate::request::{self, RecordUnknownFields, WireOutputFormat, join_text_parts};
use crate::request_error::{RequestError, decode_entries, reject_if, require_field};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RequestBody<'a> {
    model: Option<String>,
    messages: BoundedList<WithUnknownFields<'a, WireMessage<'a>>>,
    stream: Option<bool>,
    stream_options: Option<WithUnknownFields<'a, StreamOptions>>,
    tools: WireTools<'a>,
    tool_choice: StringOrList<WireToolChoice>,
    parallel_tool_calls: Option<bool>,
    functions: WireTools<'a>,
    function_call: StringOrList<WireToolChoice>,
    web_search_options: Option<WithUnknownFields<'a, WebSearchOptions<'a>>>,
    response_format: Option<WireOutputFormat<'a>>,
    reasoning_effort: Option<String>,
    service_tier: Option<String>,
    max_completion_tokens: Option<u64>,
    max_tokens: Option<u64>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    top_k: Option<u64>,
    seed: Option<i64>,
    stop: StringOrList<String>,
    prompt_cache_key: Option<String>,
    n: Option<u64>,
    logprobs: Option<bool>,
    modalities: BoundedList<String>,
    audio: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize)]
struct WebSearchOptions<'a> {
    #[serde(borrow)]
    user_location: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct WireMessage<'a> {
    #[serde(borrow)]
    role: Cow<'a, str>,
    #[serde(default, borrow)]
    content: WireContent<'a>,
    name: Option<String>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    #[serde(default)]
    tool_calls: BoundedList<WireToolCall>,
    function_call: Option<Box<WireFunctionCall>>,
    tool_call_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a tool call")]
struct WireToolCall {
    id: Option<String>,
    function: Option<Box<WireFunctionCall>>,
    custom: Option<Box<WireFunctionCall>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a function call")]
struct WireFunctionCall {
    name: String,
    #[serde(default)]
    arguments: CallArguments,
    /// Present only in a custom tool call.
    input: Option<String>,
}

pub(crate) fn decode_request(text: &str, headers: &HeaderMap) -> Result<DecodedRequest, RequestError> {
    let (body, mut dropped_parameters) = request::decode_body::<RequestBody>(text)?;
    reject_if(body.messages.0.is_empty(), "messages", "at least one message is required")?;
    reject_if(body.n.is_some_and(|n| n != 1), "n", "only one choice can be generated")?;
    reject_if(body.logprobs == Some(true), "logprobs", "the upstream reports no log probabilities")?;
    reject_if(body.modalities.0.iter().any(|modality| modality != "text"), "modalities", "only text can be generated")?;
    reject_if(body.audio.is_some(), "audio", "only text can be generated")?;

    let uses_legacy_functions = !body.functions.0.is_empty() && body.tools.0.is_empty();
    let sampling = Sampling {
        max_tokens: body.max_completion_tokens.or(body.max_tokens),
        temperature: body.temperature,
        top_p: body.top_p,
        top_k: body.top_k,
        seed: body.seed.map(i64::cast_unsigned),
    };
    let max_tokens_parameter =
        if body.max_completion_tokens.is_some() { "max_completion_tokens" } else { "max_tokens" };
    dropped_parameters.insert_if(body.max_tokens.is_some() && body.max_tokens != sampling.max_tokens, "max_tokens");
    let mut request = Request {
        model: request::validate_name(body.model, "model")?,
        effort: request::parse_effort("reasoning_effort", body.reasoning_effort, &mut dropped_parameters),
        is_priority: request::parse_priority("service_tier", body.service_tier, &mut dropped_parameters),
        messages: decode_messages(body.messages, &mut dropped_parameters)?,
        is_single_tool_call: uses_legacy_functions || body.parallel_tool_calls == Some(false),
        output_format: request::decode_output_format("response_format", body.response_format)?,
        sampling: request::validate_sampling(sampling, max_tokens_parameter)?,
        stop_sequences: body.stop.into_vec(|stop| stop),
        conversation_id: client::find_conversation_id(headers, body.prompt_cache_key),
        ..Request::default()
    };
    request::hoist_system_messages(&mut request);

    let mut declarations = ToolDeclarations::default();
    declarations.decode_tools("tools", body.tools, &mut dropped_parameters)?;
    declarations.decode_tools("functions", body.functions, &mut dropped_parameters)?;
    if let Some(tool) = declarations.built_in_tools.first() {
        return Err(RequestError::new("tools", format!("the tool {:?} requires the Responses API", tool.name)));
    }
    if let Some(options) = body.web_search_options {
        let options = dropped_parameters.record_unknown_fields("web_search_options.", options);
        declarations.user_location = options.user_location.map(RawValue::to_string);
        declarations.web_search = Some(WebSearch::default());
    }
    let choice = match (body.tool_choice, body.function_call) {
        (choice, StringOrList::Absent) | (StringOrList::Absent, choice) => choice,
        (choice, _) => {
            dropped_parameters.insert("function_call");
            choice
        }
    };
    declarations.apply_to_request(choice, &mut request, &mut dropped_parameters)?;

    let include_usage =
        dropped_parameters.record_optional_unknown_fields("stream_options.", body.stream_options).include_usage
            == Some(true);
    let options = ChatOptions { include_usage, uses_legacy_functions, include_citations: request.web_search.is_some() };
    request.dropped_parameters = dropped_parameters.into_names();
    let response_options =
        ResponseOptions { client: Client::from_headers(headers), options: ApiOptions::Chat(options) };
    Ok(DecodedRequest { request, is_streaming: body.stream == Some(true), response_options })
}

fn decode_messages(
    wire_messages: BoundedList<WithUnknownFields<WireMessage>>,
    dropped_parameters: &mut DroppedParameters,
) -> Result<Vec<Message>, RequestError> {
    let mut messages = Vec::with_capacity(wire_messages.0.len());
    // Legacy calls have no id, so a result refers to the latest call.
    let mut legacy_call_count = 0;
    let format_legacy_id = |call_number: usize| format!("call_legacy_{call_number}");
    decode_entries("messages", wire_messages, |message| {
        let message = dropped_parameters.record_unknown_fields("messages[].", message);
        let is_tool_result = matches!(&*message.role, "tool" | "function");
        let decode_content = if is_tool_result { decode_tool_output } else { decode_parts };
        let mut content = decode_content("content", message.content, dropped_parameters)?;
        let build_result = |call_id, content| Message::ToolResult(ToolResult { call_id, content, is_error: false });
        match message.name.filter(|name| !name.is_empty() && !is_tool_result) {
            // The model would imitate a prefix on its own messages.
            Some(_) if message.role == "assistant" => dropped_parameters.insert("messages[].name"),
            Some(name) => content.insert(0, Part::Text(format!("Message from {name}:"))),
            None => {}
        }
        messages.push(match &*message.role {
            "system" | "developer" => Message::System(join_text_parts(content)?),
            "user" => Message::User(content),
            "tool" => build_result(require_field(message.tool_call_id, "tool_call_id")?, content),
            "function" => build_result(format_legacy_id(legacy_call_count), content),
            "assistant" => {
                let thinking = message.reasoning_content.filter(|text| !text.is_empty());
                let thinking = thinking.map(|text| Block::Thinking(Thinking { text, ..Thinking::default() }));
                let mut text = join_text_parts(content)?;
                append_paragraph(&mut text, message.refusal.unwrap_or_default());
                let mut blocks: Vec<_> =
                    thinking.into_iter().chain((!text.is_empty()).then_some(Block::Text(text))).collect();
                decode_entries("tool_calls", message.tool_calls, |wire_call| {
                    let function_call = require_field(wire_call.function.or(wire_call.custom), "function")?;
                    blocks.push(build_call_block(wire_call.id.unwrap_or_default(), *function_call));
                    Ok(())
                })?;
                if let Some(function_call) = message.function_call {
                    legacy_call_count += 1;
                    blocks.push(build_call_block(format_legacy_id(legacy_call_count), *function_call));
                }
                Message::Assistant(blocks)
            }
            unknown_role => return Err(RequestError::new_unsupported("role", unknown_role)),
        });
        Ok(())
    })?;
    Ok(messages)
}

fn build_call_block(id: String, function_call: WireFunctionCall) -> Block {
    let is_freeform = function_call.input.is_some();
    let input = function_call.input.unwrap_or(function_call.arguments.0);
    Block::ToolCall(ToolCall { id, name: ToolName::from_name(function_call.name), input, is_freeform })
}
