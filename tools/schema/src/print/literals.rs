//! Writes constants as `.proto` literals.

use std::fmt::Write;

use wire::Value;

use crate::model::Type;

/// Writes `text` as a quoted string. Bytes that are not printable UTF-8 are escaped.
pub(super) fn write_string(text: &[u8], output: &mut String) {
    output.push('"');
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                ' '..='~' if !matches!(character, '"' | '\\') => output.push(character),
                _ if character.is_alphanumeric() => output.push(character),
                _ => character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| write_escaped_byte(byte, output)),
            }
        }
        chunk.invalid().iter().for_each(|&byte| write_escaped_byte(byte, output));
    }
    output.push('"');
}

pub(super) fn write_bytes(bytes: &[u8], output: &mut String) {
    output.push('"');
    bytes.iter().for_each(|&byte| write_escaped_byte(byte, output));
    output.push('"');
}

fn write_escaped_byte(byte: u8, output: &mut String) {
    match byte {
        b'\n' => output.push_str("\\n"),
        b'\r' => output.push_str("\\r"),
        b'\t' => output.push_str("\\t"),
        b'"' | b'\\' => output.extend(['\\', byte.into()]),
        b' '..=b'~' => output.push(byte.into()),
        _ => _ = write!(output, "\\{byte:03o}"),
    }
}

/// A field's `default_value`, which is raw text for a string, escaped text for bytes and a bare token otherwise.
pub(super) fn write_default_value(field_type: Type, value: &[u8], output: &mut String) {
    let is_token = !value.is_empty() && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-._".contains(byte));
    match field_type {
        Type::Bytes => write_escaped_bytes(value, output),
        _ if field_type == Type::String || !is_token => write_string(value, output),
        _ => output.extend(value.iter().map(|&byte| char::from(byte))),
    }
}

fn write_escaped_bytes(escaped_bytes: &[u8], output: &mut String) {
    output.push('"');
    let mut remaining_bytes = escaped_bytes.iter().copied().peekable();
    while let Some(byte) = remaining_bytes.next() {
        match remaining_bytes.next_if(|next_byte| byte == b'\\' && next_byte.is_ascii_graphic()) {
            Some(next_byte) => output.extend(['\\', next_byte.into()]),
            None => write_escaped_byte(byte, output),
        }
    }
    output.push('"');
}

/// Writes `value`, whose wire type must match `field_type`.
pub(super) fn write_scalar(field_type: Type, value: Value<'_>, output: &mut String) {
    let bits = match value {
        Value::Bytes(text) if field_type == Type::String => return write_string(text, output),
        Value::Bytes(raw_bytes) | Value::Group(raw_bytes) => return write_bytes(raw_bytes, output),
        Value::Varint(bits) | Value::Fixed64(bits) => bits,
        Value::Fixed32(bits) => bits.into(),
    };
    _ = match field_type {
        Type::Bool => write!(output, "{}", bits != 0),
        Type::Double => write!(output, "{}", normalize_float(format!("{:?}", f64::from_bits(bits)))),
        Type::Float => write!(output, "{}", normalize_float(format!("{:?}", f32::from_bits(bits as u32)))),
        Type::Int32 | Type::Sfixed32 => write!(output, "{}", bits as i32),
        Type::Int64 | Type::Sfixed64 => write!(output, "{}", bits as i64),
        Type::Uint32 => write!(output, "{}", bits as u32),
        Type::Sint32 => write!(output, "{}", (bits as u32 >> 1) as i32 ^ -((bits & 1) as i32)),
        Type::Sint64 => write!(output, "{}", (bits >> 1) as i64 ^ -((bits & 1) as i64)),
        _ => write!(output, "{bits}"),
    };
}

/// Rust's shortest exact form is valid source, apart from the case of `NaN`.
fn normalize_float(debug_text: String) -> String {
    debug_text.to_ascii_lowercase()
}

/// Writes a value of unknown type, for use in a comment.
pub(super) fn write_undeclared(value: Value<'_>, output: &mut String) {
    _ = match value {
        Value::Varint(number) => write!(output, "{number}"),
        Value::Fixed64(bits) => write!(output, "{bits:#018x}"),
        Value::Fixed32(bits) => write!(output, "{bits:#010x}"),
        Value::Bytes(raw_bytes) | Value::Group(raw_bytes) => return write_string(raw_bytes, output),
    };
}
