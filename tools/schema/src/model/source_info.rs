//! Source locations and comments, which a descriptor stores separately and associates with declarations by path.

use wire::{Fields, Value};

use super::codec::{self, FieldCodec, ParseError, define_messages};
use super::messages::{Enum, FileProto, Message};
use super::names::join_name;

/// The elements of a source path: field numbers in descriptor.proto.
pub mod path_step {
    pub const PACKAGE: i32 = 2;
    pub const IMPORT: i32 = 3;
    pub const MESSAGE: i32 = 4;
    pub const ENUM: i32 = 5;
    pub const SERVICE: i32 = 6;
    pub const EXTENSION: i32 = 7;
    pub const SYNTAX: i32 = 12;
    pub const EDITION: i32 = 14;
    pub const OPTION_IMPORT: i32 = 15;

    /// A message's field, an enum's value or a service's method.
    pub const MEMBER: i32 = 2;
    pub const NESTED_MESSAGE: i32 = 3;
    pub const NESTED_ENUM: i32 = 4;
    pub const EXTENSION_RANGE: i32 = 5;
    pub const NESTED_EXTENSION: i32 = 6;
    pub const ONEOF: i32 = 8;
    pub const RESERVED_RANGE: i32 = 9;
    pub const RESERVED_NAME: i32 = 10;
    pub const ENUM_RESERVED_RANGE: i32 = 4;
    pub const ENUM_RESERVED_NAME: i32 = 5;
}

define_messages! {
    /// `SourceCodeInfo.Location`.
    Location {
        1 path: PackedInt32s,
        2 span: PackedInt32s,
        3 leading_comments: Option<Box<[u8]>>,
        4 trailing_comments: Option<Box<[u8]>>,
        6 leading_detached_comments: Vec<Box<[u8]>>,
    }
}

impl Location {
    pub fn with_empty_span(path: Vec<i32>) -> Self {
        Self::from_line(path, 1)
    }

