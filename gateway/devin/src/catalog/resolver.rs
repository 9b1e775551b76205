//! Resolves a client's model name to a uid: default, alias, redirect, then tier.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::iter::successors;
use std::sync::Arc;

use llm::{Effort, Model, ModelOverride};

use super::family::{EffortFamily, parse_effort_suffix};
use super::index::{Catalog, is_fusion_pairing, normalize_name};
use crate::model::ModelSpec;
use crate::settings::Settings;

/// The model name, effort and speed of a request.
#[derive(Clone, Debug, Default)]
pub struct ModelSelector {
    pub name: Option<String>,
    pub effort: Option<Effort>,
    pub is_priority: bool,
}

pub struct ResolvedModel {
    pub spec: Arc<ModelSpec>,
    /// The requested effort did not affect the choice of `spec`.
    pub is_effort_ignored: bool,
    /// Priority was requested, and the model has no `Fast Mode` variant.
    pub is_priority_ignored: bool,
}

/// A snapshot of all inputs to name resolution.
pub struct ModelResolver {
    pub settings: Arc<Settings>,
    pub model_overrides: Arc<[ModelOverride]>,
    pub catalog: Arc<Catalog>,
}

impl ModelResolver {
    pub fn resolve_model(&self, selector: &ModelSelector) -> ResolvedModel {
        let name = match &selector.name {
            Some(name) => self.find_alias_target(name).or(self.find_exact_alias_target("*")).unwrap_or(name),
            None => self.find_default_name(),
        };
        let name = self.resolve_aliases(name);
        let tier = self.resolve_tier(name, selector.effort);
        let uid = tier.as_ref().map_or(name, |(_, uid)| uid);
        // The operator's redirect of a variant keeps requests away from it.
        let fast_uid =
            self.catalog.fast_uids.get(uid).filter(|uid| selector.is_priority && self.find_redirect(uid).is_none());
        ResolvedModel {
            spec: self.catalog.get_spec(fast_uid.map_or(uid, String::as_str)),
            is_priority_ignored: selector.is_priority && fast_uid.is_none(),
            is_effort_ignored: tier.is_none()
                && selector.effort.is_some_and(|effort| parse_effort_suffix(name) != Some(effort)),
        }
    }

    pub fn list_all_models(&self) -> impl Iterator<Item = Model> {
        self.list_names().map(|name| self.describe_model(name))
    }

    pub fn list_visible_models(&self) -> impl Iterator<Item = Model> {
        let is_hidden = |name| self.find_override(name).is_some_and(|model_override| model_override.is_hidden);
        self.list_names().filter(move |name| !is_hidden(name)).map(|name| self.describe_model(name))
    }

    fn find_default_name(&self) -> &str {
        let name = self.settings.default_model.as_ref().unwrap_or(&self.catalog.default_model);
        self.find_alias_target(name).unwrap_or(name)
    }

    /// Lists the default models, then families, uids and aliases, without duplicates.
    fn list_names(&self) -> impl Iterator<Item = &str> {
        let families = self.settings.reasoning_tiers.keys().chain(self.catalog.families.keys());
        let uids = self.catalog.specs.iter().map(|spec| &spec.model.id).filter(|uid| !is_fusion_pairing(uid));
        let aliases = self.settings.aliases.keys().filter(|name| *name != "*");
        let mut listed_names = HashSet::new();
        let mut names: Vec<_> =
            families.chain(uids).chain(aliases).map(String::as_str).filter(|name| listed_names.insert(*name)).collect();
        let default_name = self.resolve_aliases(self.find_default_name());
        let default_family = self.find_family(default_name).unwrap_or_default();
        names.sort_by_key(|name| {
            let is_default_tier = default_family.tiers.values().any(|uid| uid == name);
            Reverse((*name == default_name, is_default_tier, self.catalog.subagent_model.as_deref() == Some(name)))
        });
        names.into_iter()
    }

