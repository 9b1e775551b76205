//! An error in `.proto` source.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct SourceError {
    /// One-based.
    pub line: u32,
    pub reason: String,
}

pub(super) type SourceResult<T = ()> = Result<T, SourceError>;
