//! Finds declarations by full name, and extensions by number.

use std::collections::hash_map::Entry;
use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::model::{Declaration, Enum, Field, FileProto, Message, get_parent_scope, join_name};

/// A declaration and its file.
#[derive(Debug)]
pub struct Symbol<'a> {
    pub item: Declaration<'a>,
    /// The index of the declaring file in [`SymbolIndex::files`].
    pub file_index: usize,
    /// Positions of its fields or values by number, built when first needed.
    positions_by_number: OnceLock<Box<HashMap<i32, usize>>>,
    /// The same by name.
    positions_by_name: OnceLock<Box<HashMap<String, usize>>>,
}

impl<'a> Symbol<'a> {
    fn find_position(&self, number: i32) -> Option<usize> {
        let positions_by_number = self.positions_by_number.get_or_init(|| {
            // Reversed, so that the first of several aliases takes precedence.
            Box::new(match self.item {
                Declaration::Enum(enumeration) => enumeration
                    .value
                    .iter()
                    .enumerate()
                    .rev()
                    .map(|(position, value)| (value.number, position))
                    .collect(),
                declaration => {
                    declaration.fields().iter().enumerate().map(|(position, field)| (field.number, position)).collect()
                }
            })
        });
        positions_by_number.get(&number).copied()
    }

    fn find_position_by_name(&self, name: &str) -> Option<usize> {
        let positions_by_name = self.positions_by_name.get_or_init(|| {
            Box::new(match self.item {
                Declaration::Enum(enumeration) => {
                    enumeration.value.iter().map(|value| value.name.clone()).zip(0..).collect()
                }
                declaration => declaration.fields().iter().map(|field| field.name.clone()).zip(0..).collect(),
            })
        });
        positions_by_name.get(name).copied()
    }

    pub(crate) fn find_field_by_name(&self, name: &str) -> Option<&'a Field> {
        self.item.fields().get(self.find_position_by_name(name)?)
    }

    pub(crate) fn find_value_number(&self, name: &str) -> Option<i32> {
        let Declaration::Enum(enumeration) = self.item else { return None };
        Some(enumeration.value[self.find_position_by_name(name)?].number)
    }

    pub(crate) fn find_field(&self, number: i32) -> Option<&'a Field> {
        self.item.fields().get(self.find_position(number)?)
    }

    pub(crate) fn find_value_name(&self, number: i32) -> Option<&'a str> {
        let Declaration::Enum(enumeration) = self.item else { return None };
        Some(&enumeration.value[self.find_position(number)?].name)
    }
}

#[derive(Debug)]
pub(crate) struct Extension<'a> {
    pub name: String,
    pub field: &'a Field,
    pub file_index: usize,
}

/// The symbols of a list of files. Build it once per descriptor set and share it between threads.
#[derive(Debug)]
pub struct SymbolIndex<'a> {
    files: Vec<&'a FileProto>,
    file_indexes_by_name: HashMap<&'a str, usize>,
    symbols: HashMap<String, Symbol<'a>>,
    /// Every package and its parent packages.
    packages: HashSet<&'a str>,
    /// The full names of the values of top-level enums, built on first use.
    enum_value_names: OnceLock<HashSet<String>>,
    /// By extendee and number. Until they are linked, unrelated files may use the same number.
    extensions: HashMap<&'a str, HashMap<i32, Vec<Extension<'a>>>>,
}

/// Iterates over `name` and its enclosing scopes, innermost first, excluding the root.
pub(crate) fn iter_scopes(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| Some(get_parent_scope(name))).take_while(|name| !name.is_empty())
}

/// The number of public imports followed from one file. The limit prevents quadratic time on a long chain.
/// A file that needs a symbol beyond the limit gets a direct import.
const MAX_PUBLIC_IMPORT_COUNT: usize = 512;

/// Returns `imports` and their transitive public imports.
pub(crate) fn expand_public_imports<'n, I: Iterator<Item = &'n str>>(
    mut imports: Vec<&'n str>,
    get_public_imports: impl Fn(&str) -> I,
) -> HashSet<&'n str> {
    let (limit, mut next_index, mut visited_names) = (imports.len() + MAX_PUBLIC_IMPORT_COUNT, 0, HashSet::default());
    while let Some(&name) = imports.get(next_index) {
        if visited_names.insert(name) {
            imports.extend(get_public_imports(name).take(limit - imports.len()));
        }
        next_index += 1;
    }
    visited_names
}

