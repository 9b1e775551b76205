//! Rewrites the groups of a lowered file so that `.proto` source can declare them.
//!
//! Editions can delimit a field of any message type, but a proto2 `group` declares its own type. Such a field gets
//! a copy of its type's fields.

use foldhash::HashSet;

use crate::SymbolIndex;
use crate::model::{Declaration, Field, FileProto, Message, Type, get_parent_scope, get_short_name, join_name};

/// The nesting limit for copies, which keeps the output within protoc's limit on nested messages.
const MAX_DEPTH: usize = 8;

/// The limit on copied fields in total. Mutually delimited types would otherwise grow exponentially.
const MAX_COPIED_FIELD_COUNT: usize = 200_000;

/// Rewrites the lowered `files` that have groups, and appends each change to `warnings`.
pub(crate) fn inline_groups(files: &mut [FileProto], warnings: &mut Vec<String>) {
    let has_groups = |file: &FileProto| {
        file.list_declarations()
            .into_iter()
            .flat_map(Declaration::fields)
            .any(|field| field.field_type() == Type::Group)
    };
    let pending_indexes: Vec<_> = (0..files.len()).filter(|&file_index| has_groups(&files[file_index])).collect();
    if pending_indexes.is_empty() {
        return;
    }
    let index = SymbolIndex::new(&*files);
    let mut inliner =
        GroupInliner { index: &index, warnings, copy_stack: Vec::new(), remaining_field_count: MAX_COPIED_FIELD_COUNT };
    let rewritten_files: Vec<_> =
        pending_indexes.into_iter().map(|file_index| (file_index, inliner.inline_file(&files[file_index]))).collect();
    rewritten_files.into_iter().for_each(|(file_index, file)| files[file_index] = file);
}

struct Scope {
    name: String,
    used_names: HashSet<String>,
    /// The messages in this scope that are not yet assigned to a group field.
    unassigned_messages: HashSet<String>,
    added_messages: Vec<Message>,
}

impl Scope {
    fn new<'a>(name: &str, used_names: impl Iterator<Item = &'a str>, messages: &[Message]) -> Self {
        let unassigned_messages = messages.iter().map(|message| message.name.clone()).collect();
        Self {
            name: name.to_owned(),
            used_names: used_names.map(str::to_owned).collect(),
            unassigned_messages,
            added_messages: Vec::new(),
        }
    }
}

struct GroupInliner<'a> {
    index: &'a SymbolIndex<'a>,
    warnings: &'a mut Vec<String>,
    /// The types that are being copied, outermost first.
    copy_stack: Vec<String>,
    remaining_field_count: usize,
}

impl GroupInliner<'_> {
    fn inline_file(&mut self, file: &FileProto) -> FileProto {
        let mut copy = file.clone();
        copy.edit_preserving_comments(|copy| {
            copy.message_type.iter_mut().for_each(|message| self.inline_message(file.package(), message));
            let mut scope =
                Scope::new(file.package(), file.iter_top_level().map(Declaration::name), &file.message_type);
            self.inline_fields(&mut scope, &mut copy.extension);
            copy.message_type.append(&mut scope.added_messages);
        });
        copy
    }

    fn inline_message(&mut self, outer_scope: &str, message: &mut Message) {
        let name = join_name(outer_scope, &message.name);
        message.nested_type.iter_mut().for_each(|nested_type| self.inline_message(&name, nested_type));
        let members = message
            .field
            .iter()
            .map(|member| &*member.name)
            .chain(message.oneof_decl.iter().map(|member| &*member.name));
        let values = message.enum_type.iter().flat_map(|enumeration| &enumeration.value).map(|value| &*value.name);
        let used_names = message.iter_children().map(Declaration::name).chain(members).chain(values);
        let mut scope = Scope::new(&name, used_names, &message.nested_type);
        self.inline_fields(&mut scope, &mut message.field);
        self.inline_fields(&mut scope, &mut message.extension);
        message.nested_type.append(&mut scope.added_messages);
    }

    fn inline_fields(&mut self, scope: &mut Scope, fields: &mut Vec<Field>) {
        fields.retain_mut(|field| field.field_type() != Type::Group || self.inline_group(scope, field));
    }

    /// Returns `false` if `field` must be removed.
    fn inline_group(&mut self, scope: &mut Scope, field: &mut Field) -> bool {
        let (name, type_name) = (join_name(&scope.name, &field.name), field.type_name().to_owned());
        let is_declared_in_scope = get_parent_scope(&type_name) == scope.name && field.has_group_style_name();
        if is_declared_in_scope && scope.unassigned_messages.remove(get_short_name(&type_name)) {
            return true;
        }
        let can_copy = !self.copy_stack.contains(&type_name) && self.copy_stack.len() < MAX_DEPTH;
        let Some(original) = self
            .index
            .find_message(&type_name)
            .filter(|message| can_copy && message.field.len() < self.remaining_field_count)
        else {
            self.warnings.push(format!(
                "{name} is omitted and decodes as an unknown field: its group is recursive or exceeds the copy limit"
            ));
            return false;
        };
        self.remaining_field_count -= original.field.len() + 1;
        if self.copy_stack.is_empty() {
            self.warnings
                .push(format!("{name} is delimited, so it is a group with a copy of the fields of {type_name}"));
        }
        let group_name = self.allocate_group_name(scope, &field.name);
        let mut group = self.copy_message(original, &scope.name, &group_name);
        self.copy_stack.push(type_name);
        self.inline_message(&scope.name, &mut group);
        self.copy_stack.pop();
        field.json_name = field.extendee.is_none().then(|| field.get_json_name().into_owned());
        field.name = group_name.to_ascii_lowercase();
        field.type_name = Some(format!(".{}", join_name(&scope.name, &group_name)));
        scope.added_messages.push(group);
        true
    }

    /// A group's name starts with a capital, and in lower case it is the name of its field.
    fn allocate_group_name(&self, scope: &mut Scope, field: &str) -> String {
        let mut name = if field.starts_with(char::is_alphabetic) { field.to_owned() } else { format!("G{field}") };
        name[..1].make_ascii_uppercase();
        let is_used = |name: &str| {
            name != field
                && (scope.used_names.contains(name) || self.index.get_symbol(&join_name(&scope.name, name)).is_some())
        };
        while is_used(&name) || is_used(&name.to_ascii_lowercase()) {
            name.push_str("_group");
        }
        scope.used_names.extend([name.clone(), name.to_ascii_lowercase()]);
        name
    }

    /// Copies the fields of `original` into a message called `name`. Of its nested types, only map entries are copied.
    fn copy_message(&self, original: &Message, scope: &str, name: &str) -> Message {
        let mut copy = Message {
            name: name.to_owned(),
            field: original.field.clone(),
            oneof_decl: original.oneof_decl.clone(),
            ..Message::default()
        };
        for field in &mut copy.field {
            if let Some(entry) = self.index.find_message(field.type_name()).filter(|message| message.is_map_entry()) {
                field.type_name = Some(format!(".{}.{}", join_name(scope, name), entry.name));
                copy.nested_type.push(entry.clone());
            }
        }
        copy
    }
}
