//! Claude Code's hooks. They never grant permission: a call that they pass is still subject to the user's checks.

mod edit_tools;
mod owned_paths;
mod repeated_edit;

use std::path::Path;

pub use edit_tools::EDIT_TOOLS;
use serde_json::Value;

#[derive(Clone, Copy, Debug, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    /// Restricts a subagent's edits to the `<owned-paths>` in its task prompt
    OwnedPaths,
    /// Stops an edit that has failed identically three times
    RepeatedEdit,
}

impl Hook {
    /// Returns the JSON to print for `event`, or `None` if the event is allowed or cannot be parsed.
    pub fn evaluate_event(self, event: &[u8], state_dir: &Path) -> Option<Value> {
        match self {
            Self::OwnedPaths => owned_paths::check_edit(&serde_json::from_slice(event).ok()?),
            Self::RepeatedEdit => repeated_edit::check_batch(&serde_json::from_slice(event).ok()?, state_dir),
        }
    }
}
