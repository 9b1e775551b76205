//! The current accounts, and their state that survives a reload.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use llm::{AccountStatus, Cooldown, Failure, StateStore};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::client::build_not_logged_in_failure;
use super::cooldowns::CooldownTable;
use super::entry::Account;
use super::rate_limiter::RateLimiter;
use crate::clock::get_unix_time;
use crate::ids::Digest;

const MAX_AFFINITY_COUNT: NonZeroUsize = NonZeroUsize::new(4096).expect("not zero");

pub struct AccountPool {
    pub(super) state: Mutex<PoolState>,
    pub(super) state_store: Arc<dyn StateStore>,
    pub cooldowns: Arc<CooldownTable>,
    /// Notified after a change that may let a queued turn start earlier.
    pub change_notifier: Notify,
}

pub(super) struct PoolState {
    /// In descending order of priority.
    accounts: Arc<[Arc<Account>]>,
    pub rate_limiters: HashMap<String, RateLimiter>,
    /// By conversation digest.
    pub affinities: LruCache<Digest, Affinity>,
    pub affinity_ttl: Duration,
}

/// The account that holds a conversation's prompt cache.
pub(super) struct Affinity {
    pub account_name: String,
    pub last_used_at: Instant,
}

impl PoolState {
    pub fn get_rate_limiter(&mut self, account_name: &str) -> &mut RateLimiter {
        self.rate_limiters.entry(account_name.to_owned()).or_default()
    }
}

impl AccountPool {
    pub fn new(saved_cooldowns: Vec<Cooldown>, state_store: Arc<dyn StateStore>) -> Self {
        let state = PoolState {
            accounts: Arc::default(),
            rate_limiters: HashMap::new(),
            affinities: LruCache::new(MAX_AFFINITY_COUNT),
            affinity_ttl: Duration::ZERO,
        };
        let cooldowns = Arc::new(CooldownTable::new(saved_cooldowns, state_store.clone()));
        Self { state: Mutex::new(state), state_store, cooldowns, change_notifier: Notify::new() }
    }

    pub fn replace_accounts(&self, mut accounts: Vec<Account>, affinity_ttl: Duration) {
        accounts.sort_by_key(|account| Reverse(account.priority));
        let mut state = self.state.lock();
        for account in &accounts {
            state.get_rate_limiter(&account.name).rejected_at = None;
        }
        state.accounts = accounts.into_iter().map(Arc::new).collect();
        state.affinity_ttl = affinity_ttl;
        self.change_notifier.notify_waiters();
    }

    pub fn list_accounts(&self) -> Arc<[Arc<Account>]> {
        self.state.lock().accounts.clone()
    }

    /// Returns the accounts that have a credential, or the first account's error if none has.
    pub fn list_logged_in(&self) -> Result<Vec<Arc<Account>>, Failure> {
        let mut accounts = Vec::new();
        let mut first_failure = None;
        for account in self.list_accounts().iter() {
            match account.client.find_credential() {
                Ok(_) => accounts.push(account.clone()),
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        if accounts.is_empty() { Err(first_failure.unwrap_or_else(build_not_logged_in_failure)) } else { Ok(accounts) }
    }

    pub fn end_expired_cooldowns(&self) {
        if self.cooldowns.end_expired(get_unix_time()) {
            self.change_notifier.notify_waiters();
        }
    }

    /// Records a rejected credential. The scheduler prefers other accounts for one minute.
    pub fn record_rejection(&self, account: &Account) {
        self.state.lock().get_rate_limiter(&account.name).rejected_at = Some(Instant::now());
    }

    pub fn list_statuses(&self) -> Vec<AccountStatus> {
        self.list_accounts().iter().map(|account| self.build_status(account)).collect()
    }

    fn build_status(&self, account: &Account) -> AccountStatus {
        let source = account.client.find_credential().map(|credential| credential.source().to_string());
        let now = Instant::now();
        let cooldowns = self.cooldowns.list_active(account.client.key(), now);
        AccountStatus {
            name: account.name.clone(),
            is_logged_in: source.is_ok(),
            source: source.unwrap_or_else(|failure| failure.message),
            priority: account.priority,
            max_rpm: account.max_rpm.map(NonZeroU32::get),
            requests_last_minute: self.state.lock().get_rate_limiter(&account.name).count_recent_calls(now),
            cooldowns: cooldowns.into_iter().map(|entry| entry.cooldown).collect(),
            quota: account.get_last_quota(),
        }
    }
}
