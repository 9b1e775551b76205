//! Finds the secrets that start with one prefix.

use std::ops::Range;

use memchr::memmem::Finder;

/// The start of every JWT: `{"` in base64.
pub const JWT_PREFIX: &str = "eyJ";

/// A shorter suffix after a key prefix is an identifier, such as `key_loader`.
const MIN_KEY_BYTES: usize = 16;

pub(crate) struct SecretPattern {
    finder: Finder<'static>,
    pub format: SecretFormat,
}

/// What must follow a prefix to form a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SecretFormat {
    /// Nothing: the prefix is the entire secret.
    Exact,
    /// One or more base64url segments separated by dots.
    SessionToken,
    Jwt,
    /// At least [`MIN_KEY_BYTES`] base64url characters, including a digit.
    PrefixedKey,
}

/// An occurrence of a prefix.
struct Candidate {
    /// The prefix and the following bytes that were examined.
    range: Range<usize>,
    is_secret: bool,
}

impl SecretPattern {
    pub fn new(prefix: &str, format: SecretFormat) -> Self {
        Self { finder: Finder::new(prefix).into_owned(), format }
    }

    pub fn prefix(&self) -> &[u8] {
        self.finder.needle()
    }

    pub fn has_prefix_in(&self, text: &[u8]) -> bool {
        self.finder.find(text).is_some()
    }

    pub fn find_secrets(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        self.find_candidates(text).filter(|candidate| candidate.is_secret).map(|candidate| candidate.range)
    }

    /// Each search resumes at the end of the previous candidate, so the total time is linear in the length of `text`.
    fn find_candidates(&self, text: &[u8]) -> impl Iterator<Item = Candidate> {
        let mut search_offset = 0;
        std::iter::from_fn(move || {
            let start = search_offset + self.finder.find(&text[search_offset..])?;
            let prefix_end = start + self.prefix().len();
            let (suffix_length, is_secret) = self.format.match_suffix(&text[..start], &text[prefix_end..]);
            search_offset = prefix_end + suffix_length;
            Some(Candidate { range: start..search_offset, is_secret })
        })
    }
}

impl SecretFormat {
    /// Returns how many of `following_bytes` belong to the candidate, and whether the candidate is a secret.
    fn match_suffix(self, preceding_bytes: &[u8], following_bytes: &[u8]) -> (usize, bool) {
        match self {
            Self::Exact => (0, true),
            Self::SessionToken => {
                let segments = take_dotted_segments(following_bytes);
                (segments.len(), !segments.is_empty())
            }
            Self::Jwt => {
                let segments = take_dotted_segments(following_bytes);
                // Inside a word it may be `surveyJson.pages.length`, so there the claims must also start with `eyJ`.
                let is_plausible =
                    is_word_boundary(preceding_bytes) || segments.windows(4).any(|window| window == b".eyJ");
                (segments.len(), is_plausible && memchr::memchr_iter(b'.', segments).nth(1).is_some())
            }
            Self::PrefixedKey if !is_word_boundary(preceding_bytes) => (0, false),
            Self::PrefixedKey => {
                let key = &following_bytes[..following_bytes.iter().take_while(|&&byte| is_base64(byte)).count()];
                (key.len(), key.len() >= MIN_KEY_BYTES && key.iter().any(u8::is_ascii_digit))
            }
        }
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// Returns the dot-separated base64url segments at the start of `text`, without a trailing dot.
fn take_dotted_segments(text: &[u8]) -> &[u8] {
    let segments = &text[..text.iter().take_while(|&&byte| is_base64(byte) || byte == b'.').count()];
    segments.strip_suffix(b".").unwrap_or(segments)
}

/// A JSON escape sequence such as `\n` is a boundary too, although it ends in a letter.
fn is_word_boundary(preceding_bytes: &[u8]) -> bool {
    matches!(preceding_bytes, [] | [.., b'\\', _])
        || preceding_bytes.last().is_some_and(|byte| !byte.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_examines_repeated_prefixes_once() {
        for (prefix, format, is_secret) in [
            (JWT_PREFIX, SecretFormat::Jwt, false),
            ("key_", SecretFormat::PrefixedKey, false),
            ("session-", SecretFormat::SessionToken, true),
        ] {
            let text = prefix.repeat(1000);
            let pattern = SecretPattern::new(prefix, format);
            let examined_bytes: usize =
                pattern.find_candidates(text.as_bytes()).map(|candidate| candidate.range.len()).sum();
            assert_eq!(examined_bytes, text.len(), "{prefix}");
            assert_eq!(pattern.find_secrets(text.as_bytes()).next().is_some(), is_secret, "{prefix}");
        }
    }
}
