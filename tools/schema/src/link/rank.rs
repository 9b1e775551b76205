//! Ranks the files that compete for a name or a symbol.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use crate::model::{Declaration, EDITION_2024, Syntax, tag};
use crate::well_known::DESCRIPTOR_FILE_NAME;
use crate::{DescriptorFile, Origin};

/// How exact a file's declarations are, in ascending order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exactness {
    Placeholder,
    Reconstructed,
    /// A well-known file of which the input has no exact version, so that it never displaces an exact input file.
    WellKnown,
    Source,
    Embedded,
}

impl Exactness {
    fn from_file(file: &DescriptorFile) -> Self {
        match file.origin() {
            _ if file.is_placeholder() => Self::Placeholder,
            Origin::Reconstructed => Self::Reconstructed,
            Origin::Supplied => Self::WellKnown,
            Origin::Source | Origin::Overlay => Self::Source,
            Origin::Embedded => Self::Embedded,
        }
    }
}

/// The file with the greater rank is selected. Fields are in order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileRank {
    /// Compilers identify descriptor.proto by its name, so a copy under another name is never preferred.
    is_descriptor: bool,
    pub exactness: Exactness,
    is_imported: bool,
    resolved_reference_count: usize,
    is_from_input: bool,
    declaration_count: usize,
    /// Prefers the later version, which may be smaller because only some generators embed JSON names.
    member_count: usize,
    /// Prefers the copy that has comments and options.
    size_bytes: usize,
}

/// The imports, types and options that the input files reference.
pub(super) struct ReferenceIndex<'a> {
    /// For each file name, the exactness of its most exact version.
    exactness_by_name: HashMap<&'a str, Exactness>,
    imports: HashSet<&'a str>,
    /// For each type, the name of the file that uses it, or `None` when files of several names do.
    types: HashMap<&'a str, Option<&'a str>>,
    /// The options in use, by message and number. An old descriptor.proto lacks the newer ones.
    options: HashSet<(&'static str, u32)>,
}

impl<'a> ReferenceIndex<'a> {
    pub fn from_files(files: &'a [DescriptorFile]) -> Self {
        let (mut types, mut options) = (HashMap::new(), HashSet::new());
        for proto in files.iter().map(DescriptorFile::proto) {
            let referrer = Some(proto.name.as_str());
            for (name, _) in proto.list_declarations().into_iter().flat_map(Declaration::iter_type_references) {
                let sole_referrer = types.entry(name.trim_start_matches('.')).or_insert(referrer);
                *sole_referrer = sole_referrer.filter(|_| *sole_referrer == referrer);
            }
            if proto.name != DESCRIPTOR_FILE_NAME {
                proto.for_each_options(|target, encoded_options| {
                    options.extend(
                        encoded_options.iter_fields().map(|option| (target.get_options_type_name(), option.number)),
                    )
                });
            }
            if let Syntax::Editions(edition) = proto.syntax() {
                let newest_feature =
                    if edition >= EDITION_2024 { tag::DEFAULT_SYMBOL_VISIBILITY } else { tag::FIELD_PRESENCE };
                options.insert(("google.protobuf.FeatureSet", newest_feature));
            }
        }
        let imports = files.iter().flat_map(|file| file.proto().iter_imports()).collect();
        let mut exactness_by_name = HashMap::with_capacity(files.len());
        for file in files {
            let exactness = exactness_by_name.entry(file.name()).or_insert(Exactness::Placeholder);
            *exactness = Exactness::from_file(file).max(*exactness);
        }
        Self { exactness_by_name, imports, types, options }
    }

    pub fn rank_file(&self, file: &DescriptorFile) -> FileRank {
        let (symbols, is_descriptor) = (file.proto().list_symbols(), file.name() == DESCRIPTOR_FILE_NAME);
        let is_used = |name: &str| self.types.get(name).is_some_and(|referrer| *referrer != Some(file.name()));
        let count_declared_options = |(name, item): &(String, Declaration<'_>)| {
            item.fields().iter().filter(|field| self.options.contains(&(name.as_str(), field.number as u32))).count()
        };
        let declared_option_count = if is_descriptor { symbols.iter().map(count_declared_options).sum() } else { 0 };
        // A well-known file competes on equal terms with the input's version of it.
        let exactness = match self.exactness_by_name.get(file.name()) {
            Some(&input_exactness) if file.input_index.is_none() => input_exactness.max(Exactness::WellKnown),
            _ => Exactness::from_file(file),
        };
        FileRank {
            is_descriptor,
            exactness,
            is_imported: self.imports.contains(file.name()),
            resolved_reference_count: symbols.iter().filter(|(name, _)| is_used(name)).count() + declared_option_count,
            is_from_input: file.input_index.is_some(),
            declaration_count: symbols.len(),
            member_count: symbols.iter().map(|&(_, item)| count_members(item)).sum(),
            size_bytes: file.bytes().len(),
        }
    }
}

fn count_members(item: Declaration<'_>) -> usize {
    match item {
        Declaration::Enum(enumeration) => enumeration.value.len(),
        Declaration::Service(service) => service.method.len(),
        Declaration::Message(_) | Declaration::Extension(_) => item.fields().len(),
    }
}
