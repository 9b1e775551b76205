//! Generates marked placeholder files for missing imports and types.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::file_names::{FileNameAllocator, get_base_name};
use crate::file::PLACEHOLDER_MARKER;
use crate::index::iter_scopes;
use crate::model::source_info::{Location, path_step};
use crate::model::{
    EDITION_2023, Enum, EnumValue, ExpectedSymbolKind, FileProto, Message, Range, Syntax, get_parent_scope,
    get_short_name,
};
use crate::{DescriptorFile, Origin, Repair, SymbolIndex};

/// Name components beyond this depth are treated as part of the package.
const MAX_NESTING_DEPTH: usize = 16;

/// Prevents quadratic time on a crafted file.
const MAX_COMPARED_IMPORT_COUNT: usize = 256;

#[derive(Default)]
pub(super) struct Placeholders {
    files: BTreeMap<String, PlaceholderFile>,
    types: HashMap<String, PlaceholderType>,
    packages: HashSet<String>,
    /// The file for each package whose types match no missing import.
    fallback_files: HashMap<String, String>,
}

#[derive(Default)]
struct PlaceholderFile {
    is_missing_import: bool,
    /// Set by its first type.
    package: Option<String>,
    top_level_types: Vec<String>,
    types: Vec<String>,
}

struct PlaceholderType {
    file: String,
    is_enum: bool,
    is_extended: bool,
    nested_types: Vec<String>,
}

impl Placeholders {
    pub fn add_missing_file(&mut self, name: &str) {
        self.files.entry(name.to_owned()).or_default().is_missing_import = true;
    }

    /// Declares the type `name` in the best match among the missing `imports`. Returns its full name and its file.
    ///
    /// If `name` is in use or is nested in an existing message, the type is declared in the package `placeholder`.
    pub fn add_type(
        &mut self,
        index: &SymbolIndex<'_>,
        name: &str,
        expected_kind: ExpectedSymbolKind,
        imports: &[&str],
    ) -> (String, String) {
        let is_enum = expected_kind == ExpectedSymbolKind::Enum;
        let mut name = name.to_owned();
        while !self.is_available(index, &name, is_enum) {
            name.insert_str(0, "placeholder.");
        }
        let package = infer_package(index, &name);
        let file = self.declare_type(index, &name, package, is_enum, imports);
        self.types.entry(name.clone()).and_modify(|placeholder_type| {
            placeholder_type.is_extended |= expected_kind == ExpectedSymbolKind::Extendee
        });
        (name, file)
    }

    fn is_available(&self, index: &SymbolIndex<'_>, name: &str, is_enum: bool) -> bool {
        if let Some(existing_type) = self.types.get(name) {
            return existing_type.is_enum == is_enum;
        }
        // Terminates the search if an existing symbol is called `placeholder`. Compilers then report the conflict.
        if name.starts_with("placeholder.placeholder.placeholder.") {
            return true;
        }
        let package = infer_package(index, name);
        iter_scopes(name).all(|scope| {
            let existing_type = self.types.get(scope);
            let is_compatible = match scope.len() > package.len() {
                true => {
                    !existing_type.is_some_and(|placeholder_type| placeholder_type.is_enum)
                        && !self.packages.contains(scope)
                        && !index.is_package(scope)
                }
                false => existing_type.is_none(),
            };
            is_compatible && index.get_symbol(scope).is_none() && !index.is_enum_value(scope)
        })
    }

    fn declare_type(
        &mut self,
        index: &SymbolIndex<'_>,
        name: &str,
        package: &str,
        is_enum: bool,
        imports: &[&str],
    ) -> String {
        if let Some(existing_type) = self.types.get(name) {
            return existing_type.file.clone();
        }
        let file = if get_parent_scope(name) == package {
            let file = self.select_file(index, name, imports);
            let placeholder_file = self.files.entry(file.clone()).or_default();
            placeholder_file.package = Some(package.to_owned());
            placeholder_file.top_level_types.push(name.to_owned());
            self.packages.extend(iter_scopes(package).map(str::to_owned));
            file
        } else {
            let file = self.declare_type(index, get_parent_scope(name), package, false, imports);
            self.types
                .entry(get_parent_scope(name).to_owned())
                .and_modify(|outer_type| outer_type.nested_types.push(name.to_owned()));
            file
        };
        self.files.entry(file.clone()).or_default().types.push(name.to_owned());
        self.types.insert(
            name.to_owned(),
            PlaceholderType { file: file.clone(), is_enum, is_extended: false, nested_types: Vec::new() },
        );
        file
    }

