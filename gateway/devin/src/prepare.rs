//! The CPU-bound part of a turn: model resolution, validation and encoding.

use std::sync::Arc;

use llm::{DroppedParameters, Failure, Request};

use crate::attachments::NewAttachments;
use crate::catalog::{ModelSelector, ResolvedModel};
use crate::ids::Digest;
use crate::model::ModelSpec;
use crate::prompt::{self, EncodedPrompt, Fallback, FallbackCache, RequestDraft, WebSearchState, compaction};
use crate::search_results::restore_hits;
use crate::settings::Settings;
use crate::state::AdapterState;
use crate::tool_mapping::DecodeOptions;

/// An encoded request, with everything that its turn needs.
pub struct PreparedRequest {
    pub state: Arc<AdapterState>,
    pub settings: Arc<Settings>,
    pub target_model: Arc<ModelSpec>,
    /// Set if `target_model` was resolved without a catalog.
    pub provisional_selector: Option<ModelSelector>,
    pub conversation_digest: Digest,
    pub prompt: EncodedPrompt,
    /// The turn reports it like an overflow from the upstream, which some clients recognize only inside a stream.
    pub size_failure: Option<Failure>,
    /// A digest of the model and its input. Set only if the client sent a conversation id, as agents do.
    pub refusal_key: Option<Digest>,
    pub decode_options: Arc<DecodeOptions>,
    pub web_search: Option<WebSearchState>,
    pub search_only_query: Option<String>,
    pub new_attachments: NewAttachments,
    /// The fallbacks that `prompt` already has.
    pub fallbacks: Vec<Fallback>,
    /// The number of messages that an earlier turn's summary replaced.
    pub summarized_message_count: Option<usize>,
    pub dropped_parameters: DroppedParameters,
}

/// Takes time proportional to the size of `request` and performs no network I/O.
pub fn prepare_request(state: Arc<AdapterState>, mut request: Request) -> Result<PreparedRequest, Failure> {
    let resolver = state.create_resolver();
    let selector = ModelSelector {
        name: request.model.take().filter(|name| !name.is_empty()),
        effort: request.effort,
        is_priority: request.is_priority,
    };
    let ResolvedModel { spec: target_model, is_effort_ignored, is_priority_ignored } =
        resolver.resolve_model(&selector);
    let new_attachments = NewAttachments::from_history(&request.messages);
    new_attachments.check_supported(&target_model, &state.rejected_attachments)?;
    let search_only_query = prompt::extract_search_only_query(&request);
    let has_conversation_id = request.conversation_id.is_some();
    restore_hits(&mut request.messages, &state.search_cache);

    let RequestDraft { mut chat, conversation_digest, decode_options, web_search, mut dropped_parameters } =
        RequestDraft::new(request)?;
    dropped_parameters.insert_if(is_effort_ignored, "reasoning_effort");
    dropped_parameters.insert_if(is_priority_ignored, "service_tier");
    state.thinking_cache.restore_thinking(&mut chat.chat_message_prompts);
    let refusal_key = has_conversation_id.then(|| prompt::hash_request(&chat).chain_bytes(target_model.uid()));
    let summarized_message_count = match resolver.settings.compact_at_tokens {
        Some(_) => compaction::apply_cached_summary(&mut chat, &state.summary_cache),
        None => None,
    };
    // A router's prompt is adapted after the router has assigned a model.
    let adapted_model = (!target_model.is_router).then(|| target_model.clone());
    let fallbacks = adapted_model.as_ref().map_or_else(Vec::new, |model| {
        prompt::apply_capabilities(&mut chat, model, &mut dropped_parameters);
        let cache_key = FallbackCache::compute_key(conversation_digest, model);
        state.fallback_cache.apply_confirmed(cache_key, &mut chat, &mut dropped_parameters)
    });
    let mut prompt = EncodedPrompt::new(chat, adapted_model);
    let size_failure =
        prompt::fit_to_size_limit(&mut prompt, new_attachments.is_in_last_message(), &mut dropped_parameters).err();
    Ok(PreparedRequest {
        prompt,
        size_failure,
        provisional_selector: (!resolver.catalog.is_loaded()).then_some(selector),
        state,
        settings: resolver.settings,
        target_model,
        conversation_digest,
        refusal_key,
        decode_options: Arc::new(decode_options),
        web_search,
        search_only_query,
        new_attachments,
        fallbacks,
        summarized_message_count,
        dropped_parameters,
    })
}
