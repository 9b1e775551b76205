//! The conditions that select a scripted turn.

use devin_proto::api::{self, GetChatMessageRequest};
use devin_proto::common::ChatMessageSource;
use serde::Deserialize;
use wildmatch::WildMatch;

/// Selects the requests that a turn answers. A request must satisfy every field that is set.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TurnCondition {
    /// The uid in the request, with `*` as a wildcard.
    pub model: Option<String>,
    /// Text in the system prompt.
    #[serde(rename = "system")]
    pub system_text: Option<String>,
    /// Text in the first message, which contains an agent's or a subagent's task.
    #[serde(rename = "first")]
    pub first_message_text: Option<String>,
    /// Text in the messages after the last assistant turn.
    #[serde(rename = "last")]
    pub latest_message_text: Option<String>,
    /// Whether the request declares tools.
    #[serde(rename = "tools")]
    pub has_tools: Option<bool>,
    /// The name of a tool that the request declares.
    pub tool: Option<String>,
    /// The token in the request's Metadata.
    pub token: Option<String>,
    /// A method's name or path. Without it, a turn answers only chats.
    pub rpc: Option<String>,
}

impl TurnCondition {
    pub fn match_model(uid: &str) -> Self {
        Self { model: Some(uid.to_owned()), ..Self::default() }
    }

    pub fn match_system_prompt(text: &str) -> Self {
        Self { system_text: Some(text.to_owned()), ..Self::default() }
    }

    pub fn match_first_message(text: &str) -> Self {
        Self { first_message_text: Some(text.to_owned()), ..Self::default() }
    }

    pub fn match_latest_messages(text: &str) -> Self {
        Self { latest_message_text: Some(text.to_owned()), ..Self::default() }
    }

    pub fn match_tools(has_tools: bool) -> Self {
        Self { has_tools: Some(has_tools), ..Self::default() }
    }

    pub fn match_token(token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..Self::default() }
    }

    /// Matches calls to `method`. A unary call gets the turn's pauses, then its error, fault or response message, or
    /// else the default response.
    pub fn match_rpc(method: &str) -> Self {
        Self { rpc: Some(method.to_owned()), ..Self::default() }
    }

    pub(super) fn matches_request(&self, path: &str, token: &str, chat: &GetChatMessageRequest) -> bool {
        let is_satisfied =
            |expected: &Option<String>, predicate: &dyn Fn(&str) -> bool| expected.as_deref().is_none_or(predicate);
        matches_method(self.rpc.as_deref().unwrap_or(api::GET_CHAT_MESSAGE), path)
            && is_satisfied(&self.token, &|expected| expected == token)
            && is_satisfied(&self.model, &|pattern| WildMatch::new(pattern).matches(&chat.chat_model_uid))
            && is_satisfied(&self.system_text, &|text| chat.prompt.contains(text))
            && is_satisfied(&self.first_message_text, &|text| {
                chat.chat_message_prompts.first().is_some_and(|message| message.prompt.contains(text))
            })
            && is_satisfied(&self.latest_message_text, &|text| {
                iter_latest_texts(chat).any(|message_text| message_text.contains(text))
            })
            && is_satisfied(&self.tool, &|name| chat.tools.iter().any(|tool| tool.name == name))
            && self.has_tools.is_none_or(|has_tools| has_tools != chat.tools.is_empty())
    }
}

pub(super) fn matches_method(name: &str, path: &str) -> bool {
    path == name || path.rsplit('/').next() == Some(name)
}

/// Iterates over the texts after the last assistant turn, newest first. Agents append reminders as separate messages.
pub(crate) fn iter_latest_texts(chat: &GetChatMessageRequest) -> impl Iterator<Item = &str> {
    let messages = chat.chat_message_prompts.iter().rev();
    messages.take_while(|message| message.source() != ChatMessageSource::System).map(|message| message.prompt.as_str())
}
