//! The upstream's models and effort families, indexed by name.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use devin_proto::api::GetCliModelConfigsResponse;
use llm::Effort;

use super::family::{EffortFamily, map_fast_variants};
use crate::model::{ModelSpec, SUBAGENT_ROUTER};

/// The model for a request that names none, unless `devin.model` is set or the catalog names a default.
const DEFAULT_MODEL: &str = "swe-2";

#[derive(Debug)]
pub struct Catalog {
    /// In the upstream's order.
    pub(super) specs: Vec<Arc<ModelSpec>>,
    pub(super) specs_by_uid: HashMap<String, Arc<ModelSpec>>,
    pub(super) families: BTreeMap<String, EffortFamily>,
    /// The `Fast Mode` variant of each uid that has one.
    pub(super) fast_uids: HashMap<String, String>,
    /// Uids and family names, keyed by [`normalize_name`].
    canonical_names: HashMap<String, String>,
    /// A family name or a uid.
    pub(super) default_model: String,
    /// The model or router that the upstream names for subagents.
    pub(super) subagent_model: Option<String>,
}

impl Catalog {
    /// Returns the catalog that is used before the first fetch: only the tiers of [`DEFAULT_MODEL`].
    pub(super) fn create_builtin() -> Self {
        let tiers = [Effort::Medium, Effort::High, Effort::Max];
        let family = EffortFamily::from_tiers(
            tiers.map(|effort| (effort, format!("{DEFAULT_MODEL}-{}", effort.as_str()))).into(),
        );
        Self::new(Vec::new(), [(DEFAULT_MODEL.into(), family)].into())
    }

    pub(super) fn from_response(response: GetCliModelConfigsResponse) -> Self {
        let parse_row = |row| Some((Arc::new(ModelSpec::from_row(row)?), row));
        let (specs, rows): (Vec<_>, Vec<_>) = response.client_model_configs.iter().filter_map(parse_row).unzip();
        let mut families = BTreeMap::new();
        let mut family_rows = Vec::new();
        for (spec, row) in specs.iter().zip(rows).filter(|(spec, _)| !is_fusion_pairing(spec.uid())) {
            EffortFamily::add_tier(&mut families, spec.uid(), row);
            family_rows.push((spec.uid(), row));
        }
        let fast_uids = map_fast_variants(&family_rows);
        // A single `qwen-max` is a model name, not an effort tier.
        families.retain(|_, family| family.tiers.len() > 1 || family.label.is_some());
        let default_uid = response.default_override_model_config.map(|config| config.model_uid);
        let mut catalog = Self { fast_uids, ..Self::new(specs, families) };
        if let Some(uid) = default_uid.filter(|uid| catalog.specs_by_uid.contains_key(uid)) {
            // The family is the default, so that a request's effort still selects the tier.
            let family = catalog.families.iter().find(|(_, family)| family.tiers.values().any(|tier| *tier == uid));
            catalog.default_model = family.map_or(uid, |(name, _)| name.clone());
        }
        catalog.subagent_model = Some(response.subagent_default_model_uid).filter(|uid| !uid.is_empty());
        if let Some(uid) = &catalog.subagent_model {
            catalog.canonical_names.entry(normalize_name(SUBAGENT_ROUTER)).or_insert_with(|| uid.clone());
        }
        catalog
    }

    fn new(mut specs: Vec<Arc<ModelSpec>>, families: BTreeMap<String, EffortFamily>) -> Self {
        // The first row of a duplicated uid is used.
        let mut unique_uids = HashSet::new();
        specs.retain(|spec| unique_uids.insert(spec.uid().to_owned()));
        let specs_by_uid = specs.iter().map(|spec| (spec.uid().to_owned(), spec.clone())).collect();
        let names = families.keys().chain(specs.iter().map(|spec| &spec.model.id));
        let canonical_names = names.map(|name| (normalize_name(name), name.clone())).collect();
        let (fast_uids, default_model) = (HashMap::new(), DEFAULT_MODEL.into());
        Self { specs, specs_by_uid, families, fast_uids, canonical_names, default_model, subagent_model: None }
    }

    /// False until a fetch succeeded or a saved catalog was loaded.
    pub fn is_loaded(&self) -> bool {
        !self.specs.is_empty()
    }

    pub fn count_models(&self) -> usize {
        self.specs.len()
    }

    pub fn get_spec(&self, uid: &str) -> Arc<ModelSpec> {
        self.specs_by_uid.get(uid).cloned().unwrap_or_else(|| Arc::new(ModelSpec::from_unlisted_uid(uid)))
    }

    /// Returns the catalog's spelling of `name`, or `name` if it is not listed.
    pub(super) fn find_canonical_name<'a>(&'a self, name: &'a str) -> &'a str {
        if self.specs_by_uid.contains_key(name) || self.families.contains_key(name) {
            return name;
        }
        self.canonical_names.get(&normalize_name(name)).map_or(name, String::as_str)
    }
}

/// True for `fusion-LEAD-sidekick-MODEL`. The catalog has a row for every such pair, which Devin's own client runs.
pub(super) fn is_fusion_pairing(uid: &str) -> bool {
    uid.strip_prefix("fusion-").is_some_and(|models| models.contains("-sidekick-"))
}

/// Lowercases `name` and removes its separators.
pub(super) fn normalize_name(name: &str) -> String {
    name.chars()
        .filter(|character| !matches!(character, '-' | '_' | '.'))
        .map(|character| character.to_ascii_lowercase())
        .collect()
}
