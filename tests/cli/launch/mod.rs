//! The launcher, with a mock script as each client.

mod claude;
mod codex;
mod fixture;
mod gateway;
mod hooks;
mod process;
