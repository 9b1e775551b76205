//! Prints a report as workflow commands, which GitHub Actions shows as annotations.

use std::io::{self, Write};

use super::summary::DiffReport;
use crate::diff::change::{ChangeClass, escape_line};

pub fn write_annotations(report: &DiffReport, writer: &mut impl Write) -> io::Result<()> {
    // GitHub shows few annotations for each step, so the harmless classes are listed only on request.
    let is_listed = |&class: &ChangeClass| class >= ChangeClass::Parsing || !report.selected_classes.is_empty();
    for class in report.list_printed_classes().rev().filter(is_listed) {
        for change in report.list_entries(class) {
            let command = match class {
                _ if change.is_failure() => "error",
                _ if class >= ChangeClass::Parsing => "warning",
                _ => "notice",
            };
            let (path, line_number) = report.locations.find_location(change);
            let line_property = line_number.map(|number| format!(",line={number}")).unwrap_or_default();
            let remark = change.get_remark().map(|remark| format!(" ({remark})")).unwrap_or_default();
            let (path, message) = (escape_property(path), escape_message(&(change.format_line() + &remark)));
            writeln!(writer, "::{command} file={path}{line_property},title=protocensus diff::{message}")?;
        }
    }
    let lines = [report.format_conclusion()].into_iter().chain(report.format_totals()).chain(report.notes.clone());
    let message = lines.map(|line| escape_message(&line)).collect::<Vec<_>>().join("%0A");
    writeln!(writer, "::{} title=protocensus diff::{message}", if report.is_complete { "notice" } else { "error" })
}

fn escape_message(text: &str) -> String {
    escape_line(text).replace('%', "%25")
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}
