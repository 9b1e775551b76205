//! Runs a census over recording files.

use std::path::PathBuf;

use traffic::Census;

use crate::output::print_remark;

/// Counts the traffic in `files`. Reports each unreadable file on standard error, and returns their count.
pub fn add_recordings(census: &mut Census, files: &[PathBuf]) -> usize {
    let errors = files.iter().filter_map(|file| Some((file, census.add_file(file).err()?)));
    errors.inspect(|(file, error)| print_remark(format_args!("{}: {error}", file.display()))).count()
}
