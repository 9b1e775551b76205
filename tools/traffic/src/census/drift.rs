//! The bounded table of drift (differences between traffic and schema), with the recordings that contain each entry.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::inference::TypeInference;
use super::report::DriftKind;
use crate::encoding::WireType;

/// Bounds memory, because corrupt traffic can have a new field number in every message.
const MAX_ENTRY_COUNT: usize = 10_000;
const MAX_RECORDING_NAME_COUNT: usize = 100;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DriftKey {
    pub kind: DriftKind,
    pub symbol: Symbol,
    pub number: Option<i32>,
    pub wire_type: Option<WireType>,
    /// The JSON name of an unknown field or enum value.
    pub name: Option<Box<str>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Symbol {
    Method(String),
    /// An index into the message counters; `Enum` indexes the enum counters.
    Message(usize),
    Enum(usize),
}

#[derive(Default)]
pub(super) struct DriftOccurrences {
    pub count: u64,
    pub recording_count: u64,
    pub recordings: Vec<Arc<str>>,
    pub type_inference: TypeInference,
    last_recording_number: u64,
}

#[derive(Default)]
pub(super) struct DriftTable {
    pub entries: BTreeMap<DriftKey, DriftOccurrences>,
    pub unlisted_count: u64,
    /// The 1-based number of the current recording.
    recording_number: u64,
    recording_name: Arc<str>,
}

impl DriftTable {
    pub fn begin_recording(&mut self, name: &str) {
        self.recording_number += 1;
        self.recording_name = name.into();
    }

    /// Counts one occurrence of `key`. Returns `None` if `key` is new and the table is full.
    pub fn record_drift(&mut self, key: DriftKey) -> Option<&mut DriftOccurrences> {
        if self.entries.len() >= MAX_ENTRY_COUNT && !self.entries.contains_key(&key) {
            self.unlisted_count += 1;
            return None;
        }
        let occurrences = self.entries.entry(key).or_default();
        occurrences.count += 1;
        if occurrences.last_recording_number != self.recording_number {
            occurrences.last_recording_number = self.recording_number;
            occurrences.recording_count += 1;
            if occurrences.recordings.len() < MAX_RECORDING_NAME_COUNT {
                occurrences.recordings.push(self.recording_name.clone());
            }
        }
        Some(occurrences)
    }
}
