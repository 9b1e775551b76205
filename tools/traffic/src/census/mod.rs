//! Counts the fields in recorded traffic, and finds drift from the schema.

mod counters;
mod drift;
mod inference;
mod overlay;
mod report;
mod text;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use counters::TypeCounters;
use overlay::{OverlayWriter, UnknownDeclarations};
use prost_reflect::DescriptorPool;
use recording::{Codec, Direction, Entry, RecordReader, RecordedRequest};
pub use report::{
    CensusReport, Drift, DriftKind, EnumCount, MemberCount, MessageCount, MethodCount, OverlaySuggestion,
};

use crate::encoding;
pub use crate::encoding::WireType;
use crate::ending::Ending;

/// Accumulates counts over recordings. Its memory depends on the schema, not on the amount of traffic.
pub struct Census {
    pool: DescriptorPool,
    counters: TypeCounters,
    methods: Vec<MethodCounters>,
    method_index_by_path: BTreeMap<String, usize>,
    /// Only its totals are kept up to date.
    totals: CensusReport,
    /// If set, the calls in the other codec are ignored.
    only_codec: Option<Codec>,
}

struct MethodCounters {
    count: MethodCount,
    /// The indexes of the request type and the response type in the message counters.
    type_indexes: [usize; 2],
}

/// The state of a call while its frames are read.
struct OpenCall {
    method_index: Option<usize>,
    /// The path of an unknown method whose messages are inferred.
    inferred_path: Option<String>,
    codec: Codec,
    /// Whether a request message and a response message have been read.
    has_message: [bool; 2],
    ending: Ending,
}

impl Census {
    pub fn new(pool: &DescriptorPool) -> Self {
        let (methods, method_index_by_path, totals, only_codec) = Default::default();
        Self {
            pool: pool.clone(),
            counters: TypeCounters::default(),
            methods,
            method_index_by_path,
            totals,
            only_codec,
        }
    }

    pub fn with_only_codec(self, codec: Codec) -> Self {
        Self { only_codec: Some(codec), ..self }
    }

    /// Also infers the structure of unknown fields and methods, for [`Self::build_overlay`].
    pub fn with_overlay_inference(mut self) -> Self {
        self.counters.unknown_declarations = Some(UnknownDeclarations::new());
        self
    }

    /// Returns the source of each overlay file by name. `is_proto2` tells the original syntax of a schema file.
    pub fn build_overlay(&self, is_proto2: &dyn Fn(&str) -> bool) -> BTreeMap<String, String> {
        let mut writer = OverlayWriter::new(&self.pool, is_proto2);
        self.counters.write_overlay(&mut writer);
        writer.into_sources()
    }

    pub fn add_file(&mut self, path: &Path) -> Result<(), recording::Error> {
        self.add_recording(&path.to_string_lossy(), File::open(path)?)
    }

    /// Counts `recording`, which the report lists as `name`. Records before an error remain counted.
    pub fn add_recording(&mut self, name: &str, recording: impl Read) -> Result<(), recording::Error> {
        let mut reader = RecordReader::new(recording)?;
        self.totals.recording_count += 1;
        self.counters.drift_table.begin_recording(name);
        let mut calls = Vec::new();
        let read_result = reader.try_for_each(|record| {
            match record?.entry {
                Entry::Request { request, .. } => calls.push(self.count_request(&request)),
                Entry::Frame { call_index, message } => {
                    self.count_message(&mut calls[call_index], Direction::Response, &message)
                }
                Entry::End { call_index, end } => calls[call_index].ending = Ending::from_outcome(&end.outcome),
                Entry::Head { .. } | Entry::Annotation { .. } => {}
            }
            Ok(())
        });
        calls.iter().for_each(|call| *self.totals.call_counts_by_ending.entry(call.ending).or_default() += 1);
        self.totals.truncated_recording_count += u64::from(reader.is_truncated());
        read_result
    }

    pub fn build_report(&self) -> CensusReport {
        CensusReport {
            methods: self
                .method_index_by_path
                .values()
                .map(|&method_index| self.methods[method_index].count.clone())
                .collect(),
            messages: self.counters.summarize_messages(),
            enums: self.counters.summarize_enums(),
            drift: self.counters.summarize_drift(),
            unlisted_drift_count: self.counters.drift_table.unlisted_count,
            ..self.totals.clone()
        }
    }

    fn count_request(&mut self, request: &RecordedRequest) -> OpenCall {
        let RecordedRequest { path, codec, .. } = request;
        let mut call = OpenCall {
            method_index: None,
            inferred_path: None,
            codec: *codec,
            has_message: [false; 2],
            ending: Ending::Unfinished,
        };
        self.totals.call_count += 1;
        if self.only_codec.is_some_and(|only_codec| only_codec != *codec) {
            return call;
        }
        call.method_index = self.resolve_method(path);
        match call.method_index {
            Some(method_index) => self.methods[method_index].count.call_count += 1,
            None => self.counters.record_unknown_method(path),
        }
        // JSON has no field numbers to declare.
        if let (None, Codec::Proto, Some(declarations)) =
            (call.method_index, codec, &mut self.counters.unknown_declarations)
        {
            declarations.add_call(path, request.is_streaming);
            call.inferred_path = Some(path.clone());
        }
        self.count_message(&mut call, Direction::Request, &request.message);
        call
    }

    fn count_message(&mut self, call: &mut OpenCall, direction: Direction, message: &[u8]) {
        let is_first = !std::mem::replace(&mut call.has_message[direction as usize], true);
        let frame_count = u64::from(direction == Direction::Response);
        self.totals.frame_count += frame_count;
        if let (Some(path), Some(declarations)) = (&call.inferred_path, &mut self.counters.unknown_declarations) {
            declarations.add_message(path, direction, message, is_first);
        }
        let Some(method) = call.method_index.map(|method_index| &mut self.methods[method_index]) else { return };
        method.count.frame_count += frame_count;
        let type_index = method.type_indexes[direction as usize];
        match call.codec {
            Codec::Proto => self.counters.count_message(type_index, message, 0),
            Codec::Json => {
                self.totals.json_message_count += 1;
                self.counters.count_json_payload(type_index, message);
            }
        }
    }

    fn resolve_method(&mut self, path: &str) -> Option<usize> {
        if let Some(&method_index) = self.method_index_by_path.get(path) {
            return Some(method_index);
        }
        let descriptor = encoding::find_method(&self.pool, path)?;
        let count = MethodCount { name: descriptor.full_name().to_owned(), call_count: 0, frame_count: 0 };
        let type_indexes =
            [descriptor.input(), descriptor.output()].map(|message| self.counters.register_message(&message));
        self.method_index_by_path.insert(path.to_owned(), self.methods.len());
        self.methods.push(MethodCounters { count, type_indexes });
        Some(self.methods.len() - 1)
    }
}
