//! Finds the script that an import specifier names, and the bundled module that a module id names.

use std::cell::RefCell;
use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::lower::Module;
use crate::tree::{Function, Kind, Node};

/// The number of nodes searched to recognise a function, which keeps the search linear for nested functions.
const MAX_SEARCHED_NODES: usize = 256;

/// The number of copies of one module id that are compared. Each copy comes from another bundle.
const MAX_CANDIDATES: usize = 64;

/// A function in a bundler's table of modules.
#[derive(Clone, Copy)]
pub struct BundledModule<'a> {
    pub function: &'a Function<'a>,
    pub script_index: usize,
    /// browserify's map from specifiers to module ids. Its functions also take their parameters in another order.
    pub specifiers: Option<&'a Node<'a>>,
    /// False if only its keys suggest that the table has modules.
    is_confirmed: bool,
}

#[derive(Default)]
pub struct ModuleIndex<'a> {
    /// The paths that relative imports which were not found may refer to.
    pub missing_paths: RefCell<BTreeSet<String>>,
    paths: &'a [&'a str],
    scripts_by_path: HashMap<&'a str, usize>,
    /// The modules in source order.
    pub bundled_modules: Vec<BundledModule<'a>>,
    modules_by_id: HashMap<String, Vec<BundledModule<'a>>>,
    /// The script that another script imports with an absolute specifier.
    chunks: HashMap<(usize, &'a str), usize>,
}

impl<'a> ModuleIndex<'a> {
    pub fn new(paths: &'a [&'a str], modules: &[Option<Module<'a>>]) -> Self {
        let scripts_by_path = paths.iter().enumerate().map(|(script_index, &path)| (path, script_index)).collect();
        let mut index = Self { paths, scripts_by_path, ..Self::default() };
        let modules = || modules.iter().enumerate().filter_map(|(script_index, it)| Some((script_index, it.as_ref()?)));
        for (script_index, module) in modules() {
            module.function_tables.iter().for_each(|&table| index.add_table(table, script_index));
        }
        index.link_chunks(modules());
        index
    }

    /// Resolves the imports between the chunks of an executable. Their specifiers are absolute paths that the scan
    /// does not recover, so a chunk is identified as the only one that exports all imported names.
    fn link_chunks<'m>(&mut self, modules: impl Iterator<Item = (usize, &'m Module<'a>)>)
    where
        'a: 'm,
    {
        let (mut exporters, mut imports) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for (script_index, module) in modules {
            for statement in module.body {
                let Kind::Assign(target, value) = statement.kind else { continue };
                if let Kind::Member(object, name) = value.kind
                    && let Kind::Import(specifier) = object.kind
                    && (specifier.starts_with('/') || specifier.contains(":/"))
                {
                    imports.entry((script_index, specifier)).or_default().push(name);
                } else if let Kind::Member(object, name) = target.kind
                    && matches!(object.kind, Kind::Identifier(variable) if variable == module.parameters[1])
                {
                    exporters.entry((self.paths[script_index], name)).or_default().push(script_index);
                }
            }
        }
        for ((script_index, specifier), names) in imports {
            let list_exporters = |name| exporters.get(&(self.paths[script_index], name)).map_or(&[][..], Vec::as_slice);
            let fewest_exporters = names.iter().map(|&name| list_exporters(name)).min_by_key(|it| it.len());
            let mut candidates = fewest_exporters.filter(|it| it.len() <= MAX_CANDIDATES).unwrap_or_default().to_vec();
            candidates.retain(|index| {
                *index != script_index && names.iter().all(|&name| list_exporters(name).binary_search(index).is_ok())
            });
            if let [chunk_index] = candidates[..] {
                self.chunks.insert((script_index, specifier), chunk_index);
            }
        }
    }

