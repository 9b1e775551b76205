//! Merges the declarations into one tree of names, and resolves references to them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::iter;

use foldhash::{HashMap, HashSet};
use schema::model::{self, get_parent_scope, get_short_name, is_identifier};

use crate::declaration::{Body, Declaration, FieldType, Generator, Reference, find_well_known_type};
use crate::limits::{MAX_NAME_BYTES, MAX_NAME_COMPONENTS, ScriptError};
use crate::tree::{Kind, Object, Value};

pub struct Symbol<'a> {
    pub declaration: Declaration<'a>,
    pub generator: &'static Generator,
    pub package_length: usize,
    /// The index of the top-level symbol that contains this one, or of this one.
    pub root_index: usize,
    pub children: Vec<usize>,
}

impl Symbol<'_> {
    pub fn package(&self) -> &str {
        &self.declaration.name[..self.package_length]
    }
}

/// The type that a reference resolves to.
pub struct Target {
    pub name: String,
    /// `None` for a well-known type, or a message that the linker must replace with a placeholder.
    pub symbol_index: Option<usize>,
}

#[derive(Default)]
pub struct SymbolTable<'a> {
    /// Parents precede their children.
    pub symbols: Vec<Symbol<'a>>,
    indices_by_name: HashMap<String, usize>,
    names_by_object: HashMap<&'a Object<'a>, String>,
    /// The packages and their prefixes.
    pub packages: HashSet<String>,
    /// The index of the script of each rejected declaration, and the reason.
    pub errors: Vec<(usize, ScriptError)>,
}

type GeneratedDeclaration<'a> = (&'static Generator, Declaration<'a>);

impl<'a> SymbolTable<'a> {
    pub fn new(declarations: Vec<GeneratedDeclaration<'a>>) -> Self {
        let mut table = Self::default();
        let mut declarations = table.merge_duplicates(declarations);
        for (_, declaration) in &declarations {
            let scope_length = get_parent_scope(&declaration.name).len();
            let is_service = matches!(declaration.body, Body::Service(_));
            let package_length = declaration.package_length.or(is_service.then_some(scope_length));
            let package = package_length.and_then(|length| declaration.name.get(..length));
            table.packages.extend(package.into_iter().flat_map(iter_prefixes).map(str::to_owned));
        }
        declarations.sort_by_key(|(_, declaration)| declaration.name.matches('.').count());
        declarations.into_iter().for_each(|(generator, declaration)| table.insert_symbol(generator, declaration));
        table
    }

