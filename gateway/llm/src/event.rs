//! The events of a streamed answer.

use serde::Serialize;

use crate::request::{Signature, ToolName};
use crate::search::Search;

/// One step of an answer. A complete answer ends in exactly one [`Event::Finish`]; any other ends in a failure.
///
/// Producers maintain two invariants, so that no API has to buffer or reorder. Deltas are never empty. A call is
/// contiguous: its input directly follows its [`Event::CallStart`], and any other event ends it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Thinking(String),
    /// Signs the latest thinking block, even if text or calls came in between. If there is none, or it is already
    /// signed, this represents a thinking block without text.
    Signature(Signature),
    /// Reasoning whose text the provider withheld.
    RedactedThinking(Signature),
    Text(String),
    /// The id is unique in the conversation, of `[A-Za-z0-9_-]` and at most 64 characters long.
    CallStart {
        id: String,
        name: ToolName,
        #[serde(rename = "freeform")]
        is_freeform: bool,
    },
    /// Input for the open call. A function call's deltas concatenate to a JSON object unless the output was truncated.
    CallInput(String),
    /// A web search that the gateway ran for the model.
    Search(Search),
    Finish(Finish),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finish {
    pub reason: StopReason,
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    #[default]
    EndTurn,
    /// The turn made a tool call and was not truncated.
    ToolCalls,
    /// The output limit was reached. The last call's input may be truncated.
    Length,
    /// The client's stop sequence that matched.
    StopSequence(String),
    ContentFilter,
}

/// Token counts in disjoint classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    #[serde(rename = "input")]
    pub input_tokens: u64,
    #[serde(rename = "cache_read")]
    pub cache_read_tokens: u64,
    #[serde(rename = "cache_write")]
    pub cache_write_tokens: u64,
    /// Includes thinking tokens.
    #[serde(rename = "output")]
    pub output_tokens: u64,
}

impl Usage {
    /// Returns the prompt's token count, cached or not.
    pub fn count_prompt_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.cache_read_tokens).saturating_add(self.cache_write_tokens)
    }

    pub fn count_total_tokens(&self) -> u64 {
        self.count_prompt_tokens().saturating_add(self.output_tokens)
    }
}
