//! A schema reduced to what a comparison needs: declarations, and their members as one line of source each.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::RangeInclusive;

use schema::model::{Label, Type, get_parent_scope};

use super::change::SymbolKind;
use super::losses::Losses;

#[derive(Default)]
pub struct Outline {
    /// By full name. The extensions of a message are one declaration, named `extend <message>`.
    pub declarations: BTreeMap<String, Declaration>,
    /// The package of each file that the input contains, other than the reconstructed files.
    pub packages: BTreeMap<String, String>,
    /// The combined losses of the reconstructed files of each package.
    pub losses_by_package: BTreeMap<String, Losses>,
    /// Files that the input lacks. Their declarations are never reported as added or removed.
    pub supplied_files: BTreeSet<String>,
    /// The symbols that an overlay added.
    pub overlay_symbols: HashSet<String>,
}

pub struct Declaration {
    pub kind: SymbolKind,
    /// The full name; for extensions, that of the message they extend.
    pub name: String,
    pub file: String,
    pub package: String,
    /// What its file cannot show.
    pub losses: Losses,
    /// Whether the linker supplied it, in which case it is not evidence about the input.
    pub is_supplied: bool,
    /// Whether it replaces a missing type, whose members are unknown.
    pub is_placeholder: bool,
    pub is_map_entry: bool,
    pub is_message_set: bool,
    /// Whether it is an enum whose fields do not accept unknown numbers.
    pub is_closed: bool,
    /// Whether the comparison includes it.
    pub is_in_scope: bool,
    pub members: BTreeMap<MemberKey, Member>,
    /// The number of each field or enum value by name, aliases included.
    pub numbers: BTreeMap<String, i32>,
    /// An enum's default.
    pub first_value: String,
    pub reserved_numbers: Vec<RangeInclusive<i32>>,
    pub reserved_names: Vec<String>,
}

/// What identifies a member on the wire.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemberKey {
    Number(i32),
    Name(String),
}

pub struct Member {
    pub name: String,
    pub symbol: String,
    pub source: String,
    pub is_deprecated: bool,
    /// Whether the reconstruction could not resolve its types, so that only its wire type is known.
    pub is_unresolved: bool,
    pub detail: MemberDetail,
}

pub enum MemberDetail {
    Field(FieldDetail),
    Value(ValueDetail),
    Rpc(RpcDetail),
}

pub struct FieldDetail {
    pub label: Label,
    pub kind: Type,
    /// Empty for a scalar.
    pub type_name: String,
    pub oneof: Option<String>,
    pub has_presence: bool,
    /// `None` unless it is a string, or a map with string keys or values.
    pub is_utf8_validated: Option<bool>,
    pub default_value: Option<String>,
    pub json_name: String,
}

pub struct ValueDetail {
    /// The names of the later values with the same number.
    pub aliases: Vec<String>,
    pub custom_json_name: Option<String>,
}

pub struct RpcDetail {
    pub input: String,
    pub output: String,
    pub is_client_streaming: bool,
    pub is_server_streaming: bool,
    pub idempotency_level: u64,
}

impl Outline {
    /// Limits the scope to the dependencies of `roots`: services, RPCs and types. Ignores roots that do not exist.
    pub fn restrict_to_roots(&mut self, roots: &[String]) {
        let roots: HashSet<_> = roots.iter().map(String::as_str).collect();
        let mut root_keys = roots.clone();
        for (key, declaration) in &mut self.declarations {
            if declaration.kind == SymbolKind::Service && !roots.contains(key.as_str()) {
                declaration.members.retain(|_, method| roots.contains(method.symbol.as_str()));
            }
        }
        let is_service = |key: &&str| self.find_declaration(key).is_some_and(|owner| owner.kind == SymbolKind::Service);
        root_keys.extend(roots.iter().map(|root| get_parent_scope(root)).filter(is_service));
        let keys_in_scope: HashSet<_> =
            self.find_dependencies(root_keys.into_iter().collect()).into_iter().map(String::from).collect();
        self.declarations
            .iter_mut()
            .for_each(|(key, declaration)| declaration.is_in_scope = keys_in_scope.contains(key));
    }

