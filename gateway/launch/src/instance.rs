//! Discovery of running gateways. Each holds a lock on an instance file in the state directory.
//!
//! The lock is released when the process exits, so a stale file never directs a secret to the port's next owner. It is a
//! shared lock, because on Windows an exclusive lock prevents other processes from reading the file.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::error::Error;

const LISTING_LOCK_FILE: &str = "listing.lock";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum InstanceState {
    Listening,
    /// The gateway has closed its ports and is finishing its active requests.
    Draining,
}

impl InstanceState {
    fn as_extension(self) -> &'static str {
        match self {
            Self::Listening => "json",
            Self::Draining => "draining",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatewayInstance {
    pub pid: u32,
    pub address: SocketAddr,
    pub panel_address: Option<SocketAddr>,
    pub config_file: Option<PathBuf>,
    #[serde(rename = "stub")]
    pub uses_stub: bool,
    /// The executable's modification time, which distinguishes builds of one version.
    #[serde(rename = "built")]
    pub build_time: SystemTime,
}

impl GatewayInstance {
    /// Writes and locks the instance file, which is deleted when the result is dropped.
    pub fn publish_file(&self, state_dir: &Path, state: InstanceState) -> io::Result<NamedTempFile> {
        let directory = get_instance_directory(state_dir);
        fs::create_dir_all(&directory)?;
        // The file is renamed last, so a reader finds it locked and complete.
        let file = NamedTempFile::new_in(&directory)?;
        serde_json::to_writer(file.as_file(), self)?;
        // On Windows a shared lock also denies its owner's writes.
        file.as_file().lock_shared()?;
        let path = self.build_file_path(state_dir, state);
        let file = file.persist(&path)?;
        Ok(NamedTempFile::from_parts(file, tempfile::TempPath::try_from_path(path)?))
    }

    /// Lists the gateways on `state_dir` that accept requests.
    pub fn list_running(state_dir: &Path) -> Vec<Self> {
        Self::list_by_state(state_dir, InstanceState::Listening)
    }

    /// Lists the gateways on `state_dir` that are in `state`, and removes stale instance files.
    pub fn list_by_state(state_dir: &Path, state: InstanceState) -> Vec<Self> {
        let directory = get_instance_directory(state_dir);
        // Otherwise another listing's brief lock on a stale file would look like a gateway's.
        let _listing_lock = store::lock_file(&directory.join(LISTING_LOCK_FILE));
        let read_instance = |path: PathBuf| {
            let file = File::options().read(true).write(true).open(&path).ok()?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => serde_json::from_reader(BufReader::new(file)).ok(),
                _ => {
                    let _ = fs::remove_file(path);
                    None
                }
            }
        };
        let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
        let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == state.as_extension()));
        let mut instances: Vec<Self> = paths.filter_map(read_instance).collect();
        instances.sort_by_key(|instance| instance.address);
        instances
    }

    /// Finds the gateway on `state_dir` whose main or panel port is `address`.
    pub fn find_by_address(state_dir: &Path, address: SocketAddr) -> Option<Self> {
        let mut instances = Self::list_running(state_dir).into_iter();
        instances.find(|instance| instance.address == address || instance.panel_address == Some(address))
    }

    fn build_file_path(&self, state_dir: &Path, state: InstanceState) -> PathBuf {
        get_instance_directory(state_dir).join(format!("{}.{}", self.pid, state.as_extension()))
    }

    pub fn is_older_build(&self) -> bool {
        self.build_time < get_build_time()
    }

    /// Requests a reload if `config_file` is newer than the instance file, whose timestamp records the last reload.
    pub(crate) async fn reload_changed_config(&self, config_file: &Path, state_dir: &Path) -> Result<(), Error> {
        let (instance_file, now) = (
            File::options().write(true).open(self.build_file_path(state_dir, InstanceState::Listening))?,
            SystemTime::now(),
        );
        if fs::metadata(config_file)?.modified()? >= instance_file.metadata()?.modified()? {
            self.send_request(Method::POST, "/admin/reload", &store::load_or_create_panel_secret(state_dir)?).await?;
            instance_file.set_modified(now)?;
        }
        Ok(())
    }

    pub fn to_url(&self) -> String {
        format_local_url(self.address)
    }

    /// Requests `path` with `key` and parses the JSON response.
    pub async fn get_json(&self, path: &str, key: &str) -> Result<serde_json::Value, Error> {
        let body = self.send_request(Method::GET, path, key).await?;
        serde_json::from_slice(&body)
            .map_err(|error| Error::Unreachable { url: self.to_url(), cause: error.to_string() })
    }

    async fn send_request(&self, method: Method, path: &str, key: &str) -> Result<Bytes, Error> {
        let request = async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(REQUEST_TIMEOUT).build()?;
            let response = client.request(method, self.to_url() + path).bearer_auth(key).send().await?;
            response.error_for_status()?.bytes().await
        };
        request.await.map_err(|error| Error::Unreachable { url: self.to_url(), cause: error.without_url().to_string() })
    }
}

impl fmt::Display for GatewayInstance {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the gateway at {} (pid {})", self.to_url(), self.pid)
    }
}

pub fn get_instance_directory(state_dir: &Path) -> PathBuf {
    state_dir.join("running")
}

pub fn get_build_time() -> SystemTime {
    std::env::current_exe().and_then(fs::metadata).and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

pub fn format_local_url(address: SocketAddr) -> String {
    format!("http://{}", to_local_address(address))
}

/// Replaces an unspecified IP in `address` with loopback, so that a local client can connect to it.
pub fn to_local_address(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
