//! Options, as statements and in brackets.

use super::literals;
use super::printer::Printer;
use crate::model::{EncodedOptions, Field, OptionTarget, Syntax, get_short_name, tag};
use crate::option_values::{OptionEntry, OptionValue};

/// Options that would make a line longer than this are printed one per line.
const MAX_LINE_WIDTH: usize = 120;

/// One item between a field's brackets.
pub(super) enum BracketOption<'a> {
    /// `default` or `json_name`, which look like options but are not.
    Text(String),
    Option(OptionAssignment<'a>),
}

/// `a.(b).c = value`
pub(super) struct OptionAssignment<'a> {
    path: Vec<(&'a Field, Option<&'a str>)>,
    value: OptionValue<'a>,
}

impl<'a> Printer<'a> {
    pub(super) fn print_option_statements(&mut self, target: OptionTarget, options: &'a EncodedOptions) {
        for assignment in self.read_assignments(target, options) {
            if target == OptionTarget::Message && assignment.path[0].0.number == tag::MAP_ENTRY as i32 {
                continue;
            }
            let numbers = assignment.path.iter().map(|(field, _)| field.number);
            let steps: Vec<_> = [target.get_path_step()].into_iter().chain(numbers).collect();
            self.with_path_steps(&steps, |printer| {
                printer.print_statement(|printer| {
                    printer.output.push_str("option ");
                    printer.print_assignment(&assignment);
                });
            });
        }
        self.request_blank_line();
    }

    /// Reads options for [`Self::print_bracket_options`]. Call it before the declaration: it prints undeclared options.
    pub(super) fn read_bracket_options(
        &mut self,
        target: OptionTarget,
        options: &'a EncodedOptions,
    ) -> Vec<BracketOption<'a>> {
        if !options.is_empty() {
            self.print_leading_comments();
        }
        self.read_assignments(target, options).into_iter().map(BracketOption::Option).collect()
    }

    pub(super) fn print_bracket_options(&mut self, settings: &[BracketOption<'a>]) {
        if settings.is_empty() {
            return;
        }
        let start = self.output.len();
        for (setting, separator) in settings.iter().zip(iter_separators(" [", ", ")) {
            self.output.push_str(separator);
            self.print_bracket_option(setting);
        }
        let line_start = self.output[..start].rfind('\n').map_or(0, |end| end + 1);
        if settings.len() > 1
            && (self.output.len() - line_start > MAX_LINE_WIDTH || self.output[start..].contains('\n'))
        {
            self.output.truncate(start);
            self.depth += 1;
            for (setting, separator) in settings.iter().zip(iter_separators(" [\n", ",\n")) {
                self.output.push_str(separator);
                self.begin_line();
                self.print_bracket_option(setting);
            }
            self.depth -= 1;
            self.output.push('\n');
            self.begin_line();
        }
        self.output.push(']');
    }

    fn print_bracket_option(&mut self, setting: &BracketOption<'a>) {
        match setting {
            BracketOption::Text(text) => self.output.push_str(text),
            BracketOption::Option(assignment) => self.print_assignment(assignment),
        }
    }

    /// Returns the options that source can express. Undeclared options are printed immediately, as comments.
    fn read_assignments(&mut self, target: OptionTarget, options: &'a EncodedOptions) -> Vec<OptionAssignment<'a>> {
        let mut assignments = Vec::new();
        for entry in self.option_reader.read_options(target, options) {
            match entry {
                OptionEntry::Undeclared(field) => self.print_undeclared("option", field),
                OptionEntry::Declared { field, extension, value } => {
                    let path = vec![(field, extension.map(|extension| extension.name.as_str()))];
                    self.expand_assignment(
                        OptionAssignment { path, value },
                        field.number as u32 == target.get_features_number(),
                        &mut assignments,
                    );
                }
            }
        }
        assignments
    }

    /// Prefers `a.b = 1` to `a = {b: 1}`: for features always, and otherwise when there is a single value.
    fn expand_assignment(
        &self,
        assignment: OptionAssignment<'a>,
        is_feature: bool,
        output: &mut Vec<OptionAssignment<'a>>,
    ) {
        let is_singular =
            |entry: &OptionEntry<'_>| matches!(entry, OptionEntry::Declared { field, .. } if !field.is_repeated());
        let OptionAssignment { path, value } = assignment;
        match value {
            OptionValue::Message(entries)
                if path.iter().all(|(field, _)| !field.is_repeated())
                    && (entries.len() == 1 || is_feature && !entries.is_empty())
                    && entries.iter().all(is_singular) =>
            {
                for entry in entries {
                    if let OptionEntry::Declared { field, extension, value } = entry {
                        let path = [&path[..], &[(field, extension.map(|extension| extension.name.as_str()))]].concat();
                        self.expand_assignment(OptionAssignment { path, value }, is_feature, output);
                    }
                }
            }
            value => output.push(OptionAssignment { path, value }),
        }
    }

    fn print_assignment(&mut self, assignment: &OptionAssignment<'a>) {
        for (&(field, extension), separator) in assignment.path.iter().zip(iter_separators("", ".")) {
            self.output.push_str(separator);
            if let Some(name) = extension {
                self.output.push('(');
                self.print_full_name(name);
                self.output.push(')');
            } else {
                self.output.push_str(&field.name);
            }
        }
        self.output.push_str(" = ");
        if let Some((field, _)) = assignment.path.last() {
            self.print_option_value(field, &assignment.value);
        }
    }

    fn print_option_value(&mut self, field: &Field, value: &OptionValue<'a>) {
        match value {
            OptionValue::Scalar(scalar) => literals::write_scalar(field.field_type(), *scalar, &mut self.output),
            OptionValue::Enum(name) => self.output.push_str(name),
            OptionValue::Message(entries) if entries.is_empty() => self.output.push_str("{}"),
            OptionValue::Message(entries) => {
                self.output.push_str("{\n");
                self.depth += 1;
                entries.iter().for_each(|entry| self.print_option_entry(entry));
                self.depth -= 1;
                self.begin_line();
                self.output.push('}');
            }
        }
    }

    /// One line of a message value, in text format.
    fn print_option_entry(&mut self, entry: &OptionEntry<'a>) {
        match entry {
            OptionEntry::Undeclared(field) => self.print_undeclared("field", *field),
            OptionEntry::Declared { field, extension, value } => {
                self.begin_line();
                match extension {
                    Some(extension) => self.write_parts(&["[", &extension.name, "]: "]),
                    None if self.is_proto2_group(field) => self.write_parts(&[get_short_name(field.type_name()), ": "]),
                    None => self.write_parts(&[&field.name, ": "]),
                }
                self.print_option_value(field, value);
                self.output.push('\n');
            }
        }
    }

    fn is_proto2_group(&self, field: &Field) -> bool {
        field.field_type() == crate::model::Type::Group
            && self
                .index
                .get_symbol(field.type_name())
                .is_some_and(|symbol| self.index.files()[symbol.file_index].syntax() == Syntax::Proto2)
    }

    fn print_undeclared(&mut self, description: &str, field: wire::Field<'_>) {
        self.begin_line();
        self.write_parts(&["// undeclared ", description, " ", itoa::Buffer::new().format(field.number), " = "]);
        literals::write_undeclared(field.value, &mut self.output);
        self.output.push('\n');
    }
}

pub(super) fn iter_separators(
    first_separator: &'static str,
    next_separator: &'static str,
) -> impl Iterator<Item = &'static str> {
    std::iter::once(first_separator).chain(std::iter::repeat(next_separator))
}
