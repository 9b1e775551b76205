//! The address, key and models of a gateway, as a client needs them.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// Carries the gateway's key, which leaves the usual headers to the client's own login.
pub const KEY_HEADER: &str = "X-Devin-2api-Key";
/// The client's stream idle timeout, which must outlast a turn queued for a rate limit. This is Claude Code's maximum.
pub const IDLE_TIMEOUT_MS: u32 = 1_800_000;

/// Derives the launcher's key from `panel_secret`, so that it stays valid across restarts.
pub fn derive_launcher_key(panel_secret: &str) -> String {
    let digest = Sha256::new().chain_update("launcher key:").chain_update(panel_secret).finalize();
    format!("{}{}", store::TOKEN_PREFIX, hex::encode(digest))
}

pub struct GatewayEndpoint {
    pub url: String,
    /// The path between `url` and `/v1`.
    pub path_prefix: &'static str,
    pub key: String,
    /// The gateway's models as rows of Codex's catalog, which include the context windows.
    pub models: Vec<Value>,
    /// Whether the gateway's configuration overrides the provider of this client's native models.
    pub has_custom_provider: bool,
}

impl GatewayEndpoint {
    pub fn build_root_url(&self) -> String {
        format!("{}{}", self.url, self.path_prefix)
    }

    pub fn find_model(&self, name: &str) -> Option<&Value> {
        self.models.iter().find(|row| row["slug"] == name)
    }

    /// Whether `url` is this gateway's, or the `/via/` URL that an enclosing launcher set for any gateway.
    pub fn matches_url(&self, url: &str) -> bool {
        extract_authority(url).replace("localhost", "127.0.0.1") == extract_authority(&self.url)
            || url.contains("/via/")
    }
}

pub fn extract_authority(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or(url)
}

/// Returns the rows of a catalog in Codex's format.
pub fn extract_catalog_rows(mut catalog: Value) -> Option<Vec<Value>> {
    let rows: Vec<Value> = serde_json::from_value(catalog.get_mut("models")?.take()).ok()?;
    rows.iter().all(Value::is_object).then_some(rows)
}
