//! Decodes and encodes the model's structs, preserving unknown fields.

use wire::{Field, Fields, Value};

/// The limit that protoc enforces on nested message declarations.
pub(crate) const MAX_NESTING_DEPTH: usize = 31;

/// The decoder's recursion limit. It exceeds the deepest message nesting that protoc accepts.
const MAX_DEPTH: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("not a protobuf descriptor: {0}")]
    Wire(#[from] wire::WireError),
    #[error("not a protobuf descriptor: a field has an invalid type or value")]
    WrongValueType,
    #[error("message declarations are nested more than {MAX_NESTING_DEPTH} deep")]
    TooDeep,
    #[error("{0}")]
    Invalid(String),
}

/// A type that can be a member of a model struct.
pub(crate) trait FieldCodec {
    fn merge_value(&mut self, value: Value<'_>, depth: usize) -> Result<(), ParseError>;
    fn write_field(&self, number: u32, output: &mut Vec<u8>);
}

pub(crate) fn expect_bytes(value: Value<'_>) -> Result<&[u8], ParseError> {
    match value {
        Value::Bytes(bytes) => Ok(bytes),
        _ => Err(ParseError::WrongValueType),
    }
}

pub(crate) fn expect_varint(value: Value<'_>) -> Result<u64, ParseError> {
    match value {
        Value::Varint(value) => Ok(value),
        _ => Err(ParseError::WrongValueType),
    }
}

pub(crate) fn read_nested_fields(value: Value<'_>, depth: usize) -> Result<Fields<'_>, ParseError> {
    if depth > MAX_DEPTH { Err(ParseError::TooDeep) } else { expect_bytes(value).map(Fields::new) }
}

pub(crate) fn write_bytes(number: u32, bytes: &[u8], output: &mut Vec<u8>) {
    Field { number, value: Value::Bytes(bytes) }.write_to(output);
}

impl FieldCodec for String {
    fn merge_value(&mut self, value: Value<'_>, _: usize) -> Result<(), ParseError> {
        *self = str::from_utf8(expect_bytes(value)?).map_err(|_| ParseError::WrongValueType)?.to_owned();
        Ok(())
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        write_bytes(number, self.as_bytes(), output);
    }
}

impl FieldCodec for Box<[u8]> {
    fn merge_value(&mut self, value: Value<'_>, _: usize) -> Result<(), ParseError> {
        *self = expect_bytes(value)?.into();
        Ok(())
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        write_bytes(number, self, output);
    }
}

impl FieldCodec for i32 {
    fn merge_value(&mut self, value: Value<'_>, _: usize) -> Result<(), ParseError> {
        *self = expect_varint(value)? as i32;
        Ok(())
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        Field { number, value: Value::Varint(i64::from(*self) as u64) }.write_to(output);
    }
}

impl FieldCodec for bool {
    fn merge_value(&mut self, value: Value<'_>, _: usize) -> Result<(), ParseError> {
        *self = expect_varint(value)? != 0;
        Ok(())
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        i32::from(*self).write_field(number, output);
    }
}

impl<T: FieldCodec + Default> FieldCodec for Option<T> {
    fn merge_value(&mut self, value: Value<'_>, depth: usize) -> Result<(), ParseError> {
        self.get_or_insert_default().merge_value(value, depth)
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        self.iter().for_each(|value| value.write_field(number, output));
    }
}

impl<T: FieldCodec + Default> FieldCodec for Vec<T> {
    fn merge_value(&mut self, value: Value<'_>, depth: usize) -> Result<(), ParseError> {
        self.push_mut(T::default()).merge_value(value, depth)
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        self.iter().for_each(|value| value.write_field(number, output));
    }
}

/// Declares structs whose members are numbered as in descriptor.proto.
macro_rules! define_messages {
    ($($(#[$doc:meta])* $name:ident { $($(#[$member_doc:meta])* $number:literal $member:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$member_doc])* pub $member: $type,)*
            /// The encoded fields that have no member here.
            pub unknown: Vec<u8>,
        }

        impl $name {
            pub fn decode(bytes: &[u8]) -> Result<Self, $crate::ParseError> {
                let mut message = Self::default();
                $crate::model::codec::FieldCodec::merge_value(&mut message, wire::Value::Bytes(bytes), 0)?;
                Ok(message)
            }

            pub fn encode(&self) -> Vec<u8> {
                let mut output = Vec::new();
                $($crate::model::codec::FieldCodec::write_field(&self.$member, $number, &mut output);)*
                output.extend_from_slice(&self.unknown);
                output
            }
        }

        impl $crate::model::codec::FieldCodec for $name {
            fn merge_value(&mut self, value: wire::Value<'_>, depth: usize) -> Result<(), $crate::ParseError> {
                for field in $crate::model::codec::read_nested_fields(value, depth)? {
                    let field = field?;
                    match field.number {
                        $($number => $crate::model::codec::FieldCodec::merge_value(&mut self.$member, field.value, depth + 1)?,)*
                        _ => field.write_to(&mut self.unknown),
                    }
                }
                Ok(())
            }

            fn write_field(&self, number: u32, output: &mut Vec<u8>) {
                $crate::model::codec::write_bytes(number, &self.encode(), output);
            }
        }
    )*};
}
pub(crate) use define_messages;
