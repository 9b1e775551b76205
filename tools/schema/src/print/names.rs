//! Prints the shortest unambiguous form of a name.

use super::printer::Printer;
use crate::index::iter_scopes;
use crate::model::join_name;

/// Keywords that a parser does not accept as the first component of a type name. Sorted.
const KEYWORDS: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "enum",
    "export",
    "extend",
    "extensions",
    "fixed32",
    "fixed64",
    "float",
    "group",
    "int32",
    "int64",
    "local",
    "map",
    "message",
    "oneof",
    "option",
    "optional",
    "repeated",
    "required",
    "reserved",
    "sfixed32",
    "sfixed64",
    "sint32",
    "sint64",
    "stream",
    "string",
    "uint32",
    "uint64",
];

fn get_first_component(name: &str) -> &str {
    name.split_once('.').map_or(name, |(first_component, _)| first_component)
}

impl Printer<'_> {
    /// Writes a field's type: relative within the file's package, otherwise in full.
    pub(super) fn print_type_name(&mut self, full_name: &str) {
        self.print_shortest_name(full_name, |_| false);
    }

    /// Like [`Self::print_type_name`], but skips names for which `is_member` reports shadowing by a member.
    pub(super) fn print_shortest_name(&mut self, full_name: &str, is_member: impl Fn(&str) -> bool) {
        let package = self.file.package();
        let is_local = self
            .index
            .get_symbol(full_name)
            .is_some_and(|symbol| self.index.files()[symbol.file_index].package() == package);
        let enclosing_scopes = iter_scopes(&self.scope).take_while(|scope| is_local && scope.len() >= package.len());
        let relative_names = enclosing_scopes.filter_map(|scope| full_name.strip_prefix(scope)?.strip_prefix('.'));
        let shortest_name = relative_names
            .chain([full_name])
            .find(|name| !is_member(name) && self.resolves_in_scope(name, full_name.len() - name.len()));
        match shortest_name {
            Some(name) => self.output.push_str(name),
            None => self.write_parts(&[".", full_name]),
        }
    }

    /// Writes the name of an extension or extendee. A field could shadow an unqualified name there.
    pub(super) fn print_full_name(&mut self, full_name: &str) {
        let is_safe = full_name.contains('.') && self.resolves_in_scope(full_name, 0);
        self.write_parts(&[if is_safe { "" } else { "." }, full_name]);
    }

    /// Whether `name` first resolves in the enclosing scope whose name and trailing dot are `prefix_length` bytes long.
    fn resolves_in_scope(&self, name: &str, prefix_length: usize) -> bool {
        let first_component = get_first_component(name);
        let is_declared = |scope: &str| {
            let shadowing_name = join_name(scope, first_component);
            self.index.get_symbol(&shadowing_name).is_some() || self.index.is_package(&shadowing_name)
        };
        KEYWORDS.binary_search(&first_component).is_err()
            && !iter_scopes(&self.scope).take_while(|scope| scope.len() >= prefix_length).any(is_declared)
    }
}
