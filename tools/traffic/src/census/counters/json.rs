//! Counts messages in the JSON codec, which identifies fields by name instead of by number.

use serde_json::Value;

use super::{TypeCounters, ValueKind};
use crate::census::drift::{DriftKey, Symbol};
use crate::census::report::DriftKind;

const MAX_NAME_BYTES: usize = 80;

impl TypeCounters {
    pub fn count_json_payload(&mut self, type_index: usize, message: &[u8]) {
        if !serde_json::from_slice(message).is_ok_and(|message| self.count_json_message(type_index, &message)) {
            self.record_drift(DriftKind::Malformed, Symbol::Message(type_index), None, None);
        }
    }

    /// Returns whether `message` has the JSON type that the schema requires, as do the next two methods.
    fn count_json_message(&mut self, type_index: usize, message: &Value) -> bool {
        let descriptor = self.messages[type_index].descriptor.clone();
        // Timestamps, durations, wrappers, `Struct` and `Any` have special JSON forms.
        if descriptor.package_name() == "google.protobuf" {
            return true;
        }
        self.count_occurrence(type_index);
        let Value::Object(members) = message else { return false };
        for (key, value) in members {
            let field = descriptor.get_field_by_json_name(key).or_else(|| descriptor.get_field_by_name(key));
            let field_info = field.map(|field| (field.number(), field.is_list(), field.is_map())).or_else(|| {
                descriptor
                    .get_extension_by_json_name(key)
                    .map(|extension| (extension.number(), extension.is_list(), false))
            });
            let Some((number, is_list, is_map)) = field_info else {
                self.record_unknown_name(DriftKind::UnknownField, Symbol::Message(type_index), key);
                continue;
            };
            let is_type_match = match value {
                Value::Null => true,
                Value::Array(items) if is_list => {
                    // `&`, not `all`, so that the items after a mismatch are counted too.
                    items.iter().fold(true, |is_match, item| is_match & self.count_json_value(type_index, number, item))
                }
                Value::Object(entries) if is_map => entries
                    .values()
                    .fold(true, |is_match, value| is_match & self.count_json_map_entry(type_index, number, value)),
                _ => !is_list && !is_map && self.count_json_value(type_index, number, value),
            };
            if !is_type_match {
                self.record_drift(DriftKind::WrongWireType, Symbol::Message(type_index), Some(number as i32), None);
            }
        }
        true
    }

    fn count_json_value(&mut self, type_index: usize, number: u32, value: &Value) -> bool {
        match (self.count_field(type_index, number), value) {
            (ValueKind::Message(inner_index), _) => return self.count_json_message(inner_index, value),
            (ValueKind::Enum(inner_index), Value::String(name)) => {
                match self.enums[inner_index].descriptor.get_value_by_name(name) {
                    Some(enum_value) => self.count_enum_value(inner_index, enum_value.number()),
                    None => self.record_unknown_name(DriftKind::UnknownEnumValue, Symbol::Enum(inner_index), name),
                }
            }
            (ValueKind::Enum(inner_index), _) if let Some(number) = value.as_i64() => {
                self.count_enum_value(inner_index, number as i32)
            }
            (ValueKind::Text, Value::String(_))
            | (ValueKind::Scalar, Value::String(_) | Value::Number(_) | Value::Bool(_)) => {}
            _ => return false,
        }
        true
    }

    /// Counts a map member as its protobuf entry message, with the key in field 1 and the value in field 2.
    fn count_json_map_entry(&mut self, type_index: usize, number: u32, value: &Value) -> bool {
        let ValueKind::Message(entry) = self.count_field(type_index, number) else { return false };
        self.count_occurrence(entry);
        self.count_field(entry, 1);
        self.count_json_value(entry, 2, value)
    }

    fn count_field(&mut self, type_index: usize, number: u32) -> ValueKind {
        let message = &mut self.messages[type_index];
        let Some(index) = message.find_field_index(number) else { return ValueKind::Scalar };
        message.fields[index].count += 1;
        message.fields[index].value_kind
    }

    /// Records `name` as `?` unless it is a valid identifier, because it may be message content.
    fn record_unknown_name(&mut self, kind: DriftKind, symbol: Symbol, name: &str) {
        let is_name =
            name.len() <= MAX_NAME_BYTES && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let name = Some(if is_name { name } else { "?" }.into());
        self.drift_table.record_drift(DriftKey { kind, symbol, number: None, wire_type: None, name });
    }
}
