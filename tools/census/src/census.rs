//! The `census` command.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cli::{Outcome, escape_control_characters, format_count};
use extract::file_names::assign_source_paths;
use schema::model::Syntax;
use schema::{DescriptorSet, Overlay};
use traffic::Census;

use crate::defaults::{Defaults, SchemaArg};
use crate::output::{print_json, print_remark};
use crate::recordings::add_recordings;

const MAX_LISTED_DRIFT_COUNT: usize = 10;

const EXAMPLES: &str = "\
Examples:
  protocensus census logs/ --deny-drift
  protocensus census captures/ --schema extracted/ --json
  protocensus census captures/ --schema extracted/ --write-overlay overlay/";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CensusArgs {
    /// Recordings, or directories to search for them
    #[arg(required = true)]
    recordings: Vec<PathBuf>,
    #[command(flatten)]
    schema: SchemaArg,
    /// Exit with 1 if there is drift, or if no call has a response message
    #[arg(long)]
    deny_drift: bool,
    /// Write the unknown fields, enum values and methods as .proto files for `protoextract --overlay`; new or empty
    #[arg(long, value_name = "DIR")]
    write_overlay: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run_census(args: &CensusArgs, defaults: &Defaults) -> Result<Outcome> {
    if let Some(directory) = &args.write_overlay {
        let is_empty = !directory.exists() || fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_empty, "--write-overlay: {} exists and is not an empty directory", directory.display());
    }
    let set = args.schema.load_set(defaults)?;
    let files = defaults.list_recordings(&args.recordings)?;
    let mut census = Census::new(&set.build_pool().context("cannot load the schema")?);
    if args.write_overlay.is_some() {
        census = census.with_overlay_inference();
    }
    let unreadable_count = add_recordings(&mut census, &files);
    let report = census.build_report();
    let print_text = || io::stdout().write_all(escape_control_characters(&report.to_string()).as_bytes());
    cli::ignore_broken_pipe(if args.json { print_json(&report) } else { print_text() })?;
    if let Some(directory) = &args.write_overlay {
        write_overlay(&census, set, &files, directory).context("--write-overlay")?;
    }
    Ok(if unreadable_count > 0 {
        Outcome::Error
    } else if args.deny_drift && (!report.drift.is_empty() || report.frame_count == 0) {
        Outcome::CheckFailed
    } else {
        Outcome::Success
    })
}

/// Writes the overlay, merges it into `set` as protoextract would, and reports the drift that remains in `files`.
fn write_overlay(census: &Census, mut set: DescriptorSet, files: &[PathBuf], directory: &Path) -> Result<()> {
    let proto2_files = set.files().iter().filter(|file| file.proto().syntax() == Syntax::Proto2);
    let proto2_names: HashSet<_> = proto2_files.map(|file| file.name()).collect();
    let sources = census.build_overlay(&|name| proto2_names.contains(name));
    if sources.is_empty() {
        print_remark("wrote no overlay, since the traffic has nothing that an overlay can declare");
        return Ok(());
    }
    // A file name comes from the schema, so it may be absolute or contain `..`.
    let names: Vec<_> = sources.keys().map(String::as_str).collect();
    for (source_path, source) in assign_source_paths(&names, true).iter().zip(sources.values()) {
        let path = directory.join(source_path.split_once('/').map_or("", |(_, path)| path)).with_extension("proto");
        let write_file =
            || fs::create_dir_all(path.parent().unwrap_or(directory)).and_then(|()| fs::write(&path, source));
        write_file().with_context(|| format!("cannot write {}", path.display()))?;
    }
    set.apply_overlay(&Overlay::read_directory(directory)?)?;
    let mut merged_census = Census::new(&set.build_pool()?);
    // The first pass has reported the unreadable files.
    files.iter().for_each(|file| _ = merged_census.add_file(file));
    let drift = merged_census.build_report().drift;
    let lines =
        drift.iter().take(MAX_LISTED_DRIFT_COUNT).map(|drift| format!("\n  {}: {}", drift.symbol, drift.description));
    let result = match drift.len() {
        0 => "no drift remains".into(),
        entry_count => format!("drift remains in {}:{}", format_count(entry_count, "place"), lines.collect::<String>()),
    };
    print_remark(format_args!(
        "wrote {} to {}; with it, {result}",
        format_count(sources.len(), "file"),
        directory.display()
    ));
    Ok(())
}
