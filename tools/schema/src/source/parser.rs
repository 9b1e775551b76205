//! The parser's state: statements, blocks, and the source location of each declaration.

use std::mem;

use super::comments::{CommentGroups, split_comments};
use super::error::SourceResult;
use super::tokens::Tokens;
use crate::model::Syntax;
use crate::model::source_info::Location;

pub(super) struct Parser<'a> {
    pub tokens: Tokens<'a>,
    pub syntax: Syntax,
    pub locations: Vec<Location>,
    /// The number of enclosing messages.
    pub depth: usize,
    /// The comments before the current statement.
    comments: CommentGroups,
    /// The one-based line on which the current statement begins.
    line: u32,
}

/// Returns the source path of the next element of `list`, which is the field `step` of the element at `parent_path`.
pub(super) fn build_path<T>(parent_path: &[i32], step: i32, list: &[T]) -> Vec<i32> {
    [parent_path, &[step, list.len() as i32]].concat()
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> SourceResult<Self> {
        let tokens = Tokens::new(text)?;
        // The first line comment would hide the rest of such a file.
        if !text.contains(&b'\n') && text.contains(&b'\r') {
            return Err(tokens.build_error("the lines end with CR only; save the file with LF or CRLF"));
        }
        let (comments, line) = (split_comments(&tokens.current, false), tokens.current.line);
        Ok(Self { tokens, syntax: Syntax::Proto2, locations: Vec::new(), depth: 0, comments, line })
    }

    /// Consumes the `terminator` of a statement or of a block's head. Records its line and comments under `path`.
    pub fn end_statement(&mut self, terminator: &str, path: Option<Vec<i32>>) -> SourceResult {
        self.tokens.expect_token(terminator)?;
        let comments = mem::replace(&mut self.comments, split_comments(&self.tokens.current, true));
        let line = mem::replace(&mut self.line, self.tokens.current.line);
        self.locations.extend(path.map(|path| Location {
            leading_comments: comments.leading,
            trailing_comments: self.comments.trailing.take(),
            leading_detached_comments: comments.detached,
            ..Location::from_line(path, line)
        }));
        Ok(())
    }

    /// Records the line of the current statement under `path`, without its comments.
    pub fn record_location(&mut self, path: Vec<i32>) {
        self.locations.push(Location::from_line(path, self.line));
    }

    /// Parses `{ ... }`, the body of the declaration at `path`, and calls `parse_statement` for each statement.
    pub fn parse_block(
        &mut self,
        path: &[i32],
        mut parse_statement: impl FnMut(&mut Self) -> SourceResult,
    ) -> SourceResult {
        self.end_statement("{", Some(path.to_vec()))?;
        while !self.tokens.is_at("}") && !self.tokens.is_at_end() {
            if self.tokens.is_at(";") { self.end_statement(";", None)? } else { parse_statement(self)? }
        }
        self.end_statement("}", None)
    }

    /// Parses one or more items separated by commas.
    pub fn parse_list<T>(&mut self, mut parse_item: impl FnMut(&mut Self) -> SourceResult<T>) -> SourceResult<Vec<T>> {
        let mut items = vec![parse_item(self)?];
        while self.tokens.accept_token(",")? {
            items.push(parse_item(self)?);
        }
        Ok(items)
    }
}
