//! The syntax, package, imports and options of a file.

use super::literals;
use super::printer::Printer;
use crate::model::source_info::path_step;
use crate::model::{OptionTarget, Syntax, format_edition};

impl Printer<'_> {
    pub(super) fn print_header(&mut self) {
        let has_edition_comment = self.comments.get_location(&[path_step::EDITION]).is_some();
        self.with_path_steps(&[if has_edition_comment { path_step::EDITION } else { path_step::SYNTAX }], |printer| {
            printer.print_statement(|printer| match printer.syntax {
                Syntax::Editions(edition) => printer.write_parts(&["edition = \"", &format_edition(edition), "\""]),
                syntax => printer.write_parts(&["syntax = \"", syntax.name(), "\""]),
            });
        });
        self.request_blank_line();
        if !self.file.package().is_empty() {
            self.with_path_steps(&[path_step::PACKAGE], |printer| {
                printer.print_statement(|printer| printer.write_parts(&["package ", printer.file.package()]))
            });
        }
        self.request_blank_line();
        self.print_imports();
        self.request_blank_line();
        self.print_option_statements(OptionTarget::File, &self.file.options);
    }

    fn print_imports(&mut self) {
        let file = self.file;
        let mut modifiers = vec![""; file.dependency.len()];
        for (positions, modifier) in [(&file.public_dependency, "public "), (&file.weak_dependency, "weak ")] {
            positions.iter().for_each(|&position| {
                modifiers.get_mut(position as usize).into_iter().for_each(|slot| *slot = modifier)
            });
        }
        let print_import = |printer: &mut Self, modifier: &str, name: &str| {
            printer.print_statement(|printer| {
                printer.write_parts(&["import ", modifier]);
                literals::write_string(name.as_bytes(), &mut printer.output);
            });
        };
        self.print_each(path_step::IMPORT, file.dependency.iter().zip(modifiers), |printer, (name, modifier)| {
            print_import(printer, modifier, name)
        });
        self.print_each(path_step::OPTION_IMPORT, &file.option_dependency, |printer, name| {
            print_import(printer, "option ", name)
        });
    }
}
