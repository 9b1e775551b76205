//! Descriptors written as a list of numbers in source code: older Go, gogo, Rust and C.

use std::iter;

use super::gzip;
use super::sink::MatchSink;
use crate::location::Encoding;

pub fn decode_number_list(input: &[u8], offset: usize, sink: &mut MatchSink) {
    if input[..offset].trim_ascii_end().ends_with(b",") {
        return;
    }
    let mut text = &input[offset..];
    let bytes: Vec<_> = iter::from_fn(|| read_number(&mut text)).collect();
    if bytes.starts_with(gzip::MAGIC) {
        gzip::inflate_member(&bytes, offset, sink);
    } else {
        sink.carve_bytes(offset, Encoding::Array, &bytes);
    }
}

/// Consumes a number such as `0x0a` or `10u8` and the comma after it. A missing comma ends the list.
fn read_number(text: &mut &[u8]) -> Option<u8> {
    let (token, remaining) = text.split_at(text.iter().take(8).take_while(|byte| byte.is_ascii_alphanumeric()).count());
    *text = remaining.strip_prefix(b",").unwrap_or_default().trim_ascii_start();
    let token = str::from_utf8(token).ok()?.trim_end_matches("u8");
    token.strip_prefix("0x").map_or_else(|| token.parse(), |digits| u8::from_str_radix(digits, 16)).ok()
}
