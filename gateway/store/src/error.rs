//! The crate's error type.

use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("{} has version {found_version}, but this program reads up to version {supported_version}; upgrade devin-2api", path.display())]
    UnsupportedVersion { path: PathBuf, found_version: usize, supported_version: usize },
    #[error(
        "{} is damaged: {cause}. Stop the gateway, then restore the file from a backup, or move it and its -wal and -shm \
         files away to start with an empty database, without the request history and the tokens",
        path.display()
    )]
    Damaged { path: PathBuf, cause: String },
    #[error("database error: {0}")]
    Database(rusqlite::Error),
    /// The caller's input is invalid. The string is the reason.
    #[error("{0}")]
    InvalidInput(String),
    #[error("{0}")]
    NotFound(String),
}

impl Error {
    pub(crate) fn for_path<E: std::error::Error + Send + Sync + 'static>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause: cause.into() }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Database(cause)
    }
}
