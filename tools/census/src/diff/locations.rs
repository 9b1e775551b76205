//! The path and line of each symbol in the `.proto` files of the new schema, for annotations.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use extract::LoadedSchema;
use walkdir::WalkDir;

use super::change::Change;

#[derive(Default)]
pub struct SourceLocations {
    /// By file name, which is relative to an import root.
    paths: HashMap<String, String>,
    /// The file name and the 1-based line number, by full name.
    lines: HashMap<String, (String, i32)>,
}

impl SourceLocations {
    /// Searches `input_path`, from which `schema` was loaded, for the source of each file.
    pub fn new(input_path: &Path, schema: &LoadedSchema) -> Self {
        let mut paths_by_base_name = HashMap::<_, Vec<PathBuf>>::new();
        for entry in WalkDir::new(input_path).sort_by_file_name().into_iter().flatten() {
            paths_by_base_name.entry(entry.file_name().to_owned()).or_default().push(entry.into_path());
        }
        let mut locations = Self::default();
        for file in schema.set.files() {
            let candidates = Path::new(file.name()).file_name().and_then(|name| paths_by_base_name.get(name));
            let candidates = candidates.into_iter().flatten().filter(|path| path.ends_with(file.name()));
            if let Some(path) = candidates.min_by_key(|path| path.iter().count()) {
                let path = path.strip_prefix(".").unwrap_or(path);
                locations.paths.insert(file.name().into(), path.to_string_lossy().replace('\\', "/"));
            }
            // The sources of an extraction are printed again, with other line numbers.
            if schema.manifest.is_none() {
                let lines = file.proto().index_line_numbers().into_iter();
                locations.lines.extend(lines.map(|(symbol, number)| (symbol, (file.name().into(), number))));
            }
        }
        locations
    }

    /// Returns the path of the file of `change`, or its name if it was not found, and the line number if known.
    pub fn find_location<'a>(&'a self, change: &'a Change) -> (&'a str, Option<i32>) {
        let line = change.new_symbol.as_ref().and_then(|symbol| self.lines.get(symbol));
        let file_name = line.map_or(&change.file, |(file_name, _)| file_name);
        (self.paths.get(file_name).unwrap_or(file_name), line.map(|&(_, number)| number))
    }
}
