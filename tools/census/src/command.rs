//! The `protocensus` command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use cli::Outcome;
use recording::Recording;
use traffic::show;

use crate::census::{CensusArgs, run_census};
use crate::decode::{DecodeArgs, run_decode};
use crate::defaults::{Defaults, SchemaArg};
use crate::diff::{DiffArgs, run_diff};
use crate::output::print_json;

const EXAMPLES: &str = "\
Examples:
  protocensus diff extracted/ new/server --used-in logs/
  protocensus census logs/ --deny-drift
  protocensus census captures/ --schema extracted/ --json
  protocensus show logs/request.rec
  echo 089601 | protocensus decode

Exit status: 0 on success, 1 if a check fails, 2 on an error.";

/// Compares protobuf schemas, and recorded Connect traffic with a schema.
#[derive(Parser)]
#[command(name = "protocensus", version, arg_required_else_help = true, after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the changes between two schemas, and exit with 1 if one is breaking
    Diff(DiffArgs),
    /// Count the fields in recordings, and list their differences from the schema (drift)
    Census(CensusArgs),
    /// Print a recording as JSON, including unknown fields and notes
    #[command(after_help = "Example:\n  protocensus show logs/request.rec | jq '.calls[].end'")]
    Show {
        /// A .rec file
        recording: PathBuf,
        #[command(flatten)]
        schema: SchemaArg,
        /// Has no effect: the output is always JSON
        #[arg(long)]
        json: bool,
    },
    /// Print one message as JSON, from raw bytes, hex or base64, with or without a schema
    Decode(DecodeArgs),
}

pub fn run_command(args: Args, defaults: &Defaults) -> Result<Outcome> {
    match args.command {
        Command::Diff(args) => run_diff(&args, defaults),
        Command::Census(args) => run_census(&args, defaults),
        Command::Decode(args) => run_decode(&args, defaults),
        Command::Show { recording, schema, json: _ } => {
            let recording = Recording::open(&recording).with_context(|| recording.display().to_string())?;
            print_json(&show::render_recording(&recording, &schema.load_pool(defaults)?))?;
            Ok(Outcome::Success)
        }
    }
}
