//! The adapter against the strict stub, over loopback.
#![allow(clippy::unwrap_used, reason = "test helpers")]

mod accounts;
mod answers;
mod compaction;
mod failures;
mod fallbacks;
mod fixture;
mod limits;
mod live_check;
mod models;
mod prompts;
mod properties;
mod refusals;
mod request_size;
mod search;
mod signatures;
mod variants;
