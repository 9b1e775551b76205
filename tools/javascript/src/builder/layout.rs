//! Assigns the top-level symbols to files, and a syntax to each file.
//!
//! Code has no file names, so a package is one file. It is split where its declarations differ in syntax or generator,
//! and where packages use each other, since imports must not be cyclic.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use schema::model::to_camel_case;

use super::symbols::{SymbolTable, Target};
use crate::declaration::{Body, Cardinality, Field, FieldType};
use crate::tree::Value;

pub struct FileLayout {
    pub name: String,
    pub is_proto3: bool,
    /// The indices of its top-level symbols.
    pub root_indices: Vec<usize>,
}

pub fn plan_files(table: &SymbolTable) -> Vec<FileLayout> {
    let symbols = &table.symbols;
    let (dependencies, mut is_proto2) = analyse_symbols(table);
    let root_indices = || (0..symbols.len()).filter(|&index| symbols[index].root_index == index);
    let has_unknown_syntax = |&index: &usize| symbols[index].declaration.is_proto3.is_none();
    let proto2_packages: HashSet<_> =
        root_indices().filter(|&index| is_proto2[index]).map(|index| symbols[index].package()).collect();
    for index in root_indices().filter(has_unknown_syntax) {
        is_proto2[index] |= proto2_packages.contains(symbols[index].package());
    }

    let edges =
        || dependencies.iter().enumerate().flat_map(|(from, targets)| targets.iter().map(move |&(to, _)| (from, to)));
    let components = find_components(symbols.len(), edges());
    let (mut groups, mut group_indices) = (HashMap::default(), vec![0; symbols.len()]);
    for component in components.iter().filter(|component| symbols[component[0]].root_index == component[0]) {
        // A proto3 message cannot have a field of a proto2 enum.
        let requires_proto2 = component.iter().any(|&index| {
            is_proto2[index] || dependencies[index].iter().any(|&(target, is_enum)| is_enum && is_proto2[target])
        });
        for &index in component {
            is_proto2[index] = requires_proto2;
            let (key, group_count) =
                ((symbols[index].package(), requires_proto2, symbols[component[0]].generator.name), groups.len());
            group_indices[index] = *groups.entry(key).or_insert(group_count);
        }
    }

    let mut cycle_indices = vec![0; groups.len()];
    let group_edges = edges().map(|(from, to)| (group_indices[from], group_indices[to]));
    for (cycle_index, cycle) in find_components(groups.len(), group_edges).into_iter().enumerate() {
        cycle.into_iter().for_each(|group_index| cycle_indices[group_index] = cycle_index);
    }
    // Within a cycle of groups, a symbol is in a later layer than the symbols of other groups that it uses.
    let mut layers = vec![0; symbols.len()];
    for component in &components {
        let component_edges =
            component.iter().flat_map(|&from| dependencies[from].iter().map(move |&(to, _)| (from, to)));
        let layer = component_edges
            .filter(|&(from, to)| cycle_indices[group_indices[from]] == cycle_indices[group_indices[to]])
            .map(|(from, to)| layers[to] + usize::from(group_indices[from] != group_indices[to]))
            .max();
        component.iter().for_each(|&index| layers[index] = layer.unwrap_or(0));
    }

    let mut files = BTreeMap::<_, Vec<_>>::new();
    for index in root_indices() {
        files.entry((symbols[index].package(), layers[index], group_indices[index])).or_default().push(index);
    }
    let mut file_counts = HashMap::<_, usize>::default();
    let build_layout = |((package, ..), root_indices): ((&str, _, _), Vec<usize>)| {
        let file_count = file_counts.entry(package.to_owned()).or_default();
        *file_count += 1;
        let suffix = if *file_count > 1 { format!("_{file_count}") } else { String::new() };
        let name = format!("{}/reconstructed{suffix}.proto", package.replace('.', "/"));
        FileLayout {
            name: name.trim_start_matches('/').to_owned(),
            is_proto3: !is_proto2[root_indices[0]],
            root_indices,
        }
    };
    files.into_iter().map(build_layout).collect()
}

/// Returns, for each top-level symbol, the top-level symbols that it uses (with whether it uses an enum of theirs),
/// and whether it requires proto2.
fn analyse_symbols(table: &SymbolTable) -> (Vec<Vec<(usize, bool)>>, Vec<bool>) {
    let (mut dependencies, mut is_proto2) = (vec![Vec::new(); table.symbols.len()], vec![false; table.symbols.len()]);
    let find_root = |target: &Target| Some(table.symbols[target.symbol_index?].root_index);
    for symbol in &table.symbols {
        let (mut fields, mut targets) = (&[][..], Vec::new());
        let requires_proto2 = match &symbol.declaration.body {
            Body::Message(message_fields) => {
                fields = message_fields;
                let mut json_names = HashSet::<String>::default();
                !fields.iter().all(|field| json_names.insert(to_camel_case(&field.name, false).collect()))
            }
            Body::Enum(values) => values.first().is_some_and(|&(_, number)| number != 0),
            Body::Service(methods) => {
                let references = methods.iter().flat_map(|method| [&method.input, &method.output]);
                targets.extend(references.filter_map(|reference| Some((table.resolve_message(reference)?, false))));
                false
            }
            Body::Extension(extendee, field) => {
                fields = std::slice::from_ref(field);
                let extendee = table.resolve_message(extendee);
                let is_option =
                    extendee.as_ref().is_some_and(|it| it.symbol_index.is_none() && it.name.ends_with("Options"));
                extendee.iter().filter_map(find_root).for_each(|root_index| is_proto2[root_index] = true);
                targets.extend(extendee.map(|target| (target, false)));
                !is_option
            }
        };
        targets.extend(fields.iter().filter_map(|field| table.resolve_field_type(&field.r#type)));
        let is_closed_enum = |(target, is_enum): &(Target, bool)| {
            let index = schema::get_well_known_index;
            *is_enum
                && target.symbol_index.is_none()
                && index()
                    .get_symbol(&target.name)
                    .is_some_and(|it| index().files()[it.file_index].syntax() != schema::model::Syntax::Proto3)
        };
        is_proto2[symbol.root_index] |= requires_proto2
            || symbol.declaration.is_proto3 == Some(false)
            || fields.iter().any(has_proto2_feature)
            || targets.iter().any(is_closed_enum);
        dependencies[symbol.root_index]
            .extend(targets.iter().filter_map(|(target, is_enum)| Some((find_root(target)?, *is_enum))));
    }
    (dependencies, is_proto2)
}

fn has_proto2_feature(field: &Field) -> bool {
    field.cardinality == Cardinality::Required
        || field.default != Value::Unknown
        || matches!(field.r#type, FieldType::Group(_))
}

/// Returns the strongly connected components of a graph, each after those that it has edges to.
fn find_components(node_count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::default();
    let nodes: Vec<_> = (0..node_count).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(edges.map(|(from, to)| (nodes[from], nodes[to])));
    kosaraju_scc(&graph).into_iter().map(|component| component.into_iter().map(NodeIndex::index).collect()).collect()
}
