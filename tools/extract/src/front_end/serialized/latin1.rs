//! Descriptors stored as text with one character per byte, in UTF-8 or the JVM's modified UTF-8.

use std::iter;

use super::carve::stream;
use super::sink::MatchSink;
use crate::location::Encoding;

pub fn decode_text(input: &[u8], offset: usize, sink: &mut MatchSink) {
    let bytes = stream::read_descriptor_bytes(decode_bytes(&input[offset..]));
    if input[offset..].starts_with(&bytes) {
        // The raw decoder matches the same bytes or more.
        sink.charge_work(bytes.len());
    } else {
        sink.carve_bytes(offset, Encoding::Latin1, &bytes);
    }
}

/// Stops at the first character above U+00FF. Also decodes `C0 80`, which is zero in modified UTF-8.
pub fn decode_bytes(mut text: &[u8]) -> impl Iterator<Item = u8> {
    iter::from_fn(move || {
        let (byte, remaining) = match *text {
            [byte @ ..0x80, ref remaining @ ..] => (byte, remaining),
            [lead_byte @ 0xc0..=0xc3, continuation_byte @ 0x80..=0xbf, ref remaining @ ..] => {
                (lead_byte << 6 | continuation_byte & 0x3f, remaining)
            }
            _ => return None,
        };
        text = remaining;
        Some(byte)
    })
}
