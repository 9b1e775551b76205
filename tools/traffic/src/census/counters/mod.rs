//! Traverses encoded messages, and maintains counters for each type that occurs.

mod json;
mod summary;

use std::collections::{BTreeMap, HashMap};

use prost_reflect::{EnumDescriptor, Kind, MessageDescriptor};
use wire::{Field, Fields, MAX_DEPTH, Value};

use super::drift::{DriftKey, DriftOccurrences, DriftTable, Symbol};
use super::overlay::UnknownDeclarations;
use super::report::DriftKind;
use crate::encoding::{ExpectedEncoding, WireMatch, WireType, list_fields};

#[derive(Default)]
pub(super) struct TypeCounters {
    messages: Vec<MessageCounters>,
    enums: Vec<EnumCounters>,
    /// The index of each type in `messages` or `enums`, by full name.
    type_indexes: HashMap<String, usize>,
    pub drift_table: DriftTable,
    /// `None` unless an overlay is inferred.
    pub unknown_declarations: Option<UnknownDeclarations>,
}

struct MessageCounters {
    descriptor: MessageDescriptor,
    count: u64,
    /// Fields and extensions, sorted by number. Initialized on the first occurrence, since types form cycles.
    fields: Vec<FieldCounters>,
}

struct FieldCounters {
    number: u32,
    name: String,
    expected_encoding: ExpectedEncoding,
    value_kind: ValueKind,
    count: u64,
}

#[derive(Clone, Copy)]
enum ValueKind {
    Scalar,
    Text,
    Enum(usize),
    Message(usize),
}

struct EnumCounters {
    descriptor: EnumDescriptor,
    counts: BTreeMap<i32, u64>,
}

impl TypeCounters {
    pub fn register_message(&mut self, descriptor: &MessageDescriptor) -> usize {
        *self.type_indexes.entry(descriptor.full_name().to_owned()).or_insert_with(|| {
            self.messages.push(MessageCounters { descriptor: descriptor.clone(), count: 0, fields: Vec::new() });
            self.messages.len() - 1
        })
    }

    fn resolve_value_kind(&mut self, kind: Kind) -> ValueKind {
        match kind {
            Kind::String => ValueKind::Text,
            Kind::Message(descriptor) => ValueKind::Message(self.register_message(&descriptor)),
            Kind::Enum(descriptor) => {
                ValueKind::Enum(*self.type_indexes.entry(descriptor.full_name().to_owned()).or_insert_with(|| {
                    let counts = descriptor.values().map(|value| (value.number(), 0)).collect();
                    self.enums.push(EnumCounters { descriptor, counts });
                    self.enums.len() - 1
                }))
            }
            _ => ValueKind::Scalar,
        }
    }

    #[cold]
    fn initialize_fields(&mut self, type_index: usize) {
        let descriptor = self.messages[type_index].descriptor.clone();
        let mut fields: Vec<_> = list_fields(&descriptor)
            .map(|field| {
                let value_kind = self.resolve_value_kind(field.kind);
                FieldCounters {
                    number: field.number,
                    name: field.name,
                    expected_encoding: field.expected_encoding,
                    value_kind,
                    count: 0,
                }
            })
            .collect();
        fields.sort_by_key(|field| field.number);
        self.messages[type_index].fields = fields;
    }

    /// Counts one message of the type at `type_index`, and returns its 1-based occurrence number.
    #[inline]
    fn count_occurrence(&mut self, type_index: usize) -> u64 {
        if self.messages[type_index].count == 0 {
            self.initialize_fields(type_index);
        }
        self.messages[type_index].count += 1;
        self.messages[type_index].count
    }

    pub fn count_message(&mut self, type_index: usize, message: &[u8], depth: usize) {
        let occurrence = self.count_occurrence(type_index);
        for field in Fields::new(message) {
            let Ok(field) = field else {
                self.record_drift(DriftKind::Malformed, Symbol::Message(type_index), None, None);
                return;
            };
            if let Some(index) = self.messages[type_index].find_field_index(field.number) {
                self.count_known_field(type_index, index, field, depth);
                continue;
            }
            if let Some(occurrences) = self.record_field_drift(DriftKind::UnknownField, type_index, field) {
                occurrences.type_inference.add_value(field.value, occurrence);
            }
            if let Some(declarations) = &mut self.unknown_declarations {
                declarations.add_field(type_index, field, occurrence, depth);
            }
        }
    }

    fn count_known_field(&mut self, type_index: usize, index: usize, field: Field<'_>, depth: usize) {
        let FieldCounters { expected_encoding, value_kind, .. } = self.messages[type_index].fields[index];
        let (count, drift) = match expected_encoding.match_wire_type(field.value) {
            WireMatch::Single => (1, self.count_value(value_kind, field.value, depth)),
            WireMatch::Packed(values) => values.fold((0, None), |(count, _), value| match value {
                Some(value) => (count + 1, self.count_value(value_kind, value, depth)),
                None => (count, Some(DriftKind::Malformed)),
            }),
            WireMatch::WrongType => (1, Some(DriftKind::WrongWireType)),
        };
        self.messages[type_index].fields[index].count += count;
        if let Some(kind) = drift {
            self.record_field_drift(kind, type_index, field);
        }
    }

    /// Counts the contents of `value`, whose wire type is correct, and returns the drift of its field, if any.
    fn count_value(&mut self, value_kind: ValueKind, value: Value<'_>, depth: usize) -> Option<DriftKind> {
        match (value_kind, value) {
            (ValueKind::Text, Value::Bytes(text)) if !text.is_ascii() && str::from_utf8(text).is_err() => {
                return Some(DriftKind::InvalidUtf8);
            }
            (ValueKind::Message(_), _) if depth >= MAX_DEPTH => return Some(DriftKind::DepthExceeded),
            (ValueKind::Message(type_index), Value::Bytes(payload) | Value::Group(payload)) => {
                self.count_message(type_index, payload, depth + 1)
            }
            (ValueKind::Enum(type_index), Value::Varint(number)) => self.count_enum_value(type_index, number as i32),
            _ => {}
        }
        None
    }

    #[inline]
    fn count_enum_value(&mut self, type_index: usize, number: i32) {
        match self.enums[type_index].counts.get_mut(&number) {
            Some(count) => *count += 1,
            None => _ = self.record_drift(DriftKind::UnknownEnumValue, Symbol::Enum(type_index), Some(number), None),
        }
    }

    pub fn record_unknown_method(&mut self, path: &str) {
        self.record_drift(DriftKind::UnknownMethod, Symbol::Method(path.to_owned()), None, None);
    }

    fn record_field_drift(
        &mut self,
        kind: DriftKind,
        type_index: usize,
        field: Field<'_>,
    ) -> Option<&mut DriftOccurrences> {
        self.record_drift(
            kind,
            Symbol::Message(type_index),
            Some(field.number as i32),
            Some(WireType::from_value(field.value)),
        )
    }

    fn record_drift(
        &mut self,
        kind: DriftKind,
        symbol: Symbol,
        number: Option<i32>,
        wire_type: Option<WireType>,
    ) -> Option<&mut DriftOccurrences> {
        self.drift_table.record_drift(DriftKey { kind, symbol, number, wire_type, name: None })
    }
}

impl MessageCounters {
    #[inline]
    fn find_field_index(&self, number: u32) -> Option<usize> {
        // Most messages number their fields 1, 2, 3 and so on.
        let dense_index = number as usize - 1;
        match self.fields.get(dense_index) {
            Some(field) if field.number == number => Some(dense_index),
            _ => self.fields.binary_search_by_key(&number, |field| field.number).ok(),
        }
    }
}
