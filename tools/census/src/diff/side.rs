//! Reads one side of a comparison, and describes what it lacks.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use extract::{LoadedSchema, SkippedInput};
use schema::model::FileProto;
use schema::{DescriptorFile, DescriptorSet, Origin};

use super::outline::Outline;
use super::outline_builder::build_outline;

/// The maximum number of files that a note names.
const MAX_LISTED_COUNT: usize = 10;

pub struct SchemaInput {
    pub schema: LoadedSchema,
    pub outline: Outline,
    /// The symbols that an extraction was pruned to.
    pub roots: Vec<String>,
    pub notes: Vec<String>,
}

impl SchemaInput {
    pub fn from_path(path: &Path) -> Result<Self> {
        let schema = LoadedSchema::from_path(path)?;
        let mut outline = build_outline(&schema.set);
        let manifest = schema.manifest.as_ref();
        let overlay = manifest.and_then(|manifest| manifest.overlay.as_ref());
        outline.overlay_symbols = overlay.into_iter().flat_map(|overlay| overlay.symbols.clone()).collect();
        let roots = manifest.map(|manifest| manifest.root_symbols.clone()).unwrap_or_default();
        Ok(Self { notes: list_notes(path, &schema), schema, outline, roots })
    }
}

fn list_notes(path: &Path, schema: &LoadedSchema) -> Vec<String> {
    let (path, files) = (path.display(), schema.set.files());
    let missing_files = files.iter().filter(|file| file.is_placeholder()).map(|file| file.name());
    let stored_variants = schema.manifest.iter().flat_map(|manifest| &manifest.variants);
    let variants = (schema.set.variants().iter().map(|variant| (variant.file.name(), &variant.reason)))
        .chain(stored_variants.map(|variant| (variant.name.as_str(), &variant.reason)))
        .map(|(name, reason)| format!("{name} ({reason})"));
    let reconstructions = files.iter().filter_map(|file| file.reconstruction());
    let losses: BTreeSet<_> = reconstructions.flat_map(|reconstruction| &reconstruction.losses).collect();
    let losses = losses.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    let notes = [
        (!losses.is_empty()).then(|| format!("The generated code in {path} does not show: {losses}.")),
        format_list(missing_files).map(|list| format!("Not compared, since {path} lacks them: {list}.")),
        format_list(variants).map(|list| format!("Not compared, since they are variants in {path}: {list}.")),
    ];
    notes.into_iter().flatten().chain(format_skipped_inputs(&schema.skipped_inputs)).collect()
}

/// Names the source files that changed but are not compared, because they are variants on a side.
pub fn format_changed_variants(old: &DescriptorSet, new: &DescriptorSet) -> Option<String> {
    let strip_comments = |file: &DescriptorFile| FileProto { source_code_info: None, ..file.proto().clone() };
    let is_source = |file: &&DescriptorFile| file.origin() == Origin::Source;
    let mut changed_names = BTreeSet::new();
    for (side, other_side) in [(old, new), (new, old)] {
        let mut files_by_name = HashMap::<_, Vec<_>>::new();
        let other_files = other_side.variants().iter().map(|variant| &variant.file).chain(other_side.files());
        other_files.filter(is_source).for_each(|file| files_by_name.entry(file.name()).or_default().push(file));
        for file in side.variants().iter().map(|variant| &variant.file).filter(is_source) {
            let proto = strip_comments(file);
            if files_by_name
                .get(file.name())
                .is_some_and(|files| files.iter().all(|file| strip_comments(file) != proto))
            {
                changed_names.insert(file.name());
            }
        }
    }
    format_list(changed_names.into_iter()).map(|list| format!("Skipped variants that changed: {list}."))
}

pub fn format_skipped_inputs(skipped_inputs: &[SkippedInput]) -> Option<String> {
    format_list(skipped_inputs.iter()).map(|list| format!("Skipped {list}"))
}

/// Returns `None` if there are no `items`.
fn format_list(mut items: impl Iterator<Item = impl Display>) -> Option<String> {
    let mut parts: Vec<_> = items.by_ref().take(MAX_LISTED_COUNT).map(|item| item.to_string()).collect();
    if let omitted_count @ 1.. = items.count() {
        parts.push(format!("and {omitted_count} more"));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}
