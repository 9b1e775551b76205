//! Assembles the gateway's components, and applies the operator's commands to them.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use axum::extract::FromRef;
use futures_util::future::BoxFuture;
use llm::{AdapterAdmin, Failure, Model, ModelOverride};
use panel::{ActiveRequestStatus, GatewayStatus, PanelHost};
use secrecy::{ExposeSecret, SecretString};
use store::Store;

use crate::admission::{self, Authenticator, ExposureError};
use crate::client_log::ClientLog;
use crate::config::{self, Config, ConfigSource, SharedConfig};
use crate::limits::{MemoryBudget, WebSocketLimits};
use crate::model_allowlist;
use crate::request_tracker::RequestTracker;
use crate::shutdown::Shutdown;
use crate::turn::state::TurnState;
use crate::upstream::{self, Upstream};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Gateway {
    upstream: Upstream,
    admin: Arc<dyn AdapterAdmin>,
    store: Store,
    config_source: ConfigSource,
    config: SharedConfig,
    authenticator: Arc<Authenticator>,
    tracker: Arc<RequestTracker>,
    turn_state: Arc<TurnState>,
    client_log: ClientLog,
    start_time: Instant,
    address: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Upstream(#[from] upstream::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Client(#[from] rpc::SetupError),
    #[error(transparent)]
    Exposure(#[from] ExposureError),
}

impl Gateway {
    /// `address` is the bound address, which a reload cannot change.
    pub fn new(
        config_source: ConfigSource,
        config: Config,
        store: Store,
        state_dir: &Path,
        address: SocketAddr,
    ) -> Result<Self, Error> {
        let upstream = Upstream::new(&config, &store)?;
        let admin = upstream.to_admin();
        admin.set_model_overrides(store.load_model_overrides()?);
        let config = Arc::new(ArcSwap::from_pointee(config));
        let panel_secret = store::load_or_create_panel_secret(state_dir)?;
        let authenticator = Arc::new(Authenticator::new(config.clone(), store.clone(), &panel_secret, address));
        let shutdown = Shutdown::default();
        let tracker = Arc::new(RequestTracker::new(store.clone(), shutdown.abort_token.clone()));
        let turn_state = Arc::new(TurnState {
            adapter: upstream.to_adapter(),
            admin: admin.clone(),
            relay_client: rpc::Client::new(rpc::ClientOptions::default())?,
            config: config.clone(),
            authenticator: authenticator.clone(),
            tracker: tracker.clone(),
            body_budget: MemoryBudget::default(),
            websocket_limits: WebSocketLimits::default(),
            shutdown,
        });
        let gateway = Self {
            upstream,
            admin,
            store,
            config_source,
            config,
            authenticator,
            tracker,
            turn_state,
            client_log: ClientLog::new(state_dir),
            start_time: Instant::now(),
            address,
        };
        redact::register_key_prefix(store::TOKEN_PREFIX);
        gateway.apply_config(&[]);
        Ok(gateway)
    }

    pub fn admin(&self) -> &dyn AdapterAdmin {
        &*self.admin
    }

    pub fn shutdown(&self) -> &Shutdown {
        &self.turn_state.shutdown
    }

    pub fn get_drain_timeout(&self) -> Duration {
        self.config.load().drain_timeout
    }

    pub fn count_active_requests(&self) -> usize {
        self.tracker.active_requests().count_requests()
    }

    /// Returns the body of `/healthz`.
    pub fn describe_health(&self) -> serde_json::Value {
        serde_json::json!({
            "status": "ok",
            "version": VERSION,
            "uptime_seconds": self.start_time.elapsed().as_secs(),
            "debug_logging": self.tracker.is_debug(),
            "active_requests": self.count_active_requests(),
            "stub": self.config_source.stub_url.is_some(),
        })
    }

    /// Reloads the configuration. On an error the previous configuration stays in effect.
    pub fn reload_config(&self) -> Result<(), Error> {
        let result = self.try_reload_config();
        match &result {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(error) => tracing::error!("kept the old configuration: {error}"),
        }
        result
    }

    fn try_reload_config(&self) -> Result<(), Error> {
        // A gateway that started without a file loads one that has been created since.
        let file = self.config.load().file.clone().or_else(config::find_user_file);
        let config = ConfigSource { file, ..self.config_source.clone() }.load_config()?;
        admission::check_exposure(self.address, &config, &self.store)?;
        self.upstream.apply_config(&config)?;
        let addresses = (config.listen, config.panel_listen);
        let old_config = self.config.swap(Arc::new(config));
        if addresses != (old_config.listen, old_config.panel_listen) {
            tracing::warn!("a new address to listen on takes effect only after a restart");
        }
        self.apply_config(&old_config.unused_keys);
        Ok(())
    }

    fn apply_config(&self, reported_keys: &[String]) {
        let config = self.config.load();
        for secret in [&config.api_key, &config.panel_password].into_iter().flatten() {
            redact::register_secret(secret.expose_secret());
        }
        for key in config.unused_keys.iter().filter(|key| !reported_keys.contains(key)) {
            tracing::warn!("the key {key} is unused: this gateway ignores it");
        }
        for (label, description) in config.describe_routes_and_overrides() {
            tracing::info!("{label}: {description}");
        }
        self.store.set_retention(config.retention);
        self.tracker.set_debug(config.is_debug);
    }
}

/// The router's state, from which each handler extracts only the components that it uses.
#[derive(Clone)]
pub struct RouterState(pub Arc<Gateway>);

macro_rules! impl_component_extractors {
    ($($component:ty = gateway$(.$field:ident)*;)*) => {$(
        impl FromRef<RouterState> for $component {
            fn from_ref(state: &RouterState) -> Self {
                state.0$(.$field)*.clone()
            }
        }
    )*};
}

impl_component_extractors! {
    Arc<Gateway> = gateway;
    Arc<dyn AdapterAdmin> = gateway.admin;
    Arc<Authenticator> = gateway.authenticator;
    Arc<RequestTracker> = gateway.tracker;
    Arc<TurnState> = gateway.turn_state;
    SharedConfig = gateway.config;
    ClientLog = gateway.client_log;
}

impl PanelHost for Gateway {
    fn get_status(&self) -> GatewayStatus {
        let config = self.config.load();
        let upstream_url = match (&config.stub_url, &config.devin.base_url.0) {
            (Some(_), _) => "the built-in stub".to_owned(),
            (None, Some(url)) => url.to_string(),
            (None, None) => "the login's own server".to_owned(),
        };
        GatewayStatus {
            version: VERSION.to_owned(),
            uptime_seconds: self.start_time.elapsed().as_secs(),
            url: launch::format_local_url(self.address),
            upstream_url,
            config_file: config.file.as_ref().map(|path| path.display().to_string()),
            is_debug_enabled: self.tracker.is_debug(),
        }
    }

    fn get_password(&self) -> Option<SecretString> {
        self.config.load().panel_password.clone()
    }

    fn list_active_requests(&self) -> Vec<ActiveRequestStatus> {
        self.tracker.active_requests().list_requests()
    }

    fn list_accounts(&self) -> serde_json::Value {
        serde_json::to_value(self.admin.list_account_statuses()).unwrap_or_default()
    }

    fn list_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>> {
        self.admin.list_all_models()
    }

    fn reload_config(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Gateway::reload_config(self).map_err(|error| error.to_string()) })
    }

    fn validate_model_patterns<'a>(&'a self, patterns: &'a [String]) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(async {
            let config = self.config.load_full();
            let result = model_allowlist::validate_patterns(patterns, &*self.admin, &config.routes).await;
            result.map_err(|error| error.to_string())
        })
    }

    fn set_debug(&self, is_enabled: bool) {
        self.tracker.set_debug(is_enabled);
    }

    fn set_model_overrides(&self, model_overrides: Vec<ModelOverride>) {
        self.admin.set_model_overrides(model_overrides);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_address_requires_key_after_reload_and_revocation() {
        let directory = tempfile::tempdir().unwrap();
        let (file, store) = (directory.path().join("config.yaml"), Store::open(directory.path()).unwrap());
        std::fs::write(&file, "devin: {token: dummy}").unwrap();
        store.create_token("only", store::TokenLimits::default()).unwrap();
        let config_source = ConfigSource { file: Some(file), ..ConfigSource::default() };
        let (config, wildcard_address) = (config_source.load_config().unwrap(), ([0, 0, 0, 0], 1).into());
        let gateway = Gateway::new(config_source, config, store, directory.path(), wildcard_address).unwrap();
        gateway.reload_config().unwrap();

        gateway.store.revoke_token("only").unwrap();
        gateway.store.allow_anonymous_access().unwrap();
        assert!(!gateway.authenticator.allows_anonymous_access());
        assert!(matches!(gateway.reload_config(), Err(Error::Exposure(_))));
    }
}
