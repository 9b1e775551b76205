//! Infers a declaration for an unknown field from its observed values.

use heck::ToShoutySnakeCase;
use prost_reflect::{EnumDescriptor, MessageDescriptor, Syntax};
use wire::Value;

use super::report::OverlaySuggestion;
use crate::encoding::{WireType, as_text, is_message};

/// Each flag excludes a candidate type, and one value is enough to set it.
#[derive(Default)]
pub(super) struct TypeInference {
    is_repeated: bool,
    has_non_bool_value: bool,
    has_non_float_value: bool,
    has_non_text_value: bool,
    has_non_message_value: bool,
    /// The last occurrence of the parent message that contained the field.
    last_parent_occurrence: u64,
}

impl TypeInference {
    /// `parent_occurrence` is the 1-based occurrence number of the parent message.
    pub fn add_value(&mut self, value: Value<'_>, parent_occurrence: u64) {
        self.is_repeated |= std::mem::replace(&mut self.last_parent_occurrence, parent_occurrence) == parent_occurrence;
        // The bits of a typical integer decode as a near-zero float or as NaN.
        let is_implausible_float = |float: f64| float != 0.0 && !(1e-20..1e20).contains(&float.abs());
        match value {
            Value::Varint(number) => self.has_non_bool_value |= number > 1,
            Value::Fixed64(bits) => self.has_non_float_value |= is_implausible_float(f64::from_bits(bits)),
            Value::Fixed32(bits) => self.has_non_float_value |= is_implausible_float(f32::from_bits(bits).into()),
            Value::Bytes(payload) => {
                self.has_non_text_value = self.has_non_text_value || as_text(payload).is_none();
                self.has_non_message_value = self.has_non_message_value || !is_message(payload);
            }
            Value::Group(_) => {}
        }
    }

    pub fn is_text(&self) -> bool {
        !self.has_non_text_value
    }

    pub fn select_label(&self, is_proto2: bool) -> &'static str {
        match (self.is_repeated, is_proto2) {
            (true, _) => "repeated ",
            (false, true) => "optional ",
            (false, false) => "",
        }
    }

    pub fn select_scalar_type(&self, wire_type: WireType) -> &'static str {
        match wire_type {
            WireType::Varint if self.has_non_bool_value => "int64",
            WireType::Varint => "bool",
            WireType::I64 if self.has_non_float_value => "fixed64",
            WireType::I64 => "double",
            WireType::I32 if self.has_non_float_value => "fixed32",
            WireType::I32 => "float",
            WireType::Len if self.is_text() => "string",
            WireType::Len | WireType::Group => "bytes",
        }
    }

    pub fn suggest_field(&self, parent: &MessageDescriptor, number: i32, wire_type: WireType) -> OverlaySuggestion {
        let file = parent.parent_file();
        let label = self.select_label(file.syntax() == Syntax::Proto2);
        let declaration = format!("{label}{} unknown_{number} = {number};", self.select_scalar_type(wire_type));
        let line = match wire_type {
            WireType::Len if !self.is_text() && !self.has_non_message_value => declaration + " // reads as a message",
            WireType::Group => format!("{label}group Unknown{number} = {number} {{}}"),
            _ => declaration,
        };
        OverlaySuggestion { file: file.name().to_owned(), line }
    }
}

pub(super) fn suggest_enum_value(parent: &EnumDescriptor, number: i32) -> OverlaySuggestion {
    let name = format!("{}_UNKNOWN_{number}", parent.name().to_shouty_snake_case()).replace('-', "MINUS_");
    OverlaySuggestion { file: parent.parent_file().name().to_owned(), line: format!("{name} = {number};") }
}
