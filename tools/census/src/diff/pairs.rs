//! Maps each declaration of the old schema to its counterpart in the new schema.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use schema::Loss;
use schema::model::{get_short_name, join_name};

use super::change::SymbolKind;
use super::names::{fold_member_names, fold_name};
use super::outline::{Declaration, MemberDetail, Outline};

pub struct DeclarationMapping<'a> {
    pub old: &'a Outline,
    pub new: &'a Outline,
    /// Keys into the two outlines. A type that was split in two is in two pairs.
    pairs: BTreeSet<(&'a str, &'a str)>,
    /// The keys that denote the same declaration on both sides. A synthetic name may denote two unrelated ones.
    common_keys: HashSet<&'a str>,
}

impl<'a> DeclarationMapping<'a> {
    /// Pairs by name, then pairs a removed type with an added one that has the same references or the same members.
    pub fn new(old: &'a Outline, new: &'a Outline) -> Self {
        let is_common = |(key, old): &(&String, &Declaration)| {
            new.find_declaration(key).is_some_and(|new| {
                !(old.losses | new.losses).contains(Loss::TypeNames) || has_similar_members(old, new)
            })
        };
        let common_keys = old.declarations.iter().filter(is_common).map(|(key, _)| key.as_str()).collect();
        let mut pairs = Self { old, new, pairs: BTreeSet::new(), common_keys };
        for (key, declaration) in old.list_compared_declarations() {
            if pairs.common_keys.contains(key) {
                pairs.add_pair(key, key);
            } else if let Some(new_package) = new.packages.get(&declaration.file)
                && old.packages.contains_key(&declaration.file)
            {
                pairs.add_pair(key, &join_name(new_package, get_local_name(declaration)));
            }
        }
        let fold_local_name = |declaration| Some(fold_name(get_local_name(declaration)));
        let list_member_names = |declaration: &'a Declaration| {
            let names = fold_member_names(declaration);
            (!names.is_empty()).then_some(names)
        };
        let list_member_sources = |declaration: &'a Declaration| {
            let sources: Vec<_> = declaration.members.values().map(|member| member.source.as_str()).collect();
            (declaration.kind != SymbolKind::Service && !sources.is_empty()).then_some((&declaration.file, sources))
        };
        if !old.losses_by_package.is_empty() || !new.losses_by_package.is_empty() {
            pairs.add_unique_pairs(fold_local_name, |old, new| {
                (old.losses | new.losses).has_inexact_type_names() && has_similar_members(old, new)
            });
            pairs.add_unique_pairs(list_member_names, |old, new| (old.losses | new.losses).has_inexact_type_names());
        }
        pairs.add_unique_pairs(list_member_sources, |_, _| true);
        pairs
    }

    /// Whether the sides have a declaration in common that is not well-known, or the old side has no such declaration.
    pub fn has_own_pair(&self) -> bool {
        let is_own = |key| self.old.find_declaration(key).is_some_and(|declaration| !declaration.is_well_known());
        self.pairs.iter().any(|&(old_key, _)| is_own(old_key))
            || !self.old.list_compared_declarations().any(|(key, _)| is_own(key))
    }

    pub fn contains_pair(&self, old: &str, new: &str) -> bool {
        self.pairs.contains(&(old, new))
    }

    /// Returns every pair, then the removed declarations, then the added ones.
    pub fn list_pairs(&self) -> Vec<(Option<&'a Declaration>, Option<&'a Declaration>)> {
        let matched_pairs =
            self.pairs.iter().map(|(old, new)| (self.old.find_declaration(old), self.new.find_declaration(new)));
        let matched_pairs = matched_pairs.filter(|(old, new)| {
            old.iter().chain(new).all(|declaration| !declaration.is_supplied && !declaration.is_map_entry)
        });
        let [removed_declarations, added_declarations] = self.list_unpaired_declarations().map(|mut declarations| {
            declarations.retain(|(_, declaration)| declaration.is_in_scope);
            declarations
        });
        matched_pairs
            .chain(removed_declarations.iter().map(|old| (Some(old.1), None)))
            .chain(added_declarations.iter().map(|new| (None, Some(new.1))))
            .collect()
    }

    /// Returns the declarations that only the old side has, and those that only the new side has, even out of scope.
    fn list_unpaired_declarations(&self) -> [Vec<(&'a str, &'a Declaration)>; 2] {
        let (old_keys, new_keys): (HashSet<_>, HashSet<_>) = self.pairs.iter().copied().unzip();
        [(self.old, self.new, old_keys), (self.new, self.old, new_keys)].map(|(side, other_side, paired_keys)| {
            let is_unpaired = |&(key, declaration): &(&str, &Declaration)| {
                let namesake = other_side.find_declaration(key).filter(|_| self.common_keys.contains(key));
                !paired_keys.contains(key)
                    && namesake.is_none_or(|namesake| namesake.kind != declaration.kind)
                    && !declaration.is_supplied
                    && !declaration.is_map_entry
                    && !other_side.supplied_files.contains(&declaration.file)
            };
            side.declarations.iter().map(|(key, declaration)| (key.as_str(), declaration)).filter(is_unpaired).collect()
        })
    }

    /// Adds a pair, and the renames that follow from it.
    fn add_pair(&mut self, old_key: &str, new_key: &str) {
        let mut pending_pairs = vec![(old_key.to_owned(), new_key.to_owned())];
        while let Some((old_key, new_key)) = pending_pairs.pop() {
            let entries =
                self.old.declarations.get_key_value(&old_key).zip(self.new.declarations.get_key_value(&new_key));
            let Some(((old_key, old), (new_key, new))) = entries else { continue };
            // Changing a field to a structurally equal type, such as Timestamp to Duration, changes its meaning.
            let is_related = old.file == new.file
                || get_short_name(old_key) == get_short_name(new_key)
                || (old.losses | new.losses).has_inexact_type_names();
            let is_rename = is_related
                && !self.common_keys.contains(old_key.as_str())
                && !self.common_keys.contains(new_key.as_str());
            let is_pairable = old_key == new_key || (is_rename && !old.is_supplied && !new.is_supplied);
            if old.kind == new.kind && is_pairable && self.pairs.insert((old_key, new_key)) {
                pending_pairs.extend(list_referenced_type_pairs(old, new));
                if old_key != new_key {
                    let prefix = format!("{old_key}.");
                    let nested_keys = self.old.declarations.range(prefix.clone()..).map(|(key, _)| key);
                    let nested_keys = nested_keys.map_while(|key| Some((key, key.strip_prefix(&prefix)?)));
                    let children = nested_keys.filter(|(_, suffix)| !suffix.contains('.'));
                    pending_pairs.extend(children.map(|(key, suffix)| (key.clone(), format!("{new_key}.{suffix}"))));
                }
            }
        }
    }

    /// Pairs an unpaired declaration of each side if no other has their signature and `is_match` accepts them.
    fn add_unique_pairs<S: Eq + Hash>(
        &mut self,
        compute_signature: impl Fn(&'a Declaration) -> Option<S>,
        is_match: impl Fn(&Declaration, &Declaration) -> bool,
    ) {
        let mut candidates: HashMap<_, [Vec<_>; 2]> = HashMap::new();
        for (side_index, declarations) in self.list_unpaired_declarations().into_iter().enumerate() {
            for (key, declaration) in declarations {
                if let Some(signature) =
                    compute_signature(declaration).filter(|_| declaration.kind != SymbolKind::Extension)
                {
                    candidates.entry((declaration.kind, signature)).or_default()[side_index].push((key, declaration));
                }
            }
        }
        for [old, new] in candidates.into_values() {
            if let ([(old_key, old)], [(new_key, new)]) = (&old[..], &new[..])
                && (old.is_in_scope || new.is_in_scope)
                && is_match(old, new)
            {
                self.add_pair(old_key, new_key);
            }
        }
    }
}