    /// Adds the functions of an object or array literal, if it is a table of modules.
    fn add_table(&mut self, table: Kind<'a>, script_index: usize) {
        let is_module_id = |key: &str| key.contains('/') || key.parse::<u32>().is_ok();
        let has_module_ids = matches!(table, Kind::Object(members) if members.iter().any(|(key, _)| is_module_id(key)));
        let to_module = |node: &'a Node<'a>| match node.kind {
            Kind::Function(function) => {
                Some(BundledModule { function, script_index, specifiers: None, is_confirmed: false })
            }
            Kind::Array([first, specifiers]) if let Kind::Function(function) = first.kind => {
                Some(BundledModule { function, script_index, specifiers: Some(specifiers), is_confirmed: false })
            }
            _ => None,
        };
        let entries: Vec<_> = match table {
            // esbuild wraps each module in an object of its own, with other parameters.
            Kind::Object([(key, node)])
                if key.contains('/') && !to_module(node).is_some_and(uses_webpack_parameters) =>
            {
                return;
            }
            Kind::Object(members) => {
                members.iter().filter_map(|(key, node)| Some((key.to_string(), to_module(node)?))).collect()
            }
            Kind::Array(nodes) => nodes
                .iter()
                .enumerate()
                .filter_map(|(index, node)| Some((index.to_string(), to_module(node)?)))
                .collect(),
            _ => return,
        };
        let is_confirmed = entries.iter().any(|&(_, module)| uses_webpack_parameters(module));
        if has_module_ids || is_confirmed {
            for (id, module) in entries {
                let module = BundledModule { is_confirmed, ..module };
                self.bundled_modules.push(module);
                self.modules_by_id.entry(id).or_default().push(module);
            }
        }
    }

    /// Returns the module `id` of the script `script_index`, or else of the chunk with the most similar path.
    pub fn find_bundled_module(&self, id: &str, script_index: usize) -> Option<BundledModule<'a>> {
        let modules = self.modules_by_id.get(id)?;
        let position = modules.partition_point(|module| module.script_index < script_index);
        let candidates = modules.iter().skip(position.saturating_sub(MAX_CANDIDATES / 2)).take(MAX_CANDIDATES);
        candidates.copied().min_by_key(|module| {
            let byte_pairs = self.paths[module.script_index].bytes().zip(self.paths[script_index].bytes());
            let common_length = byte_pairs.take_while(|(left, right)| left == right).count();
            (!module.is_confirmed, module.script_index != script_index, usize::MAX - common_length)
        })
    }

    /// Resolves `specifier` in the script `script_index` as Node.js and TypeScript do, but without `package.json`.
    pub fn find_script(&self, specifier: &'a str, script_index: usize) -> Option<usize> {
        let mut directory: Vec<_> = self.paths[script_index].split('/').collect();
        directory.pop();
        if specifier.starts_with('.') {
            for segment in specifier.split('/') {
                match segment {
                    "." | "" => {}
                    ".." => drop(directory.pop()?),
                    _ => directory.push(segment),
                }
            }
            let path = directory.join("/");
            let index = self.find_script_by_stem(&path);
            if index.is_none() {
                self.missing_paths.borrow_mut().extend(iter_candidate_paths(&path));
            }
            return index;
        }
        if let Some(&chunk_index) = self.chunks.get(&(script_index, specifier)) {
            return Some(chunk_index);
        }
        (0..=directory.len()).rev().find_map(|length| {
            self.find_script_by_stem(&[&directory[..length], &["node_modules", specifier]].concat().join("/"))
        })
    }

    fn find_script_by_stem(&self, path: &str) -> Option<usize> {
        iter_candidate_paths(path).find_map(|candidate| self.scripts_by_path.get(&*candidate).copied())
    }
}

/// Returns the files that an import of `path` may refer to.
fn iter_candidate_paths(path: &str) -> impl Iterator<Item = String> {
    let stem = path.strip_suffix(".js").unwrap_or(path);
    let suffixes = [".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts"].into_iter();
    std::iter::once(path.to_owned()).chain(suffixes.map(move |suffix| [stem, suffix].concat()))
}

/// Whether the function uses its parameters as `module`, `exports` and `require`.
fn uses_webpack_parameters(BundledModule { function, .. }: BundledModule) -> bool {
    let is_parameter = |node: &Node, index: usize| matches!((node.kind, function.parameters.get(index)), (Kind::Identifier(used), Some(&Some(declared))) if std::ptr::addr_eq(used, declared));
    (1..=3).contains(&function.parameters.len())
        && function.iter_descendants().take(MAX_SEARCHED_NODES).any(|node| match node.kind {
            Kind::Member(object, "exports") => is_parameter(object, 0),
            Kind::Member(object, "d" | "r") => is_parameter(object, 2),
            Kind::Call(callee, [argument]) => is_parameter(callee, 2) && matches!(argument.kind, Kind::Literal),
            Kind::Call(_, [object, name, ..]) => is_parameter(object, 1) && name.value().as_str() == Some("__esModule"),
            _ => false,
        })
}

/// Whether the function creates a `module` object, as a bundler's `require` does.
pub fn is_require_function(function: &Function) -> bool {
    let has_exports =
        |node: &Node| matches!(node.kind, Kind::Object(members) if members.iter().any(|(key, _)| *key == "exports"));
    function.parameters.len() == 1 && function.iter_descendants().take(MAX_SEARCHED_NODES).any(has_exports)
}
