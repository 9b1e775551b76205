//! The errors that stop an extraction. An unreadable file inside an input is skipped and reported instead.

use std::io;
use std::path::PathBuf;

use crate::location::SkippedInput;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Input { path: PathBuf, source: io::Error },
    #[error("{} is empty", .0.display())]
    EmptyInput(PathBuf),
    #[error("cannot write {}", path.display())]
    Output { path: PathBuf, source: io::Error },
    #[error("{} is not a directory; the last argument must be the output directory", .0.display())]
    NotADirectory(PathBuf),
    #[error(
        "{} already exists, and protoextract did not write it; move it or choose another output directory",
        .0.display()
    )]
    OutputConflict(PathBuf),
    #[error("{} is not a protoextract manifest", path.display())]
    InvalidManifest { path: PathBuf, source: serde_json::Error },
    #[error("{} has format version {version}, and this build reads up to {max_version}", path.display())]
    UnsupportedManifestVersion { path: PathBuf, version: u32, max_version: u32 },
    #[error(transparent)]
    InvalidSet(#[from] schema::ParseError),
    #[error("the descriptor set is truncated: it ends inside a file")]
    TruncatedSet,
    #[error("found no protobuf descriptors; run protoextract on it for a diagnosis")]
    NoSchema,
    /// No schema was found, and this is the first input that was skipped.
    #[error("{0}")]
    Skipped(SkippedInput),
}
