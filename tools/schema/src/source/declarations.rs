//! Parses a file and its messages, enums and services.

use std::ops::RangeInclusive;

use super::error::SourceResult;
use super::fields::{FieldScope, add_synthetic_oneofs};
use super::lexer::TokenKind;
use super::parser::{Parser, build_path};
use crate::ParseError;
use crate::model::codec::MAX_NESTING_DEPTH;
use crate::model::source_info::path_step;
use crate::model::{
    EDITION_2023, EDITION_2024, Enum, EnumValue, FileProto, Message, Method, OptionTarget, Range, Service, Syntax,
    VISIBILITY_EXPORT, VISIBILITY_LOCAL,
};

/// The inclusive end of a message's range `N to max`, until it is known whether the message is a MessageSet.
const MAX_RANGE_END: i32 = i32::MAX - 1;

/// Prevents quadratic memory use on an `extensions` statement with many ranges and large options.
const MAX_COPIED_OPTION_BYTES: usize = 1 << 16;

impl Parser<'_> {
    pub(super) fn parse_file(mut self) -> SourceResult<FileProto> {
        let (mut file, mut options) = (FileProto::default(), Vec::new());
        self.parse_syntax(&mut file)?;
        while !self.tokens.is_at_end() {
            let visibility = self.parse_visibility()?;
            match self.tokens.current.text {
                b";" => self.end_statement(";", None)?,
                b"package" if file.package.is_none() => {
                    self.tokens.read_token()?;
                    file.package = Some(self.tokens.read_dotted_name()?);
                    self.end_statement(";", Some(vec![path_step::PACKAGE]))?;
                }
                b"import" => self.parse_import(&mut file)?,
                b"option" => self.parse_option_statement(&[], OptionTarget::File, &mut options)?,
                b"message" => self.parse_message(&[], path_step::MESSAGE, visibility, &mut file.message_type)?,
                b"enum" => self.parse_enum(&[], path_step::ENUM, visibility, &mut file.enum_type)?,
                b"service" => self.parse_service(&mut file.service)?,
                b"extend" => {
                    self.parse_extend(FieldScope { path: &[], messages: &mut file.message_type }, &mut file.extension)?
                }
                _ => return Err(self.tokens.build_mismatch_error("a top-level statement such as `message`")),
            }
        }
        file.options = options.into();
        file.set_locations(self.locations);
        Ok(file)
    }

    fn parse_syntax(&mut self, file: &mut FileProto) -> SourceResult {
        let is_edition = self.tokens.accept_token("edition")?;
        if !is_edition && !self.tokens.accept_token("syntax")? {
            return Ok(());
        }
        self.tokens.expect_token("=")?;
        self.syntax = match (is_edition, &*self.tokens.read_string()?) {
            (false, "proto2") => Syntax::Proto2,
            (false, "proto3") => Syntax::Proto3,
            (true, "2023") => Syntax::Editions(EDITION_2023),
            (true, "2024") => Syntax::Editions(EDITION_2024),
            (false, name) => {
                return Err(self
                    .tokens
                    .build_error(format_args!("the syntax {name:.40?} is neither proto2 nor proto3")));
            }
            (true, name) => {
                return Err(self.tokens.build_error(format_args!("the edition {name:.40?} is neither 2023 nor 2024")));
            }
        };
        file.syntax = (self.syntax != Syntax::Proto2).then(|| self.syntax.name().to_owned());
        file.edition = if let Syntax::Editions(edition) = self.syntax { Some(edition) } else { None };
        self.end_statement(";", Some(vec![if is_edition { path_step::EDITION } else { path_step::SYNTAX }]))
    }

    fn parse_import(&mut self, file: &mut FileProto) -> SourceResult {
        self.tokens.expect_token("import")?;
        let (mut step, mut imports) = (path_step::IMPORT, &mut file.dependency);
        if self.tokens.accept_token("public")? {
            file.public_dependency.push(imports.len() as i32);
        } else if self.tokens.accept_token("weak")? {
            file.weak_dependency.push(imports.len() as i32);
        } else if self.syntax == Syntax::Editions(EDITION_2024) && self.tokens.accept_token("option")? {
            (step, imports) = (path_step::OPTION_IMPORT, &mut file.option_dependency);
        }
        let path = build_path(&[], step, imports);
        imports.push(self.tokens.read_string()?);
        self.end_statement(";", Some(path))
    }

    fn parse_visibility(&mut self) -> SourceResult<Option<i32>> {
        let visibility = match self.tokens.current.text {
            b"local" => VISIBILITY_LOCAL,
            b"export" => VISIBILITY_EXPORT,
            _ => return Ok(None),
        };
        if self.syntax != Syntax::Editions(EDITION_2024) || !matches!(self.tokens.peek_text(), b"message" | b"enum") {
            return Ok(None);
        }
        self.tokens.read_token().map(|_| Some(visibility))
    }

    fn parse_message(
        &mut self,
        parent_path: &[i32],
        step: i32,
        visibility: Option<i32>,
        messages: &mut Vec<Message>,
    ) -> SourceResult {
        self.tokens.expect_token("message")?;
        let name = self.tokens.read_identifier()?;
        messages
            .push(Message { visibility, ..self.parse_message_body(&build_path(parent_path, step, messages), name)? });
        Ok(())
    }

    pub(super) fn parse_message_body(&mut self, path: &[i32], name: String) -> SourceResult<Message> {
        if self.depth == MAX_NESTING_DEPTH {
            return Err(self.tokens.build_error(ParseError::TooDeep));
        }
        let (mut message, mut options) = (Message { name, ..Message::default() }, Vec::new());
        self.depth += 1;
        self.parse_block(path, |parser| {
            let visibility = parser.parse_visibility()?;
            match parser.tokens.current.text {
                b"option" => parser.parse_option_statement(path, OptionTarget::Message, &mut options),
                b"message" => {
                    parser.parse_message(path, path_step::NESTED_MESSAGE, visibility, &mut message.nested_type)
                }
                b"enum" => parser.parse_enum(path, path_step::NESTED_ENUM, visibility, &mut message.enum_type),
                b"oneof" => parser.parse_oneof(path, &mut message),
                b"extend" => {
                    parser.parse_extend(FieldScope { path, messages: &mut message.nested_type }, &mut message.extension)
                }
                b"extensions" => parser.parse_extension_ranges(path, &mut message.extension_range),
                b"reserved" => {
                    let (ranges, names) = (&mut message.reserved_range, &mut message.reserved_name);
                    parser.parse_reserved(
                        path,
                        [path_step::RESERVED_RANGE, path_step::RESERVED_NAME],
                        1..=MAX_RANGE_END,
                        ranges,
                        names,
                    )
                }
                _ => parser.parse_member(path, &mut message, None),
            }
        })?;
        self.depth -= 1;
        message.options = options.into();
        let max_number = if message.is_message_set() { MAX_RANGE_END } else { wire::MAX_FIELD_NUMBER as i32 };
        for range in message.extension_range.iter_mut().chain(&mut message.reserved_range) {
            range.end = 1 + if range.end == MAX_RANGE_END { max_number } else { range.end };
        }
        add_synthetic_oneofs(&mut message);
        Ok(message)
    }

    /// Parses a list of `N`, `N to M` and `N to max` within `bounds`. The ends of the result are inclusive.
    fn parse_ranges(&mut self, bounds: RangeInclusive<i32>) -> SourceResult<Vec<Range>> {
        self.parse_list(|Parser { tokens, .. }| {
            let start = tokens.read_int32(bounds.clone())?;
            let end = match tokens.accept_token("to")? {
                false => start,
                true if tokens.accept_token("max")? => *bounds.end(),
                true => tokens.read_int32(start..=*bounds.end())?,
            };
            Ok(Range { start, end, ..Range::default() })
        })
    }

    fn parse_extension_ranges(&mut self, path: &[i32], ranges: &mut Vec<Range>) -> SourceResult {
        if self.syntax == Syntax::Proto3 {
            return Err(self.tokens.build_error("proto3 has no extension ranges"));
        }
        self.tokens.expect_token("extensions")?;
        let new_ranges = self.parse_ranges(1..=MAX_RANGE_END)?;
        let options = self.parse_bracket_options(OptionTarget::ExtensionRange, |_| Ok(false))?;
        // Each range has a copy of the options.
        if new_ranges.len() * options.as_bytes().len() > MAX_COPIED_OPTION_BYTES && new_ranges.len() > 1 {
            return Err(self.tokens.build_error(format_args!(
                "the options of these ranges exceed {MAX_COPIED_OPTION_BYTES} bytes in total"
            )));
        }
        ranges.extend(new_ranges.into_iter().map(|range| Range { options: options.clone(), ..range }));
        self.end_statement(";", Some([path, &[path_step::EXTENSION_RANGE]].concat()))
    }

    fn parse_reserved(
        &mut self,
        path: &[i32],
        [range_step, name_step]: [i32; 2],
        bounds: RangeInclusive<i32>,
        ranges: &mut Vec<Range>,
        names: &mut Vec<String>,
    ) -> SourceResult {
        self.tokens.expect_token("reserved")?;
        let has_names = matches!(self.tokens.current.kind, TokenKind::String | TokenKind::Identifier);
        if has_names {
            names.extend(self.parse_list(|Parser { tokens, syntax, .. }| {
                if syntax.is_editions() { tokens.read_identifier() } else { tokens.read_string() }
            })?);
        } else {
            ranges.extend(self.parse_ranges(bounds)?);
        }
        self.end_statement(";", Some([path, &[if has_names { name_step } else { range_step }]].concat()))
    }

    fn parse_enum(
        &mut self,
        parent_path: &[i32],
        step: i32,
        visibility: Option<i32>,
        enums: &mut Vec<Enum>,
    ) -> SourceResult {
        self.tokens.expect_token("enum")?;
        let mut enumeration = Enum { name: self.tokens.read_identifier()?, visibility, ..Enum::default() };
        let (path, mut options) = (&build_path(parent_path, step, enums), Vec::new());
        self.parse_block(path, |parser| match parser.tokens.current.text {
            b"option" => parser.parse_option_statement(path, OptionTarget::Enum, &mut options),
            b"reserved" => {
                let steps = [path_step::ENUM_RESERVED_RANGE, path_step::ENUM_RESERVED_NAME];
                parser.parse_reserved(
                    path,
                    steps,
                    i32::MIN..=i32::MAX,
                    &mut enumeration.reserved_range,
                    &mut enumeration.reserved_name,
                )
            }
            _ => {
                let name = parser.tokens.read_identifier()?;
                parser.tokens.expect_token("=")?;
                let number = parser.tokens.read_int32(i32::MIN..=i32::MAX)?;
                let options = parser.parse_bracket_options(OptionTarget::EnumValue, |_| Ok(false))?;
                parser.end_statement(";", Some(build_path(path, path_step::MEMBER, &enumeration.value)))?;
                enumeration.value.push(EnumValue { name, number, options, unknown: Vec::new() });
                Ok(())
            }
        })?;
        enums.push(Enum { options: options.into(), ..enumeration });
        Ok(())
    }

    fn parse_service(&mut self, services: &mut Vec<Service>) -> SourceResult {
        self.tokens.expect_token("service")?;
        let (name, mut method, mut options) = (self.tokens.read_identifier()?, Vec::new(), Vec::new());
        let path = &build_path(&[], path_step::SERVICE, services);
        self.parse_block(path, |parser| {
            if parser.tokens.is_at("option") {
                return parser.parse_option_statement(path, OptionTarget::Service, &mut options);
            }
            method.push(parser.parse_method(build_path(path, path_step::MEMBER, &method))?);
            Ok(())
        })?;
        services.push(Service { name, method, options: options.into(), unknown: Vec::new() });
        Ok(())
    }

    fn parse_method(&mut self, path: Vec<i32>) -> SourceResult<Method> {
        self.tokens.expect_token("rpc")?;
        let name = self.tokens.read_identifier()?;
        let (client_streaming, input_type) = self.parse_method_type()?;
        self.tokens.expect_token("returns")?;
        let (server_streaming, output_type) = self.parse_method_type()?;
        let mut options = Vec::new();
        if self.tokens.is_at("{") {
            self.parse_block(&path, |parser| parser.parse_option_statement(&path, OptionTarget::Method, &mut options))?;
        } else {
            self.end_statement(";", Some(path))?;
        }
        Ok(Method {
            name,
            input_type,
            output_type,
            options: options.into(),
            client_streaming,
            server_streaming,
            unknown: Vec::new(),
        })
    }

    /// Parses `(Type)` or `(stream Type)`.
    fn parse_method_type(&mut self) -> SourceResult<(Option<bool>, String)> {
        self.tokens.expect_token("(")?;
        let method_type = (self.tokens.accept_token("stream")?.then_some(true), self.tokens.read_dotted_name()?);
        self.tokens.expect_token(")").map(|()| method_type)
    }
}
