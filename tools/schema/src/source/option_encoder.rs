//! Encodes an option from its source text. A value of a message type is in protobuf's text format.

use wire::Value;

use super::error::SourceResult;
use super::lexer::TokenKind;
use super::tokens::Tokens;
use crate::SymbolIndex;
use crate::model::codec::write_bytes;
use crate::model::{Declaration, Field, NamePart, OptionTarget, Type, Uninterpreted, tag};
use crate::well_known;

/// Prevents a stack overflow.
const MAX_DEPTH: usize = 32;

/// The value of `features.message_encoding` that encodes a message as a group.
const DELIMITED: u64 = 2;

pub(crate) struct OptionEncoder<'a> {
    /// Its type names must be absolute.
    pub index: &'a SymbolIndex<'a>,
    /// The scope in which the names of extensions are resolved.
    pub scope: &'a str,
}

/// A field or an extension that an option sets.
#[derive(Clone, Copy)]
struct OptionField<'a> {
    field: &'a Field,
    is_delimited: bool,
}

impl<'a> OptionEncoder<'a> {
    /// Returns `option` as a field of the options message of `target`, or the reason why it is invalid.
    pub fn encode_option(&self, target: OptionTarget, option: &Uninterpreted) -> Result<Vec<u8>, String> {
        let encode_tokens = || {
            let mut tokens = Tokens::new(option.aggregate_value.as_deref().unwrap_or_default())?;
            let mut output = Vec::new();
            self.encode_path(&mut tokens, target.get_options_type_name(), &option.name, 0, &mut output).map(|()| output)
        };
        encode_tokens().map_err(|error| error.reason)
    }

    fn encode_path(
        &self,
        tokens: &mut Tokens<'_>,
        type_name: &str,
        path: &[NamePart],
        depth: usize,
        output: &mut Vec<u8>,
    ) -> SourceResult {
        let [name, remaining_path @ ..] = path else { return Err(tokens.build_error("the option has no name")) };
        let field = self.find_field(tokens, type_name, &name.name_part, name.is_extension, depth)?;
        if remaining_path.is_empty() {
            return self.encode_value(tokens, field, depth, output);
        }
        let mut message = Vec::new();
        self.encode_path(tokens, field.field.type_name(), remaining_path, depth + 1, &mut message)?;
        field.write_message(&message, output);
        Ok(())
    }

    /// Returns the index that declares `type_name`. Like protoc, falls back to the well-known files.
    fn select_index(&self, type_name: &str) -> &'a SymbolIndex<'a> {
        if self.index.get_symbol(type_name).is_some() { self.index } else { well_known::get_index() }
    }

