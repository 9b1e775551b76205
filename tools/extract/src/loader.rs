//! Loads a schema from any form: an extraction, a descriptor set, or any input of the extractor.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::Context;
use prost_reflect::DescriptorPool;
use schema::DescriptorSet;
use wire::{Field, Fields, Value};

use crate::error::Error;
use crate::extraction::Extraction;
use crate::file_names::{DESCRIPTORS_FILE_NAME, MANIFEST_FILE_NAME};
use crate::location::SkippedInput;
use crate::manifest::Manifest;
use crate::source_files::has_source_extension;

/// The tag of a file in a descriptor set, and of the name in a file.
const FILE_TAG: u8 = 0x0a;

pub struct LoadedSchema {
    /// Has at least one file.
    pub set: DescriptorSet,
    /// `Some` if the path is an output directory of protoextract, or the descriptor set in one.
    pub manifest: Option<Manifest>,
    /// The parts of the input that could not be read, now or by the run that wrote the manifest.
    pub skipped_inputs: Vec<SkippedInput>,
}

impl LoadedSchema {
    pub fn from_path(path: &Path) -> Result<Self, Error> {
        let descriptors_path = if path.is_dir() { &path.join(DESCRIPTORS_FILE_NAME) } else { path };
        if let Some(manifest) = read_adjacent_manifest(path)? {
            let bytes =
                fs::read(descriptors_path).map_err(|source| Error::Input { path: descriptors_path.into(), source })?;
            let mut set = DescriptorSet::from_bytes(&bytes)?;
            let entries: HashMap<_, _> = manifest.files.iter().map(|entry| (&*entry.name, entry)).collect();
            set.restore_origins(|name| entries.get(name).map(|entry| (entry.origin, entry.reconstruction.clone())));
            return Ok(Self { set, skipped_inputs: manifest.skipped_inputs.clone(), manifest: Some(manifest) });
        }
        if let Some(set) = load_descriptor_set(path)? {
            return Ok(Self { set, manifest: None, skipped_inputs: Vec::new() });
        }
        let extraction = Extraction::from_paths(&[path])?;
        let skipped_inputs = extraction.list_skipped_inputs();
        if extraction.set.files().is_empty() {
            return Err(skipped_inputs.into_iter().next().map_or(Error::NoSchema, Error::Skipped));
        }
        Ok(Self { set: extraction.set, manifest: None, skipped_inputs })
    }
}

/// Loads the schema of a `--schema` flag, and prints a warning if inputs were skipped.
pub fn load_set(path: &Path) -> anyhow::Result<DescriptorSet> {
    let schema = LoadedSchema::from_path(path).with_context(|| format_load_error(path))?;
    if let Some(first_input) = schema.skipped_inputs.first() {
        let count = cli::format_count(schema.skipped_inputs.len(), "file");
        let warning = format!("warning: the schema lacks {count} that could not be read, such as {first_input}");
        let _ = writeln!(io::stderr(), "{}", cli::escape_control_characters(&warning));
    }
    Ok(schema.set)
}

/// Like [`load_set`], for dynamic messages.
pub fn load_pool(path: &Path) -> anyhow::Result<DescriptorPool> {
    load_set(path)?.build_pool().with_context(|| format_load_error(path))
}

fn format_load_error(path: &Path) -> String {
    format!("cannot load the schema {}", path.display())
}

/// Reads the manifest if `path` is the output directory or the descriptor set of an extraction.
pub fn read_adjacent_manifest(path: &Path) -> Result<Option<Manifest>, Error> {
    let descriptors = if path.is_dir() { &path.join(DESCRIPTORS_FILE_NAME) } else { path };
    let manifest = descriptors.with_file_name(MANIFEST_FILE_NAME);
    if !(descriptors.ends_with(DESCRIPTORS_FILE_NAME) && descriptors.is_file() && manifest.is_file()) {
        return Ok(None);
    }
    match Manifest::from_file(&manifest) {
        Err(Error::InvalidManifest { .. }) => Ok(None),
        read_result => read_result.map(Some),
    }
}

/// Loads `path` as a descriptor set. Unlike a scan, this uses no heuristics, so it keeps files without declarations.
fn load_descriptor_set(path: &Path) -> Result<Option<DescriptorSet>, Error> {
    let read_candidate = || -> io::Result<_> {
        let mut first_byte = [0];
        // A pipe can be read only once, so it is left to the scan.
        let is_candidate = path.is_file()
            && !has_source_extension(path)
            && File::open(path)?.read(&mut first_byte)? == 1
            && first_byte == [FILE_TAG];
        is_candidate.then(|| fs::read(path)).transpose()
    };
    match read_candidate().map_err(|source| Error::Input { path: path.to_owned(), source })? {
        // A scan would find only the files before the truncation.
        Some(bytes) if is_truncated_set(&bytes) => Err(Error::TruncatedSet),
        bytes => Ok(bytes.and_then(|bytes| DescriptorSet::from_bytes(&bytes).ok())),
    }
}

fn is_truncated_set(bytes: &[u8]) -> bool {
    let mut fields = Fields::new(bytes);
    let mut remaining = bytes;
    while let Some(Ok(Field { number: 1, value: Value::Bytes(file) })) = fields.next() {
        if file.first() != Some(&FILE_TAG) {
            return false;
        }
        remaining = fields.remaining_bytes();
    }
    remaining.len() < bytes.len() && remaining.first() == Some(&FILE_TAG) && remaining != b"\n"
}
