//! Repairs version skew: a file compiled against a different version of a type, or separately from other files.

use foldhash::{HashMap, HashSet};

use super::graph::DependencyGraph;
use crate::model::{
    Declaration, EDITION_2024, Field, FileProto, OptionTarget, Syntax, Type, VISIBILITY_EXPORT, get_parent_scope,
    join_name, tag,
};
use crate::{Repair, SymbolIndex};

const EXPORT_ALL: i32 = 1;

/// The changes to one file. Fields are identified by full name.
#[derive(Default)]
pub(super) struct SkewRepairs {
    dropped_defaults: HashSet<String>,
    /// The extensions to drop, each with the repair to record.
    dropped_extensions: HashMap<String, Repair>,
    pub should_export_all: bool,
}

pub(super) struct SkewDetector<'a> {
    index: &'a SymbolIndex<'a>,
    value_names: HashMap<&'a str, HashSet<&'a str>>,
    /// Sorted by their start.
    extension_ranges: HashMap<&'a str, Vec<(i32, i32)>>,
    /// For each file of the set, the number of other files that use its options.
    option_user_counts: HashMap<usize, usize>,
    /// The extension that is retained for each message and number.
    retained_extensions: HashMap<(&'a str, i32), &'a str>,
    has_default_local_types: bool,
    /// Files with a local type that another file uses. Generators strip the feature that exported it.
    pub unexported_files: HashSet<usize>,
}

impl<'a> SkewDetector<'a> {
    pub fn new(index: &'a SymbolIndex<'a>, graph: &DependencyGraph) -> Self {
        let mut option_user_counts: HashMap<_, _> = graph.order.iter().map(|&file_index| (file_index, 0)).collect();
        for &option_file in graph.order.iter().flat_map(|&file_index| &graph.nodes[file_index].option_files) {
            *option_user_counts.entry(option_file).or_default() += 1;
        }
        let has_default_local_types =
            index.files().iter().any(|file| matches!(file.syntax(), Syntax::Editions(EDITION_2024..)));
        Self {
            index,
            option_user_counts,
            retained_extensions: HashMap::default(),
            has_default_local_types,
            value_names: HashMap::default(),
            extension_ranges: HashMap::default(),
            unexported_files: HashSet::default(),
        }
    }

    /// `is_replaced(name, is_enum)` returns whether that type is replaced by a placeholder with a different name.
    pub fn find_repairs(&mut self, file_index: usize, is_replaced: impl Fn(&str, bool) -> bool) -> SkewRepairs {
        let mut skew_repairs = SkewRepairs::default();
        for (name, item) in &self.index.files()[file_index].list_symbols() {
            for field in
                item.fields().iter().filter(|field| field.field_type() == Type::Enum && field.default_value.is_some())
            {
                if is_replaced(field.type_name(), true) || !self.has_default_value(field) {
                    skew_repairs.dropped_defaults.insert(if field.extendee.is_some() {
                        name.to_owned()
                    } else {
                        join_name(name, &field.name)
                    });
                }
            }
            if let Declaration::Extension(field) = item {
                let clone_name = || name.clone();
                if !is_replaced(field.extendee(), false) && !self.is_in_extension_range(field) {
                    skew_repairs
                        .dropped_extensions
                        .insert(clone_name(), Repair::ExtensionDropped { extension: clone_name() });
                } else if let Some(retained_extension) =
                    self.find_retained_extension(field).filter(|retained_extension| retained_extension != name)
                {
                    let (number, retained_extension) = (field.number, retained_extension.to_owned());
                    let repair =
                        Repair::ConflictingExtensionDropped { extension: clone_name(), number, retained_extension };
                    skew_repairs.dropped_extensions.insert(clone_name(), repair);
                }
            }
            if self.has_default_local_types {
                self.unexported_files.extend(
                    item.iter_type_references()
                        .filter_map(|(name, _)| find_unexported_file(self.index, name))
                        .filter(|&unexported_file| unexported_file != file_index),
                );
            }
        }
        skew_repairs
    }

