//! One protobuf message as JSON, serialized straight from its bytes, since a JSON tree takes over 100 times their size.
//!
//! Known fields are keyed by their schema names. Unknown or mismatched fields are keyed by `#NUMBER`, as a list of
//! objects whose only key names the value's interpretation.

use prost_reflect::{Kind, MessageDescriptor};
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use wire::{Fields, MAX_DEPTH, Value};

use super::value::{Base64, SingleEntry};
use crate::encoding::{FieldCache, FieldInfo, WireMatch, as_text, is_message};

/// Caches the fields of each message type across frames.
#[derive(Default)]
pub struct MessageRenderer {
    fields: FieldCache,
}

impl MessageRenderer {
    /// Without a `descriptor`, every field is unknown.
    pub fn render_message<'a>(&'a self, descriptor: Option<&'a MessageDescriptor>, bytes: &'a [u8]) -> impl Serialize {
        MessageView { context: RenderContext { renderer: self, depth: 0 }, descriptor, bytes }
    }
}

#[derive(Clone, Copy)]
struct RenderContext<'a> {
    renderer: &'a MessageRenderer,
    depth: usize,
}

impl<'a> RenderContext<'a> {
    fn render_nested_message(self, descriptor: Option<&'a MessageDescriptor>, bytes: &'a [u8]) -> MessageView<'a> {
        MessageView { context: Self { depth: self.depth + 1, ..self }, descriptor, bytes }
    }
}

struct MessageView<'a> {
    context: RenderContext<'a>,
    descriptor: Option<&'a MessageDescriptor>,
    bytes: &'a [u8],
}

/// One occurrence of a field. At 8 bytes, the index of a message is at most four times its size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    /// The field number, with [`UNKNOWN_FLAG`] if the value does not match a known field.
    key: u32,
    offset: u32,
}

const UNKNOWN_FLAG: u32 = 1 << 31;

impl Serialize for MessageView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { context, bytes, .. } = *self;
        if context.depth > MAX_DEPTH {
            return SingleEntry("#too_deep", Base64(bytes)).serialize(serializer);
        }
        let members = self.descriptor.map(|descriptor| context.renderer.fields.get_fields(descriptor));
        let find_member = |key: u32| members.as_ref()?.get(&key);
        let (mut occurrences, mut fields, mut remaining) = (Vec::new(), Fields::new(bytes), bytes);
        while let Some(Ok(field)) = fields.next() {
            let is_known = find_member(field.number).is_some_and(|member| is_valid_value(member, field.value));
            let offset = u32::try_from(bytes.len() - remaining.len()).map_err(S::Error::custom)?;
            occurrences
                .push(Occurrence { key: if is_known { field.number } else { field.number | UNKNOWN_FLAG }, offset });
            remaining = fields.remaining_bytes();
        }
        occurrences.sort_unstable();
        let mut groups: Vec<_> = occurrences.chunk_by(|left, right| left.key == right.key).collect();
        groups.sort_unstable_by_key(|group| group[0].offset);

        let mut map = serializer.serialize_map(None)?;
        for occurrences in groups {
            let (key, member) = (occurrences[0].key, find_member(occurrences[0].key));
            let values = FieldView { context, member, bytes, occurrences };
            match member {
                Some(member) => map.serialize_entry(&member.name, &values)?,
                None => map.serialize_entry(&format!("#{}", key & !UNKNOWN_FLAG), &values)?,
            }
        }
        if !remaining.is_empty() {
            map.serialize_entry("#malformed", &Base64(remaining))?;
        }
        map.end()
    }
}

fn is_valid_value(member: &FieldInfo, value: Value<'_>) -> bool {
    match (member.expected_encoding.match_wire_type(value), &member.kind, value) {
        (WireMatch::Single, Kind::String, Value::Bytes(text)) => str::from_utf8(text).is_ok(),
        (WireMatch::Single, ..) => true,
        (WireMatch::Packed(mut values), ..) => values.all(|value| value.is_some()),
        (WireMatch::WrongType, ..) => false,
    }
}

