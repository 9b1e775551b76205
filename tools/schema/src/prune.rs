//! Reduces a set to the dependencies of selected RPCs, services or types.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::model::{
    Declaration, EncodedOptions, FileProto, Method, OptionTarget, get_parent_scope, get_short_name, join_name,
};
use crate::option_values::OptionReader;
use crate::{DescriptorSet, SymbolIndex, well_known};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PruneError {
    #[error("no RPC, service or type is named {root:?}{}", format_suggestion(similar_names))]
    Unknown { root: String, similar_names: Vec<String> },
    #[error("{root:?} could mean any of {}", matches.join(", "))]
    Ambiguous { root: String, matches: Vec<String> },
}

fn format_suggestion(similar_names: &[String]) -> String {
    if similar_names.is_empty() { String::new() } else { format!("; did you mean {}?", similar_names.join(" or ")) }
}

impl DescriptorSet {
    /// Retains `roots` and their dependencies, and returns the roots' sorted full names. On an error nothing changes.
    ///
    /// A root is a full name, an RPC path, or a suffix of either that matches exactly one symbol. A retained message
    /// has all its fields and extensions, and well-known files remain complete.
    pub fn prune_to_roots(&mut self, roots: &[String]) -> Result<Vec<String>, PruneError> {
        let index = self.build_index();
        let names = list_all_names(&index);
        let roots = roots.iter().map(|root| resolve_root(&names, root)).collect::<Result<BTreeSet<_>, _>>()?;
        let mut walker = DependencyWalker {
            index: &index,
            retained_names: HashSet::default(),
            files: HashMap::default(),
            pending_names: Vec::new(),
        };
        roots.iter().for_each(|root| walker.add_root(root));
        walker.visit_pending_symbols();

        let list_file_names = |files: BTreeSet<usize>| {
            files.into_iter().map(|file_index| index.files()[file_index].name.clone()).collect()
        };
        let mut imports: HashMap<_, _> = walker
            .files
            .into_iter()
            .map(|(file_index, file)| (file_index, list_file_names(file.required_files)))
            .collect();
        let retained_names = walker.retained_names;
        let files = std::mem::take(&mut self.files).into_iter().enumerate().filter_map(|(file_index, mut file)| {
            let required_files = imports.remove(&file_index)?;
            file.remove_declarations(|proto| prune_file(proto, &retained_names, required_files));
            Some(file)
        });
        self.files = files.collect();
        let retained_file_names: HashSet<_> = self.files.iter().map(|file| file.name()).collect();
        self.excluded_files.retain(|variant| retained_file_names.contains(variant.get_conflicting_file_name()));
        self.missing_imports.retain(|name| retained_file_names.contains(&**name));
        Ok(roots.into_iter().collect())
    }
}

/// The full names of all symbols and RPCs, sorted by [`iter_segments`], so that names with a common suffix are adjacent.
fn list_all_names(index: &SymbolIndex<'_>) -> Vec<String> {
    let mut names = Vec::new();
    for (name, symbol) in index.iter_symbols() {
        names.push(name.to_owned());
        if let Declaration::Service(service) = symbol.item {
            names.extend(service.method.iter().map(|method| join_name(name, &method.name)));
        }
    }
    names.sort_unstable_by(|left, right| iter_segments(left).cmp(iter_segments(right)));
    names
}

/// Iterates over the segments of `name`, last to first.
fn iter_segments(name: &str) -> impl Iterator<Item = &str> {
    name.rsplit('.')
}

fn resolve_root(names: &[String], root: &str) -> Result<String, PruneError> {
    let normalized_root = root.trim().trim_start_matches(['/', '.']).replace('/', ".");
    let start_index = names.partition_point(|name| iter_segments(name).lt(iter_segments(&normalized_root)));
    if names.get(start_index) == Some(&normalized_root) {
        return Ok(normalized_root);
    }
    let suffix = format!(".{normalized_root}");
    let mut matches: Vec<_> = names[start_index..].iter().take_while(|name| name.ends_with(&suffix)).cloned().collect();
    matches.sort_unstable();
    match matches.len() {
        0 => Err(PruneError::Unknown {
            root: root.to_owned(),
            similar_names: find_similar_names(names, &normalized_root),
        }),
        1 => Ok(matches.remove(0)),
        _ => Err(PruneError::Ambiguous { root: root.to_owned(), matches }),
    }
}

fn find_similar_names(names: &[String], normalized_root: &str) -> Vec<String> {
    let short_name = get_short_name(normalized_root).to_lowercase();
    let compute_distance = |name: &str| strsim::damerau_levenshtein(&get_short_name(name).to_lowercase(), &short_name);
    let max_distance = 1 + short_name.len() / 4;
    let comparable_names =
        names.iter().filter(|name| get_short_name(name).len().abs_diff(short_name.len()) <= max_distance);
    let mut similar_names: Vec<_> = comparable_names
        .map(|name| (compute_distance(name), name))
        .filter(|candidate| candidate.0 <= max_distance)
        .collect();
    similar_names.sort();
    similar_names.into_iter().take(3).map(|(_, name)| name.clone()).collect()
}

