//! Converts the HTTP client's errors to transport errors.

use std::error::Error as _;

use crate::TransportError;

/// Distinguishes a request that was never sent from one whose response was interrupted.
pub trait ClassifyError {
    fn classify_error(self) -> TransportError;
}

impl ClassifyError for reqwest::Error {
    fn classify_error(self) -> TransportError {
        if self.is_connect() {
            TransportError::Unreachable(format_causes(self))
        } else {
            TransportError::Reset(format_causes(self))
        }
    }
}

/// Formats the two innermost causes of `error`. The outer ones name only the layer and the URL.
pub(super) fn format_causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain: Vec<_> =
        std::iter::successors(error.source(), |&cause| cause.source()).map(|cause| cause.to_string()).collect();
    if chain.is_empty() { error.to_string() } else { chain[chain.len().saturating_sub(2)..].join(": ") }
}
