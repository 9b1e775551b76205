//! Compiles printed source with protox, a compiler that shares no code with the printer.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use prost_reflect::prost_types::FileDescriptorProto;
use protox::file::{File as Source, FileResolver};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wire::Value;

use crate::lower::inline_groups;
use crate::model::{FileProto, OptionTarget, Type};
use crate::option_values::{OptionEntry, OptionReader, OptionValue};
use crate::print::print_file;
use crate::set::adapt_to_prost_reflect;
use crate::well_known::{self, DESCRIPTOR_FILE_NAME};
use crate::{FlatFile, SymbolIndex};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verification {
    pub compiler: String,
    pub flat_compiles: bool,
    pub files_compile: bool,
    /// protox does not support editions, so these files were checked as their proto2 equivalents.
    pub checked_as_proto2: Vec<String>,
    /// The options that protox cannot compile, although protoc can. They were omitted from the check.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    pub errors: Vec<String>,
}

const FLAT_FILE_NAME: &str = "all-protos.proto";

/// Compiles the source of every file in `index`, and `flat_file` separately.
pub fn verify_sources(index: &SymbolIndex<'_>, flat_file: &FlatFile) -> Verification {
    let editions_files = index.files().iter().filter(|file| file.syntax().is_editions());
    let (files, unchecked): (Vec<_>, Vec<_>) = index.files().par_iter().map(|file| adapt_file(index, file)).unzip();
    let (flat_errors, file_errors) = rayon::join(
        || compile_sources(vec![(FLAT_FILE_NAME.to_owned(), flat_file.source.clone())]),
        || compile_sources(print_sources(index, files)),
    );
    Verification {
        compiler: "protox".into(),
        flat_compiles: flat_errors.is_empty(),
        files_compile: file_errors.is_empty(),
        checked_as_proto2: editions_files.map(|file| file.name.clone()).collect(),
        unchecked: unchecked.into_iter().flatten().collect(),
        errors: [flat_errors, file_errors].concat(),
    }
}

/// Returns the copy of `file` that protox compiles, and a description of each option that the copy omits.
fn adapt_file(index: &SymbolIndex<'_>, file: &FileProto) -> (FileProto, BTreeSet<String>) {
    let (mut copy, mut unchecked_options) = (adapt_to_prost_reflect(index, file), BTreeSet::new());
    let reader = OptionReader::new(index, file);
    copy.for_each_options_mut(|_, target, options| {
        let mut omitted_numbers = BTreeSet::new();
        for entry in reader.read_options(target, options).iter().filter(|entry| has_non_finite_value(entry)) {
            if let OptionEntry::Declared { field, extension: Some(extension), .. } = entry {
                omitted_numbers.insert(field.number as u32);
                unchecked_options.insert(format!("{}: the option ({}) contains inf or nan", file.name, extension.name));
            }
        }
        options.retain_numbers(|number| !omitted_numbers.contains(&number));
    });
    (copy, unchecked_options)
}

fn has_non_finite_value(entry: &OptionEntry<'_>) -> bool {
    let OptionEntry::Declared { field, value, .. } = entry else { return false };
    match (field.field_type(), value) {
        (_, OptionValue::Message(entries)) => entries.iter().any(has_non_finite_value),
        (Type::Float, OptionValue::Scalar(Value::Fixed32(bits))) => !f32::from_bits(*bits).is_finite(),
        (Type::Double, OptionValue::Scalar(Value::Fixed64(bits))) => !f64::from_bits(*bits).is_finite(),
        _ => false,
    }
}

fn print_sources(index: &SymbolIndex<'_>, mut files: Vec<FileProto>) -> Vec<(String, String)> {
    // Options are read against descriptor.proto, imported or not, and protox's own copy lacks the newer ones.
    if index.get_symbol(OptionTarget::File.get_options_type_name()).is_none()
        && index.find_file_index(DESCRIPTOR_FILE_NAME).is_none()
    {
        files.push(well_known::get_descriptor_file().clone());
    }
    files.sort_by_key(|file| file.name != DESCRIPTOR_FILE_NAME);
    inline_groups(&mut files, &mut Vec::new());
    let index = SymbolIndex::new(&files);
    files.par_iter().map(|file| (file.name.clone(), print_file(&index, file))).collect()
}

struct MemoryResolver {
    sources: Arc<HashMap<String, String>>,
    retains_locations: bool,
}

impl FileResolver for MemoryResolver {
    fn open_file(&self, name: &str) -> Result<Source, protox::Error> {
        let file =
            Source::from_source(name, self.sources.get(name).ok_or_else(|| protox::Error::file_not_found(name))?)?;
        if self.retains_locations {
            return Ok(file);
        }
        Ok(Source::from_file_descriptor_proto(FileDescriptorProto { source_code_info: None, ..file.into() }))
    }
}

/// Compiles `sources`, which are in dependency order, and returns the first error, if any.
fn compile_sources(sources: Vec<(String, String)>) -> Vec<String> {
    let names: Vec<_> = sources.iter().map(|(name, _)| name.clone()).collect();
    let sources = Arc::new(sources.into_iter().collect());
    let find_error = |retains_locations| {
        let mut compiler =
            protox::Compiler::with_file_resolver(MemoryResolver { sources: Arc::clone(&sources), retains_locations });
        // Only the `Debug` output includes the file and line.
        names.iter().find_map(|name| compiler.open_file(name).err().map(|error| format!("{error:?}")))
    };
    // Source locations take most of the memory, and only an error needs them.
    Vec::from_iter(find_error(false).and_then(|_| find_error(true)))
}
