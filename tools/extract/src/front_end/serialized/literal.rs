//! Descriptors written as string literals: Python's `_pb2.py` in both styles, and other generated source.

use std::iter::Peekable;

use super::sink::MatchSink;
use crate::location::Encoding;

/// Every generator writes the first tag as this escape, directly after the opening quote.
pub const ANCHOR: &[u8] = br"\n";

pub fn decode_literal(input: &[u8], offset: usize, sink: &mut MatchSink) {
    let read_literal_at = |quote_offset: usize| LiteralDecoder::new(input[quote_offset..].iter().copied());
    match &input[..offset] {
        [.., quote] if is_quote(*quote) => sink.carve_stream(offset, Encoding::Literal, read_literal_at(offset - 1)),
        // rust-protobuf breaks the line first.
        preceding_text if let Some(prefix) = preceding_text.trim_ascii_end().strip_suffix(br#"b"\"#) => {
            sink.carve_stream(
                offset,
                Encoding::Literal,
                LiteralDecoder { has_octal: false, ..read_literal_at(prefix.len() + 1) },
            );
        }
        _ => {}
    }
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// Yields the bytes of a string literal and of the literals concatenated with it, resolving C-style escapes.
pub struct LiteralDecoder<I: Iterator> {
    text: Peekable<I>,
    /// The quote that closes the current segment; `None` once the literal has ended.
    quote: Option<u8>,
    /// The remaining UTF-8 bytes of an escaped character, in reverse order.
    pending_bytes: Vec<u8>,
    /// In Rust, `\03` is a zero and a digit.
    has_octal: bool,
}

impl<I: Iterator<Item = u8>> LiteralDecoder<I> {
    /// `text` begins with the opening quote.
    pub fn new(mut text: I) -> Self {
        Self { quote: text.next(), text: text.peekable(), pending_bytes: Vec::new(), has_octal: true }
    }

    /// Skips the separator between two segments: an operator, a comma, a line break or Python's `b` prefix.
    fn open_next_segment(&mut self) {
        while self.text.next_if(|&byte| byte.is_ascii_whitespace() || b"+,.\\b".contains(&byte)).is_some() {}
        self.quote = self.text.next().filter(|&byte| is_quote(byte));
    }

    fn read_digits(&mut self, radix: u32, max_digit_count: usize, mut value: u32) -> u32 {
        for _ in 0..max_digit_count {
            let Some(digit) = self.text.peek().and_then(|&byte| char::from(byte).to_digit(radix)) else { break };
            self.text.next();
            value = value * radix + digit;
        }
        value
    }

    fn read_unicode_escape(&mut self, digit_count: usize) -> Option<u8> {
        let character = char::from_u32(self.read_digits(16, digit_count, 0))?;
        self.pending_bytes.extend(character.encode_utf8(&mut [0; 4]).bytes().rev());
        self.pending_bytes.pop()
    }

    fn read_escape(&mut self) -> Option<u8> {
        Some(match self.text.next()? {
            b'a' => 0x07,
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 0x0b,
            b'f' => 0x0c,
            b'r' => b'\r',
            b'e' => 0x1b,
            b'x' => self.read_digits(16, 2, 0) as u8,
            b'u' => self.read_unicode_escape(4)?,
            b'U' => self.read_unicode_escape(8)?,
            b'0' if !self.has_octal => 0,
            first_digit @ b'0'..=b'7' => self.read_digits(8, 2, u32::from(first_digit - b'0')) as u8,
            escaped_byte => escaped_byte,
        })
    }
}

impl<I: Iterator<Item = u8>> Iterator for LiteralDecoder<I> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        if let Some(byte) = self.pending_bytes.pop() {
            return Some(byte);
        }
        loop {
            let quote = self.quote?;
            match self.text.next()? {
                b'\\' if matches!(self.text.peek(), Some(b'\r' | b'\n')) => {
                    while self.text.next_if(u8::is_ascii_whitespace).is_some() {}
                }
                b'\\' => return self.read_escape(),
                byte if byte == quote => self.open_next_segment(),
                byte => return Some(byte),
            }
        }
    }
}
