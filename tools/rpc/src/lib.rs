//! The [Connect protocol](https://connectrpc.com/docs/protocol): envelopes, compression and a client.
//!
//! A [`Client`] sends a [`Call`] and returns the response messages as bytes, so it serves generated and dynamic types
//! alike. A call with a [`recording::Recorder`] writes its raw frames to a file.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use futures_util::TryStreamExt;
//!
//! let client = rpc::Client::new(rpc::ClientOptions::default())?;
//! let call = rpc::Call::new("http://127.0.0.1:8080".parse()?, "/demo.Clock/Watch", bytes::Bytes::new());
//! let mut messages = client.call_streaming(call);
//! while let Some(message) = messages.try_next().await? {
//!     println!("{} bytes", message.len());
//! }
//! # Ok(()) }
//! ```

mod base_url;
mod call;
mod client;
pub mod end_of_stream;
pub mod envelope;
pub mod gzip;
mod setup_error;

pub use base_url::BaseUrl;
pub use call::Call;
pub use client::{
    ClassifyError, Client, ClientOptions, CoalescingBody, HttpVersion, MAX_RESPONSE_BYTES, MessageStream,
};
pub use recording::{CallError as Error, Code, Codec, Status, StatusDetail, TransportError};
pub use setup_error::SetupError;
