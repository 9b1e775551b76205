//! The panel's interface to the running gateway.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use llm::{Failure, Model, ModelOverride, Usage};
use secrecy::SecretString;
use serde::Serialize;
use store::RequestId;

/// Methods are called on the I/O thread and must not block.
pub trait PanelHost: Send + Sync {
    fn get_status(&self) -> GatewayStatus;
    /// Returns the current value of `dashboard.password`.
    fn get_password(&self) -> Option<SecretString>;
    fn list_active_requests(&self) -> Vec<ActiveRequestStatus>;
    /// Returns the JSON array that `/admin/accounts` serves and `web/pages/accounts.js` reads.
    fn list_accounts(&self) -> serde_json::Value;
    /// Returns the catalog, including hidden models.
    fn list_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>>;
    /// Reloads the configuration. On error, returns the message and changes nothing.
    fn reload_config(&self) -> BoxFuture<'_, Result<(), String>>;
    /// Fails with a message if one of a new token's `patterns` matches no model. Returns a warning if that is unknown.
    fn validate_model_patterns<'a>(&'a self, patterns: &'a [String]) -> BoxFuture<'a, Result<Option<String>, String>>;
    fn set_debug(&self, is_enabled: bool);
    /// Replaces all overrides with `model_overrides`, which are already stored.
    fn set_model_overrides(&self, model_overrides: Vec<ModelOverride>);
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct GatewayStatus {
    pub version: String,
    pub uptime_seconds: u64,
    /// The base URL of the client API.
    pub url: String,
    #[serde(rename = "upstream")]
    pub upstream_url: String,
    pub config_file: Option<String>,
    #[serde(rename = "debug")]
    pub is_debug_enabled: bool,
}

/// The status of a request in progress.
#[derive(Clone, Debug, Serialize)]
pub struct ActiveRequestStatus {
    pub id: RequestId,
    #[serde(rename = "surface")]
    pub api_kind: &'static str,
    pub phase: &'static str,
    #[serde(rename = "streamed")]
    pub is_streaming: bool,
    pub client: Option<String>,
    pub model: Option<String>,
    pub account: Option<String>,
    pub token: Option<String>,
    #[serde(rename = "attempts")]
    pub attempt_count: u32,
    pub usage: Usage,
}
