//! Lists the changes between two outlines: packages, paired declarations, and declarations that one side lacks.

use std::collections::{BTreeSet, HashSet};

use schema::Loss;

use super::change::{Change, ChangeAction, ChangeClass, Hunk, SymbolKind, Verdict};
use super::change_builder::{
    build_absence_verdict, build_declaration_change, build_member_change, mark_overlay_removal,
};
use super::declaration_pair::{self, RequiredEnums};
use super::losses::Losses;
use super::outline::{Declaration, Outline};
use super::pairs::DeclarationMapping;

pub struct Comparison {
    pub hunks: Vec<Hunk>,
    /// The number of changed well-known types that are omitted because no other declaration uses them.
    pub omitted_well_known_count: usize,
}

pub fn compare_outlines(pairs: &DeclarationMapping, should_compare_all: bool) -> Comparison {
    let mut comparison = Comparison { hunks: list_package_changes(pairs), omitted_well_known_count: 0 };
    let required_enums = RequiredEnums::new(pairs);
    let (old_form, new_form) = (SchemaForm::new(pairs.old, pairs.new), SchemaForm::new(pairs.new, pairs.old));
    for (old, new) in pairs.list_pairs() {
        let hunk = match (old, new) {
            (Some(old), Some(new)) => declaration_pair::compare_declarations(pairs, &required_enums, old, new),
            (Some(old), None) => new_form.classify_absence(old).map(|is_certain| {
                let changes = list_symbol_changes(old, ChangeAction::Removed, is_certain);
                let changes = changes.into_iter().map(|removal| mark_overlay_removal(pairs.old, removal)).collect();
                Hunk { old: old.format_source(), new: Vec::new(), changes }
            }),
            (None, Some(new)) => old_form.classify_absence(new).map(|is_certain| {
                // Between two bundles, what the new one gains is the result that the user wants.
                let is_certain = is_certain || new.losses.contains(Loss::UnusedDeclarations);
                let changes = list_symbol_changes(new, ChangeAction::Added, is_certain);
                Hunk { old: Vec::new(), new: new.format_source(), changes }
            }),
            (None, None) => None,
        };
        let is_unused = old.is_none_or(|old| old_form.is_unused_well_known(old))
            && new.is_none_or(|new| new_form.is_unused_well_known(new));
        match hunk {
            Some(_) if is_unused && !should_compare_all => comparison.omitted_well_known_count += 1,
            hunk => comparison.hunks.extend(hunk),
        }
    }
    comparison
}

/// What one side can show of the declarations of the other side.
struct SchemaForm<'a> {
    outline: &'a Outline,
    /// The losses of all its reconstructed files.
    losses: Losses,
    /// Whether both sides have a descriptor or source file of the same name, other than a well-known file.
    has_common_exact_file: bool,
    declared_kinds: HashSet<SymbolKind>,
    /// The keys of the declarations that are not well-known, and of their dependencies.
    used_keys: HashSet<&'a str>,
}

impl<'a> SchemaForm<'a> {
    fn new(outline: &'a Outline, other_outline: &Outline) -> Self {
        let own_declarations: Vec<_> =
            outline.list_compared_declarations().filter(|(_, declaration)| !declaration.is_well_known()).collect();
        Self {
            outline,
            losses: outline.losses_by_package.values().fold(Losses::default(), |losses, &other| losses | other),
            has_common_exact_file: own_declarations.iter().any(|(_, declaration)| {
                [outline, other_outline].iter().all(|side| side.packages.contains_key(&declaration.file))
            }),
            declared_kinds: outline.declarations.values().map(|declaration| declaration.kind).collect(),
            used_keys: outline.find_dependencies(own_declarations.iter().map(|&(key, _)| key).collect()),
        }
    }

    /// Returns whether the absence of `declaration` from this side is certain, or `None` if this side cannot show it.
    fn classify_absence(&self, declaration: &Declaration) -> Option<bool> {
        let losses = match self.outline.losses_by_package.get(&declaration.package) {
            _ if self.outline.packages.contains_key(&declaration.file) => return Some(true),
            Some(&losses) => losses,
            // A script that is bundled with descriptors must not hide the removal of one of them.
            None if self.has_common_exact_file && declaration.losses == Losses::default() => return Some(true),
            None => self.losses,
        };
        let is_kind_lost = match declaration.kind {
            SymbolKind::Service => losses.contains(Loss::Services),
            SymbolKind::Extension => losses.contains(Loss::Options),
            SymbolKind::Enum => losses.contains(Loss::EnumLinks),
            _ => false,
        };
        if is_kind_lost {
            return self.declared_kinds.contains(&declaration.kind).then_some(false);
        }
        Some(!losses.contains(Loss::UnusedDeclarations))
    }

    /// A schema that consists of well-known types uses all of them.
    fn is_unused_well_known(&self, declaration: &Declaration) -> bool {
        let is_used = declaration.kind != SymbolKind::Extension && self.used_keys.contains(declaration.name.as_str());
        declaration.is_well_known() && !is_used && !self.used_keys.is_empty()
    }
}

/// Lists the files whose package changed. A file whose declarations all still exist was only renamed.
fn list_package_changes(pairs: &DeclarationMapping) -> Vec<Hunk> {
    let missing_declarations = pairs.old.list_compared_declarations().filter(|(key, _)| !pairs.contains_pair(key, key));
    let files: BTreeSet<_> = missing_declarations.map(|(_, declaration)| &declaration.file).collect();
    let build_hunk = |file: &String| {
        let (old, new) = (pairs.old.packages.get(file)?, pairs.new.packages.get(file)?);
        let [old, new] = (old != new).then(|| [old, new].map(|package| format!("package {package};")))?;
        let verdict = Verdict::new(ChangeClass::Breaking, "the package is part of RPC paths and of type URLs in Any");
        let change = Change::from_file(ChangeAction::Changed, file, verdict);
        let change = Change { old: Some(old.clone()), new: Some(new.clone()), ..change };
        Some(Hunk { old: vec![old], new: vec![new], changes: vec![change] })
    };
    files.into_iter().filter_map(build_hunk).collect()
}

/// Lists an added or removed declaration and its members. A removed type breaks only the members that refer to it.
fn list_symbol_changes(declaration: &Declaration, action: ChangeAction, is_certain: bool) -> Vec<Change> {
    let build_verdict = |is_rpc: bool| match action {
        _ if !is_certain => build_absence_verdict(action),
        ChangeAction::Added => Verdict::new(ChangeClass::Additive, ""),
        _ if is_rpc => Verdict::new(ChangeClass::Breaking, "removed"),
        _ => Verdict::new(ChangeClass::NameOnly, ""),
    };
    let declaration_change = (declaration.kind != SymbolKind::Extension)
        .then(|| build_declaration_change(action, declaration, build_verdict(false)));
    let build_change = |(key, member)| {
        build_member_change(action, declaration, key, member, build_verdict(declaration.kind == SymbolKind::Service))
    };
    declaration_change.into_iter().chain(declaration.members.iter().map(build_change)).collect()
}