    /// Returns the keys of the declarations in `pending_keys`, and of those that they refer to at any depth.
    pub fn find_dependencies<'a>(&'a self, mut pending_keys: Vec<&'a str>) -> HashSet<&'a str> {
        let mut dependencies = HashSet::new();
        while let Some(key) = pending_keys.pop() {
            if let Some(declaration) = self.find_declaration(key).filter(|_| dependencies.insert(key)) {
                pending_keys.extend(declaration.members.values().flat_map(Member::list_referenced_types));
            }
        }
        dependencies
    }

    /// Returns the kind of each compared declaration and of each of its members.
    pub fn list_symbol_kinds(&self) -> Vec<SymbolKind> {
        let list_kinds = |(_, declaration): (_, &Declaration)| {
            let declaration_kind = (declaration.kind != SymbolKind::Extension).then_some(declaration.kind);
            declaration_kind
                .into_iter()
                .chain(std::iter::repeat_n(declaration.kind.get_member_kind(), declaration.members.len()))
        };
        self.list_compared_declarations().flat_map(list_kinds).collect()
    }

    pub fn is_from_overlay(&self, symbol: &str) -> bool {
        !symbol.is_empty() && (self.overlay_symbols.contains(symbol) || self.is_from_overlay(get_parent_scope(symbol)))
    }

    pub fn find_declaration(&self, name: &str) -> Option<&Declaration> {
        self.declarations.get(name)
    }

    /// Returns the declarations in scope, without supplied ones and map entries.
    pub fn list_compared_declarations(&self) -> impl Iterator<Item = (&str, &Declaration)> {
        let declarations = self.declarations.iter().map(|(key, declaration)| (key.as_str(), declaration));
        declarations
            .filter(|(_, declaration)| declaration.is_in_scope && !declaration.is_supplied && !declaration.is_map_entry)
    }
}

impl Declaration {
    pub fn find_field(&self, number: i32) -> Option<&FieldDetail> {
        self.members.get(&MemberKey::Number(number))?.as_field()
    }

    pub fn format_heading(&self) -> String {
        let keyword = if self.kind == SymbolKind::Extension { "extend" } else { self.kind.into() };
        format!("{keyword} {} {{", self.name)
    }

    /// The declaration as source, without the types nested in it.
    pub fn format_source(&self) -> Vec<String> {
        let members = self.members.values().map(|member| member.source.clone());
        [self.format_heading()].into_iter().chain(members).chain(self.format_options()).chain(["}".into()]).collect()
    }

    /// The lines of its options and reservations.
    pub fn format_options(&self) -> impl Iterator<Item = String> {
        let option = self.is_message_set.then(|| "option message_set_wire_format = true;".into());
        let numbers = self.reserved_numbers.iter().map(format_reserved_range);
        option.into_iter().chain(numbers).chain(self.reserved_names.iter().map(|name| format_reserved_name(name)))
    }

    /// Whether it belongs to protobuf itself, whose runtimes bundle their own copy.
    pub fn is_well_known(&self) -> bool {
        self.package == "pb" && self.file.starts_with("google/protobuf/")
            || self.package.strip_prefix("google.protobuf").is_some_and(|suffix| matches!(suffix, "" | ".compiler"))
    }
}

pub fn format_reserved_range(range: &RangeInclusive<i32>) -> String {
    match (range.start(), range.end()) {
        (start, end) if start == end => format!("reserved {start};"),
        (start, end) => format!("reserved {start} to {end};"),
    }
}

pub fn format_reserved_name(name: &str) -> String {
    format!("reserved {name:?};")
}

impl Member {
    pub fn as_field(&self) -> Option<&FieldDetail> {
        if let MemberDetail::Field(field) = &self.detail { Some(field) } else { None }
    }

    pub fn is_required(&self) -> bool {
        self.as_field().is_some_and(|field| field.label == Label::Required)
    }

    fn list_referenced_types(&self) -> Vec<&str> {
        match &self.detail {
            MemberDetail::Field(field) => vec![&field.type_name],
            MemberDetail::Value(_) => vec![],
            MemberDetail::Rpc(rpc) => vec![&rpc.input, &rpc.output],
        }
    }
}