    fn find_field(
        &self,
        tokens: &Tokens<'_>,
        type_name: &str,
        name: &str,
        is_extension: bool,
        depth: usize,
    ) -> SourceResult<OptionField<'a>> {
        if depth >= MAX_DEPTH {
            return Err(tokens.build_error(format_args!("the value is nested more than {MAX_DEPTH} deep")));
        }
        let index = if is_extension { self.index } else { self.select_index(type_name) };
        let declaration = if is_extension {
            let full_name = index.resolve_name(
                self.scope,
                name,
                |symbol| matches!(symbol.item, Declaration::Extension(field) if field.extendee() == type_name),
            );
            full_name.and_then(|name| index.get_symbol(&name)).map(|symbol| (symbol, &symbol.item.fields()[0]))
        } else {
            // The text format names a group by its type.
            index.get_symbol(type_name).and_then(|symbol| {
                let find_group = || {
                    symbol.find_field_by_name(&name.to_ascii_lowercase()).filter(|field| field.has_group_style_name())
                };
                Some((symbol, symbol.find_field_by_name(name).or_else(find_group)?))
            })
        };
        let Some((symbol, field)) = declaration else {
            let kind = if is_extension { "extension" } else { "field" };
            return Err(tokens.build_error(format_args!("no file declares the {kind} {name} of {type_name}")));
        };
        let file_options = &index.files()[symbol.file_index].options;
        let encoding = field
            .options
            .get_feature(OptionTarget::Field, tag::MESSAGE_ENCODING)
            .or_else(|| file_options.get_feature(OptionTarget::File, tag::MESSAGE_ENCODING));
        let is_map = |name| index.find_message(name).is_some_and(|message| message.is_map_entry());
        let is_delimited = field.field_type() == Type::Group
            || encoding == Some(DELIMITED) && !is_map(type_name) && !is_map(field.type_name());
        Ok(OptionField { field, is_delimited })
    }

    fn encode_value(
        &self,
        tokens: &mut Tokens<'_>,
        field: OptionField<'_>,
        depth: usize,
        output: &mut Vec<u8>,
    ) -> SourceResult {
        let bytes;
        let value = match field.field.field_type() {
            Type::Message | Type::Group => {
                field.write_message(&self.encode_message(tokens, field.field.type_name(), depth + 1)?, output);
                return Ok(());
            }
            Type::String | Type::Bytes => {
                bytes = tokens.read_bytes()?;
                Value::Bytes(&bytes)
            }
            Type::Bool => Value::Varint(tokens.read_bool()?.into()),
            Type::Double => Value::Fixed64(tokens.read_float()?.to_bits()),
            Type::Float => Value::Fixed32((tokens.read_float()? as f32).to_bits()),
            Type::Enum if tokens.current.kind == TokenKind::Identifier => {
                let (type_name, name) = (field.field.type_name(), tokens.read_identifier()?);
                let number = self
                    .select_index(type_name)
                    .get_symbol(type_name)
                    .and_then(|symbol| symbol.find_value_number(&name));
                Value::Varint(
                    number.ok_or_else(|| tokens.build_error(format_args!("{type_name} has no value {name}")))? as u64,
                )
            }
            integer_type => {
                let integer = tokens.read_typed_integer(integer_type)?;
                match integer_type {
                    Type::Fixed32 | Type::Sfixed32 => Value::Fixed32(integer as u32),
                    Type::Fixed64 | Type::Sfixed64 => Value::Fixed64(integer as u64),
                    Type::Sint32 | Type::Sint64 => Value::Varint((integer << 1 ^ integer >> 127) as u64),
                    _ => Value::Varint(integer as u64),
                }
            }
        };
        wire::Field { number: field.field.number as u32, value }.write_to(output);
        Ok(())
    }

    fn encode_message(&self, tokens: &mut Tokens<'_>, type_name: &str, depth: usize) -> SourceResult<Vec<u8>> {
        let terminator = if tokens.accept_token("<")? { ">" } else { tokens.expect_token("{").map(|()| "}")? };
        let mut message = Vec::new();
        while !tokens.accept_token(terminator)? {
            self.encode_entry(tokens, type_name, depth, &mut message)?;
            _ = tokens.accept_token(",")? || tokens.accept_token(";")?;
        }
        Ok(message)
    }

    /// Encodes `name: value`, `name: [value, ...]`, `[extension]: value` or, in an `Any`, `[domain/type]: value`.
    fn encode_entry(
        &self,
        tokens: &mut Tokens<'_>,
        type_name: &str,
        depth: usize,
        output: &mut Vec<u8>,
    ) -> SourceResult {
        let is_bracketed = tokens.accept_token("[")?;
        let name = tokens.read_dotted_name()?;
        let any_type_name =
            if is_bracketed && tokens.accept_token("/")? { Some(tokens.read_dotted_name()?) } else { None };
        if is_bracketed {
            tokens.expect_token("]")?;
        }
        tokens.accept_token(":")?;
        if let Some(any_type_name) = any_type_name {
            let url_field = self.find_field(tokens, type_name, "type_url", false, depth)?.field;
            let value_field = self.find_field(tokens, type_name, "value", false, depth)?.field;
            write_bytes(url_field.number as u32, format!("{name}/{any_type_name}").as_bytes(), output);
            write_bytes(value_field.number as u32, &self.encode_message(tokens, &any_type_name, depth + 1)?, output);
            return Ok(());
        }
        let field = self.find_field(tokens, type_name, &name, is_bracketed, depth)?;
        if !tokens.accept_token("[")? {
            return self.encode_value(tokens, field, depth, output);
        }
        while !tokens.accept_token("]")? {
            self.encode_value(tokens, field, depth, output)?;
            tokens.accept_token(",")?;
        }
        Ok(())
    }
}

impl OptionField<'_> {
    fn write_message(self, message: &[u8], output: &mut Vec<u8>) {
        let value = if self.is_delimited { Value::Group(message) } else { Value::Bytes(message) };
        wire::Field { number: self.field.number as u32, value }.write_to(output);
    }
}
