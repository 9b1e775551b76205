//! Scrubs a JSON message. Preserves every key, except map keys in a private response.

use serde_json::Value;

use super::plan::{FieldAction, MAP_VALUE, MessageScope};
use crate::text::{redact_bytes, redact_text};
use crate::{REDACTED, is_credential_name};

/// Returns `None` if `message` needs no change.
pub(super) fn scrub_message(scope: MessageScope, message: &[u8]) -> Option<Vec<u8>> {
    let Ok(original_value) = serde_json::from_slice::<Value>(message) else {
        return if scope.requires_traversal() { Some(Vec::new()) } else { redact_bytes(message) };
    };
    let scrubbed_value = apply_action(&FieldAction::ScrubMessage(scope), scope, &original_value);
    (scrubbed_value != original_value).then(|| scrubbed_value.to_string().into_bytes())
}

fn apply_action(action: &FieldAction, scope: MessageScope, value: &Value) -> Value {
    match (value, action) {
        (Value::String(text), _) => scrub_text(action, scope, text).into(),
        (Value::Array(items), _) => items.iter().map(|item| apply_action(action, scope, item)).collect(),
        (Value::Object(members), _) => {
            let scrub_member = |(index, (key, value)): (usize, (&String, &Value))| match *action {
                FieldAction::ScrubMessage(inner_scope) => (
                    redact_text(key).into_owned(),
                    apply_action(&inner_scope.get_action_by_name(key), inner_scope, value),
                ),
                FieldAction::ScrubMap { entry, is_text } => {
                    let action = if is_text && is_credential_name(key) {
                        FieldAction::Replace
                    } else {
                        entry.get_action_by_number(MAP_VALUE)
                    };
                    let is_private_key =
                        scope.is_private && key.parse::<i64>().is_err() && key.parse::<bool>().is_err();
                    let key = if is_private_key { index.to_string() } else { redact_text(key).into_owned() };
                    (key, apply_action(&action, entry, value))
                }
                FieldAction::Replace | FieldAction::Clear => {
                    (redact_text(key).into_owned(), apply_action(action, scope, value))
                }
                FieldAction::Redact | FieldAction::KeepNumbers { .. } => {
                    (redact_text(key).into_owned(), apply_action(&scope.get_unknown_field_action(), scope, value))
                }
            };
            members.iter().enumerate().map(scrub_member).collect()
        }
        _ => value.clone(),
    }
}

fn scrub_text(action: &FieldAction, scope: MessageScope, text: &str) -> String {
    match action {
        FieldAction::Replace if !text.is_empty() => REDACTED.to_owned(),
        FieldAction::Clear => String::new(),
        // A string is a valid encoding of a message only for a timestamp or a duration.
        FieldAction::ScrubMessage(_) | FieldAction::ScrubMap { .. } if scope.is_private && !is_time(text) => {
            String::new()
        }
        _ => redact_text(text).into_owned(),
    }
}

fn is_time(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.:TZs".contains(&byte))
}
