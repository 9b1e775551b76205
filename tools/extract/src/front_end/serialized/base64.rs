//! Descriptors as base64 in a string literal: protobuf-es, however bundled or minified, and generated C# and Scala.

use std::iter;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;

use super::literal::{LiteralDecoder, is_quote};
use super::sink::MatchSink;
use crate::location::Encoding;

/// Allows trailing bits, because a string joined with the next one may end at any bit.
const ENGINE: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// The number of characters decoded at a time.
const BATCH_CHARACTER_COUNT: usize = 64;

pub fn decode_literal(input: &[u8], offset: usize, sink: &mut MatchSink) {
    decode_quoted_text(input[offset..].iter().copied(), offset + 1, sink);
}

/// JavaScript engines, and the executables that bundle one, store some sources as UTF-16.
pub fn decode_utf16_literal(input: &[u8], offset: usize, sink: &mut MatchSink) {
    if let Some(quote_offset) = offset.checked_sub(2).filter(|&previous_offset| is_quote(input[previous_offset])) {
        decode_quoted_text(input[quote_offset..].iter().copied().step_by(2), offset, sink);
    }
}

fn decode_quoted_text(text: impl Iterator<Item = u8> + Clone, offset: usize, sink: &mut MatchSink) {
    if is_descriptor_prefix(text.clone().skip(1)) {
        sink.carve_stream(offset, Encoding::Base64, decode_bytes(LiteralDecoder::new(text)));
    }
}

/// Whether the first two characters of `text` encode the first tag of a descriptor.
pub fn is_descriptor_prefix(mut text: impl Iterator<Item = u8>) -> bool {
    text.next() == Some(b'C') && matches!(text.next(), Some(b'g'..=b'v'))
}

/// Decodes `text` up to the padding or the first non-base64 character, skipping whitespace.
pub fn decode_bytes(text: impl Iterator<Item = u8>) -> impl Iterator<Item = u8> {
    let mut digits = text
        .filter(|byte| !byte.is_ascii_whitespace())
        .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
        .fuse();
    let mut batch = Vec::with_capacity(BATCH_CHARACTER_COUNT);
    iter::from_fn(move || {
        batch.clear();
        batch.extend(digits.by_ref().take(BATCH_CHARACTER_COUNT));
        // A single trailing character encodes less than one byte.
        batch.truncate(batch.len() - usize::from(batch.len() % 4 == 1));
        ENGINE.decode(&batch).ok().filter(|bytes| !bytes.is_empty())
    })
    .flatten()
}