    fn select_file(&mut self, index: &SymbolIndex<'_>, name: &str, imports: &[&str]) -> String {
        let package = get_parent_scope(name);
        let has_compatible_package =
            |import: &&&str| self.files[**import].package.as_deref().is_none_or(|file_package| file_package == package);
        let scored_imports = imports
            .iter()
            .take(MAX_COMPARED_IMPORT_COUNT)
            .filter(has_compatible_package)
            .map(|path| (score_import_path(name, path), path));
        // Reversed, because `max_by_key` returns the last of equal elements.
        let best_match =
            scored_imports.rev().max_by_key(|&(score, _)| score).filter(|_| !name.starts_with("placeholder."));
        if let Some((_, import)) = best_match {
            return (*import).to_owned();
        }
        let is_used = |name: &str| index.find_file_index(name).is_some() || self.files.contains_key(name);
        let path = if package.is_empty() {
            "placeholder.proto".into()
        } else {
            package.replace('.', "/") + "/placeholder.proto"
        };
        self.fallback_files
            .entry(package.to_owned())
            .or_insert_with(|| FileNameAllocator::default().allocate_name(path, is_used))
            .clone()
    }

    /// Returns the placeholder files, which have no imports, and the names of those that replace missing imports.
    pub fn into_files(self) -> (Vec<DescriptorFile>, Vec<String>) {
        let files = self.files.iter().map(|(name, placeholder_file)| self.build_file(name, placeholder_file)).collect();
        (
            files,
            self.files
                .into_iter()
                .filter(|(_, placeholder_file)| placeholder_file.is_missing_import)
                .map(|(name, _)| name)
                .collect(),
        )
    }

    fn build_file(&self, name: &str, placeholder_file: &PlaceholderFile) -> DescriptorFile {
        let has_type = |predicate: fn(&PlaceholderType) -> bool| {
            placeholder_file.types.iter().any(|name| predicate(&self.types[name]))
        };
        // proto3 importers require open enums, and proto3 has no extension ranges.
        let syntax = match (
            has_type(|placeholder_type| placeholder_type.is_extended),
            has_type(|placeholder_type| placeholder_type.is_enum),
        ) {
            (false, _) => Syntax::Proto3,
            (true, false) => Syntax::Proto2,
            (true, true) => Syntax::Editions(EDITION_2023),
        };
        let (message_type, enum_type) = self.build_declarations(&placeholder_file.top_level_types);
        let mut proto = FileProto {
            name: name.to_owned(),
            package: placeholder_file.package.clone().filter(|package| !package.is_empty()),
            message_type,
            enum_type,
            syntax: Some(syntax.name().to_owned()),
            edition: syntax.is_editions().then_some(EDITION_2023),
            ..FileProto::default()
        };
        proto.set_locations(vec![Location {
            leading_detached_comments: vec![PLACEHOLDER_MARKER.into()],
            ..Location::with_empty_span(vec![path_step::SYNTAX])
        }]);
        let mut file = DescriptorFile::new(proto, Origin::Supplied);
        file.repairs.push(Repair::Placeholder { types: placeholder_file.types.clone() });
        file
    }

    fn build_declarations(&self, names: &[String]) -> (Vec<Message>, Vec<Enum>) {
        let (mut messages, mut enums) = (Vec::new(), Vec::new());
        for (name, placeholder_type) in names.iter().map(|name| (get_short_name(name).to_owned(), &self.types[name])) {
            if placeholder_type.is_enum {
                let value = vec![EnumValue { name: format!("{name}_PLACEHOLDER"), ..EnumValue::default() }];
                enums.push(Enum { name, value, ..Enum::default() });
            } else {
                let (nested_type, enum_type) = self.build_declarations(&placeholder_type.nested_types);
                let full_range = Range { start: 1, end: wire::MAX_FIELD_NUMBER as i32 + 1, ..Range::default() };
                let extension_range = Vec::from_iter(placeholder_type.is_extended.then_some(full_range));
                messages.push(Message { name, nested_type, enum_type, extension_range, ..Message::default() });
            }
        }
        (messages, enums)
    }
}

/// Infers the package part of `name` from the convention that packages are lowercase and messages are not.
fn infer_package<'a>(index: &SymbolIndex<'_>, name: &'a str) -> &'a str {
    let is_package = |scope: &str| index.is_package(scope) || !get_short_name(scope).starts_with(char::is_uppercase);
    let mut outer_scopes = iter_scopes(get_parent_scope(name)).enumerate();
    outer_scopes.find(|&(depth, scope)| depth == MAX_NESTING_DEPTH || is_package(scope)).map_or("", |(_, scope)| scope)
}

/// Scores an import `path` for the type `name`: first by matching package components, then by file name prefix.
fn score_import_path(name: &str, path: &str) -> (usize, usize) {
    let matching_part_count =
        get_parent_scope(name).split('.').filter(|part| path.split(['/', '.']).any(|segment| segment == *part)).count();
    let stem = get_base_name(path).bytes().filter(u8::is_ascii_alphanumeric);
    (
        matching_part_count,
        stem.zip(get_short_name(name).bytes()).take_while(|(left, right)| left.eq_ignore_ascii_case(right)).count(),
    )
}
