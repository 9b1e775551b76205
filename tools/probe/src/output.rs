//! Prints text from the upstream with credentials redacted and control characters escaped.

use std::io::{self, Write};

use serde::Serialize;

pub fn sanitize_text(text: &str) -> String {
    cli::escape_control_characters(&redact::redact_text(text)).into_owned()
}

/// Writes `text` to stdout and flushes it.
pub fn print_text(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(sanitize_text(text).as_bytes())?;
    stdout.flush()
}

pub fn print_line(text: &str) -> io::Result<()> {
    print_text(&format!("{text}\n"))
}

/// Writes `text`, a progress or diagnostic message, to stderr.
pub fn print_diagnostic(text: &str) {
    let _ = io::stderr().write_all(sanitize_text(text).as_bytes());
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print_line(&cli::escape_json_control_characters(&serde_json::to_string_pretty(value)?))
}

pub fn print_json_line(value: &impl Serialize) -> io::Result<()> {
    print_line(&cli::escape_json_control_characters(&serde_json::to_string(value)?))
}

/// Prints `rows` in aligned columns.
pub fn print_table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| sanitize_line(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column_index| rows.iter().map(|row| row[column_index].chars().count()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<0$}", width.min(80)));
        print_line(cells.collect::<Vec<_>>().join("  ").trim_end())
    })
}

pub fn sanitize_line(text: &str) -> String {
    sanitize_text(text).replace(['\n', '\t'], " ")
}

/// Returns the name of enum value `number` without `prefix`. The enums are open, so an unnamed value prints as digits.
pub fn format_enum_value<E: TryFrom<i32>>(number: i32, prefix: &str, get_name: fn(&E) -> &'static str) -> String {
    E::try_from(number).map_or_else(|_| number.to_string(), |value| get_name(&value).trim_start_matches(prefix).into())
}
