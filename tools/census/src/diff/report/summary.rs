//! The result of a comparison, with its totals and its JSON form.

use std::collections::HashSet;

use clap::ValueEnum;
use cli::format_count;
use schema::model::get_parent_scope;
use serde_json::{Value, json};

use crate::diff::change::{Change, ChangeAction, ChangeClass, Hunk, SymbolKind};
use crate::diff::change_builder::OVERLAY_REASON;
use crate::diff::locations::SourceLocations;

const KINDS: [SymbolKind; 8] = [
    SymbolKind::File,
    SymbolKind::Service,
    SymbolKind::Rpc,
    SymbolKind::Message,
    SymbolKind::Field,
    SymbolKind::Enum,
    SymbolKind::EnumValue,
    SymbolKind::Extension,
];

#[derive(Default)]
pub struct DiffReport {
    pub hunks: Vec<Hunk>,
    /// The kind of each compared symbol of the old schema.
    pub compared_kinds: Vec<SymbolKind>,
    /// Remarks on the scope of the comparison, printed before the totals.
    pub notes: Vec<String>,
    /// False if a part of either input could not be read.
    pub is_complete: bool,
    /// The classes to list, or none for all. The totals and the exit status always cover every change.
    pub selected_classes: Vec<ChangeClass>,
    pub locations: SourceLocations,
}

impl DiffReport {
    fn list_changes(&self) -> impl Iterator<Item = &Change> {
        self.hunks.iter().flat_map(|hunk| &hunk.changes)
    }

    pub fn list_changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        self.hunks.iter_mut().flat_map(|hunk| &mut hunk.changes)
    }

    fn list_differences(&self, action: ChangeAction) -> impl Iterator<Item = &Change> {
        self.list_changes().filter(move |change| change.action == action && change.class.is_difference())
    }

    fn filter_by_class(&self, class: ChangeClass) -> impl Iterator<Item = &Change> {
        self.list_changes().filter(move |change| change.class == class)
    }

    fn is_selected(&self, class: ChangeClass) -> bool {
        self.selected_classes.is_empty() || self.selected_classes.contains(&class)
    }

    /// Returns the selected classes in ascending order of severity.
    pub fn list_printed_classes(&self) -> impl DoubleEndedIterator<Item = ChangeClass> {
        ChangeClass::value_variants().iter().copied().filter(|&class| self.is_selected(class))
    }

    /// Returns the changes of `class`, failures first, without the members of a type that is listed as a whole.
    pub fn list_entries(&self, class: ChangeClass) -> Vec<&Change> {
        let is_whole = |change: &&Change| change.action != ChangeAction::Changed && change.reason != OVERLAY_REASON;
        let whole_symbols: HashSet<_> = self
            .filter_by_class(class)
            .filter(is_whole)
            .map(|change| (change.symbol.as_str(), change.action))
            .collect();
        let is_covered = |change: &Change| whole_symbols.contains(&(get_parent_scope(&change.symbol), change.action));
        let mut entries: Vec<_> = self.filter_by_class(class).filter(|change| !is_covered(change)).collect();
        entries.sort_by_key(|change| (!change.is_failure(), &change.symbol));
        entries
    }

    pub fn has_breaking_change(&self) -> bool {
        self.list_changes().any(Change::is_failure)
    }

    pub fn to_json(&self) -> Value {
        let is_selected = |change: &&Change| self.is_selected(change.class);
        let list_differences = |action| self.list_differences(action).filter(is_selected).collect::<Vec<_>>();
        let list_class = |class| self.filter_by_class(class).filter(is_selected).collect::<Vec<_>>();
        json!({
            "breaks": self.has_breaking_change(),
            "complete": self.is_complete,
            "added": list_differences(ChangeAction::Added),
            "removed": list_differences(ChangeAction::Removed),
            "changed": list_differences(ChangeAction::Changed),
            "unconfirmed": list_class(ChangeClass::Unconfirmed),
            "confirmed": list_class(ChangeClass::Confirmed),
            "notes": self.notes,
        })
    }

    /// Formats the counts of the changes, one sentence for each action. They contain no text from a schema.
    pub fn format_totals(&self) -> Vec<String> {
        let list_action = |action| self.list_differences(action).map(|change| change.kind).collect::<Vec<_>>();
        let list_class = |class| self.filter_by_class(class).map(|change| change.kind).collect::<Vec<_>>();
        let totals = [
            ("Added", list_action(ChangeAction::Added)),
            ("Removed", list_action(ChangeAction::Removed)),
            ("Changed", list_action(ChangeAction::Changed)),
            ("Unconfirmed", list_class(ChangeClass::Unconfirmed)),
            ("Confirmed", list_class(ChangeClass::Confirmed)),
        ];
        let totals = totals.into_iter().filter(|(_, kinds)| !kinds.is_empty());
        totals.map(|(label, kinds)| format!("{label}: {}.", format_kind_counts(&kinds))).collect()
    }

    /// Formats the result as one line, which contains no text from a schema.
    pub fn format_conclusion(&self) -> String {
        let breaking_changes: Vec<_> = self.filter_by_class(ChangeClass::Breaking).collect();
        let count_matches =
            |is_match: fn(&Change) -> bool| breaking_changes.iter().filter(|change| is_match(change)).count();
        let mut parts = vec![format_count(breaking_changes.len(), "breaking change")];
        if breaking_changes.iter().any(|change| change.is_used.is_some()) {
            parts.push(format!("the recordings use {}", count_matches(|change| change.is_used == Some(true))));
        }
        if let accepted_count @ 1.. = count_matches(|change| change.is_accepted) {
            parts.push(format!("{accepted_count} accepted"));
        }
        match parts.join("; ") {
            counts if !self.is_complete => {
                format!("Incomplete, because a part of the input was skipped: {counts} in the rest.")
            }
            counts if !breaking_changes.is_empty() => format!("{counts}."),
            _ if self.hunks.is_empty() => format!("No changes in {}.", format_kind_counts(&self.compared_kinds)),
            _ if self.filter_by_class(ChangeClass::Unknown).next().is_some() => {
                "Compare the schemas to learn what breaks.".into()
            }
            _ => "Nothing breaks.".into(),
        }
    }
}

fn format_kind_counts(kinds: &[SymbolKind]) -> String {
    let counts =
        KINDS.iter().map(|kind| (kinds.iter().filter(|&symbol_kind| symbol_kind == kind).count(), kind.into()));
    let parts: Vec<_> = counts
        .filter(|&(kind_count, _)| kind_count > 0)
        .map(|(kind_count, noun)| format_count(kind_count, noun))
        .collect();
    if parts.is_empty() { "an empty schema".into() } else { parts.join(", ") }
}
