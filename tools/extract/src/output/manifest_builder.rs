//! Builds the manifest of an extraction.

use schema::model::Declaration;
use schema::{DescriptorFile, FlatFile, Variant, Verification};

use super::options::OutputOptions;
use crate::extraction::{Extraction, compute_sha256};
use crate::file_names::FLAT_FILE_NAME;
use crate::location::DescriptorLocation;
use crate::manifest::{self, FileEntry, FlatFileEntry, Generator, Manifest, VariantEntry};

const COMPILATION_GUIDANCE: &str = "Compile all-protos.proto by itself: it imports nothing. Its messages have the \
    original wire format, but the paths in flattened.changed_rpc_paths are wrong; generate clients from \
    descriptors.pb or protos/.";

fn get_hash_and_location(extraction: &Extraction, file: &DescriptorFile) -> (String, Option<DescriptorLocation>) {
    match extraction.find_provenance(file) {
        Some(provenance) => (provenance.sha256.clone(), Some(provenance.location.clone())),
        None => (compute_sha256(file.bytes()), None),
    }
}

pub fn build_file_entry(extraction: &Extraction, file: &DescriptorFile, source: String) -> FileEntry {
    let proto = file.proto();
    let declarations = proto.list_declarations();
    let count_declarations = |is_counted: fn(&&Declaration) -> bool| declarations.iter().filter(is_counted).count();
    let (source_info_locations, locations_with_comments) = file.count_comments();
    let (sha256, location) = get_hash_and_location(extraction, file);
    FileEntry {
        name: proto.name.clone(),
        package: proto.package.clone().unwrap_or_default(),
        syntax: proto.syntax().name().to_owned(),
        dependencies: proto.dependency.clone(),
        message_count: count_declarations(|declaration| matches!(declaration, Declaration::Message(_))),
        enum_count: count_declarations(|declaration| matches!(declaration, Declaration::Enum(_))),
        service_count: count_declarations(|declaration| matches!(declaration, Declaration::Service(_))),
        extension_count: count_declarations(|declaration| matches!(declaration, Declaration::Extension(_))),
        source_info_locations,
        locations_with_comments,
        origin: file.origin(),
        reconstruction: file.reconstruction().cloned(),
        sha256,
        location,
        repairs: file.repairs().to_vec(),
        source,
    }
}

fn build_variant_entry(extraction: &Extraction, Variant { file, reason }: &Variant) -> VariantEntry {
    let (sha256, location) = get_hash_and_location(extraction, file);
    VariantEntry { name: file.name().to_owned(), sha256, location, reason: reason.clone() }
}

pub fn build_manifest(
    extraction: &Extraction,
    files: Vec<FileEntry>,
    flat_file: FlatFile,
    verification: Option<Verification>,
    options: OutputOptions,
) -> Manifest {
    let set = &extraction.set;
    Manifest {
        format_version: manifest::FORMAT_VERSION,
        generator: Generator::Protoextract,
        binary: extraction.input_names.first().cloned().unwrap_or_default(),
        inputs: extraction.input_names.clone(),
        bundle: FLAT_FILE_NAME.to_owned(),
        descriptor_count: files.len(),
        candidate_count: extraction.candidate_count,
        duplicate_count: extraction.duplicate_count,
        files_with_source_info: files.iter().filter(|file| file.source_info_locations > 0).count(),
        files_with_comments: files.iter().filter(|file| file.locations_with_comments > 0).count(),
        comment_location_count: files.iter().map(|file| file.locations_with_comments).sum(),
        missing_dependencies: set.missing_imports().to_vec(),
        bundle_is_compilable_as_one_proto: verification.as_ref().map(|verification| verification.flat_compiles),
        bundle_compilation_guidance: COMPILATION_GUIDANCE.to_owned(),
        verification,
        root_symbols: options.root_symbols,
        overlay: options.overlay,
        skipped_inputs: extraction.list_skipped_inputs(),
        undescribed_types: extraction.undescribed_types.clone(),
        files,
        variants: set.variants().iter().map(|variant| build_variant_entry(extraction, variant)).collect(),
        superseded_files: set.superseded_files().iter().map(|file| build_variant_entry(extraction, file)).collect(),
        flat_file: FlatFileEntry {
            package: flat_file.package,
            syntax: "proto2".to_owned(),
            warnings: flat_file.warnings,
            changed_rpc_paths: flat_file.changed_rpc_paths,
            symbol_mappings: flat_file.symbol_mappings,
        },
    }
}
