//! Prints a report as Markdown that fits a comment on a pull request.
//!
//! Text from a schema appears only inside code fences, and never at the start of a line, so it cannot close one.

use std::io::{self, Write};

use super::summary::DiffReport;
use crate::diff::change::{Change, ChangeClass, escape_line};

/// The seven sections and the notes together stay below GitHub's limit of 65,536 characters for a comment.
const MAX_BREAKING_SECTION_BYTES: usize = 30_000;
const MAX_OTHER_SECTION_BYTES: usize = 4_000;
const MAX_LINE_BYTES: usize = 500;

pub fn write_markdown(report: &DiffReport, writer: &mut impl Write) -> io::Result<()> {
    writeln!(writer, "### {}\n", report.format_conclusion())?;
    report.format_totals().iter().try_for_each(|total| writeln!(writer, "- {total}"))?;
    for class in report.list_printed_classes().rev() {
        let entries = report.list_entries(class);
        let (attribute, max_bytes) = match class {
            _ if entries.is_empty() => continue,
            ChangeClass::Breaking => (" open", MAX_BREAKING_SECTION_BYTES),
            _ => ("", MAX_OTHER_SECTION_BYTES),
        };
        writeln!(writer, "\n<details{attribute}><summary>{class} ({})</summary>", entries.len())?;
        write_code_block("diff", entries.into_iter().map(format_entry), max_bytes, writer)?;
        writeln!(writer, "\n</details>")?;
    }
    if report.notes.is_empty() {
        return Ok(());
    }
    write_code_block("text", report.notes.iter().map(|note| format_line("-", note)), MAX_OTHER_SECTION_BYTES, writer)
}

fn format_entry(change: &Change) -> String {
    let reason = if change.reason.is_empty() { String::new() } else { format!(": {}", change.reason) };
    let remark = change.get_remark().map(|remark| format!(" ({remark})")).unwrap_or_default();
    let heading = format!("{} {}{reason}{remark}", <&str>::from(change.kind), change.symbol);
    let sources = match change.class.is_difference() && change.old != change.new {
        true => [("-", change.old.as_ref()), ("+", change.new.as_ref())],
        false => [(" ", change.old.as_ref().or(change.new.as_ref())), (" ", None)],
    };
    let sources =
        sources.into_iter().filter_map(|(sign, source)| Some((sign, source.filter(|line| !line.ends_with('{'))?)));
    // With three more spaces, an unchanged line is indented too far to be a fence.
    format_line("#", &heading)
        + &sources.map(|(sign, source)| format_line(&format!("{sign}  "), source)).collect::<String>()
}

fn format_line(prefix: &str, text: &str) -> String {
    let text = escape_line(text);
    let ellipsis = if text.len() > MAX_LINE_BYTES { "..." } else { "" };
    format!("{prefix} {}{ellipsis}\n", &text[..text.floor_char_boundary(MAX_LINE_BYTES)])
}

/// Writes the `entries` that fit in `max_bytes`, and the number of the others.
fn write_code_block(
    language: &str,
    entries: impl ExactSizeIterator<Item = String>,
    max_bytes: usize,
    writer: &mut impl Write,
) -> io::Result<()> {
    let (mut content, mut omitted_count) = (String::new(), entries.len());
    for entry in entries {
        if content.len() + entry.len() > max_bytes {
            break;
        }
        content += &entry;
        omitted_count -= 1;
    }
    writeln!(writer, "\n```{language}\n{content}```")?;
    if omitted_count > 0 { writeln!(writer, "\nAnd {omitted_count} more.") } else { Ok(()) }
}
