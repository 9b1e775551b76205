//! Parses fields: plain fields, maps, groups, oneofs and extensions.

use foldhash::HashSet;

use super::defaults::read_default_value;
use super::error::SourceResult;
use super::parser::{Parser, build_path};
use crate::model::source_info::path_step;
use crate::model::{EncodedOptions, Field, Label, Message, Oneof, OptionTarget, Syntax, Type, tag, to_camel_case};

/// The file or message in which a field is declared, and to which a map or a group adds its message.
pub(super) struct FieldScope<'a> {
    pub path: &'a [i32],
    pub messages: &'a mut Vec<Message>,
}

impl FieldScope<'_> {
    /// Returns the path step of a file or that of a message.
    fn select_step(&self, file_step: i32, message_step: i32) -> i32 {
        if self.path.is_empty() { file_step } else { message_step }
    }
}

impl Parser<'_> {
    /// Parses a field of `message`, which is at `path`.
    pub(super) fn parse_member(
        &mut self,
        path: &[i32],
        message: &mut Message,
        oneof_index: Option<i32>,
    ) -> SourceResult {
        let field_path = build_path(path, path_step::MEMBER, &message.field);
        let mut scope = FieldScope { path, messages: &mut message.nested_type };
        message.field.push(self.parse_field(field_path, Field { oneof_index, ..Field::default() }, &mut scope)?);
        Ok(())
    }

    pub(super) fn parse_oneof(&mut self, path: &[i32], message: &mut Message) -> SourceResult {
        self.tokens.expect_token("oneof")?;
        let (name, mut options) = (self.tokens.read_identifier()?, Vec::new());
        let (oneof_index, field_count) = (message.oneof_decl.len() as i32, message.field.len());
        let oneof_path = build_path(path, path_step::ONEOF, &message.oneof_decl);
        self.parse_block(&oneof_path, |parser| match parser.tokens.current.text {
            b"option" => parser.parse_option_statement(&oneof_path, OptionTarget::Oneof, &mut options),
            _ => parser.parse_member(path, message, Some(oneof_index)),
        })?;
        if message.field.len() == field_count {
            return Err(self.tokens.build_error(format_args!("the oneof {name} has no field")));
        }
        message.oneof_decl.push(Oneof { name, options: options.into(), unknown: Vec::new() });
        Ok(())
    }

    pub(super) fn parse_extend(&mut self, mut scope: FieldScope<'_>, extensions: &mut Vec<Field>) -> SourceResult {
        self.tokens.expect_token("extend")?;
        let extendee = Some(self.tokens.read_dotted_name()?);
        let step = scope.select_step(path_step::EXTENSION, path_step::NESTED_EXTENSION);
        self.parse_block(&[scope.path, &[step]].concat(), |parser| {
            let field = Field { extendee: extendee.clone(), ..Field::default() };
            extensions.push(parser.parse_field(build_path(scope.path, step, extensions), field, &mut scope)?);
            Ok(())
        })
    }

    /// Completes `field`, which has only its oneof or its extendee.
    fn parse_field(&mut self, path: Vec<i32>, mut field: Field, scope: &mut FieldScope<'_>) -> SourceResult<Field> {
        let mut map_fields = None;
        if self.tokens.is_at("map") && self.tokens.peek_text() == b"<" {
            if field.oneof_index.is_some() || field.extendee.is_some() {
                return Err(self.tokens.build_error("a map cannot be a oneof member or an extension"));
            }
            (field.label, map_fields) = (Label::Repeated, Some(self.parse_map_type()?));
        } else {
            self.parse_label(&mut field)?;
            (field.r#type, field.type_name) = self.parse_type()?;
        }
        field.name = self.tokens.read_identifier()?;
        self.tokens.expect_token("=")?;
        // The extensions of a MessageSet may have larger numbers.
        field.number = self
            .tokens
            .read_int32(1..=if field.extendee.is_some() { i32::MAX } else { wire::MAX_FIELD_NUMBER as i32 })?;
        field.options =
            self.parse_bracket_options(OptionTarget::Field, |parser| parser.parse_pseudo_option(&mut field))?;
        if field.r#type == Some(Type::Group) {
            self.record_location(path);
            let step = scope.select_step(path_step::MESSAGE, path_step::NESTED_MESSAGE);
            let group = self.parse_message_body(&build_path(scope.path, step, scope.messages), field.name.clone())?;
            field.name.make_ascii_lowercase();
            field.type_name = Some(scope.messages.push_mut(group).name.clone());
            return Ok(field);
        }
        if let Some(map_fields) = map_fields {
            field.type_name = Some(scope.messages.push_mut(build_map_entry(&field, map_fields)).name.clone());
        }
        self.end_statement(";", Some(path)).map(|()| field)
    }

    fn parse_label(&mut self, field: &mut Field) -> SourceResult {
        let label = [Label::Optional, Label::Required, Label::Repeated]
            .into_iter()
            .find(|label| self.tokens.is_at(label.keyword()));
        let reason = match (label, self.syntax) {
            (Some(_), _) if field.oneof_index.is_some() => "a oneof member cannot have a label",
            (None, Syntax::Proto2) if field.oneof_index.is_none() => {
                return Err(self
                    .tokens
                    .build_mismatch_error("`optional`, `required` or `repeated`, since the syntax is proto2"));
            }
            (Some(Label::Required), Syntax::Proto3) => "proto3 has no `required` fields",
            (Some(Label::Optional | Label::Required), Syntax::Editions(_)) => {
                "editions replace `optional` and `required` with `features.field_presence`"
            }
            (None, _) => return Ok(()),
            (Some(label), syntax) => {
                field.label = label;
                field.proto3_optional = (label == Label::Optional && syntax == Syntax::Proto3).then_some(true);
                return self.tokens.read_token().map(drop);
            }
        };
        Err(self.tokens.build_error(reason))
    }

    /// Returns the type of a keyword, or else the type's name.
    fn parse_type(&mut self) -> SourceResult<(Option<Type>, Option<String>)> {
        let name = self.tokens.read_dotted_name()?;
        match name.parse() {
            Ok(Type::Group) if self.syntax != Syntax::Proto2 => Err(self.tokens.build_error("only proto2 has groups")),
            Ok(Type::Message | Type::Enum) | Err(_) => Ok((None, Some(name))),
            Ok(field_type) => Ok((Some(field_type), None)),
        }
    }

    /// Parses `map<key, value>` into the two fields of its entry.
    fn parse_map_type(&mut self) -> SourceResult<[Field; 2]> {
        self.tokens.expect_token("map")?;
        let mut parse_field = |separator, name: &str, number| {
            self.tokens.expect_token(separator)?;
            let (r#type, type_name) = self.parse_type()?;
            Ok(Field { name: name.to_owned(), number, r#type, type_name, ..Field::default() })
        };
        let fields = [parse_field("<", "key", 1)?, parse_field(",", "value", 2)?];
        if matches!(fields[0].r#type, None | Some(Type::Float | Type::Double | Type::Bytes | Type::Group)) {
            return Err(self.tokens.build_error("the key of a map must be an integer, a bool or a string"));
        }
        self.tokens.expect_token(">").map(|()| fields)
    }

    /// Parses `default` or `json_name`, which are stored in the field and not in its options.
    fn parse_pseudo_option(&mut self, field: &mut Field) -> SourceResult<bool> {
        if self.tokens.accept_token("default")? {
            if self.syntax == Syntax::Proto3 || field.is_repeated() {
                return Err(self.tokens.build_error("a proto3 field or a repeated field cannot have a default"));
            }
            self.tokens.expect_token("=")?;
            field.default_value = Some(read_default_value(&mut self.tokens, field.r#type)?.into());
        } else if self.tokens.accept_token("json_name")? {
            self.tokens.expect_token("=")?;
            field.json_name = Some(self.tokens.read_string()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

fn build_map_entry(field: &Field, mut fields: [Field; 2]) -> Message {
    // As in protoc, the key and the value inherit the features of the map.
    let mut features = field.options.clone();
    features.retain_numbers(|number| number == OptionTarget::Field.get_features_number());
    fields.iter_mut().for_each(|field| field.options = features.clone());
    let mut options = EncodedOptions::default();
    options.set_flag(tag::MAP_ENTRY);
    Message {
        name: to_camel_case(&field.name, true).chain("Entry".chars()).collect(),
        field: fields.into(),
        options,
        ..Message::default()
    }
}

/// Puts each proto3 `optional` field in a oneof of its own, named as protoc names it.
pub(super) fn add_synthetic_oneofs(message: &mut Message) {
    if message.field.iter().all(|field| field.proto3_optional.is_none()) {
        return;
    }
    let oneof_names = message.oneof_decl.iter().map(|oneof| &oneof.name);
    let mut used_names: HashSet<_> =
        message.field.iter().map(|field| &field.name).chain(oneof_names).cloned().collect();
    for field in message.field.iter_mut().filter(|field| field.proto3_optional.is_some()) {
        let mut name = format!("_{}", field.name.strip_prefix('_').unwrap_or(&field.name));
        while !used_names.insert(name.clone()) {
            name.insert(0, 'X');
        }
        field.oneof_index = Some(message.oneof_decl.len() as i32);
        message.oneof_decl.push(Oneof { name, ..Oneof::default() });
    }
}
