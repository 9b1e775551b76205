//! Caches web search results and formats them for the model.

use std::fmt::Write;
use std::sync::Arc;

use llm::{Block, Message, Search, SearchHit};

use crate::ids::Digest;
use crate::lru_cache::SharedLruCache;

/// The hits of recent searches, by id and query. Codex replays a search without its hits.
pub type SearchResultCache = SharedLruCache<Arc<[SearchHit]>>;

fn compute_cache_key(search: &Search) -> Digest {
    Digest::default().chain_bytes(&search.id).chain_bytes(&search.query)
}

pub fn save_hits(search: &Search, search_cache: &SearchResultCache) {
    search_cache.put(compute_cache_key(search), search.hits.as_slice().into());
}

/// Restores from `search_cache` the hits that the client omitted from `messages`.
pub fn restore_hits(messages: &mut [Message], search_cache: &SearchResultCache) {
    for message in messages {
        let Message::Assistant(blocks) = message else { continue };
        for block in blocks {
            if let Block::Search(search) = block
                && search.hits.iter().all(|hit| hit.summary.is_empty())
                && let Some(hits) = search_cache.get(compute_cache_key(search))
            {
                search.hits = hits.to_vec();
            }
        }
    }
}

/// Formats `search` for the model. Uses only fields that clients retain, so that the next turn's replay is identical.
pub fn format_results(search: &Search) -> String {
    if search.hits.is_empty() {
        return if search.has_failed { "The search failed." } else { "No results are available." }.into();
    }
    let mut text = String::new();
    for (index, hit) in search.hits.iter().enumerate() {
        let _ = write!(text, "{}. {}\n{}\n{}\n\n", index + 1, hit.title, hit.url, hit.summary);
    }
    text.trim_end().into()
}
