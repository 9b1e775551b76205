//! Removes credentials from a message, guided by its schema.

mod json;
mod plan;
mod proto;

use std::borrow::Cow;

pub use plan::{PrivateResponses, ScrubPlan};
use recording::{Codec, Direction};

/// Returns `message` borrowed if it needs no change.
pub fn scrub_message<'a>(
    plan: &ScrubPlan,
    path: &str,
    direction: Direction,
    codec: Codec,
    message: &'a [u8],
) -> Cow<'a, [u8]> {
    let scope = plan.get_root_scope(path, direction);
    let scrubbed_message = match codec {
        Codec::Proto => proto::scrub_message(scope, message),
        Codec::Json => json::scrub_message(scope, message),
    };
    scrubbed_message.map_or(message.into(), Cow::Owned)
}
