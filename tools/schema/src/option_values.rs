//! Reads encoded options against the declarations in an index.

use foldhash::HashSet;
use wire::{Fields, Value as Wire};

use crate::index::{Extension, Symbol, SymbolIndex};
use crate::model::{Declaration, EncodedOptions, Field, FileProto, OptionTarget, Type, codec, tag};
use crate::well_known;

/// Option values nested deeper than this remain undecoded.
const MAX_DEPTH: usize = 32;

/// One value of an option, or of a field inside an option. A repeated field has an entry for each value.
pub(crate) enum OptionEntry<'a> {
    Declared {
        field: &'a Field,
        extension: Option<&'a Extension<'a>>,
        value: OptionValue<'a>,
    },
    /// The field number is undeclared, or the declared type does not match the wire type.
    Undeclared(wire::Field<'a>),
}

pub(crate) enum OptionValue<'a> {
    Scalar(Wire<'a>),
    Enum(&'a str),
    Message(Vec<OptionEntry<'a>>),
}

/// Reads the options of one file.
pub(crate) struct OptionReader<'a> {
    pub index: &'a SymbolIndex<'a>,
    /// The indexes of the files whose extensions are visible from this file.
    pub visible_files: HashSet<usize>,
    /// Whether to also search the extensions of other files. The linker does so to find a missing import.
    pub searches_all_files: bool,
}

impl<'a> OptionReader<'a> {
    /// Creates a reader for `file`, which must be linked.
    pub fn new(index: &'a SymbolIndex<'a>, file: &FileProto) -> Self {
        Self { index, visible_files: index.find_visible_files(file), searches_all_files: false }
    }

    /// Decodes `options` into entries, sorted by field number.
    pub fn read_options(&self, target: OptionTarget, options: &'a EncodedOptions) -> Vec<OptionEntry<'a>> {
        if options.is_empty() {
            return Vec::new();
        }
        self.read_message(target.get_options_type_name(), options.iter_fields().collect(), 0)
    }

    /// Calls `visit` for every extension that `options` uses, including those in nested values.
    pub fn for_each_extension(
        &self,
        target: OptionTarget,
        options: &'a EncodedOptions,
        visit: &mut impl FnMut(&'a Extension<'a>),
    ) {
        if options
            .iter_fields()
            .any(|field| field.number >= FIRST_EXTENSION_NUMBER || field.number == target.get_features_number())
        {
            for_each_entry_extension(&self.read_options(target, options), visit);
        }
    }

    /// Looks up a type that option values use. Like protoc, falls back to the well-known files.
    fn find_option_type(&self, name: &str) -> Option<&'a Symbol<'a>> {
        self.index.get_symbol(name).or_else(|| well_known::get_index().get_symbol(name))
    }

    fn read_message(&self, type_name: &str, mut fields: Vec<wire::Field<'a>>, depth: usize) -> Vec<OptionEntry<'a>> {
        let symbol = self.find_option_type(type_name);
        if symbol.is_some_and(|symbol| matches!(symbol.item, Declaration::Message(message) if message.is_message_set()))
        {
            fields.iter_mut().for_each(|field| *field = unwrap_message_set_item(field.value).unwrap_or(*field));
        }
        fields.sort_by_key(|field| field.number);
        let mut entries = Vec::with_capacity(fields.len());
        for records in fields.chunk_by(|left, right| left.number == right.number) {
            let declaration = self.find_declaration(type_name, symbol, records[0], depth);
            match declaration
                .and_then(|(field, extension)| Some((field, extension, self.read_values(field, records, depth)?)))
            {
                Some((field, extension, values)) => {
                    entries.extend(values.into_iter().map(|value| OptionEntry::Declared { field, extension, value }));
                }
                None => entries.extend(records.iter().copied().map(OptionEntry::Undeclared)),
            }
        }
        entries
    }

    fn find_declaration(
        &self,
        type_name: &str,
        symbol: Option<&Symbol<'a>>,
        record: wire::Field<'a>,
        depth: usize,
    ) -> Option<(&'a Field, Option<&'a Extension<'a>>)> {
        if depth == 0 && record.number == tag::UNINTERPRETED {
            return None;
        }
        if let Some(field) = symbol.and_then(|symbol| symbol.find_field(record.number as i32)) {
            return Some((field, None));
        }
        let extensions =
            self.index.find_extensions(type_name, record.number as i32).iter().take(MAX_CANDIDATE_EXTENSION_COUNT);
        let mut compatible_extensions =
            extensions.filter(|extension| is_wire_compatible(extension.field, record.value));
        let visible_extension =
            compatible_extensions.clone().find(|extension| self.visible_files.contains(&extension.file_index));
        let extension =
            visible_extension.or_else(|| compatible_extensions.next().filter(|_| self.searches_all_files))?;
        Some((extension.field, Some(extension)))
    }

    fn read_values(&self, field: &'a Field, records: &[wire::Field<'a>], depth: usize) -> Option<Vec<OptionValue<'a>>> {
        if depth >= MAX_DEPTH || !records.iter().all(|record| is_wire_compatible(field, record.value)) {
            return None;
        }
        if field.field_type().is_message() {
            // The records of a singular message merge; protoc writes one for each `option (a).b = ...`.
            let records_per_value = if field.is_repeated() { 1 } else { records.len() };
            return records
                .chunks(records_per_value)
                .map(|parts| self.read_merged_message(field, parts, depth))
                .collect();
        }
        let records = if field.is_repeated() { records } else { &records[records.len() - 1..] };
        let mut scalars = Vec::new();
        records.iter().try_for_each(|record| unpack_values(field.field_type(), record.value, &mut scalars))?;
        scalars.into_iter().map(|value| self.read_scalar(field, value)).collect()
    }

    fn read_merged_message(&self, field: &Field, parts: &[wire::Field<'a>], depth: usize) -> Option<OptionValue<'a>> {
        let fields = parts.iter().flat_map(|part| match part.value {
            Wire::Bytes(bytes) | Wire::Group(bytes) => Fields::new(bytes),
            _ => Fields::new(&[]),
        });
        Some(OptionValue::Message(self.read_message(
            field.type_name(),
            fields.collect::<Result<_, _>>().ok()?,
            depth + 1,
        )))
    }

    fn read_scalar(&self, field: &Field, value: Wire<'a>) -> Option<OptionValue<'a>> {
        match (field.field_type(), value) {
            (Type::Enum, Wire::Varint(number)) => {
                self.find_option_type(field.type_name())?.find_value_name(number as i32).map(OptionValue::Enum)
            }
            _ => Some(OptionValue::Scalar(value)),
        }
    }
}

const FIRST_EXTENSION_NUMBER: u32 = 990;

/// The number of same-numbered extensions to compare. The limit prevents quadratic time on crafted input.
const MAX_CANDIDATE_EXTENSION_COUNT: usize = 256;

fn for_each_entry_extension<'a>(entries: &[OptionEntry<'a>], visit: &mut impl FnMut(&'a Extension<'a>)) {
    for entry in entries {
        if let OptionEntry::Declared { extension, value, .. } = entry {
            extension.iter().for_each(|extension| visit(extension));
            if let OptionValue::Message(nested_entries) = value {
                for_each_entry_extension(nested_entries, visit);
            }
        }
    }
}

/// Unwraps a MessageSet item: a group that contains the extension's number and its message.
fn unwrap_message_set_item(item: Wire<'_>) -> Option<wire::Field<'_>> {
    let Wire::Group(fields) = item else { return None };
    let find_value = |number| Some(Fields::new(fields).flatten().find(|field| field.number == number)?.value);
    Some(wire::Field { number: codec::expect_varint(find_value(2)?).ok()?.try_into().ok()?, value: find_value(3)? })
}

fn is_wire_compatible(field: &Field, value: Wire<'_>) -> bool {
    match value {
        Wire::Bytes(_) if field.is_repeated() && field.field_type().is_packable() => true,
        // In editions a delimited field has the type `message`.
        Wire::Group(_) => field.field_type().is_message(),
        _ => field.field_type().wire_type() == value.wire_type(),
    }
}

fn unpack_values<'a>(field_type: Type, value: Wire<'a>, output: &mut Vec<Wire<'a>>) -> Option<()> {
    match value {
        Wire::Bytes(mut packed_bytes) if field_type.is_packable() => {
            while !packed_bytes.is_empty() {
                output.push(match field_type.wire_type() {
                    0 => Wire::Varint(wire::read_varint(&mut packed_bytes).ok()?),
                    1 => Wire::Fixed64(u64::from_le_bytes(packed_bytes.split_off(..8)?.try_into().ok()?)),
                    _ => Wire::Fixed32(u32::from_le_bytes(packed_bytes.split_off(..4)?.try_into().ok()?)),
                });
            }
        }
        _ => output.push(value),
    }
    Some(())
}
