//! The operator's interface to an upstream. It is a separate trait, so that turn middleware need not forward it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;

use crate::account::{AccountStatus, Quota};
use crate::failure::Failure;
use crate::model::{Effort, Model, ModelOverride, ModelTarget};

pub trait AdapterAdmin: Send + Sync {
    /// Lists all models, including those that an override hides.
    fn list_all_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>>;

    /// Resolves a request's model `name` and `effort` with the current catalog, without network I/O.
    fn resolve_model(&self, name: &str, effort: Option<Effort>) -> ModelTarget;

    /// Returns the ids that `name` denotes: an alias's target, and each tier of a family. Overrides do not apply.
    fn expand_model_name(&self, name: &str) -> Vec<String>;

    /// Replaces all model overrides.
    fn set_model_overrides(&self, model_overrides: Vec<ModelOverride>);

    /// Returns a cached sample, or a new one if `force_refresh` is set. If sampling fails, returns the last sample
    /// marked as stale.
    fn get_quota(&self, force_refresh: bool) -> BoxFuture<'_, Result<Quota, Failure>>;

    fn list_account_statuses(&self) -> Vec<AccountStatus>;

    /// Checks credentials, connectivity and models, without running a turn.
    fn run_checks(&self) -> BoxFuture<'_, Vec<CheckResult>>;

    /// Runs one minimal turn on the default model, unless a cooldown applies. The detail of a failure starts with the
    /// failed part: `credential`, `client identity`, `model`, `quota`, `policy`, `network` or `unknown`.
    fn run_live_check(&self) -> BoxFuture<'_, CheckResult>;

    /// Returns the background task, which never completes. Without it, data is fetched on demand.
    fn run_maintenance(&self) -> BoxFuture<'static, ()>;
}

/// The result of one diagnostic check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CheckResult {
    pub name: String,
    #[serde(rename = "ok")]
    pub is_ok: bool,
    /// The observed value, or the error and its remediation.
    pub detail: String,
}

impl CheckResult {
    pub fn new(name: impl Into<String>, result: Result<String, impl ToString>) -> Self {
        Self { name: name.into(), is_ok: result.is_ok(), detail: result.unwrap_or_else(|error| error.to_string()) }
    }
}
