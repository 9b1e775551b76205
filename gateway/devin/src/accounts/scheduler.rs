//! Selects the account for a call and reserves its start time.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use llm::Failure;
use tokio::time::Instant;

use super::client::build_not_logged_in_failure;
use super::cooldowns::build_rate_limit_failure;
use super::entry::Account;
use super::pool::{AccountPool, Affinity, PoolState};
use crate::ids::Digest;
use crate::model::ModelSpec;

/// The longest `max_rpm` delay for which a conversation stays on its account. A prompt cache miss costs more.
const MAX_AFFINITY_DELAY: Duration = Duration::from_secs(10);
const MAX_JITTER: Duration = Duration::from_secs(5);

pub struct SlotRequest<'a> {
    pub conversation_digest: Digest,
    /// `None` for a search.
    pub model: Option<&'a ModelSpec>,
    pub queue_timeout: Duration,
}

/// A reserved rate limit slot. Dropping it before [`Self::commit_reservation`] releases the slot.
pub struct Reservation<'a> {
    pool: &'a AccountPool,
    account: Arc<Account>,
    pub start_time: Instant,
    is_committed: bool,
}

/// The sort key of an account. The lowest is selected, and the fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct AccountRank {
    /// When the call could start. A short delay on the conversation's account counts as none.
    effective_start_time: Instant,
    is_recently_rejected: bool,
    lacks_affinity: bool,
    priority: Reverse<i32>,
    recent_call_count: u32,
}

struct RankedAccount<'a> {
    account: &'a Arc<Account>,
    start_time: Instant,
    rank: AccountRank,
}

impl AccountPool {
    /// Fails immediately, with the remaining delay, if no candidate is available within `queue_timeout`.
    pub fn reserve_slot(
        &self,
        candidates: &[Arc<Account>],
        slot_request: &SlotRequest,
    ) -> Result<Reservation<'_>, Failure> {
        let mut state = self.state.lock();
        let now = Instant::now();
        let RankedAccount { account, mut start_time, .. } =
            select_account(&mut state, candidates, slot_request, now).ok_or_else(build_not_logged_in_failure)?;
        let active_cooldown = account.client.find_cooldown(slot_request.model, now);
        let delay = start_time - now;
        if delay > slot_request.queue_timeout {
            return Err(build_rate_limit_failure(active_cooldown.as_ref().map(|entry| &entry.cooldown), delay));
        }
        if active_cooldown.is_some() {
            // Jitter prevents all queued turns from resuming at the same instant.
            let max_jitter = delay.div_f32(4.0).min(MAX_JITTER).min(slot_request.queue_timeout - delay);
            start_time += max_jitter.mul_f32(fastrand::f32());
        }
        if account.max_rpm.is_some() {
            state.get_rate_limiter(&account.name).reserve_slot(start_time);
        }
        Ok(Reservation { pool: self, account: account.clone(), start_time, is_committed: false })
    }
}

fn select_account<'a>(
    state: &mut PoolState,
    candidates: &'a [Arc<Account>],
    slot_request: &SlotRequest,
    now: Instant,
) -> Option<RankedAccount<'a>> {
    let affinity = state.affinities.get(&slot_request.conversation_digest);
    let affinity = affinity.filter(|affinity| now - affinity.last_used_at < state.affinity_ttl);
    let max_affinity_delay = MAX_AFFINITY_DELAY.min(slot_request.queue_timeout);
    let rank_account = |account: &'a Arc<Account>| {
        let rate_limiter = state.rate_limiters.get(&account.name)?;
        let cooldown_end_time = account.client.find_cooldown(slot_request.model, now).map(|entry| entry.end_time);
        let start_time = rate_limiter.find_next_slot(account.max_rpm, cooldown_end_time.unwrap_or(now));
        let has_affinity = affinity.is_some_and(|affinity| affinity.account_name == account.name);
        let retains_affinity = has_affinity && cooldown_end_time.is_none() && start_time - now <= max_affinity_delay;
        let rank = AccountRank {
            effective_start_time: if retains_affinity { now } else { start_time },
            is_recently_rejected: rate_limiter.is_recently_rejected(now),
            lacks_affinity: !has_affinity,
            priority: Reverse(account.priority),
            recent_call_count: rate_limiter.count_recent_calls(now),
        };
        Some(RankedAccount { account, start_time, rank })
    };
    candidates.iter().filter_map(rank_account).min_by_key(|candidate| candidate.rank)
}

impl Reservation<'_> {
    /// Returns the account, or `None` if a cooldown started after the slot was reserved.
    pub fn commit_reservation(mut self, slot_request: &SlotRequest) -> Option<Arc<Account>> {
        let now = Instant::now();
        if self.account.client.find_cooldown(slot_request.model, now).is_some() {
            return None;
        }
        let mut state = self.pool.state.lock();
        state.get_rate_limiter(&self.account.name).record_call(now);
        let affinity = Affinity { account_name: self.account.name.clone(), last_used_at: now };
        state.affinities.put(slot_request.conversation_digest, affinity);
        self.is_committed = true;
        Some(self.account.clone())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.is_committed {
            self.pool.state.lock().get_rate_limiter(&self.account.name).release_slot(self.start_time);
        }
    }
}
