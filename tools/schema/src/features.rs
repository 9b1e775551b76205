//! Resolves the features that decide how a field or an enum behaves, for every syntax and edition.

use crate::model::{EncodedOptions, FileProto, OptionTarget, Syntax, tag};

#[derive(Clone, Copy)]
pub struct Features {
    presence: u64,
    enum_type: u64,
    repeated_encoding: u64,
    utf8_validation: u64,
    message_encoding: u64,
}

const EXPLICIT: u64 = 1;
const IMPLICIT: u64 = 2;
const LEGACY_REQUIRED: u64 = 3;
const OPEN: u64 = 1;
const CLOSED: u64 = 2;
const PACKED: u64 = 1;
const EXPANDED: u64 = 2;
const VERIFY: u64 = 2;
const NONE: u64 = 3;
const LENGTH_PREFIXED: u64 = 1;
const DELIMITED: u64 = 2;

impl Features {
    /// The features that the top-level declarations of `file` inherit.
    pub fn from_file(file: &FileProto) -> Self {
        let (presence, enum_type, repeated_encoding, utf8_validation) = match file.syntax() {
            Syntax::Proto2 => (EXPLICIT, CLOSED, EXPANDED, NONE),
            Syntax::Proto3 => (IMPLICIT, OPEN, PACKED, VERIFY),
            Syntax::Editions(_) => (EXPLICIT, OPEN, PACKED, VERIFY),
        };
        Self { presence, enum_type, repeated_encoding, utf8_validation, message_encoding: LENGTH_PREFIXED }
            .apply_overrides(OptionTarget::File, &file.options)
    }

    /// Returns these features with the overrides in `options` applied.
    pub fn apply_overrides(self, target: OptionTarget, options: &EncodedOptions) -> Self {
        if options.is_empty() {
            return self;
        }
        let get_feature = |feature, inherited_value| options.get_feature(target, feature).unwrap_or(inherited_value);
        Self {
            presence: get_feature(tag::FIELD_PRESENCE, self.presence),
            enum_type: get_feature(tag::ENUM_TYPE, self.enum_type),
            repeated_encoding: get_feature(tag::REPEATED_FIELD_ENCODING, self.repeated_encoding),
            utf8_validation: get_feature(tag::UTF8_VALIDATION, self.utf8_validation),
            message_encoding: get_feature(tag::MESSAGE_ENCODING, self.message_encoding),
        }
    }

    pub fn has_explicit_presence(self) -> bool {
        self.presence != IMPLICIT
    }

    pub fn is_required(self) -> bool {
        self.presence == LEGACY_REQUIRED
    }

    pub fn is_enum_closed(self) -> bool {
        self.enum_type == CLOSED
    }

    pub fn is_packed(self) -> bool {
        self.repeated_encoding == PACKED
    }

    pub fn is_utf8_validated(self) -> bool {
        self.utf8_validation == VERIFY
    }

    pub fn is_delimited(self) -> bool {
        self.message_encoding == DELIMITED
    }
}
