//! Filters and scrubs the parts of a call that are not messages: headers, trailers and errors.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine};
use http::HeaderMap;
use serde_json::Value;

use crate::{Codec, Direction, Scrub};

/// Any other header may contain a credential or a cookie.
const ALLOWED_HEADERS: &[&str] = &[
    "accept-encoding",
    "connect-accept-encoding",
    "connect-content-encoding",
    "connect-protocol-version",
    "connect-timeout-ms",
    "content-encoding",
    "content-type",
    "date",
    "retry-after",
    "server",
    "user-agent",
    "x-request-id",
];

pub fn filter_headers(scrubber: &dyn Scrub, headers: &HeaderMap) -> Vec<(String, String)> {
    let allowed_headers = headers.iter().filter(|(name, _)| ALLOWED_HEADERS.contains(&name.as_str()));
    allowed_headers.map(|(name, value)| (name.to_string(), scrub_to_string(scrubber, value.as_bytes()))).collect()
}

pub fn scrub_to_string(scrubber: &dyn Scrub, text: &[u8]) -> String {
    String::from_utf8_lossy(&scrubber.scrub_text(text)).into_owned()
}

/// Scrubs the JSON of an end envelope or a unary error. The formatting is preserved if nothing is removed.
pub fn scrub_end_json<'a>(scrubber: &dyn Scrub, json: &'a [u8]) -> Cow<'a, [u8]> {
    let Ok(original_json) = serde_json::from_slice::<Value>(json) else { return scrubber.scrub_text(json) };
    let mut filtered_json = original_json.clone();
    // A stream's trailers.
    if let Some(Value::Object(metadata)) = filtered_json.get_mut("metadata") {
        metadata.retain(|name, _| ALLOWED_HEADERS.iter().any(|allowed_name| allowed_name.eq_ignore_ascii_case(name)));
    }
    for details in ["/details", "/error/details"] {
        let details = filtered_json.pointer_mut(details).and_then(Value::as_array_mut).into_iter().flatten();
        details.for_each(|detail| scrub_detail(scrubber, detail));
    }
    // Serialized again, so that an escape such as `\/` cannot hide a secret from the scrubber.
    let normalized_json = filtered_json.to_string().into_bytes();
    match scrubber.scrub_text(&normalized_json) {
        scrubbed_json if filtered_json == original_json && *scrubbed_json == normalized_json => {
            scrubber.scrub_text(json)
        }
        scrubbed_json => scrubbed_json.into_owned().into(),
    }
}

/// A detail's `value` is base64 protobuf and may echo the request. The optional `debug` is the same message as JSON.
fn scrub_detail(scrubber: &dyn Scrub, detail: &mut Value) {
    if let Some(Value::String(value)) = detail.get_mut("value") {
        let message = BASE64.decode(value.trim_end_matches('=')).unwrap_or_default();
        let scrubbed_message = scrubber.scrub_message("", Direction::Response, Codec::Proto, &message);
        if message.is_empty() || *scrubbed_message != message {
            *value = BASE64.encode(scrubbed_message);
        }
    }
    if let Some(debug_json) = detail.get_mut("debug") {
        let json = debug_json.to_string();
        *debug_json =
            serde_json::from_slice(&scrubber.scrub_message("", Direction::Response, Codec::Json, json.as_bytes()))
                .unwrap_or_default();
    }
}
