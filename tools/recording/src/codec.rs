use serde::{Deserialize, Serialize};

/// How messages are encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Codec {
    #[default]
    Proto,
    Json,
}

impl Codec {
    /// Returns the `content-type` of a request and of its response.
    pub fn get_content_type(self, is_streaming: bool) -> &'static str {
        match (self, is_streaming) {
            (Self::Proto, false) => "application/proto",
            (Self::Proto, true) => "application/connect+proto",
            (Self::Json, false) => "application/json",
            (Self::Json, true) => "application/connect+json",
        }
    }
}
