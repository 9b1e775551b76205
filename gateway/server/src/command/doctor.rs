//! `devin-2api doctor`: checks the prerequisites of a turn, and with `--live` runs one.

use std::net::SocketAddr;
use std::path::Path;

use cli::Outcome;
use launch::GatewayInstance;
use llm::CheckResult;
use store::Store;

use super::options::{GlobalOptions, OutputFormat};
use crate::config::ConfigSource;
use crate::upstream::{self, Upstream};
use crate::{admission, listener};

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Also run one minimal turn on the default model, which counts against the account's limits
    #[arg(long = "live")]
    is_live: bool,
    #[command(flatten)]
    format: OutputFormat,
}

pub async fn run_doctor(
    options: &GlobalOptions,
    DoctorArgs { is_live, format }: DoctorArgs,
) -> anyhow::Result<Outcome> {
    let (source, _stub) = options.build_config_source().await?;
    let checks = run_checks(&source, &options.resolve_state_directory()?, is_live).await;
    let is_ok = checks.iter().all(|check| check.is_ok);
    format.print_report(&serde_json::json!({ "ok": is_ok, "live": is_live, "checks": checks }), || {
        let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
        let format_line = |CheckResult { name, is_ok, detail }: &CheckResult| {
            format!("{} {name:width$}  {detail}\n", if *is_ok { "ok  " } else { "FAIL" })
        };
        let mut text: String = checks.iter().map(format_line).collect();
        if !is_live {
            text += "\nNo chat was tried, so Devin may still refuse one. `devin-2api doctor --live` spends one minimal turn.";
        }
        text
    })?;
    Ok(if is_ok { Outcome::Success } else { Outcome::CheckFailed })
}

async fn run_checks(source: &ConfigSource, state_dir: &Path, is_live: bool) -> Vec<CheckResult> {
    let store = Store::open(state_dir);
    let config = match source.load_config() {
        Ok(config) => config,
        Err(error) => return vec![CheckResult::new("configuration", Err(error))],
    };
    let mut config_detail =
        source.file.as_ref().map_or("no file; the defaults apply".to_owned(), |file| file.display().to_string());
    if !config.unused_keys.is_empty() {
        config_detail += &format!(" (unused: {})", config.unused_keys.join(", "));
    }
    let mut checks = vec![
        CheckResult::new("configuration", Ok::<_, String>(config_detail)),
        CheckResult::new("state", check_state(store.as_ref()).map(|()| state_dir.display().to_string())),
        CheckResult::new("port", check_port(config.listen, state_dir)),
    ];
    let descriptions = config.describe_routes_and_overrides().into_iter();
    checks.extend(descriptions.map(|(label, description)| CheckResult::new(label, Ok::<_, String>(description))));
    checks.extend(config.panel_listen.map(|address| CheckResult::new("panel port", check_port(address, state_dir))));
    if let Ok(store) = &store {
        let access_detail = if admission::has_key(&config, store) {
            "callers need a key"
        } else if store.requires_key() {
            "callers need a key and no token exists: run `devin-2api token create NAME` or `token allow-anonymous`"
        } else {
            "any program on this machine may call"
        };
        checks.push(CheckResult::new(
            "access",
            admission::check_exposure(config.listen, &config, store).map(|()| access_detail.to_owned()),
        ));
    }
    // The stored cooldowns keep the checks from calling a rate-limited account.
    match store.map_err(upstream::Error::from).and_then(|store| Upstream::new(&config, &store)) {
        Ok(upstream) => {
            let admin = upstream.to_admin();
            checks.extend(admin.run_checks().await);
            if is_live {
                checks.push(admin.run_live_check().await);
            }
        }
        Err(upstream::Error::Store(_)) => {
            checks.push(CheckResult::new("upstream", Err("not called, because the stored cooldowns cannot be read")));
        }
        Err(error) => checks[0] = CheckResult::new("configuration", Err(error)),
    }
    checks
}

fn check_state(store: Result<&Store, &store::Error>) -> Result<(), String> {
    store.map_err(ToString::to_string)?.check_integrity().map_err(|error| error.to_string())
}

fn check_port(address: SocketAddr, state_dir: &Path) -> Result<String, String> {
    if let Some(instance) = GatewayInstance::find_by_address(state_dir, address) {
        return Ok(format!("{address} is served by this gateway (pid {})", instance.pid));
    }
    match listener::bind_socket(address) {
        Ok(_) => Ok(format!("{address} is free")),
        Err(error) => Err(format!(
            "cannot listen on {address}: {error}. Stop the process that uses it, or choose another address"
        )),
    }
}
