//! Merges an overlay's declarations into a file. A new type is merged into an empty one, so it gets the same checks.

use foldhash::HashMap;

use super::report::{OverlayError, OverlayReport};
use super::source::OverlaySource;
use crate::model::{Declaration, Enum, Field, FileProto, Message, Method, Oneof, Service, Syntax, join_name, tag};

type MergeResult = Result<(), OverlayError>;

pub(super) struct Merger<'a> {
    pub source: &'a OverlaySource,
    /// The syntax of the target file.
    pub syntax: Syntax,
    pub is_placeholder_target: bool,
    pub report: &'a mut OverlayReport,
}

/// The declaration lists of one file or message.
struct Scope<'a> {
    name: &'a str,
    messages: &'a mut Vec<Message>,
    enums: &'a mut Vec<Enum>,
    extensions: &'a mut Vec<Field>,
    services: &'a mut Vec<Service>,
}

impl Merger<'_> {
    pub fn merge_file<'i>(
        &mut self,
        file: &mut FileProto,
        items: impl Iterator<Item = Declaration<'i>>,
    ) -> MergeResult {
        let existing_kinds = index_kinds(file.iter_top_level());
        let FileProto {
            package,
            message_type: messages,
            enum_type: enums,
            extension: extensions,
            service: services,
            ..
        } = file;
        let name = package.as_deref().unwrap_or_default();
        self.merge_scope(Scope { name, messages, enums, extensions, services }, existing_kinds, items)
    }

    fn merge_scope<'i>(
        &mut self,
        scope: Scope<'_>,
        mut existing_kinds: KindsByName,
        items: impl Iterator<Item = Declaration<'i>>,
    ) -> MergeResult {
        for item in items {
            let name = join_name(scope.name, item.name());
            let existing_entry = existing_kinds.get(item.name()).copied();
            if let Some((kind, _)) = existing_entry.filter(|&(kind, _)| kind != item.get_keyword()) {
                return Err(self
                    .source
                    .build_error(&name, format!("{name} already exists, as another kind of symbol: {kind}")));
            }
            let position = existing_entry.map_or_else(
                || add_empty_declaration(item, scope.messages, scope.enums, scope.extensions, scope.services),
                |entry| entry.1,
            );
            existing_kinds.insert(item.name().to_owned(), (item.get_keyword(), position));
            let mut discarded_report = OverlayReport::default();
            // A map's entry is part of its field.
            let is_map_entry = matches!(item, Declaration::Message(message) if message.is_map_entry());
            let mut nested_merger =
                Merger { report: if is_map_entry { &mut discarded_report } else { self.report }, ..*self };
            if existing_entry.is_none() {
                nested_merger.report.symbols.push(name.clone());
            }
            match item {
                Declaration::Message(message) => {
                    nested_merger.merge_message(&name, &mut scope.messages[position], message)?
                }
                Declaration::Enum(enumeration) => {
                    nested_merger.merge_enum(&name, &mut scope.enums[position], enumeration)?
                }
                Declaration::Service(service) => {
                    nested_merger.merge_service(&name, &mut scope.services[position], service)?
                }
                Declaration::Extension(field) if existing_entry.is_some() => {
                    let existing_field = &scope.extensions[position];
                    nested_merger.record_redeclaration(
                        name,
                        is_same_field(existing_field, field),
                        format_field(existing_field),
                    )?;
                }
                Declaration::Extension(_) => {}
            }
        }
        Ok(())
    }

    /// Records a member whose name or number is in use: redundant if `is_same`, and otherwise a conflict.
    fn record_redeclaration(&mut self, name: String, is_same: bool, existing_description: String) -> MergeResult {
        if !is_same {
            return Err(self
                .source
                .build_error(&name, format!("{name} conflicts with `{existing_description}`, which already exists")));
        }
        self.report.redundant.push(name);
        Ok(())
    }

    fn record_addition(&mut self, name: String, is_reserved: bool) -> MergeResult {
        if is_reserved {
            return Err(self.source.build_error(&name, format!("{name} has a name or number that is reserved")));
        }
        self.report.symbols.push(name);
        Ok(())
    }

    fn merge_message(&mut self, name: &str, target: &mut Message, overlay: &Message) -> MergeResult {
        let mut members = MemberIndex::from_members(target.field.iter().map(|field| (&*field.name, field.number)));
        for field in &overlay.field {
            let full_name = join_name(name, &field.name);
            if let Some(existing_field) =
                members.find_or_add_member(&field.name, field.number).map(|position| &target.field[position])
            {
                let get_oneof_name =
                    |message: &Message, field| message.find_oneof(field).map(|oneof| oneof.name.clone());
                // Redeclaring a oneof member outside its oneof is not a conflict.
                let is_in_same_oneof = get_oneof_name(overlay, field)
                    .is_none_or(|oneof_name| get_oneof_name(target, existing_field) == Some(oneof_name));
                self.record_redeclaration(
                    full_name,
                    is_same_field(existing_field, field) && is_in_same_oneof,
                    format_field(existing_field),
                )?;
                continue;
            }
            let mut unavailable_ranges = target.reserved_range.iter().chain(&target.extension_range);
            let is_reserved = unavailable_ranges.any(|range| (range.start..range.end).contains(&field.number));
            self.record_addition(full_name, is_reserved || target.reserved_name.contains(&field.name))?;
            let converted_field = self.convert_field(target, overlay, field);
            target.field.push(converted_field);
        }
        order_oneofs(target);
        let existing_kinds = index_kinds(target.iter_children());
        let Message { nested_type: messages, enum_type: enums, extension: extensions, .. } = target;
        self.merge_scope(
            Scope { name, messages, enums, extensions, services: &mut Vec::new() },
            existing_kinds,
            overlay.iter_children(),
        )
    }

    /// Converts `field` to a member of `target`, in the oneof of the same name.
    fn convert_field(&self, target: &mut Message, overlay: &Message, field: &Field) -> Field {
        let mut field = field.clone();
        if self.syntax.is_editions() && field.proto3_optional.take().is_some() {
            field.oneof_index = None;
        }
        field.oneof_index = field.oneof_index.map(|position| {
            let oneof: &Oneof = &overlay.oneof_decl[position as usize];
            let existing_position = target.oneof_decl.iter().position(|candidate| candidate.name == oneof.name);
            existing_position.unwrap_or_else(|| push_returning_index(&mut target.oneof_decl, oneof.clone())) as i32
        });
        field
    }

    fn merge_enum(&mut self, name: &str, target: &mut Enum, overlay: &Enum) -> MergeResult {
        if self.is_placeholder_target && overlay.value.first().is_some_and(|value| value.number == 0) {
            target.value.retain(|value| !value.name.ends_with("_PLACEHOLDER"));
        }
        let allows_aliases = target.options.get_flag(tag::ALLOW_ALIAS) == Some(true);
        let mut members = MemberIndex::from_members(target.value.iter().map(|value| (&*value.name, value.number)));
        for value in &overlay.value {
            let full_name = join_name(name, &value.name);
            if allows_aliases {
                members.by_number.remove(&value.number);
            }
            if let Some(existing_value) =
                members.find_or_add_member(&value.name, value.number).map(|position| &target.value[position])
            {
                let is_same = (&existing_value.name, existing_value.number) == (&value.name, value.number);
                self.record_redeclaration(
                    full_name,
                    is_same,
                    format!("{} = {}", existing_value.name, existing_value.number),
                )?;
                continue;
            }
            let is_reserved = target.iter_reserved_numbers().any(|range| range.contains(&value.number));
            self.record_addition(full_name, is_reserved || target.reserved_name.contains(&value.name))?;
            target.value.push(value.clone());
        }
        if self.syntax == Syntax::Proto3 && target.value.first().is_none_or(|value| value.number != 0) {
            return Err(self
                .source
                .build_error(name, format!("the extraction has no enum {name}, and a new one must start with 0")));
        }
        Ok(())
    }

    fn merge_service(&mut self, name: &str, target: &mut Service, overlay: &Service) -> MergeResult {
        let mut members = MemberIndex::from_members(target.method.iter().map(|method| &*method.name).zip(0..));
        for method in &overlay.method {
            let full_name = join_name(name, &method.name);
            if let Some(existing_method) = members
                .find_or_add_member(&method.name, target.method.len() as i32)
                .map(|position| &target.method[position])
            {
                self.record_redeclaration(
                    full_name,
                    format_signature(existing_method) == format_signature(method),
                    format_signature(existing_method),
                )?;
            } else {
                self.record_addition(full_name, false)?;
                target.method.push(method.clone());
            }
        }
        Ok(())
    }
}

