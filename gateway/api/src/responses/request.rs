//! Decodes the parameters of a Responses request.

use http::HeaderMap;
use llm::{DroppedParameters, Failure, FailureKind, FailureStage, Request, Sampling, ToolChoice};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::input::{ConversationContext, DecodedInput, ReasoningConfig, WireItem};
use crate::client::{self, Client};
use crate::decoded_request::{ApiOptions, DecodedRequest, ResponseOptions, ResponsesOptions, Transport};
use crate::json::{BoundedList, StringOrList, WithUnknownFields};
use crate::openai::{ToolDeclarations, WireToolChoice, WireTools};
use crate::request::{self, RecordUnknownFields, WireOutputFormat};
use crate::request_error::{RequestError, reject_if};

/// The `include` values that every response already satisfies.
const ALWAYS_INCLUDED_FIELDS: [&str; 3] =
    ["reasoning.encrypted_content", "web_search_call.action.sources", "web_search_call.results"];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(crate) struct RequestBody<'a> {
    /// `type`, `generate` and `stream_id` apply only to WebSocket messages.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub generate: Option<bool>,
    pub stream_id: Option<String>,
    pub previous_response_id: Option<String>,
    model: Option<String>,
    instructions: Option<String>,
    input: StringOrList<WithUnknownFields<'a, WireItem<'a>>>,
    stream: Option<bool>,
    tools: WireTools<'a>,
    tool_choice: StringOrList<WireToolChoice>,
    parallel_tool_calls: Option<bool>,
    max_tool_calls: Option<u32>,
    reasoning: Option<WithUnknownFields<'a, ReasoningConfig>>,
    text: Option<WithUnknownFields<'a, TextConfig<'a>>>,
    service_tier: Option<String>,
    max_output_tokens: Option<u64>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    include: BoundedList<String>,
    prompt_cache_key: Option<String>,
    background: Option<bool>,
    conversation: Option<IgnoredAny>,
    prompt: Option<IgnoredAny>,
    top_logprobs: Option<u64>,
}

#[derive(Default, Deserialize)]
struct TextConfig<'a> {
    #[serde(borrow)]
    format: Option<WireOutputFormat<'a>>,
}

pub(crate) fn decode_request(text: &str, headers: &HeaderMap) -> Result<DecodedRequest, Failure> {
    let (mut body, mut dropped_parameters) = request::decode_body::<RequestBody>(text)?;
    if body.previous_response_id.is_some() {
        return Err(build_unknown_response_error("responses are not stored; send the full history as input"));
    }
    reject_if(body.generate == Some(false), "generate", "only a WebSocket can be prewarmed")?;
    dropped_parameters.insert_if(body.stream_id.is_some(), "stream_id");
    let input = body.take_input(&mut dropped_parameters)?;
    Ok(body.into_decoded_request(input.context, input.is_compaction, Transport::Http, headers, dropped_parameters)?)
}

pub(crate) fn build_unknown_response_error(reason: &str) -> Failure {
    let message = format!("previous_response_id: previous response not found: {reason}");
    Failure::new(FailureKind::UnknownPreviousResponse, FailureStage::RequestDecode, message)
}

impl RequestBody<'_> {
    pub fn take_input(&mut self, dropped_parameters: &mut DroppedParameters) -> Result<DecodedInput, RequestError> {
        DecodedInput::from_items(std::mem::take(&mut self.input), dropped_parameters)
    }

    /// Builds the request that continues `context`, which already includes this body's input.
    pub fn into_decoded_request(
        self,
        context: ConversationContext,
        is_compaction: bool,
        transport: Transport,
        headers: &HeaderMap,
        mut dropped_parameters: DroppedParameters,
    ) -> Result<DecodedRequest, RequestError> {
        self.validate_parameters(&context, &mut dropped_parameters)?;
        let effort = dropped_parameters.record_optional_unknown_fields("reasoning.", self.reasoning).effort;
        let format = dropped_parameters.record_optional_unknown_fields("text.", self.text).format;
        let Self { max_output_tokens: max_tokens, temperature, top_p, .. } = self;
        let sampling = Sampling { max_tokens, temperature, top_p, ..Sampling::default() };
        let client = Client::from_headers(headers);
        let mut request = Request {
            model: request::validate_name(self.model, "model")?,
            effort: context.effort.or(request::parse_effort("reasoning.effort", effort, &mut dropped_parameters)),
            is_priority: request::parse_priority("service_tier", self.service_tier, &mut dropped_parameters),
            system: self.instructions.unwrap_or_default(),
            messages: context.messages,
            is_single_tool_call: self.parallel_tool_calls == Some(false),
            treats_filter_as_refusal: client.retries_filtered_response(),
            output_format: request::decode_output_format("text.format", format)?,
            sampling: request::validate_sampling(sampling, "max_output_tokens")?,
            conversation_id: client::find_conversation_id(headers, self.prompt_cache_key),
            ..Request::default()
        };
        request::hoist_system_messages(&mut request);

        let mut declarations = ToolDeclarations::default();
        declarations.decode_tools("tools", self.tools, &mut dropped_parameters)?;
        declarations.merge_declarations(context.declarations);
        let (has_tool_search, built_in_tools) = (declarations.has_tool_search, declarations.built_in_tools.clone());
        if super::withheld_tools::exclude_tools(&mut declarations, &mut request) {
            dropped_parameters.insert("tools.withheld");
        }
        declarations.apply_to_request(self.tool_choice, &mut request, &mut dropped_parameters)?;
        if let Some(search) = &mut request.web_search {
            search.max_uses = self.max_tool_calls;
        }
        if is_compaction {
            (request.tool_choice, request.output_format) = (ToolChoice::None, None);
        }
        request.dropped_parameters = dropped_parameters.into_names();

        let is_streaming = self.stream == Some(true) || transport != Transport::Http;
        let options = ResponsesOptions {
            transport,
            is_compaction,
            has_tool_search,
            built_in_tools,
            previous_response_id: self.previous_response_id,
            tool_choice: request.tool_choice.clone(),
            parallel_tool_calls: !request.is_single_tool_call,
            sampling: request.sampling.clone(),
        };
        let options = ApiOptions::Responses(Box::new(options));
        Ok(DecodedRequest { request, is_streaming, response_options: ResponseOptions { client, options } })
    }

    fn validate_parameters(
        &self,
        context: &ConversationContext,
        dropped_parameters: &mut DroppedParameters,
    ) -> Result<(), RequestError> {
        const LOGPROBS_ERROR_MESSAGE: &str = "the upstream reports no log probabilities";
        reject_if(
            self.background == Some(true),
            "background",
            "responses are not stored, so none can be fetched later",
        )?;
        reject_if(self.conversation.is_some(), "conversation", "conversations are not stored; send the full history")?;
        reject_if(self.prompt.is_some(), "prompt", "prompts are not stored; send instructions")?;
        reject_if(self.top_logprobs.is_some_and(|count| count > 0), "top_logprobs", LOGPROBS_ERROR_MESSAGE)?;
        reject_if(
            context.messages.is_empty() && self.generate != Some(false),
            "input",
            "at least one message is required",
        )?;
        for field in self.include.0.iter().filter(|field| !ALWAYS_INCLUDED_FIELDS.contains(&field.as_str())) {
            reject_if(field.ends_with("logprobs"), "include", LOGPROBS_ERROR_MESSAGE)?;
            dropped_parameters.insert(&format!("include.{field}"));
        }
        Ok(())
    }
}
