//! Descriptor sets in generated PHP, by generator version: hexadecimal, unescaped in single quotes, or escaped.

use std::iter;

use super::literal::{LiteralDecoder, is_quote};
use super::sink::MatchSink;
use crate::location::Encoding;

/// The end of the name of the function that registers a descriptor set.
pub const ANCHOR: &[u8] = b"AddGeneratedFile(";

pub fn decode_call_argument(input: &[u8], offset: usize, sink: &mut MatchSink) {
    let argument = input[offset + ANCHOR.len()..].trim_ascii_start();
    let hex_argument = argument.strip_prefix(b"hex2bin(").map(<[u8]>::trim_ascii_start);
    let quoted_text = hex_argument.unwrap_or(argument);
    if !quoted_text.first().copied().is_some_and(is_quote) {
        return;
    }
    let (offset, mut text) = (input.len() - quoted_text.len() + 1, LiteralDecoder::new(quoted_text.iter().copied()));
    if hex_argument.is_some() {
        let mut read_digit = || char::from(text.next()?).to_digit(16);
        sink.carve_stream(
            offset,
            Encoding::Php,
            iter::from_fn(|| Some((read_digit()? << 4 | read_digit()?) as u8)).fuse(),
        );
    } else {
        sink.carve_stream(offset, Encoding::Php, text);
    }
}
