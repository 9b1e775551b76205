//! The observable state of a running turn. Written when the phase changes, never per frame.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use strum::IntoStaticStr;

use crate::event::Usage;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum TurnPhase {
    #[default]
    Starting,
    /// Waiting for a rate limit that ends within the turn's queue timeout.
    #[strum(serialize = "held")]
    Queued,
    Compacting,
    Connecting,
    /// The upstream received the request and has sent no content yet.
    Waiting,
    Streaming,
    Searching,
    Done,
}

impl TurnPhase {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Default)]
pub struct ProgressSnapshot {
    pub phase: TurnPhase,
    pub account: Option<String>,
    /// The model that runs. It does not change after the first event.
    pub model: String,
    /// The number of chat and search calls, including retries and summaries.
    pub attempt_count: u32,
    pub upstream_request_id: Option<String>,
    /// The sum over all finished responses. Dropping the turn adds an estimate for the open response.
    pub usage: Usage,
    pub queue_time: Duration,
    /// Parameters that were dropped after the turn started: for a router's model, or by a fallback.
    pub dropped_parameters: Vec<String>,
    /// Messages about retries, fallbacks and compaction.
    pub log_messages: Vec<String>,
}

/// A shared handle to one turn's [`ProgressSnapshot`].
#[derive(Clone, Debug, Default)]
pub struct TurnProgress(Arc<Mutex<ProgressSnapshot>>);

impl TurnProgress {
    pub fn take_snapshot(&self) -> ProgressSnapshot {
        self.0.lock().clone()
    }

    pub fn get_phase(&self) -> TurnPhase {
        self.0.lock().phase
    }

    pub fn set_phase(&self, phase: TurnPhase) {
        self.0.lock().phase = phase;
    }

    /// Gives write access to the adapter that runs the turn.
    pub fn lock_snapshot(&self) -> MutexGuard<'_, ProgressSnapshot> {
        self.0.lock()
    }

    pub fn add_usage(&self, usage: Usage) {
        let total_usage = &mut self.lock_snapshot().usage;
        total_usage.input_tokens = total_usage.input_tokens.saturating_add(usage.input_tokens);
        total_usage.cache_read_tokens = total_usage.cache_read_tokens.saturating_add(usage.cache_read_tokens);
        total_usage.cache_write_tokens = total_usage.cache_write_tokens.saturating_add(usage.cache_write_tokens);
        total_usage.output_tokens = total_usage.output_tokens.saturating_add(usage.output_tokens);
    }
}
