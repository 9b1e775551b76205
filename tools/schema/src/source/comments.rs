//! Assigns the comments between two declarations to them, by the rules of `SourceCodeInfo` in descriptor.proto.

use super::lexer::{Token, TokenKind, measure_comment};

#[derive(Default)]
pub(super) struct CommentGroups {
    /// Belongs to the previous declaration.
    pub trailing: Option<Box<[u8]>>,
    pub detached: Vec<Box<[u8]>>,
    pub leading: Option<Box<[u8]>>,
}

/// Consecutive line comments, or one block comment.
struct Group {
    text: String,
    /// The number of newlines between the previous token or comment and this group.
    newline_count: usize,
    is_extensible: bool,
}

/// Splits the comments before `token`. `has_previous` is false for the first token of a file.
pub(super) fn split_comments(token: &Token<'_>, has_previous: bool) -> CommentGroups {
    let (mut groups, mut remaining) = (Vec::<Group>::new(), token.trivia);
    let final_newline_count = loop {
        let whitespace =
            remaining.split_off(..remaining.len() - remaining.trim_ascii_start().len()).unwrap_or_default();
        let newline_count = whitespace.iter().filter(|&&byte| byte == b'\n').count();
        let Some(comment) = measure_comment(remaining).and_then(|length| remaining.split_off(..length)) else {
            break newline_count;
        };
        let (text, is_line_comment) = (strip_delimiters(comment), comment.starts_with(b"//"));
        let is_on_previous_line = has_previous && groups.is_empty() && newline_count == 0;
        match groups.last_mut() {
            Some(group) if group.is_extensible && is_line_comment && newline_count == 1 => group.text.push_str(&text),
            _ => groups.push(Group { text, newline_count, is_extensible: is_line_comment && !is_on_previous_line }),
        }
    };
    let is_first_adjacent = groups.first().is_some_and(|group| has_previous && group.newline_count <= 1);
    let is_only_trailing = matches!(&groups[..], [group] if has_previous && group.newline_count == 0);
    let has_leading =
        final_newline_count <= 1 && !is_only_trailing && token.kind != TokenKind::End && token.text != b"}";
    let mut texts = groups.into_iter().map(|group| group.text.into_bytes().into_boxed_slice());
    let leading = if has_leading { texts.next_back() } else { None };
    let trailing = if is_first_adjacent { texts.next() } else { None };
    CommentGroups { trailing, detached: texts.collect(), leading }
}

fn strip_delimiters(comment: &[u8]) -> String {
    let text = String::from_utf8_lossy(&comment[2..]).replace('\r', "");
    if comment.starts_with(b"//") {
        return text + "\n";
    }
    let mut lines = text[..text.len() - 2].split('\n');
    let first_line = lines.next().unwrap_or_default().to_owned();
    let indented_lines = lines.map(str::trim_ascii_start).map(|line| line.strip_prefix('*').unwrap_or(line));
    indented_lines.fold(first_line, |text, line| text + "\n" + line)
}
