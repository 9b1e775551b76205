//! Parses options. A standard option is encoded at once, and a custom one is stored for the linker as source text.

use std::iter;

use wire::Fields;

use super::error::SourceResult;
use super::lexer::TokenKind;
use super::option_encoder::OptionEncoder;
use super::parser::Parser;
use crate::model::codec::{FieldCodec, expect_bytes};
use crate::model::{EncodedOptions, NamePart, OptionTarget, Uninterpreted, tag};
use crate::well_known;

impl Parser<'_> {
    /// Parses `option name = value;`, in the declaration at `path`, and appends it to the encoded `options`.
    pub(super) fn parse_option_statement(
        &mut self,
        path: &[i32],
        target: OptionTarget,
        options: &mut Vec<u8>,
    ) -> SourceResult {
        self.tokens.expect_token("option")?;
        let start = options.len();
        let name_length = self.parse_option(target, options)?;
        let read_field = |bytes| Fields::new(bytes).next()?.ok();
        let fields =
            iter::successors(read_field(&options[start..]), |field| read_field(expect_bytes(field.value).ok()?));
        let numbers: Vec<_> = fields.take(name_length).map(|field| field.number as i32).collect();
        // The path of a custom option is not known yet, so its comments are lost.
        let is_standard = numbers.first() != Some(&(tag::UNINTERPRETED as i32));
        self.end_statement(";", is_standard.then(|| [path, &[target.get_path_step()], &numbers].concat()))
    }

    /// Parses `[name = value, ...]`, if present. `parse_pseudo_option` returns whether it has consumed an entry.
    pub(super) fn parse_bracket_options(
        &mut self,
        target: OptionTarget,
        mut parse_pseudo_option: impl FnMut(&mut Self) -> SourceResult<bool>,
    ) -> SourceResult<EncodedOptions> {
        let mut options = Vec::new();
        if self.tokens.accept_token("[")? {
            self.parse_list(|parser| {
                if parse_pseudo_option(parser)? { Ok(()) } else { parser.parse_option(target, &mut options).map(drop) }
            })?;
            self.tokens.expect_token("]")?;
        }
        Ok(options.into())
    }

    /// Returns the number of parts in the option's name.
    fn parse_option(&mut self, target: OptionTarget, options: &mut Vec<u8>) -> SourceResult<usize> {
        let mut name = Vec::new();
        while name.is_empty() || self.tokens.accept_token(".")? {
            let is_extension = self.tokens.accept_token("(")?;
            let name_part =
                if is_extension { self.tokens.read_dotted_name()? } else { self.tokens.read_identifier()? };
            if is_extension {
                self.tokens.expect_token(")")?;
            }
            name.push(NamePart { name_part, is_extension, unknown: Vec::new() });
        }
        self.tokens.expect_token("=")?;
        let option =
            Uninterpreted { name, aggregate_value: Some(self.read_option_value()?.into()), unknown: Vec::new() };
        let encoder = OptionEncoder { index: well_known::get_index(), scope: "" };
        match option.name.iter().all(|part| !part.is_extension).then(|| encoder.encode_option(target, &option)) {
            Some(Ok(encoded_option)) => options.extend(encoded_option),
            _ => option.write_field(tag::UNINTERPRETED, options),
        }
        Ok(option.name.len())
    }

    /// Returns the tokens of a literal or of a message in braces, separated by spaces.
    fn read_option_value(&mut self) -> SourceResult<Vec<u8>> {
        let (mut text, mut depth) = (Vec::new(), 0_usize);
        loop {
            if self.tokens.is_at_end() || depth == 0 && matches!(self.tokens.current.text, b";" | b"," | b"]" | b"}") {
                return Err(self.tokens.build_mismatch_error(if depth == 0 { "a value" } else { "`}`" }));
            }
            let token = self.tokens.read_token()?;
            depth = depth + usize::from(token.text == b"{") - usize::from(token.text == b"}");
            text.extend(token.text);
            let is_string_continued = [token.kind, self.tokens.current.kind] == [TokenKind::String; 2];
            if depth == 0 && token.text != b"-" && !is_string_continued {
                return Ok(text);
            }
            text.push(b' ');
        }
    }
}
