//! Finds the gateway that a launch should use, and starts or replaces it if necessary.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::net::TcpStream;

use crate::background::BackgroundGateway;
use crate::error::Error;
use crate::instance::{self, GatewayInstance};
use crate::plan::print_warning;

const LOCK_FILE: &str = "launch.lock";
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

pub struct GatewayRequirements {
    pub config_file: Option<PathBuf>,
    /// The user's default configuration file, if it exists.
    pub user_config_file: Option<PathBuf>,
    /// The configured address, after any `--listen`.
    pub address: SocketAddr,
    /// Whether the user specified the address on the command line.
    pub has_explicit_address: bool,
    pub uses_stub: bool,
    pub state_dir: PathBuf,
    /// Returns an error message if this build rejects the given configuration file.
    pub validate_config: fn(Option<PathBuf>) -> Result<(), String>,
}

enum StopOutcome {
    Stopped,
    StillRunning { reason: &'static str },
}

impl GatewayRequirements {
    /// Returns the address for a new gateway. With `--stub` it picks a free port and leaves the configured one unused.
    pub(crate) fn choose_address(&self) -> SocketAddr {
        if self.uses_stub && !self.has_explicit_address { SocketAddr::new(self.address.ip(), 0) } else { self.address }
    }

    /// Finds the gateway at the configured address, or else any that runs on the same configuration file.
    pub(crate) fn find_running_gateway(&self) -> Option<GatewayInstance> {
        let has_other_address = |instance: &GatewayInstance| instance.address != self.address;
        let is_acceptable =
            |instance: &GatewayInstance| !self.has_explicit_address && self.has_matching_config(instance);
        let candidates = GatewayInstance::list_running(&self.state_dir)
            .into_iter()
            .filter(|instance| instance.uses_stub == self.uses_stub);
        candidates
            .filter(|instance| !has_other_address(instance) || is_acceptable(instance))
            .min_by_key(has_other_address)
    }

    /// A gateway that started without a configuration file loads the user's when it reloads.
    fn find_config_file(&self, instance: &GatewayInstance) -> Option<PathBuf> {
        instance.config_file.clone().or_else(|| self.user_config_file.clone())
    }

    fn has_matching_config(&self, instance: &GatewayInstance) -> bool {
        let canonicalize_path = |file: &Option<PathBuf>| fs::canonicalize(file.as_ref()?).ok();
        canonicalize_path(&self.find_config_file(instance)) == canonicalize_path(&self.config_file)
    }

    pub(crate) async fn ensure_gateway(&self) -> Result<GatewayInstance, Error> {
        // Creates the state directory with owner-only permissions.
        store::load_or_create_panel_secret(&self.state_dir)?;
        let path = self.state_dir.join(LOCK_FILE);
        let _lock = store::lock_file(&path).map_err(Error::from_io("lock", &path))?;
        let Some(instance) = self.find_running_gateway() else {
            return self.start_gateway(self.config_file.clone(), self.choose_address()).await;
        };
        if !self.has_matching_config(&instance) {
            return Err(Error::ConfigMismatch { gateway: instance.to_string() });
        }
        if instance.is_older_build() {
            match self.stop_gateway(&instance).await? {
                StopOutcome::StillRunning { reason } => {
                    print_warning(&format!("{instance} is an older build, but {reason}; using it"));
                }
                StopOutcome::Stopped => {
                    print_warning(&format!("replacing {instance}, which is an older build"));
                    return self.start_gateway(self.find_config_file(&instance), instance.address).await;
                }
            }
        }
        if let Some(config_file) = self.find_config_file(&instance)
            && let Err(error) = instance.reload_changed_config(&config_file, &self.state_dir).await
        {
            return Err(Error::ReloadFailed { gateway: instance.to_string(), cause: error.into() });
        }
        Ok(instance)
    }

    async fn stop_gateway(&self, instance: &GatewayInstance) -> Result<StopOutcome, Error> {
        // Do not stop a working gateway if this build rejects its configuration.
        if let Err(cause) = (self.validate_config)(self.find_config_file(instance)) {
            return Err(Error::InvalidReplacementConfig { gateway: instance.to_string(), cause });
        }
        let is_idle = instance.get_json("/healthz", "").await.is_ok_and(|health| health["active_requests"] == 0);
        if !is_idle {
            return Ok(StopOutcome::StillRunning { reason: "is busy" });
        }
        if !terminate_process(instance.pid) {
            return Ok(StopOutcome::StillRunning { reason: "cannot be stopped" });
        }
        let wait_for_closed_ports = async {
            for address in instance.panel_address.into_iter().chain([instance.address]) {
                while TcpStream::connect(instance::to_local_address(address)).await.is_ok() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
        };
        match tokio::time::timeout(STOP_TIMEOUT, wait_for_closed_ports).await {
            Ok(()) => Ok(StopOutcome::Stopped),
            Err(_) => Err(Error::StopTimeout { gateway: instance.to_string(), timeout: STOP_TIMEOUT }),
        }
    }

    async fn start_gateway(&self, config_file: Option<PathBuf>, address: SocketAddr) -> Result<GatewayInstance, Error> {
        BackgroundGateway { config_file, address, uses_stub: self.uses_stub, state_dir: &self.state_dir }
            .start_process()
            .await
    }
}

#[cfg(unix)]
fn terminate_process(pid: u32) -> bool {
    use rustix::process::{Pid, Signal, kill_process};
    pid.try_into().ok().and_then(Pid::from_raw).is_some_and(|pid| kill_process(pid, Signal::TERM).is_ok())
}

/// Windows has no signal that lets a gateway finish its writes.
#[cfg(not(unix))]
fn terminate_process(_: u32) -> bool {
    false
}
