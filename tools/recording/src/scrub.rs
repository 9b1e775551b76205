//! The interface that removes secrets from a recording.

use std::borrow::Cow;

use serde::Serialize;

use crate::codec::Codec;

/// Whether a message is part of the request or the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Request,
    Response,
}

/// Removes secrets before they are written. Unchanged input is returned borrowed.
pub trait Scrub: Send + Sync {
    /// Scrubs a message of the method at `path`, or a segment of complete fields. `message` may be malformed.
    /// `path` is empty for an error detail.
    fn scrub_message<'a>(&self, path: &str, direction: Direction, codec: Codec, message: &'a [u8]) -> Cow<'a, [u8]>;

    /// Scrubs an annotation, an error message or a header value. JSON input must remain valid JSON.
    fn scrub_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]>;
}

/// Returns its input unchanged, for traffic that contains no secrets.
pub struct NoOpScrubber;

impl Scrub for NoOpScrubber {
    fn scrub_message<'a>(&self, _: &str, _: Direction, _: Codec, message: &'a [u8]) -> Cow<'a, [u8]> {
        message.into()
    }

    fn scrub_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        text.into()
    }
}