    /// Returns the most complete declaration of each valid name.
    fn merge_duplicates(&mut self, declarations: Vec<GeneratedDeclaration<'a>>) -> Vec<GeneratedDeclaration<'a>> {
        let (mut merged, mut positions) = (Vec::<GeneratedDeclaration>::new(), HashMap::default());
        for mut candidate in declarations {
            let Declaration { name, object, script_index, .. } = &candidate.1;
            // Such a name shows that the code only resembles a generator's output.
            if !name.split('.').all(is_valid_identifier) {
                continue;
            }
            if name.len() > MAX_NAME_BYTES || name.split('.').count() > MAX_NAME_COMPONENTS {
                self.errors.push((*script_index, ScriptError::LongName(name.clone())));
                continue;
            }
            self.names_by_object.extend(object.map(|object| (object, name.clone())));
            let members = list_members(&candidate.1.body);
            match positions.entry(name.clone()) {
                Entry::Vacant(entry) => drop(entry.insert((merged.len(), members))),
                Entry::Occupied(mut entry) => {
                    let (position, selected_members) = entry.get_mut();
                    let (selected, mut members) = (&mut merged[*position], members);
                    let is_comparable = selected.0.name == candidate.0.name;
                    if (Reverse(candidate.0.losses.len()), members.len())
                        > (Reverse(selected.0.losses.len()), selected_members.len())
                    {
                        std::mem::swap(selected, &mut candidate);
                        std::mem::swap(selected_members, &mut members);
                    }
                    if is_comparable && !members.is_subset(selected_members) {
                        selected.1.unresolved.push("the input has another version with different members".into());
                    }
                    continue;
                }
            }
            merged.push(candidate);
        }
        merged
    }

    /// Inserts a declaration after those with shorter names, and declares the enclosing messages that are missing.
    fn insert_symbol(&mut self, generator: &'static Generator, declaration: Declaration<'a>) {
        let name = declaration.name.clone();
        // The linker supplies the complete file.
        if iter_prefixes(&name).any(|prefix| find_well_known_type(prefix).is_some()) {
            return;
        }
        let (mut parent_index, mut package_length) = (None, 0);
        for scope in iter_prefixes(get_parent_scope(&name)) {
            let is_capitalised = get_short_name(scope).starts_with(|first: char| first.is_ascii_uppercase());
            if let Some(&index) = self.indices_by_name.get(scope) {
                parent_index = Some(index);
            } else if parent_index.is_some() || is_capitalised && package_length > 0 && !self.packages.contains(scope) {
                let mut parent = Declaration::new(scope, declaration.script_index, Body::Message(Vec::new()));
                parent.is_proto3 = declaration.is_proto3;
                parent.unresolved.push("the code has only its nested types, so its fields are unknown".into());
                parent_index = self.push_symbol(generator, parent, parent_index, package_length);
            } else {
                package_length = scope.len();
                self.packages.insert(scope.to_owned());
            }
            if let Some(index) = parent_index
                && (!matches!(self.symbols[index].declaration.body, Body::Message(_))
                    || matches!(declaration.body, Body::Service(_)))
            {
                self.symbols[index].declaration.unresolved.push(format!("it cannot contain {name}, which is omitted"));
                return;
            }
        }
        self.push_symbol(generator, declaration, parent_index, package_length);
    }

    fn push_symbol(
        &mut self,
        generator: &'static Generator,
        declaration: Declaration<'a>,
        parent_index: Option<usize>,
        package_length: usize,
    ) -> Option<usize> {
        let index = self.symbols.len();
        let root_index = parent_index.map_or(index, |parent_index| {
            self.symbols[parent_index].children.push(index);
            self.symbols[parent_index].root_index
        });
        self.indices_by_name.insert(declaration.name.clone(), index);
        self.symbols.push(Symbol { declaration, generator, package_length, root_index, children: Vec::new() });
        Some(index)
    }

    pub fn contains_name(&self, name: &str) -> bool {
        self.indices_by_name.contains_key(name) || self.packages.contains(name)
    }

    pub fn resolve_message(&self, reference: &Reference<'a>) -> Option<Target> {
        let name = self.find_name(reference)?;
        let symbol_index = self.indices_by_name.get(&name).copied();
        let is_message = match symbol_index {
            Some(index) => matches!(self.symbols[index].declaration.body, Body::Message(_)),
            None => !matches!(find_well_known_type(&name), Some(model::Declaration::Enum(_))),
        };
        is_message.then_some(Target { name, symbol_index })
    }

    pub fn resolve_enum(&self, reference: &Reference<'a>) -> Option<Target> {
        let name = self.find_name(reference)?;
        let symbol_index = self.indices_by_name.get(&name).copied();
        let is_enum = match symbol_index {
            Some(index) => matches!(&self.symbols[index].declaration.body, Body::Enum(values) if !values.is_empty()),
            None => matches!(find_well_known_type(&name), Some(model::Declaration::Enum(_))),
        };
        is_enum.then_some(Target { name, symbol_index })
    }

    /// Returns the message or enum of a field, or of a map's value, and whether it is an enum.
    pub fn resolve_field_type(&self, field_type: &FieldType<'a>) -> Option<(Target, bool)> {
        match field_type {
            FieldType::Message(reference) | FieldType::Group(reference) => {
                Some((self.resolve_message(reference)?, false))
            }
            FieldType::Enum(reference) => Some((self.resolve_enum(reference)?, true)),
            FieldType::Map(_, value_type) => self.resolve_field_type(value_type),
            FieldType::Scalar(_) | FieldType::Unknown => None,
        }
    }

    fn find_name(&self, reference: &Reference<'a>) -> Option<String> {
        let value = match reference {
            Reference::Value(value) => *value,
            Reference::Name(name) => {
                return (name.len() <= MAX_NAME_BYTES && name.split('.').all(is_valid_identifier))
                    .then(|| name.clone());
            }
        };
        let class = if let Some(Kind::New(class, _)) = value.as_origin_kind() { class.value() } else { Value::Unknown };
        let declared_name = [value, class].into_iter().find_map(|value| self.names_by_object.get(value.as_object()?));
        declared_name.cloned().or_else(|| find_imported_well_known_name(value.as_object()?))
    }
}

/// Returns the name of the well-known type that `object` imports from a protobuf runtime or a generated file.
fn find_imported_well_known_name<'a>(object: &'a Object<'a>) -> Option<String> {
    let (specifier, path) = object.find_external_path()?;
    let is_well_known_module = specifier.starts_with("@bufbuild/protobuf") || specifier.contains("google/protobuf/");
    // Generators join the names of nested types with `_`, and escape reserved names with `$`.
    let name = format!("google.protobuf.{}", path.join(".").replace('_', ".").trim_end_matches('$'));
    (is_well_known_module && find_well_known_type(&name).is_some()).then_some(name)
}

pub fn is_valid_identifier(name: &str) -> bool {
    is_identifier(name) && name.len() <= MAX_NAME_BYTES && !name.starts_with(|first: char| first.is_ascii_digit())
}

/// Returns `a`, `a.b` and `a.b.c` for `a.b.c`.
fn iter_prefixes(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('.')
        .map(|(length, _)| &name[..length])
        .chain(iter::once(name))
        .filter(|prefix| !prefix.is_empty())
}

/// Returns the number, name and scalar type of each member, to compare versions of a declaration.
fn list_members(body: &Body) -> BTreeSet<(i32, String, &'static str)> {
    let get_keyword =
        |field_type: &FieldType| if let FieldType::Scalar(scalar) = field_type { scalar.keyword() } else { "" };
    match body {
        Body::Message(fields) => {
            fields.iter().map(|it| (it.number, it.name.clone(), get_keyword(&it.r#type))).collect()
        }
        Body::Enum(values) => values.iter().map(|(name, number)| (*number, name.clone(), "")).collect(),
        Body::Service(methods) => methods.iter().map(|method| (0, method.name.clone(), "")).collect(),
        Body::Extension(_, field) => [(field.number, String::new(), get_keyword(&field.r#type))].into(),
    }
}
