//! Model descriptions.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// Reasoning effort, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl Effort {
    pub const ALL: [Self; 7] = [Self::None, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Parses `text`, ignoring letter case and separators, as in `X High`.
    pub fn from_name(text: &str) -> Option<Self> {
        let normalized_chars = || {
            text.chars()
                .filter(|character| !matches!(character, ' ' | '-' | '_'))
                .map(|character| character.to_ascii_lowercase())
        };
        Self::ALL.into_iter().find(|effort| normalized_chars().eq(effort.as_str().chars()))
    }
}

/// A model name that a client can request.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Model {
    pub id: String,
    pub display_name: String,
    /// The model's vendor, in lower case.
    pub owner: String,
    /// The target id, if `id` is an alias.
    pub alias_of: Option<String>,
    pub context_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    /// The levels that a request's effort selects from; empty if `id` is one fixed tier.
    pub efforts: Vec<Effort>,
    pub default_effort: Option<Effort>,
    pub capabilities: Capabilities,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Capabilities {
    #[serde(rename = "images")]
    pub supports_images: bool,
    #[serde(rename = "documents")]
    pub supports_documents: bool,
    #[serde(rename = "video")]
    pub supports_video: bool,
    #[serde(rename = "tool_calls")]
    pub supports_tool_calls: bool,
    #[serde(rename = "parallel_tool_calls")]
    pub supports_parallel_tool_calls: bool,
    #[serde(rename = "thinking")]
    pub supports_thinking: bool,
    #[serde(rename = "preserve_thinking")]
    pub preserves_thinking: bool,
}

/// The model that a request resolves to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelTarget {
    pub id: String,
    /// The upstream's catalog contains `id`.
    pub is_in_catalog: bool,
    /// The upstream assigns another model to each turn.
    pub is_router: bool,
}

/// The operator's run-time settings for one model name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelOverride {
    pub model: String,
    /// The name is omitted from model lists, but can still be requested.
    #[serde(default, rename = "hidden")]
    pub is_hidden: bool,
    /// The name that serves its requests instead.
    pub redirect: Option<String>,
}
