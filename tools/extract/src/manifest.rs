//! `manifest.json`: the extracted files, their locations and their repairs. The manual describes each key.
//!
//! It contains no timestamp and no absolute path, so the same input produces the same bytes.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use schema::{
    ChangedRpcPath, ExclusionReason, Origin, OverlayReport, Reconstruction, Repair, SymbolMapping, Verification,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::file_names::{
    DESCRIPTORS_FILE_NAME, FLAT_FILE_NAME, MANIFEST_FILE_NAME, VARIANTS_FILE_NAME, is_source_path,
};
use crate::location::{DescriptorLocation, SkippedInput, UndescribedTypes};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub generator: Generator,
    /// The name of the first input.
    pub binary: String,
    pub inputs: Vec<String>,
    /// The name of the flat file.
    pub bundle: String,
    pub descriptor_count: usize,
    pub candidate_count: usize,
    pub duplicate_count: usize,
    pub files_with_source_info: usize,
    pub files_with_comments: usize,
    pub comment_location_count: usize,
    pub missing_dependencies: Vec<String>,
    /// `None` without `--verify`.
    pub bundle_is_compilable_as_one_proto: Option<bool>,
    pub bundle_compilation_guidance: String,
    pub verification: Option<Verification>,
    /// The full names that the set was pruned to; empty if it was not pruned.
    #[serde(rename = "kept")]
    pub root_symbols: Vec<String>,
    pub overlay: Option<OverlayReport>,
    #[serde(rename = "skipped")]
    pub skipped_inputs: Vec<SkippedInput>,
    #[serde(default, rename = "undescribed", skip_serializing_if = "Vec::is_empty")]
    pub undescribed_types: Vec<UndescribedTypes>,
    pub files: Vec<FileEntry>,
    pub variants: Vec<VariantEntry>,
    #[serde(default, rename = "superseded", skip_serializing_if = "Vec::is_empty")]
    pub superseded_files: Vec<VariantEntry>,
    #[serde(rename = "flattened")]
    pub flat_file: FlatFileEntry,
}

/// Distinguishes this manifest from other files named `manifest.json`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Generator {
    Protoextract,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub package: String,
    pub syntax: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    #[serde(rename = "messages")]
    pub message_count: usize,
    #[serde(rename = "enums")]
    pub enum_count: usize,
    #[serde(rename = "services")]
    pub service_count: usize,
    #[serde(rename = "extensions")]
    pub extension_count: usize,
    pub source_info_locations: usize,
    pub locations_with_comments: usize,
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reconstruction: Option<Reconstruction>,
    /// The hash of the original descriptor if it was recovered, otherwise of the written one.
    pub sha256: String,
    #[serde(rename = "found")]
    pub location: Option<DescriptorLocation>,
    pub repairs: Vec<Repair>,
    /// The path of its `.proto` source, relative to the output directory.
    pub source: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct VariantEntry {
    pub name: String,
    pub sha256: String,
    #[serde(rename = "found")]
    pub location: Option<DescriptorLocation>,
    pub reason: ExclusionReason,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FlatFileEntry {
    pub package: String,
    pub syntax: String,
    pub warnings: Vec<String>,
    pub changed_rpc_paths: Vec<ChangedRpcPath>,
    pub symbol_mappings: Vec<SymbolMapping>,
}

impl Manifest {
    /// Reads the manifest at `path`. Rejects a `format_version` above [`FORMAT_VERSION`].
    pub fn from_file(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct VersionHeader {
            format_version: u32,
        }
        let json = fs::read(path).map_err(|source| Error::Input { path: path.to_owned(), source })?;
        check_version(path, parse_json::<VersionHeader>(path, &json)?.format_version)?;
        parse_json(path, &json)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a manifest holds only strings, numbers and lists") + "\n"
    }

    /// Returns the paths of all output files of this run, relative to the output directory.
    pub(crate) fn list_output_files(&self) -> impl Iterator<Item = &str> {
        add_fixed_file_names(self.files.iter().map(|file| &*file.source), !self.variants.is_empty())
    }
}

fn add_fixed_file_names<'a>(
    sources: impl Iterator<Item = &'a str>,
    has_variants: bool,
) -> impl Iterator<Item = &'a str> {
    [MANIFEST_FILE_NAME, DESCRIPTORS_FILE_NAME, FLAT_FILE_NAME]
        .into_iter()
        .chain(has_variants.then_some(VARIANTS_FILE_NAME))
        .chain(sources)
}

/// Lists the files that a previous run wrote to `directory`. Parses only the keys it needs, several times faster.
pub(crate) fn read_previous_output_files(directory: &Path) -> Result<Vec<String>, Error> {
    #[derive(Deserialize)]
    struct PreviousManifest {
        format_version: u32,
        #[serde(rename = "generator")]
        _generator: Generator,
        #[serde(default)]
        files: Vec<SourceEntry>,
        #[serde(default)]
        variants: Vec<serde::de::IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct SourceEntry {
        #[serde(default)]
        source: String,
    }
    let path = directory.join(MANIFEST_FILE_NAME);
    let json = match path.symlink_metadata().and_then(|file| file.is_file().then(|| fs::read(&path)).transpose()) {
        Ok(json) => json.unwrap_or_default(),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(source) => return Err(Error::Input { path, source }),
    };
    let Ok(previous_manifest) = parse_json::<PreviousManifest>(&path, &json) else {
        return Err(Error::OutputConflict(path));
    };
    check_version(&path, previous_manifest.format_version)?;
    let sources = previous_manifest.files.iter().map(|file| &*file.source).filter(|path| is_source_path(path));
    Ok(add_fixed_file_names(sources, !previous_manifest.variants.is_empty()).map(str::to_owned).collect())
}

fn parse_json<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T, Error> {
    serde_json::from_str(cli::strip_byte_order_mark(&String::from_utf8_lossy(json)))
        .map_err(|source| Error::InvalidManifest { path: path.to_owned(), source })
}

fn check_version(path: &Path, version: u32) -> Result<(), Error> {
    if version > FORMAT_VERSION {
        Err(Error::UnsupportedManifestVersion { path: path.to_owned(), version, max_version: FORMAT_VERSION })
    } else {
        Ok(())
    }
}
