//! Obtains an account for each call of a turn, and queues the turn during rate limits and high demand.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use account::{ErrorClass, LimitKind};
use llm::{CooldownScope, Failure, FailureKind, TurnPhase, TurnProgress};
use tokio::time::{Instant, sleep, timeout_at};

use crate::accounts::{Account, AccountPool, SlotRequest, select_free_scope, select_quota_scope};
use crate::call_error::CallError;
use crate::ids::Digest;
use crate::model::ModelSpec;
use crate::settings::Settings;

/// The minimum cooldown doubles with each wait in the queue, up to 2^6 seconds.
const MAX_BACKOFF_EXPONENT: u32 = 6;

pub struct AccountSelector {
    pool: Arc<AccountPool>,
    conversation_digest: Digest,
    default_cooldown: Duration,
    remaining_queue_time: Duration,
    /// How often this turn was queued.
    queue_count: u32,
    /// The accounts whose credential was rejected in this turn, with the error.
    rejected_accounts: Vec<(String, Failure)>,
    /// The trace id of this turn's latest rate limit error.
    limit_trace_id: Option<String>,
}

impl AccountSelector {
    pub fn new(
        pool: Arc<AccountPool>,
        settings: &Settings,
        conversation_digest: Digest,
        queue_timeout: Duration,
    ) -> Self {
        Self {
            pool,
            conversation_digest,
            default_cooldown: settings.default_cooldown,
            remaining_queue_time: queue_timeout.min(settings.max_queue_time),
            queue_count: 0,
            rejected_accounts: Vec::new(),
            limit_trace_id: None,
        }
    }

    /// Returns an account that may call `model` now, after queueing if necessary. `model` is `None` for a search.
    pub async fn acquire_account(
        &mut self,
        model: Option<&ModelSpec>,
        progress: &TurnProgress,
    ) -> Result<Arc<Account>, Failure> {
        loop {
            let change_notification = pin!(self.pool.change_notifier.notified());
            let slot_request = SlotRequest {
                conversation_digest: self.conversation_digest,
                model,
                queue_timeout: self.remaining_queue_time,
            };
            let reservation = self
                .pool
                .reserve_slot(&self.list_candidates()?, &slot_request)
                .map_err(|failure| Failure { trace_id: self.limit_trace_id.clone(), ..failure })?;
            if reservation.start_time > Instant::now() {
                let queue_timer = QueueTimer::start_timer(progress, &mut self.remaining_queue_time);
                let has_pool_changed = timeout_at(reservation.start_time, change_notification).await.is_ok();
                drop(queue_timer);
                self.queue_count += 1;
                if has_pool_changed {
                    continue;
                }
            }
            if let Some(account) = reservation.commit_reservation(&slot_request) {
                return Ok(account);
            }
        }
    }

    /// Queues the turn for `delay`. Returns false at once if it has less queue time left.
    pub async fn wait_in_queue(&mut self, delay: Duration, progress: &TurnProgress) -> bool {
        let has_time = delay <= self.remaining_queue_time;
        if has_time {
            let _queue_timer = QueueTimer::start_timer(progress, &mut self.remaining_queue_time);
            sleep(delay).await;
        }
        has_time
    }

    fn list_candidates(&self) -> Result<Vec<Arc<Account>>, Failure> {
        let mut accounts = self.pool.list_logged_in()?;
        accounts.retain(|account| self.rejected_accounts.iter().all(|(name, _)| *name != account.name));
        match self.rejected_accounts.last() {
            Some((_, failure)) if accounts.is_empty() => Err(failure.clone()),
            _ => Ok(accounts),
        }
    }

    /// Excludes `account` from this turn. `failure` is reported if no other account remains.
    pub fn exclude_account(&mut self, account: &Account, failure: Failure) {
        self.pool.record_rejection(account);
        self.rejected_accounts.push((account.name.clone(), failure));
    }

    /// If `call_error` is a rate limit, starts the cooldown and sets the error's `retry_after` to its duration.
    pub async fn record_rate_limit(&mut self, account: &Account, model: &ModelSpec, call_error: &mut CallError) {
        let ErrorClass::RateLimited(limit_kind, mut reset_delay) = call_error.class else { return };
        let scope = match limit_kind {
            LimitKind::Messages => CooldownScope::All,
            LimitKind::Model => CooldownScope::Model(model.uid().into()),
            LimitKind::FreeModels => select_free_scope(model),
            LimitKind::Quota(window) => {
                if reset_delay.is_none() {
                    reset_delay = self.pool.find_reset_delay(account, window).await;
                }
                select_quota_scope(model)
            }
        };
        // The upstream may report "reset in 0 seconds", and each early attempt postpones the actual reset.
        let min_delay = Duration::from_secs(1 << self.queue_count.min(MAX_BACKOFF_EXPONENT));
        let retry_after = reset_delay.unwrap_or(self.default_cooldown).max(min_delay);
        account.client.start_cooldown(scope, retry_after, &call_error.failure.message);
        call_error.failure.kind = FailureKind::RateLimited { retry_after };
        self.limit_trace_id.clone_from(&call_error.failure.trace_id);
    }
}

/// Counts queue time when it is dropped, so that a wait that the client abandons counts too.
struct QueueTimer<'a> {
    progress: &'a TurnProgress,
    remaining_queue_time: &'a mut Duration,
    start_time: Instant,
}

impl<'a> QueueTimer<'a> {
    fn start_timer(progress: &'a TurnProgress, remaining_queue_time: &'a mut Duration) -> Self {
        progress.set_phase(TurnPhase::Queued);
        Self { progress, remaining_queue_time, start_time: Instant::now() }
    }
}

impl Drop for QueueTimer<'_> {
    fn drop(&mut self) {
        let queue_time = self.start_time.elapsed();
        *self.remaining_queue_time = self.remaining_queue_time.saturating_sub(queue_time);
        self.progress.lock_snapshot().queue_time += queue_time;
    }
}
