//! Lists the changes between two paired declarations, member by member.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use schema::Loss;
use schema::model::get_parent_scope;

use super::change::{Change, ChangeAction, ChangeClass, ChangeReasons, Hunk, SymbolKind, UsageKey, Verdict};
use super::change_builder::{
    build_absence_verdict, build_declaration_change, build_member_change, mark_overlay_removal,
};
use super::losses::Losses;
use super::names::NameMatcher;
use super::oneofs::OneofRules;
use super::outline::{self, Declaration, Member, MemberDetail, MemberKey, Outline, ValueDetail};
use super::pairs::DeclarationMapping;
use super::rules::MemberRules;

/// For each closed enum that is the type of a required field, that field. A parser stores an unknown value of such an
/// enum as an unknown field, and then fails its check of the required fields.
pub struct RequiredEnums<'a> {
    old: HashMap<&'a str, &'a str>,
    new: HashMap<&'a str, &'a str>,
}

impl<'a> RequiredEnums<'a> {
    pub fn new(pairs: &DeclarationMapping<'a>) -> Self {
        let index_fields = |outline: &'a Outline| {
            let members =
                outline.list_compared_declarations().flat_map(|(_, declaration)| declaration.members.values());
            let build_entry = |member: &'a Member| {
                let enumeration = outline.find_declaration(&member.as_field()?.type_name)?;
                enumeration.is_closed.then_some((enumeration.name.as_str(), member.symbol.as_str()))
            };
            members.filter(|member| member.is_required()).filter_map(build_entry).collect()
        };
        Self { old: index_fields(pairs.old), new: index_fields(pairs.new) }
    }
}

/// Returns `None` if `old` and `new` do not differ.
pub fn compare_declarations(
    pairs: &DeclarationMapping,
    required_enums: &RequiredEnums,
    old: &Declaration,
    new: &Declaration,
) -> Option<Hunk> {
    let pair = DeclarationPair {
        pairs,
        required_enums,
        old,
        new,
        losses: old.losses | new.losses,
        names: NameMatcher::new(old, new),
        oneofs: OneofRules::new(old, new),
        reserved_ranges: merge_ranges(&new.reserved_numbers),
        reserved_names: new.reserved_names.iter().map(String::as_str).collect(),
    };
    let changes = pair.list_changes();
    (!changes.is_empty()).then(|| Hunk { old: old.format_source(), new: pair.format_new_source(&changes), changes })
}

struct DeclarationPair<'a> {
    pairs: &'a DeclarationMapping<'a>,
    required_enums: &'a RequiredEnums<'a>,
    old: &'a Declaration,
    new: &'a Declaration,
    /// What either side cannot show.
    losses: Losses,
    names: NameMatcher<'a>,
    oneofs: OneofRules<'a>,
    /// The new schema's reserved numbers, sorted and merged.
    reserved_ranges: Vec<RangeInclusive<i32>>,
    reserved_names: HashSet<&'a str>,
}

