//! JSON views of bytes, which are serialized without building a tree.

use std::io;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_transcode::transcode;

pub struct Base64<'a>(pub &'a [u8]);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0, &BASE64_STANDARD))
    }
}

/// An object with one key.
pub struct SingleEntry<T>(pub &'static str, pub T);

impl<T: Serialize> Serialize for SingleEntry<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.0, &self.1)])
    }
}

/// One valid JSON value.
pub struct JsonText<'a>(&'a [u8]);

impl<'a> JsonText<'a> {
    /// Validates by transcoding, which also rejects the depths and numbers that would fail in the middle of the output.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut deserializer = serde_json::Deserializer::from_slice(bytes);
        transcode(&mut deserializer, &mut serde_json::Serializer::new(io::sink())).ok()?;
        deserializer.end().ok().map(|()| Self(bytes))
    }
}

impl Serialize for JsonText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        transcode(&mut serde_json::Deserializer::from_slice(self.0), serializer)
    }
}

/// One or more valid JSON values, rendered as a list.
pub struct JsonLines<'a>(&'a [u8]);

impl<'a> JsonLines<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let lines = Self(bytes);
        let is_valid = lines.iter_values().all(|value| value.and_then(JsonText::parse).is_some());
        (is_valid && lines.iter_values().next().is_some()).then_some(lines)
    }

    fn iter_values(&self) -> impl Iterator<Item = Option<&'a [u8]>> {
        let values = serde_json::Deserializer::from_slice(self.0).into_iter::<&RawValue>();
        values.map(|value| Some(value.ok()?.get().as_bytes()))
    }
}

impl Serialize for JsonLines<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter_values().flatten().map(JsonText))
    }
}

/// Bytes of any format, as an object whose key names the format.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Content<'a> {
    Json(JsonText<'a>),
    Lines(JsonLines<'a>),
    Text(&'a str),
    Base64(Base64<'a>),
}

impl<'a> Content<'a> {
    pub fn from_text_or_binary(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).map_or(Self::Base64(Base64(bytes)), Self::Text)
    }
}

/// Bytes that should be JSON, rendered as that value or else as [`Content`].
pub struct JsonOrContent<'a>(pub &'a [u8]);

impl Serialize for JsonOrContent<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match JsonText::parse(self.0) {
            Some(json) => json.serialize(serializer),
            None => Content::from_text_or_binary(self.0).serialize(serializer),
        }
    }
}
