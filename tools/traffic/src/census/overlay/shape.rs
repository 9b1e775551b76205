//! Infers the structure of unknown fields, including the messages nested in them.

use std::collections::BTreeMap;

use wire::{Field, Fields, Value};

use crate::census::inference::TypeInference;
use crate::encoding::{PackedValues, WireType, is_message};

/// Compilers limit the nesting of declarations, so a deeper message is declared as `bytes`.
pub const MAX_INFERRED_DEPTH: usize = 12;
/// Bounds memory, because binary data can parse as a message with new field numbers every time.
pub const MAX_INFERRED_COUNT: usize = 100_000;

const NUMERIC_WIRE_TYPES: [WireType; 3] = [WireType::Varint, WireType::I64, WireType::I32];

/// The unknown fields of a message type.
#[derive(Default)]
pub struct MessageShape {
    pub fields: BTreeMap<u32, FieldShape>,
    /// Whether a field was omitted because of [`MAX_INFERRED_COUNT`].
    pub is_incomplete: bool,
    occurrence_count: u64,
}

#[derive(Default)]
pub struct FieldShape {
    pub inference: TypeInference,
    pub nested_message: MessageShape,
    wire_types: Vec<WireType>,
    /// For each of [`NUMERIC_WIRE_TYPES`], whether a value is not a packed list of it.
    has_unpackable_value: [bool; 3],
}

pub enum InferredType {
    Scalar(&'static str),
    /// Numbers that occurred both packed and unpacked.
    Packed(&'static str),
    Message,
    Group,
}

impl MessageShape {
    /// Adds all fields of `message`, and decrements `remaining_count` for each new one.
    pub fn add_message(&mut self, message: &[u8], remaining_depth: usize, remaining_count: &mut usize) {
        self.occurrence_count += 1;
        for field in Fields::new(message).flatten() {
            self.add_field(field, self.occurrence_count, remaining_depth, remaining_count);
        }
    }

    /// `occurrence` is the 1-based occurrence number of the message that contains `field`.
    pub fn add_field(
        &mut self,
        field: Field<'_>,
        occurrence: u64,
        remaining_depth: usize,
        remaining_count: &mut usize,
    ) {
        if !self.fields.contains_key(&field.number) {
            let Some(count) = remaining_count.checked_sub(1) else { return self.is_incomplete = true };
            *remaining_count = count;
        }
        let shape = self.fields.entry(field.number).or_default();
        shape.inference.add_value(field.value, occurrence);
        let wire_type = WireType::from_value(field.value);
        if !shape.wire_types.contains(&wire_type) {
            shape.wire_types.push(wire_type);
        }
        let (Value::Bytes(payload) | Value::Group(payload)) = field.value else { return };
        for (is_unpackable, wire_type) in shape.has_unpackable_value.iter_mut().zip(NUMERIC_WIRE_TYPES) {
            *is_unpackable = *is_unpackable || PackedValues::new(wire_type, payload).any(|value| value.is_none());
        }
        let nested_message = &mut shape.nested_message;
        if !nested_message.is_incomplete && remaining_depth > 0 && is_message(payload) {
            nested_message.add_message(payload, remaining_depth - 1, remaining_count);
        } else {
            *remaining_count += nested_message.count_fields();
            *nested_message = Self { is_incomplete: true, ..Self::default() };
        }
    }

    fn count_fields(&self) -> usize {
        self.fields.values().map(|field| 1 + field.nested_message.count_fields()).sum()
    }
}

impl FieldShape {
    /// Returns a type that every value matches, or `None` if there is none.
    pub fn infer_type(&self, number: u32, allows_groups: bool) -> Option<InferredType> {
        let is_declarable_message = || {
            let MessageShape { fields, is_incomplete, .. } = &self.nested_message;
            !is_incomplete && fields.iter().all(|(&number, field)| field.infer_type(number, allows_groups).is_some())
        };
        match self.wire_types[..] {
            // Protobuf reserves these numbers for itself.
            _ if (19_000..20_000).contains(&number) => None,
            [WireType::Group] => (allows_groups && is_declarable_message()).then_some(InferredType::Group),
            [WireType::Len] if !self.inference.is_text() && is_declarable_message() => Some(InferredType::Message),
            [wire_type] => Some(InferredType::Scalar(self.inference.select_scalar_type(wire_type))),
            [WireType::Len, wire_type] | [wire_type, WireType::Len] => {
                let index = NUMERIC_WIRE_TYPES.iter().position(|&numeric_type| numeric_type == wire_type)?;
                (!self.has_unpackable_value[index])
                    .then_some(InferredType::Packed(["int64", "fixed64", "fixed32"][index]))
            }
            _ => None,
        }
    }
}
