//! Starts coding clients against the gateway, and starts the gateway if none is running.
//!
//! [`run_client`] finds a gateway that meets the [`GatewayRequirements`] among the published [`GatewayInstance`]s, or
//! starts one in the background. It then builds the client's arguments, environment and files for one invocation,
//! without modifying the client's own configuration. Claude Code calls back through a [`Hook`].

mod arguments;
pub mod background;
mod claude;
mod client;
mod codex;
mod endpoint;
mod ensure;
mod environment;
mod error;
mod files;
mod gateway_query;
mod hooks;
mod instance;
mod launcher;
mod layers;
mod log_file;
mod plan;
mod roles;

pub use client::{Client, Launch, LaunchOptions};
pub use endpoint::{KEY_HEADER, derive_launcher_key};
pub use ensure::GatewayRequirements;
pub use error::Error;
pub use gateway_query::ClientRoute;
pub use hooks::Hook;
pub use instance::{GatewayInstance, InstanceState, format_local_url, get_build_time};
pub use launcher::{explain_launch, run_client};
pub use log_file::rotate_log;
