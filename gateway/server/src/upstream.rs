//! Constructs the Devin adapter from the configuration. The rest of the server uses it only through the `llm` traits.

use std::collections::BTreeMap;
use std::sync::Arc;

use devin::{AccountSettings, ClientIdentity, DevinAdapter, Login, Settings, Timeouts};
use llm::{Adapter, AdapterAdmin, Effort, SavedState};
use middleware::ValidatingAdapter;
use store::Store;

use crate::config::Config;
use crate::config::schema::{AccountEntry, TierEntry};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] devin::SettingsError),
    #[error(transparent)]
    Store(#[from] store::Error),
}

pub struct Upstream(Arc<DevinAdapter>);

impl Upstream {
    /// Restores the adapter's cooldowns and catalog from `store`, and saves their changes there.
    pub fn new(config: &Config, store: &Store) -> Result<Self, Error> {
        let settings = build_settings(config);
        // A stub's catalog and cooldowns are not persisted, so that they are never applied to Devin.
        let adapter = match config.stub_url {
            None => DevinAdapter::new(settings, store.load_saved_state()?, Arc::new(store.clone()))?,
            Some(_) => DevinAdapter::new(settings, SavedState::default(), Arc::new(()))?,
        };
        Ok(Self(Arc::new(adapter)))
    }

    /// On an error the previous settings stay in effect.
    pub fn apply_config(&self, config: &Config) -> Result<(), Error> {
        Ok(self.0.apply_settings(build_settings(config))?)
    }

    /// Returns the adapter that serves turns, inside its middleware.
    pub fn to_adapter(&self) -> Arc<dyn Adapter> {
        Arc::new(ValidatingAdapter::new(self.0.clone()))
    }

    pub fn to_admin(&self) -> Arc<dyn AdapterAdmin> {
        self.0.clone()
    }
}

fn build_settings(config: &Config) -> Settings {
    let (section, defaults) = (&config.devin, Settings::default());
    let settings = Settings {
        base_url: section.base_url.0.as_ref().map(ToString::to_string),
        proxy: section.proxy.0.clone(),
        is_http1_only: section.force_http1.0.unwrap_or(defaults.is_http1_only),
        identity: ClientIdentity {
            name: section.client_name.0.clone().unwrap_or(defaults.identity.name),
            version: section.client_version.0.clone().unwrap_or(defaults.identity.version),
            os: section.client_os.0.clone().unwrap_or(defaults.identity.os),
        },
        accounts: build_accounts(config),
        max_rpm: section.max_rpm.get_nonzero(),
        default_model: section.model.0.clone(),
        aliases: section.aliases.iter().flatten().map(|(alias, model)| (alias.clone(), model.0.clone())).collect(),
        reasoning_tiers: group_tiers(&section.reasoning_tiers.0),
        timeouts: Timeouts {
            idle: section.stream_idle_timeout.get_nonzero().unwrap_or(defaults.timeouts.idle),
            first_content: section
                .pre_event_no_progress_timeout_seconds
                .get_nonzero()
                .unwrap_or(defaults.timeouts.first_content),
            progress: section.no_progress_timeout_seconds.get_nonzero().unwrap_or(defaults.timeouts.progress),
        },
        max_queue_time: section.gate_max_hold_seconds.0.unwrap_or(defaults.max_queue_time),
        default_cooldown: section.gate_default_latch_seconds.get_nonzero().unwrap_or(defaults.default_cooldown),
        affinity_ttl: section.session_affinity_ttl_seconds.get_nonzero().unwrap_or(defaults.affinity_ttl),
        catalog_refresh_interval: config.catalog_refresh_interval.unwrap_or(defaults.catalog_refresh_interval),
        quota_interval: config.quota_interval.unwrap_or(defaults.quota_interval),
        compact_at_tokens: section.compact_at_tokens.get_nonzero(),
    };
    let Some(stub_url) = &config.stub_url else { return settings };
    let account = AccountSettings { name: "stub".into(), login: Login::Token("dummy".into()), ..Default::default() };
    Settings { accounts: vec![account], base_url: Some(stub_url.clone()), proxy: None, ..settings }
}

fn build_accounts(config: &Config) -> Vec<AccountSettings> {
    let default_account =
        config.devin.token.0.clone().map(|token| AccountSettings { login: Login::Token(token), ..Default::default() });
    let listed_accounts = config.devin.accounts.iter().flatten().zip(1..).map(|(entry, position)| AccountSettings {
        name: entry.name.0.clone().unwrap_or_else(|| format!("account-{position}")),
        login: select_login(config, entry),
        priority: entry.priority.0.unwrap_or(0),
        max_rpm: entry.max_rpm.get_nonzero(),
    });
    default_account.into_iter().chain(listed_accounts).collect()
}

