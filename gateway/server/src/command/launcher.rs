//! `devin-2api claude`, `codex`, `hook` and `background`: passes the options and configuration to the `launch` crate.

use std::env;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use axum::http::HeaderMap;
use cli::Outcome;
use launch::{Client, ClientRoute, GatewayRequirements, Hook, Launch, LaunchOptions, background};

use super::options::GlobalOptions;
use super::serve;
use crate::config::{self, ConfigSource};
use crate::route_table::{RoutePrefix, RouteTable};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct LaunchArgs {
    #[command(flatten)]
    launch_options: LaunchOptions,
    /// The client's own arguments, from the first that is none of these options
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    client_args: Vec<OsString>,
}

pub async fn run_launcher(options: &GlobalOptions, client: Client, args: LaunchArgs) -> anyhow::Result<Outcome> {
    let launch = Launch {
        client,
        program: client.find_executable()?,
        args: restore_separator(args.client_args),
        options: args.launch_options,
        state_dir: options.resolve_state_directory()?,
    };
    let config =
        ConfigSource { file: options.find_config_file()?, listen: options.listen, stub_url: None }.load_config()?;
    let route = describe_route(&launch, &config.routes);
    let requirements = GatewayRequirements {
        config_file: config.file,
        user_config_file: config::find_user_file(),
        address: config.listen,
        has_explicit_address: options.listen.is_some_and(|address| address.port() != 0),
        uses_stub: options.stub,
        state_dir: launch.state_dir.clone(),
        validate_config,
    };
    if launch.options.explain {
        let explanation = launch::explain_launch(&launch, &requirements, &route).await?;
        writeln!(io::stdout(), "{}", cli::escape_control_characters(&explanation))?;
        return Ok(Outcome::Success);
    }
    match launch::run_client(&launch, &requirements, &route).await? {}
}

/// Never fails, because Claude Code interprets exit status 2 as a denial.
pub fn run_hook(options: &GlobalOptions, hook: Hook) -> Outcome {
    let mut event = Vec::new();
    if io::stdin().read_to_end(&mut event).is_ok()
        && let Ok(state_dir) = options.resolve_state_directory()
        && let Some(decision) = hook.evaluate_event(&event, &state_dir)
    {
        let _ = writeln!(io::stdout(), "{decision}");
    }
    Outcome::Success
}

pub async fn run_background(options: &GlobalOptions, is_child: bool) -> anyhow::Result<Outcome> {
    if !is_child {
        background::start_child()?;
        return Ok(Outcome::Success);
    }
    background::detach_process(&options.resolve_state_directory()?)?;
    serve::run_server(options).await
}

/// Restores a leading `--`, which the argument parser consumes.
fn restore_separator(mut client_args: Vec<OsString>) -> Vec<OsString> {
    let separator = env::args_os().rev().nth(client_args.len()).filter(|previous_arg| previous_arg == "--");
    client_args.splice(..0, separator);
    client_args
}

fn validate_config(file: Option<PathBuf>) -> Result<(), String> {
    ConfigSource { file, ..ConfigSource::default() }.load_config().map(drop).map_err(|error| error.to_string())
}

fn describe_route(launch: &Launch, routes: &RouteTable) -> ClientRoute {
    // `native_model` is a name that matches the default route of the client's provider.
    let (provider_prefix, native_model) = match launch.client {
        Client::Claude => (RoutePrefix::Claude, "claude-"),
        Client::Codex => (RoutePrefix::Codex, "gpt-"),
    };
    let find_provider_url = |routes: &RouteTable| {
        routes.find_by_model(provider_prefix, &HeaderMap::new(), native_model).map(|route| route.base_url.to_string())
    };
    ClientRoute {
        path_prefix: if launch.options.devin_only { RoutePrefix::Devin } else { provider_prefix }.as_path(),
        provider_query: format!("{}/v1/route?model={native_model}", provider_prefix.as_path()),
        default_provider_url: find_provider_url(&RouteTable::new(Vec::new(), None, None)),
        configured_provider_url: find_provider_url(routes),
    }
}
