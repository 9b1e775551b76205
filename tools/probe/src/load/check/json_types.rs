//! The JSON fields of the three client APIs that the checker reads.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::answer::Answer;

/// A string that is borrowed unless it has escapes. serde does not borrow a `Cow` directly inside an `Option`.
#[derive(Deserialize)]
pub struct BorrowedText<'a>(#[serde(borrow)] pub Cow<'a, str>);

#[derive(Deserialize)]
pub struct ChatCompletion<'a> {
    #[serde(borrow)]
    pub choices: Option<Vec<ChatChoice<'a>>>,
    pub error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct ChatChoice<'a> {
    #[serde(borrow, alias = "message")]
    pub delta: ChatDelta<'a>,
    pub finish_reason: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct ChatDelta<'a> {
    #[serde(borrow)]
    pub content: Option<BorrowedText<'a>>,
    pub tool_calls: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct MessagesEvent<'a> {
    pub r#type: &'a str,
    #[serde(default, borrow)]
    pub delta: ContentPart<'a>,
    #[serde(default, borrow)]
    pub content_block: ContentPart<'a>,
    pub error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct MessagesBody<'a> {
    #[serde(borrow)]
    pub content: Vec<ContentPart<'a>>,
    pub stop_reason: Option<IgnoredAny>,
}

/// A content block, a content block delta, or an output item.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContentPart<'a> {
    pub r#type: &'a str,
    #[serde(borrow)]
    pub text: Cow<'a, str>,
    pub content: Option<Vec<ContentPart<'a>>>,
    pub stop_reason: Option<IgnoredAny>,
}

pub fn collect_answer(parts: &[ContentPart]) -> Answer {
    let mut answer = Answer::default();
    for part in parts.iter().flat_map(|part| [part].into_iter().chain(part.content.iter().flatten())) {
        match part.r#type {
            "text" | "output_text" => answer.append_text(&part.text),
            "tool_use" | "function_call" | "custom_tool_call" => answer.has_tool_call = true,
            _ => {}
        }
    }
    answer
}

#[derive(Deserialize)]
pub struct ResponsesEvent<'a> {
    pub r#type: &'a str,
    pub sequence_number: Option<u64>,
    #[serde(default, borrow)]
    pub delta: Cow<'a, str>,
    #[serde(default, borrow)]
    pub message: Cow<'a, str>,
    pub response: Option<ResponsesBody<'a>>,
}

#[derive(Deserialize)]
pub struct ResponsesBody<'a> {
    pub status: &'a str,
    #[serde(default)]
    pub output: Vec<ContentPart<'a>>,
    pub error: Option<&'a RawValue>,
}

impl ResponsesBody<'_> {
    pub fn to_answer(&self) -> Result<Answer> {
        let is_finished = matches!(self.status, "completed" | "incomplete");
        ensure!(is_finished, "the response is {}: {}", self.status, self.error.map_or("", RawValue::get));
        Ok(collect_answer(&self.output))
    }
}