impl DeclarationPair<'_> {
    fn list_changes(&self) -> Vec<Change> {
        let existing_member_changes =
            self.old.members.iter().filter_map(|(key, old)| match self.new.members.get(key) {
                Some(new) => self.compare_members(key, old, new),
                None => Some(self.build_removal(key, old)),
            });
        let added_members = self.new.members.iter().filter(|(key, _)| !self.old.members.contains_key(key));
        let additions = added_members.map(|(key, new)| self.build_addition(key, new));
        let changes = self.compare_headings().into_iter().chain(existing_member_changes).chain(additions);
        let mut changes: Vec<_> = changes.chain(self.list_removed_reservations()).collect();
        changes.iter_mut().for_each(|change| _ = change.new_symbol.get_or_insert_with(|| self.new.name.clone()));
        changes
    }

    /// Formats the new declaration with the old text of each unchanged line, which another form may spell differently.
    fn format_new_source(&self, changes: &[Change]) -> Vec<String> {
        let differences = changes.iter().filter(|change| change.class.is_difference());
        let changed_lines: HashSet<_> = differences.filter_map(|change| change.new.as_ref()).collect();
        let select_line =
            |old: Option<String>, new: String| old.filter(|_| !changed_lines.contains(&new)).unwrap_or(new);
        let members =
            self.new.members.iter().map(|(key, new)| {
                select_line(self.old.members.get(key).map(|old| old.source.clone()), new.source.clone())
            });
        let options: Vec<_> = if self.new.losses.contains(Loss::Options) {
            let removed_lines: HashSet<_> = changes.iter().filter_map(|change| change.old.as_ref()).collect();
            self.old.format_options().filter(|line| !removed_lines.contains(line)).collect()
        } else {
            self.new.format_options().filter(|_| !self.old.losses.contains(Loss::Options)).collect()
        };
        let heading = select_line(Some(self.old.format_heading()), self.new.format_heading());
        [heading].into_iter().chain(members).chain(options).chain(["}".into()]).collect()
    }

    fn compare_headings(&self) -> Option<Change> {
        let (old, new) = (self.old, self.new);
        let mut reasons = ChangeReasons::default();
        if old.name != new.name && !self.losses.has_inexact_type_names() {
            reasons.add_name_only_reason(format!("renamed to {}", new.name));
        }
        let is_nested = self.pairs.old.find_declaration(get_parent_scope(&old.name)).is_some();
        let is_file_known = !self.losses.contains(Loss::FileNames) && !self.pairs.old.is_from_overlay(&old.name);
        if old.file != new.file && is_file_known && !is_nested && old.kind != SymbolKind::Extension {
            reasons.add_name_only_reason(format!("moved to {}", new.file));
        }
        if old.is_message_set != new.is_message_set && !self.losses.contains(Loss::Options) {
            reasons.add_breaking_reason("message_set_wire_format changed");
        }
        if old.is_closed != new.is_closed && !self.losses.contains(Loss::Presence) {
            reasons.add_parsing_reason(if new.is_closed {
                "now closed, so a field with an unknown number is unset"
            } else {
                "now open, so a field retains an unknown number"
            });
        }
        let verdict = reasons.into_verdict().or_else(|| self.confirm_overlay_symbol(&old.name, &new.name))?;
        Some(Change {
            new: Some(new.format_heading()),
            ..build_declaration_change(ChangeAction::Changed, old, verdict)
        })
    }

    fn confirm_overlay_symbol(&self, old_symbol: &str, new_symbol: &str) -> Option<Verdict> {
        let is_confirmed = self.pairs.old.is_from_overlay(old_symbol) && !self.pairs.new.is_from_overlay(new_symbol);
        is_confirmed.then(|| Verdict::new(ChangeClass::Confirmed, "the new schema declares it as the overlay does"))
    }

    fn compare_members(&self, key: &MemberKey, old: &Member, new: &Member) -> Option<Change> {
        let mut reasons = ChangeReasons::default();
        let is_same_name = self.names.is_same_name(old, new);
        match self.names.find_new_number(key, old) {
            Some(number) => {
                reasons.add_breaking_reason(format!("{} is now {number}, and its number means {}", old.name, new.name))
            }
            None if !is_same_name => reasons.add_json_reason("renamed"),
            None => {}
        }
        let rules = MemberRules {
            pairs: self.pairs,
            old_losses: self.old.losses,
            new_losses: self.new.losses,
            is_unresolved: old.is_unresolved || new.is_unresolved,
        };
        let mut affects_absent_field = false;
        match (&old.detail, &new.detail) {
            (MemberDetail::Field(old_field), MemberDetail::Field(new_field)) => {
                affects_absent_field = rules.compare_fields(old_field, new_field, &mut reasons);
                self.oneofs.compare_oneofs(old_field, new_field, &mut reasons);
                let is_json_name_known = self.names.is_exact() && !self.losses.contains(Loss::JsonNames);
                if is_same_name && is_json_name_known && old_field.json_name != new_field.json_name {
                    reasons
                        .add_json_reason(format!("json_name was {}, is {}", old_field.json_name, new_field.json_name));
                }
            }
            (MemberDetail::Rpc(old_rpc), MemberDetail::Rpc(new_rpc)) => {
                if self.old.name != self.new.name && !self.losses.has_inexact_type_names() {
                    reasons.add_breaking_reason("its path changed");
                }
                rules.compare_rpcs(old_rpc, new_rpc, &mut reasons);
            }
            (MemberDetail::Value(old_value), MemberDetail::Value(new_value)) if is_same_name => {
                self.compare_values(key, old_value, new_value, &mut reasons)
            }
            _ => {}
        }
        if new.is_deprecated && !old.is_deprecated && !self.losses.contains(Loss::Options) {
            reasons.add_name_only_reason("deprecated");
        }
        let verdict = reasons.into_verdict().or_else(|| self.confirm_overlay_symbol(&old.symbol, &new.symbol))?;
        let change = build_member_change(ChangeAction::Changed, self.old, key, old, verdict);
        let usage_key =
            if affects_absent_field { UsageKey::Type(self.old.name.clone()) } else { change.usage_key.clone() };
        Some(Change { new: Some(new.source.clone()), new_symbol: Some(new.symbol.clone()), usage_key, ..change })
    }

    fn compare_values(&self, key: &MemberKey, old: &ValueDetail, new: &ValueDetail, reasons: &mut ChangeReasons) {
        if !self.names.is_exact() || self.losses.contains(Loss::Options) {
            return;
        }
        let is_retained = |alias| self.new.numbers.get(alias).is_some_and(|&number| MemberKey::Number(number) == *key);
        if !old.aliases.iter().all(is_retained) {
            reasons.add_json_reason("an alias was removed");
        } else if old.aliases != new.aliases {
            reasons.add_name_only_reason("its aliases changed");
        }
        if old.custom_json_name != new.custom_json_name {
            reasons.add_json_reason("its JSON name changed");
        }
    }

    fn build_removal(&self, key: &MemberKey, old: &Member) -> Change {
        let new_number = self.names.find_new_number(key, old);
        let description = new_number.map_or("deleted".into(), |number| format!("renumbered to {number}"));
        let may_be_omitted = self.new.losses.contains(Loss::UnusedMembers)
            || (self.old.kind == SymbolKind::Extension && self.new.losses.contains(Loss::UnusedDeclarations));
        let build_breaking_verdict =
            |detail: String| Verdict::new(ChangeClass::Breaking, description.clone() + &detail);
        let verdict = match *key {
            _ if new_number.is_none() && may_be_omitted => build_absence_verdict(ChangeAction::Removed),
            MemberKey::Name(_) => Verdict::new(ChangeClass::Breaking, "removed or renamed"),
            _ if self.old.kind == SymbolKind::Extension => Verdict::new(ChangeClass::NameOnly, &description),
            _ if old.is_required() => build_breaking_verdict(", and it was required".into()),
            _ if let Some(field) = self.required_enums.new.get(self.new.name.as_str()) => {
                build_breaking_verdict(format!(", so a message with this value lacks the required field {field}"))
            }
            MemberKey::Number(number) if self.is_reserved(&(number..=number)) => {
                let breaks_json = new_number.is_none() && !self.reserved_names.contains(old.name.as_str());
                let name_remark = if breaks_json { ", but its name is not" } else { "" };
                let reason = format!("{description}; {number} is reserved{name_remark}");
                Verdict { breaks_json, ..Verdict::new(ChangeClass::NameOnly, reason) }
            }
            MemberKey::Number(_) if self.new.losses.contains(Loss::Options) => build_breaking_verdict(String::new()),
            MemberKey::Number(number) => build_breaking_verdict(format!(" without reserving {number}")),
        };
        let change = build_member_change(ChangeAction::Removed, self.old, key, old, verdict);
        if new_number.is_some() { change } else { mark_overlay_removal(self.pairs.old, change) }
    }

    fn build_addition(&self, key: &MemberKey, new: &Member) -> Change {
        let [may_old_omit, may_new_omit] = [self.old, self.new].map(|side| side.losses.contains(Loss::UnusedMembers));
        let verdict = match self.required_enums.old.get(self.old.name.as_str()) {
            _ if may_old_omit && !may_new_omit => build_absence_verdict(ChangeAction::Added),
            _ if may_old_omit => Verdict::new(ChangeClass::Additive, ""),
            _ if new.is_required() => Verdict::new(ChangeClass::Breaking, "required, and old senders leave it out"),
            Some(field) => Verdict::new(
                ChangeClass::Breaking,
                format!("for an old reader, a message with this value lacks the required field {field}"),
            ),
            None => Verdict::new(ChangeClass::Additive, ""),
        };
        let change = build_member_change(ChangeAction::Added, self.new, key, new, verdict);
        Change { usage_key: UsageKey::Type(self.old.name.clone()), ..change }
    }

    fn is_reserved(&self, range: &RangeInclusive<i32>) -> bool {
        let candidate_index = self.reserved_ranges.partition_point(|reserved_range| reserved_range.end() < range.end());
        self.reserved_ranges.get(candidate_index).is_some_and(|reserved_range| reserved_range.start() <= range.start())
    }

    /// A form without reservations shows the removal of one only by using the number.
    fn list_removed_reservations(&self) -> Vec<Change> {
        let has_reservations = !self.new.losses.contains(Loss::Options);
        let is_number_freed = |range: &&RangeInclusive<i32>| match has_reservations {
            true => !self.is_reserved(range),
            false => {
                let next_member = self.new.members.range(MemberKey::Number(*range.start())..).next();
                next_member.is_some_and(|(key, _)| *key <= MemberKey::Number(*range.end()))
            }
        };
        let is_name_freed = |name: &&String| has_reservations && !self.reserved_names.contains(name.as_str());
        let numbers = self.old.reserved_numbers.iter().filter(is_number_freed).map(outline::format_reserved_range);
        let names =
            self.old.reserved_names.iter().filter(is_name_freed).map(|name| outline::format_reserved_name(name));
        let build_change = |line| {
            let verdict = Verdict::new(ChangeClass::Breaking, "no longer reserved, so it can take on a new meaning");
            let change = build_declaration_change(ChangeAction::Changed, self.old, verdict);
            Change { old: Some(line), new: None, usage_key: UsageKey::None, ..change }
        };
        numbers.chain(names).map(build_change).collect()
    }
}

fn merge_ranges(ranges: &[RangeInclusive<i32>]) -> Vec<RangeInclusive<i32>> {
    let mut ranges = ranges.to_vec();
    ranges.sort_by_key(|range| *range.start());
    ranges.dedup_by(|next_range, previous_range| {
        let is_adjacent = *next_range.start() <= previous_range.end().saturating_add(1);
        if is_adjacent {
            *previous_range = *previous_range.start()..=*previous_range.end().max(next_range.end());
        }
        is_adjacent
    });
    ranges
}