/// Returns the name of `declaration` without its package.
fn get_local_name(declaration: &Declaration) -> &str {
    let local_name = declaration.name.strip_prefix(&declaration.package).unwrap_or(&declaration.name);
    local_name.trim_start_matches('.')
}

/// Whether both declarations have more than half of the member names of the smaller one, or either has no members.
fn has_similar_members(old: &Declaration, new: &Declaration) -> bool {
    let [old_names, new_names] = [old, new].map(fold_member_names);
    let smaller_count = old_names.len().min(new_names.len());
    smaller_count == 0 || old_names.intersection(&new_names).count() * 2 > smaller_count
}

/// The types that the same member refers to on each side.
fn list_referenced_type_pairs(old: &Declaration, new: &Declaration) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (key, member) in &old.members {
        match (&member.detail, new.members.get(key).map(|member| &member.detail)) {
            (MemberDetail::Field(old), Some(MemberDetail::Field(new))) => pairs.push((&old.type_name, &new.type_name)),
            (MemberDetail::Rpc(old), Some(MemberDetail::Rpc(new))) => {
                pairs.extend([(&old.input, &new.input), (&old.output, &new.output)])
            }
            _ => {}
        }
    }
    pairs.into_iter().filter(|(old, _)| !old.is_empty()).map(|(old, new)| (old.clone(), new.clone())).collect()
}
