//! The `upstreamstub` command line.

use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;
use cli::Outcome;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::{
    Config, DeltaOptions, Plan, Quota, Replay, ReplayOptions, Scenario, ServiceConditions, Turn, list_rejecting_rules,
    parse_script,
};

const EXAMPLES: &str = "\
Examples:
  upstreamstub                                     all rules enabled, and a short response
  upstreamstub --scenario midcontent               every response is truncated
  upstreamstub --scenario stream --interval 2ms    an upstream to benchmark against
  upstreamstub --script edit.yaml                  drive an agent through a tool loop
  upstreamstub --replay logs/ --paced              replay the gateway's recordings
  upstreamstub --off R41 --rate-limit 5            allow old images; five messages a minute

A chat selects its response with a marker in its last message, such as [stub:stall] or [stub:E6].";

/// Keeps a frame, with its other fields, below the 16 MiB that clients commonly accept.
const MAX_DELTA_BYTES: i64 = 15 << 20;

/// A fake Devin upstream that enforces the service's request rules, and serves scripts, faults and recordings.
#[derive(Parser)]
#[command(name = "upstreamstub", version, after_help = EXAMPLES)]
pub struct Args {
    /// Address to listen on; port 0 selects a free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:48090", value_parser = parse_address)]
    listen: SocketAddr,
    /// Response to the chats that no scripted turn matches
    #[arg(long, value_name = "NAME", value_enum, default_value_t, ignore_case = true)]
    scenario: Scenario,
    /// Respond with the turns of this YAML file
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Seed of the chaos scenario
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also log each chat's model and scenario
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten, next_help_heading = "The stream scenario")]
    stream: StreamArgs,
    #[command(flatten, next_help_heading = "Rules and limits")]
    limits: LimitArgs,
    #[command(flatten, next_help_heading = "Replay")]
    replay: ReplayArgs,
}

#[derive(clap::Args)]
struct StreamArgs {
    /// Text deltas per answer
    #[arg(long, value_name = "N", default_value_t = DeltaOptions::default().delta_count)]
    deltas: u32,
    /// Bytes per delta
    #[arg(long, value_name = "N", default_value_t = DeltaOptions::default().delta_bytes as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_DELTA_BYTES))]
    delta_bytes: u32,
    /// Delay between consecutive deltas
    #[arg(long, value_name = "TIME", default_value = "0s")]
    interval: humantime::Duration,
    /// Delay before the first byte
    #[arg(long, value_name = "TIME", default_value = "0s")]
    ttfb: humantime::Duration,
}

#[derive(clap::Args)]
struct LimitArgs {
    /// Disable rules, such as R21,R49, or `all` rejecting rules; a disabled "OK" rule rejects what it allowed
    #[arg(long, value_name = "RULES", value_delimiter = ',', value_parser = parse_rules)]
    off: Vec<Vec<u8>>,
    /// Accept only this token; may be repeated
    #[arg(long, value_name = "TOKEN")]
    token: Vec<String>,
    /// Chats and searches that each token may send per window
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
    /// Duration of the --rate-limit window
    #[arg(long, value_name = "TIME", default_value = "60s", requires = "rate_limit")]
    rate_window: humantime::Duration,
    /// Chats that each token may send to one model in 20 hours
    #[arg(long, value_name = "N")]
    model_limit: Option<u32>,
    /// Turns on paid models allowed per token per day
    #[arg(long, value_name = "N")]
    daily_quota: Option<u32>,
    /// Turns on paid models allowed per token per week
    #[arg(long, value_name = "N")]
    weekly_quota: Option<u32>,
    /// Report a plan that is billed in ACUs, with this limit
    #[arg(long, value_name = "N")]
    acu_limit: Option<u32>,
    /// Report a plan that is billed in dollars, with this limit
    #[arg(long, value_name = "N")]
    dollar_limit: Option<u32>,
    /// Reject the chats of a client with this name or version; may be repeated
    #[arg(long, value_name = "NAME|VERSION")]
    reject_client: Vec<String>,
    /// Answer chats with the high demand error for this long, from the first chat on
    #[arg(long, value_name = "TIME", default_value = "0s")]
    high_demand: humantime::Duration,
    /// Send no end envelope after a complete answer
    #[arg(long)]
    omit_end: bool,
}

