//! The gateway's state: a SQLite database and the request recordings in the same directory.
//!
//! [`Store`] is the handle. The methods on the request path ([`Store::record_request`], [`Store::find_token`] and the
//! [`llm::StateStore`] methods) access only memory: a background thread writes, so a slow, full or locked disk never
//! delays a client. Every method that returns a [`Result`] performs disk I/O and must run on a thread that may block.

mod clock;
mod cooldown_files;
mod database;
mod error;
mod histogram;
mod key_requirement;
mod model_overrides;
mod private_files;
mod recordings;
#[cfg(test)]
mod released_format_tests;
mod request_id;
mod request_row;
mod requests;
mod rollup;
mod sanitize;
mod store;
mod token;
mod token_registry;
mod upstream_state;
mod writer;

pub use error::{Error, Result};
pub use histogram::Histogram;
pub use private_files::{generate_secret, load_or_create_panel_secret, lock_file, open_log_file};
pub use recordings::{RequestRecording, Retention, StoredRecording};
pub use request_id::RequestId;
pub use request_row::{Outcome, RequestRow};
pub use requests::{RequestFilter, RequestPage};
pub use rollup::{Activity, RequestTotals, TimeWindow};
pub use sanitize::sanitize_text;
pub use store::Store;
pub use token::{TOKEN_PREFIX, Token, TokenLimits, TokenPermit, TokenStatus};
pub use upstream_state::QuotaPoint;
