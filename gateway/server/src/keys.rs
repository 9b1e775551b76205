//! Extracts keys from request headers, and compares them.

use axum::http::{HeaderMap, HeaderValue, header};
use launch::KEY_HEADER;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

/// Returns the key in each header that can carry one, in order of precedence.
pub fn list_presented_keys(headers: &HeaderMap) -> [Option<&str>; 3] {
    [headers.get(KEY_HEADER), headers.get(header::AUTHORIZATION), headers.get("x-api-key")]
        .map(|value| value.map(extract_key))
}

/// Compares in constant time.
pub fn is_same_key(expected_key: &SecretString, key: &str) -> bool {
    expected_key.expose_secret().as_bytes().ct_eq(key.as_bytes()).into()
}

/// Returns `value` without a `Bearer` scheme.
pub fn extract_key(value: &HeaderValue) -> &str {
    let text = str::from_utf8(value.as_bytes()).unwrap_or_default();
    match text.split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.trim(),
        _ => text,
    }
}
