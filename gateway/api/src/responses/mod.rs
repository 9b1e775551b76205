//! OpenAI's Responses API, over HTTP and over a WebSocket.

mod input;
mod output;
mod request;
mod stream;
mod withheld_tools;

pub(crate) use input::ConversationContext;
pub(crate) use output::format_response_id;
pub(crate) use request::{RequestBody, build_unknown_response_error, decode_request};
pub(crate) use stream::ResponsesWriter;
