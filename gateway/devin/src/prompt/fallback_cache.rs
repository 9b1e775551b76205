//! The fallbacks that succeeded in each conversation.
//!
//! One success may be a coincidence with the end of an outage, so a fallback is applied in advance only after it was
//! needed in two turns, and only for a limited time.

use std::time::Duration;

use devin_proto::api::GetChatMessageRequest as Chat;
use llm::DroppedParameters;
use tokio::time::Instant;

use super::fallbacks::Fallback;
use crate::ids::Digest;
use crate::lru_cache::SharedLruCache;
use crate::model::ModelSpec;

const MAX_CONVERSATION_COUNT: usize = 1024;
const MAX_FALLBACKS_PER_CONVERSATION: usize = 32;
/// After this time the unmodified request is tried again.
const CONFIRMATION_TTL: Duration = Duration::from_mins(10);

#[derive(Clone)]
pub struct CachedFallback {
    pub fallback: Fallback,
    /// The fallback applies only to a history with this message, whose id is a digest of all earlier ones.
    pub anchor_message_id: String,
    /// When it was last needed again.
    pub confirmed_at: Option<Instant>,
}

pub struct FallbackCache(SharedLruCache<Vec<CachedFallback>>);

impl Default for FallbackCache {
    fn default() -> Self {
        Self(SharedLruCache::new(MAX_CONVERSATION_COUNT))
    }
}

impl FallbackCache {
    /// Returns the key of a conversation with one model.
    pub fn compute_key(conversation_digest: Digest, model: &ModelSpec) -> Digest {
        conversation_digest.chain_bytes(model.uid())
    }

    /// Lists the fallbacks that succeeded earlier in the history of `chat`.
    pub fn list_fallbacks(&self, key: Digest, chat: &Chat) -> Vec<CachedFallback> {
        let mut entries = self.0.get(key).unwrap_or_default();
        let messages = &chat.chat_message_prompts;
        entries.retain(|entry| messages.iter().any(|message| message.message_id == entry.anchor_message_id));
        entries
    }

    /// Applies the confirmed fallbacks to `chat`, and returns them.
    pub fn apply_confirmed(
        &self,
        key: Digest,
        chat: &mut Chat,
        dropped_parameters: &mut DroppedParameters,
    ) -> Vec<Fallback> {
        let mut fallbacks = Vec::new();
        for CachedFallback { fallback, confirmed_at, .. } in self.list_fallbacks(key, chat) {
            if confirmed_at.is_some_and(|confirmed_at| confirmed_at.elapsed() < CONFIRMATION_TTL) {
                fallback.apply_to_request(chat, dropped_parameters);
                fallbacks.push(fallback);
            }
        }
        fallbacks
    }

    pub fn save_fallback(&self, key: Digest, new_entry: CachedFallback) {
        let mut entries = self.0.get(key).unwrap_or_default();
        entries.retain(|entry| {
            entry.fallback != new_entry.fallback || entry.anchor_message_id != new_entry.anchor_message_id
        });
        if entries.len() == MAX_FALLBACKS_PER_CONVERSATION {
            entries.remove(0);
        }
        entries.push(new_entry);
        self.0.put(key, entries);
    }
}
