//! The state that all turns of one adapter share.

use std::sync::Arc;

use llm::{Failure, ModelOverride, SavedState, StateStore};
use parking_lot::RwLock;

use crate::accounts::{AccountPool, create_accounts};
use crate::attachments::RejectedAttachmentCache;
use crate::catalog::{CatalogCache, ModelResolver};
use crate::prompt::FallbackCache;
use crate::prompt::compaction::SummaryCache;
use crate::refusal_cache::RefusalCache;
use crate::search_results::SearchResultCache;
use crate::settings::{Settings, SettingsError};
use crate::thinking_cache::ThinkingCache;

const MAX_SUMMARY_COUNT: usize = 256;
const MAX_REJECTED_ATTACHMENT_COUNT: usize = 256;
const MAX_SEARCH_RESULT_COUNT: usize = 1024;

pub struct AdapterState {
    settings: RwLock<Arc<Settings>>,
    model_overrides: RwLock<Arc<[ModelOverride]>>,
    pub accounts: Arc<AccountPool>,
    pub catalog: Arc<CatalogCache>,
    pub fallback_cache: FallbackCache,
    pub summary_cache: SummaryCache,
    pub search_cache: SearchResultCache,
    pub refusal_cache: RefusalCache,
    pub thinking_cache: ThinkingCache,
    pub rejected_attachments: RejectedAttachmentCache,
}

impl AdapterState {
    pub fn new(
        settings: Settings,
        saved_state: SavedState,
        state_store: Arc<dyn StateStore>,
    ) -> Result<Self, SettingsError> {
        let accounts = Arc::new(AccountPool::new(saved_state.cooldowns, state_store.clone()));
        let state = Self {
            settings: RwLock::default(),
            model_overrides: RwLock::default(),
            catalog: Arc::new(CatalogCache::new(saved_state.catalog.as_deref(), accounts.clone(), state_store)),
            accounts,
            fallback_cache: FallbackCache::default(),
            summary_cache: SummaryCache::new(MAX_SUMMARY_COUNT),
            search_cache: SearchResultCache::new(MAX_SEARCH_RESULT_COUNT),
            refusal_cache: RefusalCache::default(),
            thinking_cache: ThinkingCache::default(),
            rejected_attachments: RejectedAttachmentCache::new(MAX_REJECTED_ATTACHMENT_COUNT),
        };
        state.apply_settings(settings)?;
        Ok(state)
    }

    pub fn apply_settings(&self, settings: Settings) -> Result<(), SettingsError> {
        settings.validate_names()?;
        let accounts = create_accounts(&settings, &self.accounts.cooldowns)?;
        let affinity_ttl = settings.affinity_ttl;
        *self.settings.write() = Arc::new(settings);
        self.catalog.mark_expired();
        self.accounts.replace_accounts(accounts, affinity_ttl);
        Ok(())
    }

    pub fn get_settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    pub fn set_model_overrides(&self, model_overrides: Vec<ModelOverride>) {
        *self.model_overrides.write() = model_overrides.into();
    }

    /// Uses the built-in catalog if none was fetched yet.
    pub fn create_resolver(&self) -> ModelResolver {
        ModelResolver {
            settings: self.get_settings(),
            model_overrides: self.model_overrides.read().clone(),
            catalog: self.catalog.get_catalog(),
        }
    }

    /// Waits for the first catalog, but not for a refresh.
    pub async fn load_resolver(&self) -> Result<ModelResolver, Failure> {
        self.catalog.load_catalog(self.get_settings().catalog_refresh_interval).await?;
        Ok(self.create_resolver())
    }
}
