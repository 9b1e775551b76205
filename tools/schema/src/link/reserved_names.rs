//! Assigns each file name and top-level symbol to one file.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::file_names::{FileNameAllocator, get_base_name};
use super::rank::Exactness;
use crate::index::iter_scopes;
use crate::model::{Declaration, FileProto, get_parent_scope, get_short_name, join_name};
use crate::{DescriptorFile, ExclusionReason, Origin, Repair};

/// The outcome for one file.
#[derive(Default)]
pub(super) struct Reservation {
    /// `Some` if the file is not selected.
    pub exclusion_reason: Option<ExclusionReason>,
    pub new_name: Option<String>,
    /// The short names of the top-level declarations that more exact files define, by the name of that file.
    pub superseded_names: BTreeMap<String, Vec<String>>,
}

/// A name and the package that it is in.
type QualifiedName<'a> = (&'a str, &'a str);

struct SelectedFile {
    name: String,
    exactness: Exactness,
    is_supplied: bool,
}

/// The file names and top-level symbols that are in use. The maps' values are indexes into `selected_files`.
#[derive(Default)]
pub(super) struct ReservedNames<'a> {
    selected_files: Vec<SelectedFile>,
    file_names: HashMap<String, usize>,
    symbols: HashMap<QualifiedName<'a>, usize>,
    packages: HashMap<QualifiedName<'a>, usize>,
    /// The names of all candidates, which a derived name avoids.
    candidate_names: HashSet<&'a str>,
    derived_names: FileNameAllocator,
}

fn iter_declared_names<'a>(file: &'a FileProto, item: Declaration<'a>) -> impl Iterator<Item = QualifiedName<'a>> {
    item.iter_sibling_names().map(|name| (file.package(), name))
}

fn iter_package_names(file: &FileProto) -> impl Iterator<Item = QualifiedName<'_>> {
    iter_scopes(file.package()).map(|package| (get_parent_scope(package), get_short_name(package)))
}

impl<'a> ReservedNames<'a> {
    pub fn new(candidates: impl Iterator<Item = &'a DescriptorFile>) -> Self {
        Self { candidate_names: candidates.map(DescriptorFile::name).collect(), ..Self::default() }
    }

    pub fn contains_file(&self, name: &str) -> bool {
        self.file_names.contains_key(name)
    }

    /// Reserves the name and the symbols of `file`, unless an earlier file has them.
    pub fn reserve_file(&mut self, file: &'a DescriptorFile, exactness: Exactness) -> Reservation {
        let (proto, is_supplied) = (file.proto(), file.input_index.is_none());
        let name_holder = self.file_names.get(file.name()).map(|&file_index| &self.selected_files[file_index]);
        let is_superseded_by = |other_file: &SelectedFile| {
            !is_supplied
                && (other_file.exactness > exactness || other_file.is_supplied && exactness < Exactness::Embedded)
        };
        let exclude_file = |reason| Reservation { exclusion_reason: Some(reason), ..Reservation::default() };
        let report_conflict = |(package, name): QualifiedName<'_>, defining_file: &SelectedFile| {
            exclude_file(match name_holder {
                Some(_) => ExclusionReason::SameName,
                None => {
                    ExclusionReason::Redefines { symbol: join_name(package, name), file: defining_file.name.clone() }
                }
            })
        };
        if let Some((name, defining_file)) = self.find_package_conflict(proto) {
            return report_conflict(name, defining_file);
        }
        let (mut reservation, mut unique_declarations) = (Reservation::default(), Vec::new());
        for item in proto.iter_top_level() {
            match self.find_symbol_conflict(proto, item) {
                Some((_, defining_file)) if is_superseded_by(defining_file) => {
                    reservation
                        .superseded_names
                        .entry(defining_file.name.clone())
                        .or_default()
                        .push(item.name().into());
                }
                Some((name, defining_file)) => return report_conflict(name, defining_file),
                None => unique_declarations.push(item),
            }
        }
        let superseding_name_holder = name_holder.filter(|holder| is_superseded_by(holder)).map(|holder| &holder.name);
        if unique_declarations.is_empty()
            && let Some(name) = superseding_name_holder.or(reservation.superseded_names.keys().next())
        {
            reservation.exclusion_reason = Some(ExclusionReason::Superseded { file: name.clone() });
            return reservation;
        }
        if name_holder.is_some() {
            if is_supplied || unique_declarations.is_empty() {
                return exclude_file(ExclusionReason::SameName);
            }
            reservation.new_name = Some(self.derive_file_name(proto));
        }
        let name = reservation.new_name.as_ref().unwrap_or(&proto.name).clone();
        self.add_file(SelectedFile { name, exactness, is_supplied }, proto, &unique_declarations);
        reservation
    }

    /// Builds a file, with a new name, from the declarations that only `variant` has. A selected file may need them.
    pub fn build_variant_subset(&mut self, variant: &'a FileProto) -> Option<DescriptorFile> {
        let unique_declarations: Vec<_> =
            variant.iter_top_level().filter(|&item| self.find_symbol_conflict(variant, item).is_none()).collect();
        if unique_declarations.is_empty() || self.find_package_conflict(variant).is_some() {
            return None;
        }
        let name = self.derive_file_name(variant);
        let mut file = DescriptorFile::new(FileProto { name: name.clone(), ..variant.clone() }, Origin::Supplied);
        let unique_names: HashSet<_> = unique_declarations.iter().map(|item| item.name()).collect();
        file.remove_declarations(|proto| proto.retain_top_level(|name| unique_names.contains(name)));
        file.repairs.push(Repair::VariantSubset { variant: variant.name.clone() });
        let subset = SelectedFile { name, exactness: Exactness::Placeholder, is_supplied: true };
        self.add_file(subset, variant, &unique_declarations);
        Some(file)
    }

    fn find_package_conflict(&self, file: &'a FileProto) -> Option<(QualifiedName<'a>, &SelectedFile)> {
        iter_package_names(file).find_map(|name| Some((name, &self.selected_files[*self.symbols.get(&name)?])))
    }

    fn find_symbol_conflict(
        &self,
        file: &'a FileProto,
        item: Declaration<'a>,
    ) -> Option<(QualifiedName<'a>, &SelectedFile)> {
        iter_declared_names(file, item).find_map(|name| {
            Some((name, &self.selected_files[*self.symbols.get(&name).or_else(|| self.packages.get(&name))?]))
        })
    }

    fn add_file(&mut self, file: SelectedFile, proto: &'a FileProto, items: &[Declaration<'a>]) {
        let file_index = self.selected_files.len();
        self.file_names.insert(file.name.clone(), file_index);
        self.selected_files.push(file);
        self.symbols
            .extend(items.iter().flat_map(|&item| iter_declared_names(proto, item)).map(|name| (name, file_index)));
        iter_package_names(proto).for_each(|name| _ = self.packages.entry(name).or_insert(file_index));
    }

    /// Returns an unused name in the directory of the file's package.
    fn derive_file_name(&mut self, file: &FileProto) -> String {
        let path = format!("{}/{}", file.package().replace('.', "/"), get_base_name(&file.name));
        let is_used = |name: &str| self.file_names.contains_key(name) || self.candidate_names.contains(name);
        self.derived_names.allocate_name(path.trim_start_matches('/').to_owned(), is_used)
    }
}
