//! Finds the files on disk that a `.proto` file imports, so that one file suffices as an input.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::limits::MAX_DESCRIPTOR_BYTES;

pub fn has_source_extension(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("proto"))
}

/// Returns the import name and the path of the source file at `path` and of all its transitive imports.
///
/// An import is searched in the directories that contain its importer, innermost first. The result is empty if `path`
/// is not a source file or if none of its imports is found.
pub fn list_source_closure(path: &Path) -> Vec<(String, PathBuf)> {
    let Some(path) = has_source_extension(path).then(|| path.canonicalize().ok()).flatten() else { return Vec::new() };
    let imports = find_imports(&path);
    let root = imports.iter().map(|(_, root)| root).min_by_key(|root| root.as_os_str().len());
    let Some(name) = root.and_then(|root| path.strip_prefix(root).ok()) else { return Vec::new() };
    let name = Vec::from_iter(name.iter().map(|component| component.to_string_lossy())).join("/");
    let mut seen_names = HashSet::from([name.clone()]);
    let (mut files, mut pending_imports) = (vec![(name, path)], imports);
    while let Some((name, root)) = pending_imports.pop() {
        if seen_names.insert(name.clone()) {
            let path = root.join(&name);
            pending_imports.extend(find_imports(&path));
            files.push((name, path));
        }
    }
    files
}

/// Returns the name and the root of each import that exists. The scan reports a file that is unreadable or invalid.
fn find_imports(path: &Path) -> Vec<(String, PathBuf)> {
    let is_small =
        path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_DESCRIPTOR_BYTES as u64);
    let proto = is_small.then(|| schema::parse_source(&fs::read(path).ok()?).ok()).flatten().unwrap_or_default();
    let is_relative =
        |name: &&str| Path::new(name).components().all(|component| matches!(component, Component::Normal(_)));
    let find_root =
        |name: &str| path.ancestors().skip(1).find(|root| root.join(name) != path && root.join(name).is_file());
    let names = proto.iter_imports().filter(is_relative).filter(|name| has_source_extension(name));
    names.filter_map(|name| Some((name.to_owned(), find_root(name)?.to_owned()))).collect()
}
