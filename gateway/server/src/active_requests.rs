//! The registry of active requests.

use std::collections::BTreeMap;

use llm::Failure;
use llm::TurnProgress;
use panel::ActiveRequestStatus;
use parking_lot::Mutex;
use store::RequestId;

use crate::limits;

#[derive(Default)]
pub struct ActiveRequests(Mutex<BTreeMap<RequestId, Entry>>);

struct Entry {
    request: ActiveRequestStatus,
    progress: Option<TurnProgress>,
}

impl ActiveRequests {
    pub fn insert_request(&self, request: ActiveRequestStatus, max_concurrency: usize) -> Result<(), Failure> {
        let mut entries = self.0.lock();
        if entries.len() >= max_concurrency {
            return Err(limits::build_capacity_error(format!(
                "the gateway is serving its limit of {max_concurrency} requests (server.max_concurrency)"
            )));
        }
        entries.insert(request.id, Entry { request, progress: None });
        Ok(())
    }

    /// Makes the request `id` report the phase and counts of `progress`.
    pub fn track_progress(&self, id: RequestId, is_streaming: bool, progress: TurnProgress) {
        if let Some(entry) = self.0.lock().get_mut(&id) {
            entry.request.is_streaming = is_streaming;
            entry.progress = Some(progress);
        }
    }

    pub fn remove_request(&self, id: RequestId) {
        self.0.lock().remove(&id);
    }

    pub fn count_requests(&self) -> usize {
        self.0.lock().len()
    }

    pub fn list_requests(&self) -> Vec<ActiveRequestStatus> {
        let snapshot_entry =
            |Entry { request, progress }: &Entry| match progress.as_ref().map(TurnProgress::take_snapshot) {
                None => request.clone(),
                Some(turn) => ActiveRequestStatus {
                    phase: turn.phase.as_str(),
                    model: Some(turn.model),
                    account: turn.account,
                    attempt_count: turn.attempt_count,
                    usage: turn.usage,
                    ..request.clone()
                },
            };
        self.0.lock().values().map(snapshot_entry).collect()
    }
}