    /// Creates a location at the start of the one-based `line`.
    pub fn from_line(path: Vec<i32>, line: u32) -> Self {
        Self { path: PackedInt32s(path), span: PackedInt32s(vec![(line - 1) as i32, 0, 0]), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PackedInt32s(pub Vec<i32>);

impl FieldCodec for PackedInt32s {
    fn merge_value(&mut self, value: Value<'_>, depth: usize) -> Result<(), ParseError> {
        let Value::Bytes(mut packed_bytes) = value else { return self.0.merge_value(value, depth) };
        while !packed_bytes.is_empty() {
            self.0.push(wire::read_varint(&mut packed_bytes)? as i32);
        }
        Ok(())
    }

    fn write_field(&self, number: u32, output: &mut Vec<u8>) {
        let mut packed_bytes = Vec::new();
        self.0.iter().for_each(|&value| wire::write_varint(i64::from(value) as u64, &mut packed_bytes));
        codec::write_bytes(number, &packed_bytes, output);
    }
}

fn has_comments(location: &[u8]) -> bool {
    Fields::new(location).flatten().any(|field| matches!(field.number, 3 | 4 | 6))
}

impl FileProto {
    fn iter_encoded_locations(&self) -> impl Iterator<Item = &[u8]> {
        let fields = Fields::new(self.source_code_info.as_deref().unwrap_or_default()).flatten();
        fields.filter(|field| field.number == 1).filter_map(|field| codec::expect_bytes(field.value).ok())
    }

    pub(crate) fn decode_locations(&self) -> impl Iterator<Item = Location> {
        self.iter_encoded_locations().flat_map(Location::decode)
    }

    /// Decodes only the locations that have comments, which are a small minority.
    pub(crate) fn decode_commented_locations(&self) -> impl Iterator<Item = Location> {
        self.iter_encoded_locations().filter(|location| has_comments(location)).flat_map(Location::decode)
    }

    /// Returns the number of source locations and the number of those that have comments.
    pub fn count_comments(&self) -> (usize, usize) {
        self.iter_encoded_locations().fold((0, 0), |(location_count, commented_count), location| {
            (location_count + 1, commented_count + usize::from(has_comments(location)))
        })
    }

    /// Maps the full name of each declaration and member to its one-based line. Empty without source info.
    pub fn index_line_numbers(&self) -> foldhash::HashMap<String, i32> {
        let start_lines: foldhash::HashMap<_, _> =
            self.decode_locations().filter_map(|location| Some((location.path.0, *location.span.0.first()?))).collect();
        let paths = self.list_declaration_paths().into_iter();
        paths.filter_map(|(path, name)| Some((name, start_lines.get(&path)?.saturating_add(1)))).collect()
    }

    /// Adds an empty location for each declaration that has none: prost-build panics on incomplete source info.
    pub(crate) fn set_locations(&mut self, mut locations: Vec<Location>) {
        let located_paths: foldhash::HashSet<_> = locations.iter().map(|location| location.path.0.clone()).collect();
        let unlocated_paths =
            self.list_declaration_paths().into_iter().filter(|(path, _)| !located_paths.contains(path));
        locations.extend(unlocated_paths.map(|(path, _)| Location::with_empty_span(path)));
        let mut encoded_locations = Vec::new();
        locations.write_field(1, &mut encoded_locations);
        self.source_code_info = (!encoded_locations.is_empty()).then(|| encoded_locations.into());
    }

    /// Applies `edit`, then updates the path of each comment. Comments of removed declarations are removed.
    pub(crate) fn edit_preserving_comments<T>(&mut self, edit: impl FnOnce(&mut Self) -> T) -> T {
        if self.source_code_info.is_none() {
            return edit(self);
        }
        let old_paths = self.list_declaration_paths();
        let result = edit(self);
        let new_paths_by_name: foldhash::HashMap<_, _> =
            self.list_declaration_paths().into_iter().map(|(path, name)| (name, path)).collect();
        let names_by_old_path: foldhash::HashMap<_, _> = old_paths.into_iter().collect();
        let moved_locations = self.decode_locations().filter_map(|mut location| {
            let path = &mut location.path.0;
            let declaration_name =
                (1..=path.len().min(MAX_PATH_LENGTH)).rev().find_map(|end| names_by_old_path.get(&path[..end]));
            if let Some(name) = declaration_name {
                let new_path = new_paths_by_name.get(name)?;
                path.get_mut(..new_path.len())?.copy_from_slice(new_path);
            }
            Some(location)
        });
        self.set_locations(moved_locations.collect());
        result
    }

    /// Returns the source path and a unique name of every element that an edit may move.
    pub(crate) fn list_declaration_paths(&self) -> Vec<(Vec<i32>, String)> {
        let mut paths = DeclarationPaths::default();
        let label_imports =
            |imports: &[String]| imports.iter().map(|name| format!("import {name}")).collect::<Vec<_>>();
        paths.add_members(&[path_step::IMPORT], "", label_imports(&self.dependency).iter());
        paths.add_members(&[path_step::OPTION_IMPORT], "", label_imports(&self.option_dependency).iter());
        paths.add_members(&[path_step::EXTENSION], self.package(), self.extension.iter().map(|field| &field.name));
        paths.add_messages(&[path_step::MESSAGE], self.package(), &self.message_type);
        paths.add_enums(&[path_step::ENUM], self.package(), &self.enum_type);
        let services =
            paths.add_members(&[path_step::SERVICE], self.package(), self.service.iter().map(|service| &service.name));
        for ((path, name), service) in services.iter().zip(&self.service) {
            paths.add_members(
                &append_step(path, path_step::MEMBER),
                name,
                service.method.iter().map(|method| &method.name),
            );
        }
        paths.0
    }
}

/// The maximum length of a declaration's source path.
const MAX_PATH_LENGTH: usize = 70;

fn append_step(path: &[i32], step: i32) -> Vec<i32> {
    [path, &[step]].concat()
}

#[derive(Default)]
struct DeclarationPaths(Vec<(Vec<i32>, String)>);

impl DeclarationPaths {
    fn add_members<'a>(
        &mut self,
        list_path: &[i32],
        scope: &str,
        names: impl Iterator<Item = &'a String>,
    ) -> Vec<(Vec<i32>, String)> {
        let added_paths: Vec<_> =
            names.zip(0..).map(|(name, position)| (append_step(list_path, position), join_name(scope, name))).collect();
        self.0.extend_from_slice(&added_paths);
        added_paths
    }

    fn add_messages(&mut self, list_path: &[i32], scope: &str, messages: &[Message]) {
        for ((path, name), message) in
            self.add_members(list_path, scope, messages.iter().map(|message| &message.name)).iter().zip(messages)
        {
            self.add_members(
                &append_step(path, path_step::MEMBER),
                name,
                message.field.iter().map(|field| &field.name),
            );
            self.add_members(
                &append_step(path, path_step::NESTED_EXTENSION),
                name,
                message.extension.iter().map(|field| &field.name),
            );
            self.add_members(
                &append_step(path, path_step::ONEOF),
                name,
                message.oneof_decl.iter().map(|oneof| &oneof.name),
            );
            self.add_messages(&append_step(path, path_step::NESTED_MESSAGE), name, &message.nested_type);
            self.add_enums(&append_step(path, path_step::NESTED_ENUM), name, &message.enum_type);
        }
    }

    fn add_enums(&mut self, list_path: &[i32], scope: &str, enums: &[Enum]) {
        for ((path, name), enumeration) in
            self.add_members(list_path, scope, enums.iter().map(|enumeration| &enumeration.name)).iter().zip(enums)
        {
            self.add_members(
                &append_step(path, path_step::MEMBER),
                name,
                enumeration.value.iter().map(|value| &value.name),
            );
        }
    }
}
