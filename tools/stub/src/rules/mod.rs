//! The request rules R1 to R71 of docs/upstream.md, and the error for violating each.

mod history;
mod media;
mod request;
mod rule_set;
mod tolerated;
mod tools;
mod violation;

pub(crate) use history::check_gemini_replay;
pub use request::{BLOCKED_MARKER, FLAGGED_MARKER};
pub(crate) use request::{check_chat, resolve_model};
pub(crate) use rule_set::RuleSet;
pub use tolerated::list_rejecting_rules;
pub use violation::Violation;
pub(crate) use violation::{RuleResult, quote_for_log};
