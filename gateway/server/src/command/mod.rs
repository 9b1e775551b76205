//! The `devin-2api` command line.

mod doctor;
mod launcher;
mod options;
mod serve;
mod signals;
mod status;
mod token;

use clap::{Parser, Subcommand};
use cli::Outcome;
use launch::{Client, Hook};

use self::options::{GlobalOptions, OutputFormat};

const EXAMPLES: &str = "\
Examples:
  devin-2api                     Serve on 127.0.0.1:18089 with the Devin CLI's login
  devin-2api --stub              Try it out with no account
  devin-2api claude              Run Claude Code on its own login, with subagents on SWE-2
  devin-2api codex --devin-only  Run Codex with every model on Devin
  devin-2api help claude         Show the launcher's options; `claude --help` is the client's own
  devin-2api doctor              Check the setup without running a turn
  devin-2api doctor --live       Also spend one minimal turn, and name what fails
  devin-2api status              Show the running gateway and a link to its panel
  devin-2api token create ci --models 'swe-2*' --tokens-per-day 5000000

Exit status: 0 on success, 1 if a check fails or no gateway is running, 2 on an error.";

/// Use your own Devin account from any OpenAI or Anthropic client. Without a command, it serves.
#[derive(Parser)]
#[command(name = "devin-2api", version, after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    options: GlobalOptions,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run Claude Code through the gateway, starting one if none is running
    Claude(launcher::LaunchArgs),
    /// Run Codex through the gateway, starting one if none is running
    Codex(launcher::LaunchArgs),
    /// Check the configuration, credential, upstream, catalog, port and database; with --live, also a turn
    Doctor(doctor::DoctorArgs),
    /// Report on the running gateway, with a link that logs in to its panel
    Status(OutputFormat),
    /// Create, list and revoke the keys that clients use
    Token(token::TokenArgs),
    /// Handle a hook event from Claude Code; `claude --orchestrate` registers this
    #[command(hide = true)]
    Hook { name: Hook },
    /// Serve, detached from the launcher
    #[command(hide = true)]
    Background {
        #[arg(long)]
        child: bool,
    },
}

pub fn run_command(Args { options, command }: Args) -> anyhow::Result<Outcome> {
    let runtime = build_runtime()?;
    match command {
        None => runtime.block_on(serve::run_server(&options)),
        Some(Command::Claude(args)) => runtime.block_on(launcher::run_launcher(&options, Client::Claude, args)),
        Some(Command::Codex(args)) => runtime.block_on(launcher::run_launcher(&options, Client::Codex, args)),
        Some(Command::Hook { name }) => Ok(launcher::run_hook(&options, name)),
        Some(Command::Background { child }) => runtime.block_on(launcher::run_background(&options, child)),
        Some(Command::Doctor(args)) => runtime.block_on(doctor::run_doctor(&options, args)),
        Some(Command::Status(format)) => runtime.block_on(status::run_status(&options, &format)),
        Some(Command::Token(args)) => runtime.block_on(token::run_token_command(&options, args)),
    }
}

/// Builds a runtime with one I/O thread: passing each frame to another core costs more than translating it.
///
/// It processes a few ready sockets to completion before it polls for more, because hundreds of streams that advance
/// together evict each other's buffers from the CPU cache.
fn build_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(8).max_io_events_per_tick(8).event_interval(2048).build()
}
