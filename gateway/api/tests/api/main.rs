//! The three APIs, through the crate's public interface.

mod accumulate;
mod built_in_tools;
mod constraints;
mod errors;
mod faults;
mod models;
mod properties;
mod relay;
mod requests;
mod session;
mod support;
