//! How a recorded call ended.

use recording::{CallError, CallOutcome};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Clean,
    #[serde(rename = "error")]
    ServerError,
    #[serde(rename = "page")]
    UnexpectedHttpResponse,
    #[serde(rename = "fault")]
    TransportError,
    Cancelled,
    /// The recording ends before the call does.
    Unfinished,
}

impl Ending {
    pub(crate) fn from_outcome(outcome: &CallOutcome) -> Self {
        match outcome {
            CallOutcome::Clean => Self::Clean,
            CallOutcome::Cancelled => Self::Cancelled,
            CallOutcome::Failed(CallError::Server(_)) => Self::ServerError,
            CallOutcome::Failed(CallError::UnexpectedHttpResponse { .. }) => Self::UnexpectedHttpResponse,
            CallOutcome::Failed(CallError::Transport(_)) => Self::TransportError,
        }
    }

    pub(crate) fn get_description(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::ServerError => "with an error status",
            Self::UnexpectedHttpResponse => "with an HTTP error page",
            Self::TransportError => "with a transport error",
            Self::Cancelled => "cancelled",
            Self::Unfinished => "unfinished",
        }
    }
}
