//! The protobuf encoding of a request, shared by all of its attempts.

use std::sync::Arc;

use bytes::Bytes;
use devin_proto::api::GetChatMessageRequest as Chat;
use devin_proto::chat::{CacheControlType, ChatMessagePrompt, PromptCacheOptions};
use llm::{Block, DroppedParameters, Message};
use prost::Message as _;

use super::digest::{assign_message_ids, hash_history};
use super::tools::ToolRegistry;
use super::{capabilities, history};
use crate::ids::Digest;
use crate::model::ModelSpec;
use crate::tokens;

/// The encoded request without the fields that differ between attempts.
///
/// Only the bytes are stored. The few turns that edit their request (a fallback, a search, a summary) decode them.
#[derive(Clone)]
pub struct EncodedPrompt {
    pub bytes: Bytes,
    /// `None` until a router has assigned a model.
    pub adapted_model: Option<Arc<ModelSpec>>,
    /// A digest of all messages.
    pub history_digest: Digest,
    pub message_count: usize,
    pub estimated_tokens: u64,
}

impl EncodedPrompt {
    pub fn new(mut chat: Chat, adapted_model: Option<Arc<ModelSpec>>) -> Self {
        set_cache_marks(&mut chat);
        Self {
            bytes: chat.encode_to_vec().into(),
            adapted_model,
            history_digest: hash_history(&chat),
            message_count: chat.chat_message_prompts.len(),
            estimated_tokens: tokens::estimate_chat(&chat),
        }
    }

    pub fn decode_request(&self) -> Chat {
        Chat::decode(&*self.bytes).expect("these bytes were encoded from the same type")
    }

    /// Whether this continues a Gemini tool loop whose latest call has no signature, which gets an empty answer (R60).
    pub fn lacks_required_signature(&self) -> bool {
        if !self.adapted_model.as_ref().is_some_and(|spec| spec.is_gemini()) {
            return false;
        }
        let messages = self.decode_request().chat_message_prompts;
        let latest_turn = messages.iter().rfind(|message| history::is_assistant(message));
        latest_turn.is_some_and(|message| !message.tool_calls.is_empty() && message.signature.is_empty())
    }

    pub fn apply_edit(&self, edit: impl FnOnce(&mut Chat)) -> Self {
        let mut chat = self.decode_request();
        edit(&mut chat);
        Self::new(chat, self.adapted_model.clone())
    }

    /// Returns the messages that append `round_blocks` to this prompt, identical to the client's replay next turn.
    pub fn build_continuation(&self, round_blocks: Vec<Block>, search_tool: &str) -> Vec<ChatMessagePrompt> {
        let mut messages = history::normalize_history(
            vec![Message::Assistant(round_blocks)],
            &mut ToolRegistry::from_search_name(search_tool),
        );
        assign_message_ids(&mut messages, self.history_digest);
        let mut chat = Chat { chat_message_prompts: messages, ..Chat::default() };
        if let Some(spec) = &self.adapted_model {
            capabilities::apply_capabilities(&mut chat, spec, &mut DroppedParameters::default());
        }
        chat.chat_message_prompts
    }
}

/// Marks the system prompt and the last message, without which Claude models reportedly cache nothing (R70).
fn set_cache_marks(chat: &mut Chat) {
    let build_mark =
        |text: &str| (!text.is_empty()).then(|| PromptCacheOptions { r#type: CacheControlType::Ephemeral.into() });
    chat.system_prompt_cache_options = build_mark(&chat.prompt);
    if let Some((last_message, earlier_messages)) = chat.chat_message_prompts.split_last_mut() {
        earlier_messages.iter_mut().for_each(|message| message.prompt_cache_options = None);
        last_message.prompt_cache_options = build_mark(&last_message.prompt);
    }
}
