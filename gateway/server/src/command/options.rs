//! The options that the subcommands share.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{self, PathBuf};

use crate::config::value::Scalar;
use crate::config::{self, ConfigSource};

#[derive(clap::Args)]
pub struct GlobalOptions {
    /// The configuration file [default: ~/.config/devin-2api/config.yaml]
    #[arg(long, global = true, value_name = "FILE", env = "DEVIN2API_CONFIG")]
    config: Option<PathBuf>,
    /// The directory for the database and recordings [default: ~/.local/state/devin-2api; with --stub, its subdirectory stub]
    #[arg(long, global = true, value_name = "DIR", env = "DEVIN2API_STATE_DIR")]
    state_dir: Option<PathBuf>,
    /// The address to serve on; port 0 picks a free one [default: server.listen, then 127.0.0.1:18089]
    #[arg(long, global = true, value_name = "ADDR", value_parser = parse_listen_address)]
    pub listen: Option<SocketAddr>,
    /// Answer from a built-in fake upstream; no credential is read and Devin is never called
    #[arg(long, global = true)]
    pub stub: bool,
}

#[derive(clap::Args)]
pub struct OutputFormat {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

fn parse_listen_address(text: &str) -> Result<SocketAddr, String> {
    SocketAddr::parse_text(text).ok_or_else(|| format!("expected {}", SocketAddr::EXPECTED))
}

/// Simulated turns have their own state by default, so that they never count as real usage.
fn get_stub_state_directory() -> Result<PathBuf, config::Error> {
    Ok(config::get_default_state_directory()?.join("stub"))
}

impl GlobalOptions {
    pub fn resolve_state_directory(&self) -> anyhow::Result<PathBuf> {
        Ok(match &self.state_dir {
            Some(directory) => path::absolute(directory)?,
            None if self.stub => get_stub_state_directory()?,
            None => config::get_default_state_directory()?,
        })
    }

    /// Lists the state directories in which to look for a gateway: the selected one, then by default the stub's.
    pub fn list_state_directories(&self) -> anyhow::Result<Vec<PathBuf>> {
        let stub_directory = (self.state_dir.is_none() && !self.stub).then(get_stub_state_directory).transpose()?;
        Ok([self.resolve_state_directory()?].into_iter().chain(stub_directory).collect())
    }

    pub fn has_explicit_config(&self) -> bool {
        self.config.is_some()
    }

    pub fn find_config_file(&self) -> io::Result<Option<PathBuf>> {
        Ok(self.config.as_ref().map(path::absolute).transpose()?.or_else(config::find_user_file))
    }

    /// With `--stub`, also starts the stub, which runs until the returned handle is dropped.
    pub async fn build_config_source(&self) -> anyhow::Result<(ConfigSource, Option<stub::Stub>)> {
        let file = self.find_config_file()?;
        let stub = if self.stub { Some(stub::Config::default().journal_capacity(0).start().await?) } else { None };
        Ok((ConfigSource { file, listen: self.listen, stub_url: stub.as_ref().map(stub::Stub::url) }, stub))
    }
}

impl OutputFormat {
    pub fn print_report(
        &self,
        json: &impl serde::Serialize,
        render_text: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        let output = match self.json {
            true => cli::escape_json_control_characters(&serde_json::to_string_pretty(json)?),
            false => cli::escape_control_characters(render_text().trim_end()).into_owned(),
        };
        Ok(writeln!(io::stdout(), "{output}")?)
    }
}
