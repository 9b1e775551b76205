//! Builds the upstream request: a model-independent [`RequestDraft`], then [`apply_capabilities`] and any
//! [`Fallback`], then an [`EncodedPrompt`]. Performs no I/O.

mod capabilities;
pub mod compaction;
mod digest;
mod draft;
mod encoded;
mod fallback_cache;
mod fallback_search;
mod fallbacks;
mod history;
mod invalid_request;
pub mod media;
mod schema;
mod size_limit;
mod tool_choice;
mod tools;
mod web_search;

pub use capabilities::apply_capabilities;
pub use digest::hash_request;
pub use draft::RequestDraft;
pub use encoded::EncodedPrompt;
pub use fallback_cache::FallbackCache;
pub use fallback_search::FallbackSearch;
pub use fallbacks::Fallback;
pub use invalid_request::build_invalid_request_failure;
pub use size_limit::{build_overflow_failure, fit_to_size_limit};
pub use web_search::{WebSearchState, extract_search_only_query};
