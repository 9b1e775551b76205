//! The neutral model that every client API and every upstream is translated to and from.
//!
//! A client's body becomes a [`Request`]. An [`Adapter`] answers it with a [`Turn`]: a stream of [`Event`]s that may
//! end in one [`Failure`]. [`Answer`] accumulates the events for a non-streaming client. [`AdapterAdmin`] exposes an
//! upstream's accounts to the operator, and [`StateStore`] persists their state.
//!
//! This crate does not depend on HTTP, a client API, protobuf or a particular upstream. Requests and events serialize
//! only for debug recordings; the administration types serialize for the admin API.

mod account;
mod adapter;
mod admin;
mod answer;
mod dropped_parameters;
pub mod envelope;
mod event;
mod failure;
mod media;
mod model;
mod progress;
mod request;
mod search;
mod state_store;

pub use account::{AccountStatus, Cooldown, CooldownScope, Quota, Spend};
pub use adapter::{Adapter, ModelGuard, PreparedTurn, Turn, TurnOptions};
pub use admin::{AdapterAdmin, CheckResult};
pub use answer::Answer;
pub use dropped_parameters::DroppedParameters;
pub use event::{Event, Finish, StopReason, Usage};
pub use failure::{Failure, FailureKind, FailureStage};
pub use media::{Media, MediaKind, MediaSource};
pub use model::{Capabilities, Effort, Model, ModelOverride, ModelTarget};
pub use progress::{ProgressSnapshot, TurnPhase, TurnProgress};
pub use request::{
    Block, Message, OutputFormat, Part, Request, Sampling, Signature, Thinking, Tool, ToolCall, ToolChoice, ToolInput,
    ToolName, ToolResult, append_paragraph,
};
pub use search::{Search, SearchHit, WebSearch};
pub use state_store::{SavedState, StateStore};
