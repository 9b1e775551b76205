//! The structs for the messages of descriptor.proto.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::codec::{define_messages, expect_bytes};
use super::enums::{EDITION_2023, Label, Syntax, Type};
use super::names::{get_short_name, to_camel_case};
use super::options::{EncodedOptions, tag};

define_messages! {
    /// `FileDescriptorProto`.
    FileProto {
        1 name: String,
        2 package: Option<String>,
        3 dependency: Vec<String>,
        4 message_type: Vec<Message>,
        5 enum_type: Vec<Enum>,
        6 service: Vec<Service>,
        7 extension: Vec<Field>,
        8 options: EncodedOptions,
        9 source_code_info: Option<Box<[u8]>>,
        10 public_dependency: Vec<i32>,
        11 weak_dependency: Vec<i32>,
        12 syntax: Option<String>,
        14 edition: Option<i32>,
        15 option_dependency: Vec<String>,
    }

    /// `DescriptorProto`.
    Message {
        1 name: String,
        2 field: Vec<Field>,
        3 nested_type: Vec<Message>,
        4 enum_type: Vec<Enum>,
        5 extension_range: Vec<Range>,
        6 extension: Vec<Field>,
        7 options: EncodedOptions,
        8 oneof_decl: Vec<Oneof>,
        9 reserved_range: Vec<Range>,
        10 reserved_name: Vec<String>,
        11 visibility: Option<i32>,
    }

    /// A reserved or extension range.
    Range {
        1 start: i32,
        /// Exclusive in a message, inclusive in an enum.
        2 end: i32,
        3 options: EncodedOptions,
    }

    /// `FieldDescriptorProto`: a field or an extension.
    Field {
        1 name: String,
        2 extendee: Option<String>,
        3 number: i32,
        4 label: Label,
        /// Absent only before linking, when `type_name` may be a message or an enum.
        5 r#type: Option<Type>,
        6 type_name: Option<String>,
        7 default_value: Option<Box<[u8]>>,
        8 options: EncodedOptions,
        9 oneof_index: Option<i32>,
        10 json_name: Option<String>,
        17 proto3_optional: Option<bool>,
    }

    /// `OneofDescriptorProto`.
    Oneof {
        1 name: String,
        2 options: EncodedOptions,
    }

    /// `EnumDescriptorProto`.
    Enum {
        1 name: String,
        2 value: Vec<EnumValue>,
        3 options: EncodedOptions,
        4 reserved_range: Vec<Range>,
        5 reserved_name: Vec<String>,
        6 visibility: Option<i32>,
    }

    /// `EnumValueDescriptorProto`.
    EnumValue {
        1 name: String,
        2 number: i32,
        3 options: EncodedOptions,
    }

    /// `ServiceDescriptorProto`.
    Service {
        1 name: String,
        2 method: Vec<Method>,
        3 options: EncodedOptions,
    }

    /// `MethodDescriptorProto`.
    Method {
        1 name: String,
        2 input_type: String,
        3 output_type: String,
        4 options: EncodedOptions,
        5 client_streaming: Option<bool>,
        6 server_streaming: Option<bool>,
    }

    /// `UninterpretedOption`: an option that was parsed but not resolved.
    Uninterpreted {
        2 name: Vec<NamePart>,
        /// The source parser stores the text of every value here, including scalars.
        8 aggregate_value: Option<Box<[u8]>>,
    }

    /// `UninterpretedOption.NamePart`.
    NamePart {
        1 name_part: String,
        2 is_extension: bool,
    }
}

impl FileProto {
    /// The package name, or an empty string if the file has none.
    pub fn package(&self) -> &str {
        self.package.as_deref().unwrap_or_default()
    }

    pub fn syntax(&self) -> Syntax {
        match self.syntax.as_deref() {
            Some("proto3") => Syntax::Proto3,
            Some("editions") => Syntax::Editions(self.edition.unwrap_or(EDITION_2023)),
            _ => Syntax::Proto2,
        }
    }

    /// Ordinary imports, then `import option`s.
    pub fn iter_imports(&self) -> impl Iterator<Item = &str> {
        self.dependency.iter().chain(&self.option_dependency).map(String::as_str)
    }

    pub(crate) fn iter_public_imports(&self) -> impl Iterator<Item = &str> {
        self.public_dependency.iter().filter_map(|&position| self.dependency.get(position as usize)).map(String::as_str)
    }

