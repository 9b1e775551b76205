//! Resolves an import when no file has the imported name.
//!
//! Generators register a file under the path that it was compiled with, and importers may use a different path.

use foldhash::{HashMap, HashMapExt, HashSet};

use super::file_names::get_base_name;
use crate::{SymbolIndex, Variant};

/// Prevents quadratic time on a crafted set.
const MAX_CANDIDATE_FILE_COUNT: usize = 1024;

pub(super) struct ImportResolver<'a> {
    index: &'a SymbolIndex<'a>,
    files_by_base_name: HashMap<&'a str, Vec<usize>>,
    /// Maps the name of an excluded file to the file that was selected instead.
    replacement_files: HashMap<&'a str, usize>,
}

impl<'a> ImportResolver<'a> {
    pub fn new(index: &'a SymbolIndex<'a>, variants: &'a [Variant]) -> Self {
        let mut files_by_base_name = HashMap::<_, Vec<_>>::new();
        for (file_index, file) in index.files().iter().enumerate() {
            files_by_base_name.entry(get_base_name(&file.name)).or_default().push(file_index);
        }
        let replacement_files = variants
            .iter()
            .filter_map(|variant| {
                Some((variant.file.name(), index.find_file_index(variant.get_conflicting_file_name())?))
            })
            .collect();
        Self { index, files_by_base_name, replacement_files }
    }

    /// Returns the files that have the same base name as `import`.
    pub fn find_files_by_base_name(&self, import: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.files_by_base_name.get(get_base_name(import)).into_iter().flatten().copied().take(MAX_CANDIDATE_FILE_COUNT)
    }

    /// Resolves each import of `importer` to a file index. `is_complete` is true if all its referenced types exist.
    pub fn resolve_imports(
        &self,
        importer: usize,
        is_needed: impl Fn(usize) -> bool,
        is_complete: bool,
    ) -> Vec<Option<usize>> {
        let iter_import_names = || self.index.files()[importer].iter_imports();
        let find_exact_match =
            |name| self.index.find_file_index(name).or_else(|| self.replacement_files.get(name).copied());
        let mut imports: Vec<_> = iter_import_names().map(find_exact_match).collect();
        let mut assigned_files: HashSet<_> = imports.iter().flatten().copied().chain([importer]).collect();

        // The most reliable rule runs first, so that a weaker rule cannot assign a file that another import matches.
        let rules: [&dyn Fn(usize, PathSimilarity) -> bool; 3] = [
            &|_, similarity| similarity.is_suffix && similarity.common_segment_count > 1,
            &|file, _| is_needed(file),
            // If types are missing, an import that provides no type is more likely to be their missing file.
            &|_, similarity| similarity.is_suffix && is_complete,
        ];
        for rule in rules {
            for (name, import) in iter_import_names().zip(&mut imports).filter(|(_, import)| import.is_none()) {
                let unassigned_files = self.find_files_by_base_name(name).filter(|file| !assigned_files.contains(file));
                let scored_files = unassigned_files
                    .map(|file| (file, PathSimilarity::from_paths(name, &self.index.files()[file].name)));
                let best_match = scored_files
                    .filter(|&(file, similarity)| rule(file, similarity))
                    .max_by_key(|&(file, similarity)| (similarity.common_segment_count, is_needed(file)));
                *import = best_match.map(|(file, _)| file);
                assigned_files.extend(*import);
            }
        }
        imports
    }
}

#[derive(Clone, Copy)]
struct PathSimilarity {
    /// The number of equal trailing segments of the two paths.
    common_segment_count: usize,
    /// Whether one path is a suffix of the other.
    is_suffix: bool,
}

impl PathSimilarity {
    fn from_paths(left: &str, right: &str) -> Self {
        let compare_segments = || left.rsplit('/').zip(right.rsplit('/')).map(|(left, right)| left == right);
        Self {
            common_segment_count: compare_segments().take_while(|&is_equal| is_equal).count(),
            is_suffix: compare_segments().all(|is_equal| is_equal),
        }
    }
}
