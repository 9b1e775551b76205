//! Formats a constant as the `default_value` of a scalar field.

use schema::model::Type;

use crate::tree::{Kind, Value};

/// Returns `None` if `value` is not a constant of `scalar_type`.
pub fn format_default(scalar_type: Type, value: Value) -> Option<String> {
    // `protoInt64.parse("1")` and `new Uint8Array([1])` wrap a constant.
    let value = match value.as_origin_kind() {
        Some(Kind::Call(_, [argument]) | Kind::New(_, [argument])) => argument.value(),
        _ => value,
    };
    let (minimum, maximum): (i128, i128) = match (scalar_type, value) {
        (Type::Bool, Value::Boolean(flag)) => return Some(flag.to_string()),
        (Type::String, Value::String(text)) => return Some(text.to_owned()),
        (Type::Bytes, Value::String(text)) => return Some(escape_bytes(text.bytes())),
        (Type::Bytes, Value::Number(0.0)) => return Some(String::new()),
        (Type::Bytes, _) => {
            let bytes = value.as_array()?.iter().map(|element| u8::try_from(element.value().as_i32()?).ok());
            return Some(escape_bytes(bytes.collect::<Option<Vec<_>>>()?));
        }
        (Type::Float | Type::Double, Value::Number(number)) => {
            // JavaScript widens a float, which adds digits.
            let text = if scalar_type == Type::Float { format!("{:?}", number as f32) } else { format!("{number:?}") };
            return Some(text.trim_end_matches(".0").to_ascii_lowercase());
        }
        (Type::Int32 | Type::Sint32 | Type::Sfixed32, _) => (i32::MIN.into(), i32::MAX.into()),
        (Type::Uint32 | Type::Fixed32, _) => (0, u32::MAX.into()),
        (Type::Int64 | Type::Sint64 | Type::Sfixed64, _) => (i64::MIN.into(), i64::MAX.into()),
        (Type::Uint64 | Type::Fixed64, _) => (0, u64::MAX.into()),
        _ => return None,
    };
    let integer = match value {
        // A larger number may have been rounded.
        Value::Number(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => number as i128,
        _ => value.as_str()?.parse().ok()?,
    };
    (minimum..=maximum).contains(&integer).then(|| integer.to_string())
}

/// Escapes as protoc does.
fn escape_bytes(bytes: impl IntoIterator<Item = u8>) -> String {
    let escape_byte = |byte: u8| match byte {
        b'\t' | b'\n' | b'\r' | b' '..=b'~' => byte.escape_ascii().to_string(),
        _ => format!("\\{byte:03o}"),
    };
    bytes.into_iter().map(escape_byte).collect()
}