/// All occurrences of one field in the message `bytes`.
struct FieldView<'a> {
    context: RenderContext<'a>,
    member: Option<&'a FieldInfo>,
    bytes: &'a [u8],
    occurrences: &'a [Occurrence],
}

/// A map is rendered as its list of wire entries. A singular field that occurs more than once also becomes a list.
impl Serialize for FieldView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { context, bytes, occurrences, .. } = *self;
        let read_value =
            |occurrence: &Occurrence| Some(Fields::new(&bytes[occurrence.offset as usize..]).next()?.ok()?.value);
        let values = occurrences.iter().filter_map(read_value);
        let Some(member) = self.member else {
            return serializer.collect_seq(values.map(|value| render_unknown_value(context, value)));
        };
        let values = values.flat_map(|value| {
            let (single_value, packed_values) = match member.expected_encoding.match_wire_type(value) {
                WireMatch::Packed(packed_values) => (None, Some(packed_values)),
                _ => (Some(value), None),
            };
            single_value.into_iter().chain(packed_values.into_iter().flatten().flatten())
        });
        let mut views = values.map(|value| TypedValueView { context, kind: &member.kind, value });
        if member.is_list || occurrences.len() > 1 {
            serializer.collect_seq(views)
        } else {
            views.next().serialize(serializer)
        }
    }
}

struct TypedValueView<'a> {
    context: RenderContext<'a>,
    kind: &'a Kind,
    value: Value<'a>,
}

impl Serialize for TypedValueView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.kind, self.value) {
            (Kind::Message(descriptor), Value::Bytes(bytes) | Value::Group(bytes)) => {
                self.context.render_nested_message(Some(descriptor), bytes).serialize(serializer)
            }
            (Kind::String, Value::Bytes(text)) => String::from_utf8_lossy(text).serialize(serializer),
            (_, Value::Bytes(bytes) | Value::Group(bytes)) => Base64(bytes).serialize(serializer),
            (kind, Value::Varint(bits) | Value::Fixed64(bits)) => render_number(kind, bits).serialize(serializer),
            (kind, Value::Fixed32(bits)) => render_number(kind, bits.into()).serialize(serializer),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum UnknownValueView<'a> {
    Varint(u64),
    I64(u64),
    I32(u32),
    Group(MessageView<'a>),
    Text(&'a str),
    Message(MessageView<'a>),
    Base64(Base64<'a>),
}

fn render_unknown_value<'a>(context: RenderContext<'a>, value: Value<'a>) -> UnknownValueView<'a> {
    match value {
        Value::Varint(number) => UnknownValueView::Varint(number),
        Value::Fixed64(bits) => UnknownValueView::I64(bits),
        Value::Fixed32(bits) => UnknownValueView::I32(bits),
        Value::Group(fields) => UnknownValueView::Group(context.render_nested_message(None, fields)),
        Value::Bytes(bytes) if let Some(text) = as_text(bytes) => UnknownValueView::Text(text),
        Value::Bytes(bytes) if is_message(bytes) => {
            UnknownValueView::Message(context.render_nested_message(None, bytes))
        }
        Value::Bytes(bytes) => UnknownValueView::Base64(Base64(bytes)),
    }
}

fn render_number(kind: &Kind, bits: u64) -> serde_json::Value {
    // JSON has no infinity or NaN.
    let float = |float: f64| if float.is_finite() { float.into() } else { float.to_string().into() };
    match kind {
        Kind::Bool => (bits != 0).into(),
        Kind::Double => float(f64::from_bits(bits)),
        // Converted through its shortest decimal form; otherwise 0.1 would print as 0.10000000149011612.
        Kind::Float => float(f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN)),
        Kind::Int32 | Kind::Sfixed32 => (bits as i32).into(),
        Kind::Int64 | Kind::Sfixed64 => (bits as i64).into(),
        Kind::Sint32 | Kind::Sint64 => ((bits >> 1) as i64 ^ -((bits & 1) as i64)).into(),
        Kind::Enum(values) => values.get_value(bits as i32).map_or((bits as i32).into(), |value| value.name().into()),
        _ => bits.into(),
    }
}
