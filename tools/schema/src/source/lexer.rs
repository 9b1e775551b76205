//! Splits source into tokens. It reads bytes, as protoc does, so comments may be in any ASCII-compatible encoding.

use super::error::{SourceError, SourceResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Identifier,
    Number,
    /// Includes its quotes.
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a [u8],
    /// The whitespace and comments before the token.
    pub trivia: &'a [u8],
    /// One-based.
    pub line: u32,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    remaining: &'a [u8],
    line: u32,
}

/// Whether the first statement of `text` is a `syntax` or an `edition` statement.
pub fn starts_with_syntax(text: &[u8]) -> bool {
    let mut lexer = Lexer::new(text);
    let mut read_text = || lexer.read_token().map(|token| token.text);
    matches!(read_text(), Ok(b"syntax" | b"edition")) && matches!(read_text(), Ok(b"="))
}

/// Returns the length of the comment at the start of `text`, without a final newline. An unterminated one has none.
pub(super) fn measure_comment(text: &[u8]) -> Option<usize> {
    match text {
        [b'/', b'/', ..] => Some(text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len())),
        [b'/', b'*', body @ ..] => Some(body.array_windows().position(|pair| pair == b"*/")? + 4),
        _ => None,
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { remaining: text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), line: 1 }
    }

    pub fn read_token(&mut self) -> SourceResult<Token<'a>> {
        let trivia = self.read_trivia();
        let text = self.remaining;
        let build_error = |reason: String| SourceError { line: self.line, reason };
        let (kind, length) = match *text {
            [] => (TokenKind::End, 0),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (TokenKind::Number, measure_number(text)),
            [byte, ..] if is_word_byte(byte) => {
                (TokenKind::Identifier, text.iter().take_while(|&&byte| is_word_byte(byte)).count())
            }
            [b'"' | b'\'', ..] => (
                TokenKind::String,
                measure_string(text).ok_or_else(|| build_error("a string has no closing quote on its line".into()))?,
            ),
            [b'/', b'*', ..] => return Err(build_error("a block comment has no closing `*/`".into())),
            [byte, ..] if byte.is_ascii_graphic() => (TokenKind::Symbol, 1),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                return Err(build_error("the file is UTF-16; save it as UTF-8".into()));
            }
            [byte, ..] => {
                return Err(build_error(format!("the byte {byte:#04x} is valid only in a string or a comment")));
            }
        };
        self.remaining = &text[length..];
        Ok(Token { kind, text: &text[..length], trivia, line: self.line })
    }

    fn read_trivia(&mut self) -> &'a [u8] {
        let start = self.remaining;
        self.remaining = start.trim_ascii_start();
        while let Some(length) = measure_comment(self.remaining) {
            self.remaining = self.remaining[length..].trim_ascii_start();
        }
        let trivia = &start[..start.len() - self.remaining.len()];
        self.line = self.line.saturating_add(trivia.iter().filter(|&&byte| byte == b'\n').count() as u32);
        trivia
    }
}

fn measure_number(text: &[u8]) -> usize {
    let is_hexadecimal = matches!(text, [b'0', b'x' | b'X', ..]);
    let is_continuation = |pair: &&[u8; 2]| match pair {
        [b'e' | b'E', b'+' | b'-'] => !is_hexadecimal,
        [_, byte] => is_word_byte(*byte) || *byte == b'.',
    };
    1 + text.array_windows().take_while(is_continuation).count()
}

fn measure_string(text: &[u8]) -> Option<usize> {
    let mut offset = 1;
    loop {
        match *text.get(offset)? {
            b'\n' => return None,
            b'\\' => offset += 2,
            byte if byte == text[0] => return Some(offset + 1),
            _ => offset += 1,
        }
    }
}

/// Parses a decimal, octal or hexadecimal integer token.
pub(super) fn parse_integer(text: &[u8]) -> Option<u64> {
    let (digits, radix) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// Appends the value of a string token to `output`. Returns `None` for an invalid escape sequence.
pub(super) fn unescape_string(token: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let mut remaining = &token[1..token.len() - 1];
    while let Some(&byte) = remaining.split_off_first() {
        if byte != b'\\' {
            output.push(byte);
        } else if matches!(remaining, [b'0'..=b'7', ..]) {
            output.push(read_digits(&mut remaining, 8, 3)? as u8);
        } else {
            match *remaining.split_off_first()? {
                b'x' | b'X' => output.push(read_digits(&mut remaining, 16, 2)? as u8),
                letter @ (b'u' | b'U') => {
                    let mut code_point = read_digits(&mut remaining, 16, if letter == b'u' { 4 } else { 8 })?;
                    if (0xd800..0xdc00).contains(&code_point) {
                        remaining = remaining.strip_prefix(b"\\u")?;
                        let pair = [code_point as u16, read_digits(&mut remaining, 16, 4)? as u16];
                        code_point = char::decode_utf16(pair).next()?.ok()?.into();
                    }
                    output.extend(char::from_u32(code_point)?.encode_utf8(&mut [0; 4]).bytes());
                }
                letter => {
                    let position = br#"abfnrtv\?'""#.iter().position(|&escape| escape == letter)?;
                    output.push(b"\x07\x08\x0c\n\r\t\x0b\\?'\""[position]);
                }
            }
        }
    }
    Some(())
}

fn read_digits(text: &mut &[u8], radix: u32, max_count: usize) -> Option<u32> {
    let count = text.iter().take(max_count).take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    u32::from_str_radix(str::from_utf8(text.split_off(..count)?).ok()?, radix).ok()
}
