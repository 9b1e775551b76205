//! The options that every subcommand accepts.

use std::path::PathBuf;
use std::time::Duration;

use rpc::BaseUrl;
use secrecy::SecretString;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct CommonOptions {
    /// The base URL of the upstream [default: the credential's server]
    #[arg(long, global = true, value_name = "URL")]
    pub base_url: Option<BaseUrl>,
    /// The credential [default: DEVIN_TOKEN, WINDSURF_API_KEY, then the Devin CLI's login]
    #[arg(long, global = true)]
    pub token: Option<SecretString>,
    /// Write a scrubbed recording of each request to this directory
    #[arg(long = "record", global = true, value_name = "DIR")]
    pub record_directory: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long = "json", global = true)]
    pub is_json: bool,
    /// The timeout for each request
    #[arg(long, global = true, default_value = "5m", value_parser = humantime::parse_duration, value_name = "DURATION")]
    pub timeout: Duration,
    /// An http, https, socks5 or socks5h proxy [default: from the environment]
    #[arg(long, global = true, value_name = "URL")]
    pub proxy: Option<String>,
    /// Use HTTP/2
    #[arg(long, global = true)]
    pub http2: bool,
    /// The client name to report, as the gateway's devin.client_name [default: devin-2api]
    #[arg(long, global = true, value_name = "NAME")]
    pub client_name: Option<String>,
    /// The client version to report [default: the version of probe]
    #[arg(long, global = true, value_name = "VERSION")]
    pub client_version: Option<String>,
}
