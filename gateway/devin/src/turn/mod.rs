//! Runs a turn, from a prepared request to its last event, entirely in the caller's task.
//!
//! [`stream`] compacts the prompt if necessary and then runs one [`retrying_call`], plus one after each round of
//! searches. A call makes [`attempt`]s until one succeeds. All calls of a turn share one [`context`].

mod account_selector;
mod attempt;
mod compaction;
mod context;
mod model_route;
mod reporter;
mod retry_policy;
mod retrying_call;
mod search;
mod stream;
mod timeouts;

pub use stream::start_turn;
