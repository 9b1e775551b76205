//! Selects the file that each top-level overlay declaration is merged into.

use foldhash::{HashMap, HashSet};

use super::merge::Merger;
use super::report::{OverlayError, OverlayReport};
use super::source::OverlaySource;
use crate::model::{Declaration, FileProto, Syntax, join_name};
use crate::{DescriptorFile, Origin};

/// The files of the set, and the index of the file that declares each top-level symbol.
pub(super) struct OverlayTargets {
    pub files: Vec<DescriptorFile>,
    symbols: HashMap<String, usize>,
}

impl OverlayTargets {
    pub fn new(files: Vec<DescriptorFile>) -> Self {
        let mut symbols = HashMap::default();
        for (file_index, proto) in files.iter().map(DescriptorFile::proto).enumerate() {
            symbols.extend(proto.iter_top_level().map(|item| (join_name(proto.package(), item.name()), file_index)));
        }
        Self { files, symbols }
    }

    pub fn merge_source(
        &mut self,
        source: &OverlaySource,
        proto: &FileProto,
        report: &mut OverlayReport,
    ) -> Result<(), OverlayError> {
        let target_indexes =
            proto.iter_top_level().map(|item| self.select_target_file(source, item)).collect::<Result<Vec<_>, _>>()?;
        let mut visited_indexes = HashSet::default();
        for &target_index in target_indexes.iter().filter(|&&target_index| visited_indexes.insert(target_index)) {
            let items = proto
                .iter_top_level()
                .zip(&target_indexes)
                .filter(|&(_, &file_index)| file_index == target_index)
                .map(|(item, _)| item);
            let (file, previous_symbol_count) = (&mut self.files[target_index], report.symbols.len());
            let mut merged_proto = file.proto().clone();
            let mut merger =
                Merger { source, syntax: merged_proto.syntax(), is_placeholder_target: file.is_placeholder(), report };
            merged_proto.edit_preserving_comments(|merged_proto| merger.merge_file(merged_proto, items))?;
            if report.symbols.len() > previous_symbol_count {
                *file.proto_mut() = merged_proto;
            }
        }
        Ok(())
    }

    /// Returns the index of the file that declares `item`, or for a new type the file named like the overlay file.
    fn select_target_file(&mut self, source: &OverlaySource, item: Declaration<'_>) -> Result<usize, OverlayError> {
        let (overlay, name) = (&source.proto, join_name(source.proto.package(), item.name()));
        let target_index =
            self.symbols.get(&name).copied().or_else(|| self.files.iter().position(|file| file.name() == overlay.name));
        let target_index = target_index.unwrap_or_else(|| {
            let (name, package, syntax) = (overlay.name.clone(), overlay.package.clone(), overlay.syntax.clone());
            let proto = FileProto { name, package, syntax, options: overlay.options.clone(), ..FileProto::default() };
            self.files.push(DescriptorFile::new(proto, Origin::Overlay));
            self.files.len() - 1
        });
        let file = &mut self.files[target_index];
        if file.is_placeholder() && file.proto().iter_top_level().next().is_none() {
            *file =
                DescriptorFile::new(FileProto { name: overlay.name.clone(), ..FileProto::default() }, Origin::Overlay);
            (file.proto_mut().package, file.proto_mut().syntax) = (overlay.package.clone(), overlay.syntax.clone());
        }
        let target = file.proto();
        if target.package() != overlay.package() {
            return Err(source.build_error(
                &name,
                format!("{} has the package {:?} in the extraction", target.name, target.package()),
            ));
        }
        // Overlays cannot use editions; proto3 is the closest syntax.
        let expected_syntax = if target.syntax().is_editions() { Syntax::Proto3 } else { target.syntax() };
        if overlay.syntax() != expected_syntax {
            let reason = format!(
                "{name} is merged into {}, so this file needs `syntax = \"{}\"`",
                target.name,
                expected_syntax.name()
            );
            return Err(source.build_error(&name, reason));
        }
        self.symbols.insert(name, target_index);
        Ok(target_index)
    }
}
