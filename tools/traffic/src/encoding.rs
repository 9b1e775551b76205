//! The wire encoding of a schema's field types.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use prost_reflect::{DescriptorPool, Kind, MessageDescriptor, MethodDescriptor};
use serde::Serialize;
use wire::{Fields, Value};

/// Returns the method for `path`, which has the form `/package.Service/Method`.
pub fn find_method(pool: &DescriptorPool, path: &str) -> Option<MethodDescriptor> {
    let (service, method) = path.trim_start_matches('/').split_once('/')?;
    pool.get_service_by_name(service)?.methods().find(|candidate| candidate.name() == method)
}

/// A field or an extension, which have separate types in prost-reflect.
pub struct FieldInfo {
    pub number: u32,
    /// For an extension, its full name in brackets.
    pub name: String,
    pub kind: Kind,
    pub is_list: bool,
    pub expected_encoding: ExpectedEncoding,
}

pub fn list_fields(message: &MessageDescriptor) -> impl Iterator<Item = FieldInfo> {
    let build_field_info = |number, name: &str, kind, is_group, is_list| {
        let expected_encoding = ExpectedEncoding::new(&kind, is_group, is_list);
        FieldInfo { number, name: name.to_owned(), kind, is_list, expected_encoding }
    };
    let fields = message.fields().map(move |field| {
        build_field_info(
            field.number(),
            field.name(),
            field.kind(),
            field.is_group(),
            field.is_list() || field.is_map(),
        )
    });
    let extensions = message.extensions();
    fields.chain(extensions.map(move |extension| {
        build_field_info(
            extension.number(),
            extension.json_name(),
            extension.kind(),
            extension.is_group(),
            extension.is_list(),
        )
    }))
}

/// Caches the fields of each message type by number.
#[derive(Default)]
pub struct FieldCache(RefCell<HashMap<String, Rc<HashMap<u32, FieldInfo>>>>);

impl FieldCache {
    pub fn get_fields(&self, descriptor: &MessageDescriptor) -> Rc<HashMap<u32, FieldInfo>> {
        let index_by_number = || Rc::new(list_fields(descriptor).map(|member| (member.number, member)).collect());
        self.0.borrow_mut().entry(descriptor.full_name().to_owned()).or_insert_with(index_by_number).clone()
    }
}

/// Named as in protobuf's encoding guide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WireType {
    Varint,
    I64,
    Len,
    Group,
    I32,
}

impl WireType {
    pub(crate) fn from_value(value: Value<'_>) -> Self {
        match value {
            Value::Varint(_) => Self::Varint,
            Value::Fixed64(_) => Self::I64,
            Value::Bytes(_) => Self::Len,
            Value::Group(_) => Self::Group,
            Value::Fixed32(_) => Self::I32,
        }
    }
}

impl fmt::Display for WireType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The valid wire encodings of a field or an extension.
#[derive(Clone, Copy)]
pub struct ExpectedEncoding {
    pub wire_type: WireType,
    /// A repeated numeric field may be packed or unpacked, regardless of its declaration.
    is_packable: bool,
}

pub enum WireMatch<'a> {
    Single,
    Packed(PackedValues<'a>),
    WrongType,
}

impl ExpectedEncoding {
    fn new(kind: &Kind, is_group: bool, is_list: bool) -> Self {
        let wire_type = match kind {
            Kind::Message(_) if is_group => WireType::Group,
            Kind::Message(_) | Kind::String | Kind::Bytes => WireType::Len,
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => WireType::I64,
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => WireType::I32,
            _ => WireType::Varint,
        };
        Self { wire_type, is_packable: is_list && !matches!(wire_type, WireType::Len | WireType::Group) }
    }

    #[inline]
    pub fn match_wire_type(self, value: Value<'_>) -> WireMatch<'_> {
        match value {
            _ if WireType::from_value(value) == self.wire_type => WireMatch::Single,
            Value::Bytes(payload) if self.is_packable => WireMatch::Packed(PackedValues::new(self.wire_type, payload)),
            _ => WireMatch::WrongType,
        }
    }
}

/// Yields the values of a packed field, then one `None` if the last value is truncated.
pub struct PackedValues<'a> {
    wire_type: WireType,
    remaining: &'a [u8],
}

impl<'a> Iterator for PackedValues<'a> {
    type Item = Option<Value<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.remaining.is_empty() {
            return None;
        }
        let value = match self.wire_type {
            WireType::I64 => self.read_fixed_bytes().map(u64::from_le_bytes).map(Value::Fixed64),
            WireType::I32 => self.read_fixed_bytes().map(u32::from_le_bytes).map(Value::Fixed32),
            _ => wire::read_varint(&mut self.remaining).ok().map(Value::Varint),
        };
        if value.is_none() {
            self.remaining = &[];
        }
        Some(value)
    }
}

impl<'a> PackedValues<'a> {
    pub fn new(wire_type: WireType, payload: &'a [u8]) -> Self {
        Self { wire_type, remaining: payload }
    }

    fn read_fixed_bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.remaining.split_off(..N)?.try_into().ok()
    }
}

/// Returns `payload` if it is printable text. A short message is often valid UTF-8, but contains control characters.
pub fn as_text(payload: &[u8]) -> Option<&str> {
    let text = std::str::from_utf8(payload).ok()?;
    // A newline is also the tag of a first field that holds a string.
    let is_first_field = text.starts_with('\n') && is_message(payload);
    (!is_first_field && !text.contains(|c: char| c.is_control() && !"\n\r\t\x1b".contains(c))).then_some(text)
}

pub fn is_message(payload: &[u8]) -> bool {
    Fields::new(payload).all(|field| field.is_ok())
}
