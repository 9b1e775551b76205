//! The API-independent form of a client's request.

use serde::Serialize;

use crate::media::Media;
use crate::model::Effort;
use crate::search::{Search, WebSearch};

/// One turn: the complete history and the options for continuing it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Request {
    /// The model name that the client requested, if any.
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// The client requests the model's faster and more expensive variant.
    #[serde(rename = "priority")]
    pub is_priority: bool,
    /// Instructions that precede the history. Later ones keep their position as [`Message::System`].
    pub system: String,
    /// As the client sent it: turns may be split, and calls and results unpaired or out of order.
    pub messages: Vec<Message>,
    /// Names are unique.
    pub tools: Vec<Tool>,
    /// Tools that the client can run but withholds from this turn. It must not receive a call to one.
    pub excluded_tools: Vec<ToolName>,
    pub tool_choice: ToolChoice,
    /// The client accepts at most one call per turn.
    #[serde(rename = "single_tool_call")]
    pub is_single_tool_call: bool,
    /// The client retries when a content filter stops the answer, so that stop must be reported as a refusal.
    #[serde(rename = "filter_is_refusal")]
    pub treats_filter_as_refusal: bool,
    /// Enables web search, which the gateway runs for the client.
    pub web_search: Option<WebSearch>,
    /// The answer's text must be JSON.
    pub output_format: Option<OutputFormat>,
    pub sampling: Sampling,
    pub stop_sequences: Vec<String>,
    /// The client's id for this conversation, distinct per subagent, if it sent one.
    #[serde(rename = "conversation")]
    pub conversation_id: Option<String>,
    /// Parameters that were understood but will have no effect, in the client's spelling.
    #[serde(rename = "dropped")]
    pub dropped_parameters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Instructions in the middle of the history.
    System(String),
    User(Vec<Part>),
    Assistant(Vec<Block>),
    ToolResult(ToolResult),
}

/// One item of a user message or a tool result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Media(Media),
}

/// Appends `paragraph` to `text`, separated by a blank line if both are non-empty.
pub fn append_paragraph(text: &mut String, paragraph: String) {
    if text.is_empty() {
        *text = paragraph;
    } else if !paragraph.is_empty() {
        text.extend(["\n\n", &paragraph]);
    }
}

/// One item of an assistant message.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Thinking(Thinking),
    Text(String),
    ToolCall(ToolCall),
    Search(Search),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Thinking {
    pub text: String,
    pub signature: Option<Signature>,
    /// The provider withheld the text; only the signature contains it.
    #[serde(rename = "redacted")]
    pub is_redacted: bool,
}

/// A provider's signature of its reasoning. Opaque to the APIs, which carry it to the client and back unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Signature(pub String);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolCall {
    pub id: String,
    pub name: ToolName,
    /// JSON text, which a client may have left invalid; or the raw text of a freeform call.
    pub input: String,
    #[serde(rename = "freeform")]
    pub is_freeform: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolResult {
    pub call_id: String,
    pub content: Vec<Part>,
    pub is_error: bool,
}

/// A tool as the client names it, with no limit on alphabet or length.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct ToolName {
    pub namespace: Option<String>,
    pub name: String,
}

impl ToolName {
    pub fn from_name(name: impl Into<String>) -> Self {
        Self { namespace: None, name: name.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tool {
    pub name: ToolName,
    pub description: String,
    pub input: ToolInput,
    /// The provider is asked to enforce the schema.
    #[serde(rename = "strict")]
    pub is_strict: bool,
    /// A call is an error unless it matches `input`: its schema, or its grammar as a regular expression.
    #[serde(rename = "validated")]
    pub is_validated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolInput {
    /// A JSON Schema as the client wrote it; empty if the client sent none.
    Schema(String),
    /// Free text, optionally in a grammar that the model should be shown.
    Freeform { grammar: Option<String> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(ToolName),
    WebSearch,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct OutputFormat {
    pub description: Option<String>,
    /// A JSON Schema; `None` accepts any JSON object.
    pub schema: Option<String>,
    /// The provider is asked to enforce `schema`.
    #[serde(rename = "strict")]
    pub is_strict: bool,
    /// The answer is an error unless it matches `schema`.
    #[serde(rename = "validated")]
    pub is_validated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Sampling {
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<u64>,
    pub seed: Option<u64>,
}
