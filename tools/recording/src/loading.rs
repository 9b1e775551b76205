use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use crate::{CallEnd, Entry, Error, Record, RecordReader, RecordedRequest, ResponseHead};

/// A complete recording in memory, grouped by call and by annotation name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    pub start_time: SystemTime,
    pub calls: Vec<RecordedCall>,
    /// In order of first appearance.
    pub annotations: Vec<Annotation>,
    /// Whether the file ended inside a record.
    pub is_truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedCall {
    pub elapsed: Duration,
    pub request: RecordedRequest,
    /// `None` if no response head was received.
    pub head: Option<Timestamped<ResponseHead>>,
    pub frames: Vec<Timestamped<Bytes>>,
    /// `None` if the recording ends before the call does.
    pub end: Option<Timestamped<CallEnd>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timestamped<T> {
    /// Time since the recording began.
    pub elapsed: Duration,
    pub value: T,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation {
    /// When its first part was written.
    pub elapsed: Duration,
    pub name: String,
    /// All its parts, concatenated.
    pub data: Vec<u8>,
}

impl Recording {
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_reader(File::open(path)?)
    }

    pub fn from_reader(input: impl Read) -> Result<Self, Error> {
        let mut reader = RecordReader::new(input)?;
        let (mut calls, mut annotations) = (Vec::new(), Vec::new());
        let mut annotation_indexes = HashMap::new();
        for record in &mut reader {
            let Record { elapsed, entry } = record?;
            match entry {
                Entry::Request { request, .. } => {
                    calls.push(RecordedCall { elapsed, request, head: None, frames: Vec::new(), end: None });
                }
                Entry::Head { call_index, head } => calls[call_index].head = Some(Timestamped { elapsed, value: head }),
                Entry::Frame { call_index, message } => {
                    calls[call_index].frames.push(Timestamped { elapsed, value: message })
                }
                Entry::End { call_index, end } => calls[call_index].end = Some(Timestamped { elapsed, value: end }),
                Entry::Annotation { name, data } => {
                    let index = *annotation_indexes.entry(name).or_insert_with_key(|name| {
                        annotations.push(Annotation { elapsed, name: name.clone(), data: Vec::new() });
                        annotations.len() - 1
                    });
                    annotations[index].data.extend_from_slice(&data);
                }
            }
        }
        Ok(Self { start_time: reader.start_time(), calls, annotations, is_truncated: reader.is_truncated() })
    }
}
