//! Prints a report for a terminal: a source diff, or one line for each change.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use similar::{Algorithm, ChangeTag};

use super::summary::DiffReport;
use crate::diff::change::{Change, ChangeClass, Hunk, escape_line};

/// Unchanged lines shown on each side of a change.
const CONTEXT_LINE_COUNT: usize = 2;
/// After a longer diff, the breaking changes are repeated with one line each, up to this count.
const SCREEN_LINE_COUNT: usize = 40;

pub fn write_text(report: &DiffReport, output: &mut Vec<u8>) -> io::Result<()> {
    if report.selected_classes.is_empty() {
        write_overlay_and_absences(report, output)?;
        write_hunks(report, output)?;
        if output.iter().filter(|&&byte| byte == b'\n').count() > SCREEN_LINE_COUNT {
            let breaking_changes = report.list_entries(ChangeClass::Breaking);
            write_lines(&breaking_changes[..breaking_changes.len().min(SCREEN_LINE_COUNT)], output)?;
            if let omitted_count @ 1.. = breaking_changes.len().saturating_sub(SCREEN_LINE_COUNT) {
                writeln!(output, "and {omitted_count} more; --only breaking lists all of them.")?;
            }
        }
    } else {
        report.list_printed_classes().try_for_each(|class| write_lines(&report.list_entries(class), output))?;
    }
    report
        .notes
        .iter()
        .chain(&report.format_totals())
        .try_for_each(|line| writeln!(output, "{}", escape_line(line)))?;
    let is_failure = report.has_breaking_change() || !report.is_complete;
    let style = get_class_style(if is_failure { ChangeClass::Breaking } else { ChangeClass::Additive }).bold();
    writeln!(output, "{style}{}{style:#}", report.format_conclusion())
}

fn write_lines(changes: &[&Change], writer: &mut impl Write) -> io::Result<()> {
    changes.iter().try_for_each(|change| {
        let style = get_class_style(change.class);
        let comment = change.get_remark().map(|remark| format!(" # {remark}")).unwrap_or_default();
        writeln!(writer, "{style}{}{style:#}{comment}", change.format_line())
    })
}

/// Lists the confirmed and the unconfirmed symbols, grouped by reason.
fn write_overlay_and_absences(report: &DiffReport, writer: &mut impl Write) -> io::Result<()> {
    for (class, sign) in [(ChangeClass::Unconfirmed, '?'), (ChangeClass::Confirmed, '=')] {
        let mut changes_by_reason = BTreeMap::<_, Vec<_>>::new();
        for change in report.list_entries(class) {
            changes_by_reason.entry(&change.reason).or_default().push(change);
        }
        for (reason, changes) in changes_by_reason {
            let style = get_class_style(class).bold();
            writeln!(writer, "{style}{class}{style:#}: {reason}")?;
            changes.iter().try_for_each(|change| writeln!(writer, "{sign} {}", change.format_subject()))?;
            writeln!(writer)?;
        }
    }
    Ok(())
}

/// Writes the source diff. The most severe changes come last, next to the summary.
fn write_hunks(report: &DiffReport, writer: &mut impl Write) -> io::Result<()> {
    let get_max_severity = |hunk: &Hunk| hunk.changes.iter().map(|change| (change.is_failure(), change.class)).max();
    let mut hunks: Vec<_> = report.hunks.iter().filter_map(|hunk| Some((get_max_severity(hunk)?, hunk))).collect();
    hunks.sort_by_key(|(severity, hunk)| (*severity, &hunk.changes[0].file));
    for ((_, class), hunk) in hunks.into_iter().filter(|((_, class), _)| class.is_difference()) {
        let (style, change) = (get_class_style(class).bold(), &hunk.changes[0]);
        write!(writer, "{style}{class}{style:#} {}", escape_line(&change.file))?;
        if hunk.old.is_empty() && hunk.new.is_empty() {
            writeln!(writer, ": {}", change.reason)?;
        } else {
            writeln!(writer)?;
            write_source(hunk, writer)?;
        }
    }
    Ok(())
}

