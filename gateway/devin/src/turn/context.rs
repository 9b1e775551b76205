//! The state that all calls of one turn share, and the operations that involve several of its parts.

use std::sync::Arc;

use llm::{Failure, ModelGuard, TurnPhase};
use tokio::time::sleep;

use super::account_selector::AccountSelector;
use super::model_route::ModelRoute;
use super::reporter::TurnReporter;
use super::retry_policy::{RetryDecision, RetryPolicy};
use crate::accounts::Account;
use crate::attachments::NewAttachments;
use crate::call_error::CallError;
use crate::ids::Digest;
use crate::prompt::Fallback;
use crate::settings::Settings;
use crate::state::AdapterState;

pub struct TurnContext {
    pub state: Arc<AdapterState>,
    pub settings: Arc<Settings>,
    pub conversation_digest: Digest,
    pub new_attachments: NewAttachments,
    /// The fallbacks that the turn's prompt has.
    pub fallbacks: Vec<Fallback>,
    pub reporter: TurnReporter,
    pub account_selector: AccountSelector,
    pub model_route: ModelRoute,
    pub model_guard: Option<ModelGuard>,
}

impl TurnContext {
    /// Returns the account for the next attempt, and sets the turn's phase to `phase`.
    pub async fn begin_attempt(&mut self, phase: TurnPhase) -> Result<Arc<Account>, Failure> {
        let model = (phase != TurnPhase::Searching).then(|| self.model_route.get_running_model());
        let account = self.account_selector.acquire_account(model, &self.reporter.progress).await?;
        let mut snapshot = self.reporter.progress.lock_snapshot();
        snapshot.phase = phase;
        snapshot.account = Some(account.name.clone());
        snapshot.attempt_count += 1;
        Ok(account)
    }

    /// Must be called for every failed attempt, including one that is not retried.
    pub async fn record_rate_limit(&mut self, account: &Account, call_error: &mut CallError) {
        self.account_selector.record_rate_limit(account, self.model_route.get_running_model(), call_error).await;
    }

    /// Returns `Ok` after the backoff if `retry_policy` allows a retry, and otherwise the failure of `call_error`.
    pub async fn wait_before_retry(
        &mut self,
        retry_policy: &mut RetryPolicy,
        account: &Account,
        call_error: CallError,
    ) -> Result<(), Failure> {
        let CallError { class, failure, .. } = call_error;
        let decision = retry_policy.decide_retry(class);
        if decision == RetryDecision::Fail {
            return Err(failure);
        }
        self.reporter.log_message(format!("a call on {} failed: {failure}", account.name));
        match decision {
            RetryDecision::FailOver => self.account_selector.exclude_account(account, failure),
            RetryDecision::Retry { backoff } if !backoff.is_zero() => {
                sleep(backoff.mul_f32(0.5 + fastrand::f32())).await
            }
            RetryDecision::Queue { backoff } => {
                let delay = backoff.mul_f32(0.75 + fastrand::f32() / 2.0);
                if !self.account_selector.wait_in_queue(delay, &self.reporter.progress).await {
                    return Err(failure);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
