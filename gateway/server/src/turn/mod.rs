//! A turn: one model call through the adapter, from the decoded request to the events of its answer.

mod active;
pub mod http;
pub mod state;
mod stream;
#[cfg(test)]
mod tests;
pub mod websocket;
