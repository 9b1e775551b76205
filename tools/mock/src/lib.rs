//! A mock server for any Connect service: a request journal, fault injection and replay.
//!
//! A [`Server`] decodes each request to protobuf, asks its [`Service`] for a [`ResponsePlan`], and executes the plan in
//! the call's codec. A [`Fault`] or a [`Replay`] can supply the plan. The crate contains no schema: the caller passes
//! the methods to serve in [`ServerConfig`].

mod body;
mod codec;
mod dispatcher;
mod fault;
mod journal;
mod listener;
mod plan;
mod replay;
mod server;
mod service;
mod shared_socket;
mod timeout;

pub use body::ResponseBody;
pub use codec::{MethodIndex, RequestBodyError, index_methods};
pub use fault::Fault;
pub use journal::{JournalSnapshot, ReceivedRequest};
pub use plan::{Abort, BodyAction, ResponsePlan};
pub use replay::{Replay, ReplayConfig, ReplayError, ReplayMiss};
pub use server::{Server, ServerConfig};
pub use service::{IncomingCall, Service};
pub use timeout::{TimeoutError, run_with_timeout};
