//! Compares schemas by file hash, because a manifest contains no declarations.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use extract::file_names::MANIFEST_FILE_NAME;
use extract::{Extraction, Manifest, SkippedInput};

use super::change::{Change, ChangeAction, ChangeClass, Hunk, SymbolKind, Verdict};
use super::report::DiffReport;
use super::side::format_skipped_inputs;

pub struct FileHashes {
    /// The hash of each recovered file's original descriptor, by file name.
    hashes: BTreeMap<String, String>,
    is_pruned: bool,
    skipped_inputs: Vec<SkippedInput>,
}

impl FileHashes {
    pub fn from_path(path: &Path) -> Result<Self> {
        let manifest =
            if is_manifest(path) { Some(Manifest::from_file(path)?) } else { extract::read_adjacent_manifest(path)? };
        if let Some(manifest) = manifest {
            let files = manifest.files.into_iter().filter(|file| file.origin.is_recovered());
            return Ok(Self {
                hashes: files.map(|file| (file.name, file.sha256)).collect(),
                is_pruned: !manifest.root_symbols.is_empty(),
                skipped_inputs: manifest.skipped_inputs,
            });
        }
        let extraction = Extraction::from_paths(&[path])?;
        ensure!(!extraction.set.files().is_empty(), extract::Error::NoSchema);
        let files = extraction.set.files().iter().filter(|file| file.origin().is_recovered());
        let hashes =
            files.filter_map(|file| Some((file.name().into(), extraction.find_provenance(file)?.sha256.clone())));
        Ok(Self { hashes: hashes.collect(), is_pruned: false, skipped_inputs: extraction.list_skipped_inputs() })
    }
}

/// Whether `path` is a manifest under any name. Other JSON may be a schema, such as the descriptors of protobuf.js.
pub fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        && path.is_file()
        && (path.ends_with(MANIFEST_FILE_NAME)
            || !matches!(Manifest::from_file(path), Err(extract::Error::InvalidManifest { .. })))
}

pub fn compare_file_hashes(old: &FileHashes, new: &FileHashes, should_compare_all: bool) -> DiffReport {
    // A file that a pruned side lacks may have been removed by pruning.
    let is_absence_significant =
        |side: &FileHashes| should_compare_all || !side.is_pruned || old.is_pruned == new.is_pruned;
    let existing_file_changes = old.hashes.iter().filter_map(|(name, hash)| match new.hashes.get(name) {
        Some(new_hash) => (new_hash != hash).then_some((ChangeAction::Changed, name, ChangeClass::Unknown, "changed")),
        None => is_absence_significant(new).then_some((ChangeAction::Removed, name, ChangeClass::Unknown, "removed")),
    });
    let added_files = new.hashes.keys().filter(|name| is_absence_significant(old) && !old.hashes.contains_key(*name));
    let changes = existing_file_changes
        .chain(added_files.map(|name| (ChangeAction::Added, name, ChangeClass::Additive, "added")));
    let changes =
        changes.map(|(action, name, class, reason)| Change::from_file(action, name, Verdict::new(class, reason)));
    DiffReport {
        hunks: changes.map(|change| Hunk { old: Vec::new(), new: Vec::new(), changes: vec![change] }).collect(),
        compared_kinds: vec![SymbolKind::File; old.hashes.len()],
        notes: [old, new].iter().flat_map(|side| format_skipped_inputs(&side.skipped_inputs)).collect(),
        is_complete: old.skipped_inputs.is_empty() && new.skipped_inputs.is_empty(),
        ..DiffReport::default()
    }
}
