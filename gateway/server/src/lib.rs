//! The gateway: configuration, admission, routes and streaming.
//!
//! `router` maps a request to its handler, after `origin_guard`. A POST under `/v1` is authenticated by `admission` and
//! gets a `RequestContext`, which writes exactly one row however the request ends. If `route_table` has a route for its
//! model, `relay` forwards it; otherwise it becomes a `turn` on the [`llm::Adapter`] that `upstream` constructs.
//!
//! One thread does all the I/O, and a turn runs inside its connection's task, so a disconnect cancels it.

mod active_requests;
mod admission;
mod batch;
mod body;
mod client_log;
pub mod command;
mod config;
mod endpoints;
mod gateway;
mod keys;
mod limits;
mod listener;
mod log;
mod metrics;
mod model_allowlist;
mod origin_guard;
mod relay;
mod request_context;
mod request_tracker;
mod respond;
mod route_table;
mod router;
mod shutdown;
mod turn;
mod upstream;
