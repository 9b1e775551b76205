//! The gateway's binary against the stub.

mod access;
mod browser;
mod client;
mod damage;
mod diagnostics;
mod faults;
mod fixture;
mod model_allowlist;
mod operation;
mod recordings;
mod relay;
mod shutdown;
mod soak;
mod state;
pub mod timeout;
mod websocket;
