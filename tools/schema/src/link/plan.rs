//! Plans and applies the changes that make each file's imports and type names valid.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::graph::{self, DependencyGraph};
use super::placeholders::Placeholders;
use super::skew::{SkewDetector, SkewRepairs};
use crate::index::expand_public_imports;
use crate::model::{ExpectedSymbolKind, FileProto};
use crate::{DescriptorFile, Repair, SymbolIndex};

#[derive(Default)]
pub(super) struct RepairPlan {
    /// The new name of each import, or `None` to drop it.
    imports: Vec<Option<String>>,
    added_imports: BTreeSet<String>,
    /// New type names, keyed by the absolute old name and whether an enum is expected.
    replaced_types: BTreeMap<(String, bool), String>,
    skew_repairs: SkewRepairs,
}

/// Returns a plan for every file in `index`. Files outside the order of `graph` get an empty plan.
pub(super) fn plan_repairs(index: &SymbolIndex<'_>, graph: &DependencyGraph) -> (Vec<RepairPlan>, Placeholders) {
    let mut plans: Vec<_> = index.files().iter().map(|_| RepairPlan::default()).collect();
    let mut planner = RepairPlanner { index, graph, placeholders: Placeholders::default(), exports: HashMap::new() };
    for &file_index in &graph.order {
        planner.iter_missing_imports(file_index).for_each(|name| planner.placeholders.add_missing_file(name));
    }
    let mut skew_detector = SkewDetector::new(index, graph);
    for &file_index in &graph.order {
        plans[file_index] = planner.plan_file(file_index);
        let replaced_types = &plans[file_index].replaced_types;
        plans[file_index].skew_repairs = skew_detector
            .find_repairs(file_index, |name, is_enum| replaced_types.contains_key(&(format!(".{name}"), is_enum)));
    }
    skew_detector
        .unexported_files
        .into_iter()
        .for_each(|file_index| plans[file_index].skew_repairs.should_export_all = true);
    (plans, planner.placeholders)
}

struct RepairPlanner<'a> {
    index: &'a SymbolIndex<'a>,
    graph: &'a DependencyGraph,
    placeholders: Placeholders,
    /// The public imports of the files planned so far.
    exports: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> RepairPlanner<'a> {
    fn get_file_name(&self, file_index: usize) -> &'a str {
        &self.index.files()[file_index].name
    }

    fn iter_missing_imports(&self, file_index: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        let imports = self.index.files()[file_index].iter_imports().zip(&self.graph.nodes[file_index].imports);
        imports.filter(|(name, target)| target.is_none() && !name.is_empty()).map(|(name, _)| name)
    }

    fn plan_file(&mut self, file_index: usize) -> RepairPlan {
        let (file, node) = (self.index.files()[file_index], &self.graph.nodes[file_index]);
        let imports = self.resolve_import_names(file_index);
        let public_imports = file.public_dependency.iter().filter_map(|&position| *imports.get(position as usize)?);
        self.exports.insert(&file.name, public_imports.collect());

        let mut plan = RepairPlan {
            imports: imports.iter().map(|name| name.map(str::to_owned)).collect(),
            ..RepairPlan::default()
        };
        let required_files = node
            .type_files
            .iter()
            .chain(&node.option_files)
            .filter(|&&dependency| self.graph.may_import(file_index, dependency));
        plan.added_imports = required_files.map(|&dependency| self.get_file_name(dependency).to_owned()).collect();
        if !node.is_complete || node.type_files.iter().any(|&dependency| !self.graph.may_import(file_index, dependency))
        {
            self.supply_types(file_index, &mut plan);
        }
        let get_public_imports = |name: &str| self.exports.get(name).into_iter().flatten().copied();
        let visible_files = expand_public_imports(imports.into_iter().flatten().collect(), get_public_imports);
        plan.added_imports.retain(|name| !visible_files.contains(name.as_str()));
        plan
    }

    fn resolve_import_names(&self, file_index: usize) -> Vec<Option<&'a str>> {
        let mut seen_names = HashSet::new();
        let imports = self.index.files()[file_index].iter_imports().zip(&self.graph.nodes[file_index].imports);
        let new_names = imports.map(|(name, target)| match *target {
            Some(target) => self.graph.may_import(file_index, target).then(|| self.get_file_name(target)),
            None => Some(name),
        });
        new_names.map(|name| name.filter(|&name| !name.is_empty() && seen_names.insert(name))).collect()
    }

    fn supply_types(&mut self, file_index: usize, plan: &mut RepairPlan) {
        let missing_imports: Vec<_> = self.iter_missing_imports(file_index).collect();
        for reference in graph::iter_references(self.index, self.index.files()[file_index]) {
            if reference
                .provider
                .is_some_and(|dependency| dependency == file_index || self.graph.may_import(file_index, dependency))
            {
                continue;
            }
            let (name, file) =
                self.placeholders.add_type(self.index, &reference.name[1..], reference.expected_kind, &missing_imports);
            plan.added_imports.insert(file);
            if name != reference.name[1..] {
                plan.replaced_types.insert(
                    (reference.name.to_owned(), reference.expected_kind == ExpectedSymbolKind::Enum),
                    format!(".{name}"),
                );
            }
        }
    }
}

impl RepairPlan {
    pub fn apply_to_file(self, file: &mut DescriptorFile) {
        file.apply_repairs(|proto, repairs| {
            let mut changes = self.list_import_repairs(proto);
            if !changes.is_empty() {
                proto.edit_preserving_comments(|proto| proto.set_imports(self.imports, self.added_imports));
                repairs.append(&mut changes);
            }
            self.skew_repairs.apply_to_file(proto, repairs);
            replace_types(proto, self.replaced_types, repairs);
        });
    }

    fn list_import_repairs(&self, file: &FileProto) -> Vec<Repair> {
        let changed_imports =
            file.iter_imports().zip(&self.imports).filter(|(old_name, new_name)| new_name.as_deref() != Some(old_name));
        let mut repairs = Vec::from_iter(changed_imports.map(|(old_name, new_name)| match new_name {
            Some(new_name) => Repair::ImportRewritten { from: old_name.to_owned(), to: new_name.clone() },
            None => Repair::ImportDropped { import: old_name.to_owned() },
        }));
        if !self.added_imports.is_empty() {
            repairs.push(Repair::ImportsAdded { imports: self.added_imports.iter().cloned().collect() });
        }
        if file
            .public_dependency
            .iter()
            .chain(&file.weak_dependency)
            .any(|&position| position as usize >= file.dependency.len())
        {
            repairs.push(Repair::ImportModifiersDropped);
        }
        repairs
    }
}

fn replace_types(file: &mut FileProto, replaced_types: BTreeMap<(String, bool), String>, repairs: &mut Vec<Repair>) {
    if replaced_types.is_empty() {
        return;
    }
    file.for_each_reference_mut(|_, name, expected_kind| {
        if let Some(new_name) = replaced_types.get(&(name.clone(), *expected_kind == ExpectedSymbolKind::Enum)) {
            name.clone_from(new_name);
        }
    });
    repairs.extend(
        replaced_types
            .iter()
            .map(|((from, _), to)| Repair::TypeReplaced { from: from[1..].into(), to: to[1..].into() }),
    );
}
