//! The printer's state, and the layout of lines, blocks and comments.

use super::comments::{Comments, split_comment_lines};
use crate::SymbolIndex;
use crate::model::{FileProto, Syntax};
use crate::option_values::OptionReader;

pub(super) struct Printer<'a> {
    pub index: &'a SymbolIndex<'a>,
    pub file: &'a FileProto,
    pub syntax: Syntax,
    pub option_reader: OptionReader<'a>,
    pub comments: Comments,
    pub output: String,
    pub depth: usize,
    /// The full name of the package, message or service being printed.
    pub scope: String,
    /// The source path of the element being printed.
    pub path: Vec<i32>,
    /// Whether to write a blank line before the next line.
    needs_blank_line: bool,
    /// Whether nothing was written since the file or the innermost block began.
    is_at_block_start: bool,
}

impl<'a> Printer<'a> {
    pub fn new(index: &'a SymbolIndex<'a>, file: &'a FileProto) -> Self {
        Self {
            index,
            file,
            syntax: file.syntax(),
            option_reader: OptionReader::new(index, file),
            comments: Comments::from_file(file),
            output: String::new(),
            depth: 0,
            scope: file.package().to_owned(),
            path: Vec::new(),
            needs_blank_line: false,
            is_at_block_start: true,
        }
    }

    /// Prints with `steps` added to the source path.
    pub fn with_path_steps(&mut self, steps: &[i32], print: impl FnOnce(&mut Self)) {
        self.path.extend_from_slice(steps);
        print(self);
        self.path.truncate(self.path.len() - steps.len());
    }

    pub fn print_each<T>(&mut self, step: i32, list: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (item, position) in list.into_iter().zip(0..) {
            self.with_path_steps(&[step, position], |printer| print(printer, item));
        }
    }

    /// Prints with `name` added to the scope.
    pub fn with_scope(&mut self, name: &str, print: impl FnOnce(&mut Self)) {
        let outer_length = self.scope.len();
        self.scope.extend([if outer_length == 0 { "" } else { "." }, name]);
        print(self);
        self.scope.truncate(outer_length);
    }

    pub fn request_blank_line(&mut self) {
        self.needs_blank_line = true;
    }

    pub fn begin_line(&mut self) {
        if self.needs_blank_line && !self.is_at_block_start {
            self.output.push('\n');
        }
        (self.needs_blank_line, self.is_at_block_start) = (false, false);
        (0..self.depth).for_each(|_| self.output.push_str("  "));
    }

    pub fn write_parts(&mut self, parts: &[&str]) {
        parts.iter().for_each(|part| self.output.push_str(part));
    }

    pub fn write_number(&mut self, number: i32) {
        self.output.push_str(itoa::Buffer::new().format(number));
    }

    /// Prints one statement and its semicolon on a line, with the comments of the current path.
    pub fn print_statement(&mut self, print_text: impl FnOnce(&mut Self)) {
        self.print_leading_comments();
        self.begin_line();
        print_text(self);
        self.output.push(';');
        self.end_line_with_comment();
    }

    /// Prints `<head> { <body> }`, with the comments of the current path.
    pub fn print_block(&mut self, print_head: impl FnOnce(&mut Self), print_body: impl FnOnce(&mut Self)) {
        self.print_leading_comments();
        self.begin_line();
        print_head(self);
        self.output.push_str(" {");
        let body_start = self.output.len();
        self.depth += 1;
        self.is_at_block_start = true;
        self.end_line_with_comment();
        print_body(self);
        self.depth -= 1;
        (self.needs_blank_line, self.is_at_block_start) = (false, false);
        if self.output.len() == body_start + 1 {
            self.output.pop();
        } else {
            self.begin_line();
        }
        self.output.push_str("}\n");
    }

    /// Prints comments so that a compiler attaches them to the same declaration.
    pub fn print_leading_comments(&mut self) {
        let Some(location) = self.comments.get_location_mut(&self.path) else { return };
        let (detached_comments, leading_comment) =
            (std::mem::take(&mut location.leading_detached_comments), location.leading_comments.take());
        for comment in detached_comments {
            self.request_blank_line();
            self.print_comment_lines(&split_comment_lines(&comment));
            self.request_blank_line();
        }
        if let Some(comment) = leading_comment {
            self.request_blank_line();
            self.print_comment_lines(&split_comment_lines(&comment));
        }
    }

    fn end_line_with_comment(&mut self) {
        let trailing_comment =
            self.comments.get_location_mut(&self.path).and_then(|location| location.trailing_comments.take());
        match trailing_comment.map(|comment| split_comment_lines(&comment)).as_deref() {
            None => self.output.push('\n'),
            Some([line]) => self.write_parts(&[" //", line, "\n"]),
            Some(lines) => {
                self.output.push('\n');
                self.print_comment_lines(lines);
                self.request_blank_line();
            }
        }
    }

    fn print_comment_lines(&mut self, lines: &[String]) {
        for line in lines {
            self.begin_line();
            self.write_parts(&["//", line, "\n"]);
        }
    }
}
