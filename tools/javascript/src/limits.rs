//! The limits on scripts.
//!
//! oxc's parser and scope analysis recurse without a limit, so a lexical scan bounds the depth of the syntax tree, and
//! everything runs on a stack that is large enough for that bound.

use std::cell::Cell;

pub const MAX_SCRIPT_BYTES: usize = 128 << 20;

/// The limits of a full name, which keep it within those of a descriptor when a member's name is added.
pub const MAX_NAME_BYTES: usize = 400;
pub const MAX_NAME_COMPONENTS: usize = 30;

/// The maximum number of tokens in the unfinished constructs around any token, which bounds the depth of the tree.
const MAX_DEPTH_TOKENS: usize = 30_000;

/// The cost of a bracket in tokens, since each takes many stack frames.
const BRACKET_TOKENS: usize = 10;

/// Suffices for `MAX_DEPTH_TOKENS` in an unoptimised build. Only the pages in use are committed.
pub const STACK_BYTES: usize = 512 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    #[error("the script exceeds the size limit of {} MiB", MAX_SCRIPT_BYTES >> 20)]
    TooLarge,
    #[error(
        "the script is nested too deeply at offset {offset}: the limit is about {} brackets, or a chain of \
        {MAX_DEPTH_TOKENS} tokens",
        MAX_DEPTH_TOKENS / BRACKET_TOKENS
    )]
    TooDeep { offset: usize },
    #[error("the scripts reuse their lists so often that reading them exceeded the limit of {0} elements")]
    TooManyReads(usize),
    #[error("the script has a syntax error: {0}")]
    Syntax(String),
    #[error("the name {0:.80?} has more than {MAX_NAME_BYTES} bytes or {MAX_NAME_COMPONENTS} components")]
    LongName(String),
    #[error("the reconstructed descriptor is not valid: {0}")]
    Descriptor(schema::ParseError),
    #[error("cannot start a thread with a stack of {size} MiB to parse the script: {0}", size = STACK_BYTES >> 20)]
    Thread(String),
}

/// Limits the array elements and properties that are read. Many declarations or spreads can share one long list.
pub struct ReadBudget {
    max_count: usize,
    read_count: Cell<usize>,
}

impl ReadBudget {
    pub fn from_text_size(size_bytes: usize) -> Self {
        Self { max_count: (1 << 20) + 2 * size_bytes, read_count: Cell::new(0) }
    }

    /// Returns false once the limit is exceeded.
    pub fn charge_elements(&self, count: usize) -> bool {
        self.read_count.update(|read_count| read_count.saturating_add(count));
        self.check_limit().is_ok()
    }

    pub fn check_limit(&self) -> Result<(), ScriptError> {
        if self.read_count.get() > self.max_count { Err(ScriptError::TooManyReads(self.max_count)) } else { Ok(()) }
    }
}

/// The state of one open bracket, or of the top level.
#[derive(Default)]
struct Level {
    /// The tokens that the enclosing levels contribute.
    base_depth: usize,
    /// The tokens since the last separator. Any of them may be an operator that adds a node above all earlier ones.
    token_count: usize,
    /// The depth of the deepest closed bracket since the last separator.
    child_depth: usize,
    /// The largest `token_count` and the largest depth before the last separator.
    max_token_count: usize,
    max_depth: usize,
    /// The unmatched `<`. A comma between type arguments does not end their nesting.
    angle_count: usize,
    is_template: bool,
    /// Whether this is the header of a statement such as `if`, after which a statement begins.
    is_header: bool,
}

impl Level {
    fn end_chain(&mut self) {
        self.max_token_count = self.max_token_count.max(self.token_count);
        self.max_depth = self.max_depth.max(self.token_count + self.child_depth);
        (self.token_count, self.child_depth, self.angle_count) = (0, 0, 0);
    }
}

/// The role of the previous token.
#[derive(Clone, Copy, PartialEq)]
enum Previous {
    Operand,
    /// `}`, which ends either an operand or a statement.
    Brace,
    HeaderKeyword,
    Dot,
    Operator,
}

