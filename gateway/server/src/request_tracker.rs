//! The accounting that all requests share: the active set, metrics, the request log and recordings.

use std::sync::atomic::{AtomicBool, Ordering};

use llm::AccountStatus;
use store::{RequestId, RequestRecording, RequestRow, Store};
use tokio_util::sync::CancellationToken;

use crate::active_requests::ActiveRequests;
use crate::metrics::Metrics;

pub struct RequestTracker {
    active_requests: ActiveRequests,
    metrics: Metrics,
    store: Store,
    is_debug: AtomicBool,
    abort_token: CancellationToken,
}

impl RequestTracker {
    pub fn new(store: Store, abort_token: CancellationToken) -> Self {
        Self {
            active_requests: ActiveRequests::default(),
            metrics: Metrics::default(),
            store,
            is_debug: AtomicBool::new(false),
            abort_token,
        }
    }

    pub fn active_requests(&self) -> &ActiveRequests {
        &self.active_requests
    }

    /// See [`crate::shutdown::Shutdown::abort_token`].
    pub fn abort_token(&self) -> &CancellationToken {
        &self.abort_token
    }

    pub fn is_debug(&self) -> bool {
        self.is_debug.load(Ordering::Relaxed)
    }

    pub fn set_debug(&self, is_enabled: bool) {
        self.is_debug.store(is_enabled, Ordering::Relaxed);
    }

    /// Returns `None` unless debug recording is on.
    pub fn start_recording(&self, id: RequestId) -> Option<RequestRecording> {
        self.is_debug().then(|| self.store.start_recording(id, account::build_scrubber()))
    }

    /// Adds the finished request's `row` to the metrics, its `recording` and the database.
    pub fn record_request(&self, row: RequestRow, recording: Option<&RequestRecording>) {
        self.metrics.observe_request(&row);
        if let Some(recording) = recording {
            recording.finish_recording(&row);
        }
        self.store.record_request(row);
    }

    pub fn render_metrics(&self, accounts: &[AccountStatus]) -> String {
        self.metrics.render_text(self.active_requests.count_requests(), self.store.get_dropped_row_count(), accounts)
    }
}
