//! Reads a descriptor out of bytes that are decoded on demand.

use wire::read_varint;

use super::{
    FIRST_TAG, MAX_NAME_BYTES, OPTION_DEPENDENCY, ParseState, is_descriptor_prefix, read_first_field_length,
    split_next_field,
};
use crate::limits::MAX_DESCRIPTOR_BYTES;

/// Enough for a tag and a length.
const FIELD_HEADER_BYTES: usize = 8;

/// Reads from `source` only as far as the descriptor or descriptor set at its start can extend.
///
/// `source` often continues into the next string of a long list, so decoding all of it each time would be quadratic.
pub fn read_descriptor_bytes(mut source: impl Iterator<Item = u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut fill_buffer = |bytes: &mut Vec<u8>, length: usize| {
        bytes.extend(source.by_ref().take(length.min(MAX_DESCRIPTOR_BYTES).saturating_sub(bytes.len())));
    };
    fill_buffer(&mut bytes, FIELD_HEADER_BYTES);
    let Some(length) = read_first_field_length(&mut &bytes[..]) else { return bytes };
    fill_buffer(&mut bytes, length.min(MAX_NAME_BYTES) + FIELD_HEADER_BYTES);
    if !is_descriptor_prefix(&bytes) {
        return bytes;
    }
    let name_field = bytes.clone();
    // `None` for a descriptor set.
    let mut file = ParseState::parse_name(&name_field).map(|(file, _)| file);
    let mut start = 0;
    while let Some((tag, end)) = find_field_end(&bytes, start) {
        let file = file.as_mut().filter(|_| start > 0);
        let number = u32::from(tag >> 3);
        if !file.as_ref().map_or(tag == FIRST_TAG, |file| {
            (2..=OPTION_DEPENDENCY).contains(&number) && file.allows_next_field(number)
        }) {
            break;
        }
        fill_buffer(&mut bytes, end.saturating_add(FIELD_HEADER_BYTES));
        // A name inside a descriptor is followed by its siblings, which have the tags of a file's fields.
        if let Some(file) = file
            && !split_next_field(&bytes[start..]).is_some_and(|(field, _)| file.accept_field(field))
        {
            break;
        }
        start = end;
    }
    bytes
}

/// Returns the tag and the end offset of the field that begins at `start`.
fn find_field_end(bytes: &[u8], start: usize) -> Option<(u8, usize)> {
    let (&tag, mut remaining) = bytes.get(start..)?.split_first()?;
    let value = usize::try_from(read_varint(&mut remaining).ok()?).ok()?;
    let content_offset = bytes.len() - remaining.len();
    match tag & 7 {
        0 => Some((tag, content_offset)),
        2 => Some((tag, content_offset.checked_add(value)?)),
        _ => None,
    }
}
