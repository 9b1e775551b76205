//! Decides whether bytes begin with a `FileDescriptorProto`, and exactly where it ends.
//!
//! An embedded descriptor has no terminator, and the text after it often parses as more fields. The carver
//! therefore accepts fields only while they are in ascending order, as generators write them, and have valid values.

mod shape;
pub mod stream;

use wire::{Field, Fields, Value, read_varint};

use self::shape::{FILE, MAX_NAME_BYTES, Validator, is_file_name, is_ident_byte};
use crate::limits::MAX_DESCRIPTOR_BYTES;

/// The tag of `FileDescriptorProto.name`, of `FileDescriptorSet.file`, and of every declaration's name.
pub const FIRST_TAG: u8 = b'\n';

/// The number of bytes that [`is_descriptor_prefix`] needs.
pub const PREFIX_BYTES: usize = MAX_NAME_BYTES + 16;

const PACKAGE: u32 = 2;
const DEPENDENCY: u32 = 3;
const DECLARATIONS: std::ops::RangeInclusive<u32> = 4..=7;
const OPTIONS: u32 = 8;
const SOURCE_CODE_INFO: u32 = 9;
const PUBLIC_DEPENDENCY: u32 = 10;
const WEAK_DEPENDENCY: u32 = 11;
const SYNTAX: u32 = 12;
const EDITION: u32 = 14;
const OPTION_DEPENDENCY: u32 = 15;

const EDITION_2023: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CarveResult<'a> {
    Complete(&'a [u8]),
    /// The named descriptor is truncated inside a declaration.
    Damaged(&'a str),
    NoMatch,
}

/// Consumes the tag and length of a length-delimited field 1 from `input`, and leaves the field's content.
#[inline]
fn read_first_field_length(input: &mut &[u8]) -> Option<usize> {
    *input = input.strip_prefix(&[FIRST_TAG])?;
    read_varint(input).ok()?.try_into().ok()
}

/// Returns the content of a leading field 1, and the bytes after it.
#[inline]
pub fn split_first_field(mut input: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = read_first_field_length(&mut input)?;
    input.split_at_checked(length)
}

/// Whether `bytes` begin with a file name and the tag of a field that may follow it. Cheap enough for every `\n`.
#[inline]
pub fn starts_with_name(bytes: &[u8]) -> bool {
    split_first_field(bytes).is_some_and(|(name, remaining)| match remaining {
        // A message with its first field, or a method with its input type: both are common inside descriptors.
        [0x12, 1..0x80, FIRST_TAG | b'.', ..] => false,
        [0x12 | 0x1a | 0x22 | 0x2a | 0x32 | 0x3a | 0x42 | 0x4a | 0x62, ..] => is_file_name(name),
        _ => false,
    })
}

/// Whether `prefix` begins a `FileDescriptorSet`. No file name begins with a newline, so a descriptor never matches.
pub fn is_descriptor_set(mut prefix: &[u8]) -> bool {
    read_first_field_length(&mut prefix).is_some() && prefix.first() == Some(&FIRST_TAG)
}

/// Whether `prefix`, the first [`PREFIX_BYTES`] bytes of a candidate, begins a descriptor or a descriptor set.
pub fn is_descriptor_prefix(prefix: &[u8]) -> bool {
    let mut entry = prefix;
    starts_with_name(prefix) || read_first_field_length(&mut entry).is_some() && starts_with_name(entry)
}

/// Carves the descriptor at the start of `bytes`, and adds the number of bytes examined to `work_bytes`.
pub fn carve_descriptor<'a>(bytes: &'a [u8], work_bytes: &mut usize) -> CarveResult<'a> {
    let bytes = &bytes[..bytes.len().min(MAX_DESCRIPTOR_BYTES)];
    let Some((mut file, mut remaining)) = ParseState::parse_name(bytes) else { return CarveResult::NoMatch };
    while let Some((field, following)) = split_next_field(remaining)
        && file.allows_next_field(field.number)
        && file.accept_field(field)
    {
        remaining = following;
    }
    *work_bytes += file.validator.work_bytes;
    if file.is_truncated_at(remaining) {
        CarveResult::Damaged(file.name)
    } else if file.is_plausible() {
        CarveResult::Complete(&bytes[..bytes.len() - remaining.len()])
    } else {
        CarveResult::NoMatch
    }
}

/// Whether all of `bytes` is one descriptor. With the end known, fields may come in any order or be extensions.
pub fn is_single_descriptor(bytes: &[u8], work_bytes: &mut usize) -> bool {
    let Some((mut file, mut remaining)) = ParseState::parse_name(bytes) else { return false };
    while let Some((field, following)) = split_next_field(remaining)
        && (field.number > OPTION_DEPENDENCY || file.accept_field(field))
    {
        *work_bytes += 1;
        remaining = following;
    }
    *work_bytes += file.validator.work_bytes;
    remaining.is_empty() && bytes.len() <= MAX_DESCRIPTOR_BYTES && file.is_plausible()
}

