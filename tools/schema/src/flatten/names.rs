//! Assigns every top-level symbol a unique name in the flat package.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

use crate::SymbolIndex;
use crate::model::{Declaration, FileProto, Type, get_parent_scope, get_short_name, join_name};

/// A renamed symbol. Both names are full names without a leading dot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SymbolMapping {
    /// `message`, `enum`, `enum_value`, `service` or `extension`.
    pub kind: Cow<'static, str>,
    pub original: String,
    pub flattened: String,
}

pub(super) struct FlatNames<'a> {
    root_package: &'a str,
    /// The new short name, by package and old short name.
    new_names: HashMap<(&'a str, &'a str), String>,
    /// For each name in use, the next suffix to try.
    next_suffixes: HashMap<String, usize>,
    pub mappings: Vec<SymbolMapping>,
}

impl<'a> FlatNames<'a> {
    /// `files` are in name order. The symbols of `root_package` are allocated first.
    pub fn new(files: &[&'a FileProto], root_package: &'a str) -> Self {
        let mut names =
            Self { root_package, new_names: HashMap::new(), next_suffixes: HashMap::new(), mappings: Vec::new() };
        let (root_files, other_files): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.package() == root_package);
        root_files.into_iter().chain(other_files).for_each(|file: &'a FileProto| names.add_file(file));
        names
    }

    fn add_file(&mut self, file: &'a FileProto) {
        let package = file.package();
        let prefix = (package != self.root_package).then(|| build_package_prefix(package));
        let add_prefix = |prefix: Option<&str>, name: &str| {
            prefix.map_or_else(|| name.to_owned(), |prefix| [prefix, name].join("_"))
        };
        for item in file.iter_top_level() {
            let preferred_name = match item {
                // A group's field name is derived from its type name, which is already allocated.
                Declaration::Extension(field)
                    if field.field_type() == Type::Group && get_parent_scope(field.type_name()) == package =>
                {
                    self.get_new_name(package, get_short_name(field.type_name())).to_ascii_lowercase()
                }
                _ => add_prefix(prefix.as_deref(), item.name()),
            };
            let name = self.allocate_name(item.get_keyword(), package, item.name(), preferred_name);
            if let Declaration::Enum(enumeration) = item {
                for value in &enumeration.value {
                    self.allocate_name(
                        "enum_value",
                        package,
                        &value.name,
                        add_prefix(prefix.as_ref().map(|_| &*name), &value.name),
                    );
                }
            }
        }
    }

    fn allocate_name(
        &mut self,
        kind: &'static str,
        package: &'a str,
        old_name: &'a str,
        preferred_name: String,
    ) -> String {
        let mut name = preferred_name.clone();
        while self.next_suffixes.contains_key(&name) {
            let suffix = self.next_suffixes.entry(preferred_name.clone()).or_default();
            name = format!("{preferred_name}_{suffix}");
            *suffix += 1;
        }
        self.next_suffixes.insert(name.clone(), 2);
        self.mappings.push(SymbolMapping {
            kind: kind.into(),
            original: join_name(package, old_name),
            flattened: join_name(self.root_package, &name),
        });
        self.new_names.insert((package, old_name), name.clone());
        name
    }

    fn get_new_name<'b>(&'b self, package: &'b str, old_name: &'b str) -> &'b str {
        self.new_names.get(&(package, old_name)).map_or(old_name, String::as_str)
    }

    /// Moves `file`, a copy of `original`, into the flat package.
    pub fn rename_symbols(&self, index: &SymbolIndex<'_>, original: &FileProto, file: &mut FileProto) {
        let find_package =
            |name: &str| index.get_symbol(name).map_or("", |symbol| index.files()[symbol.file_index].package());
        file.for_each_field_mut(|_, field| {
            if let (Type::Enum, Some(default_value)) = (field.field_type(), &field.default_value)
                && get_parent_scope(field.type_name()) == find_package(field.type_name())
            {
                let default_value = self
                    .get_new_name(get_parent_scope(field.type_name()), &String::from_utf8_lossy(default_value))
                    .as_bytes()
                    .into();
                field.default_value = Some(default_value);
            }
        });
        file.for_each_reference_mut(|_, name, _| {
            let package = find_package(name);
            let relative_name = name[1 + package.len()..].trim_start_matches('.');
            let (top_level_name, nested_path) =
                relative_name.split_at(relative_name.find('.').unwrap_or(relative_name.len()));
            *name = [".", self.root_package, ".", self.get_new_name(package, top_level_name), nested_path].concat();
        });

        let rename_symbol = |name: &mut String| *name = self.get_new_name(original.package(), name).to_owned();
        file.message_type.iter_mut().for_each(|message| rename_symbol(&mut message.name));
        file.service.iter_mut().for_each(|service| rename_symbol(&mut service.name));
        file.extension.iter_mut().for_each(|field| rename_symbol(&mut field.name));
        for enumeration in &mut file.enum_type {
            rename_symbol(&mut enumeration.name);
            enumeration.value.iter_mut().for_each(|value| rename_symbol(&mut value.name));
        }
        file.package = Some(self.root_package.to_owned());
    }
}

/// Converts a package name to a prefix: `exa.chat_pb` becomes `ExaChatPb`.
fn build_package_prefix(package: &str) -> String {
    let camel_case_name: String = crate::model::to_camel_case(&package.replace('.', "_"), true).collect();
    match camel_case_name.chars().next() {
        None => "NoPackage".into(),
        Some('0'..='9') => format!("Package{camel_case_name}"),
        Some(_) => camel_case_name,
    }
}
