//! Sanitizes untrusted text for the database or a log: removes credentials, e-mail addresses and prompts; truncates.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;

const MAX_NAME_BYTES: usize = 200;
const MAX_MESSAGE_BYTES: usize = 2000;

static EMAIL_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\w.%+-]+@([\w-]+\.)+[A-Za-z]{2,}").expect("the pattern is valid"));

/// Matches the string that a serde type error quotes. It may be a prompt, and truncation may remove its closing quote.
static SERDE_QUOTED_STRING_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(invalid \w+: string) "([^"\\]|\\.)*"?"#).expect("the pattern is valid"));

pub fn sanitize_name(text: &mut String) {
    sanitize_text(text, MAX_NAME_BYTES);
}

pub fn sanitize_message(text: &mut String) {
    sanitize_text(text, MAX_MESSAGE_BYTES);
    if text.contains("string \"") {
        *text = SERDE_QUOTED_STRING_PATTERN.replace_all(text, "$1").into_owned();
    }
}

/// Removes credentials and e-mail addresses from `text` and truncates it to about `max_bytes`.
pub fn sanitize_text(text: &mut String, max_bytes: usize) {
    // Redact first: truncation could leave a partial credential that no longer matches.
    if let Cow::Owned(redacted_text) = redact::redact_text(text) {
        *text = redacted_text;
    }
    if text.len() > max_bytes {
        *text = format!("{}…", &text[..text.floor_char_boundary(max_bytes)]);
    }
    if text.contains('@') {
        *text = EMAIL_PATTERN.replace_all(text, "[e-mail]").into_owned();
    }
}
