//! Extracts images and documents from the JSON stages, so that each is stored once.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use llm::{Media, MediaSource, Message, Part, Request};
use serde_json::json;
use sha2::{Digest, Sha256};

/// Shorter base64 is too small for a file and could equal an ordinary string.
const MIN_BASE64_BYTES: usize = 32;

/// Maps the base64 of each attachment to its JSON placeholder.
#[derive(Default)]
pub struct Attachments<'a> {
    placeholders: HashMap<&'a [u8], String>,
    base64_lengths: HashSet<usize>,
}

impl<'a> Attachments<'a> {
    /// Calls `store_attachment` with the note name and the content of each distinct attachment in `request`.
    pub fn from_request(request: &'a Request, mut store_attachment: impl FnMut(&str, &[u8])) -> Self {
        let mut attachments = Self::default();
        for part in request.messages.iter().flat_map(get_message_parts) {
            let Part::Media(Media { source: MediaSource::Inline { base64, .. }, .. }) = part else { continue };
            if base64.len() < MIN_BASE64_BYTES || attachments.placeholders.contains_key(base64.as_bytes()) {
                continue;
            }
            let Ok(content) = BASE64_STANDARD.decode(base64) else { continue };
            let sha256 = hex::encode(Sha256::digest(&content));
            let note_name = format!("attachments/{sha256}");
            let placeholder = json!({ "file": note_name, "size": content.len(), "sha256": sha256 });
            store_attachment(&note_name, &content);
            attachments.placeholders.insert(base64.as_bytes(), placeholder.to_string());
            attachments.base64_lengths.insert(base64.len());
        }
        attachments
    }

    /// Replaces each string in `json` that is an attachment's base64 or data URL, in one pass and without parsing.
    pub fn replace_with_placeholders<'j>(&self, json: &'j [u8]) -> Cow<'j, [u8]> {
        if self.placeholders.is_empty() {
            return json.into();
        }
        let (mut output, mut copied_offset) = (Vec::new(), 0);
        let find_quotes = || memchr::memchr_iter(b'"', json);
        for (open_index, close_index) in find_quotes().zip(find_quotes().skip(1)) {
            let is_string = open_index >= copied_offset && !json[..open_index].ends_with(b"\\");
            if let Some(placeholder) = self.find_placeholder(&json[open_index + 1..close_index]).filter(|_| is_string) {
                output.extend_from_slice(&json[copied_offset..open_index]);
                output.extend_from_slice(placeholder.as_bytes());
                copied_offset = close_index + 1;
            }
        }
        output.extend_from_slice(&json[copied_offset..]);
        output.into()
    }

    fn find_placeholder(&self, text: &[u8]) -> Option<&String> {
        let base64 = if text.starts_with(b"data:") { &text[memchr::memchr(b',', text)? + 1..] } else { text };
        self.base64_lengths.contains(&base64.len()).then(|| self.placeholders.get(base64))?
    }
}

pub fn get_message_parts(message: &Message) -> &[Part] {
    match message {
        Message::User(get_message_parts) => get_message_parts,
        Message::ToolResult(result) => &result.content,
        Message::System(_) | Message::Assistant(_) => &[],
    }
}
