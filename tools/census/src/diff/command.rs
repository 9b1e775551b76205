//! The `diff` command.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use cli::{Outcome, format_count};

use super::change::{ChangeClass, SymbolKind};
use super::locations::SourceLocations;
use super::pairs::DeclarationMapping;
use super::report::{DiffReport, github, markdown, text};
use super::side::{SchemaInput, format_changed_variants};
use super::{accept, compare, files, usage};
use crate::defaults::Defaults;
use crate::output::print_json;

const EXAMPLES: &str = "\
Examples:
  protocensus diff old/server new/server --only breaking
  protocensus diff extracted/ Shop.app --used-in logs/
  protocensus diff base/proto proto --format github --accept reviewed-breaks.txt
  protocensus diff old/manifest.json new/manifest.json

Exit status: 0 if no change is breaking, 1 if one is, 2 on an error or if a part of an input was skipped.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DiffArgs {
    /// The old schema: any input of protoextract, one of its output directories, a descriptor set or a manifest.json
    old: PathBuf,
    /// The new schema, in any of the same forms
    new: PathBuf,
    /// The codecs whose clients must not break
    #[arg(long, value_enum, default_value_t = Level::Wire)]
    level: Level,
    /// Fail only on changes to symbols that these recordings use; a file or directory, repeatable
    #[arg(long, value_name = "RECORDINGS")]
    used_in: Vec<PathBuf>,
    /// Do not fail on the changes in this file: one full name, or one line of `--only breaking`, on each line
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// Compare all symbols, even those that a pruned side lacks and well-known types that nothing uses
    #[arg(long)]
    all: bool,
    /// List only the changes of these classes, one on each line; comma-separated
    #[arg(long, value_name = "CLASS", value_enum, value_delimiter = ',')]
    only: Vec<ChangeClass>,
    /// The output format
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Level {
    /// The binary codec
    Wire,
    /// The binary and the JSON codec
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A source diff
    Text,
    /// Every change, for scripts
    Json,
    /// A summary for a comment on a pull request
    Markdown,
    /// Annotations for GitHub Actions
    Github,
}

pub fn run_diff(args: &DiffArgs, defaults: &Defaults) -> Result<Outcome> {
    let recording_files = if args.used_in.is_empty() { Vec::new() } else { defaults.list_recordings(&args.used_in)? };
    let accept_text = args.accept.as_deref().map(accept::read_accept_file).transpose()?;
    let mut report = if files::is_manifest(&args.old) || files::is_manifest(&args.new) {
        ensure!(recording_files.is_empty(), "--used-in requires schemas, and a manifest contains only file hashes");
        let (old, new) = read_both_sides(args, files::FileHashes::from_path)?;
        files::compare_file_hashes(&old, &new, args.all)
    } else {
        compare_schemas(args, &recording_files)?
    };
    accept::mark_accepted_changes(&mut report, &accept_text.unwrap_or_default());
    report.selected_classes.clone_from(&args.only);
    cli::ignore_broken_pipe(print_report(&report, if args.json { Format::Json } else { args.format }))?;
    Ok(match report.has_breaking_change() {
        _ if !report.is_complete => Outcome::Error,
        true => Outcome::CheckFailed,
        false => Outcome::Success,
    })
}

fn print_report(report: &DiffReport, format: Format) -> std::io::Result<()> {
    let mut output = Vec::new();
    match format {
        Format::Text => text::write_text(report, &mut output)?,
        Format::Json => return print_json(&report.to_json()),
        Format::Markdown => markdown::write_markdown(report, &mut output)?,
        Format::Github => github::write_annotations(report, &mut output)?,
    }
    anstream::stdout().write_all(&output)
}

fn read_both_sides<T: Send>(args: &DiffArgs, read_side: fn(&Path) -> Result<T>) -> Result<(T, T)> {
    let read_side = |path: &Path| read_side(path).with_context(|| path.display().to_string());
    let (old, new) = rayon::join(|| read_side(&args.old), || read_side(&args.new));
    Ok((old?, new?))
}

fn compare_schemas(args: &DiffArgs, recording_files: &[PathBuf]) -> Result<DiffReport> {
    let (mut old, mut new) = read_both_sides(args, SchemaInput::from_path)?;
    let mut notes = old.notes.clone();
    notes.extend(new.notes.iter().filter(|note| !old.notes.contains(note)).cloned());
    let (pruned_side, other_side) = if old.roots.is_empty() { (&mut new, &mut old) } else { (&mut old, &mut new) };
    if !pruned_side.roots.is_empty() && !args.all {
        restrict_to_roots(pruned_side, other_side);
        let root_count = format_count(pruned_side.roots.len(), "root");
        notes.push(format!("Limited to the {root_count} of the pruned extraction; --all compares everything."));
    }
    let pairs = DeclarationMapping::new(&old.outline, &new.outline);
    // Everything would be unconfirmed, and an unrelated bundle would pass.
    ensure!(
        pairs.has_own_pair() || new.outline.losses_by_package.is_empty(),
        "{} has no declaration in common with the generated code in {}",
        args.old.display(),
        args.new.display()
    );
    let comparison = compare::compare_outlines(&pairs, args.all);
    if comparison.omitted_well_known_count > 0 {
        let type_count = format_count(comparison.omitted_well_known_count, "well-known type");
        notes.push(format!("Ignored the changes to {type_count} that nothing uses; --all lists them."));
    }
    let variant_note = format_changed_variants(&old.schema.set, &new.schema.set);
    let is_complete = variant_note.is_none() && [&old, &new].iter().all(|side| side.schema.skipped_inputs.is_empty());
    notes.extend(variant_note);
    let mut report = DiffReport {
        hunks: comparison.hunks,
        compared_kinds: old.outline.list_symbol_kinds(),
        notes,
        is_complete,
        ..DiffReport::default()
    };
    if args.level == Level::Json {
        report
            .list_changes_mut()
            .filter(|change| change.breaks_json)
            .for_each(|change| change.class = ChangeClass::Breaking);
    }
    if !recording_files.is_empty() {
        usage::mark_used_changes(&mut report, &old.schema.set, recording_files)?;
    }
    if args.format == Format::Github {
        report.locations = SourceLocations::new(&args.new, &new.schema);
    }
    Ok(report)
}

fn restrict_to_roots(pruned_side: &mut SchemaInput, other_side: &mut SchemaInput) {
    pruned_side.outline.restrict_to_roots(&pruned_side.roots);
    let mut roots = pruned_side.roots.clone();
    // Generated code may lack the RPCs and fields that lead to a type.
    if !other_side.outline.losses_by_package.is_empty() {
        let types = pruned_side.outline.list_compared_declarations();
        roots.extend(
            types.filter(|(_, declaration)| declaration.kind != SymbolKind::Service).map(|(key, _)| key.into()),
        );
    }
    other_side.outline.restrict_to_roots(&roots);
}
