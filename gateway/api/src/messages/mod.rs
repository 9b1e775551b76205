//! Anthropic's Messages API.

mod built_in_tools;
mod history;
mod request;
mod response;

pub(crate) use request::decode_request;
pub(crate) use response::MessagesWriter;

use crate::json::{object, to_vec};

/// Encodes the response body of `count_tokens`.
pub fn encode_token_count(input_tokens: u64) -> Vec<u8> {
    to_vec(object! { "input_tokens": input_tokens })
}
