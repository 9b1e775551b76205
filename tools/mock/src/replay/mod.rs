//! Answers calls from recordings.

mod matching;
mod recorded_response;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use matching::ContentExtractor;
use parking_lot::Mutex;
use prost_reflect::{FieldDescriptor, MethodDescriptor};
use recorded_response::RecordedResponse;
use recording::{Recording, Scrub};

use crate::codec::MethodIndex;
use crate::plan::ResponsePlan;

/// A failure to load recordings.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("cannot list the recordings")]
    List(#[source] io::Error),
    #[error("cannot read {}", file.display())]
    Read { file: PathBuf, source: recording::Error },
    #[error("{} contains a call to {path:?}, which is not in the schema; pass its schema with --schema", file.display())]
    UnknownMethod { file: PathBuf, path: String },
    #[error("there is no recorded call to replay; recordings are named *.{}", recording::EXTENSION)]
    Empty,
}

/// The reason that a call has no recorded response.
#[derive(Debug, thiserror::Error)]
pub enum ReplayMiss {
    #[error("no call to {method_name} was recorded")]
    MethodNotRecorded { method_name: String },
    #[error("no recording matches this request; the nearest is {}:\n{diff}", nearest_file.display())]
    ContentMismatch { nearest_file: PathBuf, diff: String },
    #[error("all {recording_count} recordings of {method_name} have been replayed")]
    Exhausted { method_name: String, recording_count: usize },
}

pub struct ReplayConfig {
    /// Each call gets its method's next recording, regardless of the request's content.
    pub ignores_content: bool,
    /// Frames are sent with their recorded timing.
    pub is_paced: bool,
    /// The scrubber that wrote the recordings. Requests pass through it before they are compared.
    pub scrubber: Arc<dyn Scrub>,
    /// Selects the request fields that matching ignores, in addition to credentials and common per-request ids.
    pub is_ignored_field: fn(&FieldDescriptor) -> bool,
}

/// Recorded calls, and how many of them have been replayed.
pub struct Replay {
    ignores_content: bool,
    is_paced: bool,
    extractor: ContentExtractor,
    /// The responses of each method, grouped by the digest of their request.
    queues_by_path: HashMap<String, HashMap<u128, ResponseQueue>>,
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("call_count", &self.count_calls()).finish_non_exhaustive()
    }
}

/// The recorded responses to equal requests. Has at least one response.
#[derive(Default)]
struct ResponseQueue {
    responses: Vec<RecordedResponse>,
    replayed_count: Mutex<usize>,
}

impl Replay {
    /// Reads the files in `paths`, and the recordings under its directories sorted by name. Every recorded call must be
    /// to one of `methods`.
    pub fn load_recordings(
        paths: &[impl AsRef<Path>],
        methods: &MethodIndex,
        config: ReplayConfig,
    ) -> Result<Self, ReplayError> {
        let ReplayConfig { ignores_content, is_paced, scrubber, is_ignored_field } = config;
        let extractor = ContentExtractor { scrubber, is_ignored_field };
        let mut replay = Self { ignores_content, is_paced, extractor, queues_by_path: HashMap::new() };
        for file in recording::list_files(paths).map_err(ReplayError::List)? {
            let recording =
                Recording::open(&file).map_err(|source| ReplayError::Read { file: file.clone(), source })?;
            for call in recording.calls {
                let path = call.request.path.clone();
                let Some(method) = methods.get(&path) else { return Err(ReplayError::UnknownMethod { file, path }) };
                let response = RecordedResponse::new(&file, call, method);
                let digest = replay.compute_digest(&path, method, &response.request);
                replay.queues_by_path.entry(path).or_default().entry(digest).or_default().responses.push(response);
            }
        }
        if replay.queues_by_path.is_empty() { Err(ReplayError::Empty) } else { Ok(replay) }
    }

    /// Counts the loaded calls.
    pub fn count_calls(&self) -> usize {
        self.queues_by_path.values().flat_map(HashMap::values).map(|queue| queue.responses.len()).sum()
    }

    /// Returns the next recorded response to `request`. After the last one, that one is repeated.
    pub fn replay_call(
        &self,
        path: &str,
        method: &MethodDescriptor,
        request: &[u8],
    ) -> Result<ResponsePlan, ReplayMiss> {
        let digest = self.compute_digest(path, method, request);
        let Some(queue) = self.queues_by_path.get(path).and_then(|queues| queues.get(&digest)) else {
            return Err(self.explain_miss(path, method, request));
        };
        let recording_count = queue.responses.len();
        let mut replayed_count = queue.replayed_count.lock();
        // A client that loops on a stream's content might never terminate if the last response repeated.
        if *replayed_count == recording_count && self.ignores_content && method.is_server_streaming() {
            return Err(ReplayMiss::Exhausted { method_name: method.name().to_owned(), recording_count });
        }
        *replayed_count = recording_count.min(*replayed_count + 1);
        let response = &queue.responses[*replayed_count - 1];
        tracing::info!("{} replays {:?}", method.name(), response.file);
        Ok(response.to_response_plan(self.is_paced))
    }

    fn compute_digest(&self, path: &str, method: &MethodDescriptor, request: &[u8]) -> u128 {
        if self.ignores_content { 0 } else { self.extractor.extract_content(path, method, request).compute_digest() }
    }

    fn explain_miss(&self, path: &str, method: &MethodDescriptor, request: &[u8]) -> ReplayMiss {
        let received_content = self.extractor.extract_content(path, method, request);
        let queues = self.queues_by_path.get(path).into_iter().flat_map(HashMap::values);
        let diffs = queues.filter_map(|queue| queue.responses.first()).map(|response| {
            let recorded_content = self.extractor.extract_content(path, method, &response.request);
            (recorded_content.compare_content(&received_content), &response.file)
        });
        match diffs.min_by_key(|(diff, file)| (diff.compute_distance(), *file)) {
            Some((diff, file)) => ReplayMiss::ContentMismatch { nearest_file: file.clone(), diff: diff.to_string() },
            None => ReplayMiss::MethodNotRecorded { method_name: method.name().to_owned() },
        }
    }
}
