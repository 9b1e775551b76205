use std::io;

use crate::format::VERSION;

/// A failure to read a recording.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a recording")]
    NotARecording,
    #[error("the recording has format version {0}, and this program reads version {VERSION}")]
    Version(u16),
    #[error("the record at byte {offset} is corrupt: {reason}")]
    Corrupt { offset: u64, reason: &'static str },
}
