//! The scrubber for recordings of Devin's traffic.
//!
//! Credential fields and credentials in text become [`redact::REDACTED`]. Responses of the auth and seat services
//! contain personal data, so their strings and unknown payloads are cleared, except the strings of `PlanInfo`.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use prost_reflect::DescriptorPool;
use recording::{Direction, Scrub};
use redact::redact_bytes;
use redact::scrub::{PrivateResponses, ScrubPlan, scrub_message};
use rpc::Codec;

use crate::token_format::register_token_prefixes;

const PRIVATE_RESPONSES: PrivateResponses = PrivateResponses {
    path_prefixes: &["/exa.auth_pb.", "/exa.seat_management_pb."],
    // The team settings nested in `PlanInfo` can contain secrets, so their strings are still emptied.
    public_messages: &["exa.codeium_common_pb.PlanInfo"],
};

static PINNED_PLAN: LazyLock<ScrubPlan> =
    LazyLock::new(|| ScrubPlan::new(devin_proto::get_descriptor_pool(), PRIVATE_RESPONSES));

/// Builds a scrubber for the pinned schema. In a method that the schema lacks, every field is treated as unknown.
pub fn build_scrubber() -> Arc<dyn Scrub> {
    register_token_prefixes();
    Arc::new(Scrubber(None))
}

/// Like [`build_scrubber`], but uses `schema`, which need not be Devin's, for the methods that it defines.
pub fn build_schema_scrubber(schema: &DescriptorPool) -> Arc<dyn Scrub> {
    register_token_prefixes();
    Arc::new(Scrubber(Some(ScrubPlan::new(schema, PRIVATE_RESPONSES))))
}

struct Scrubber(Option<ScrubPlan>);

impl Scrub for Scrubber {
    fn scrub_message<'a>(&self, path: &str, direction: Direction, codec: Codec, message: &'a [u8]) -> Cow<'a, [u8]> {
        let plan = self.0.as_ref().filter(|plan| plan.has_method(path)).unwrap_or_else(|| &PINNED_PLAN);
        scrub_message(plan, path, direction, codec, message)
    }

    fn scrub_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        redact_bytes(text).map_or(text.into(), Cow::Owned)
    }
}

#[cfg(test)]
mod tests;
