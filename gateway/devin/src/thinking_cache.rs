//! Restores the signed thinking of an assistant turn that a client sends back without its signature.
//!
//! Some APIs have no field for a signature, and Gemini answers a tool result with nothing if it is missing (R60).

use std::sync::Arc;

use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::ChatMessageSource;
use llm::{Event, Thinking};
use lru::LruCache;
use parking_lot::Mutex;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::ids::Digest;

const MAX_ENTRY_COUNT: usize = 8192;
const MAX_TOTAL_BYTES: usize = 16 << 20;

/// Keyed by call id or, for a turn without calls, by the preceding history and the turn's text.
pub struct ThinkingCache(Mutex<CacheState>);

struct CacheState {
    entries: LruCache<Digest, Arc<Thinking>>,
    total_bytes: usize,
}

impl Default for ThinkingCache {
    fn default() -> Self {
        Self(Mutex::new(CacheState { entries: LruCache::unbounded(), total_bytes: 0 }))
    }
}

/// Collects the thinking and the cache keys of one response.
#[derive(Default)]
pub struct ThinkingCollector {
    thinking: Thinking,
    text_hasher: Xxh3Default,
    call_keys: Vec<Digest>,
}

impl ThinkingCollector {
    pub fn push_event(&mut self, event: &Event) {
        match event {
            Event::Text(text) => self.text_hasher.update(text.as_bytes()),
            Event::Thinking(text) => self.thinking.text.push_str(text),
            Event::CallStart { id, .. } => self.call_keys.push(compute_call_key(id)),
            // A message has one signature field, and a signature with text takes precedence over a redacted one.
            Event::Signature(signature) => {
                (self.thinking.signature, self.thinking.is_redacted) = (Some(signature.clone()), false)
            }
            Event::RedactedThinking(signature) if self.thinking.signature.is_none() => {
                (self.thinking.signature, self.thinking.is_redacted) = (Some(signature.clone()), true);
            }
            _ => {}
        }
    }
}

impl ThinkingCache {
    /// Has no effect for an unsigned response. `history_digest` is that of the response's prompt.
    pub fn save_response(&self, collector: ThinkingCollector, history_digest: Digest) {
        let ThinkingCollector { mut thinking, text_hasher, call_keys: mut keys } = collector;
        if thinking.signature.is_none() {
            return;
        }
        if keys.is_empty() {
            keys.push(compute_text_key(history_digest, text_hasher.digest()));
        }
        thinking.text.shrink_to_fit();
        let thinking = Arc::new(thinking);
        let mut state = self.0.lock();
        for key in keys {
            let replaced_bytes = state.entries.put(key, thinking.clone()).map_or(0, |entry| count_bytes(&entry));
            state.total_bytes = state.total_bytes + count_bytes(&thinking) - replaced_bytes;
        }
        while (state.total_bytes > MAX_TOTAL_BYTES || state.entries.len() > MAX_ENTRY_COUNT)
            && let Some((_, entry)) = state.entries.pop_lru()
        {
            state.total_bytes -= count_bytes(&entry);
        }
    }

    pub fn restore_thinking(&self, messages: &mut [ChatMessagePrompt]) {
        let mut history_digest = Digest::default();
        for message in messages {
            if message.source() == ChatMessageSource::System
                && message.signature.is_empty()
                && let Some(thinking) = self.find_thinking(message, history_digest)
                && let Some(signature) = &thinking.signature
            {
                message.thinking.clone_from(&thinking.text);
                message.signature.clone_from(&signature.0);
                message.thinking_redacted = thinking.is_redacted;
            }
            history_digest = Digest::default().chain_bytes(&message.message_id);
        }
    }

    fn find_thinking(&self, message: &ChatMessagePrompt, history_digest: Digest) -> Option<Arc<Thinking>> {
        let find_entry = |key| self.0.lock().entries.get(&key).cloned();
        if message.tool_calls.is_empty() {
            find_entry(compute_text_key(history_digest, xxh3_64(message.prompt.as_bytes())))
        } else {
            message.tool_calls.iter().find_map(|call| find_entry(compute_call_key(&call.id)))
        }
    }
}

fn compute_call_key(call_id: &str) -> Digest {
    Digest::default().chain_bytes(call_id)
}

fn compute_text_key(history_digest: Digest, text_hash: u64) -> Digest {
    history_digest.chain_bytes(text_hash.to_le_bytes())
}

fn count_bytes(thinking: &Thinking) -> usize {
    thinking.text.len() + thinking.signature.as_ref().map_or(0, |signature| signature.0.len())
}

#[cfg(test)]
mod tests {
    use llm::Signature;

    use super::*;

    #[test]
    fn cache_evicts_oldest_entries_above_byte_limit() {
        let cache = ThinkingCache::default();
        let history_digests = [0, 1, 2, 2].map(|index| Digest::default().chain_bytes([index]));
        for history_digest in history_digests {
            let mut collector = ThinkingCollector::default();
            collector.push_event(&Event::Signature(Signature("s".repeat(MAX_TOTAL_BYTES / 2))));
            cache.save_response(collector, history_digest);
        }
        let is_cached = |digest| cache.find_thinking(&ChatMessagePrompt::default(), digest).is_some();
        assert_eq!(history_digests.map(is_cached), [false, true, true, true]);
    }
}
