//! Decodes one response into events: [`frame`] parses, [`sequencer`] orders tool calls, and [`emitter`] maps the
//! output to the client's request. [`decoder`] connects them.

mod arguments;
mod decoder;
mod emitter;
mod error;
mod frame;
mod freeform;
mod sequencer;
mod stop_sequences;

pub use decoder::{ResponseDecoder, ResponseOutcome};
pub use error::DecodeError;
pub use frame::ResponseFrame;
