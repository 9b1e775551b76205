//! Gives fields, oneofs and enum values names that are valid and unique in their scopes.

use foldhash::{HashMap, HashSet};
use heck::ToShoutySnakeCase;
use schema::model::{get_parent_scope, get_short_name, join_name};

use super::symbols::{SymbolTable, is_valid_identifier};
use crate::declaration::Body;

pub struct NameAllocator<'t, 'a> {
    table: &'t SymbolTable<'a>,
    member_names: HashSet<String>,
    /// For each symbol that is an enum, the names of its values.
    pub enum_value_names: Vec<Vec<String>>,
}

impl<'t, 'a> NameAllocator<'t, 'a> {
    /// Names the values of all enums. They share the scope of their enum, so a stripped prefix may have to be restored.
    pub fn new(table: &'t SymbolTable<'a>) -> Self {
        let mut use_counts = HashMap::<_, usize>::default();
        for declaration in table.symbols.iter().map(|symbol| &symbol.declaration) {
            let mut count_use = |scope, name| *use_counts.entry((scope, name)).or_default() += 1;
            match &declaration.body {
                Body::Enum(values) => {
                    values.iter().for_each(|(name, _)| count_use(get_parent_scope(&declaration.name), name))
                }
                Body::Message(fields) => fields.iter().for_each(|field| count_use(&declaration.name, &field.name)),
                _ => {}
            }
        }
        let mut allocator = Self { table, member_names: HashSet::default(), enum_value_names: Vec::new() };
        for declaration in table.symbols.iter().map(|symbol| &symbol.declaration) {
            let values = if let Body::Enum(values) = &declaration.body { &values[..] } else { &[] };
            let scope = get_parent_scope(&declaration.name);
            let has_conflict = values.iter().any(|(name, _)| {
                use_counts[&(scope, name)] > 1
                    || !is_valid_identifier(name)
                    || table.contains_name(&join_name(scope, name))
            });
            let prefix = if has_conflict {
                get_short_name(&declaration.name).to_shouty_snake_case() + "_"
            } else {
                String::new()
            };
            let names =
                values.iter().map(|(name, _)| allocator.allocate_name(scope, &[&*prefix, name].concat())).collect();
            allocator.enum_value_names.push(names);
        }
        allocator
    }

    pub fn reserve_name(&mut self, scope: &str, name: &str) -> bool {
        let full_name = join_name(scope, name);
        is_valid_identifier(name) && !self.table.contains_name(&full_name) && self.member_names.insert(full_name)
    }

    /// Returns `preferred_name`, or a numbered name if that is invalid or in use.
    pub fn allocate_name(&mut self, scope: &str, preferred_name: &str) -> String {
        let stem =
            if is_valid_identifier(&format!("{preferred_name}_0000000000")) { preferred_name } else { "unnamed" };
        let (mut name, mut number) = (preferred_name.to_owned(), 1);
        while !self.reserve_name(scope, &name) {
            // After a few attempts, skip to a number that is almost certainly free, so that the time stays linear.
            number = if number < 9 { number + 1 } else { self.member_names.len().max(number + 1) };
            name = format!("{stem}_{number}");
        }
        name
    }
}
