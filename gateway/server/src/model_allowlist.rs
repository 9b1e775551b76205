//! Applies a token's model patterns to requests and model lists, and validates new patterns.

use std::sync::Arc;

use llm::{AdapterAdmin, Failure, FailureKind, FailureStage, Model};
use store::Token;
use wildmatch::WildMatch;

use crate::route_table::RouteTable;

pub struct ModelAllowlist {
    token_name: String,
    globs: Vec<WildMatch>,
    /// The ids that the patterns without a wildcard denote, as aliases or families.
    expanded_ids: Vec<String>,
}

impl ModelAllowlist {
    /// Returns `None` if `token` may use every model.
    pub fn from_token(token: &Token, admin: &dyn AdapterAdmin) -> Option<Self> {
        let patterns = &token.limits().models;
        (!patterns.is_empty()).then(|| Self::new(&token.name, patterns, admin))
    }

    fn new(token_name: &str, patterns: &[String], admin: &dyn AdapterAdmin) -> Self {
        // A wildcard matches no alias, so that adding an alias never widens a token's access by accident.
        let names = patterns.iter().filter(|pattern| !pattern.contains(['*', '?']));
        Self {
            token_name: token_name.to_owned(),
            globs: patterns.iter().map(|pattern| WildMatch::new_case_insensitive(pattern)).collect(),
            expanded_ids: names.flat_map(|name| admin.expand_model_name(name)).collect(),
        }
    }

    /// Checks the name of a model that a route serves. The adapter's aliases and families do not apply there.
    pub fn check_routed_model(&self, name: &str) -> Result<(), Failure> {
        if self.globs.iter().any(|glob| glob.matches(name)) {
            return Ok(());
        }
        let message = format!("the token \"{}\" may not use the model \"{name}\"", self.token_name);
        Err(Failure::new(FailureKind::Forbidden, FailureStage::Admission, message))
    }

    /// Checks the `id` of a model that the adapter would run, after aliases, redirects and effort.
    pub fn check_model(&self, id: &str) -> Result<(), Failure> {
        if self.expanded_ids.iter().any(|allowed_id| allowed_id == id) { Ok(()) } else { self.check_routed_model(id) }
    }

    /// Returns the `models` whose requests are allowed, each with only its allowed efforts. Routers are omitted,
    /// because the model that one assigns may not be allowed.
    pub fn filter_models(&self, models: &[Model], admin: &dyn AdapterAdmin) -> Arc<[Model]> {
        let is_allowed = |model: &Model, effort| {
            let target = admin.resolve_model(&model.id, effort);
            !target.is_router && self.check_model(&target.id).is_ok()
        };
        let restrict_efforts = |model: &Model| {
            let efforts = model.efforts.iter().copied().filter(|effort| is_allowed(model, Some(*effort))).collect();
            Model { efforts, ..model.clone() }
        };
        models.iter().filter(|model| is_allowed(model, None)).map(restrict_efforts).collect()
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the model pattern {0:?} matches no model of the catalog or of a route; give a name from GET /v1/models, or a glob \
     that matches a model's full id"
)]
pub struct UnmatchedPatternError(String);

/// Fails if one of `patterns` would allow no request. Without a catalog, returns a warning instead of checking.
pub async fn validate_patterns(
    patterns: &[String],
    admin: &dyn AdapterAdmin,
    routes: &RouteTable,
) -> Result<Option<String>, UnmatchedPatternError> {
    for pattern in patterns.iter().filter(|pattern| !routes.overlaps_pattern(pattern)) {
        let models = match admin.list_all_models().await {
            Ok(models) => models,
            Err(failure) => {
                return Ok(Some(format!("the model patterns were not checked against the catalog: {failure}")));
            }
        };
        let allowlist = ModelAllowlist::new("", std::slice::from_ref(pattern), admin);
        // The pattern itself may name a model that lists omit.
        let names = models.iter().map(|model| &model.id).chain([pattern]);
        let mut targets = names.map(|name| admin.resolve_model(name, None));
        if !targets.any(|target| target.is_in_catalog && allowlist.check_model(&target.id).is_ok()) {
            return Err(UnmatchedPatternError(pattern.clone()));
        }
    }
    Ok(None)
}
