//! Decides whether and when a failed call is retried.

use std::time::Duration;

use account::ErrorClass;

const MAX_TRANSIENT_RETRY_COUNT: u32 = 2;
const TRANSIENT_BACKOFF: Duration = Duration::from_millis(200);
const OVERLOADED_BACKOFF: Duration = Duration::from_secs(1);
const MAX_OVERLOADED_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum RetryDecision {
    Retry {
        backoff: Duration,
    },
    /// Retry if the turn has `backoff` of queue time left.
    Queue {
        backoff: Duration,
    },
    /// Exclude the account from this turn, and retry on another.
    FailOver,
    Fail,
}

/// The retries that one call has used.
#[derive(Default)]
pub struct RetryPolicy {
    transient_retry_count: u32,
    overloaded_retry_count: u32,
    has_retried_opaque_error: bool,
    credential_state: CredentialState,
}

/// A rejected credential is reloaded once per account before the call fails over.
#[derive(Default, PartialEq)]
enum CredentialState {
    #[default]
    Initial,
    Reloaded,
}

impl RetryPolicy {
    pub fn decide_retry(&mut self, class: ErrorClass) -> RetryDecision {
        match class {
            // The scheduler then fails over, queues the turn or reports the limit.
            ErrorClass::RateLimited(..) => RetryDecision::Retry { backoff: Duration::ZERO },
            ErrorClass::InvalidCredential if self.credential_state == CredentialState::Initial => {
                self.credential_state = CredentialState::Reloaded;
                RetryDecision::Retry { backoff: Duration::ZERO }
            }
            ErrorClass::InvalidCredential => {
                self.credential_state = CredentialState::Initial;
                RetryDecision::FailOver
            }
            ErrorClass::Transient => self.decide_transient_retry(),
            ErrorClass::Overloaded => self.decide_overloaded_retry(),
            ErrorClass::Opaque(_) if self.has_opaque_retry() => {
                self.has_retried_opaque_error = true;
                RetryDecision::Retry { backoff: TRANSIENT_BACKOFF }
            }
            _ => RetryDecision::Fail,
        }
    }

    fn decide_transient_retry(&mut self) -> RetryDecision {
        if self.transient_retry_count == MAX_TRANSIENT_RETRY_COUNT {
            return RetryDecision::Fail;
        }
        self.transient_retry_count += 1;
        RetryDecision::Retry { backoff: TRANSIENT_BACKOFF * self.transient_retry_count }
    }

    /// High demand can last for minutes. The first retries are brief, so a turn without queue time gets them too.
    fn decide_overloaded_retry(&mut self) -> RetryDecision {
        let factor = 2_u32.saturating_pow(self.overloaded_retry_count);
        let backoff = OVERLOADED_BACKOFF.saturating_mul(factor).min(MAX_OVERLOADED_BACKOFF);
        self.overloaded_retry_count += 1;
        if self.overloaded_retry_count <= MAX_TRANSIENT_RETRY_COUNT {
            RetryDecision::Retry { backoff }
        } else {
            RetryDecision::Queue { backoff }
        }
    }

    /// True if the single retry for an [`ErrorClass::Opaque`] error is unused.
    pub fn has_opaque_retry(&self) -> bool {
        !self.has_retried_opaque_error
    }
}
