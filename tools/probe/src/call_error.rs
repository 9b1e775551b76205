//! The error of an upstream call.

use std::time::Duration;

use account::{ErrorClass, KnownError};

/// An error of the call itself, as opposed to an error in building the request or printing the response.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("{}", redact::redact_text(&.0.to_string()))]
    Upstream(rpc::Error),
    #[error("no complete response within {} (--timeout)", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("the response does not match the schema: {0}")]
    Decode(prost::DecodeError),
}

impl CallError {
    /// Whether the account has reached a rate limit or exhausted its quota.
    pub fn is_rate_limit(&self) -> bool {
        matches!(self, Self::Upstream(error) if matches!(account::classify_error(error), ErrorClass::RateLimited(..)))
    }

    /// Whether the server's message identifies one of `known_errors`.
    pub fn is_one_of(&self, known_errors: &[KnownError]) -> bool {
        let known_error = self.get_server_status().and_then(|status| KnownError::from_message(&status.message));
        known_error.is_some_and(|known_error| known_errors.contains(&known_error))
    }

    /// Returns the error status, if the server sent one.
    pub fn get_server_status(&self) -> Option<&rpc::Status> {
        if let Self::Upstream(rpc::Error::Server(status)) = self { Some(status) } else { None }
    }
}
