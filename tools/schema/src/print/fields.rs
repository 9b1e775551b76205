//! Prints fields: plain fields, maps, groups, oneof members and extensions.

use foldhash::{HashMap, HashSet};

use super::literals;
use super::options::BracketOption;
use super::printer::Printer;
use crate::model::source_info::path_step;
use crate::model::{Field, Label, Message, OptionTarget, Syntax, Type, get_parent_scope, get_short_name};

/// The messages of one scope that source declares through a field: map entries and groups.
#[derive(Default)]
pub(super) struct InlinedMessages<'a> {
    /// By short name, each with its source path.
    messages: HashMap<&'a str, (&'a Message, Vec<i32>)>,
    /// The fields that declare them.
    declaring_fields: HashSet<*const Field>,
}

impl<'a> InlinedMessages<'a> {
    pub fn contains_message(&self, message: &Message) -> bool {
        self.messages.contains_key(&*message.name)
    }

    fn find_declared_message(&self, field: &Field) -> Option<&(&'a Message, Vec<i32>)> {
        self.declaring_fields
            .contains(&std::ptr::from_ref(field))
            .then(|| self.messages.get(get_short_name(field.type_name())))?
    }
}

impl<'a> Printer<'a> {
    /// Finds which of the current scope's `messages`, listed under `step`, its `fields` declare.
    pub(super) fn find_inlined_messages(
        &self,
        step: i32,
        messages: &'a [Message],
        fields: impl Iterator<Item = &'a Field>,
    ) -> InlinedMessages<'a> {
        let mut inlined_messages = InlinedMessages::default();
        let mut messages_by_name: Option<HashMap<&str, (&Message, i32)>> = None;
        for field in
            fields.filter(|field| field.field_type().is_message() && get_parent_scope(field.type_name()) == self.scope)
        {
            let messages_by_name = messages_by_name
                .get_or_insert_with(|| messages.iter().zip(0..).map(|entry| (&*entry.0.name, entry)).collect());
            let Some(&(message, position)) = messages_by_name.get(get_short_name(field.type_name())) else { continue };
            let is_map = field.is_repeated() && message.is_map_entry() && message.field.len() == 2;
            let is_group = field.field_type() == Type::Group && self.syntax == Syntax::Proto2;
            if (is_map || is_group) && !inlined_messages.contains_message(message) {
                inlined_messages
                    .messages
                    .insert(&message.name, (message, [&self.path[..], &[step, position]].concat()));
                inlined_messages.declaring_fields.insert(field);
            }
        }
        inlined_messages
    }

    pub(super) fn print_fields(&mut self, message: &'a Message, inlined_messages: &InlinedMessages<'a>) {
        let indexed_fields: Vec<_> = message.field.iter().zip(0..).collect();
        for run in indexed_fields.chunk_by(|(left, _), (right, _)| left.oneof_index == right.oneof_index) {
            let print_members = |printer: &mut Self, is_in_oneof| {
                run.iter().for_each(|&(field, position)| {
                    printer.with_path_steps(&[path_step::MEMBER, position], |printer| {
                        printer.print_field(field, is_in_oneof, inlined_messages)
                    })
                });
            };
            let first_field = run[0].0;
            let (Some(oneof), Some(position)) = (message.find_oneof(first_field), first_field.oneof_index) else {
                print_members(self, false);
                continue;
            };
            let outer_path = self.path.clone();
            self.request_blank_line();
            self.with_path_steps(&[path_step::ONEOF, position], |printer| {
                printer.print_block(
                    |printer| printer.write_parts(&["oneof ", &oneof.name]),
                    |printer| {
                        printer.print_option_statements(OptionTarget::Oneof, &oneof.options);
                        printer.with_path(outer_path, |printer| print_members(printer, true));
                    },
                );
            });
            self.request_blank_line();
        }
    }

    pub(super) fn print_extensions(&mut self, step: i32, fields: &'a [Field], inlined_messages: &InlinedMessages<'a>) {
        let indexed_fields: Vec<_> = fields.iter().zip(0..).collect();
        for run in indexed_fields.chunk_by(|(left, _), (right, _)| left.extendee == right.extendee) {
            self.request_blank_line();
            self.with_path_steps(&[step], |printer| {
                printer.print_block(
                    |printer| {
                        printer.output.push_str("extend ");
                        printer.print_extendee(run[0].0.extendee());
                    },
                    |printer| {
                        run.iter().for_each(|&(field, position)| {
                            printer.with_path_steps(&[position], |printer| {
                                printer.print_field(field, false, inlined_messages)
                            })
                        })
                    },
                );
            });
        }
    }

    fn print_extendee(&mut self, name: &str) {
        // Unlike in a field's type, an unqualified name here can be shadowed by a field or an enum value.
        let is_nested = self.scope.len() > self.file.package().len();
        self.print_shortest_name(name, |candidate| is_nested && !candidate.contains('.'));
    }

    /// Runs `print` with the source path replaced by `path`.
    fn with_path(&mut self, path: Vec<i32>, print: impl FnOnce(&mut Self)) {
        let outer_path = std::mem::replace(&mut self.path, path);
        print(self);
        self.path = outer_path;
    }

    fn print_field(&mut self, field: &'a Field, is_in_oneof: bool, inlined_messages: &InlinedMessages<'a>) {
        let settings = self.read_field_options(field);
        let label = if is_in_oneof { "" } else { self.get_label(field) };
        let print_name_and_number = |printer: &mut Self, name: &str| {
            printer.write_parts(&[" ", name, " = "]);
            printer.write_number(field.number);
            printer.print_bracket_options(&settings);
        };
        match inlined_messages.find_declared_message(field) {
            Some((group, path)) if field.field_type() == Type::Group => self.with_path(path.clone(), |printer| {
                let print_head = |printer: &mut Self| {
                    printer.write_parts(&[label, "group"]);
                    print_name_and_number(printer, &group.name);
                };
                printer.print_block(print_head, |printer| printer.print_message_body(group));
            }),
            Some((entry, _)) => self.print_statement(|printer| {
                printer.print_map_type(entry);
                print_name_and_number(printer, &field.name);
            }),
            None => self.print_statement(|printer| {
                printer.output.push_str(label);
                printer.print_field_type(field);
                print_name_and_number(printer, &field.name);
            }),
        }
    }

    fn get_label(&self, field: &Field) -> &'static str {
        match (field.label, self.syntax) {
            (Label::Repeated, _) => "repeated ",
            (Label::Required, Syntax::Proto2) => "required ",
            (_, Syntax::Proto2) => "optional ",
            (_, Syntax::Proto3) if field.proto3_optional == Some(true) => "optional ",
            _ => "",
        }
    }

    fn print_field_type(&mut self, field: &Field) {
        match field.type_name() {
            "" => self.output.push_str(field.field_type().keyword()),
            name => self.print_type_name(name),
        }
    }

    fn print_map_type(&mut self, entry: &Message) {
        for (part, separator) in entry.field.iter().zip(["map<", ", "]) {
            self.output.push_str(separator);
            self.print_field_type(part);
        }
        self.output.push('>');
    }

    fn read_field_options(&mut self, field: &'a Field) -> Vec<BracketOption<'a>> {
        let mut settings = Vec::new();
        if let Some(value) = &field.default_value {
            let mut text = "default = ".to_owned();
            literals::write_default_value(field.field_type(), value, &mut text);
            settings.push(BracketOption::Text(text));
        }
        if let Some(name) = field.get_custom_json_name().filter(|_| field.extendee.is_none()) {
            let mut text = "json_name = ".to_owned();
            literals::write_string(name.as_bytes(), &mut text);
            settings.push(BracketOption::Text(text));
        }
        settings.extend(self.read_bracket_options(OptionTarget::Field, &field.options));
        settings
    }
}
