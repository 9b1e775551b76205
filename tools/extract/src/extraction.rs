//! Links the descriptors of the inputs into one set, and records the location of each file.

use std::collections::HashSet;
use std::path::Path;

use rayon::iter::Either;
use rayon::prelude::*;
use schema::{DescriptorFile, DescriptorSet};
use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::front_end::{ProgressCallback, RecoveredFile};
use crate::input::Inputs;
use crate::location::{DescriptorLocation, SkippedInput, UndescribedTypes};
use crate::scan::{self, EmbeddedDescriptor};

pub struct Extraction {
    /// Has no files if no descriptor was found; [`crate::diagnosis`] then finds the cause.
    pub set: DescriptorSet,
    /// The names of the inputs.
    pub input_names: Vec<String>,
    /// The number of descriptors found, including duplicates.
    pub candidate_count: usize,
    /// The number of descriptors identical to an earlier one.
    pub duplicate_count: usize,
    /// Descriptors and source files that are truncated, invalid or missing.
    pub damaged_descriptors: Vec<SkippedInput>,
    /// Files and members that could not be read or exceed a limit. The set may lack their descriptors.
    pub unreadable_inputs: Vec<SkippedInput>,
    pub undescribed_types: Vec<UndescribedTypes>,
    provenance: Vec<Provenance>,
}

pub struct Provenance {
    /// The location of the first copy.
    pub location: DescriptorLocation,
    /// The hash of the original descriptor, before any repair, overlay or pruning.
    pub sha256: String,
}

impl Extraction {
    /// Scans the files, directories and archives in `paths`, and links their descriptors. Writes no files.
    pub fn from_paths(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        Ok(Self::new(&Inputs::from_paths(paths, None)?, &|_| {}))
    }

    pub fn new(inputs: &Inputs, progress: ProgressCallback) -> Self {
        let scan::ScanResult {
            descriptors,
            recovered_files,
            mut damaged_descriptors,
            unreadable_inputs,
            undescribed_types,
        } = scan::scan_inputs(inputs, progress);
        let candidate_count = descriptors.len() + recovered_files.len();
        let mut unique_hashes = HashSet::new();
        let hashed_descriptors: Vec<_> =
            descriptors.into_par_iter().map(|descriptor| (compute_sha256(&descriptor.bytes), descriptor)).collect();
        let unique_descriptors: Vec<_> =
            hashed_descriptors.into_iter().filter(|(sha256, _)| unique_hashes.insert(sha256.clone())).collect();
        let unique_files: Vec<_> = recovered_files
            .into_iter()
            .map(|RecoveredFile { file, location }| {
                (Provenance { location, sha256: compute_sha256(file.bytes()) }, file)
            })
            .filter(|(provenance, _)| unique_hashes.insert(provenance.sha256.clone()))
            .collect();
        let duplicate_count = candidate_count - unique_descriptors.len() - unique_files.len();
        let (mut located_files, invalid_descriptors): ((Vec<_>, Vec<_>), Vec<_>) = unique_descriptors
            .into_par_iter()
            .partition_map(|(sha256, descriptor)| parse_descriptor(descriptor, sha256));
        damaged_descriptors.extend(invalid_descriptors);
        located_files.extend(unique_files);
        let (provenance, files) = located_files;
        let set = schema::link_files(files);
        damaged_descriptors.extend(set.find_undeclared_types().into_iter().filter_map(|(file, error)| {
            let input_path = provenance[file.input_index()?].location.input_path.clone();
            Some(SkippedInput { input_path, reason: format!("{error}; an empty placeholder replaces the type") })
        }));
        Self {
            set,
            input_names: inputs.names.clone(),
            candidate_count,
            duplicate_count,
            damaged_descriptors,
            unreadable_inputs,
            undescribed_types,
            provenance,
        }
    }

    /// Returns the unreadable inputs and the damaged descriptors.
    pub fn list_skipped_inputs(&self) -> Vec<SkippedInput> {
        [&self.unreadable_inputs[..], &self.damaged_descriptors].concat()
    }

    /// Returns where `file` was found, or `None` for a supplied file or an overlay file.
    pub fn find_provenance(&self, file: &DescriptorFile) -> Option<&Provenance> {
        self.provenance.get(file.input_index()?)
    }
}

fn parse_descriptor(
    EmbeddedDescriptor { bytes, location }: EmbeddedDescriptor,
    sha256: String,
) -> Either<(Provenance, DescriptorFile), SkippedInput> {
    match DescriptorFile::from_bytes(bytes) {
        Ok(file) => Either::Left((Provenance { location, sha256 }, file)),
        Err(error) => {
            let reason = format!("the descriptor at offset {} is not valid: {error}", location.offset);
            Either::Right(SkippedInput { input_path: location.input_path, reason })
        }
    }
}

pub(crate) fn compute_sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