    /// Gives each import its new name, or drops it for `None`, and appends `added`.
    pub(crate) fn set_imports(
        &mut self,
        mut new_names: Vec<Option<String>>,
        added_imports: impl IntoIterator<Item = String>,
    ) {
        self.option_dependency =
            new_names.split_off(self.dependency.len().min(new_names.len())).into_iter().flatten().collect();
        let mut next_positions = 0..;
        let new_positions: Vec<Option<i32>> =
            new_names.iter().map(|name| name.as_ref().and_then(|_| next_positions.next())).collect();
        for positions in [&mut self.public_dependency, &mut self.weak_dependency] {
            *positions = positions.iter().filter_map(|&position| *new_positions.get(position as usize)?).collect();
        }
        self.dependency = new_names.into_iter().flatten().chain(added_imports).collect();
    }
}

impl Uninterpreted {
    /// Returns the name as it is written in source.
    pub(crate) fn format_name(&self) -> String {
        let format_part = |NamePart { name_part, is_extension, .. }: &NamePart| {
            if *is_extension { format!("({name_part})") } else { name_part.clone() }
        };
        Vec::from_iter(self.name.iter().map(format_part)).join(".")
    }
}

impl EncodedOptions {
    pub(crate) fn list_uninterpreted(&self) -> Vec<Uninterpreted> {
        let fields = self.iter_fields().filter(|field| field.number == tag::UNINTERPRETED);
        fields.flat_map(|field| expect_bytes(field.value)).flat_map(Uninterpreted::decode).collect()
    }
}

impl Message {
    pub fn is_map_entry(&self) -> bool {
        self.options.get_flag(tag::MAP_ENTRY) == Some(true)
    }

    pub fn is_message_set(&self) -> bool {
        self.options.get_flag(tag::MESSAGE_SET_WIRE_FORMAT) == Some(true)
    }

    pub fn iter_reserved_numbers(&self) -> impl Iterator<Item = RangeInclusive<i32>> {
        self.reserved_range.iter().map(|range| range.start..=range.end.saturating_sub(1))
    }

    /// Returns the oneof that contains `field`, excluding the synthetic oneof of a proto3 `optional` field.
    pub fn find_oneof(&self, field: &Field) -> Option<&Oneof> {
        self.oneof_decl.get(field.oneof_index.filter(|_| field.proto3_optional != Some(true))? as usize)
    }
}

impl Enum {
    pub fn iter_reserved_numbers(&self) -> impl Iterator<Item = RangeInclusive<i32>> {
        self.reserved_range.iter().map(|range| range.start..=range.end)
    }
}

impl Field {
    pub fn field_type(&self) -> Type {
        self.r#type.unwrap_or_default()
    }

    pub fn is_repeated(&self) -> bool {
        self.label == Label::Repeated
    }

    /// The full name of the message or enum type without its leading dot; empty for a scalar.
    pub fn type_name(&self) -> &str {
        self.type_name.as_deref().unwrap_or_default().trim_start_matches('.')
    }

    /// The full name of the extended message without its leading dot; empty for an ordinary field.
    pub fn extendee(&self) -> &str {
        self.extendee.as_deref().unwrap_or_default().trim_start_matches('.')
    }

    /// Returns the explicit JSON name, or the default one if the descriptor has none.
    pub fn get_json_name(&self) -> Cow<'_, str> {
        self.json_name.as_deref().map_or_else(|| self.derive_default_json_name().collect(), Cow::Borrowed)
    }

    /// Returns the JSON name if it differs from the default derived from the field name.
    pub(crate) fn get_custom_json_name(&self) -> Option<&str> {
        self.json_name.as_deref().filter(|name| !name.chars().eq(self.derive_default_json_name()))
    }

    pub(crate) fn derive_default_json_name(&self) -> impl Iterator<Item = char> {
        to_camel_case(&self.name, false)
    }

    /// Whether the field name is the lowercase type name, as for a proto2 `group`.
    pub(crate) fn has_group_style_name(&self) -> bool {
        let type_short_name = get_short_name(self.type_name());
        type_short_name.starts_with(|first_character: char| first_character.is_ascii_uppercase())
            && type_short_name.to_ascii_lowercase() == self.name
    }
}
