//! A cursor over tokens, with the names and literals that declarations and option values share.

use std::fmt::Display;
use std::mem;
use std::ops::RangeInclusive;

use super::error::{SourceError, SourceResult};
use super::lexer::{self, Lexer, Token, TokenKind};
use crate::model::Type;

pub(super) struct Tokens<'a> {
    lexer: Lexer<'a>,
    pub current: Token<'a>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> SourceResult<Self> {
        let mut lexer = Lexer::new(text);
        Ok(Self { current: lexer.read_token()?, lexer })
    }

    /// Consumes the current token and returns it.
    pub fn read_token(&mut self) -> SourceResult<Token<'a>> {
        Ok(mem::replace(&mut self.current, self.lexer.read_token()?))
    }

    pub fn is_at(&self, text: &str) -> bool {
        self.current.text == text.as_bytes()
    }

    pub fn is_at_end(&self) -> bool {
        self.current.kind == TokenKind::End
    }

    /// Returns the text of the token after the current one.
    pub fn peek_text(&self) -> &'a [u8] {
        self.lexer.clone().read_token().map_or(&[], |token| token.text)
    }

    /// Consumes the current token if it is `text`, and returns whether it was.
    pub fn accept_token(&mut self, text: &str) -> SourceResult<bool> {
        Ok(self.is_at(text) && self.read_token().map(|_| true)?)
    }

    pub fn expect_token(&mut self, text: &str) -> SourceResult {
        if self.accept_token(text)? { Ok(()) } else { Err(self.build_mismatch_error(format_args!("`{text}`"))) }
    }

    pub fn build_error(&self, reason: impl Display) -> SourceError {
        SourceError { line: self.current.line, reason: reason.to_string() }
    }

    pub fn build_mismatch_error(&self, expected: impl Display) -> SourceError {
        match self.current.kind {
            TokenKind::End => self.build_error(format_args!("expected {expected}, found the end of the input")),
            _ => self.build_error(format_args!(
                "expected {expected}, found `{:.40}`",
                String::from_utf8_lossy(self.current.text)
            )),
        }
    }

    pub fn read_identifier(&mut self) -> SourceResult<String> {
        if self.current.kind != TokenKind::Identifier {
            return Err(self.build_mismatch_error("a name"));
        }
        Ok(String::from_utf8_lossy(self.read_token()?.text).into_owned())
    }

    /// Reads identifiers joined by dots, with an optional leading dot.
    pub fn read_dotted_name(&mut self) -> SourceResult<String> {
        let mut name = if self.is_at(".") { String::new() } else { self.read_identifier()? };
        while self.accept_token(".")? {
            name.extend([".", &self.read_identifier()?]);
        }
        Ok(name)
    }

    /// Reads and concatenates adjacent string literals.
    pub fn read_bytes(&mut self) -> SourceResult<Vec<u8>> {
        if self.current.kind != TokenKind::String {
            return Err(self.build_mismatch_error("a string"));
        }
        let mut value = Vec::new();
        while self.current.kind == TokenKind::String {
            lexer::unescape_string(self.current.text, &mut value)
                .ok_or_else(|| self.build_error("a string has an invalid escape sequence"))?;
            self.read_token()?;
        }
        Ok(value)
    }

    pub fn read_string(&mut self) -> SourceResult<String> {
        String::from_utf8(self.read_bytes()?).map_err(|_| self.build_error("a string is not valid UTF-8"))
    }

    pub fn read_integer(&mut self, range: RangeInclusive<i128>) -> SourceResult<i128> {
        let sign = if self.accept_token("-")? { -1 } else { 1 };
        let magnitude = lexer::parse_integer(self.current.text).filter(|_| self.current.kind == TokenKind::Number);
        let Some(value) = magnitude.map(|magnitude| sign * i128::from(magnitude)).filter(|value| range.contains(value))
        else {
            return Err(self.build_mismatch_error(format_args!(
                "an integer from {} to {}",
                range.start(),
                range.end()
            )));
        };
        self.read_token().map(|_| value)
    }

    pub fn read_int32(&mut self, range: RangeInclusive<i32>) -> SourceResult<i32> {
        Ok(self.read_integer((*range.start()).into()..=(*range.end()).into())? as i32)
    }

    /// Reads a value of the integer type `field_type`.
    pub fn read_typed_integer(&mut self, field_type: Type) -> SourceResult<i128> {
        self.read_integer(match field_type {
            Type::Uint32 | Type::Fixed32 => 0..=u32::MAX.into(),
            Type::Uint64 | Type::Fixed64 => 0..=u64::MAX.into(),
            Type::Int64 | Type::Sint64 | Type::Sfixed64 => i64::MIN.into()..=i64::MAX.into(),
            _ => i32::MIN.into()..=i32::MAX.into(),
        })
    }

    pub fn read_float(&mut self) -> SourceResult<f64> {
        let is_negative = self.accept_token("-")?;
        let text = String::from_utf8_lossy(self.current.text);
        // Rust's parser also accepts `inf`, `infinity` and `nan`. The text format allows the suffix `f`.
        let parse_decimal = || text.parse().or_else(|_| text.trim_end_matches(['f', 'F']).parse()).ok();
        let magnitude: f64 = lexer::parse_integer(self.current.text)
            .map(|integer| integer as f64)
            .or_else(parse_decimal)
            .ok_or_else(|| self.build_mismatch_error("a number"))?;
        self.read_token().map(|_| if is_negative { -magnitude } else { magnitude })
    }

    pub fn read_bool(&mut self) -> SourceResult<bool> {
        let value = match self.current.text {
            b"true" | b"True" | b"t" | b"1" => true,
            b"false" | b"False" | b"f" | b"0" => false,
            _ => return Err(self.build_mismatch_error("`true` or `false`")),
        };
        self.read_token().map(|_| value)
    }
}
