//! Implements the traits of `llm`.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use llm::{
    AccountStatus, Adapter, AdapterAdmin, CheckResult, Effort, Failure, Model, ModelOverride, ModelTarget,
    PreparedTurn, Quota, Request, SavedState, StateStore, Turn, TurnOptions,
};

use crate::catalog::ModelSelector;
use crate::prepare::{PreparedRequest, prepare_request};
use crate::prompt::RequestDraft;
use crate::settings::{Settings, SettingsError};
use crate::state::AdapterState;
use crate::{check, live_check, tokens, turn};

/// How often the maintenance task checks for due work, such as a new login.
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(5);

/// The Devin upstream. Clones share all state.
#[derive(Clone)]
pub struct DevinAdapter {
    state: Arc<AdapterState>,
}

impl DevinAdapter {
    /// Creates the adapter from `settings`. Performs no network I/O and spawns no task.
    pub fn new(
        settings: Settings,
        saved_state: SavedState,
        state_store: Arc<dyn StateStore>,
    ) -> Result<Self, SettingsError> {
        Ok(Self { state: Arc::new(AdapterState::new(settings, saved_state, state_store)?) })
    }

    /// Replaces the settings and preserves the cooldowns. Changes nothing if `settings` is invalid.
    pub fn apply_settings(&self, settings: Settings) -> Result<(), SettingsError> {
        self.state.apply_settings(settings)
    }
}

impl Adapter for DevinAdapter {
    fn prepare_turn(&self, request: Request) -> Result<Box<dyn PreparedTurn>, Failure> {
        Ok(Box::new(prepare_request(self.state.clone(), request)?))
    }

    fn estimate_tokens(&self, request: Request) -> Result<u64, Failure> {
        Ok(tokens::estimate_chat(&RequestDraft::new(request)?.chat))
    }

    fn list_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>> {
        Box::pin(async { Ok(self.state.load_resolver().await?.list_visible_models().collect()) })
    }
}

impl PreparedTurn for PreparedRequest {
    fn model(&self) -> &str {
        self.target_model.uid()
    }

    fn dropped_parameters(&self) -> &[String] {
        self.dropped_parameters.as_slice()
    }

    fn start_turn(self: Box<Self>, options: TurnOptions) -> Turn {
        self.state.catalog.spawn_refresh_if_due(self.settings.catalog_refresh_interval);
        turn::start_turn(*self, options)
    }
}

impl AdapterAdmin for DevinAdapter {
    fn list_all_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>> {
        Box::pin(async { Ok(self.state.load_resolver().await?.list_all_models().collect()) })
    }

    fn resolve_model(&self, name: &str, effort: Option<Effort>) -> ModelTarget {
        let mut selector = ModelSelector::default();
        (selector.name, selector.effort) = (Some(name.into()), effort);
        let spec = self.state.create_resolver().resolve_model(&selector).spec;
        ModelTarget { id: spec.uid().into(), is_in_catalog: spec.is_listed, is_router: spec.is_router }
    }

    fn expand_model_name(&self, name: &str) -> Vec<String> {
        self.state.create_resolver().expand_name(name)
    }

    fn set_model_overrides(&self, model_overrides: Vec<ModelOverride>) {
        self.state.set_model_overrides(model_overrides);
    }

    fn get_quota(&self, force_refresh: bool) -> BoxFuture<'_, Result<Quota, Failure>> {
        Box::pin(self.state.accounts.get_quota(force_refresh))
    }

    fn list_account_statuses(&self) -> Vec<AccountStatus> {
        self.state.accounts.list_statuses()
    }

    fn run_checks(&self) -> BoxFuture<'_, Vec<CheckResult>> {
        Box::pin(check::run_checks(&self.state))
    }

    fn run_live_check(&self) -> BoxFuture<'_, CheckResult> {
        Box::pin(live_check::run_live_check(&self.state))
    }

    /// Fetches the first catalog, samples quotas and ends cooldowns that expired during system sleep.
    fn run_maintenance(&self) -> BoxFuture<'static, ()> {
        let state = self.state.clone();
        Box::pin(async move {
            loop {
                state.accounts.end_expired_cooldowns();
                let change_notification = pin!(state.accounts.change_notifier.notified());
                state.catalog.prefetch_catalog();
                let quota_interval = state.get_settings().quota_interval;
                if !quota_interval.is_zero() {
                    state.accounts.sample_quotas(quota_interval).await;
                }
                let _ = tokio::time::timeout(MAINTENANCE_INTERVAL, change_notification).await;
            }
        })
    }
}
