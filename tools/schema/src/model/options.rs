//! Options, stored encoded because decoding their field numbers requires the complete descriptor set.

use wire::{Field, Fields, Value};

use super::codec::{self, FieldCodec, ParseError};

/// The field numbers of the standard options and features that this crate uses.
pub mod tag {
    pub const OPTIMIZE_FOR: u32 = 9;
    pub const FEATURE_SUPPORT: u32 = 22;
    pub const MESSAGE_SET_WIRE_FORMAT: u32 = 1;
    pub const MAP_ENTRY: u32 = 7;
    pub const MESSAGE_LEGACY_JSON_CONFLICTS: u32 = 11;
    pub const PACKED: u32 = 2;
    pub const ALLOW_ALIAS: u32 = 2;
    pub const ENUM_LEGACY_JSON_CONFLICTS: u32 = 6;
    pub const IDEMPOTENCY_LEVEL: u32 = 34;
    pub const UNINTERPRETED: u32 = 999;

    pub const FIELD_PRESENCE: u32 = 1;
    pub const ENUM_TYPE: u32 = 2;
    pub const REPEATED_FIELD_ENCODING: u32 = 3;
    pub const UTF8_VALIDATION: u32 = 4;
    pub const MESSAGE_ENCODING: u32 = 5;
    pub const ENFORCE_NAMING_STYLE: u32 = 7;
    pub const DEFAULT_SYMBOL_VISIBILITY: u32 = 8;
}

/// The kind of declaration that options are attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OptionTarget {
    File,
    Message,
    Field,
    Oneof,
    ExtensionRange,
    Enum,
    EnumValue,
    Service,
    Method,
}

impl OptionTarget {
    pub(crate) const ALL: [Self; 9] = [
        Self::File,
        Self::Message,
        Self::Field,
        Self::Oneof,
        Self::ExtensionRange,
        Self::Enum,
        Self::EnumValue,
        Self::Service,
        Self::Method,
    ];

    /// The full name of the message that declares this target's options.
    pub fn get_options_type_name(self) -> &'static str {
        match self {
            Self::File => "google.protobuf.FileOptions",
            Self::Message => "google.protobuf.MessageOptions",
            Self::Field => "google.protobuf.FieldOptions",
            Self::Oneof => "google.protobuf.OneofOptions",
            Self::ExtensionRange => "google.protobuf.ExtensionRangeOptions",
            Self::Enum => "google.protobuf.EnumOptions",
            Self::EnumValue => "google.protobuf.EnumValueOptions",
            Self::Service => "google.protobuf.ServiceOptions",
            Self::Method => "google.protobuf.MethodOptions",
        }
    }

    /// The number of the `options` field in the declaration's descriptor.
    pub(crate) fn get_path_step(self) -> i32 {
        match self {
            Self::File | Self::Field => 8,
            Self::Message => 7,
            Self::Method => 4,
            Self::Oneof => 2,
            Self::Enum | Self::EnumValue | Self::Service | Self::ExtensionRange => 3,
        }
    }

    /// The number of the `features` option.
    pub(crate) fn get_features_number(self) -> u32 {
        match self {
            Self::File | Self::ExtensionRange => 50,
            Self::Message => 12,
            Self::Field => 21,
            Self::Oneof => 1,
            Self::Enum => 7,
            Self::EnumValue => 2,
            Self::Service => 34,
            Self::Method => 35,
        }
    }
}

/// An encoded options message, or none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EncodedOptions(Option<Box<[u8]>>);

impl EncodedOptions {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.as_bytes().is_empty()
    }

    pub fn iter_fields(&self) -> impl Iterator<Item = Field<'_>> {
        Fields::new(self.as_bytes()).flatten()
    }

    /// Returns the value of the boolean option `number`, if it is set.
    pub fn get_flag(&self, number: u32) -> Option<bool> {
        find_last_varint(self.iter_fields(), number).map(|value| value != 0)
    }

    /// Returns the value that these options set for the enum-typed `feature`, ignoring inherited values.
    pub(crate) fn get_feature(&self, target: OptionTarget, feature: u32) -> Option<u64> {
        let feature_sets = self.iter_fields().filter(|field| field.number == target.get_features_number());
        find_last_varint(
            feature_sets
                .filter_map(|feature_set| codec::expect_bytes(feature_set.value).ok())
                .flat_map(Fields::new)
                .flatten(),
            feature,
        )
    }

    pub fn push_field(&mut self, field: Field<'_>) {
        let mut bytes = Vec::from(self.0.take().unwrap_or_default());
        field.write_to(&mut bytes);
        self.0 = Some(bytes.into());
    }

    pub fn set_flag(&mut self, number: u32) {
        self.retain_numbers(|existing_number| existing_number != number);
        self.push_field(Field { number, value: Value::Varint(1) });
    }

    pub(crate) fn set_feature(&mut self, target: OptionTarget, feature: u32, value: i32) {
        let mut features = Vec::new();
        value.write_field(feature, &mut features);
        self.push_field(Field { number: target.get_features_number(), value: Value::Bytes(&features) });
    }

    pub(crate) fn retain_numbers(&mut self, should_retain: impl Fn(u32) -> bool) {
        if !self.iter_fields().all(|field| should_retain(field.number)) {
            let mut retained_bytes = Vec::new();
            self.iter_fields()
                .filter(|field| should_retain(field.number))
                .for_each(|field| field.write_to(&mut retained_bytes));
            *self = retained_bytes.into();
        }
    }
}

impl From<Vec<u8>> for EncodedOptions {
    fn from(bytes: Vec<u8>) -> Self {
        Self((!bytes.is_empty()).then(|| bytes.into()))
    }
}

fn find_last_varint<'a>(fields: impl Iterator<Item = Field<'a>>, number: u32) -> Option<u64> {
    fields.filter(|field| field.number == number).filter_map(|field| codec::expect_varint(field.value).ok()).last()
}

impl FieldCodec for EncodedOptions {
    fn merge_value(&mut self, value: Value<'_>, _: usize) -> Result<(), ParseError> {
        let encoded_options = codec::expect_bytes(value)?;
        // No generator emits the options field twice, and concatenating occurrences would take quadratic time.
        if self.0.replace(encoded_options.into()).is_some() {
            return Err(ParseError::WrongValueType);
        }
        Ok(Fields::new(encoded_options).try_for_each(|field| field.map(drop))?)
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        self.0.write_field(number, output);
    }
}
