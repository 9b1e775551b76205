//! A cached value with at most one fetch in flight. A failed fetch leaves the last valid value in place.

use std::time::Duration;

use llm::Failure;
use parking_lot::Mutex;
use tokio::time::Instant;

/// The delays before a failed fetch is retried, with and without a cached value.
const STALE_RETRY_DELAY: Duration = Duration::from_secs(30);
const EMPTY_RETRY_DELAY: Duration = Duration::from_secs(5);

pub struct SingleFlightCache<T> {
    fetch_lock: tokio::sync::Mutex<()>,
    state: Mutex<CacheState<T>>,
}

struct CacheState<T> {
    value: Option<T>,
    /// The error of the latest fetch, if it failed.
    failure: Option<Failure>,
    fetched_at: Option<Instant>,
    fetch_count: u64,
}

impl<T: Clone> SingleFlightCache<T> {
    /// `value` is served until the first fetch, which is due immediately.
    pub fn new(value: Option<T>) -> Self {
        let state = CacheState { value, failure: None, fetched_at: None, fetch_count: 0 };
        Self { fetch_lock: tokio::sync::Mutex::new(()), state: Mutex::new(state) }
    }

    pub fn get_value(&self) -> Option<T> {
        self.state.lock().value.clone()
    }

    pub fn get_failure(&self) -> Option<Failure> {
        self.state.lock().failure.clone()
    }

    /// True if no fetch, successful or not, finished within the last `age`.
    pub fn is_older_than(&self, age: Duration) -> bool {
        self.state.lock().fetched_at.is_none_or(|fetched_at| fetched_at.elapsed() >= age)
    }

    pub fn is_refresh_due(&self, max_age: Duration) -> bool {
        let age = match &*self.state.lock() {
            CacheState { failure: None, .. } => max_age,
            CacheState { value: Some(_), .. } => STALE_RETRY_DELAY,
            CacheState { value: None, .. } => EMPTY_RETRY_DELAY,
        };
        self.is_older_than(age)
    }

    pub fn is_fetching(&self) -> bool {
        self.fetch_lock.try_lock().is_err()
    }

    pub fn mark_expired(&self) {
        self.state.lock().fetched_at = None;
    }

    /// Runs `fetch`, or waits for the fetch that is already in flight.
    pub fn refresh_value(&self, fetch: impl Future<Output = Result<T, Failure>>) -> impl Future<Output = ()> {
        let initial_fetch_count = self.state.lock().fetch_count;
        async move {
            let _fetch_guard = self.fetch_lock.lock().await;
            if self.state.lock().fetch_count != initial_fetch_count {
                return;
            }
            let fetch_result = fetch.await;
            let mut state = self.state.lock();
            state.fetch_count += 1;
            state.fetched_at = Some(Instant::now());
            match fetch_result {
                Ok(value) => {
                    state.value = Some(value);
                    state.failure = None;
                }
                Err(failure) => state.failure = Some(failure),
            }
        }
    }
}
