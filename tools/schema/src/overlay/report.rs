//! The results of reading and applying an overlay.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The result of a merge, as full names. An enum value is qualified by its enum.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverlayReport {
    /// The symbols that the overlay added.
    pub symbols: Vec<String>,
    /// The symbols that the extraction already has, which can be removed from the overlay.
    pub redundant: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum OverlayError {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("{} contains no .proto files", .0.display())]
    Empty(PathBuf),
    /// The message starts with the file path and, if known, the line number.
    #[error("{0}")]
    Invalid(String),
}
