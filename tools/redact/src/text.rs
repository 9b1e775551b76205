//! Removes JWTs, registered secrets and tokens with a registered prefix from text.

use std::borrow::Cow;
use std::sync::LazyLock;

use parking_lot::RwLock;

use crate::pattern::{JWT_PREFIX, SecretFormat, SecretPattern};

/// The placeholder that replaces a credential.
pub const REDACTED: &str = "[redacted]";

/// A shorter secret is a dummy value such as `x`, and redacting every occurrence would corrupt the text.
const MIN_SECRET_BYTES: usize = 8;

/// Global to the process, so that a secret is redacted whichever component writes the text.
static PATTERNS: LazyLock<RwLock<Vec<SecretPattern>>> =
    LazyLock::new(|| RwLock::new(vec![SecretPattern::new(JWT_PREFIX, SecretFormat::Jwt)]));

/// Redacts `secret` from all subsequent text and recordings.
pub fn register_secret(secret: &str) {
    let token_body = strip_session_token_prefix(secret);
    // Session tokens are renewed often and already match a pattern, so registering each would only grow the list.
    if token_body.is_some_and(|token_body| redact_text(token_body) == REDACTED) {
        return;
    }
    let secret = token_body.unwrap_or(secret);
    if secret.len() >= MIN_SECRET_BYTES {
        register_pattern(secret, SecretFormat::Exact);
    }
}

/// Redacts every word that consists of `prefix` and at least 16 base64url characters, including a digit.
pub fn register_key_prefix(prefix: &str) {
    register_pattern(prefix, SecretFormat::PrefixedKey);
}

/// Redacts `prefix` and the dot-separated base64url segments after it. `prefix` must not occur in ordinary text.
pub fn register_session_token_prefix(prefix: &str) {
    register_pattern(prefix, SecretFormat::SessionToken);
}

fn register_pattern(prefix: &str, format: SecretFormat) {
    let mut patterns = PATTERNS.write();
    if patterns.iter().all(|pattern| pattern.prefix() != prefix.as_bytes()) {
        patterns.push(SecretPattern::new(prefix, format));
    }
}

fn strip_session_token_prefix(secret: &str) -> Option<&str> {
    let patterns = PATTERNS.read();
    let pattern = patterns.iter().find(|pattern| {
        pattern.format == SecretFormat::SessionToken && secret.as_bytes().starts_with(pattern.prefix())
    })?;
    secret.get(pattern.prefix().len()..)
}

/// Returns `text` with each credential replaced by [`REDACTED`].
pub fn redact_text(text: &str) -> Cow<'_, str> {
    match redact_bytes(text.as_bytes()) {
        None => text.into(),
        Some(redacted_bytes) => String::from_utf8_lossy(&redacted_bytes).into_owned().into(),
    }
}

/// Whether `text` contains a session token or a registered secret. A JWT or a key may belong to another service,
/// so it does not count.
pub fn contains_known_secret(text: &[u8]) -> bool {
    let is_unambiguous =
        |pattern: &&SecretPattern| matches!(pattern.format, SecretFormat::Exact | SecretFormat::SessionToken);
    PATTERNS.read().iter().filter(is_unambiguous).any(|pattern| pattern.find_secrets(text).next().is_some())
}

/// Like [`redact_text`], for bytes. Returns `None` if `text` contains no secret.
pub fn redact_bytes(text: &[u8]) -> Option<Vec<u8>> {
    let mut secret_ranges: Vec<_> = PATTERNS.read().iter().flat_map(|pattern| pattern.find_secrets(text)).collect();
    if secret_ranges.is_empty() {
        return None;
    }
    secret_ranges.sort_unstable_by_key(|range| range.start);
    let mut redacted_bytes = Vec::with_capacity(text.len());
    let mut copied_offset = 0;
    for range in secret_ranges {
        if let Some(preceding_bytes) = text.get(copied_offset..range.start) {
            redacted_bytes.extend_from_slice(preceding_bytes);
            redacted_bytes.extend_from_slice(REDACTED.as_bytes());
        }
        copied_offset = copied_offset.max(range.end);
    }
    redacted_bytes.extend_from_slice(&text[copied_offset..]);
    Some(redacted_bytes)
}

/// Returns `false` only if no subslice of `bytes` contains a secret, wherever the field boundaries are.
pub(crate) fn may_contain_secret(bytes: &[u8]) -> bool {
    PATTERNS.read().iter().any(|pattern| pattern.has_prefix_in(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-bmF0_dXJl";

    #[test]
    fn redaction_replaces_jwt_without_registration() {
        assert_eq!(redact_text(&format!("é {JWT}. Next")), "é [redacted]. Next");
        assert!(!contains_known_secret(JWT.as_bytes()));
    }

    #[test]
    fn redaction_replaces_key_only_after_prefix_registration() {
        let key = "demo_a1b2c3d4e5f6g7h8i9";
        assert_eq!(redact_text(key), key);
        register_key_prefix("demo_");
        assert_eq!(redact_text(key), REDACTED);
    }

    #[test]
    fn redaction_replaces_overlapping_registered_secrets() {
        ["plain-secret-one", "secret-one-and-more", "a"].into_iter().for_each(register_secret);
        assert_eq!(redact_text("a plain-secret-one-and-more, xplain-secret-onex"), "a [redacted], x[redacted]x");
    }

    #[test]
    fn registration_skips_only_session_tokens_that_contain_jwt() {
        register_session_token_prefix("session$");
        register_secret(&format!("session${JWT}renewed"));
        assert!(!PATTERNS.read().iter().any(|pattern| pattern.prefix().ends_with(b"renewed")));
        assert!(contains_known_secret(format!("session${JWT}renewed").as_bytes()));
        register_secret("session$opaque-body");
        assert_eq!(redact_text("opaque-body"), REDACTED);
    }
}
