//! Adapter state that persists across restarts. An adapter writes no files itself.

use crate::account::{Cooldown, Quota};

/// Receives state changes. The methods are called on the I/O thread, so they must not block.
pub trait StateStore: Send + Sync {
    /// Replaces the cooldown with the same account and scope.
    fn save_cooldown(&self, cooldown: &Cooldown);

    fn save_quota(&self, account_name: &str, quota: &Quota);

    /// Saves the last valid model catalog, in the adapter's format, for [`SavedState::catalog`].
    fn save_catalog(&self, encoded_catalog: &[u8]);
}

/// Discards everything.
impl StateStore for () {
    fn save_cooldown(&self, _: &Cooldown) {}
    fn save_quota(&self, _: &str, _: &Quota) {}
    fn save_catalog(&self, _: &[u8]) {}
}

/// The state that a [`StateStore`] saved in earlier runs.
#[derive(Clone, Debug, Default)]
pub struct SavedState {
    pub cooldowns: Vec<Cooldown>,
    pub catalog: Option<Vec<u8>>,
}
