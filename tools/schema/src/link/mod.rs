//! Links input files into a set that compilers accept, with as few changes as possible.
//!
//! 1. [`selection`] selects one file per name and symbol by [`rank`], and adds well-known files and variant subsets.
//! 2. [`dialect`] translates constructs that public compilers reject, and [`qualify`] makes type names absolute.
//!    [`source_options`] then encodes the custom options of source files.
//! 3. [`graph`] computes the dependencies of each file and an acyclic order.
//! 4. [`plan`] determines each file's imports and requests [`placeholders`] for missing types.
//! 5. [`skew`], [`modernise`] and [`lite`] repair errors caused by version differences between files and compilers.

mod aliases;
mod dialect;
mod file_names;
mod graph;
mod lite;
mod modernise;
mod placeholders;
mod plan;
mod qualify;
mod rank;
mod reserved_names;
mod selection;
mod skew;
mod source_options;

use rayon::prelude::*;

use self::graph::DependencyGraph;
pub(crate) use self::modernise::allow_conflicting_values;
use self::selection::FileSelection;
use crate::file::parse_set;
use crate::{DescriptorFile, DescriptorSet, Origin, ParseError, Repair, SymbolIndex, Variant};

impl DescriptorSet {
    /// Reads and links a `FileDescriptorSet`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ParseError> {
        let files = parse_set(bytes)?;
        if files.is_empty() {
            return Err(ParseError::Invalid("not a descriptor set: it contains no files".into()));
        }
        Ok(link_files(files))
    }
}

/// Links `input_files`. This cannot fail: files are repaired, supplied or excluded, and each change is recorded.
///
/// The result is independent of the input order, except that the first of two equally ranked files is selected.
pub fn link_files(mut input_files: Vec<DescriptorFile>) -> DescriptorSet {
    input_files.iter_mut().enumerate().for_each(|(file_index, file)| file.input_index = Some(file_index));
    let FileSelection { mut files, excluded_files } = selection::select_files(input_files);
    files.par_iter_mut().for_each(|file| file.apply_repairs(dialect::translate_dialect));
    qualify::qualify_type_names(&mut files);
    source_options::encode_source_options(&mut files);
    link_selected_files(files, excluded_files)
}

/// Links files whose names and symbols are distinct and whose type names are absolute.
pub(crate) fn link_selected_files(mut files: Vec<DescriptorFile>, excluded_files: Vec<Variant>) -> DescriptorSet {
    files.sort_by(|left, right| left.name().cmp(right.name()));

    let index = SymbolIndex::new(files.iter().map(DescriptorFile::proto));
    // A supplied file is retained only if another file needs it or if it replaced declarations of the input.
    let repairs =
        files.iter().chain(excluded_files.iter().map(|variant| &variant.file)).flat_map(DescriptorFile::repairs);
    let replacement_names: foldhash::HashSet<_> = repairs
        .filter_map(|repair| if let Repair::SymbolsSuperseded { file, .. } = repair { Some(&**file) } else { None })
        .chain(excluded_files.iter().map(Variant::get_conflicting_file_name))
        .collect();
    let roots = (0..files.len()).filter(|&file_index| {
        files[file_index].origin != Origin::Supplied || replacement_names.contains(files[file_index].name())
    });
    let graph = DependencyGraph::new(&index, &excluded_files, roots);
    let (plans, placeholders) = plan::plan_repairs(&index, &graph);
    let (mut linked_files, missing_imports) = placeholders.into_files();
    let order = graph.order;

    files.par_iter_mut().zip(plans).for_each(|(file, plan)| {
        plan.apply_to_file(file);
        file.apply_repairs(modernise::modernise_file);
    });
    let mut files: Vec<_> = files.into_iter().map(Some).collect();
    linked_files.extend(order.into_iter().filter_map(|file_index| files[file_index].take()));
    lite::reconcile_lite_runtime(&mut linked_files);
    DescriptorSet { files: linked_files, excluded_files, missing_imports }
}
