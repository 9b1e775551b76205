//! Connect's error object.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::code::Code;

/// An error as a server sends it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<StatusDetail>,
}

/// A protobuf message that a server attached to an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusDetail {
    /// The message's full name, such as `google.rpc.RetryInfo`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The encoded message, in base64.
    #[serde(default)]
    pub value: String,
    /// The same message as JSON, if the server added it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debug: Option<Value>,
}

impl Status {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Vec::new() }
    }

    /// The body of a failed unary call.
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into_bytes()
    }

    /// Parses an error object and skips malformed details. A missing or undefined code becomes `fallback_code`;
    /// without one, returns `None`.
    pub fn from_json(error: &Value, fallback_code: Option<Code>) -> Option<Self> {
        let code = error["code"].as_str().and_then(|name| name.parse().ok()).or(fallback_code)?;
        let details = error["details"].as_array().into_iter().flatten();
        Some(Self {
            code,
            message: error["message"].as_str().unwrap_or_default().into(),
            details: details.filter_map(|detail| StatusDetail::deserialize(detail).ok()).collect(),
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => write!(f, "{}", self.code)?,
            message => write!(f, "{}: {message}", self.code)?,
        }
        self.details.iter().try_for_each(|detail| write!(f, " {detail}"))
    }
}

/// Omits `value`, because text redaction cannot find a credential in base64.
impl fmt::Display for StatusDetail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.debug {
            Some(json) => write!(f, "[{} {json}]", self.type_name),
            None => write!(f, "[{}]", self.type_name),
        }
    }
}
