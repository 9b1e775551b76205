//! The adapter's configuration.

use std::collections::{BTreeMap, HashSet};
use std::iter::successors;
use std::time::Duration;

use account::{ClientIdentity, Login};
use llm::Effort;

#[derive(Clone, Debug)]
pub struct Settings {
    /// If `None`, each credential is sent to the server that it names.
    pub base_url: Option<String>,
    pub proxy: Option<String>,
    pub is_http1_only: bool,
    pub identity: ClientIdentity,
    /// If empty, the credential is discovered and used as an account named `default`.
    pub accounts: Vec<AccountSettings>,
    /// The default for accounts that set no `max_rpm`.
    pub max_rpm: Option<u32>,
    /// Used only for a request that names no model.
    pub default_model: Option<String>,
    pub aliases: BTreeMap<String, String>,
    /// The uid for each effort of a base name; replaces the catalog's family of that name.
    pub reasoning_tiers: BTreeMap<String, BTreeMap<Effort, String>>,
    pub timeouts: Timeouts,
    /// The maximum total time that a turn waits for rate limits.
    pub max_queue_time: Duration,
    /// The cooldown after a rate limit error without a reset time.
    pub default_cooldown: Duration,
    /// How long an idle conversation stays assigned to its account.
    pub affinity_ttl: Duration,
    pub catalog_refresh_interval: Duration,
    /// Zero disables background sampling.
    pub quota_interval: Duration,
    pub compact_at_tokens: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            base_url: None,
            proxy: None,
            is_http1_only: true,
            identity: ClientIdentity::default(),
            accounts: Vec::new(),
            max_rpm: None,
            default_model: None,
            aliases: BTreeMap::new(),
            reasoning_tiers: BTreeMap::new(),
            timeouts: Timeouts::default(),
            max_queue_time: Duration::from_secs(900),
            default_cooldown: Duration::from_secs(60),
            affinity_ttl: Duration::from_secs(3600),
            catalog_refresh_interval: Duration::from_secs(300),
            quota_interval: Duration::from_secs(300),
            compact_at_tokens: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct AccountSettings {
    /// The key of the account's cooldowns.
    pub name: String,
    pub login: Login,
    /// Accounts with a higher value are preferred.
    pub priority: i32,
    /// Zero disables the limit.
    pub max_rpm: Option<u32>,
}

impl Default for AccountSettings {
    fn default() -> Self {
        Self { name: "default".into(), login: Login::Discover, priority: 0, max_rpm: None }
    }
}

/// Response stream timeouts. Zero disables a timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    /// The maximum time between frames.
    pub idle: Duration,
    /// The maximum time until the first content.
    pub first_content: Duration,
    /// The maximum time between frames with content.
    pub progress: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            idle: Duration::from_secs(120),
            first_content: Duration::from_secs(600),
            progress: Duration::from_secs(2700),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("devin.aliases contains a cycle at \"{0}\"")]
    AliasCycle(String),
    #[error("devin.accounts contains two accounts named \"{0}\"")]
    DuplicateAccount(String),
    #[error(transparent)]
    Connection(#[from] rpc::SetupError),
}

impl Settings {
    /// Checks that every alias chain ends and that account names are unique.
    pub(crate) fn validate_names(&self) -> Result<(), SettingsError> {
        if let Some(alias) = find_alias_cycle(&self.aliases) {
            return Err(SettingsError::AliasCycle(alias.clone()));
        }
        let mut names = HashSet::new();
        if let Some(account) = self.accounts.iter().find(|account| !names.insert(&account.name)) {
            return Err(SettingsError::DuplicateAccount(account.name.clone()));
        }
        Ok(())
    }
}

/// Returns an alias whose chain never ends in a model.
fn find_alias_cycle(aliases: &BTreeMap<String, String>) -> Option<&String> {
    aliases.keys().find(|&name| successors(Some(name), |name| aliases.get(*name)).nth(aliases.len() + 1).is_some())
}
