//! The configured accounts: their RPC clients, rate limits, cooldowns and quota, and the choice of one for each call.

mod account_key;
mod client;
mod cooldowns;
mod entry;
mod pool;
mod quota;
mod rate_limiter;
mod scheduler;

pub use client::{AccountClient, ChatStream};
pub use cooldowns::{select_free_scope, select_quota_scope};
pub use entry::{Account, create_accounts};
pub use pool::AccountPool;
pub use scheduler::SlotRequest;
