//! Every key of `config.yaml`. A field's name is its key, and a section's serde name is its key in the file.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use llm::Effort;
use rpc::BaseUrl;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use wildmatch::WildMatch;

use super::value::{OneOrMany, Optional, Origin, Required, RouteCredential};

/// Keys of the Go gateways that are accepted and ignored.
const UNUSED_KEY_PATTERNS: [&str; 7] = [
    "devin.gate_*",
    "devin.warm_prefix_*",
    "devin.quota_low_threshold_percent",
    "catalog.snapshot",
    "catalog.model_mode",
    "catalog.auto_tiers",
    "debug.pprof_listen",
];

pub fn is_unused_key(key_path: &str) -> bool {
    UNUSED_KEY_PATTERNS.iter().any(|pattern| WildMatch::new(pattern).matches(key_path))
}

/// Returns the name of the environment variable that overrides `section.key`, if one does.
pub fn find_override_variable(section: &str, key: &str) -> Option<String> {
    match (section, key) {
        // DEVIN_TOKEN is a source of credential discovery, and the other three keys are not scalars.
        ("devin", "token" | "accounts" | "aliases" | "reasoning_tiers") => None,
        ("server" | "auth" | "dashboard" | "devin" | "catalog" | "debug" | "via", _) => {
            Some(format!("{section}_{key}").to_ascii_uppercase())
        }
        _ => None,
    }
}

#[derive(Deserialize)]
pub struct ConfigFile {
    pub server: ServerSection,
    pub auth: AuthSection,
    pub dashboard: DashboardSection,
    pub devin: DevinSection,
    pub catalog: CatalogSection,
    pub debug: DebugSection,
    pub routes: Option<Vec<RouteEntry>>,
    pub via: ViaSection,
}

#[derive(Deserialize)]
#[serde(rename = "server", expecting = "a mapping of `key: value` lines")]
pub struct ServerSection {
    pub listen: Optional<SocketAddr>,
    pub max_concurrency: Optional<usize>,
    pub allowed_origins: OneOrMany<Origin>,
    pub drain_timeout: Optional<Duration>,
}

#[derive(Deserialize)]
#[serde(rename = "auth", expecting = "a mapping of `key: value` lines")]
pub struct AuthSection {
    pub api_key: Optional<SecretString>,
}

#[derive(Deserialize)]
#[serde(rename = "dashboard", expecting = "a mapping of `key: value` lines")]
pub struct DashboardSection {
    pub password: Optional<SecretString>,
    pub listen: Optional<SocketAddr>,
}

#[derive(Deserialize)]
#[serde(rename = "devin", expecting = "a mapping of `key: value` lines")]
pub struct DevinSection {
    pub token: Optional<SecretString>,
    pub accounts: Option<Vec<AccountEntry>>,
    pub base_url: Optional<BaseUrl>,
    pub proxy: Optional<String>,
    pub force_http1: Optional<bool>,
    pub client_name: Optional<String>,
    pub client_version: Optional<String>,
    pub client_os: Optional<String>,
    pub model: Optional<String>,
    pub aliases: Option<BTreeMap<String, Required<String>>>,
    pub reasoning_tiers: ReasoningTiers,
    pub compact_at_tokens: Optional<u64>,
    pub max_rpm: Optional<u32>,
    pub gate_max_hold_seconds: Optional<Duration>,
    pub gate_default_latch_seconds: Optional<Duration>,
    pub session_affinity_ttl_seconds: Optional<Duration>,
    pub stream_idle_timeout: Optional<Duration>,
    pub pre_event_no_progress_timeout_seconds: Optional<Duration>,
    pub no_progress_timeout_seconds: Optional<Duration>,
}

#[derive(Deserialize)]
#[serde(expecting = "a mapping of `key: value` lines")]
pub struct AccountEntry {
    pub name: Optional<String>,
    pub api_key: Optional<SecretString>,
    pub credentials_file: Optional<String>,
    pub token: Optional<SecretString>,
    pub priority: Optional<i32>,
    pub max_rpm: Optional<u32>,
}

#[derive(Deserialize)]
#[serde(rename = "catalog", expecting = "a mapping of `key: value` lines")]
pub struct CatalogSection {
    pub refresh: Optional<Duration>,
}

#[derive(Deserialize)]
#[serde(rename = "debug", expecting = "a mapping of `key: value` lines")]
pub struct DebugSection {
    pub enabled: Optional<bool>,
    pub errors_only: Optional<bool>,
    pub payload_hours: Optional<u32>,
    pub keep_error_dirs: Optional<usize>,
    pub retention_days: Optional<u32>,
    pub max_total_mb: Optional<u64>,
    pub quota_interval_minutes: Optional<u16>,
}

#[derive(Deserialize)]
#[serde(expecting = "a mapping with both `models` and `base_url`")]
pub struct RouteEntry {
    pub models: OneOrMany<String, 1>,
    pub base_url: Required<BaseUrl>,
    pub credential: Optional<RouteCredential>,
}

#[derive(Deserialize)]
#[serde(rename = "via", expecting = "a mapping of `key: value` lines")]
pub struct ViaSection {
    pub claude: Optional<BaseUrl>,
    pub codex: Optional<BaseUrl>,
}

/// Written either as `base: {effort: uid}` or as a list of `{base, effort, uid}`.
pub struct ReasoningTiers(pub Vec<TierEntry>);

#[derive(Deserialize)]
#[serde(expecting = "a mapping with `base`, `effort` and `uid`")]
pub struct TierEntry {
    pub base: Required<String>,
    pub effort: Required<Effort>,
    pub uid: Required<String>,
}

struct ReasoningTiersVisitor;

impl<'de> Visitor<'de> for ReasoningTiersVisitor {
    type Value = Vec<TierEntry>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("`base: {effort: uid}` lines, or a list of `{base, effort, uid}`")
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, sequence: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(sequence))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let families =
            BTreeMap::<Required<String>, Option<BTreeMap<_, _>>>::deserialize(MapAccessDeserializer::new(map))?;
        let mut entries = Vec::new();
        for (base, tiers) in families {
            entries.extend(tiers.into_iter().flatten().map(|(effort, uid)| TierEntry {
                base: base.clone(),
                effort,
                uid,
            }));
        }
        Ok(entries)
    }
}

impl<'de> Deserialize<'de> for ReasoningTiers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ReasoningTiersVisitor).map(Self)
    }
}
