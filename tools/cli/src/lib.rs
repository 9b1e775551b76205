//! Shared by the five programs: exit status, error reports, completions and terminal escaping.

use std::borrow::Cow;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Command, Parser, value_parser};
use clap_complete::Shell;

/// The result of a command that completed. An `Err` exits with 2, as in `grep` and `diff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit status 0.
    Success,
    /// Exit status 1: no embedded descriptor, a breaking change or drift.
    CheckFailed,
    /// Exit status 2, for an error that the command has already reported.
    Error,
}

/// Parses the command line, runs `main` and turns its result into an exit status.
///
/// Adds `--completions SHELL` to the command. A broken pipe exits with 0 and no message.
pub fn run_main<A: Parser>(main: impl FnOnce(A) -> anyhow::Result<Outcome>) -> ExitCode {
    run_main_with(|command| command, main)
}

/// Like [`run_main`], with the defaults and help text that `configure_command` sets on the command line of `A`.
pub fn run_main_with<A: Parser>(
    configure_command: impl FnOnce(Command) -> Command,
    main: impl FnOnce(A) -> anyhow::Result<Outcome>,
) -> ExitCode {
    let completions = Arg::new("completions")
        .long("completions")
        .value_name("SHELL")
        .value_parser(value_parser!(Shell))
        .exclusive(true)
        .help_heading(None)
        .help("Print a completion script for this shell");
    let mut command = configure_command(A::command()).arg(completions).subcommand_required(false);
    let name = command.get_name().to_owned();
    let matches =
        command.try_get_matches_from_mut(std::env::args_os()).unwrap_or_else(|error| redact_url(error).exit());
    let result = match matches.get_one::<Shell>("completions") {
        Some(&shell) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, &name, &mut script);
            io::stdout().write_all(&script).map(|()| Outcome::Success).map_err(Into::into)
        }
        None => main(A::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit())),
    };
    match result {
        Ok(Outcome::Success) => ExitCode::SUCCESS,
        Ok(Outcome::CheckFailed) => ExitCode::from(1),
        Ok(Outcome::Error) => ExitCode::from(2),
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{name}: {}", escape_control_characters(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

/// Redacts the invalid value that clap would quote if it may be a URL with a password or a key.
fn redact_url(mut error: clap::Error) -> clap::Error {
    if error.get(ContextKind::InvalidValue).is_some_and(|value| value.to_string().contains(['@', '?', '#'])) {
        error.insert(ContextKind::InvalidValue, ContextValue::String("...".into()));
    }
    error
}

/// Maps a broken pipe in `write_result` to `Ok`, so that `... | head` does not discard a check's exit status.
pub fn ignore_broken_pipe(write_result: io::Result<()>) -> io::Result<()> {
    write_result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Checks only the outermost error: a broken pipe deeper in the chain is a failed connection, not closed output.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let outermost_error = error.chain().next().and_then(|cause| cause.downcast_ref::<io::Error>());
    outermost_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Escapes control characters other than newline and tab, so that untrusted `text` cannot control a terminal.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    let needs_escape = |character: char| character.is_control() && character != '\n' && character != '\t';
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped_text = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped_text.extend(character.escape_default());
        } else {
            escaped_text.push(character);
        }
    }
    Cow::Owned(escaped_text)
}

/// Formats `number` followed by `noun`, in the plural unless `number` is 1.
pub fn format_count(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Removes a leading byte order mark, which some editors write.
pub fn strip_byte_order_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Escapes DEL and the C1 controls in `json`. JSON serializers escape only C0, but terminals interpret these too.
pub fn escape_json_control_characters(json: &str) -> String {
    let mut escaped_text = String::with_capacity(json.len());
    let mut copied_length = 0;
    for (offset, control) in json.char_indices().filter(|(_, character)| ('\x7f'..='\u{9f}').contains(character)) {
        escaped_text += &json[copied_length..offset];
        escaped_text += &format!("\\u{:04x}", u32::from(control));
        copied_length = offset + control.len_utf8();
    }
    escaped_text + &json[copied_length..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_json_remains_valid_json() {
        assert_eq!(escape_json_control_characters("[\"\u{9b}é\x7f\"]\n"), "[\"\\u009bé\\u007f\"]\n");
    }

    #[test]
    fn escaping_preserves_newline_and_tab() {
        assert_eq!(escape_control_characters("a\x1b[2J\r\n\té\u{9b}"), "a\\u{1b}[2J\\r\n\té\\u{9b}");
    }

    #[test]
    fn wrapped_broken_pipe_is_reported_as_error() {
        let build_broken_pipe_error = || anyhow::Error::from(io::Error::from(io::ErrorKind::BrokenPipe));
        assert!(is_broken_pipe(&build_broken_pipe_error()));
        assert!(!is_broken_pipe(&build_broken_pipe_error().context("calling the upstream")));
    }
}
