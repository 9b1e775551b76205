//! The enums of descriptor.proto.

use strum::{EnumString, FromRepr, IntoStaticStr};

use super::codec::{self, FieldCodec, ParseError};

/// `FieldDescriptorProto.Label`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromRepr, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Label {
    #[default]
    Optional = 1,
    Required = 2,
    Repeated = 3,
}

/// `FieldDescriptorProto.Type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, EnumString, FromRepr, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Double = 1,
    Float = 2,
    Int64 = 3,
    Uint64 = 4,
    Int32 = 5,
    Fixed64 = 6,
    Fixed32 = 7,
    Bool = 8,
    String = 9,
    Group = 10,
    #[default]
    Message = 11,
    Bytes = 12,
    Uint32 = 13,
    Enum = 14,
    Sfixed32 = 15,
    Sfixed64 = 16,
    Sint32 = 17,
    Sint64 = 18,
}

macro_rules! impl_keyword_enum {
    ($($name:ident),*) => {$(
        impl $name {
            /// The keyword in `.proto` source.
            pub fn keyword(self) -> &'static str {
                self.into()
            }
        }

        impl FieldCodec for $name {
            fn merge_value(&mut self, value: wire::Value<'_>, _: usize) -> Result<(), ParseError> {
                let number = usize::try_from(codec::expect_varint(value)?).ok();
                *self = number.and_then(Self::from_repr).ok_or(ParseError::WrongValueType)?;
                Ok(())
            }

            fn write_field(&self, number: u32, output: &mut Vec<u8>) {
                (*self as i32).write_field(number, output);
            }
        }
    )*};
}

impl_keyword_enum!(Label, Type);

impl Type {
    /// The wire type of one value.
    pub fn wire_type(self) -> u8 {
        match self {
            Self::Double | Self::Fixed64 | Self::Sfixed64 => 1,
            Self::String | Self::Bytes | Self::Message => 2,
            Self::Group => 3,
            Self::Float | Self::Fixed32 | Self::Sfixed32 => 5,
            _ => 0,
        }
    }

    pub fn is_packable(self) -> bool {
        !matches!(self.wire_type(), 2 | 3)
    }

    pub fn is_message(self) -> bool {
        matches!(self, Self::Message | Self::Group)
    }
}

pub const EDITION_2023: i32 = 1000;
pub const EDITION_2024: i32 = 1001;
pub const EDITION_2026: i32 = 1002;
pub const EDITION_UNSTABLE: i32 = 9999;

/// Formats `edition` as it is written in `.proto` source.
pub(crate) fn format_edition(edition: i32) -> String {
    match edition {
        EDITION_2023 => "2023".into(),
        EDITION_2024 => "2024".into(),
        EDITION_2026 => "2026".into(),
        EDITION_UNSTABLE => "UNSTABLE".into(),
        unknown_edition => unknown_edition.to_string(),
    }
}

pub(crate) const VISIBILITY_LOCAL: i32 = 1;
pub(crate) const VISIBILITY_EXPORT: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Syntax {
    Proto2,
    Proto3,
    /// The number of the `Edition` enum's value.
    Editions(i32),
}

impl Syntax {
    /// The value of a descriptor's `syntax`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_editions(self) -> bool {
        matches!(self, Self::Editions(_))
    }
}