/// For each short name in a scope, its kind and its position among that kind.
type KindsByName = HashMap<String, (&'static str, usize)>;

fn index_kinds<'a>(items: impl Iterator<Item = Declaration<'a>>) -> KindsByName {
    let mut counts = HashMap::<_, usize>::default();
    let build_entry = |item: Declaration<'_>| {
        let count = counts.entry(item.get_keyword()).or_default();
        *count += 1;
        (item.name().to_owned(), (item.get_keyword(), *count - 1))
    };
    items.map(build_entry).collect()
}

/// Adds `item` without its members, and returns its position.
fn add_empty_declaration(
    item: Declaration<'_>,
    messages: &mut Vec<Message>,
    enums: &mut Vec<Enum>,
    extensions: &mut Vec<Field>,
    services: &mut Vec<Service>,
) -> usize {
    match item {
        Declaration::Message(message) => {
            let (field, nested_type, enum_type, extension, oneof_decl) = Default::default();
            push_returning_index(
                messages,
                Message { field, nested_type, enum_type, extension, oneof_decl, ..message.clone() },
            )
        }
        Declaration::Enum(enumeration) => {
            push_returning_index(enums, Enum { value: Vec::new(), ..enumeration.clone() })
        }
        Declaration::Service(service) => {
            push_returning_index(services, Service { method: Vec::new(), ..service.clone() })
        }
        Declaration::Extension(field) => push_returning_index(extensions, field.clone()),
    }
}

