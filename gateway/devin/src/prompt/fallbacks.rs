//! The edits that remove one construct, whose support is uncertain, from a request that the upstream rejected.

use devin_proto::api::GetChatMessageRequest as Chat;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::ChatMessageSource as Source;
use llm::DroppedParameters;

use super::capabilities::{drop_empty_turns, remove_signature, replace_forced_call_with_instruction};
use super::history::is_assistant;
use super::{media, schema};

/// Replaces an empty system prompt, which Claude models reportedly reject in a request with tools (R10).
const NEUTRAL_SYSTEM_PROMPT: &str = "You are a helpful assistant.";

#[derive(Clone, Debug, PartialEq)]
pub enum Fallback {
    FillSystemPrompt,
    /// Up to and including this message. Later signatures are assumed to be valid.
    RemoveSignatures {
        last_message_id: String,
    },
    FlattenCombinators,
    OmitEarlierMedia,
    /// For a corrupt file in a tool result, which would otherwise fail every later turn.
    OmitMedia {
        message_ids: Vec<String>,
    },
    RelaxForcedCall,
    /// For a model that rejected documents or video although the catalog allows them (E4).
    OmitFiles,
}

impl Fallback {
    /// Lists the fallbacks for an error that names no cause, in ascending order of their effect on the answer.
    pub fn list_candidates(chat: &Chat, has_new_attachment: bool) -> Vec<Self> {
        let messages = &chat.chat_message_prompts;
        let last_signed_message = messages.iter().rfind(|message| !message.signature.is_empty());
        let new_messages = messages.iter().rev().take_while(|message| !is_assistant(message));
        let new_media_messages = new_messages.filter(|message| media::count_attachments(message) > 0);
        let message_ids = new_media_messages.map(|message| message.message_id.clone()).collect();
        let candidates = [
            Some(Self::FillSystemPrompt),
            last_signed_message.map(|message| Self::RemoveSignatures { last_message_id: message.message_id.clone() }),
            Some(Self::FlattenCombinators),
            Some(Self::OmitEarlierMedia),
            (!has_new_attachment).then_some(Self::OmitMedia { message_ids }),
            Some(Self::RelaxForcedCall),
        ];
        candidates.into_iter().flatten().collect()
    }

    /// Returns true if `chat` changed.
    pub fn apply_to_request(&self, chat: &mut Chat, dropped_parameters: &mut DroppedParameters) -> bool {
        let messages = &mut chat.chat_message_prompts;
        let (has_changed, parameter_name) = match self {
            Self::FillSystemPrompt => return fill_system_prompt(chat),
            Self::RemoveSignatures { last_message_id } => {
                (remove_signatures_through(chat, last_message_id), "signature")
            }
            Self::FlattenCombinators => (
                edit_each(&mut chat.tools, |tool| schema::flatten_root(&mut tool.json_schema_string)),
                "tools.combinators",
            ),
            Self::OmitEarlierMedia => (omit_earlier_media(messages), "earlier_media"),
            Self::OmitMedia { message_ids } => {
                let omit_listed_media = |message: &mut ChatMessagePrompt| {
                    message_ids.contains(&message.message_id)
                        && (media::omit_images(message, |_| Some("the provider refused it")) | omit_files(message))
                };
                (edit_each(messages, omit_listed_media), "refused_media")
            }
            Self::RelaxForcedCall => (replace_forced_call_with_instruction(chat), "tool_choice"),
            Self::OmitFiles => (edit_each(messages, omit_files), "document"),
        };
        dropped_parameters.insert_if(has_changed, parameter_name);
        has_changed
    }
}

/// Applies `edit` to every item. Returns true if `edit` returned true for any.
fn edit_each<T>(items: &mut [T], edit: impl FnMut(&mut T) -> bool) -> bool {
    items.iter_mut().map(edit).filter(|&has_changed| has_changed).count() > 0
}

fn fill_system_prompt(chat: &mut Chat) -> bool {
    let is_needed = chat.prompt.is_empty() && !chat.tools.is_empty();
    if is_needed {
        chat.prompt = NEUTRAL_SYSTEM_PROMPT.into();
    }
    is_needed
}

/// Omits images before the last assistant message (R41), and files in tool results, whose support is unverified.
fn omit_earlier_media(messages: &mut [ChatMessagePrompt]) -> bool {
    let last_assistant_index = messages.iter().rposition(is_assistant).unwrap_or(0);
    let mut has_omitted = false;
    for (index, message) in messages.iter_mut().enumerate() {
        has_omitted |= index < last_assistant_index && media::omit_images(message, |_| Some("it was shown earlier"));
        has_omitted |= message.source() == Source::Tool && omit_files(message);
    }
    has_omitted
}

fn omit_files(message: &mut ChatMessagePrompt) -> bool {
    let previous_count = media::count_attachments(message);
    media::omit_documents(message, |_| false);
    media::omit_videos(message, |_| false);
    media::count_attachments(message) < previous_count
}

fn remove_signatures_through(chat: &mut Chat, last_id: &str) -> bool {
    let messages = &mut chat.chat_message_prompts;
    let Some(last_index) = messages.iter().position(|message| message.message_id == last_id) else { return false };
    messages[..=last_index].iter_mut().for_each(remove_signature);
    drop_empty_turns(chat);
    true
}