#[derive(clap::Args)]
struct ReplayArgs {
    /// Respond with these recordings: files or directories
    #[arg(long, value_name = "RECORDINGS", num_args = 1.., conflicts_with_all = ["scenario", "script", "LimitArgs"])]
    replay: Vec<PathBuf>,
    /// Respond to each call with its method's next recording, ignoring the request's content
    #[arg(long, requires = "replay")]
    in_order: bool,
    /// Reproduce the recorded timing
    #[arg(long, requires = "replay")]
    paced: bool,
    /// The schema of another service to replay: a descriptor set, .proto source, or any input or output of protoextract
    #[arg(long, value_name = "PATH", requires = "replay")]
    schema: Option<PathBuf>,
}

/// Loads `--schema`. A parameter, so that a program that embeds the stub does not build the extractor.
pub type SchemaLoader = fn(&Path) -> anyhow::Result<prost_reflect::DescriptorPool>;

/// Serves until the process is terminated.
pub fn run_command(args: Args, load_schema: SchemaLoader) -> anyhow::Result<Outcome> {
    let level = if args.verbose { Level::DEBUG } else { Level::INFO };
    let subscriber =
        tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).with_max_level(level).finish();
    let targets = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_target("mock", level);
    tracing::subscriber::set_global_default(subscriber.with(targets))?;
    let config = args.into_config(load_schema)?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let stub = config.start().await?;
        writeln!(io::stdout(), "listening on {}", stub.url())?;
        std::future::pending().await
    })
}

impl Args {
    fn into_config(self, load_schema: SchemaLoader) -> anyhow::Result<Config> {
        let Self { stream, limits, .. } = self;
        let build_quota = |turn_limit| Quota { turn_limit, used_turns: 0 };
        Ok(Config {
            listen_address: self.listen,
            scenario: self.scenario,
            deltas: DeltaOptions {
                delta_count: stream.deltas,
                delta_bytes: stream.delta_bytes as usize,
                interval: stream.interval.into(),
                ttfb: stream.ttfb.into(),
            },
            seed: self.seed,
            turns: self.script.as_deref().map(read_script).transpose()?.unwrap_or_default(),
            replay: self.replay.load_replay(load_schema)?,
            disabled_rules: limits.off.concat(),
            allowed_tokens: limits.token,
            plan: Plan {
                rate_limit: limits.rate_limit,
                rate_window: limits.rate_window.into(),
                daily_quota: limits.daily_quota.map(build_quota),
                weekly_quota: limits.weekly_quota.map(build_quota),
                model_limit: limits.model_limit,
                acu_limit: limits.acu_limit.map(f64::from),
                dollar_limit: limits.dollar_limit.map(f64::from),
                ..Plan::default()
            },
            conditions: ServiceConditions {
                rejected_clients: limits.reject_client,
                omits_end_envelope: limits.omit_end,
                high_demand_duration: limits.high_demand.into(),
            },
            journal_capacity: 0,
            ..Config::default()
        })
    }
}

impl ReplayArgs {
    fn load_replay(self, load_schema: SchemaLoader) -> anyhow::Result<Option<Replay>> {
        if self.replay.is_empty() {
            return Ok(None);
        }
        let schema = self.schema.as_deref().map(load_schema).transpose()?;
        let replay = Replay::load_recordings(
            &self.replay,
            ReplayOptions { ignores_content: self.in_order, is_paced: self.paced, schema },
        )?;
        tracing::info!("recorded calls to replay: {}", replay.count_calls());
        Ok(Some(replay))
    }
}

fn read_script(path: &Path) -> anyhow::Result<Vec<Turn>> {
    let read_turns = || anyhow::Ok(parse_script(&std::fs::read_to_string(path)?)?);
    read_turns().with_context(|| format!("cannot read the script {}", path.display()))
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or_else(|| "expected HOST:PORT, such as 127.0.0.1:48090".to_owned())
}

fn parse_rules(text: &str) -> Result<Vec<u8>, String> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(list_rejecting_rules().collect());
    }
    let number = text.trim().trim_start_matches(['R', 'r']).parse();
    number.map(|number| vec![number]).map_err(|_| "expected a rule such as R41, or `all`".to_owned())
}
