//! The Messages, Chat Completions and Responses APIs as state machines between bytes and [`llm`].
//!
//! [`decode_request`] parses a request body. An [`Encoder`] writes the streaming or non-streaming response, and
//! [`build_error_response`] formats a failure that precedes it. A [`WebSocketSession`] stores the conversation of one
//! Responses WebSocket. The crate performs no I/O and depends on no upstream or clock.
//!
//! ```
//! use api::{ApiKind, Encoder};
//! use llm::{Event, Finish};
//!
//! let body = br#"{"model": "swe-2", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}"#;
//! let decoded_request = api::decode_request(ApiKind::Chat, body, &http::HeaderMap::new())?;
//!
//! let mut encoder = Encoder::new(decoded_request.response_options, "1", "swe-2-high", 1_800_000_000);
//! let mut buffer = Vec::new();
//! encoder.write_event(Event::Text("Hello".into()), &mut buffer);
//! encoder.write_event(Event::Finish(Finish::default()), &mut buffer);
//! assert!(buffer.ends_with(b"data: [DONE]\n\n"));
//! # Ok::<(), llm::Failure>(())
//! ```

mod api_kind;
mod chat;
mod citation;
mod client;
mod decoded_request;
mod decoder;
mod encoder;
mod error;
mod json;
mod messages;
mod metadata;
mod models;
mod openai;
pub mod relay;
mod request;
mod request_error;
mod responses;
mod session;
mod sse;

pub use api_kind::ApiKind;
pub use client::Client;
pub use decoded_request::{DecodedRequest, ResponseOptions};
pub use decoder::decode_request;
pub use encoder::Encoder;
pub use error::{ErrorResponse, build_error_response, get_status_code};
pub use messages::encode_token_count;
pub use models::{ModelQuery, encode_model, encode_model_list};
pub use session::{SessionRequest, WebSocketSession};
