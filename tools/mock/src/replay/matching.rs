//! The content of a request without its ids and credentials, and the difference between two requests.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use prost_reflect::{DynamicMessage, FieldDescriptor, MethodDescriptor, Value};
use recording::{Direction, Scrub};
use rpc::Codec;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// Name suffixes of fields that differ between runs. An id that selects a resource, as in `GetUser { id }`, is content.
const IGNORED_SUFFIXES: [&str; 5] = ["request_id", "session_id", "trace_id", "correlation_id", "idempotency_key"];

const MAX_DISPLAYED_FIELDS: usize = 8;
const CONTEXT_BYTES_BEFORE: usize = 30;
const CONTEXT_BYTES_AFTER: usize = 70;

/// Extracts the comparable content of requests.
pub(super) struct ContentExtractor {
    pub scrubber: Arc<dyn Scrub>,
    pub is_ignored_field: fn(&FieldDescriptor) -> bool,
}

impl ContentExtractor {
    /// Scrubs `request` first, as the recorder did.
    pub fn extract_content(&self, path: &str, method: &MethodDescriptor, request: &[u8]) -> RequestContent {
        let scrubbed_request = self.scrubber.scrub_message(path, Direction::Request, Codec::Proto, request);
        let mut content = RequestContent { values: Vec::new(), is_ignored_field: self.is_ignored_field };
        match DynamicMessage::decode(method.input(), &*scrubbed_request) {
            Ok(message) => content.add_message("", &message),
            Err(_) => content.values.push(("(unreadable)".to_owned(), summarize_bytes(&scrubbed_request))),
        }
        content
    }
}

/// The values of a request with their paths, such as `tools[2].name`, in field number order.
pub(super) struct RequestContent {
    values: Vec<(String, String)>,
    is_ignored_field: fn(&FieldDescriptor) -> bool,
}

impl RequestContent {
    fn is_ignored(&self, field: &FieldDescriptor) -> bool {
        redact::is_credential_name(field.name())
            || IGNORED_SUFFIXES.iter().any(|suffix| field.name().ends_with(suffix))
            || (self.is_ignored_field)(field)
    }

    fn add_message(&mut self, prefix: &str, message: &DynamicMessage) {
        for (field, value) in message.fields() {
            if !self.is_ignored(&field) {
                self.add_value(format!("{prefix}{}", field.name()), value);
            }
        }
        for (extension, value) in message.extensions() {
            self.add_value(format!("{prefix}[{}]", extension.full_name()), value);
        }
        for (index, field) in message.unknown_fields().enumerate() {
            let mut bytes = Vec::new();
            field.encode(&mut bytes);
            self.values.push((format!("{prefix}(unknown {})[{index}]", field.number()), summarize_bytes(&bytes)));
        }
    }

    fn add_value(&mut self, path: String, value: &Value) {
        match value {
            Value::Message(message) => {
                let initial_length = self.values.len();
                self.add_message(&format!("{path}."), message);
                // An empty message may still select a oneof case.
                if self.values.len() == initial_length {
                    self.values.push((path, "{}".to_owned()));
                }
            }
            Value::List(items) => {
                items.iter().enumerate().for_each(|(index, item)| self.add_value(format!("{path}[{index}]"), item));
            }
            Value::Map(entries) => {
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_by_key(|(key, _)| *key);
                for (key, value) in entries {
                    self.add_value(format!("{path}[{}]", Value::from(key.clone())), value);
                }
            }
            Value::String(text) => self.values.push((path, text.clone())),
            Value::Bytes(bytes) => self.values.push((path, summarize_bytes(bytes))),
            scalar => self.values.push((path, scalar.to_string())),
        }
    }

    pub fn compute_digest(&self) -> u128 {
        let mut hasher = Xxh3Default::new();
        self.values.hash(&mut hasher);
        hasher.digest128()
    }

    /// Returns the fields in which `received_content` differs from this recorded request.
    pub fn compare_content(self, received_content: &Self) -> ContentDiff {
        let mut recorded_values: HashMap<_, _> =
            self.values.iter().map(|(path, value)| (path.as_str(), value.as_str())).collect();
        let mut changes = Vec::new();
        for (path, value) in &received_content.values {
            let recorded_value = recorded_values.remove(path.as_str());
            if recorded_value != Some(value) {
                changes.push(FieldChange::new(path, recorded_value, Some(value)));
            }
        }
        let removed_fields = self.values.iter().filter(|(path, _)| recorded_values.contains_key(path.as_str()));
        changes.extend(removed_fields.map(|(path, value)| FieldChange::new(path, Some(value), None)));
        ContentDiff(changes)
    }
}

fn summarize_bytes(bytes: &[u8]) -> String {
    format!("{} bytes, hash {:016x}", bytes.len(), xxh3_64(bytes))
}

pub(super) struct ContentDiff(Vec<FieldChange>);

struct FieldChange {
    path: String,
    /// The total bytes of both values after their common prefix.
    differing_bytes: usize,
    recorded_excerpt: String,
    received_excerpt: String,
}

impl FieldChange {
    fn new(path: &str, recorded: Option<&str>, received: Option<&str>) -> Self {
        let (recorded_value, received_value) = (recorded.unwrap_or_default(), received.unwrap_or_default());
        let common_prefix_bytes =
            recorded_value.bytes().zip(received_value.bytes()).take_while(|(left, right)| left == right).count();
        let format_value = |value: Option<&str>| {
            value.map_or_else(|| "(absent)".to_owned(), |value| format_excerpt(value, common_prefix_bytes))
        };
        let differing_bytes = recorded_value.len() + received_value.len() - 2 * common_prefix_bytes;
        Self {
            path: path.to_owned(),
            differing_bytes,
            recorded_excerpt: format_value(recorded),
            received_excerpt: format_value(received),
        }
    }
}

fn format_excerpt(text: &str, offset: usize) -> String {
    let start = text.floor_char_boundary(offset.saturating_sub(CONTEXT_BYTES_BEFORE));
    let end = text.floor_char_boundary(offset + CONTEXT_BYTES_AFTER);
    let format_ellipsis = |is_truncated| if is_truncated { "…" } else { "" };
    format!("{}{:?}{}", format_ellipsis(start > 0), &text[start..end], format_ellipsis(end < text.len()))
}

impl ContentDiff {
    /// Returns the number of changed fields, then their total differing bytes as a tie breaker.
    pub fn compute_distance(&self) -> (usize, usize) {
        (self.0.len(), self.0.iter().map(|change| change.differing_bytes).sum())
    }
}

impl fmt::Display for ContentDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for FieldChange { path, recorded_excerpt: recorded, received_excerpt: received, .. } in
            self.0.iter().take(MAX_DISPLAYED_FIELDS)
        {
            writeln!(f, "{path}\n  recorded: {recorded}\n  received: {received}")?;
        }
        match self.0.len().saturating_sub(MAX_DISPLAYED_FIELDS) {
            0 => Ok(()),
            omitted_count => writeln!(f, "and {omitted_count} more fields"),
        }
    }
}
