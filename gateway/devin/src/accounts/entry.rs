//! One configured account. A reload replaces it.

use std::num::NonZeroU32;
use std::sync::Arc;

use llm::Quota;
use rpc::{Client, ClientOptions, HttpVersion};

use super::client::AccountClient;
use super::cooldowns::CooldownTable;
use crate::settings::{AccountSettings, Settings, SettingsError};
use crate::single_flight::SingleFlightCache;

pub struct Account {
    pub name: String,
    pub client: AccountClient,
    pub(super) priority: i32,
    pub(super) max_rpm: Option<NonZeroU32>,
    pub(super) quota_cache: SingleFlightCache<Quota>,
}

impl Account {
    pub(super) fn get_last_quota(&self) -> Option<Quota> {
        Some(Quota { is_stale: self.quota_cache.get_failure().is_some(), ..self.quota_cache.get_value()? })
    }
}

/// Creates the accounts of `settings`, or the default account if it lists none. Performs no network I/O.
pub fn create_accounts(settings: &Settings, cooldowns: &Arc<CooldownTable>) -> Result<Vec<Account>, SettingsError> {
    let base_url = settings.base_url.as_deref().map(str::parse).transpose()?;
    let http_version = if settings.is_http1_only { HttpVersion::V1 } else { HttpVersion::Negotiate };
    let rpc_client = Client::new(ClientOptions { proxy: settings.proxy.clone(), http_version })?;
    let create_account = |AccountSettings { name, login, priority, max_rpm }: &AccountSettings| Account {
        name: name.clone(),
        client: AccountClient::new(
            name.clone(),
            account::Account::new(login.clone(), base_url.clone()),
            rpc_client.clone(),
            settings.identity.clone(),
            cooldowns.clone(),
        ),
        priority: *priority,
        max_rpm: max_rpm.or(settings.max_rpm).and_then(NonZeroU32::new),
        quota_cache: SingleFlightCache::new(None),
    };
    let default_account = settings.accounts.is_empty().then(AccountSettings::default);
    Ok(settings.accounts.iter().chain(&default_account).map(create_account).collect())
}
