//! Reports a turn's activity to its progress handle and its recording.

use llm::{DroppedParameters, TurnProgress};
use recording::Recorder;

pub struct TurnReporter {
    pub progress: TurnProgress,
    pub recorder: Option<Recorder>,
}

impl TurnReporter {
    pub fn report_dropped(&self, dropped_parameters: DroppedParameters) {
        self.progress.lock_snapshot().dropped_parameters.extend(dropped_parameters.into_names());
    }

    pub fn log_message(&self, message: String) {
        if let Some(recorder) = &self.recorder {
            recorder.append_annotation("adapter.log", format!("{message}\n").as_bytes());
        }
        self.progress.lock_snapshot().log_messages.push(message);
    }
}
