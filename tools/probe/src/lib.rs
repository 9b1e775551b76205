//! Sends manual calls to an upstream, checks it against the documented rules, and load-tests a gateway.
//!
//! [`command`] is the `probe` program. One `UpstreamClient` signs, times out and records every upstream call.

mod arguments;
mod assign;
mod call;
mod call_error;
mod catalog;
mod chat;
mod chat_output;
pub mod command;
mod conform;
mod load;
mod method;
mod options;
mod output;
mod quota;
mod request;
mod rerun;
mod status;
mod turn;
mod upstream;
mod websearch;
