//! The raw text of a freeform call, which the model writes as `{"input": "…"}`.

use super::arguments::find_string_argument;
use super::error::DecodeError;
use crate::tool_mapping::WRAPPER_ARGUMENT;

const WRAPPER_PREFIX: &[u8] = br#"{"input":""#;

/// Decodes the string incrementally. Arguments of any other form are decoded when they are complete.
#[derive(Default)]
pub struct FreeformDecoder {
    /// The number of bytes of [`WRAPPER_PREFIX`] that were matched.
    matched_prefix_length: usize,
    /// The string has ended, or the arguments do not start with the prefix.
    is_finished: bool,
    /// An incomplete escape sequence.
    pending_escape: String,
    emitted_text: String,
}

impl FreeformDecoder {
    /// Returns the text that `fragment` adds.
    pub fn push_fragment(&mut self, fragment: &str) -> String {
        let mut remaining_text = fragment;
        while !self.is_finished && self.matched_prefix_length < WRAPPER_PREFIX.len() {
            remaining_text = remaining_text.trim_ascii_start();
            let Some(&byte) = remaining_text.as_bytes().first() else { return String::new() };
            self.is_finished = byte != WRAPPER_PREFIX[self.matched_prefix_length];
            self.matched_prefix_length += 1;
            remaining_text = remaining_text.get(1..).unwrap_or_default();
        }
        if self.is_finished {
            return String::new();
        }
        self.pending_escape.push_str(remaining_text);
        let (length, is_closed) = scan_complete_characters(self.pending_escape.as_bytes());
        let text = self.pending_escape.get(..length).and_then(|part| serde_json::from_str(&format!("\"{part}\"")).ok());
        self.is_finished = is_closed || text.is_none();
        let Some::<String>(text) = text else { return String::new() };
        self.pending_escape.drain(..length);
        self.emitted_text.push_str(&text);
        text
    }

    /// Returns the text of the complete `arguments` that was not yet emitted.
    pub fn decode_remainder(&self, arguments: &str) -> Result<String, DecodeError> {
        let key = arguments
            .trim_start()
            .strip_prefix('{')
            .and_then(|remaining_text| remaining_text.trim_start().strip_prefix('"'));
        let input = match find_string_argument(arguments, WRAPPER_ARGUMENT) {
            Some(input) => input,
            None if key.is_some_and(|key| key.starts_with(WRAPPER_ARGUMENT)) => {
                return Err(DecodeError::InvalidArguments);
            }
            None if arguments.trim() == "{}" => String::new(),
            // The model wrote the text without its wrapper.
            None => arguments.into(),
        };
        input.strip_prefix(&self.emitted_text).map(String::from).ok_or(DecodeError::InvalidArguments)
    }
}

/// Returns the length of the prefix of `json` without an incomplete escape, and whether the closing quote follows.
fn scan_complete_characters(json: &[u8]) -> (usize, bool) {
    let mut offset = 0;
    loop {
        let width = match json[offset..] {
            [b'"', ..] => return (offset, true),
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if offset + width > json.len() {
            return (offset, false);
        }
        offset += width;
    }
}
