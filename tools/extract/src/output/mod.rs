//! Writes an extraction to the output directory: descriptors, sources, the flat file and the manifest.

mod directory;
mod manifest_builder;
mod options;

use std::mem;
use std::path::Path;

use rayon::prelude::*;
use schema::{DescriptorFile, DescriptorSet, SymbolIndex};

use self::directory::OutputDirectory;
pub use self::directory::check_output_directory;
use self::manifest_builder::{build_file_entry, build_manifest};
pub use self::options::OutputOptions;
use crate::error::Error;
use crate::extraction::Extraction;
use crate::file_names::{self, DESCRIPTORS_FILE_NAME, FLAT_FILE_NAME, MANIFEST_FILE_NAME, VARIANTS_FILE_NAME};
use crate::manifest::{FileEntry, Manifest};

pub fn write_output(
    extraction: &Extraction,
    output_directory: &Path,
    options: OutputOptions,
) -> Result<Manifest, Error> {
    let set = &extraction.set;
    let (directory, index) = rayon::join(|| OutputDirectory::open(output_directory), || set.build_index());
    let directory = directory?;
    let (mut flat_file, files) = rayon::join(
        || schema::flatten_set(&index, options.root_package.as_deref()),
        || write_descriptor_sets(set, &directory).and_then(|()| write_sources(extraction, &index, &directory)),
    );
    let verification = options.should_verify.then(|| schema::verify_sources(&index, &flat_file));
    let flat_source = mem::take(&mut flat_file.source);
    let manifest = build_manifest(extraction, files?, flat_file, verification, options);
    let (manifest_result, flat_file_result) = rayon::join(
        || directory.stage_file(MANIFEST_FILE_NAME, manifest.to_json().as_bytes()),
        || {
            // Serializing the manifest takes longer, so this deallocation runs in parallel with it.
            drop(index);
            directory.stage_file(FLAT_FILE_NAME, flat_source.as_bytes())
        },
    );
    manifest_result.and(flat_file_result)?;
    directory.commit_files(manifest.list_output_files())?;
    Ok(manifest)
}

fn write_descriptor_sets(set: &DescriptorSet, directory: &OutputDirectory) -> Result<(), Error> {
    if !set.variants().is_empty() {
        directory.stage_file(VARIANTS_FILE_NAME, &set.encode_variants())?;
    }
    directory.stage_file(DESCRIPTORS_FILE_NAME, &set.encode_files())
}

fn write_sources(
    extraction: &Extraction,
    index: &SymbolIndex,
    directory: &OutputDirectory,
) -> Result<Vec<FileEntry>, Error> {
    let files = extraction.set.files();
    let names: Vec<_> = files.iter().map(DescriptorFile::name).collect();
    let paths = file_names::assign_source_paths(&names, directory.is_case_insensitive());
    let write_source = |(file, path): (&DescriptorFile, String)| {
        directory.stage_file(&path, schema::print_source(index, file).as_bytes())?;
        Ok(build_file_entry(extraction, file, path))
    };
    files.par_iter().zip(paths).with_max_len(4).map(write_source).collect()
}