/// A file has only varint and length-delimited fields, and both are skipped in constant time.
fn split_next_field(bytes: &[u8]) -> Option<(Field<'_>, &[u8])> {
    if !matches!(bytes.first()? & 7, 0 | 2) {
        return None;
    }
    let mut fields = Fields::new(bytes);
    let field = fields.next()?.ok()?;
    Some((field, fields.remaining_bytes()))
}

/// The parser state for one candidate descriptor.
#[derive(Default)]
struct ParseState<'a> {
    name: &'a str,
    validator: Validator,
    last_field_number: u32,
    import_count: u64,
    /// Whether it has a package or an import.
    has_header: bool,
    has_content: bool,
    /// Unlike `validator.has_member`, excludes the members of a rejected declaration.
    has_member: bool,
    is_editions: bool,
}

impl<'a> ParseState<'a> {
    fn parse_name(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (name, remaining) = split_first_field(bytes).filter(|(name, _)| is_file_name(name))?;
        Some((Self { name: str::from_utf8(name).ok()?, last_field_number: 1, ..Self::default() }, remaining))
    }

    fn is_in_field_order(&self, number: u32) -> bool {
        number > self.last_field_number
            || number == self.last_field_number
                && !matches!(number, PACKAGE | OPTIONS | SOURCE_CODE_INFO | SYNTAX | EDITION)
    }

    fn allows_next_field(&self, number: u32) -> bool {
        self.is_in_field_order(number)
            // The last string of any declaration, followed by the rest of its file, looks like a file without a package.
            && (self.has_header || number <= DEPENDENCY || has_proto_suffix(self.name.as_bytes()))
    }

    fn accept_field(&mut self, Field { number, value }: Field) -> bool {
        self.validator.work_bytes += 1;
        let is_valid = match (number, value) {
            (PUBLIC_DEPENDENCY | WEAK_DEPENDENCY, Value::Varint(index)) => index < self.import_count,
            // A leading dot indicates a method's input type, which has the same field number.
            (PACKAGE, Value::Bytes([b'.', ..])) => false,
            (SYNTAX, Value::Bytes(syntax)) => matches!(syntax, b"proto2" | b"proto3" | b"editions"),
            (EDITION, Value::Varint(edition)) => self.is_editions && edition >= EDITION_2023,
            (OPTION_DEPENDENCY, Value::Bytes(name)) => self.is_editions && is_file_name(name) && has_proto_suffix(name),
            _ => FILE.find_field_kind(number).is_some_and(|kind| self.validator.validate_value(kind, value, 0)),
        };
        if is_valid {
            self.import_count += u64::from(number == DEPENDENCY);
            self.is_editions |= value == Value::Bytes(b"editions") && number == SYNTAX;
            self.has_content |= match (number, value) {
                (PACKAGE, _) => false,
                (DEPENDENCY, Value::Bytes(import)) => has_proto_suffix(import),
                _ if DECLARATIONS.contains(&number) => true,
                // `option java_package = "a.proto"` and the syntax after it are not a file either.
                _ => self.has_header && value != Value::Bytes(b""),
            };
            self.has_member = self.validator.has_member;
            self.has_header |= number <= DEPENDENCY;
            self.last_field_number = number;
        }
        is_valid
    }

    /// A name and a package occur in unrelated data too. A name without `.proto` also requires a declaration member.
    fn is_plausible(&self) -> bool {
        if has_proto_suffix(self.name.as_bytes()) { self.has_content } else { self.has_member }
    }

    /// Whether `remaining`, the rejected bytes, begins like the next declaration of this file.
    fn is_truncated_at(&self, remaining: &[u8]) -> bool {
        let [tag, ref content @ ..] = *remaining else { return false };
        let (number, mut content) = (u32::from(tag >> 3), content);
        (has_proto_suffix(self.name.as_bytes()) || self.validator.has_member)
            && tag & 7 == 2
            && DECLARATIONS.contains(&number)
            && self.is_in_field_order(number)
            && read_varint(&mut content).is_ok()
            && split_first_field(content).is_some_and(|(name, _)| {
                (1..=MAX_NAME_BYTES).contains(&name.len()) && name.iter().all(|&byte| is_ident_byte(byte))
            })
    }
}

fn has_proto_suffix(name: &[u8]) -> bool {
    name.ends_with(b".proto")
}

/// Returns the name of the descriptor at the start of `bytes`, which are known to be damaged.
pub fn identify_damaged_descriptor(bytes: &[u8]) -> CarveResult<'_> {
    match ParseState::parse_name(bytes) {
        Some((file, _)) if has_proto_suffix(file.name.as_bytes()) => CarveResult::Damaged(file.name),
        _ => CarveResult::NoMatch,
    }
}

#[cfg(test)]
mod tests;