fn push_returning_index<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

/// The positions of a type's members.
#[derive(Default)]
struct MemberIndex {
    by_name: HashMap<String, usize>,
    by_number: HashMap<i32, usize>,
}

impl MemberIndex {
    fn from_members<'a>(members: impl Iterator<Item = (&'a str, i32)>) -> Self {
        let mut member_index = Self::default();
        members.for_each(|(name, number)| member_index.add_member(name, number));
        member_index
    }

    fn add_member(&mut self, name: &str, number: i32) {
        self.by_number.insert(number, self.by_name.len());
        self.by_name.insert(name.to_owned(), self.by_name.len());
    }

    /// Returns the position of the member with `name` or `number`. On `None`, the caller must append the member.
    fn find_or_add_member(&mut self, name: &str, number: i32) -> Option<usize> {
        let existing_position = self.by_name.get(name).or_else(|| self.by_number.get(&number)).copied();
        if existing_position.is_none() {
            self.add_member(name, number);
        }
        existing_position
    }
}

/// Compilers require contiguous oneof members, and synthetic proto3 `optional` oneofs after the declared ones.
fn order_oneofs(message: &mut Message) {
    let mut first_positions = HashMap::default();
    let mut fields: Vec<_> = std::mem::take(&mut message.field).into_iter().enumerate().collect();
    for (position, field) in &mut fields {
        *position = field.oneof_index.map_or(*position, |oneof| *first_positions.entry(oneof).or_insert(*position));
    }
    fields.sort_by_key(|(position, _)| *position);
    message.field = fields.into_iter().map(|(_, field)| field).collect();

    let original_oneofs = std::mem::take(&mut message.oneof_decl);
    let mut new_positions = HashMap::default();
    for is_synthetic in [false, true] {
        for field in message.field.iter_mut().filter(|field| (field.proto3_optional == Some(true)) == is_synthetic) {
            let relocate_oneof = |position: i32| {
                *new_positions.entry(position).or_insert_with(|| {
                    push_returning_index(&mut message.oneof_decl, original_oneofs[position as usize].clone()) as i32
                })
            };
            field.oneof_index = field.oneof_index.map(relocate_oneof);
        }
    }
}

fn is_same_field(left: &Field, right: &Field) -> bool {
    format_field(left) == format_field(right) && left.extendee == right.extendee
}

fn format_field(field: &Field) -> String {
    let type_name = if field.type_name.is_some() { field.type_name() } else { field.field_type().keyword() };
    format!("{}{type_name} {} = {}", if field.is_repeated() { "repeated " } else { "" }, field.name, field.number)
}

fn format_signature(method: &Method) -> String {
    let format_type = |is_streaming: Option<bool>, name: &str| {
        format!("{}{}", if is_streaming == Some(true) { "stream " } else { "" }, &name[1..])
    };
    let (input, output) = (
        format_type(method.client_streaming, &method.input_type),
        format_type(method.server_streaming, &method.output_type),
    );
    format!("rpc {}({input}) returns ({output})", method.name)
}