    /// Among the extensions with the extendee and number of `field`, returns the first in the most used file.
    fn find_retained_extension(&mut self, field: &'a Field) -> Option<&'a str> {
        let key = (field.extendee(), field.number);
        if !self.retained_extensions.contains_key(&key) {
            let candidates = self.index.find_extensions(key.0, key.1).iter().rev();
            self.retained_extensions.insert(
                key,
                &candidates.max_by_key(|candidate| self.option_user_counts.get(&candidate.file_index))?.name,
            );
        }
        self.retained_extensions.get(&key).copied()
    }

    fn has_default_value(&mut self, field: &'a Field) -> bool {
        let names = self.value_names.entry(field.type_name()).or_insert_with(|| {
            let values = self.index.find_enum(field.type_name()).into_iter().flat_map(|enumeration| &enumeration.value);
            values.map(|value| value.name.as_str()).collect()
        });
        str::from_utf8(field.default_value.as_deref().unwrap_or_default())
            .is_ok_and(|default_name| names.contains(default_name))
    }

    fn is_in_extension_range(&mut self, field: &'a Field) -> bool {
        let Some(message) = self.index.find_message(field.extendee()) else {
            return field.number as u32 <= wire::MAX_FIELD_NUMBER;
        };
        let ranges = self.extension_ranges.entry(field.extendee()).or_insert_with(|| {
            let mut ranges: Vec<_> = message.extension_range.iter().map(|range| (range.start, range.end)).collect();
            ranges.sort_unstable();
            ranges
        });
        let preceding_ranges = &ranges[..ranges.partition_point(|&(start, _)| start <= field.number)];
        preceding_ranges.last().is_some_and(|&(_, end)| field.number < end)
    }
}

/// Returns the file of the type `name` if the type is local only by edition 2024's default for nested types.
fn find_unexported_file(index: &SymbolIndex<'_>, name: &str) -> Option<usize> {
    let symbol = index.get_symbol(name)?;
    let file = index.files()[symbol.file_index];
    let visibility = match symbol.item {
        Declaration::Message(message) => message.visibility,
        Declaration::Enum(enumeration) => enumeration.visibility,
        Declaration::Service(_) | Declaration::Extension(_) => return None,
    };
    let is_unexported = matches!(file.syntax(), Syntax::Editions(EDITION_2024..))
        && get_parent_scope(&name[1..]) != file.package()
        && visibility != Some(VISIBILITY_EXPORT)
        && file.options.get_feature(OptionTarget::File, tag::DEFAULT_SYMBOL_VISIBILITY).is_none();
    is_unexported.then_some(symbol.file_index)
}

impl SkewRepairs {
    pub fn apply_to_file(self, file: &mut FileProto, repairs: &mut Vec<Repair>) {
        if !self.dropped_defaults.is_empty() {
            file.for_each_field_mut(|scope, field| {
                let name = join_name(scope, &field.name);
                if let Some(default_name) = field.default_value.take_if(|_| self.dropped_defaults.contains(&name)) {
                    repairs.push(Repair::DefaultDropped {
                        field: name,
                        default: String::from_utf8_lossy(&default_name).into(),
                    });
                }
            });
        }
        if !self.dropped_extensions.is_empty() {
            file.edit_preserving_comments(|file| {
                file.retain_extensions(|scope, field| {
                    let repair = self.dropped_extensions.get(&join_name(scope, &field.name));
                    repairs.extend(repair.cloned());
                    repair.is_none()
                });
            });
        }
        if self.should_export_all {
            file.options.set_feature(OptionTarget::File, tag::DEFAULT_SYMBOL_VISIBILITY, EXPORT_ALL);
            let option = "features.default_symbol_visibility = EXPORT_ALL".into();
            repairs.push(Repair::OptionAdded { symbol: file.name.clone(), option });
        }
    }
}
