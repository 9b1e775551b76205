//! Token counts and the prompt cache.

use std::hash::{Hash, Hasher};
use std::num::NonZeroUsize;
use std::time::Duration;

use devin_proto::api::GetChatMessageRequest;
use devin_proto::chat::ChatMessagePrompt;
use lru::LruCache;
use serde::Deserialize;
use tokio::time::Instant;
use xxhash_rust::xxh3::Xxh3Default;

use crate::rules::RuleSet;
use crate::{Model, ModelFamily};

const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_ATTACHMENT: u64 = 256;
const CACHE_TTL: Duration = Duration::from_secs(780);
const MAX_CACHED_PREFIXES: NonZeroUsize = NonZeroUsize::new(65_536).expect("not zero");

/// The token counts of one turn. `input` excludes `cache_read` and `cache_write`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

pub(crate) fn estimate_tokens(byte_count: usize) -> u64 {
    byte_count.div_ceil(BYTES_PER_TOKEN) as u64
}

/// A prompt up to the end of its tools, or of one of its messages.
#[derive(Clone, Copy)]
struct PromptPrefix {
    hash: u64,
    token_count: u64,
}

/// The cacheable prefixes of a request.
pub(crate) struct Prompt {
    prefixes: Vec<PromptPrefix>,
    is_cacheable: bool,
    /// The number of prefixes up to the last cache mark.
    marked_prefix_count: usize,
}

impl Prompt {
    pub fn new(request: &GetChatMessageRequest, token: &str) -> Self {
        let trajectory_id = request.trajectory_reference.as_ref().map_or("", |reference| &reference.trajectory_id);
        let mut counter = TokenCounter { hasher: Xxh3Default::new(), token_count: 0 };
        (token, trajectory_id, &request.chat_model_uid).hash(&mut counter.hasher);
        counter.add_text(&request.prompt);
        for tool in &request.tools {
            [&tool.name, &tool.description, &tool.json_schema_string]
                .into_iter()
                .for_each(|text| counter.add_text(text));
        }
        let mut prefixes = vec![counter.to_prefix()];
        for message in &request.chat_message_prompts {
            counter.add_message(message);
            prefixes.push(counter.to_prefix());
        }
        let last_marked_index =
            request.chat_message_prompts.iter().rposition(|message| message.prompt_cache_options.is_some());
        let marked_prefix_count =
            last_marked_index.map_or(request.system_prompt_cache_options.is_some().into(), |index| index + 2);
        Self { prefixes, is_cacheable: !trajectory_id.is_empty(), marked_prefix_count }
    }

    pub fn count_tokens(&self) -> u64 {
        self.prefixes.last().map_or(0, |full_prompt| full_prompt.token_count).max(1)
    }

    /// Returns a hash that is equal for a request and its retry.
    pub fn get_fingerprint(&self) -> u64 {
        self.prefixes.last().map_or(0, |full_prompt| full_prompt.hash)
    }
}

struct TokenCounter {
    hasher: Xxh3Default,
    token_count: u64,
}

impl TokenCounter {
    fn add_text(&mut self, text: &str) {
        text.hash(&mut self.hasher);
        self.token_count += estimate_tokens(text.len());
    }

    /// Excludes message ids, cache options and signatures, which are not model input.
    fn add_message(&mut self, message: &ChatMessagePrompt) {
        (message.source, &message.tool_call_id, message.tool_result_is_error).hash(&mut self.hasher);
        self.add_text(&message.thinking);
        self.add_text(&message.prompt);
        for call in &message.tool_calls {
            call.id.hash(&mut self.hasher);
            [&call.name, &call.arguments_json, &call.invalid_json_str].into_iter().for_each(|text| self.add_text(text));
        }
        (&message.images, &message.documents, &message.videos).hash(&mut self.hasher);
        let attachment_count = message.images.len() + message.documents.len() + message.videos.len();
        self.token_count += attachment_count as u64 * TOKENS_PER_ATTACHMENT;
    }

    fn to_prefix(&self) -> PromptPrefix {
        PromptPrefix { hash: self.hasher.finish(), token_count: self.token_count }
    }
}

/// The time at which each recent prefix was last sent.
pub(crate) struct PromptCache(LruCache<u64, Instant>);

impl PromptCache {
    pub fn new() -> Self {
        Self(LruCache::new(MAX_CACHED_PREFIXES))
    }

    /// Computes the input token counts of `prompt`, and caches its prefixes for later turns.
    pub fn compute_usage(&mut self, rules: RuleSet, prompt: &Prompt, model: &Model) -> Usage {
        let total_tokens = prompt.count_tokens();
        let needs_marks = model.family == ModelFamily::Claude && rules.is_enabled(70);
        let prefixes = if needs_marks { &prompt.prefixes[..prompt.marked_prefix_count] } else { &prompt.prefixes };
        if !prompt.is_cacheable || prefixes.is_empty() {
            return Usage { input: total_tokens, ..Usage::default() };
        }
        let now = Instant::now();
        let mut cached_tokens = 0;
        for prefix in prefixes {
            if self.0.put(prefix.hash, now).is_some_and(|last_used_at| now - last_used_at < CACHE_TTL) {
                cached_tokens = prefix.token_count;
            }
        }
        // Even a full hit bills one token as input.
        let cache_read = cached_tokens.min(total_tokens - 1);
        let history_tokens = prefixes
            .iter()
            .take(prompt.prefixes.len() - 1)
            .next_back()
            .map_or(0, |prefix| prefix.token_count)
            .min(total_tokens - 1);
        let cache_write = if model.is_free { 0 } else { history_tokens.saturating_sub(cache_read) };
        Usage { input: total_tokens - cache_read - cache_write, output: 0, cache_read, cache_write }
    }
}
