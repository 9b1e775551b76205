//! A fake Devin upstream: acceptance rules, scripted turns, faults and replay.
//!
//! A [`Config`] starts a [`Stub`]. A chat that passes the rules gets the first scripted [`Turn`] that matches it, or
//! else the [`Scenario`]. A [`JournalSnapshot`] lists the received requests. This crate simulates Devin; the [`mock`]
//! crate provides the server, the faults and the replay for any service.
//!
//! ```
//! use stub::{Config, KnownError, Turn};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stub::Error> {
//! let read_turn = Turn::new().thinking("First the file.").call("read", r#"{"path":"a.txt"}"#);
//! let stub = Config::default().turn(read_turn).turn(Turn::new().error(KnownError::E12)).start().await?;
//! println!("point the client at {}", stub.url());
//! assert!(stub.refusals().is_empty());
//! # Ok(()) }
//! ```

mod accounts;
mod answer;
mod auth;
mod call;
mod catalog;
mod chat;
pub mod command;
mod conditions;
mod config;
mod deltas;
mod errors;
mod family;
mod handle;
mod rejection;
mod replay;
mod response;
mod rules;
mod scenario;
mod script;
mod simulator;
mod state;
mod unary;
mod usage;

pub use accounts::{Plan, Quota};
pub use answer::{ANSWER, THINKING};
pub use auth::derive_session_token;
pub use catalog::{DEFAULT_MODEL, Effort, Model, Router};
pub use conditions::ServiceConditions;
pub use config::Config;
pub use deltas::DeltaOptions;
pub use devin_proto::common::StopReason;
pub use errors::{KnownError, build_quota_status, build_rate_limit_status};
pub use family::ModelFamily;
pub use handle::{Error, JournalSnapshot, ReceivedRequest, Stub};
pub use mock::{Abort, Fault, ReplayError, ResponseBody};
pub use replay::{Replay, ReplayOptions, TOKEN_EXCHANGE_PATHS};
pub use rpc::{Code, Status};
pub use rules::{BLOCKED_MARKER, FLAGGED_MARKER, Violation, list_rejecting_rules};
pub use scenario::{PARTIAL_TEXT, Scenario};
pub use script::{ScriptError, Turn, TurnCondition, parse_script};
pub use usage::Usage;
