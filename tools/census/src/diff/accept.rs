//! Marks the breaking changes that the file of `--accept` lists.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use schema::model::get_parent_scope;

use super::change::{ChangeClass, SymbolKind};
use super::report::DiffReport;

/// Keeps the time linear for a line that consists of `#`.
const MAX_COMMENT_START_COUNT: usize = 16;

pub fn read_accept_file(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("--accept: cannot read {}", path.display()))
}

/// Each line of `text` is a line of `--only breaking`, or a name that covers every symbol in it. `#` starts a comment.
/// Adds a note for each line that matches no breaking change.
pub fn mark_accepted_changes(report: &mut DiffReport, text: &str) {
    let lines = (1..).zip(cli::strip_byte_order_mark(text).lines().map(str::trim));
    let lines: Vec<_> = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect();
    let mut line_numbers_by_entry = HashMap::<_, Vec<usize>>::new();
    for &(number, line) in &lines {
        // A default value or a file name may contain `#` too, so the entry may end at any of them.
        for end in line.match_indices('#').map(|(offset, _)| offset).take(MAX_COMMENT_START_COUNT).chain([line.len()]) {
            line_numbers_by_entry.entry(line[..end].trim_end().trim_start_matches('.')).or_default().push(number);
        }
    }
    let mut matched_line_numbers = HashSet::<usize>::new();
    for change in report.list_changes_mut().filter(|change| change.class == ChangeClass::Breaking) {
        let line = change.format_line();
        let scopes = std::iter::successors(Some(change.symbol.as_str()), |name| {
            Some(get_parent_scope(name)).filter(|scope| !scope.is_empty() && change.kind != SymbolKind::File)
        });
        for numbers in scopes.chain([line.as_str()]).filter_map(|entry| line_numbers_by_entry.get(entry)) {
            matched_line_numbers.extend(numbers);
            change.is_accepted = true;
        }
    }
    let unmatched_lines = lines.iter().filter(|(number, _)| !matched_line_numbers.contains(number));
    let format_note =
        |(number, line): &(usize, &str)| format!("Line {number} of --accept matches no breaking change: {line}");
    report.notes.extend(unmatched_lines.map(format_note));
}
