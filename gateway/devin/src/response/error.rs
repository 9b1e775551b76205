//! The errors of response decoding.

use super::frame::FrameError;

/// An invalid response for which the upstream reported no error.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("cannot decode an upstream frame: {0}")]
    Malformed(#[from] FrameError),
    #[error("the upstream's stream ended without a stop reason")]
    Truncated,
    #[error("the upstream stopped the answer with an error")]
    Aborted,
    #[error("the provider's content filter stopped the answer")]
    Filtered,
    #[error("the answer was empty")]
    Empty,
    #[error("the upstream sent tool arguments that belong to no open call")]
    OrphanArguments,
    #[error("the model's tool arguments are not a JSON object")]
    InvalidArguments,
    #[error("the model's answer is not JSON, which the requested output format requires")]
    NotStructured,
}