impl<'a> SymbolIndex<'a> {
    pub(crate) fn new(files: impl IntoIterator<Item = &'a FileProto>) -> Self {
        let files: Vec<_> = files.into_iter().collect();
        let symbols: Vec<_> = files.iter().map(|file| file.list_symbols()).collect();
        let mut index = Self {
            file_indexes_by_name: files
                .iter()
                .enumerate()
                .map(|(position, file)| (file.name.as_str(), position))
                .collect(),
            symbols: HashMap::with_capacity(symbols.iter().map(Vec::len).sum()),
            packages: files.iter().flat_map(|file| iter_scopes(file.package())).collect(),
            enum_value_names: OnceLock::new(),
            extensions: HashMap::new(),
            files,
        };
        symbols.into_iter().enumerate().for_each(|(file_index, symbols)| index.add_symbols(file_index, symbols));
        index
    }

    fn add_symbols(&mut self, file_index: usize, symbols: Vec<(String, Declaration<'a>)>) {
        for (name, item) in symbols {
            if let Declaration::Extension(field) = item {
                let same_number_extensions =
                    self.extensions.entry(field.extendee()).or_default().entry(field.number).or_default();
                same_number_extensions.push(Extension { name: name.clone(), field, file_index });
            }
            if let Entry::Vacant(entry) = self.symbols.entry(name) {
                entry.insert(Symbol {
                    item,
                    file_index,
                    positions_by_number: OnceLock::new(),
                    positions_by_name: OnceLock::new(),
                });
            }
        }
    }

    pub fn files(&self) -> &[&'a FileProto] {
        &self.files
    }

    pub(crate) fn find_file_index(&self, name: &str) -> Option<usize> {
        self.file_indexes_by_name.get(name).copied()
    }

    /// Looks up a full name, with or without its leading dot.
    pub fn get_symbol(&self, name: &str) -> Option<&Symbol<'a>> {
        self.symbols.get(name.strip_prefix('.').unwrap_or(name))
    }

    pub fn find_message(&self, name: &str) -> Option<&'a Message> {
        if let Declaration::Message(message) = self.get_symbol(name)?.item { Some(message) } else { None }
    }

    pub fn find_enum(&self, name: &str) -> Option<&'a Enum> {
        if let Declaration::Enum(enumeration) = self.get_symbol(name)?.item { Some(enumeration) } else { None }
    }

    /// Every symbol, in no particular order.
    pub fn iter_symbols(&self) -> impl Iterator<Item = (&str, &Symbol<'a>)> {
        self.symbols.iter().map(|(name, symbol)| (name.as_str(), symbol))
    }

    pub(crate) fn is_package(&self, name: &str) -> bool {
        self.packages.contains(name)
    }

    /// Whether a top-level enum has a value with this full name. Values are their enum's siblings.
    pub(crate) fn is_enum_value(&self, name: &str) -> bool {
        let list_value_names = |&file: &&'a FileProto| {
            file.enum_type
                .iter()
                .flat_map(|enumeration| &enumeration.value)
                .map(move |value| join_name(file.package(), &value.name))
        };
        self.enum_value_names.get_or_init(|| self.files.iter().flat_map(list_value_names).collect()).contains(name)
    }

    pub(crate) fn find_extensions(&self, extendee: &str, number: i32) -> &[Extension<'a>] {
        self.extensions.get(extendee).and_then(|by_number| by_number.get(&number)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn iter_extensions(&self, extendee: &str) -> impl Iterator<Item = &Extension<'a>> {
        self.extensions.get(extendee).into_iter().flat_map(HashMap::values).flatten()
    }

    /// Returns the files whose symbols `file` may use: itself, its imports and their transitive public imports.
    pub(crate) fn find_visible_files(&self, file: &FileProto) -> HashSet<usize> {
        let get_public_imports = |name: &str| {
            self.find_file_index(name).into_iter().flat_map(|position| self.files[position].iter_public_imports())
        };
        let names = expand_public_imports(file.iter_imports().collect(), get_public_imports);
        names.into_iter().chain([&*file.name]).filter_map(|name| self.find_file_index(name)).collect()
    }

    /// Returns the full name of the innermost symbol that `name` matches in `scope` and that passes `is_acceptable`.
    pub(crate) fn resolve_name(
        &self,
        scope: &str,
        name: &str,
        is_acceptable: impl Fn(&Symbol<'a>) -> bool,
    ) -> Option<String> {
        let (scope, name) = name.strip_prefix('.').map_or((scope, name), |absolute_name| ("", absolute_name));
        let mut candidates = iter_scopes(scope).chain([""]).map(|scope| join_name(scope, name));
        candidates.find(|candidate| self.get_symbol(candidate).is_some_and(&is_acceptable))
    }
}
