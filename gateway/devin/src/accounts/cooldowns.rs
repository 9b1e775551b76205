//! The active cooldowns of all accounts.
//!
//! A cooldown applies both to the account name and to the token that reached the limit. Neither a rename nor a new
//! login ends it, and two accounts with the same token share it.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

use account::MAX_RESET_DELAY;
use llm::{Cooldown, CooldownScope, Failure, FailureKind, FailureStage, StateStore};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::account_key::AccountKey;
use crate::clock::get_unix_time;
use crate::model::{ModelSpec, PriceClass};

/// Returns the scope of a free-model limit that `model` reached: only `model`, unless the catalog lists it as free.
pub fn select_free_scope(model: &ModelSpec) -> CooldownScope {
    match model.price {
        PriceClass::Free => CooldownScope::FreeModels,
        _ => CooldownScope::Model(model.uid().into()),
    }
}

/// Returns the scope of a quota limit that `model` reached: only `model`, unless the catalog lists it as paid.
pub fn select_quota_scope(model: &ModelSpec) -> CooldownScope {
    match model.price {
        PriceClass::Paid => CooldownScope::PaidModels,
        _ => CooldownScope::ModelQuota(model.uid().into()),
    }
}

fn is_in_scope(scope: &CooldownScope, model: Option<&ModelSpec>) -> bool {
    match (scope, model) {
        (CooldownScope::All, _) => true,
        (_, None) => false,
        (CooldownScope::FreeModels, Some(model)) => model.price == PriceClass::Free,
        (CooldownScope::PaidModels, Some(model)) => model.price == PriceClass::Paid,
        (CooldownScope::Model(uid) | CooldownScope::ModelQuota(uid), Some(model)) => uid == model.uid(),
    }
}

#[derive(Clone, PartialEq)]
pub struct ActiveCooldown {
    pub cooldown: Cooldown,
    pub start_time: Instant,
    pub end_time: Instant,
}

pub struct CooldownTable {
    entries: Mutex<Vec<ActiveCooldown>>,
    state_store: Arc<dyn StateStore>,
}

impl CooldownTable {
    pub fn new(saved_cooldowns: Vec<Cooldown>, state_store: Arc<dyn StateStore>) -> Self {
        let start_time = Instant::now();
        let restore_cooldown = |cooldown: Cooldown| {
            let remaining_seconds = u64::try_from(cooldown.expires_at.saturating_sub(get_unix_time())).ok()?;
            let end_time = start_time + Duration::from_secs(remaining_seconds).min(MAX_RESET_DELAY);
            Some(ActiveCooldown { cooldown, start_time, end_time })
        };
        Self { entries: Mutex::new(saved_cooldowns.into_iter().filter_map(restore_cooldown).collect()), state_store }
    }

    pub fn list_active(&self, key: AccountKey, now: Instant) -> Vec<ActiveCooldown> {
        let token_digest = LazyCell::new(|| key.compute_token_digest());
        let matches_key =
            |cooldown: &Cooldown| cooldown.account == key.name || token_digest.as_ref() == Some(&cooldown.token_digest);
        let entries = self.entries.lock();
        entries.iter().filter(|entry| entry.end_time > now && matches_key(&entry.cooldown)).cloned().collect()
    }

    /// Returns the longest cooldown that covers `model`, or a call without a model if it is `None`.
    pub fn find_longest(&self, key: AccountKey, model: Option<&ModelSpec>, now: Instant) -> Option<ActiveCooldown> {
        let entries = self.list_active(key, now).into_iter();
        entries.filter(|entry| is_in_scope(&entry.cooldown.scope, model)).max_by_key(|entry| entry.end_time)
    }

    /// Has no effect if an active cooldown of the same `scope` ends later.
    pub fn start_cooldown(&self, key: AccountKey, scope: CooldownScope, duration: Duration, reason: &str) {
        let duration = duration.min(MAX_RESET_DELAY);
        let start_time = Instant::now();
        let end_time = start_time + duration;
        let active_entries = self.list_active(key, start_time);
        if active_entries.iter().any(|entry| entry.cooldown.scope == scope && entry.end_time >= end_time) {
            return;
        }
        tracing::warn!(account = key.name, scope = scope.to_string(), "waiting {} s: {reason}", duration.as_secs());
        let cooldown = Cooldown {
            account: key.name.into(),
            token_digest: key.compute_token_digest().unwrap_or_default(),
            scope,
            // Rounded up, so that a restart never shortens the cooldown.
            expires_at: get_unix_time() + duration.as_secs().cast_signed() + 1,
            reason: reason.into(),
        };
        self.state_store.save_cooldown(&cooldown);
        let is_replaced =
            |existing: &Cooldown| existing.account == cooldown.account && existing.scope == cooldown.scope;
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.end_time > start_time && !is_replaced(&entry.cooldown));
        entries.push(ActiveCooldown { cooldown, start_time, end_time });
    }

    /// Ends the active cooldowns for which `should_end` is true. Returns true if there were any.
    pub fn end_matching(&self, should_end: impl Fn(&ActiveCooldown) -> bool) -> bool {
        let now = Instant::now();
        let ended_entries: Vec<_> =
            self.entries.lock().extract_if(.., |entry| entry.end_time > now && should_end(entry)).collect();
        for entry in &ended_entries {
            self.state_store.save_cooldown(&Cooldown { expires_at: get_unix_time(), ..entry.cooldown.clone() });
        }
        !ended_entries.is_empty()
    }

    /// Ends cooldowns by the wall clock, because [`Instant`] does not advance during system sleep.
    pub fn end_expired(&self, unix_time: i64) -> bool {
        self.end_matching(|entry| entry.cooldown.expires_at <= unix_time)
    }
}

/// Returns the failure for a call that `cooldown`, or else `max_rpm`, blocks for `delay`.
pub fn build_rate_limit_failure(cooldown: Option<&Cooldown>, delay: Duration) -> Failure {
    let retry_after = Duration::from_secs(delay.as_secs() + u64::from(delay.subsec_nanos() > 0));
    let message = match cooldown {
        Some(Cooldown { reason, .. }) => format!("Devin reported a limit: {reason}"),
        None => "the configured max_rpm is reached".into(),
    };
    Failure::new(FailureKind::RateLimited { retry_after }, FailureStage::RateLimiter, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cooldown_expires_by_wall_clock_during_system_sleep() {
        let expires_at = get_unix_time() + 3600;
        let saved_cooldown = Cooldown {
            account: "a".into(),
            token_digest: String::new(),
            scope: CooldownScope::All,
            expires_at,
            reason: String::new(),
        };
        let cooldowns = CooldownTable::new(vec![saved_cooldown], Arc::new(()));
        let results = [expires_at - 1, expires_at, expires_at].map(|unix_time| cooldowns.end_expired(unix_time));
        assert_eq!(results, [false, true, false]);
    }
}
