//! The supported clients, and the options of one invocation.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::endpoint::{GatewayEndpoint, extract_authority};
use crate::error::Error;

/// Displays as the name of the client's executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Client {
    Claude,
    Codex,
}

impl Client {
    pub fn find_executable(self) -> Result<PathBuf, Error> {
        let package = match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
        };
        which::which(self.to_string()).map_err(|_| Error::NotInstalled { client: self.to_string(), package })
    }
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct LaunchOptions {
    /// Run every model on Devin, including auxiliary requests; no provider login is needed
    #[arg(long)]
    pub devin_only: bool,
    /// Add a delegation skill; on Claude Code also a reviewer on your own model and two hooks
    #[arg(long)]
    pub orchestrate: bool,
    /// Let the subagents use your MCP tools
    #[arg(long)]
    pub subagent_mcp: bool,
    /// Print what would run, and start no gateway or session
    #[arg(long)]
    pub explain: bool,
}

/// One invocation of a client.
pub struct Launch {
    pub client: Client,
    /// From [`Client::find_executable`].
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub options: LaunchOptions,
    pub state_dir: PathBuf,
}

impl Launch {
    /// Fails if `setting` selects a provider at `url`, but the gateway would relay its requests to `default_host`.
    pub(crate) fn check_provider(
        &self,
        gateway: &GatewayEndpoint,
        setting: String,
        url: &str,
        default_host: &str,
    ) -> Result<(), Error> {
        let is_expected_provider =
            gateway.matches_url(url) || extract_authority(url).eq_ignore_ascii_case(default_host);
        if self.options.devin_only || gateway.has_custom_provider || is_expected_provider {
            return Ok(());
        }
        Err(Error::OtherProvider { client: self.client.to_string(), setting })
    }
}
