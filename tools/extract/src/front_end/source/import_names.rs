//! Infers the name under which each source file is imported, which is its path relative to an import root.

use std::collections::{BTreeMap, HashMap, HashSet};

use schema::model::FileProto;

use crate::front_end::interface::Member;
use crate::source_files::has_source_extension;

/// The number of directories, and of files with one base name, that are tried for an import. Prevents quadratic time.
const MAX_CANDIDATE_COUNT: usize = 64;

pub struct SourceFile<'a> {
    pub member: &'a Member,
    pub proto: FileProto,
}

/// A path or a directory within an input, and the input's name. A directory is empty or ends with a slash.
type Location<'a> = (&'a str, &'a str);

/// Returns a name for each of `sources`.
pub fn assign_import_names(sources: &[SourceFile<'_>]) -> Vec<String> {
    let paths = list_paths(sources);
    let locations: Vec<Location> =
        sources.iter().zip(&paths).map(|(source, path)| (&*source.member.input_path.input, &**path)).collect();
    let finder = ImportFinder::new(&locations);
    let find_imports = |(importer, source): (usize, &SourceFile<'_>)| {
        Vec::from_iter(
            source.proto.iter_imports().filter_map(|name| Some((finder.find_file(importer, name)?, name.len()))),
        )
    };
    // A name is a suffix of the file's path, so its length identifies it.
    let imports: Vec<_> = sources.iter().enumerate().map(find_imports).collect();
    let mut use_counts = vec![BTreeMap::<_, usize>::new(); sources.len()];
    imports.iter().flatten().for_each(|&(file, name_length)| *use_counts[file].entry(name_length).or_default() += 1);
    let imported_roots: Vec<_> = locations
        .iter()
        .zip(&use_counts)
        .map(|((_, path), counts)| Some(&path[..path.len() - counts.iter().max_by_key(|(_, count)| **count)?.0]))
        .collect();
    let known_roots: HashSet<Location> = (0..sources.len())
        .filter_map(|file| {
            let (input, path) = locations[file];
            Some((input, imported_roots[file].or_else(|| find_package_root(path, sources[file].proto.package()))?))
        })
        .collect();

    let build_name = |(file, &(input, path)): (usize, &Location<'_>)| {
        let own_roots = imports[file].iter().filter_map(|&(imported_file, _)| imported_roots[imported_file]);
        // A file is most likely relative to the outermost root that it imports from.
        let own_root = own_roots.filter(|root| path.starts_with(root)).min_by_key(|root| root.len());
        let root = imported_roots[file]
            .or(own_root)
            .or_else(|| iter_directories(path).find(|directory| known_roots.contains(&(input, directory))))
            .unwrap_or_else(|| find_conventional_root(path));
        let name = &path[root.len()..];
        if has_source_extension(name) { name.to_owned() } else { format!("{name}.proto") }
    };
    locations.iter().enumerate().map(build_name).collect()
}

/// Returns each source's path. If the imports show that an input directory is below their root, prepends that part.
fn list_paths(sources: &[SourceFile<'_>]) -> Vec<String> {
    let input_paths = || sources.iter().map(|source| &source.member.input_path);
    let members: HashSet<Location> = input_paths().map(|path| (&*path.input, &*path.member)).collect();
    let member_paths: HashSet<_> = members.iter().map(|&(_, path)| path).collect();
    let imports =
        sources.iter().flat_map(|source| source.proto.iter_imports()).filter(|name| !member_paths.contains(name));
    let find_prefix = |import| {
        iter_directories(import).find_map(|prefix| {
            let input = prefix.rsplit('/').nth(1)?;
            members.contains(&(input, &import[prefix.len()..])).then_some((input, prefix))
        })
    };
    let prefixes: HashMap<_, _> = imports.filter_map(find_prefix).collect();
    input_paths().map(|path| [prefixes.get(&*path.input).unwrap_or(&""), path.get_path()].concat()).collect()
}

/// Iterates over the directories that contain `path`, innermost first.
fn iter_directories(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(offset, _)| &path[..=offset]).take(MAX_CANDIDATE_COUNT).chain([""])
}

/// Returns the directory above the path of `package`, if the file at `path` is in such a directory.
fn find_package_root<'a>(path: &'a str, package: &str) -> Option<&'a str> {
    let root = iter_directories(path).next()?.strip_suffix(&format!("{}/", package.replace('.', "/")))?;
    (!package.is_empty() && (root.is_empty() || root.ends_with('/'))).then_some(root)
}

/// Returns the innermost archive or directory named `proto` or `protos` that contains `path`, or else the input.
fn find_conventional_root(path: &str) -> &str {
    let is_conventional = |directory: &&str| {
        directory.ends_with("!/") || matches!(directory.rsplit('/').nth(1), Some("proto" | "protos"))
    };
    iter_directories(path).find(is_conventional).unwrap_or_default()
}

fn get_base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

struct ImportFinder<'a> {
    locations: &'a [Location<'a>],
    files_by_location: HashMap<Location<'a>, usize>,
    files_by_base_name: HashMap<&'a str, Vec<usize>>,
}

impl<'a> ImportFinder<'a> {
    fn new(locations: &'a [Location<'a>]) -> Self {
        let mut files_by_base_name = HashMap::<_, Vec<_>>::new();
        locations
            .iter()
            .enumerate()
            .for_each(|(file, (_, path))| files_by_base_name.entry(get_base_name(path)).or_default().push(file));
        Self { locations, files_by_location: locations.iter().copied().zip(0..).collect(), files_by_base_name }
    }

    /// Returns the file that `importer` imports as `name`: relative to its nearest directory, or else to any other.
    fn find_file(&self, importer: usize, name: &str) -> Option<usize> {
        let (input, path) = self.locations[importer];
        let nearby_files = iter_directories(path)
            .filter_map(|directory| self.files_by_location.get(&(input, &[directory, name].concat())).copied());
        let has_suffix = |file: &usize| {
            self.locations[*file].1.strip_suffix(name).is_some_and(|root| root.is_empty() || root.ends_with('/'))
        };
        let other_files = self
            .files_by_base_name
            .get(get_base_name(name))?
            .iter()
            .copied()
            .take(MAX_CANDIDATE_COUNT)
            .filter(has_suffix);
        nearby_files.chain(other_files).find(|&file| file != importer)
    }
}
