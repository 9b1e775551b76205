//! Runs the five binaries as a user would. One test binary, so that it links once.

#![cfg(feature = "bindings")]
#![allow(clippy::unwrap_used, reason = "a failed step should fail its test")]

mod census;
mod census_crafted;
mod credentials;
mod decode;
mod diff;
mod diff_forms;
mod diff_reports;
mod extract;
mod extract_recovery;
mod gateway;
#[cfg(unix)]
mod launch;
mod probe;
mod source;
mod stub;
mod support;
