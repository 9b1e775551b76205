//! Inspection and editing of the bodies relayed between a client and another provider.

mod model;
mod outcome;
mod thinking;
mod usage;

pub use model::{find_model, has_single_model_key};
pub use outcome::{OutcomeDetector, StreamOutcome};
pub use thinking::remove_gateway_thinking;
pub use usage::UsageScanner;
