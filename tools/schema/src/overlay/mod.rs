//! Merges additional declarations, written as `.proto` source, into an extracted descriptor set.
//!
//! An overlay redeclares a type with only its additions, so its files are parsed but never compiled.

mod merge;
mod report;
mod source;
mod targets;

use foldhash::HashMap;

pub use self::report::{OverlayError, OverlayReport};
pub use self::source::Overlay;
use self::source::OverlaySource;
use self::targets::OverlayTargets;
use crate::model::{Declaration, ExpectedSymbolKind, FileProto, join_name};
use crate::{DescriptorFile, DescriptorSet, Origin, Repair, SymbolIndex, link, well_known};

impl DescriptorSet {
    /// Merges `overlay` by full name and number. On an error nothing changes.
    pub fn apply_overlay(&mut self, overlay: &Overlay) -> Result<OverlayReport, OverlayError> {
        let mut files = self.files.clone();
        let index = self.build_index();
        let is_conflict_free = |file: &&DescriptorFile| {
            let is_declared =
                |item: Declaration<'_>| index.get_symbol(&join_name(file.proto().package(), item.name())).is_some();
            index.find_file_index(file.name()).is_none() && !file.proto().iter_top_level().any(is_declared)
        };
        files.extend(well_known::get_files().iter().filter(is_conflict_free).cloned());

        let additions = resolve_type_names(&files, overlay)?;
        let mut targets = OverlayTargets::new(files);
        let mut report = OverlayReport::default();
        for (source, proto) in overlay.sources.iter().zip(&additions) {
            targets.merge_source(source, proto, &mut report)?;
        }
        *self = self.relink_files(targets.files)?;
        report.symbols.sort_unstable();
        report.redundant.sort_unstable();
        Ok(report)
    }

    /// Links `files` to add imports. Any other repair or new compile error is reported as an overlay error.
    fn relink_files(&self, files: Vec<DescriptorFile>) -> Result<Self, OverlayError> {
        let repair_counts: HashMap<_, _> = self.files.iter().map(|file| (file.name(), file.repairs.len())).collect();
        let mut set = link::link_selected_files(files, self.excluded_files.clone());
        set.missing_imports.clone_from(&self.missing_imports);
        for file in set.files.iter_mut().rev() {
            let name = file.name().to_owned();
            let mut new_repairs = file.repairs.iter().skip(repair_counts.get(&*name).copied().unwrap_or_default());
            if let Some(repair) = new_repairs.find(|repair| !matches!(repair, Repair::ImportsAdded { .. })) {
                return Err(OverlayError::Invalid(match repair {
                    Repair::TypeReplaced { from, .. } => {
                        format!(
                            "{name} cannot use {from}: its file would import this one, or it is a proto2 enum in proto3"
                        )
                    }
                    Repair::ImportDropped { import } => {
                        format!("with the overlay, {name} and {import} would import each other")
                    }
                    other_repair => format!("with the overlay, {name} would need a repair: {other_repair}"),
                }));
            }
            if file.origin == Origin::Overlay {
                file.repairs.clear();
            }
        }
        match set.build_pool() {
            Err(error) if self.build_pool().is_ok() => {
                Err(OverlayError::Invalid(format!("the overlay does not compile: {error}")))
            }
            _ => Ok(set),
        }
    }
}

/// Returns the overlay's files with absolute type names. They may reference any type without importing it.
fn resolve_type_names(files: &[DescriptorFile], overlay: &Overlay) -> Result<Vec<FileProto>, OverlayError> {
    let index = SymbolIndex::new(
        files.iter().map(DescriptorFile::proto).chain(overlay.sources.iter().map(|source| &source.proto)),
    );
    let resolve_file = |source: &OverlaySource| {
        let (mut proto, mut unknown_name) = (source.proto.clone(), None);
        proto.for_each_reference_mut(|scope, name, expected_kind| {
            let Some(full_name) =
                index.resolve_name(scope, name, |symbol| expected_kind.accepts_declaration(symbol.item))
            else {
                unknown_name.get_or_insert_with(|| name.clone());
                return;
            };
            if *expected_kind == ExpectedSymbolKind::MessageOrEnum {
                *expected_kind = if index.find_enum(&full_name).is_some() {
                    ExpectedSymbolKind::Enum
                } else {
                    ExpectedSymbolKind::Message
                };
            }
            *name = format!(".{full_name}");
        });
        unknown_name.map_or(Ok(proto), |name| Err(source.build_unknown_type_error(&name)))
    };
    overlay.sources.iter().map(resolve_file).collect()
}
