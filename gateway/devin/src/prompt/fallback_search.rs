//! Finds the construct that the upstream rejects, by trying each fallback alone and then all of them together.

use std::collections::VecDeque;

use llm::DroppedParameters;
use tokio::time::Instant;

use super::encoded::EncodedPrompt;
use super::fallback_cache::{CachedFallback, FallbackCache};
use super::fallbacks::Fallback;
use super::history::is_assistant;
use crate::ids::Digest;

pub struct FallbackSearch {
    rejected_prompt: EncodedPrompt,
    cache_key: Digest,
    /// Each is the entry that is cached if its fallback succeeds.
    untried_candidates: VecDeque<CachedFallback>,
    /// The candidates that changed the prompt, to be combined at the end.
    tried_candidates: Vec<CachedFallback>,
    current_candidates: Vec<CachedFallback>,
    dropped_parameters: DroppedParameters,
}

impl FallbackSearch {
    /// `is_file_rejection`: the error named documents or video as its cause.
    pub fn new(
        rejected_prompt: EncodedPrompt,
        cache: &FallbackCache,
        cache_key: Digest,
        is_file_rejection: bool,
        has_new_attachment: bool,
    ) -> Self {
        let chat = rejected_prompt.decode_request();
        let messages = &chat.chat_message_prompts;
        // Clients edit their last user message between turns, but not an answer.
        let anchor_message = messages.iter().rfind(|message| is_assistant(message)).or(messages.last());
        let anchor_message_id = anchor_message.map(|message| message.message_id.clone()).unwrap_or_default();
        // A fallback that succeeded in an earlier turn is tried first, and a second success confirms it.
        let mut candidates: VecDeque<_> = cache.list_fallbacks(cache_key, &chat).into();
        candidates.iter_mut().for_each(|candidate| candidate.confirmed_at = Some(Instant::now()));
        for fallback in Fallback::list_candidates(&chat, has_new_attachment).into_iter().chain([Fallback::OmitFiles]) {
            if candidates.iter().all(|candidate| candidate.fallback != fallback) {
                let anchor_message_id = anchor_message_id.clone();
                candidates.push_back(CachedFallback { fallback, anchor_message_id, confirmed_at: None });
            }
        }
        candidates.retain(|candidate| (candidate.fallback == Fallback::OmitFiles) == is_file_rejection);
        Self {
            rejected_prompt,
            cache_key,
            untried_candidates: candidates,
            tried_candidates: Vec::new(),
            current_candidates: Vec::new(),
            dropped_parameters: DroppedParameters::default(),
        }
    }

    /// Returns `None` when every fallback that changes the prompt has been tried.
    pub fn build_next_prompt(&mut self) -> Option<EncodedPrompt> {
        let mut chat = self.rejected_prompt.decode_request();
        self.dropped_parameters = DroppedParameters::default();
        let mut apply_candidate =
            |candidate: &CachedFallback| candidate.fallback.apply_to_request(&mut chat, &mut self.dropped_parameters);
        if let Some(candidate) = std::iter::from_fn(|| self.untried_candidates.pop_front()).find(&mut apply_candidate) {
            self.tried_candidates.push(candidate.clone());
            self.current_candidates = vec![candidate];
        } else if self.tried_candidates.len() > 1 {
            self.current_candidates = std::mem::take(&mut self.tried_candidates);
            self.current_candidates.retain(apply_candidate);
        } else {
            return None;
        }
        Some(EncodedPrompt::new(chat, self.rejected_prompt.adapted_model.clone()))
    }

    /// Caches the fallbacks of the last prompt, which the upstream accepted. Returns them and what they dropped.
    pub fn record_success(self, cache: &FallbackCache) -> (Vec<Fallback>, DroppedParameters) {
        self.current_candidates.iter().for_each(|candidate| cache.save_fallback(self.cache_key, candidate.clone()));
        (self.current_candidates.into_iter().map(|candidate| candidate.fallback).collect(), self.dropped_parameters)
    }
}
