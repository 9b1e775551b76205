//! Records the stages of one request as notes in the same recording as its upstream calls.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bytes::Bytes;
use http::{HeaderMap, Method};
use llm::{Event, Failure, Request};
use parking_lot::Mutex;
use recording::{Recorder, Scrub};
use serde::Serialize;
use serde_json::{Map, json};

use super::{attachments::Attachments, chunk::RecordingState, request_snapshot::RequestSnapshot, sink::RecordingSink};
use crate::request_row::{Outcome, RequestRow};

const CLIENT_REQUEST_NOTE: &str = "01-http-request.json";
const NEUTRAL_REQUEST_NOTE: &str = "02-request-messages.json";
const EVENTS_NOTE: &str = "05-response-events.jsonl";
const CLIENT_RESPONSE_NOTE: &str = "06-http-response";
const ERROR_NOTE: &str = "error.json";
const METADATA_NOTE: &str = "meta.json";

/// An allowlist, because any other header may contain a credential or a cookie.
const RECORDED_HEADERS: &[&str] = &[
    "accept",
    "accept-encoding",
    "anthropic-beta",
    "anthropic-version",
    "content-encoding",
    "content-length",
    "content-type",
    "openai-beta",
    "originator",
    "user-agent",
    "x-app",
    "x-stainless-retry-count",
    "x-stainless-timeout",
];

/// Small appends to a stage are buffered up to this size, because each note has a fixed overhead.
const MIN_NOTE_BYTES: usize = 8 << 10;
/// Each note is redacted separately, so a note ends at a line boundary unless the line exceeds this length.
const MAX_LINE_BYTES: usize = 1 << 20;

/// One request's recording. Clones append to the same file, which is complete when all clones and recorders drop.
///
/// No method blocks or fails. [`Self::record_neutral_request`] takes time linear in the request size.
#[derive(Clone)]
pub struct RequestRecording(Arc<RequestRecordingInner>);

struct RequestRecordingInner {
    recorder: Recorder,
    state: Arc<RecordingState>,
    pending_stages: Mutex<PendingStages>,
}

#[derive(Default)]
struct PendingStages {
    /// The JSON prefix and the body of the client request, deferred until the neutral request identifies attachments.
    client_request: Option<(String, Bytes)>,
    events: Vec<u8>,
    response_bytes: Vec<u8>,
    has_failed: bool,
}

impl RequestRecording {
    pub(super) fn new(sink: RecordingSink, scrubber: Arc<dyn Scrub>) -> Self {
        let state = sink.state.clone();
        Self(Arc::new(RequestRecordingInner {
            recorder: Recorder::new(sink, scrubber),
            state,
            pending_stages: Mutex::default(),
        }))
    }

    /// Returns the recorder for the upstream calls, which are stages 03 and 04.
    pub fn recorder(&self) -> Recorder {
        self.0.recorder.clone()
    }

    pub fn record_client_request(&self, method: &Method, path: &str, headers: &HeaderMap, body: Bytes) {
        let recorded_headers = headers.iter().filter(|(name, _)| RECORDED_HEADERS.contains(&name.as_str()));
        let headers: Map<_, _> = recorded_headers
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect();
        let (method, path, headers) = (json!(method.as_str()), json!(path), json!(headers));
        let json_prefix = format!(r#"{{"method":{method},"path":{path},"headers":{headers},"body":"#);
        self.0.pending_stages.lock().client_request = Some((json_prefix, body));
    }

    pub fn record_neutral_request(&self, record_neutral_request: &Request) {
        let attachments = Attachments::from_request(record_neutral_request, |name, content| {
            self.0.recorder.append_annotation(name, content)
        });
        self.write_client_request(&attachments);
        let mut json = Vec::new();
        write_json(&mut json, &RequestSnapshot::from_request(record_neutral_request));
        self.0.recorder.append_annotation(NEUTRAL_REQUEST_NOTE, &attachments.replace_with_placeholders(&json));
    }

    pub fn record_event(&self, record_event: &Event) {
        let events = &mut self.0.pending_stages.lock().events;
        let append_offset = events.len();
        write_json(events, record_event);
        events.push(b'\n');
        self.write_lines(EVENTS_NOTE, events, append_offset);
    }

    /// Records `bytes` of the response body sent to the client.
    pub fn record_response_bytes(&self, bytes: &[u8]) {
        self.write_client_request(&Attachments::default());
        let response_bytes = &mut self.0.pending_stages.lock().response_bytes;
        let append_offset = response_bytes.len();
        response_bytes.extend_from_slice(bytes);
        self.write_lines(CLIENT_RESPONSE_NOTE, response_bytes, append_offset);
    }

    /// Records `failure` unless one has already been recorded.
    pub fn record_failure(&self, record_failure: &Failure) {
        self.write_client_request(&Attachments::default());
        if !std::mem::replace(&mut self.0.pending_stages.lock().has_failed, true) {
            self.write_json_note(ERROR_NOTE, record_failure);
        }
    }

    pub fn finish_recording(&self, row: &RequestRow) {
        self.write_client_request(&Attachments::default());
        let PendingStages { events, response_bytes, .. } = std::mem::take(&mut *self.0.pending_stages.lock());
        for (name, buffer) in [(EVENTS_NOTE, events), (CLIENT_RESPONSE_NOTE, response_bytes)]
            .iter()
            .filter(|(_, buffer)| !buffer.is_empty())
        {
            self.0.recorder.append_annotation(name, buffer);
        }
        self.write_json_note(METADATA_NOTE, row);
        self.0.state.has_succeeded.store(row.outcome == Outcome::Ok, Relaxed);
    }

    /// Writes the body verbatim, so the note is valid JSON only if the body is.
    fn write_client_request(&self, attachments: &Attachments) {
        let Some((json_prefix, body)) = self.0.pending_stages.lock().client_request.take() else { return };
        for part in [json_prefix.as_bytes(), &attachments.replace_with_placeholders(&body), b"}"] {
            self.0.recorder.append_annotation(CLIENT_REQUEST_NOTE, part);
        }
    }

    /// Writes the complete lines of `buffer` once it has [`MIN_NOTE_BYTES`]. New bytes start at `append_offset`.
    fn write_lines(&self, name: &str, buffer: &mut Vec<u8>, append_offset: usize) {
        let end_offset = match buffer.len() {
            ..MIN_NOTE_BYTES => return,
            MIN_NOTE_BYTES..MAX_LINE_BYTES => {
                memchr::memrchr(b'\n', &buffer[append_offset..]).map(|index| append_offset + index + 1)
            }
            length => Some(length),
        };
        if let Some(end_offset) = end_offset {
            self.0.recorder.append_annotation(name, buffer.drain(..end_offset).as_slice());
        }
    }

    fn write_json_note(&self, name: &str, value: &impl Serialize) {
        let mut json = Vec::new();
        write_json(&mut json, value);
        self.0.recorder.append_annotation(name, &json);
    }
}

fn write_json(output: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(output, value).expect("stages are plain data");
}