fn get_class_style(class: ChangeClass) -> Style {
    match class {
        ChangeClass::Breaking => AnsiColor::Red.on_default(),
        ChangeClass::Additive | ChangeClass::Confirmed => AnsiColor::Green.on_default(),
        _ => AnsiColor::Yellow.on_default(),
    }
}

/// One line of the diff, with the change that it shows.
struct DiffLine<'a> {
    tag: ChangeTag,
    text: &'a str,
    change: Option<&'a Change>,
}

fn compute_diff_lines(hunk: &Hunk) -> Vec<DiffLine<'_>> {
    let changes = hunk.changes.iter().filter(|change| change.class != ChangeClass::Confirmed);
    let changes_by_new_line: HashMap<_, _> =
        changes.clone().filter_map(|change| Some((change.new.as_deref()?, change))).collect();
    let removals = changes.filter(|change| change.new.is_none());
    let changes_by_old_line: HashMap<_, _> =
        removals.filter_map(|change| Some((change.old.as_deref()?, change))).collect();
    let deadline = Instant::now() + Duration::from_millis(100);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &hunk.old, &hunk.new, Some(deadline));
    let segments = operations.iter().flat_map(|operation| operation.iter_slices(&hunk.old[..], &hunk.new[..]));
    let lines =
        segments.flat_map(|(tag, texts)| texts.iter().map(move |text| (tag, text.as_str()))).map(|(tag, text)| {
            let changes = if tag == ChangeTag::Delete { &changes_by_old_line } else { &changes_by_new_line };
            DiffLine { tag, text, change: changes.get(text).copied() }
        });
    lines.filter(|line| line.change.is_none_or(|change| change.class != ChangeClass::Unconfirmed)).collect()
}

fn write_source(hunk: &Hunk, writer: &mut impl Write) -> io::Result<()> {
    let lines = compute_diff_lines(hunk);
    let is_added_or_removed = hunk.old.is_empty() || hunk.new.is_empty();
    let is_delimiter = |text: &str| {
        [hunk.old.first(), hunk.new.first(), hunk.old.last(), hunk.new.last()]
            .iter()
            .flatten()
            .any(|delimiter| *delimiter == text)
    };
    let is_changed = |line: &DiffLine| line.tag != ChangeTag::Equal || line.change.is_some();
    let mut is_eliding = false;
    for (index, line) in lines.iter().enumerate() {
        let context_lines =
            &lines[index.saturating_sub(CONTEXT_LINE_COUNT)..lines.len().min(index + CONTEXT_LINE_COUNT + 1)];
        let was_eliding =
            std::mem::replace(&mut is_eliding, !is_delimiter(line.text) && !context_lines.iter().any(is_changed));
        if is_eliding {
            if !was_eliding {
                writeln!(writer, "    ...")?;
            }
            continue;
        }
        let (sign, style) = match line.tag {
            ChangeTag::Delete => ('-', AnsiColor::Red.on_default()),
            ChangeTag::Insert => ('+', AnsiColor::Green.on_default()),
            ChangeTag::Equal => (if line.change.is_some() { '~' } else { ' ' }, Style::new()),
        };
        let indent = if is_delimiter(line.text) { "" } else { "  " };
        write!(writer, "{style}{sign} {indent}{}{style:#}", escape_line(line.text))?;
        if let Some(change) = line.change.filter(|change| !is_added_or_removed || !change.reason.is_empty()) {
            let style = get_class_style(change.class).bold();
            let colon = if change.reason.is_empty() { "" } else { ": " };
            write!(writer, "  // {style}{}{style:#}{colon}{}", change.class, escape_line(&change.reason))?;
            change.get_remark().iter().try_for_each(|remark| write!(writer, " ({remark})"))?;
        }
        writeln!(writer)?;
    }
    writeln!(writer)
}
