//! The `protocensus` command: the schema diff, and the commands that read traffic.

mod census;
pub mod command;
mod decode;
mod defaults;
mod diff;
mod output;
mod payload;
mod recordings;

pub use defaults::Defaults;