struct DependencyWalker<'a> {
    index: &'a SymbolIndex<'a>,
    /// Full names of symbols and RPCs.
    retained_names: HashSet<String>,
    files: HashMap<usize, RetainedFile<'a>>,
    pending_names: Vec<String>,
}

struct RetainedFile<'a> {
    option_reader: OptionReader<'a>,
    required_files: BTreeSet<usize>,
}

impl<'a> DependencyWalker<'a> {
    fn add_root(&mut self, name: &str) {
        let service_name = if self.index.get_symbol(name).is_some() { name } else { get_parent_scope(name) };
        self.retain_symbol(service_name);
        if let Some(symbol) = self.index.get_symbol(service_name)
            && let Declaration::Service(service) = symbol.item
        {
            let selected_methods =
                service.method.iter().filter(|method| name == service_name || method.name == get_short_name(name));
            selected_methods.for_each(|method| self.add_method(symbol.file_index, service_name, method));
        }
    }

    fn add_method(&mut self, file: usize, service: &str, method: &'a Method) {
        self.retained_names.insert(join_name(service, &method.name));
        self.add_dependency(file, &method.input_type);
        self.add_dependency(file, &method.output_type);
        self.add_option_dependencies(file, OptionTarget::Method, &method.options);
    }

    fn retain_symbol(&mut self, name: &str) {
        if self.retained_names.insert(name.to_owned()) {
            self.pending_names.push(name.to_owned());
        }
    }

    fn add_dependency(&mut self, dependent_file: usize, name: &str) {
        self.retain_symbol(name.trim_start_matches('.'));
        let provider =
            self.index.get_symbol(name).map(|symbol| symbol.file_index).filter(|&provider| provider != dependent_file);
        self.retain_file(dependent_file).required_files.extend(provider);
    }

    fn add_option_dependencies(&mut self, file: usize, target: OptionTarget, options: &'a EncodedOptions) {
        let mut used_extensions = Vec::new();
        self.retain_file(file)
            .option_reader
            .for_each_extension(target, options, &mut |extension| used_extensions.push(extension));
        used_extensions.into_iter().for_each(|extension| self.add_dependency(file, &extension.name));
    }

    fn retain_file(&mut self, file_index: usize) -> &mut RetainedFile<'a> {
        let (index, proto) = (self.index, self.index.files()[file_index]);
        let build_entry =
            || RetainedFile { option_reader: OptionReader::new(index, proto), required_files: BTreeSet::new() };
        if !self.files.contains_key(&file_index) {
            self.files.entry(file_index).or_insert_with(build_entry);
            self.add_option_dependencies(file_index, OptionTarget::File, &proto.options);
            if well_known::contains_file(&proto.name) {
                proto.list_symbols().iter().for_each(|(name, _)| self.retain_symbol(name));
            }
        }
        self.files.entry(file_index).or_insert_with(build_entry)
    }

    fn visit_pending_symbols(&mut self) {
        while let Some(name) = self.pending_names.pop() {
            let Some(symbol) = self.index.get_symbol(&name) else { continue };
            self.retain_file(symbol.file_index);
            self.retain_symbol(get_parent_scope(&name));
            if let Declaration::Service(service) = symbol.item {
                self.add_option_dependencies(symbol.file_index, OptionTarget::Service, &service.options);
                continue;
            }
            symbol.item.iter_type_references().for_each(|(name, _)| self.add_dependency(symbol.file_index, name));
            symbol
                .item
                .for_each_options(|target, options| self.add_option_dependencies(symbol.file_index, target, options));
            // Custom options are retained only if they are used.
            if get_parent_scope(&name) != "google.protobuf" {
                self.index.iter_extensions(&name).for_each(|extension| self.retain_symbol(&extension.name));
            }
        }
    }
}

fn prune_file(file: &mut FileProto, retained_names: &HashSet<String>, mut required_files: BTreeSet<String>) {
    let is_retained = |scope: &str, name: &str| retained_names.contains(&join_name(scope, name));
    let package = file.package().to_owned();
    file.retain_top_level(|name| is_retained(&package, name));
    for service in &mut file.service {
        let name = join_name(&package, &service.name);
        service.method.retain(|method| is_retained(&name, &method.name));
    }
    file.for_each_message_mut(|name, message| {
        message.nested_type.retain(|nested_type| is_retained(name, &nested_type.name));
        message.enum_type.retain(|nested_type| is_retained(name, &nested_type.name));
    });
    file.retain_extensions(|scope, field| is_retained(scope, &field.name));
    let imports = file.iter_imports().map(|name| required_files.take(name)).collect();
    file.set_imports(imports, required_files);
}
