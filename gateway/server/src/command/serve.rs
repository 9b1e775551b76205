//! Runs the gateway until it receives a stop signal.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use cli::Outcome;
use futures_util::{Stream, StreamExt};
use launch::{GatewayInstance, InstanceState};
use store::Store;
use tokio::net::TcpListener;

use super::options::GlobalOptions;
use super::signals::{self, Signal};
use crate::gateway::Gateway;
use crate::{admission, listener, log, router};

/// How long aborted requests have to write their errors.
const ABORT_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run_server(options: &GlobalOptions) -> anyhow::Result<Outcome> {
    log::init_logging();
    // Each stream takes two sockets, and the customary soft limit is 1,024 or less.
    if let Err(error) = rlimit::increase_nofile_limit(1 << 16) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let mut signals = signals::subscribe_to_signals()?;
    let (source, _stub) = options.build_config_source().await?;
    let config = source.load_config()?;
    let state_dir = options.resolve_state_directory()?;
    let store = Store::open(&state_dir)?;
    admission::check_exposure(config.listen, &config, &store)?;
    let main_listener = bind_listener(config.listen, "--listen", &state_dir)?;
    let panel_listener =
        config.panel_listen.map(|address| bind_listener(address, "dashboard.listen", &state_dir)).transpose()?;
    let instance = GatewayInstance {
        pid: std::process::id(),
        address: main_listener.local_addr()?,
        panel_address: panel_listener.as_ref().map(TcpListener::local_addr).transpose()?,
        config_file: source.file.clone(),
        uses_stub: options.stub,
        build_time: launch::get_build_time(),
    };

    let gateway = Arc::new(Gateway::new(source, config, store.clone(), &state_dir, instance.address)?);
    let panel = panel::build_router(store.clone(), gateway.clone(), store::load_or_create_panel_secret(&state_dir)?);
    if let Some(panel_listener) = panel_listener {
        tokio::spawn(listener::accept_connections(
            panel_listener,
            router::build_panel_router(panel.clone()),
            gateway.shutdown().clone(),
        ));
    }
    tokio::spawn(listener::accept_connections(
        main_listener,
        router::build_main_router(gateway.clone(), panel),
        gateway.shutdown().clone(),
    ));
    tokio::spawn(gateway.admin().run_maintenance());
    // Without the instance file, as on a full disk, `status` cannot find this gateway, but it still serves.
    let publish_instance = |state| {
        let result = instance.publish_file(&state_dir, state);
        result.inspect_err(|error| tracing::warn!("cannot write this gateway's instance file: {error}"))
    };
    let listening_file = publish_instance(InstanceState::Listening);
    log_startup(&gateway, &instance);

    wait_for_stop(&gateway, &mut signals).await;
    let _draining_file = publish_instance(InstanceState::Draining);
    drop(listening_file);
    drain_requests(&gateway, &mut signals).await;
    Ok(Outcome::Success)
}

fn bind_listener(address: SocketAddr, setting: &str, state_dir: &Path) -> anyhow::Result<TcpListener> {
    listener::bind_socket(address).map_err(|error| {
        let cause = match GatewayInstance::find_by_address(state_dir, address) {
            Some(instance) => format!("a gateway is already running there (pid {}). Use it, stop it,", instance.pid),
            None => format!("{error}. Stop the process that uses it,"),
        };
        anyhow!("cannot listen on {address}: {cause} or choose another address with {setting}")
    })
}

fn log_startup(gateway: &Gateway, instance: &GatewayInstance) {
    if let Some(file) = &instance.config_file {
        tracing::info!("read {}", file.display());
    }
    if instance.uses_stub {
        tracing::warn!("running on the built-in stub: every answer is simulated, and Devin is never called");
    }
    if !gateway.admin().list_account_statuses().iter().any(|account| account.is_logged_in) {
        tracing::warn!(
            "no Devin credential yet: run `devin auth login` or set DEVIN_TOKEN; `devin-2api doctor` gives details"
        );
    }
    if let Some(address) = instance.panel_address {
        tracing::info!("the panel alone is on {}", launch::format_local_url(address));
    }
    tracing::info!("`devin-2api status` prints a link to the panel");
    // The parent process may have closed stdout.
    let _ = writeln!(io::stdout(), "listening on http://{}", instance.address);
}

async fn wait_for_stop(gateway: &Gateway, signals: &mut (impl Stream<Item = Signal> + Unpin)) {
    while signals.next().await == Some(Signal::Reload) {
        // The outcome is logged.
        let _ = gateway.reload_config();
    }
}

/// Requests that remain after `ABORT_TIMEOUT` are dropped with the runtime, which writes their rows.
async fn drain_requests(gateway: &Gateway, signals: &mut (impl Stream<Item = Signal> + Unpin)) {
    let (shutdown, drain_timeout) = (gateway.shutdown(), gateway.get_drain_timeout());
    shutdown.drain_token.cancel();
    shutdown.tasks.close();
    if let active_count @ 1.. = gateway.count_active_requests() {
        tracing::info!(
            "waiting up to {} s for {active_count} active requests; signal again to stop now",
            drain_timeout.as_secs()
        );
    }
    tokio::select! {
        _ = tokio::time::timeout(drain_timeout, shutdown.tasks.wait()) => {}
        () = wait_for_stop(gateway, signals) => {}
    }
    shutdown.abort_token.cancel();
    let _ = tokio::time::timeout(ABORT_TIMEOUT, shutdown.tasks.wait()).await;
}
