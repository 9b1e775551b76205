//! The `decode` command: prints a message that was copied from a log, a capture or a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use cli::{Outcome, format_count};
use prost_reflect::{DescriptorPool, MessageDescriptor};
use traffic::ranking::rank_types;
use traffic::show::MessageRenderer;

use crate::defaults::{Defaults, SchemaArg};
use crate::output::{print_json, print_remark};
use crate::payload::{self, InputEncoding, MAX_INPUT_BYTES};

const MAX_LISTED_TYPE_COUNT: usize = 5;

const EXAMPLES: &str = "\
Examples:
  echo 089601 | protocensus decode
  protocensus decode body.bin --schema proto/ --type shop.Order
  protocensus decode body.bin --schema ./server

Exit status: 0 on success, 1 if the message is malformed or no type fits, 2 on an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DecodeArgs {
    /// The message, with or without envelopes or gzip [default: standard input]
    file: Option<PathBuf>,
    /// How the bytes are written [default: the first of hex, base64 and raw that gives a valid message]
    #[arg(long, value_enum)]
    encoding: Option<InputEncoding>,
    #[command(flatten)]
    schema: SchemaArg,
    /// The full name of the message type, or its unique last parts [default: with --schema, the type that fits best]
    #[arg(long = "type", value_name = "NAME")]
    type_name: Option<String>,
}

pub fn run_decode(args: &DecodeArgs, defaults: &Defaults) -> Result<Outcome> {
    let pool =
        (args.schema.is_given() || args.type_name.is_some()).then(|| args.schema.load_pool(defaults)).transpose()?;
    let named_type =
        pool.as_ref().zip(args.type_name.as_ref()).map(|(pool, name)| find_type(pool, name)).transpose()?;
    let payload = payload::decode_payload(&read_input(args)?, args.encoding)
        .context("the input is not valid in the selected --encoding")?;
    if args.encoding.is_none() && payload.encoding != InputEncoding::Raw {
        let name = payload.encoding.to_possible_value().context("every encoding has a name")?;
        print_remark(format_args!("read the input as {}; --encoding selects another", name.get_name()));
    }
    let descriptor = match &pool {
        Some(pool) if named_type.is_none() => {
            select_type(pool, payload.messages.iter().max_by_key(|message| message.len()))
        }
        _ => named_type,
    };
    let renderer = MessageRenderer::default();
    let print_message = |message: &bytes::Bytes| print_json(&renderer.render_message(descriptor.as_ref(), message));
    cli::ignore_broken_pipe(payload.messages.iter().try_for_each(print_message))?;
    payload
        .end
        .iter()
        .for_each(|end| print_remark(format_args!("end of stream: {}", String::from_utf8_lossy(end).trim())));
    payload.defect.iter().for_each(print_remark);
    let is_decoded = payload.defect.is_none() && pool.is_some() == descriptor.is_some();
    Ok(if is_decoded { Outcome::Success } else { Outcome::CheckFailed })
}

fn read_input(args: &DecodeArgs) -> Result<Vec<u8>> {
    let path = args.file.as_ref().filter(|path| path.as_os_str() != "-");
    let name = path.map_or("standard input".into(), |path| path.display().to_string());
    let mut input = Vec::new();
    let mut read_all = |reader: &mut dyn Read| reader.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut input);
    match path {
        Some(path) => File::open(path).and_then(|mut file| read_all(&mut file)),
        None => read_all(&mut io::stdin()),
    }
    .with_context(|| format!("cannot read {name}"))?;
    ensure!(input.len() <= MAX_INPUT_BYTES, "{name} exceeds the limit of {} MiB", MAX_INPUT_BYTES >> 20);
    ensure!(!input.is_empty(), "{name} is empty");
    Ok(input)
}

fn find_type(pool: &DescriptorPool, name: &str) -> Result<MessageDescriptor> {
    let name = name.trim_start_matches('.');
    if let Some(descriptor) = pool.get_message_by_name(name) {
        return Ok(descriptor);
    }
    let suffix = format!(".{name}");
    match &pool.all_messages().filter(|descriptor| descriptor.full_name().ends_with(&suffix)).collect::<Vec<_>>()[..] {
        [] => bail!("--type: the schema has no message {name}"),
        [descriptor] => Ok(descriptor.clone()),
        candidates => {
            let names: Vec<_> =
                candidates.iter().take(MAX_LISTED_TYPE_COUNT).map(MessageDescriptor::full_name).collect();
            bail!("--type: {name} matches {} messages, such as {}", candidates.len(), names.join(", "))
        }
    }
}

/// Prints the ranking on standard error, and returns the best type.
fn select_type(pool: &DescriptorPool, message: Option<&bytes::Bytes>) -> Option<MessageDescriptor> {
    let fits = rank_types(pool, message.map_or(&[], |message| message));
    let Some(best_fit) = fits.first() else {
        print_remark("no type of the schema fits the message");
        return None;
    };
    let lines = (1..).zip(fits.iter().take(MAX_LISTED_TYPE_COUNT)).map(|(rank, fit)| {
        let known_fields = format_count(fit.known_field_count, "known field");
        format!("\n  {rank}. {}: {known_fields}, {} unknown", fit.descriptor.full_name(), fit.unknown_field_count)
    });
    let type_count = format_count(fits.len(), "matching type");
    print_remark(format_args!(
        "{type_count}; using the first, and --type selects another:{}",
        lines.collect::<String>()
    ));
    Some(best_fit.descriptor.clone())
}
