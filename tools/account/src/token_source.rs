use std::fmt;
use std::path::PathBuf;

/// The source of a token, for diagnostics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokenSource {
    Explicit,
    EnvironmentVariable(&'static str),
    File(PathBuf),
}

impl fmt::Display for TokenSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Explicit => f.write_str("the settings"),
            Self::EnvironmentVariable(name) => f.write_str(name),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
