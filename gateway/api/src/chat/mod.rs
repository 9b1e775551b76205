//! OpenAI's Chat Completions API.

mod request;
mod response;

pub(crate) use request::decode_request;
pub(crate) use response::ChatWriter;
