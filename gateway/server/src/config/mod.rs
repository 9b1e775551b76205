//! Locates, loads and validates the configuration.

mod deserializer;
pub mod schema;
#[cfg(test)]
mod tests;
pub mod value;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use arc_swap::ArcSwap;
use etcetera::BaseStrategy;
use secrecy::SecretString;
use store::Retention;

use self::deserializer::{Environment, ParseError, ParsedFile};
use self::schema::{ConfigFile, DebugSection, DevinSection, RouteEntry};
use self::value::{Origin, RouteCredential};
use crate::route_table::{Route, RouteTable};

const APP_NAME: &str = "devin-2api";
const FILE_NAME: &str = "config.yaml";
const DEFAULT_PORT: u16 = 18089;
const DEFAULT_MAX_CONCURRENCY: usize = 1024;
/// Longer than the default limits on a turn's queue time and first content together, with time left to generate.
const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_hours(1);

/// The current configuration, which a reload replaces.
pub type SharedConfig = Arc<ArcSwap<Config>>;

pub struct Config {
    /// The file that was read.
    pub file: Option<PathBuf>,
    pub listen: SocketAddr,
    pub max_concurrency: usize,
    /// How long active requests may continue after a stop signal.
    pub drain_timeout: Duration,
    /// Web origins besides loopback that may call the four browser endpoints.
    pub allowed_origins: Vec<String>,
    pub api_key: Option<SecretString>,
    pub panel_password: Option<SecretString>,
    pub panel_listen: Option<SocketAddr>,
    pub is_debug: bool,
    pub retention: Retention,
    /// The upstream's keys, without their defaults, which the adapter defines.
    pub devin: DevinSection,
    pub catalog_refresh_interval: Option<Duration>,
    pub quota_interval: Option<Duration>,
    /// The URL of a stub that replaces the upstream and its accounts.
    pub stub_url: Option<String>,
    pub routes: RouteTable,
    /// Keys of the Go gateways that are accepted and ignored.
    pub unused_keys: Vec<String>,
    /// The names of the environment variables that override a key.
    pub environment_overrides: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the configuration {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.as_deref().unwrap_or(Path::new("configuration")).display())]
    Invalid { path: Option<PathBuf>, cause: ParseError },
    #[error("cannot determine the home directory for the default state directory; pass --state-dir")]
    NoHome,
}

/// The configuration file and its command-line overrides.
#[derive(Clone, Default)]
pub struct ConfigSource {
    pub file: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    /// The URL of a stub that replaces Devin.
    pub stub_url: Option<String>,
}

impl ConfigSource {
    pub fn load_config(&self) -> Result<Config, Error> {
        let mut config = Config::from_file(self.file.as_deref())?;
        config.listen = self.listen.unwrap_or(config.listen);
        config.stub_url.clone_from(&self.stub_url);
        Ok(config)
    }
}

impl Config {
    /// One line for each route and environment override, since these redirect requests or change who may send them.
    pub fn describe_routes_and_overrides(&self) -> Vec<(&'static str, String)> {
        let routes = self.routes.describe_configured_routes().into_iter().map(|route| ("route", route));
        let overrides =
            self.environment_overrides.iter().map(|name| ("environment", format!("{name} overrides its key")));
        routes.chain(overrides).collect()
    }

    /// Reads `file`, or returns the defaults without one. The environment overrides either.
    fn from_file(file: Option<&Path>) -> Result<Self, Error> {
        let read_file =
            |path: &Path| fs::read_to_string(path).map_err(|cause| Error::Unreadable { path: path.into(), cause });
        let text = file.map(read_file).transpose()?.unwrap_or_default();
        Self::parse_text(&text, file, &|name| env::var(name).ok())
            .map_err(|cause| Error::Invalid { path: file.map(Path::to_owned), cause })
    }

    fn parse_text(text: &str, file: Option<&Path>, environment: Environment) -> Result<Self, ParseError> {
        let ParsedFile { contents, unused_keys, environment_overrides } = deserializer::parse_file(text, environment)?;
        let ConfigFile { server, auth, dashboard, devin, catalog, debug, routes, via } = contents;
        let configured_routes = routes.into_iter().flatten().map(build_route).collect();
        Ok(Self {
            file: file.map(Path::to_owned),
            listen: server.listen.0.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
            max_concurrency: server.max_concurrency.get_nonzero().unwrap_or(DEFAULT_MAX_CONCURRENCY),
            allowed_origins: server.allowed_origins.0.into_iter().map(|Origin(origin)| origin).collect(),
            drain_timeout: server.drain_timeout.0.unwrap_or(DEFAULT_DRAIN_TIMEOUT),
            api_key: auth.api_key.0,
            panel_password: dashboard.password.0,
            panel_listen: dashboard.listen.0,
            is_debug: debug.enabled.0.unwrap_or(false),
            retention: build_retention(&debug),
            devin,
            catalog_refresh_interval: catalog.refresh.get_nonzero(),
            quota_interval: debug.quota_interval_minutes.0.map(|minutes| Duration::from_mins(minutes.into())),
            stub_url: None,
            routes: RouteTable::new(configured_routes, via.claude.0, via.codex.0),
            unused_keys,
            environment_overrides,
        })
    }

    /// Resolves a `path` from the file: relative to the home directory after `~/`, and otherwise to the file.
    pub fn resolve_path(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), etcetera::home_dir()) {
            (Some(relative_path), Ok(home_directory)) => home_directory.join(relative_path),
            _ => self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path),
        }
    }
}

fn build_route(RouteEntry { models, base_url, credential }: RouteEntry) -> Route {
    Route::new(&models.0, base_url.0, credential.0 == Some(RouteCredential::None))
}

fn build_retention(debug: &DebugSection) -> Retention {
    let defaults = Retention::default();
    Retention {
        retention_days: debug.retention_days.0.unwrap_or(defaults.retention_days),
        max_total_mb: debug.max_total_mb.0.unwrap_or(defaults.max_total_mb),
        payload_hours: debug.payload_hours.0.unwrap_or(defaults.payload_hours),
        keep_error_dirs: debug.keep_error_dirs.0.unwrap_or(defaults.keep_error_dirs),
        errors_only: debug.errors_only.0.unwrap_or(defaults.errors_only),
    }
}

/// Finds the file in the user's configuration directory, if it exists. The working directory is never searched: a cloned
/// project's file could send prompts and credentials to any server.
pub fn find_user_file() -> Option<PathBuf> {
    let path = etcetera::choose_base_strategy().ok()?.config_dir().join(APP_NAME).join(FILE_NAME);
    path.exists().then_some(path)
}

pub fn get_default_state_directory() -> Result<PathBuf, Error> {
    let directories = etcetera::choose_base_strategy().map_err(|_| Error::NoHome)?;
    Ok(directories.state_dir().unwrap_or_else(|| directories.data_dir()).join(APP_NAME))
}