pub fn check_script(text: &str) -> Result<(), ScriptError> {
    if text.len() > MAX_SCRIPT_BYTES {
        return Err(ScriptError::TooLarge);
    }
    let bytes = text.as_bytes();
    let (mut level, mut outer_levels) = (Level::default(), Vec::new());
    let (mut offset, mut previous, mut is_line_start) = (0, Previous::Operator, false);
    while let Some(&byte) = bytes.get(offset) {
        let start_offset = offset;
        offset += 1;
        let (mut current, mut is_opening, mut is_in_template) = (Previous::Operator, false, false);
        match (byte, bytes.get(offset)) {
            (..=b' ', _) => {
                is_line_start |= byte == b'\n';
                continue;
            }
            (b'/', Some(b'/')) => {
                offset += memchr::memchr2(b'\n', b'\r', &bytes[offset..]).unwrap_or(bytes.len());
                continue;
            }
            (b'/', Some(b'*')) => {
                offset += memchr::memmem::find(&bytes[offset + 1..], b"*/").map_or(bytes.len(), |length| length + 3);
                continue;
            }
            (b'/', _) if previous != Previous::Operand => {
                offset = skip_regular_expression(bytes, offset);
                // After `}` this may be a division, so each byte counts as a token.
                level.token_count += if previous == Previous::Brace { offset - start_offset } else { 0 };
                current = Previous::Operand;
            }
            (b'"' | b'\'', _) => (offset, current) = (skip_string(bytes, offset, byte), Previous::Operand),
            (b'`', _) => is_in_template = true,
            (b'(' | b'[' | b'{', _) => is_opening = true,
            (b')' | b']' | b'}', _) => {
                current = if byte == b'}' { Previous::Brace } else { Previous::Operand };
                if let Some(outer_level) = outer_levels.pop() {
                    let mut inner_level = std::mem::replace(&mut level, outer_level);
                    inner_level.end_chain();
                    level.child_depth = level.child_depth.max(inner_level.max_depth + BRACKET_TOKENS);
                    is_in_template = inner_level.is_template;
                    current = if inner_level.is_header { Previous::Operator } else { current };
                }
            }
            (b',', _) if level.angle_count > 0 => {}
            (b',' | b';', _) => level.end_chain(),
            (b'<', _) => level.angle_count += 1,
            (b'>', _) => level.angle_count = level.angle_count.saturating_sub(1),
            (b'.', _) => current = Previous::Dot,
            (b'+', Some(b'+')) | (b'-', Some(b'-')) => (offset, current) = (offset + 1, previous),
            _ if is_word_byte(byte) => {
                offset += bytes[offset..].iter().take_while(|&&next_byte| is_word_byte(next_byte)).count();
                let word = if previous == Previous::Dot { &[][..] } else { &bytes[start_offset..offset] };
                current = classify_word(word);
                if word == b"else" {
                    // The branch is nested in an `if` that a separator has ended.
                    level.token_count = level.token_count.max(level.max_token_count);
                } else if (previous == Previous::Brace || is_line_start && previous == Previous::Operand)
                    && !matches!(word, b"in" | b"instanceof" | b"as" | b"satisfies" | b"extends" | b"is")
                {
                    level.end_chain();
                }
            }
            _ => {}
        }
        if is_in_template {
            (offset, is_opening) = skip_template_text(bytes, offset);
            current = if is_opening { Previous::Operator } else { Previous::Operand };
        }
        if is_opening {
            let base_depth = level.base_depth + level.token_count + BRACKET_TOKENS;
            let is_header = previous == Previous::HeaderKeyword;
            let inner_level = Level { base_depth, is_template: is_in_template, is_header, ..Level::default() };
            outer_levels.push(std::mem::replace(&mut level, inner_level));
        } else {
            level.token_count += 1;
        }
        if level.base_depth + level.token_count + level.child_depth > MAX_DEPTH_TOKENS {
            return Err(ScriptError::TooDeep { offset: start_offset });
        }
        (previous, is_line_start) = (current, false);
    }
    Ok(())
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn classify_word(word: &[u8]) -> Previous {
    match word {
        b"if" | b"for" | b"while" | b"with" => Previous::HeaderKeyword,
        b"await" | b"case" | b"delete" | b"do" | b"else" | b"extends" | b"in" | b"instanceof" | b"keyof" | b"new"
        | b"readonly" | b"return" | b"throw" | b"typeof" | b"void" | b"yield" => Previous::Operator,
        _ => Previous::Operand,
    }
}

/// Returns the offset after the closing `quote`. Stops at a line break, since a quote in JSX text has no match.
fn skip_string(bytes: &[u8], mut offset: usize, quote: u8) -> usize {
    while let Some(length) = bytes.get(offset..).and_then(|rest| memchr::memchr3(quote, b'\\', b'\n', rest)) {
        offset += length + 1;
        if bytes[offset - 1] != b'\\' {
            return offset;
        }
        offset += if bytes[offset..].starts_with(b"\r\n") { 2 } else { 1 };
    }
    bytes.len()
}

/// Returns the offset after the next `` ` `` or `${`, and whether it is the latter.
fn skip_template_text(bytes: &[u8], mut offset: usize) -> (usize, bool) {
    while let Some(length) = bytes.get(offset..).and_then(|rest| memchr::memchr3(b'`', b'\\', b'$', rest)) {
        offset += length + 1;
        match (bytes[offset - 1], bytes.get(offset)) {
            (b'`', _) => return (offset, false),
            (b'$', Some(b'{')) => return (offset + 1, true),
            (b'\\', _) => offset += 1,
            _ => {}
        }
    }
    (bytes.len(), false)
}

fn skip_regular_expression(bytes: &[u8], mut offset: usize) -> usize {
    let mut is_in_class = false;
    while let Some(&byte) = bytes.get(offset) {
        offset += if byte == b'\\' { 2 } else { 1 };
        match byte {
            b'[' | b']' => is_in_class = byte == b'[',
            b'/' if !is_in_class => break,
            b'\n' => break,
            _ => {}
        }
    }
    offset
}
