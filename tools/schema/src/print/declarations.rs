//! Messages, enums and services.

use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::fields::InlinedMessages;
use super::literals;
use super::options::iter_separators;
use super::printer::Printer;
use crate::model::source_info::path_step;
use crate::model::{Enum, Message, Method, OptionTarget, Range, Service, VISIBILITY_EXPORT, VISIBILITY_LOCAL};

fn format_visibility(visibility: Option<i32>) -> &'static str {
    match visibility {
        Some(VISIBILITY_LOCAL) => "local ",
        Some(VISIBILITY_EXPORT) => "export ",
        _ => "",
    }
}

impl<'a> Printer<'a> {
    pub(super) fn print_declarations(&mut self) {
        let file = self.file;
        let inlined_messages =
            self.find_inlined_messages(path_step::MESSAGE, &file.message_type, file.extension.iter());
        self.print_each(path_step::SERVICE, &file.service, Self::print_service);
        self.print_messages(path_step::MESSAGE, &file.message_type, &inlined_messages);
        self.print_each(path_step::ENUM, &file.enum_type, Self::print_enum);
        self.print_extensions(path_step::EXTENSION, &file.extension, &inlined_messages);
    }

    fn print_messages(&mut self, step: i32, messages: &'a [Message], inlined_messages: &InlinedMessages<'a>) {
        self.print_each(step, messages, |printer, message| {
            if !inlined_messages.contains_message(message) {
                printer.print_message(message);
            }
        });
    }

    fn print_message(&mut self, message: &'a Message) {
        self.request_blank_line();
        self.print_block(
            |printer| printer.write_parts(&[format_visibility(message.visibility), "message ", &message.name]),
            |printer| printer.print_message_body(message),
        );
        self.request_blank_line();
    }

    pub(super) fn print_message_body(&mut self, message: &'a Message) {
        // Names in a message's own options are looked up from outside it.
        self.print_option_statements(OptionTarget::Message, &message.options);
        self.with_scope(&message.name, |printer| {
            let inlined_messages = printer.find_inlined_messages(
                path_step::NESTED_MESSAGE,
                &message.nested_type,
                message.field.iter().chain(&message.extension),
            );
            printer.print_messages(path_step::NESTED_MESSAGE, &message.nested_type, &inlined_messages);
            printer.print_each(path_step::NESTED_ENUM, &message.enum_type, Self::print_enum);
            printer.print_fields(message, &inlined_messages);
            printer.print_extensions(path_step::NESTED_EXTENSION, &message.extension, &inlined_messages);
            printer.request_blank_line();
            let max_number = if message.is_message_set() { i32::MAX - 1 } else { wire::MAX_FIELD_NUMBER as i32 };
            message.extension_range.iter().for_each(|range| printer.print_extension_range(range, max_number));
            printer.print_reserved_numbers(
                path_step::RESERVED_RANGE,
                message.iter_reserved_numbers().collect(),
                max_number,
            );
            printer.print_reserved_names(path_step::RESERVED_NAME, &message.reserved_name);
        });
    }

    fn print_extension_range(&mut self, range: &'a Range, max_number: i32) {
        self.with_path_steps(&[path_step::EXTENSION_RANGE], |printer| {
            let settings = printer.read_bracket_options(OptionTarget::ExtensionRange, &range.options);
            printer.print_statement(|printer| {
                printer.output.push_str("extensions ");
                // protox takes options only after the long form.
                printer.print_range(range.start..=range.end.saturating_sub(1), max_number, !settings.is_empty());
                printer.print_bracket_options(&settings);
            });
        });
    }

    fn print_range(&mut self, range: RangeInclusive<i32>, max_number: i32, is_long_form: bool) {
        self.write_number(*range.start());
        if is_long_form || range.start() != range.end() {
            self.output.push_str(" to ");
            if *range.end() == max_number { self.output.push_str("max") } else { self.write_number(*range.end()) }
        }
    }

    fn print_reserved_numbers(&mut self, step: i32, ranges: Vec<RangeInclusive<i32>>, max_number: i32) {
        self.print_reserved(step, ranges, |printer, range| printer.print_range(range, max_number, false));
    }

    fn print_reserved_names(&mut self, step: i32, names: &[String]) {
        self.print_reserved(step, names.iter().collect(), |printer, name| {
            if printer.syntax.is_editions() && crate::model::is_identifier(name) {
                printer.output.push_str(name);
            } else {
                literals::write_string(name.as_bytes(), &mut printer.output);
            }
        });
    }

    fn print_reserved<T>(&mut self, step: i32, items: Vec<T>, print: impl Fn(&mut Self, T)) {
        if items.is_empty() {
            return;
        }
        self.with_path_steps(&[step], |printer| {
            printer.print_statement(|printer| {
                for (item, separator) in items.into_iter().zip(iter_separators("reserved ", ", ")) {
                    printer.output.push_str(separator);
                    print(printer, item);
                }
            });
        });
    }

    fn print_enum(&mut self, enumeration: &'a Enum) {
        let print_body = |printer: &mut Self| {
            printer.print_option_statements(OptionTarget::Enum, &enumeration.options);
            printer.print_each(path_step::MEMBER, &enumeration.value, |printer, value| {
                let settings = printer.read_bracket_options(OptionTarget::EnumValue, &value.options);
                printer.print_statement(|printer| {
                    printer.write_parts(&[&value.name, " = "]);
                    printer.write_number(value.number);
                    printer.print_bracket_options(&settings);
                });
            });
            printer.request_blank_line();
            printer.print_reserved_numbers(
                path_step::ENUM_RESERVED_RANGE,
                enumeration.iter_reserved_numbers().collect(),
                i32::MAX,
            );
            printer.print_reserved_names(path_step::ENUM_RESERVED_NAME, &enumeration.reserved_name);
        };
        self.request_blank_line();
        self.print_block(
            |printer| printer.write_parts(&[format_visibility(enumeration.visibility), "enum ", &enumeration.name]),
            print_body,
        );
        self.request_blank_line();
    }

    fn print_service(&mut self, service: &'a Service) {
        let method_names: HashSet<_> = service.method.iter().map(|method| method.name.as_str()).collect();
        let print_body = |printer: &mut Self| {
            printer.print_option_statements(OptionTarget::Service, &service.options);
            printer.print_each(path_step::MEMBER, &service.method, |printer, method| {
                printer.print_method(method, &method_names)
            });
        };
        self.request_blank_line();
        self.print_block(|printer| printer.write_parts(&["service ", &service.name]), print_body);
        self.request_blank_line();
    }

    /// `method_names` are the service's methods, which shadow types of the same name.
    fn print_method(&mut self, method: &'a Method, method_names: &HashSet<&str>) {
        let print_head = |printer: &mut Self| {
            printer.write_parts(&["rpc ", &method.name]);
            let signature_types = [
                ("(", method.client_streaming, &method.input_type),
                (" returns (", method.server_streaming, &method.output_type),
            ];
            for (prefix, is_streaming, name) in signature_types {
                printer.write_parts(&[prefix, if is_streaming == Some(true) { "stream " } else { "" }]);
                printer.print_shortest_name(name.trim_start_matches('.'), |candidate| method_names.contains(candidate));
                printer.output.push(')');
            }
        };
        if method.options.is_empty() {
            self.print_statement(print_head);
        } else {
            self.print_block(print_head, |printer| {
                printer.print_option_statements(OptionTarget::Method, &method.options)
            });
        }
    }
}