    fn describe_model(&self, id: &str) -> Model {
        let name = self.resolve_aliases(self.find_alias_target(id).unwrap_or(id));
        let tier = self.resolve_tier(name, None);
        let mut model = self.catalog.get_spec(tier.as_ref().map_or(name, |(_, uid)| uid)).model.clone();
        if let Some(family) = self.find_family(name) {
            model.efforts = family.tiers.keys().copied().collect();
            let find_matching_effort = || family.tiers.iter().find(|(_, uid)| *uid == name).map(|(effort, _)| *effort);
            model.default_effort = tier.map(|(effort, _)| effort).or_else(find_matching_effort);
            model.display_name = family.label.clone().unwrap_or_else(|| name.into());
        }
        if name != id {
            model.alias_of = Some(name.into());
            model.display_name = id.into();
        }
        model.id = id.into();
        model
    }

    /// Returns the target of `name` and its family's tiers. Neither a redirect nor the alias `*` applies.
    pub fn expand_name(mut self, name: &str) -> Vec<String> {
        self.model_overrides = Arc::default();
        let name = self.resolve_aliases(self.find_alias_target(name).unwrap_or(name));
        let mut uids = vec![name.to_owned()];
        uids.extend(self.find_family(name).iter().flat_map(|family| family.tiers.values().cloned()));
        uids
    }

    /// Follows the alias chain of `name` and at most one redirect.
    fn resolve_aliases<'a>(&'a self, name: &'a str) -> &'a str {
        let follow_aliases = |name: &'a str| {
            let name = successors(Some(name), |name| self.find_exact_alias_target(name)).last().unwrap_or(name);
            if self.settings.reasoning_tiers.contains_key(name) { name } else { self.catalog.find_canonical_name(name) }
        };
        let name = follow_aliases(name);
        self.find_redirect(name).map_or(name, follow_aliases)
    }

    /// Returns the family member that `name` resolves to. If `name` is itself a uid, only an `effort` changes it.
    fn resolve_tier(&self, name: &str, effort: Option<Effort>) -> Option<(Effort, String)> {
        if effort.is_none() && self.catalog.specs_by_uid.contains_key(name) {
            return None;
        }
        let family = self.find_family(name)?;
        let (level, uid) = family.select_tier(effort)?;
        let Some(redirect_target) = self.find_redirect(uid) else { return Some((level, uid.into())) };
        let redirect_target = self.resolve_aliases(redirect_target);
        let member_uid = self
            .find_family(redirect_target)
            .and_then(|family| family.select_tier(Some(level)).map(|(_, uid)| uid.to_owned()));
        Some((level, member_uid.unwrap_or_else(|| redirect_target.into())))
    }

    fn find_family(&self, name: &str) -> Option<Cow<'_, EffortFamily>> {
        match self.settings.reasoning_tiers.get(name) {
            Some(tiers) => Some(Cow::Owned(EffortFamily::from_tiers(tiers.clone()))),
            None => self.catalog.families.get(name).map(Cow::Borrowed),
        }
    }

    /// A redirect of the alias takes precedence over the alias's target.
    fn find_alias_target(&self, name: &str) -> Option<&str> {
        let aliases = &self.settings.aliases;
        let find_normalized_alias = || {
            let name = normalize_name(name);
            aliases.iter().find(|(alias, _)| normalize_name(alias) == name)
        };
        let (alias, target) = aliases.get_key_value(name).or_else(find_normalized_alias)?;
        Some(self.find_redirect(alias).unwrap_or(target))
    }

    fn find_exact_alias_target(&self, name: &str) -> Option<&str> {
        self.settings.aliases.get(name).map(String::as_str)
    }

    fn find_redirect(&self, name: &str) -> Option<&str> {
        self.find_override(name)?.redirect.as_deref()
    }

    fn find_override(&self, name: &str) -> Option<&ModelOverride> {
        self.model_overrides.iter().find(|model_override| model_override.model == name)
    }
}
