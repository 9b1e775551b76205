//! The launcher's errors.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{client}` is not on PATH; install it with `npm install -g {package}`")]
    NotInstalled { client: String, package: &'static str },
    #[error(
        "{setting} points {client} at another provider, whose key and prompts would now go to the default one; \
         set via.{client} in the gateway's config.yaml to that provider's API root, or use --devin-only"
    )]
    OtherProvider { client: String, setting: String },
    #[error("{setting} would make the client bypass the gateway; {remedy}")]
    GatewayBypass { setting: String, remedy: &'static str },
    #[error("the value of --agents is not a JSON object or a file that contains one")]
    InvalidAgents,
    #[error("the path {} is not valid UTF-8, which the client's settings require", .0.display())]
    NonUtf8Path(PathBuf),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("the gateway at {url} does not respond: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("the gateway did not start; {} contains:\n{output}", log_path.display())]
    StartFailed { log_path: PathBuf, output: String },
    #[error(
        "{gateway} runs on another configuration file; stop it, name its file with --config, or give another --listen"
    )]
    ConfigMismatch { gateway: String },
    #[error("cannot replace {gateway}: {cause}")]
    InvalidReplacementConfig { gateway: String, cause: String },
    #[error("cannot replace {gateway}: it did not stop within {} s", timeout.as_secs())]
    StopTimeout { gateway: String, timeout: Duration },
    #[error("{gateway} has not reloaded its changed configuration; its log gives the reason: {cause}")]
    ReloadFailed { gateway: String, cause: Box<Error> },
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Process(#[from] io::Error),
}

impl Error {
    /// Returns a `map_err` argument for a failed `action` on `path`.
    pub(crate) fn from_io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }
}
