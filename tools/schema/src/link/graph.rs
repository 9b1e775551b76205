//! The dependency graph of the files, and a topological order.

use rayon::prelude::*;

use super::aliases::ImportResolver;
use crate::model::{Declaration, ExpectedSymbolKind, FileProto, Syntax};
use crate::option_values::OptionReader;
use crate::{SymbolIndex, Variant};

/// The dependencies of one file, as indexes into the symbol index's files.
pub(super) struct FileNode {
    /// The file that each import resolves to, if any.
    pub imports: Vec<Option<usize>>,
    /// The files that declare its types.
    pub type_files: Vec<usize>,
    /// The files that declare its options.
    pub option_files: Vec<usize>,
    /// Whether every referenced type exists.
    pub is_complete: bool,
}

pub(super) struct DependencyGraph {
    pub nodes: Vec<FileNode>,
    /// The files reachable from the roots. A cycle is broken first at imports that provide no types.
    pub order: Vec<usize>,
    positions: Vec<usize>,
}

impl DependencyGraph {
    pub fn new(index: &SymbolIndex<'_>, variants: &[Variant], roots: impl Iterator<Item = usize>) -> Self {
        let import_resolver = ImportResolver::new(index, variants);
        let nodes: Vec<_> = (0..index.files().len())
            .into_par_iter()
            .map(|file_index| build_node(index, &import_resolver, file_index))
            .collect();
        let order = sort_topologically(&nodes, roots);
        let mut positions = vec![usize::MAX; nodes.len()];
        order.iter().enumerate().for_each(|(position, &file)| positions[file] = position);
        Self { nodes, order, positions }
    }

    pub fn may_import(&self, importer: usize, imported: usize) -> bool {
        self.positions[imported] < self.positions[importer]
    }
}

/// One reference to a type.
pub(super) struct TypeReference<'a> {
    /// Absolute, with its leading dot.
    pub name: &'a str,
    pub expected_kind: ExpectedSymbolKind,
    /// The file that declares the type, if its declaration is valid for this reference.
    pub provider: Option<usize>,
}

pub(super) fn iter_references<'a>(
    index: &SymbolIndex<'_>,
    file: &'a FileProto,
) -> impl Iterator<Item = TypeReference<'a>> {
    let is_proto3 = file.syntax() == Syntax::Proto3;
    file.list_declarations().into_iter().flat_map(Declaration::iter_type_references).map(
        move |(name, expected_kind)| {
            let declaring_file = index
                .get_symbol(name)
                .filter(|symbol| expected_kind.accepts_declaration(symbol.item))
                .map(|symbol| symbol.file_index);
            // Compilers reject a proto2 enum, which is closed, in proto3.
            let is_closed_enum_in_proto3 = |file_index: usize| {
                is_proto3
                    && expected_kind == ExpectedSymbolKind::Enum
                    && index.files()[file_index].syntax() == Syntax::Proto2
            };
            TypeReference {
                name,
                expected_kind,
                provider: declaring_file.filter(|&file_index| !is_closed_enum_in_proto3(file_index)),
            }
        },
    )
}

fn build_node(index: &SymbolIndex<'_>, import_resolver: &ImportResolver<'_>, file_index: usize) -> FileNode {
    let file = index.files()[file_index];
    let providers: Vec<_> = iter_references(index, file).map(|reference| reference.provider).collect();
    let is_complete = providers.iter().all(Option::is_some);
    let type_files = normalize_dependencies(providers.into_iter().flatten().collect(), file_index);

    // gogo's generators add options without the import, so even a complete list may lack one.
    let mut reader = OptionReader { searches_all_files: true, ..OptionReader::new(index, file) };
    let iter_missing_imports = || file.iter_imports().filter(|name| index.find_file_index(name).is_none());
    reader.visible_files.extend(iter_missing_imports().flat_map(|name| import_resolver.find_files_by_base_name(name)));
    let mut option_files = Vec::new();
    file.for_each_options(|target, encoded_options| {
        reader.for_each_extension(target, encoded_options, &mut |extension| option_files.push(extension.file_index))
    });
    let option_files = normalize_dependencies(option_files, file_index);

    let is_needed = |file: usize| type_files.binary_search(&file).is_ok() || option_files.binary_search(&file).is_ok();
    let imports = import_resolver.resolve_imports(file_index, is_needed, is_complete);
    FileNode { imports, type_files, option_files, is_complete }
}

fn normalize_dependencies(mut files: Vec<usize>, dependent_file: usize) -> Vec<usize> {
    files.retain(|&file| file != dependent_file);
    files.sort_unstable();
    files.dedup();
    files
}

fn sort_topologically(nodes: &[FileNode], roots: impl Iterator<Item = usize>) -> Vec<usize> {
    let list_edges = |node: &FileNode| {
        node.imports.iter().flatten().chain(&node.type_files).chain(&node.option_files).copied().collect()
    };
    let forward_edges: Vec<Vec<usize>> = nodes.iter().map(list_edges).collect();
    let finished_nodes = traverse_postorder(&forward_edges, roots).concat();

    // Kosaraju's second pass: each tree in the reversed graph is one strongly connected component.
    let mut backward_edges = vec![Vec::new(); nodes.len()];
    for &source_node in &finished_nodes {
        forward_edges[source_node].iter().for_each(|&target_node| backward_edges[target_node].push(source_node));
    }
    let components = traverse_postorder(&backward_edges, finished_nodes.into_iter().rev());
    let type_edges: Vec<_> = nodes.iter().map(|node| node.type_files.clone()).collect();
    traverse_postorder(&type_edges, components.into_iter().rev().flatten()).concat()
}

/// Iterative depth-first search. Returns, for each root, the newly reached nodes in postorder.
fn traverse_postorder(edges: &[Vec<usize>], roots: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut visited_flags = vec![false; edges.len()];
    let mut mark_visited = |node: usize| !std::mem::replace(&mut visited_flags[node], true);
    let traverse_tree = |root: usize| {
        let mut stack = Vec::from_iter(mark_visited(root).then(|| (root, edges[root].iter())));
        let mut finished_nodes = Vec::new();
        while let Some((node, remaining_edges)) = stack.last_mut() {
            if let Some(&next_node) = remaining_edges.find(|&&next_node| mark_visited(next_node)) {
                stack.push((next_node, edges[next_node].iter()));
            } else {
                finished_nodes.push(*node);
                stack.pop();
            }
        }
        finished_nodes
    };
    roots.map(traverse_tree).collect()
}
