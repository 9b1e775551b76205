//! Caches the catalog. It is fetched in the background, and a chat never waits for it.

use std::sync::Arc;
use std::time::Duration;

use devin_proto::api::{self, GetCliModelConfigsRequest, GetCliModelConfigsResponse};
use devin_proto::common::{DisplayOption, Metadata};
use llm::{Failure, FailureKind, FailureStage, StateStore};
use prost::Message;

use super::index::Catalog;
use crate::accounts::{AccountClient, AccountPool};
use crate::single_flight::SingleFlightCache;

/// The header of a saved catalog; the encoded upstream response follows.
const SAVED_CATALOG_HEADER: &[u8] = b"catalog 1\n";

/// The model classes to request in addition to the default class.
const DISPLAY_OPTIONS: [DisplayOption; 3] =
    [DisplayOption::ModelRouter, DisplayOption::Compactor, DisplayOption::ModernAgentChat];

pub struct CatalogCache {
    fetched_catalog: SingleFlightCache<Arc<Catalog>>,
    builtin_catalog: Arc<Catalog>,
    accounts: Arc<AccountPool>,
    state_store: Arc<dyn StateStore>,
}

impl CatalogCache {
    pub fn new(encoded_catalog: Option<&[u8]>, accounts: Arc<AccountPool>, state_store: Arc<dyn StateStore>) -> Self {
        let saved_catalog = encoded_catalog.and_then(|encoded_catalog| {
            let response =
                encoded_catalog.strip_prefix(SAVED_CATALOG_HEADER).and_then(|bytes| Message::decode(bytes).ok());
            if response.is_none() {
                tracing::warn!("the saved catalog is corrupt or newer than format 1; fetching it again");
            }
            response.map(Catalog::from_response).filter(Catalog::is_loaded)
        });
        Self {
            fetched_catalog: SingleFlightCache::new(saved_catalog.map(Arc::new)),
            builtin_catalog: Arc::new(Catalog::create_builtin()),
            accounts,
            state_store,
        }
    }

    pub fn get_catalog(&self) -> Arc<Catalog> {
        self.fetched_catalog.get_value().unwrap_or_else(|| self.builtin_catalog.clone())
    }

    pub fn mark_expired(&self) {
        self.fetched_catalog.mark_expired();
    }

    /// Spawns the first fetch. After a failure only a request triggers another, so an invalid token is not retried.
    pub fn prefetch_catalog(self: &Arc<Self>) {
        if self.fetched_catalog.is_older_than(Duration::MAX) {
            self.spawn_refresh_if_due(Duration::MAX);
        }
    }

    /// Spawns a fetch if the catalog is older than `max_age` or a retry is due.
    pub fn spawn_refresh_if_due(self: &Arc<Self>, max_age: Duration) {
        if self.fetched_catalog.is_refresh_due(max_age)
            && !self.fetched_catalog.is_fetching()
            && self.accounts.list_logged_in().is_ok()
        {
            let cache = self.clone();
            tokio::spawn(async move { cache.refresh_if_due(max_age).await });
        }
    }

    /// Waits for a fetch only if no catalog is cached.
    pub async fn load_catalog(self: &Arc<Self>, max_age: Duration) -> Result<(), Failure> {
        self.spawn_refresh_if_due(max_age);
        if self.fetched_catalog.get_value().is_none() {
            self.accounts.list_logged_in()?;
            self.refresh_if_due(max_age).await;
        }
        match self.fetched_catalog.get_failure() {
            Some(failure) if self.fetched_catalog.get_value().is_none() => Err(failure),
            _ => Ok(()),
        }
    }

    async fn refresh_if_due(&self, max_age: Duration) {
        if self.fetched_catalog.is_refresh_due(max_age) {
            self.fetched_catalog.refresh_value(self.fetch_catalog()).await;
        }
    }

    /// Returns the catalog of the first account whose fetch succeeds.
    pub async fn fetch_catalog(&self) -> Result<Arc<Catalog>, Failure> {
        let mut fetch_result = Err(build_empty_catalog_failure());
        for account in self.accounts.list_logged_in()? {
            fetch_result = self.fetch_with_client(&account.client).await;
            match &fetch_result {
                Ok(_) => break,
                Err(failure) if failure.stage == FailureStage::RateLimiter => {}
                Err(failure) => tracing::warn!(account = account.name, "cannot fetch the catalog: {failure}"),
            }
        }
        fetch_result
    }

    async fn fetch_with_client(&self, client: &AccountClient) -> Result<Arc<Catalog>, Failure> {
        let build_request = |metadata| GetCliModelConfigsRequest {
            metadata: Some(Metadata { supported_model_displays: DISPLAY_OPTIONS.map(i32::from).into(), ..metadata }),
        };
        let response: GetCliModelConfigsResponse =
            client.call_outside_turn(api::GET_CLI_MODEL_CONFIGS, build_request).await?;
        let encoded_catalog = [SAVED_CATALOG_HEADER, &response.encode_to_vec()].concat();
        let catalog = Some(Catalog::from_response(response))
            .filter(Catalog::is_loaded)
            .ok_or_else(build_empty_catalog_failure)?;
        self.state_store.save_catalog(&encoded_catalog);
        Ok(Arc::new(catalog))
    }
}

fn build_empty_catalog_failure() -> Failure {
    let message = "the upstream's catalog is empty, which is its response to an outdated client; \
                   see devin.client_name and devin.client_version";
    Failure::new(FailureKind::Upstream, FailureStage::UpstreamConnect, message)
}
