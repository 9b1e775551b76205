//! The valid values of each field of `descriptor.proto`, and a validator that checks encoded bytes against them.

use wire::{Field, Fields, MAX_DEPTH, Value};

use self::FieldKind::{Ident, Message, Name, Options, Range, RepeatedInteger, Text, Varint};

pub const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub enum FieldKind {
    Ident,
    /// A dotted name.
    Name,
    FileName,
    Text,
    Varint,
    Range(u64, u64),
    /// A repeated integer, packed or not.
    RepeatedInteger,
    Message(&'static MessageShape),
    /// Lists the low-numbered options. Options from [`FIRST_UNCHECKED_OPTION`] up are not validated.
    Options(&'static [(u32, FieldKind)]),
}

pub struct MessageShape {
    fields: &'static [(u32, FieldKind)],
    /// The fields that every generator writes, as a bit for each number.
    required_field_mask: u32,
}

const NAME_FIELD_BIT: u32 = 1 << 1;
/// Only a custom option can be a group, and options are short.
const MAX_GROUP_SEARCH_BYTES: usize = 1 << 16;
const BOOL: FieldKind = Range(0, 1);

/// Field numbers below this have one-byte tags. ASCII text parses as such tags, so only those options are validated.
const FIRST_UNCHECKED_OPTION: u32 = 16;
const ANY_OPTIONS: FieldKind = Message(&MessageShape { fields: &[], required_field_mask: 0 });
const FILE_OPTIONS: FieldKind = Options(&[(1, Text), (8, Text), (9, Range(1, 3)), (10, BOOL), (11, Text)]);

static RANGE: MessageShape =
    MessageShape { fields: &[(1, Varint), (2, Varint), (3, ANY_OPTIONS)], required_field_mask: 0 };
static ONEOF: MessageShape =
    MessageShape { fields: &[(1, Ident), (2, ANY_OPTIONS)], required_field_mask: NAME_FIELD_BIT };
static VALUE: MessageShape =
    MessageShape { fields: &[(1, Ident), (2, Varint), (3, ANY_OPTIONS)], required_field_mask: NAME_FIELD_BIT };

static FIELD: MessageShape = MessageShape {
    fields: &[
        (1, Ident),
        (3, Range(1, i32::MAX as u64)),
        (4, Range(1, 3)),
        (5, Range(1, 18)),
        (6, Name),
        (10, Text),
        (2, Name),
        (7, Text),
        (8, ANY_OPTIONS),
        (9, Varint),
        (17, BOOL),
    ],
    required_field_mask: NAME_FIELD_BIT | 1 << 3,
};

static ENUM: MessageShape = MessageShape {
    fields: &[(1, Ident), (2, Message(&VALUE)), (3, ANY_OPTIONS), (4, Message(&RANGE)), (5, Text), (6, Varint)],
    required_field_mask: NAME_FIELD_BIT | 1 << 2,
};

static MESSAGE: MessageShape = MessageShape {
    fields: &[
        (1, Ident),
        (2, Message(&FIELD)),
        (3, Message(&MESSAGE)),
        (4, Message(&ENUM)),
        (5, Message(&RANGE)),
        (6, Message(&FIELD)),
        (7, ANY_OPTIONS),
        (8, Message(&ONEOF)),
        (9, Message(&RANGE)),
        (10, Text),
        (11, Varint),
    ],
    required_field_mask: NAME_FIELD_BIT,
};

static METHOD: MessageShape = MessageShape {
    fields: &[(1, Ident), (2, Name), (3, Name), (4, ANY_OPTIONS), (5, BOOL), (6, BOOL)],
    required_field_mask: NAME_FIELD_BIT | 1 << 2 | 1 << 3,
};

static SERVICE: MessageShape = MessageShape {
    fields: &[(1, Ident), (2, Message(&METHOD)), (3, ANY_OPTIONS)],
    required_field_mask: NAME_FIELD_BIT,
};

static LOCATION: MessageShape = MessageShape {
    fields: &[(1, RepeatedInteger), (2, RepeatedInteger), (3, Text), (4, Text), (6, Text)],
    required_field_mask: 0,
};
static SOURCE_INFO: MessageShape =
    MessageShape { fields: &[(1, Message(&LOCATION))], required_field_mask: NAME_FIELD_BIT };

/// The fields of a file that can be validated independently of each other.
pub static FILE: MessageShape = MessageShape {
    fields: &[
        (2, Name),
        (3, FieldKind::FileName),
        (4, Message(&MESSAGE)),
        (5, Message(&ENUM)),
        (6, Message(&SERVICE)),
        (7, Message(&FIELD)),
        (8, FILE_OPTIONS),
        (9, Message(&SOURCE_INFO)),
    ],
    required_field_mask: 0,
};

impl MessageShape {
    pub fn find_field_kind(&self, number: u32) -> Option<FieldKind> {
        find_kind_by_number(self.fields, number)
    }
}

fn find_kind_by_number(fields: &[(u32, FieldKind)], number: u32) -> Option<FieldKind> {
    fields.iter().find(|(field_number, _)| *field_number == number).map(|&(_, kind)| kind)
}

pub fn is_file_name(name: &[u8]) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.iter().any(u8::is_ascii_control) && str::from_utf8(name).is_ok()
}

pub fn is_ident_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[derive(Default)]
pub struct Validator {
    /// The approximate number of bytes examined.
    pub work_bytes: usize,
    /// Whether any declaration had a member: a field, value or method.
    pub has_member: bool,
}

impl Validator {
    pub fn validate_value(&mut self, kind: FieldKind, value: Value, depth: usize) -> bool {
        self.work_bytes += 1;
        match (kind, value) {
            (Ident, Value::Bytes(text)) => !text.is_empty() && self.validate_bytes(text, is_ident_byte),
            (Name, Value::Bytes(text)) => self.validate_bytes(text, |byte| is_ident_byte(byte) || byte == b'.'),
            (FieldKind::FileName, Value::Bytes(text)) => {
                self.work_bytes += text.len().min(MAX_NAME_BYTES);
                is_file_name(text)
            }
            (Text | RepeatedInteger, Value::Bytes(_)) | (Varint | RepeatedInteger, Value::Varint(_)) => true,
            (Range(minimum, maximum), Value::Varint(number)) => (minimum..=maximum).contains(&number),
            (Message(shape), Value::Bytes(bytes)) => {
                depth < MAX_DEPTH && self.validate_message(shape, bytes, depth + 1)
            }
            (Options(checked_options), Value::Bytes(bytes)) => self.validate_fields(bytes, |validator, field| {
                find_kind_by_number(checked_options, field.number)
                    .map_or(field.number >= FIRST_UNCHECKED_OPTION, |kind| {
                        validator.validate_value(kind, field.value, depth)
                    })
            }),
            _ => false,
        }
    }

    /// Accepts fields that are not in `shape`, because a later release of protobuf may add them.
    fn validate_message(&mut self, shape: &MessageShape, bytes: &[u8], depth: usize) -> bool {
        let mut present_field_mask = 0;
        let is_valid = self.validate_fields(bytes, |validator, field| {
            present_field_mask |= 1u32.checked_shl(field.number).unwrap_or(0);
            shape.find_field_kind(field.number).is_none_or(|kind| validator.validate_value(kind, field.value, depth))
        });
        self.has_member |=
            is_valid && depth > 1 && shape.required_field_mask != 0 && present_field_mask.count_ones() > 1;
        is_valid && present_field_mask & shape.required_field_mask == shape.required_field_mask
    }

    fn validate_fields(&mut self, bytes: &[u8], mut is_valid: impl FnMut(&mut Self, Field) -> bool) -> bool {
        let mut fields = Fields::new(bytes);
        while let [tag, ..] = *fields.remaining_bytes() {
            // A group has no length prefix, so the search for its end may read all remaining bytes.
            let (is_group, remaining_length) = (tag & 7 == 3, fields.remaining_bytes().len());
            if is_group && remaining_length > MAX_GROUP_SEARCH_BYTES {
                return false;
            }
            self.work_bytes += if is_group { remaining_length } else { 1 };
            if !fields.next().is_some_and(|field| field.is_ok_and(|field| is_valid(self, field))) {
                return false;
            }
        }
        true
    }

    fn validate_bytes(&mut self, text: &[u8], is_valid: impl Fn(u8) -> bool) -> bool {
        let valid_length = text.iter().take_while(|&&byte| is_valid(byte)).count();
        self.work_bytes += valid_length;
        valid_length == text.len()
    }
}
