//! Prevents a refused prompt from reaching the provider twice. Agents resend automatically: Claude Code after any
//! error inside a stream, opencode whenever the error message contains a number such as 500.

use std::time::Duration;

use llm::Failure;
use tokio::time::Instant;

use crate::ids::Digest;
use crate::lru_cache::SharedLruCache;

/// Longer than the clients' total retry time.
const REFUSAL_TTL: Duration = Duration::from_secs(120);
const MAX_REFUSAL_COUNT: usize = 256;

pub struct RefusalCache(SharedLruCache<(Instant, Failure)>);

impl Default for RefusalCache {
    fn default() -> Self {
        Self(SharedLruCache::new(MAX_REFUSAL_COUNT))
    }
}

impl RefusalCache {
    pub fn record_refusal(&self, prompt_digest: Digest, failure: &Failure) {
        if failure.is_refusal() && self.find_recent_refusal(prompt_digest).is_none() {
            self.0.put(prompt_digest, (Instant::now(), failure.clone()));
        }
    }

    pub fn find_recent_refusal(&self, prompt_digest: Digest) -> Option<Failure> {
        self.0
            .get(prompt_digest)
            .filter(|(refused_at, _)| refused_at.elapsed() < REFUSAL_TTL)
            .map(|(_, failure)| failure)
    }
}
