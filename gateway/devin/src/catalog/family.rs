//! Effort families: the upstream has no effort field, only one uid per level.

use std::collections::{BTreeMap, HashMap};

use devin_proto::common::{ClientModelConfig, ModelFamilyMetadata, ModelFamilyMetadataValue};
use llm::Effort;

const THINKING_KEY: &str = "Thinking";
const FAST_MODE_KEY: &str = "Fast Mode";
const LONG_CONTEXT_KEY: &str = "1M Context";

#[derive(Clone, Debug, Default)]
pub struct EffortFamily {
    pub label: Option<String>,
    pub tiers: BTreeMap<Effort, String>,
    pub preferred_effort: Option<Effort>,
}

impl EffortFamily {
    pub fn from_tiers(tiers: BTreeMap<Effort, String>) -> Self {
        Self { tiers, ..Self::default() }
    }

    /// Returns the tier nearest to `requested_effort`; the higher one wins a tie, and any tier beats no thinking.
    pub fn select_tier(&self, requested_effort: Option<Effort>) -> Option<(Effort, &str)> {
        // High takes precedence over the catalog's default, so that a name resolves equally with and without a catalog.
        let preferred_effort = self.preferred_effort.filter(|_| !self.tiers.contains_key(&Effort::High));
        let requested_effort = requested_effort.or(preferred_effort).unwrap_or(Effort::High);
        let nearest_tier = self.tiers.iter().rev().min_by_key(|(effort, _)| {
            let disables_thinking = **effort == Effort::None && requested_effort != Effort::None;
            (disables_thinking, (**effort as u8).abs_diff(requested_effort as u8))
        });
        nearest_tier.map(|(effort, uid)| (*effort, uid.as_str()))
    }

    /// Adds a catalog row to the family that it belongs to, if any.
    pub fn add_tier(families: &mut BTreeMap<String, Self>, uid: &str, row: &ClientModelConfig) {
        let metadata = row.model_family_metadata.as_ref();
        let level = metadata.and_then(find_declared_effort).or_else(|| parse_effort_suffix(uid));
        // The rows with and without thinking declare the same effort.
        let effort = match (metadata.and_then(|metadata| read_switch(metadata, THINKING_KEY)), level) {
            (Some(false), _) => Effort::None,
            (_, Some(level)) => level,
            (Some(true), None) => Effort::High,
            (None, None) => return,
        };
        let name_from_uid = level.and_then(|level| remove_effort_segment(uid, level));
        let Some(mut name) = name_from_uid.or_else(|| metadata.and_then(derive_name_from_label)) else { return };
        if metadata.is_some_and(|metadata| read_switch(metadata, THINKING_KEY).is_some()) {
            name = name.replace("-thinking", "");
        }

        let family = families.entry(name).or_default();
        family.tiers.entry(effort).or_insert_with(|| uid.to_owned());
        if row.is_default_model_in_family || metadata.is_some_and(|metadata| metadata.is_default_model_in_family) {
            family.preferred_effort = Some(effort);
        }
        if family.label.is_none() {
            family.label = metadata.and_then(build_label);
        }
    }
}

/// Maps the uid of each row to that of the row with `Fast Mode` and otherwise equal entries. A fast row maps to itself.
pub fn map_fast_variants(rows: &[(&str, &ClientModelConfig)]) -> HashMap<String, String> {
    let variants = rows.iter().filter_map(|&(uid, row)| {
        let metadata = row.model_family_metadata.as_ref().filter(|metadata| !metadata.model_family_label.is_empty())?;
        let is_on = |key| read_switch(metadata, key) == Some(true);
        let lacks_thinking = read_switch(metadata, THINKING_KEY) == Some(false);
        let entries =
            (&metadata.model_family_label, find_declared_effort(metadata), lacks_thinking, is_on(LONG_CONTEXT_KEY));
        Some((uid, entries, is_on(FAST_MODE_KEY)))
    });
    let fast_uids: HashMap<_, _> =
        variants.clone().filter_map(|(uid, entries, is_fast)| is_fast.then_some((entries, uid))).collect();
    let find_fast_uid = |(uid, entries, is_fast): (&str, _, bool)| {
        let fast_uid = if is_fast { uid } else { fast_uids.get(&entries)? };
        Some((uid.to_owned(), fast_uid.to_owned()))
    };
    variants.filter_map(find_fast_uid).collect()
}

/// Returns the effort level that `uid` ends in.
pub fn parse_effort_suffix(uid: &str) -> Option<Effort> {
    Effort::from_name(uid.rsplit_once('-')?.1)
}

/// Returns the family name of `uid`: `gpt-5-high-fast` belongs to `gpt-5-fast`.
fn remove_effort_segment(uid: &str, effort: Effort) -> Option<String> {
    let mut segments: Vec<_> = uid.split('-').collect();
    segments.remove(segments.iter().rposition(|segment| *segment == effort.as_str()).filter(|&index| index > 0)?);
    Some(segments.join("-"))
}

fn find_metadata_entry<'a>(metadata: &'a ModelFamilyMetadata, key: &str) -> Option<&'a ModelFamilyMetadataValue> {
    metadata.entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key))?.value.as_ref()
}

fn find_declared_effort(metadata: &ModelFamilyMetadata) -> Option<Effort> {
    let level = find_metadata_entry(metadata, "Effort").or(find_metadata_entry(metadata, "Reasoning Effort"))?;
    Effort::from_name(&level.name)
}

/// Returns the state of an on/off entry, or `None` if the family lacks it.
fn read_switch(metadata: &ModelFamilyMetadata, key: &str) -> Option<bool> {
    Some(find_metadata_entry(metadata, key)?.order == 1)
}

/// Includes the variants that cost extra, so that selecting an effort never enables one.
fn build_label(metadata: &ModelFamilyMetadata) -> Option<String> {
    let mut label = Some(metadata.model_family_label.clone()).filter(|label| !label.is_empty())?;
    for (key, suffix) in [(FAST_MODE_KEY, " Fast"), (LONG_CONTEXT_KEY, " 1M")] {
        if read_switch(metadata, key) == Some(true) {
            label.push_str(suffix);
        }
    }
    Some(label)
}

fn derive_name_from_label(metadata: &ModelFamilyMetadata) -> Option<String> {
    let label = build_label(metadata)?.to_ascii_lowercase();
    let segments: Vec<_> = label
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|segment| !segment.is_empty())
        .collect();
    (!segments.is_empty()).then(|| segments.join("-"))
}
