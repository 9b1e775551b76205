//! Converts a neutral request to the upstream's message type, independently of the model.

use devin_proto::api::{ChatMessageRequestType, GetChatMessageRequest as Chat};
use devin_proto::common::{ChatMessageSource as Source, CompletionConfiguration, ConversationalPlannerMode};
use llm::{DroppedParameters, Failure, Request, Sampling, ToolChoice};

use super::digest::{assign_message_ids, hash_message};
use super::invalid_request::build_invalid_request_failure;
use super::tool_choice::map_tool_choice;
use super::tools::ToolRegistry;
use super::web_search::{MAX_SEARCH_COUNT, WebSearchState};
use super::{history, media};
use crate::ids::Digest;
use crate::tool_mapping::DecodeOptions;

pub const DEFAULT_MAX_TOKENS: u64 = 128_000;
const MAX_STOP_SEQUENCE_COUNT: usize = 256;
const MAX_STOP_BYTES: usize = 64 << 10;

/// An upstream request before model-specific changes.
pub struct RequestDraft {
    pub chat: Chat,
    pub conversation_digest: Digest,
    pub decode_options: DecodeOptions,
    pub web_search: Option<WebSearchState>,
    pub dropped_parameters: DroppedParameters,
}

impl RequestDraft {
    pub fn new(request: Request) -> Result<Self, Failure> {
        check_stop_sequences(&request.stop_sequences)?;
        let mut dropped_parameters = DroppedParameters::from_names(request.dropped_parameters);
        dropped_parameters.insert_if(media::has_image_url(&request.messages), "image_url");
        let max_uses = request.web_search.as_ref().and_then(|web_search| web_search.max_uses);
        dropped_parameters.insert_if(max_uses > Some(MAX_SEARCH_COUNT), "max_uses");

        let mut tools = ToolRegistry::new(request.tools)?;
        let search_tool = request.web_search.is_some().then(|| tools.declare_search());
        let answer_tool = request.output_format.map(|format| tools.declare_answer(format)).transpose()?;
        let map_choice = |choice| map_tool_choice(choice, &tools, search_tool.as_deref(), answer_tool.as_deref());
        let initial_tool_choice = map_choice(&request.tool_choice)?;
        let follow_up_tool_choice = map_choice(&ToolChoice::Auto)?;
        dropped_parameters.insert_if(tools.schema_normalizer.has_relaxed_reference, "tools.$ref");

        let mut messages = history::normalize_history(request.messages, &mut tools);
        if messages.is_empty() {
            messages.push(history::build_message(Source::User, String::new()));
        }
        let conversation_digest = match &request.conversation_id {
            Some(name) => Digest::default().chain_bytes(name),
            // The messages before the first answer never change, and distinguish a subagent from its parent.
            None => {
                let leading_messages = messages.iter().take_while(|message| !history::is_assistant(message));
                leading_messages.fold(Digest::default().chain_bytes(&request.system), hash_message)
            }
        };
        assign_message_ids(&mut messages, conversation_digest);

        let chat = Chat {
            prompt: request.system,
            chat_message_prompts: messages,
            request_type: ChatMessageRequestType::Cascade.into(),
            planner_mode: ConversationalPlannerMode::Default.into(),
            configuration: Some(build_configuration(&request.sampling)),
            tools: tools.definitions,
            tool_choice: initial_tool_choice,
            disable_parallel_tool_calls: request.is_single_tool_call,
            ..Chat::default()
        };
        let decode_options = DecodeOptions {
            roles: tools.roles,
            is_single_call: request.is_single_tool_call,
            treats_filter_as_refusal: request.treats_filter_as_refusal,
            is_structured: answer_tool.is_some(),
            stop_sequences: request.stop_sequences,
        };
        let web_search = request
            .web_search
            .zip(search_tool)
            .map(|(options, tool)| WebSearchState::new(options, tool, follow_up_tool_choice))
            .transpose()?;
        Ok(Self { chat, conversation_digest, decode_options, web_search, dropped_parameters })
    }
}

fn check_stop_sequences(sequences: &[String]) -> Result<(), Failure> {
    if sequences.len() <= MAX_STOP_SEQUENCE_COUNT && sequences.iter().map(String::len).sum::<usize>() <= MAX_STOP_BYTES
    {
        return Ok(());
    }
    let message =
        format!("at most {MAX_STOP_SEQUENCE_COUNT} stop sequences are supported, {MAX_STOP_BYTES} bytes in total");
    Err(build_invalid_request_failure("stop", message))
}

/// The defaults are the Devin CLI's.
fn build_configuration(sampling: &Sampling) -> CompletionConfiguration {
    // Zero is encoded as unset, which the upstream rejects (R43).
    const MIN_SAMPLING_VALUE: f64 = 0.0001;
    CompletionConfiguration {
        num_completions: 1,
        max_tokens: sampling.max_tokens.map_or(DEFAULT_MAX_TOKENS, |count| count.max(1)),
        max_newlines: 400,
        temperature: sampling.temperature.unwrap_or(1.0).max(MIN_SAMPLING_VALUE),
        top_k: sampling.top_k.filter(|&count| count > 0).unwrap_or(40),
        top_p: sampling.top_p.unwrap_or(0.95).max(MIN_SAMPLING_VALUE),
        seed: sampling.seed.unwrap_or(0),
        ..CompletionConfiguration::default()
    }
}
