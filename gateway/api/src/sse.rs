//! Server-sent event framing, and templates for repeated events.

use serde::Serialize;

use crate::json::{Fields, Object, append_value, object};

/// Writes a server-sent event that has `value` as its data and no name.
pub(crate) fn write_data_event(buffer: &mut Vec<u8>, value: impl Serialize) {
    buffer.extend_from_slice(b"data: ");
    append_value(buffer, value);
    buffer.extend_from_slice(b"\n\n");
}

/// Writes a server-sent event whose `name` is repeated as the `type` of its data.
pub(crate) fn write_sse_event(buffer: &mut Vec<u8>, name: &str, fields: Object<impl Fields>) {
    write_sse_prefix(buffer, name);
    append_value(buffer, object! { "type": name }.with_fields(fields));
    buffer.extend_from_slice(b"\n\n");
}

pub(crate) fn write_sse_prefix(buffer: &mut Vec<u8>, name: &str) {
    for fragment in ["event: ", name, "\ndata: "] {
        buffer.extend_from_slice(fragment.as_bytes());
    }
}

/// A pre-serialized event in which only one string varies. The string is inserted at `insert_offset`.
#[derive(Default)]
pub(crate) struct EventTemplate {
    bytes: Vec<u8>,
    insert_offset: usize,
}

impl EventTemplate {
    /// `write_event` serializes the event once. The last empty string value in its output marks the insertion point.
    pub fn new(write_event: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = Vec::with_capacity(256);
        write_event(&mut bytes);
        let insert_offset = memchr::memmem::rfind(&bytes, br#":"""#).expect("the event has an empty string") + 1;
        bytes.drain(insert_offset..insert_offset + 2);
        Self { bytes, insert_offset }
    }

    pub fn write_text(&self, text: &str, buffer: &mut Vec<u8>) {
        let (prefix, suffix) = self.bytes.split_at(self.insert_offset);
        buffer.extend_from_slice(prefix);
        append_value(buffer, text);
        buffer.extend_from_slice(suffix);
    }
}
