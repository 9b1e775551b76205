//! Reads a field's default value, in the form in which protoc stores it, so that equal defaults compare equal.

use super::error::SourceResult;
use super::tokens::Tokens;
use crate::model::Type;

/// `field_type` is `None` for a named type, which must be an enum.
pub(super) fn read_default_value(tokens: &mut Tokens<'_>, field_type: Option<Type>) -> SourceResult<Vec<u8>> {
    let text = match field_type {
        Some(Type::String) => return tokens.read_bytes(),
        None => tokens.read_identifier()?,
        Some(Type::Bytes) => tokens.read_bytes()?.into_iter().map(escape_byte).collect(),
        Some(Type::Bool) => tokens.read_bool()?.to_string(),
        Some(Type::Double) => {
            let value = tokens.read_float()?;
            format_float(value, [15, 17], |text| text.parse() == Ok(value))
        }
        Some(Type::Float) => {
            let value = tokens.read_float()? as f32;
            format_float(value.into(), [6, 9], |text| text.parse() == Ok(value))
        }
        Some(Type::Group | Type::Message) => return Err(tokens.build_error("a message field cannot have a default")),
        Some(integer_type) => tokens.read_typed_integer(integer_type)?.to_string(),
    };
    Ok(text.into_bytes())
}

fn escape_byte(byte: u8) -> String {
    if matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~') {
        byte.escape_ascii().to_string()
    } else {
        format!("\\{byte:03o}")
    }
}

/// Formats `value` with the lower of two `precisions` if the text `is_exact`, and otherwise with the higher one.
fn format_float(value: f64, precisions: [usize; 2], is_exact: impl Fn(&str) -> bool) -> String {
    let [short_text, long_text] = precisions.map(|precision| format_general(value, precision));
    if is_exact(&short_text) { short_text } else { long_text }
}

/// C's `%.{precision}g`.
fn format_general(value: f64, precision: usize) -> String {
    let trim_zeros = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific_text = format!("{value:.*e}", precision - 1);
    match scientific_text
        .split_once('e')
        .and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?)))
    {
        None => scientific_text.to_ascii_lowercase(),
        Some((_, exponent)) if (-4..precision as i32).contains(&exponent) => {
            trim_zeros(&format!("{value:.*}", (precision as i32 - 1 - exponent) as usize))
        }
        Some((mantissa, exponent)) => format!("{}e{exponent:+03}", trim_zeros(mantissa)),
    }
}
