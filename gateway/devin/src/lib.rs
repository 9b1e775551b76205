//! The [`llm::Adapter`] for Devin. It sends neutral requests over Devin's RPCs and is independent of the client APIs.
//!
//! `prepare` encodes an [`llm::Request`] with the `prompt` module. `turn` then selects one of the `accounts`, sends the
//! prompt, retries, runs searches and compacts, and `response` decodes the frames into events.
//!
//! ```no_run
//! # async fn example(request: llm::Request) -> Result<(), Box<dyn std::error::Error>> {
//! use futures_util::TryStreamExt;
//! use llm::Adapter;
//!
//! let adapter = devin::DevinAdapter::new(Default::default(), Default::default(), std::sync::Arc::new(()))?;
//! let mut turn = adapter.prepare_turn(request)?.start_turn(llm::TurnOptions::default());
//! while let Some(event) = turn.try_next().await? {
//!     println!("{event:?}");
//! }
//! # Ok(()) }
//! ```

mod accounts;
mod adapter;
mod attachments;
mod call_error;
mod catalog;
mod check;
mod clock;
mod domain_filter;
mod ids;
mod live_check;
mod lru_cache;
mod model;
mod prepare;
mod prompt;
mod refusal_cache;
mod response;
mod search_results;
mod settings;
mod single_flight;
mod state;
mod thinking_cache;
mod tokens;
mod tool_mapping;
mod turn;

pub use account::{ClientIdentity, Login};

pub use adapter::DevinAdapter;
pub use settings::{AccountSettings, Settings, SettingsError, Timeouts};
