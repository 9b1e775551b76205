//! Builds files that compile from the declarations of all generators.
//!
//! [`symbols`] merges and nests the declarations, [`layout`] assigns them to files, and [`descriptors`] converts them.

mod defaults;
mod descriptors;
mod layout;
mod names;
mod symbols;

use std::collections::BTreeSet;

use schema::DescriptorFile;

use self::descriptors::DescriptorBuilder;
use self::symbols::SymbolTable;
use crate::declaration::{Declaration, Generator};
use crate::limits::ScriptError;

/// The result of reading a set of scripts. Each entry has the index of its script.
#[derive(Debug, Default)]
pub struct Recovery {
    /// The files have no imports, which the linker adds. The script is that of a file's first declaration.
    pub files: Vec<(usize, DescriptorFile)>,
    pub errors: Vec<(usize, ScriptError)>,
    /// The paths that relative imports of other scripts may refer to. Such a script may re-export a type.
    pub missing_paths: BTreeSet<String>,
}

pub fn build_files(declarations: Vec<(&'static Generator, Declaration)>) -> Recovery {
    let table = SymbolTable::new(declarations);
    let mut recovery = Recovery { errors: table.errors.clone(), ..Recovery::default() };
    let mut builder = DescriptorBuilder::new(&table);
    for layout in layout::plan_files(&table) {
        let script_index = table.symbols[layout.root_indices[0]].declaration.script_index;
        let (proto, reconstruction) = builder.build_file(&layout);
        match DescriptorFile::from_reconstruction(proto, reconstruction) {
            Ok(file) => recovery.files.push((script_index, file)),
            Err(error) => recovery.errors.push((script_index, ScriptError::Descriptor(error))),
        }
    }
    recovery
}