/// Selects the credential with the longest lifetime.
fn select_login(config: &Config, entry: &AccountEntry) -> Login {
    if let Some(api_key) = &entry.api_key.0 {
        Login::Token(api_key.clone())
    } else if let Some(path) = &entry.credentials_file.0 {
        Login::File(config.resolve_path(path))
    } else if let Some(token) = &entry.token.0 {
        Login::Token(token.clone())
    } else {
        Login::Discover
    }
}

fn group_tiers(entries: &[TierEntry]) -> BTreeMap<String, BTreeMap<Effort, String>> {
    let mut families = BTreeMap::<_, BTreeMap<_, _>>::new();
    for TierEntry { base, effort, uid } in entries {
        families.entry(base.0.clone()).or_default().insert(effort.0, uid.0.clone());
    }
    families
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use secrecy::ExposeSecret;

    use super::*;
    use crate::config::ConfigSource;

    fn load_settings(text: &str) -> (Config, Settings) {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("config.yaml");
        std::fs::write(&file, text).unwrap();
        let config = ConfigSource { file: Some(file), ..ConfigSource::default() }.load_config().unwrap();
        let settings = build_settings(&config);
        (config, settings)
    }

    #[test]
    fn lite_go_gateway_file_loads() {
        let (config, settings) = load_settings(
            "server: {listen: ':18090', max_concurrency: 64}
devin:
  base_url: http://127.0.0.1:9
  token: abc
  model: swe-2-max
  force_http1: true
  proxy: ''
  stream_idle_timeout: 5m
  reasoning_tiers:
    swe-2: {medium: swe-2-medium, X High: swe-2-max}
catalog: {snapshot: models.json, refresh: 1m30s, model_mode: both, auto_tiers: true}
debug: {enabled: true}
auth: {api_key: ''}
",
        );
        assert_eq!(config.listen.to_string(), "127.0.0.1:18090");
        assert_eq!(config.max_concurrency, 64);
        assert_eq!(settings.timeouts.idle, Duration::from_secs(300));
        assert_eq!(settings.catalog_refresh_interval, Duration::from_secs(90));
        assert_eq!(settings.reasoning_tiers["swe-2"][&Effort::XHigh], "swe-2-max");
        assert!(config.is_debug && config.api_key.is_none() && settings.proxy.is_none());
        assert_eq!(config.unused_keys, ["catalog.snapshot", "catalog.model_mode", "catalog.auto_tiers"]);
    }

    #[test]
    fn full_go_gateway_file_loads() {
        let (config, settings) = load_settings(
            "devin:
  accounts:
    - {name: work, credentials_file: work.toml, priority: 2, max_rpm: 40}
    - {name: home, token: abc, max_rpm: 0}
  aliases: {'*': swe-2-max, 4: swe-2-high}
  gate_max_hold_seconds: 0
  gate_drip_interval_seconds: 8
  warm_prefix_enabled: false
  quota_low_threshold_percent: 10
debug: {retention_days: 3, pprof_listen: ''}
dashboard: {password: 1e5}
",
        );
        let [work, home] = &settings.accounts[..] else { panic!("expected two accounts") };
        assert!(
            matches!(&work.login, Login::File(path) if path == &config.file.as_ref().unwrap().with_file_name("work.toml"))
        );
        assert_eq!((work.priority, work.max_rpm, home.max_rpm), (2, Some(40), None));
        assert_eq!(settings.aliases["4"], "swe-2-high");
        assert_eq!(settings.max_queue_time, Duration::ZERO);
        assert_eq!(config.retention.retention_days, 3);
        assert_eq!(config.panel_password.unwrap().expose_secret(), "1e5");
        assert_eq!(config.unused_keys.len(), 4);
    }

    #[test]
    fn tier_list_and_tier_mapping_are_equivalent() {
        let (_, list_settings) =
            load_settings("devin: {reasoning_tiers: [{Base: a, effort: low, uid: 4}, {base: a, effort: max, uid: c}]}");
        let (_, mapping_settings) = load_settings("devin: {reasoning_tiers: {a: {low: 4, MAX: c}, b: }}");
        assert_eq!(list_settings.reasoning_tiers["a"][&Effort::Low], "4");
        assert_eq!(list_settings.reasoning_tiers, mapping_settings.reasoning_tiers);
    }
}
