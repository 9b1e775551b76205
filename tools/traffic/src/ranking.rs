//! Ranks the message types of a schema by how well they describe one encoded message.

use std::cmp::Reverse;
use std::collections::HashSet;

use prost_reflect::{DescriptorPool, Kind, MessageDescriptor};
use wire::{Fields, MAX_DEPTH, Value};

use crate::encoding::{FieldCache, WireMatch};

/// Every type is tried, so only a sample of the message is read: this many fields, and this prefix of each value.
const MAX_FIELD_COUNT: usize = 500;
const MAX_VALUE_BYTES: usize = 256;

pub struct TypeFit {
    pub descriptor: MessageDescriptor,
    /// The counts cover the sample, at any depth.
    pub known_field_count: usize,
    pub unknown_field_count: usize,
    score: isize,
}

/// Returns the types that declare a field of `message` and contradict none, the best first.
pub fn rank_types(pool: &DescriptorPool, message: &[u8]) -> Vec<TypeFit> {
    let methods = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    let rpc_types: HashSet<_> = methods
        .flat_map(|method| [method.input(), method.output()])
        .map(|input| input.full_name().to_owned())
        .collect();
    let fields = FieldCache::default();
    let score_type = |descriptor: MessageDescriptor| {
        let mut fit =
            TypeFit { descriptor: descriptor.clone(), known_field_count: 0, unknown_field_count: 0, score: 0 };
        score_message(&fields, &descriptor, message, 0, &mut fit)?;
        (fit.known_field_count > 0).then_some(fit)
    };
    let mut fits: Vec<_> =
        pool.all_messages().filter(|descriptor| !descriptor.is_map_entry()).filter_map(score_type).collect();
    fits.sort_by_cached_key(|TypeFit { descriptor, score, .. }| {
        let name = descriptor.full_name();
        (Reverse(*score), !rpc_types.contains(name), descriptor.fields().len(), name.to_owned())
    });
    fits
}

/// Returns `None` if `message` contradicts `descriptor`.
fn score_message(
    fields: &FieldCache,
    descriptor: &MessageDescriptor,
    message: &[u8],
    depth: usize,
    fit: &mut TypeFit,
) -> Option<()> {
    let members = fields.get_fields(descriptor);
    let mut seen_numbers = HashSet::new();
    for field in Fields::new(message) {
        if fit.known_field_count + fit.unknown_field_count >= MAX_FIELD_COUNT || depth >= MAX_DEPTH {
            break;
        }
        let field = field.ok()?;
        let Some(member) = members.get(&field.number) else {
            fit.unknown_field_count += 1;
            fit.score -= 2;
            continue;
        };
        fit.known_field_count += 1;
        // A value that passes a check is better evidence than one that any value would be.
        let points = match (member.expected_encoding.match_wire_type(field.value), &member.kind, field.value) {
            (WireMatch::WrongType, ..) => return None,
            (WireMatch::Packed(values), ..) => {
                values.take(MAX_VALUE_BYTES).all(|value| value.is_some()).then_some(1)?
            }
            (_, Kind::Message(nested), Value::Bytes(bytes) | Value::Group(bytes)) => {
                score_message(fields, nested, bytes, depth + 1, fit).map(|()| 2)?
            }
            (_, Kind::String, Value::Bytes(text)) => is_utf8_prefix(text).then_some(2)?,
            (_, Kind::Bool, Value::Varint(2..)) => -1,
            (_, Kind::Enum(values), Value::Varint(number)) if values.get_value(number as i32).is_none() => -1,
            _ => 1,
        };
        let is_unexpected_repeat = !seen_numbers.insert(field.number) && !member.is_list;
        fit.score += if is_unexpected_repeat { -2 } else { points };
    }
    Some(())
}

fn is_utf8_prefix(text: &[u8]) -> bool {
    match str::from_utf8(&text[..text.len().min(MAX_VALUE_BYTES)]) {
        Ok(_) => true,
        Err(error) => error.error_len().is_none() && text.len() > MAX_VALUE_BYTES,
    }
}
