//! Reads and writes protobuf fields without a schema, borrowing from the input.
//!
//! Generated decoders drop unknown fields and reject a message if one field is invalid. Descriptor extraction, traffic
//! analysis and redaction need those fields, so they iterate over the bytes with [`Fields`].

/// The largest field number that protobuf allows.
pub const MAX_FIELD_NUMBER: u32 = (1 << 29) - 1;

/// The default recursion limit of the official protobuf runtimes.
pub const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("the message ends inside a field")]
    Truncated,
    #[error("a varint is longer than ten bytes")]
    VarintTooLong,
    #[error("a tag has no valid field number or wire type")]
    InvalidTag,
    #[error("groups are nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    /// The fields between a group's start and end tags.
    Group(&'a [u8]),
    Fixed32(u32),
}

impl Value<'_> {
    /// The wire type in this value's tag.
    pub fn wire_type(&self) -> u8 {
        match self {
            Self::Varint(_) => 0,
            Self::Fixed64(_) => 1,
            Self::Bytes(_) => 2,
            Self::Group(_) => START_GROUP,
            Self::Fixed32(_) => 5,
        }
    }
}

const START_GROUP: u8 = 3;
const END_GROUP: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub number: u32,
    pub value: Value<'a>,
}

impl Field<'_> {
    /// Appends the field, tag included.
    pub fn write_to(&self, output: &mut Vec<u8>) {
        let build_tag = |wire_type: u8| u64::from(self.number) << 3 | u64::from(wire_type);
        write_varint(build_tag(self.value.wire_type()), output);
        match self.value {
            Value::Varint(value) => write_varint(value, output),
            Value::Fixed64(value) => output.extend_from_slice(&value.to_le_bytes()),
            Value::Fixed32(value) => output.extend_from_slice(&value.to_le_bytes()),
            Value::Bytes(bytes) => {
                write_varint(bytes.len() as u64, output);
                output.extend_from_slice(bytes);
            }
            Value::Group(fields) => {
                output.extend_from_slice(fields);
                write_varint(build_tag(END_GROUP), output);
            }
        }
    }
}

/// An iterator over the fields of one message, in wire order. It ends after the first error.
#[derive(Clone, Debug)]
pub struct Fields<'a> {
    remaining_bytes: &'a [u8],
}

impl<'a> Fields<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { remaining_bytes: message }
    }

    /// The unread bytes.
    pub fn remaining_bytes(&self) -> &'a [u8] {
        self.remaining_bytes
    }

    #[inline]
    fn read_field(&mut self) -> Result<Field<'a>, WireError> {
        let (number, wire_type) = self.read_tag()?;
        let value = if wire_type == START_GROUP {
            Value::Group(self.read_group(number, 1)?)
        } else {
            self.read_value(wire_type)?
        };
        Ok(Field { number, value })
    }

    #[inline]
    fn read_tag(&mut self) -> Result<(u32, u8), WireError> {
        let tag = read_varint(&mut self.remaining_bytes)?;
        match u32::try_from(tag >> 3) {
            Ok(number @ 1..=MAX_FIELD_NUMBER) => Ok((number, (tag & 7) as u8)),
            _ => Err(WireError::InvalidTag),
        }
    }

    #[inline]
    fn read_value(&mut self, wire_type: u8) -> Result<Value<'a>, WireError> {
        Ok(match wire_type {
            0 => Value::Varint(read_varint(&mut self.remaining_bytes)?),
            1 => Value::Fixed64(u64::from_le_bytes(self.read_fixed_bytes()?)),
            2 => {
                let length =
                    usize::try_from(read_varint(&mut self.remaining_bytes)?).map_err(|_| WireError::Truncated)?;
                Value::Bytes(self.remaining_bytes.split_off(..length).ok_or(WireError::Truncated)?)
            }
            5 => Value::Fixed32(u32::from_le_bytes(self.read_fixed_bytes()?)),
            _ => return Err(WireError::InvalidTag),
        })
    }

    fn read_fixed_bytes<const N: usize>(&mut self) -> Result<[u8; N], WireError> {
        let (bytes, remaining_bytes) = self.remaining_bytes.split_first_chunk().ok_or(WireError::Truncated)?;
        self.remaining_bytes = remaining_bytes;
        Ok(*bytes)
    }

    #[cold]
    fn read_group(&mut self, number: u32, depth: usize) -> Result<&'a [u8], WireError> {
        if depth > MAX_DEPTH {
            return Err(WireError::TooDeep);
        }
        let group_bytes = self.remaining_bytes;
        loop {
            let length = group_bytes.len() - self.remaining_bytes.len();
            match self.read_tag()? {
                (end_number, END_GROUP) if end_number == number => return Ok(&group_bytes[..length]),
                (nested_number, START_GROUP) => _ = self.read_group(nested_number, depth + 1)?,
                (_, wire_type) => _ = self.read_value(wire_type)?,
            }
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, WireError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.remaining_bytes.is_empty() {
            return None;
        }
        Some(self.read_field().inspect_err(|_| self.remaining_bytes = &[]))
    }
}

/// Reads one varint from the start of `input` and advances `input` past it.
#[inline]
pub fn read_varint(input: &mut &[u8]) -> Result<u64, WireError> {
    let mut value = 0;
    for (index, &byte) in input.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *input = &input[index + 1..];
            return Ok(value);
        }
    }
    Err(if input.len() < 10 { WireError::Truncated } else { WireError::VarintTooLong })
}

#[inline]
pub fn write_varint(mut value: u64, output: &mut Vec<u8>) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_fields(bytes: &[u8]) -> Result<Vec<Field<'_>>, WireError> {
        Fields::new(bytes).collect()
    }

    #[test]
    fn reader_decodes_encoding_guide_examples() {
        let expected =
            [Field { number: 1, value: Value::Varint(150) }, Field { number: 2, value: Value::Bytes(b"testing") }];
        assert_eq!(read_fields(b"\x08\x96\x01\x12\x07testing").unwrap(), expected);
    }

    #[test]
    fn every_wire_type_round_trips() {
        let values = [
            Value::Varint(u64::MAX),
            Value::Fixed64(1 << 40),
            Value::Bytes(b"abc"),
            Value::Group(b"\x08\x01\x13\x14"),
            Value::Fixed32(7),
        ];
        let fields = values.map(|value| Field { number: MAX_FIELD_NUMBER, value });
        let mut bytes = Vec::new();
        fields.iter().for_each(|field| field.write_to(&mut bytes));
        assert_eq!(read_fields(&bytes).unwrap(), fields);
    }

    #[test]
    fn malformed_input_returns_specific_error() {
        assert_eq!(read_fields(b"\x12\x07test"), Err(WireError::Truncated));
        assert_eq!(read_fields(b"\x00\x00"), Err(WireError::InvalidTag));
        assert_eq!(read_fields(b"\x0b\x14"), Err(WireError::InvalidTag));
        assert_eq!(read_fields(&[0x88; 11]), Err(WireError::VarintTooLong));
        assert_eq!(read_fields(&[0x0b; 1000]), Err(WireError::TooDeep));
    }
}
