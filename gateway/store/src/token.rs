//! A named client key and its limits.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use llm::{Failure, FailureKind, FailureStage};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::clock::{SECONDS_PER_DAY, get_unix_time};

/// The prefix of every key, which lets secret scanners and the gateway's redaction recognize a key.
pub const TOKEN_PREFIX: &str = "sk-d2a-";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TokenLimits {
    /// Case-insensitive patterns with `*` and `?`. An empty list allows every model.
    pub models: Vec<String>,
    pub max_concurrency: Option<u32>,
    /// The limit on model tokens of all classes per UTC day. The request that crosses the limit still completes.
    pub tokens_per_day: Option<u64>,
}

#[derive(Debug)]
pub struct Token {
    pub name: String,
    key_suffix: String,
    created_at: i64,
    limits: TokenLimits,
    active_request_count: AtomicU32,
    usage_counter: Mutex<UsageCounter>,
}

/// Several gateways may count usage for one token, so each adds only its own increments to the database.
#[derive(Debug, Default)]
struct UsageCounter {
    stored_usage: DailyUsage,
    unsaved_usage: DailyUsage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct DailyUsage {
    /// Days since 1970, in UTC.
    pub day: i64,
    pub token_count: u64,
}

impl DailyUsage {
    fn get_count_for_day(self, day: i64) -> u64 {
        if self.day == day { self.token_count } else { 0 }
    }

    fn add_usage(&mut self, Self { day, token_count }: Self) {
        *self = Self { day, token_count: self.get_count_for_day(day).saturating_add(token_count) };
    }
}

/// Counts one request against a token's `max_concurrency` until it is dropped.
#[derive(Debug)]
pub struct TokenPermit(Arc<Token>);

impl Drop for TokenPermit {
    fn drop(&mut self) {
        self.0.active_request_count.fetch_sub(1, Relaxed);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TokenStatus {
    pub name: String,
    /// The last four characters of the key.
    #[serde(rename = "hint")]
    pub key_suffix: String,
    pub created_at: i64,
    pub limits: TokenLimits,
    pub used_today: u64,
    /// The number of requests running in this process.
    #[serde(rename = "active")]
    pub active_request_count: u32,
}

impl Token {
    pub(crate) fn new(
        name: String,
        key_suffix: String,
        created_at: i64,
        limits: TokenLimits,
        usage: DailyUsage,
    ) -> Self {
        Self {
            name,
            key_suffix,
            created_at,
            limits,
            active_request_count: AtomicU32::new(0),
            usage_counter: Mutex::new(UsageCounter { stored_usage: usage, ..UsageCounter::default() }),
        }
    }

    pub fn limits(&self) -> &TokenLimits {
        &self.limits
    }

    /// Admits one request, or fails with a rate limit if `tokens_per_day` or `max_concurrency` is reached.
    pub fn acquire_permit(self: &Arc<Self>) -> Result<TokenPermit, Failure> {
        self.acquire_permit_at(get_unix_time())
    }

    fn acquire_permit_at(self: &Arc<Self>, now: i64) -> Result<TokenPermit, Failure> {
        if let Some(limit) = self.limits.tokens_per_day
            && self.count_used_tokens(now / SECONDS_PER_DAY) >= limit
        {
            let reason = format!("reached its limit of {limit} tokens for today, which resets at 00:00 UTC");
            return Err(self.build_rate_limit_error(SECONDS_PER_DAY - now % SECONDS_PER_DAY, &reason));
        }
        let active_request_count = self.active_request_count.fetch_add(1, Relaxed);
        // Created before the check, so that a rejection also decrements the count.
        let permit = TokenPermit(self.clone());
        if let Some(limit) = self.limits.max_concurrency
            && active_request_count >= limit
        {
            return Err(self.build_rate_limit_error(1, &format!("reached its limit of {limit} concurrent requests")));
        }
        Ok(permit)
    }

    fn build_rate_limit_error(&self, retry_after_seconds: i64, reason: &str) -> Failure {
        let kind = FailureKind::RateLimited { retry_after: Duration::from_secs(retry_after_seconds.unsigned_abs()) };
        Failure::new(kind, FailureStage::Admission, format!("the token \"{}\" {reason}", self.name))
    }

    fn count_used_tokens(&self, day: i64) -> u64 {
        let counter = self.usage_counter.lock();
        counter.stored_usage.get_count_for_day(day).saturating_add(counter.unsaved_usage.get_count_for_day(day))
    }

    pub(crate) fn add_usage(&self, token_count: u64) {
        let day = get_unix_time() / SECONDS_PER_DAY;
        self.usage_counter.lock().unsaved_usage.add_usage(DailyUsage { day, token_count });
    }

    pub(crate) fn get_unsaved_usage(&self) -> DailyUsage {
        self.usage_counter.lock().unsaved_usage
    }

    /// Records that `saved_usage`, an earlier result of [`Self::get_unsaved_usage`], is now in the database.
    pub(crate) fn mark_usage_saved(&self, saved_usage: DailyUsage) {
        let UsageCounter { stored_usage, unsaved_usage } = &mut *self.usage_counter.lock();
        stored_usage.add_usage(saved_usage);
        unsaved_usage.token_count =
            unsaved_usage.token_count.saturating_sub(saved_usage.get_count_for_day(unsaved_usage.day));
    }

    pub(crate) fn set_stored_usage(&self, stored_usage: DailyUsage) {
        self.usage_counter.lock().stored_usage = stored_usage;
    }

    pub(crate) fn get_status(&self) -> TokenStatus {
        TokenStatus {
            name: self.name.clone(),
            key_suffix: self.key_suffix.clone(),
            created_at: self.created_at,
            limits: self.limits.clone(),
            used_today: self.count_used_tokens(get_unix_time() / SECONDS_PER_DAY),
            active_request_count: self.active_request_count.load(Relaxed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn daily_limit_resets_at_midnight_utc() {
        let limits = TokenLimits { tokens_per_day: Some(10), ..TokenLimits::default() };
        let token = Arc::new(Token::new("ci".into(), String::new(), 0, limits, DailyUsage { day: 5, token_count: 10 }));
        let failure = token.acquire_permit_at(6 * SECONDS_PER_DAY - 30).unwrap_err();
        assert_eq!(failure.kind, FailureKind::RateLimited { retry_after: Duration::from_secs(30) });
        assert!(token.acquire_permit_at(6 * SECONDS_PER_DAY).is_ok());
    }
}
