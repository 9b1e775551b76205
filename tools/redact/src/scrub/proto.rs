//! Scrubs protobuf bytes. Preserves field numbers, wire types and order, and the exact bytes of unchanged fields.

use wire::{Field, Fields, MAX_DEPTH, Value};

use super::plan::{FieldAction, MAP_KEY, MAP_VALUE, MessageScope};
use crate::text::{may_contain_secret, redact_bytes};
use crate::{REDACTED, is_credential_name};

/// Returns `None` if `message` needs no change.
pub(super) fn scrub_message(scope: MessageScope, message: &[u8]) -> Option<Vec<u8>> {
    // The message has undeclared or double gzip compression, so a search cannot find its secrets.
    if message.starts_with(b"\x1f\x8b") {
        return Some(vec![0; message.len()]);
    }
    scrub_payload(scope, message, 0)
}

fn scrub_payload(mut scope: MessageScope, bytes: &[u8], depth: usize) -> Option<Vec<u8>> {
    scope.is_searched = scope.is_searched || !may_contain_secret(bytes);
    if scope.is_searched && !scope.requires_traversal() {
        return None;
    }
    if depth > MAX_DEPTH {
        return Some(Vec::new());
    }
    if scope.has_descriptor() || scope.is_private {
        return scrub_fields(scope, bytes, depth);
    }
    // An unknown payload may be text or a message, and text can parse as a message by chance. Scrubbing by field
    // preserves the structure of a real message; the second search finds a secret that a false field boundary split.
    let scrubbed_fields =
        Fields::new(bytes).all(|field| field.is_ok()).then(|| scrub_fields(scope, bytes, depth)).flatten();
    redact_bytes(scrubbed_fields.as_deref().unwrap_or(bytes)).or(scrubbed_fields)
}

fn scrub_fields(scope: MessageScope, message: &[u8], depth: usize) -> Option<Vec<u8>> {
    let mut fields = Fields::new(message);
    let mut scrubbed_message: Option<Vec<u8>> = None;
    let mut copied_offset = 0;
    loop {
        let start = message.len() - fields.remaining_bytes().len();
        let Some(field) = fields.next() else { break };
        let replacement = match field {
            Ok(field) => scrub_field(scope, field, depth),
            // The remaining bytes cannot be parsed. Zeroing them preserves their length and keeps them malformed.
            Err(_) => Some(vec![0; message.len() - start]),
        };
        if let Some(replacement) = replacement {
            let scrubbed_message = scrubbed_message.get_or_insert_with(|| Vec::with_capacity(message.len()));
            scrubbed_message.extend_from_slice(&message[copied_offset..start]);
            scrubbed_message.extend_from_slice(&replacement);
            copied_offset = message.len() - fields.remaining_bytes().len();
        }
    }
    scrubbed_message.as_mut()?.extend_from_slice(&message[copied_offset..]);
    scrubbed_message
}

/// Returns the encoded replacement for `field`, including its tag, or `None` if it needs no change.
fn scrub_field(scope: MessageScope, field: Field<'_>, depth: usize) -> Option<Vec<u8>> {
    let (Value::Bytes(payload) | Value::Group(payload)) = field.value else { return None };
    if payload.is_empty() {
        return None;
    }
    let is_group = matches!(field.value, Value::Group(_));
    let action = match scope.get_action_by_number(field.number) {
        FieldAction::Replace if is_group => FieldAction::Clear,
        FieldAction::KeepNumbers { is_repeated: false } => scope.get_unknown_field_action(),
        FieldAction::KeepNumbers { .. } | FieldAction::Redact if is_group => scope.get_unknown_field_action(),
        action => action,
    };
    let payload = match action {
        FieldAction::Replace => REDACTED.into(),
        FieldAction::Clear => Vec::new(),
        FieldAction::Redact | FieldAction::KeepNumbers { .. } if scope.is_searched => return None,
        FieldAction::Redact | FieldAction::KeepNumbers { .. } => redact_bytes(payload)?,
        FieldAction::ScrubMap { is_text: true, .. }
            if !scope.is_private
                && let Some(entry) = redact_credential_entry(payload) =>
        {
            entry
        }
        FieldAction::ScrubMessage(inner_scope) | FieldAction::ScrubMap { entry: inner_scope, .. } => {
            scrub_payload(inner_scope, payload, depth + 1)?
        }
    };
    let mut encoded_field = Vec::new();
    Field { value: if is_group { Value::Group(&payload) } else { Value::Bytes(&payload) }, ..field }
        .write_to(&mut encoded_field);
    Some(encoded_field)
}

/// Returns the map `entry` with the placeholder as its value, if its key is a credential name.
fn redact_credential_entry(entry: &[u8]) -> Option<Vec<u8>> {
    let key = Fields::new(entry).flatten().find(|field| field.number == MAP_KEY)?;
    let Value::Bytes(name) = key.value else { return None };
    is_credential_name(str::from_utf8(name).ok()?).then(|| {
        let mut entry = Vec::new();
        key.write_to(&mut entry);
        Field { number: MAP_VALUE, value: Value::Bytes(REDACTED.as_bytes()) }.write_to(&mut entry);
        entry
    })
}
