//! The `protoextract` command line.

use std::fmt::Display;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::Parser;
use cli::{Outcome, escape_control_characters, escape_json_control_characters};
use indicatif::{ProgressBar, ProgressStyle};
use schema::Overlay;

use crate::diagnosis::Diagnosis;
use crate::extraction::Extraction;
use crate::input::Inputs;
use crate::location::SkippedInput;
use crate::output;
use crate::summary::Summary;

/// The maximum number of skipped inputs to print by name; the others are only counted.
const MAX_WARNING_COUNT: usize = 20;

/// The time after which a scan starts to show progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(300);

const USAGE: &str = "protoextract [OPTIONS] <INPUT>... <OUT_DIR>";

const AFTER_HELP: &str = "\
Examples:
  protoextract ./language_server out              a Go, C++ or Rust binary
  protoextract /Applications/Shop.app out         an application directory
  protoextract client.jar common.jar out          several inputs, linked against each other
  lz4 -dc server.lz4 | protoextract - out         a pipe
  protoextract app.tgz out --keep shop.v1.Cart/AddItem --verify

Exit status: 0 if the output was written, 1 if no descriptor was found, 2 on an error or an unreadable file.";

/// Recover the protobuf schema that is embedded in binaries, bundles and packages.
///
/// Writes descriptors.pb, the sources under protos/, all-protos.proto and manifest.json.
#[derive(Parser)]
#[command(name = "protoextract", version, after_help = AFTER_HELP, override_usage = USAGE)]
pub struct Args {
    /// The files, directories or archives to scan (- reads standard input), followed by the output directory, in
    /// which only the files of a previous run are replaced
    // One list, because the parser allows no option between a list and a positional argument after it.
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// Keep only this RPC, service or type and its dependencies; may be repeated
    #[arg(long, value_name = "SYMBOL")]
    keep: Vec<String>,

    /// Merge the .proto files in this directory, which add fields, enum values, messages or services
    #[arg(long, value_name = "DIR")]
    overlay: Option<PathBuf>,

    /// Compile the results, and record the outcome in the manifest
    #[arg(long)]
    verify: bool,

    /// The package whose names all-protos.proto preserves; if the schema lacks it, the alphabetically first package
    #[arg(long, value_name = "PACKAGE")]
    root_package: Option<String>,

    /// Print the manifest, or the diagnosis if no descriptor was found, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run_command(args: Args) -> anyhow::Result<Outcome> {
    let Some((output_directory, inputs @ [_, ..])) = args.paths.split_last() else {
        anyhow::bail!("expected at least one input, followed by the output directory: {USAGE}");
    };
    output::check_output_directory(output_directory)?;
    let overlay = args.overlay.as_deref().map(Overlay::read_directory).transpose()?;
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut inputs = Inputs::from_paths(inputs, Some(output_directory))?;
    #[cfg(unix)]
    if let Some(outcome) = crate::worker::delegate_scan(&mut inputs)? {
        return Ok(outcome);
    }
    rayon::ThreadPoolBuilder::new().use_current_thread().build_global().context("cannot start the thread pool")?;
    // The process is about to exit, and deallocating a large schema would only delay that.
    let mut extraction = ManuallyDrop::new(scan_with_progress(&inputs)?);
    print_skipped_inputs(&extraction.unreadable_inputs);
    print_skipped_inputs(&extraction.damaged_descriptors);
    let is_complete = extraction.unreadable_inputs.is_empty();
    if extraction.set.files().is_empty() {
        print_diagnosis(&inputs, &extraction, args.json)?;
        return Ok(if is_complete { Outcome::CheckFailed } else { Outcome::Error });
    }

    let overlay = overlay.map(|overlay| extraction.set.apply_overlay(&overlay)).transpose()?;
    let root_symbols = if args.keep.is_empty() { Vec::new() } else { extraction.set.prune_to_roots(&args.keep)? };
    let options =
        output::OutputOptions { root_package: args.root_package, should_verify: args.verify, root_symbols, overlay };
    let manifest = ManuallyDrop::new(output::write_output(&extraction, output_directory, options)?);

    let failures = manifest.verification.as_ref().map_or(&[][..], |verification| &verification.errors);
    failures.iter().for_each(|failure| print_warning(format_args!("does not compile: {failure}")));
    if args.json {
        io::stdout().write_all(escape_json_control_characters(&manifest.to_json()).as_bytes())?;
    } else {
        let summary = Summary { manifest: &manifest, output_directory };
        io::stdout().write_all(escape_control_characters(&summary.to_string()).as_bytes())?;
    }
    Ok(if is_complete && failures.is_empty() { Outcome::Success } else { Outcome::Error })
}

fn scan_with_progress(inputs: &Inputs) -> anyhow::Result<Extraction> {
    let style = ProgressStyle::with_template("{spinner} scanned {binary_bytes} ({binary_bytes_per_sec})")?;
    let spinner = ProgressBar::new_spinner().with_style(style);
    let (start_time, scanned_bytes) = (Instant::now(), AtomicU64::new(0));
    let extraction = Extraction::new(inputs, &|byte_count| {
        let previous_total = scanned_bytes.fetch_add(byte_count as u64, Relaxed);
        if start_time.elapsed() > PROGRESS_DELAY {
            spinner.set_position(previous_total + byte_count as u64);
        }
    });
    spinner.finish_and_clear();
    Ok(extraction)
}

fn print_diagnosis(inputs: &Inputs, extraction: &Extraction, is_json: bool) -> anyhow::Result<()> {
    print_warning(format_args!("no protobuf descriptors in {}", inputs.names.join(", ")));
    let has_explanatory_warnings =
        !extraction.damaged_descriptors.is_empty() || extraction.unreadable_inputs.len() >= inputs.files.len().max(1);
    if is_json {
        writeln!(
            io::stdout(),
            "{}",
            escape_json_control_characters(&serde_json::to_string_pretty(&Diagnosis::from_inputs(inputs))?)
        )?;
    } else if !has_explanatory_warnings {
        io::stderr().write_all(escape_control_characters(&Diagnosis::from_inputs(inputs).to_string()).as_bytes())?;
    }
    Ok(())
}

fn print_skipped_inputs(skipped_inputs: &[SkippedInput]) {
    for skipped_input in skipped_inputs.iter().take(MAX_WARNING_COUNT) {
        print_warning(format_args!("skipped {skipped_input}"));
    }
    if skipped_inputs.len() > MAX_WARNING_COUNT {
        print_warning(format_args!("skipped {} more", skipped_inputs.len() - MAX_WARNING_COUNT));
    }
}

fn print_warning(message: impl Display) {
    let _ = writeln!(io::stderr(), "protoextract: {}", escape_control_characters(&message.to_string()));
}
