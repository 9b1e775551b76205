//! The request decoder, which dispatches to the decoder of the request's API.

use http::HeaderMap;
use llm::Failure;

use crate::api_kind::ApiKind;
use crate::decoded_request::DecodedRequest;
use crate::{chat, json, messages, responses};

/// Decodes a complete, decompressed `body`. A `count_tokens` body decodes as [`ApiKind::Messages`].
pub fn decode_request(api_kind: ApiKind, body: &[u8], headers: &HeaderMap) -> Result<DecodedRequest, Failure> {
    let text = json::decode_utf8(body)?;
    match api_kind {
        ApiKind::Messages => Ok(messages::decode_request(&text, headers)?),
        ApiKind::Chat => Ok(chat::decode_request(&text, headers)?),
        ApiKind::Responses => responses::decode_request(&text, headers),
    }
}
