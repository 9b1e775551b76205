//! Samples each account's remaining quota and spending.

use std::time::Duration;

use account::{QuotaStatus, QuotaWindow, SpendStatus};
use devin_proto::seat::{self, GetUserStatusRequest, GetUserStatusResponse};
use futures_util::future::join_all;
use llm::{Failure, Quota, Spend};
use tokio::time::Instant;

use super::client::build_not_logged_in_failure;
use super::entry::Account;
use super::pool::AccountPool;
use crate::clock::get_unix_time;

const MAX_SAMPLE_AGE: Duration = Duration::from_secs(300);
/// The reported percentages lag behind usage by up to three minutes.
const QUOTA_REPORTING_DELAY: Duration = Duration::from_secs(240);
/// The maximum time that a turn waits for a sample with its quota's reset time.
const RESET_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

fn build_spend(status: SpendStatus) -> Option<Spend> {
    let limit = (status.limit > 0.0).then_some(status.limit);
    (status != SpendStatus::default()).then_some(Spend { consumed: status.consumed, limit })
}

fn build_sample(status: QuotaStatus) -> Quota {
    Quota {
        plan: status.plan_name,
        daily_remaining_percent: status.daily.remaining_percent,
        weekly_remaining_percent: status.weekly.remaining_percent,
        daily_reset_at: status.daily.reset_at.unwrap_or(0),
        weekly_reset_at: status.weekly.reset_at.unwrap_or(0),
        acu: build_spend(status.acu),
        dollars: build_spend(status.dollars),
        sampled_at: get_unix_time(),
        is_stale: false,
    }
}

impl AccountPool {
    /// Returns the quota that a new conversation would use: that of the first account with remaining quota.
    pub async fn get_quota(&self, force_refresh: bool) -> Result<Quota, Failure> {
        let accounts = self.list_logged_in()?;
        let due_accounts =
            accounts.iter().filter(|account| force_refresh || account.quota_cache.is_refresh_due(MAX_SAMPLE_AGE));
        join_all(due_accounts.map(|account| self.sample_quota(account))).await;
        let samples = accounts.iter().filter_map(|account| account.get_last_quota());
        let find_failure = || accounts.iter().find_map(|account| account.quota_cache.get_failure());
        samples
            .min_by_key(|quota| !quota.has_remaining())
            .ok_or_else(|| find_failure().unwrap_or_else(build_not_logged_in_failure))
    }

    pub async fn sample_quotas(&self, max_age: Duration) {
        let accounts = self.list_logged_in().unwrap_or_default();
        // A plan without a quota service fails every time, so a failure does not shorten the interval.
        let due_accounts = accounts.iter().filter(|account| account.quota_cache.is_older_than(max_age));
        join_all(due_accounts.map(|account| self.sample_quota(account))).await;
    }

    /// Returns the time until `window` resets, which the upstream's error does not include.
    pub async fn find_reset_delay(&self, account: &Account, window: QuotaWindow) -> Option<Duration> {
        let compute_delay = || {
            let quota = account.quota_cache.get_value()?;
            let reset_at = if window == QuotaWindow::Daily { quota.daily_reset_at } else { quota.weekly_reset_at };
            u64::try_from(reset_at - get_unix_time()).ok().map(Duration::from_secs)
        };
        if compute_delay().is_none() {
            let _ = tokio::time::timeout(RESET_LOOKUP_TIMEOUT, self.sample_quota(account)).await;
        }
        compute_delay()
    }

    async fn sample_quota(&self, account: &Account) {
        let fetch = async {
            let build_request = |metadata| GetUserStatusRequest { metadata: Some(metadata) };
            let response: GetUserStatusResponse =
                account.client.call_outside_turn(seat::GET_USER_STATUS, build_request).await?;
            let status = QuotaStatus::from(response);
            let has_overage = status.overage_balance_micros > 0;
            let quota = build_sample(status);
            self.state_store.save_quota(&account.name, &quota);
            if quota.has_remaining() || has_overage {
                self.end_quota_cooldowns(account);
            }
            Ok(quota)
        };
        account.quota_cache.refresh_value(fetch).await;
    }

    /// Quota can be restored before its reset: by a purchase, a plan change or another login.
    fn end_quota_cooldowns(&self, account: &Account) {
        let mut ended_entries = self.cooldowns.list_active(account.client.key(), Instant::now());
        ended_entries.retain(|entry| {
            entry.cooldown.scope.is_quota_limit() && entry.start_time.elapsed() >= QUOTA_REPORTING_DELAY
        });
        if self.cooldowns.end_matching(|entry| ended_entries.contains(entry)) {
            self.change_notifier.notify_waiters();
        }
    }
}
