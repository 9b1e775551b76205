//! Argument parsing and subcommand dispatch.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};
use clap::{Parser, Subcommand};
use cli::Outcome;
use rpc::TransportError;

use crate::call_error::CallError;
use crate::options::CommonOptions;
use crate::upstream::UpstreamClient;
use crate::{assign, call, catalog, chat, conform, load, quota, rerun, status, websearch};

const EXAMPLES: &str = "\
Examples:
  probe models
  probe chat --model swe-2-max --frames 'Say hello'
  probe --record captures conform --interval 10s
  probe call GetModelStatuses
  probe --base-url http://127.0.0.1:48090 --token dummy conform --interval 0s
  probe load http://127.0.0.1:8080 --surface messages -c 8 -n 1000

Exit status: 0 on success, 1 on drift or a failed load request, 2 on an error.";

/// Call Devin's API, check it for drift, or load-test a gateway
#[derive(Parser)]
#[command(name = "probe", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct ProbeArgs {
    #[command(flatten)]
    options: CommonOptions,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the account's models and their capabilities
    #[command(after_help = "Example:\n  probe models --json")]
    Models,
    /// Show whether a model has capacity, and any notices about models
    #[command(after_help = "Example:\n  probe status --model swe-2-high")]
    Status(status::StatusArgs),
    /// Show the plan and its remaining quota
    #[command(after_help = "Example:\n  probe quota --json")]
    Quota,
    /// Show the model that each router assigns
    #[command(after_help = "Example:\n  probe assign adaptive --prompt 'Fix the failing test'")]
    Assign(assign::AssignArgs),
    /// Search the web through Devin
    #[command(after_help = "Example:\n  probe websearch --limit 3 connect protocol")]
    Websearch(websearch::WebsearchArgs),
    /// Send one chat turn and print the answer
    #[command(after_help = "Examples:
  probe chat 'Say hello'
  probe chat --frames --tool get_time --tool-choice required 'What time is it?'
  probe chat --model adaptive --assign --attach shot.png @question.txt")]
    Chat(chat::ChatArgs),
    /// Resend a recorded request, signed with the current credential
    #[command(after_help = "Example:\n  probe rerun logs/request.rec --frames")]
    Rerun(rerun::RerunArgs),
    /// Call any method of any schema, with the request as JSON
    #[command(after_help = "Examples:
  probe call GetWebSearchResults '{\"query\": \"connect protocol\"}'
  probe call --schema extracted/ --base-url http://127.0.0.1:8080 Clock/Watch @request.json")]
    Call(call::CallArgs),
    /// Test the upstream against the documented rules, and report drift
    #[command(after_help = "Examples:
  probe conform --dry-run
  probe conform --only R13,signature --interval 10s --record captures")]
    Conform(conform::ConformArgs),
    /// Load-test a gateway or the stub, validate every response and report latency
    #[command(after_help = "Example:\n  probe load http://127.0.0.1:8080 --surface messages -c 8 -n 1000")]
    Load(load::LoadArgs),
}

pub fn run_command(ProbeArgs { options, command }: ProbeArgs) -> Result<Outcome> {
    // Single-threaded, so that `load` leaves the other cores to the server under test.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let upstream = UpstreamClient::new(options)?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            outcome = dispatch_command(command, &upstream) => outcome,
            // Caught so that the recording is flushed.
            Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted"),
        }
    });
    upstream.close_recording()?;
    outcome.map_err(add_network_hint).map_err(redact_error)
}

fn add_network_hint(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(CallError::Upstream(rpc::Error::Transport(TransportError::Unreachable(_)))) => {
            anyhow!("{error:#}; check the network, --base-url and --proxy")
        }
        _ => error,
    }
}

/// Redacts credentials from `error`, which may quote the request or the response.
fn redact_error(error: anyhow::Error) -> anyhow::Error {
    match redact::redact_text(&format!("{error:#}")) {
        Cow::Borrowed(_) => error,
        Cow::Owned(text) => anyhow::Error::msg(text),
    }
}

async fn dispatch_command(command: Command, upstream: &UpstreamClient) -> Result<Outcome> {
    match command {
        Command::Conform(args) => return conform::run_command(args, upstream).await,
        Command::Load(args) => return load::run_command(args, &upstream.options).await,
        Command::Models => catalog::run_command(upstream).await,
        Command::Status(args) => status::run_command(args, upstream).await,
        Command::Quota => quota::run_command(upstream).await,
        Command::Assign(args) => assign::run_command(args, upstream).await,
        Command::Websearch(args) => websearch::run_command(args, upstream).await,
        Command::Chat(args) => chat::run_command(args, upstream).await,
        Command::Rerun(args) => rerun::run_command(args, upstream).await,
        Command::Call(args) => call::run_command(args, upstream).await,
    }?;
    Ok(Outcome::Success)
}
