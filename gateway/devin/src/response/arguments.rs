//! Assembles a call's arguments from fragments that are either incremental or cumulative.
//!
//! `{"a":` followed by `{"a":1}` is ambiguous, so such a fragment is buffered until a later one, or the end, decides.

use foldhash::HashMap;
use serde_json::value::RawValue;

use crate::tool_mapping::is_json_object;

#[derive(Default)]
pub struct ArgumentBuffer {
    /// All fragments, concatenated.
    concatenated_text: String,
    /// The offset of the latest fragment, if it repeats all earlier text.
    cumulative_offset: Option<usize>,
    /// The length of the prefix of `concatenated_text` that is correct in both interpretations.
    confirmed_length: usize,
    emitted_length: usize,
}

impl ArgumentBuffer {
    pub fn push_fragment(&mut self, fragment: &str) {
        if fragment.is_empty() {
            return;
        }
        let previous_text = &self.concatenated_text[self.cumulative_offset.unwrap_or(0)..];
        self.cumulative_offset = (previous_text.starts_with('{') && fragment.starts_with(previous_text))
            .then_some(self.concatenated_text.len());
        self.concatenated_text.push_str(fragment);
        if self.cumulative_offset.is_none() {
            self.confirmed_length = self.concatenated_text.len();
        }
    }

    /// Returns the confirmed text that was not yet emitted.
    pub fn take_confirmed_text(&mut self) -> &str {
        &self.concatenated_text
            [std::mem::replace(&mut self.emitted_length, self.confirmed_length)..self.confirmed_length]
    }

    /// Returns the arguments, assuming that no fragment follows.
    pub fn resolve_text(&self) -> &str {
        &self.concatenated_text
            [self.cumulative_offset.filter(|_| !is_json_object(&self.concatenated_text)).unwrap_or(0)..]
    }

    /// Returns the suffix of [`Self::resolve_text`] that was not yet emitted.
    pub fn get_pending_text(&self) -> &str {
        &self.resolve_text()[self.emitted_length..]
    }

    pub fn is_complete(&self) -> bool {
        is_json_object(self.resolve_text())
    }
}

pub fn find_argument<'a>(arguments: &'a str, name: &str) -> Option<&'a RawValue> {
    serde_json::from_str::<HashMap<String, &RawValue>>(arguments).ok()?.remove(name)
}

pub fn find_string_argument(arguments: &str, name: &str) -> Option<String> {
    serde_json::from_str(find_argument(arguments, name)?.get()).ok()
}
