//! The prompt edits of opt-in compaction, for clients that fail at the context window. The first task and the recent
//! turns are retained, and a summary replaces the messages between them.

use std::ops::Range;
use std::sync::Arc;

use devin_proto::api::GetChatMessageRequest as Chat;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::ChatMessageSource as Source;

use super::draft::DEFAULT_MAX_TOKENS;
use super::encoded::EncodedPrompt;
use super::history::{self, is_assistant};
use super::tool_choice::build_option_choice;
use crate::ids::Digest;
use crate::lru_cache::SharedLruCache;
use crate::model::ModelSpec;
use crate::tokens;

const SUMMARY_INSTRUCTION: &str = "Stop here and call no tool. The work above is about to be replaced by a summary, \
    from which you will carry on. Write that summary now: every request and constraint from the user, what has been \
    done and found, the files and commands involved, decisions and their reasons, errors met, and what remains \
    to do. Include all that still matters from any earlier summary. Keep names, paths and figures exact.";
const SUMMARY_HEADING: &str = "[Earlier turns of this conversation were replaced by the following summary.]\n\n";

/// Summaries, keyed by the id of the first retained message. That id is a digest of all earlier messages.
pub type SummaryCache = SharedLruCache<Arc<str>>;

fn compute_summary_key(first_retained_message: &ChatMessagePrompt) -> Digest {
    Digest::default().chain_bytes(&first_retained_message.message_id)
}

/// Applies the latest cached summary of this history to `chat`. Returns the number of messages replaced.
pub fn apply_cached_summary(chat: &mut Chat, summary_cache: &SummaryCache) -> Option<usize> {
    let messages = &mut chat.chat_message_prompts;
    let mut assistant_messages = messages.iter().enumerate().rev().filter(|(_, message)| is_assistant(message));
    let (end_index, summary) = assistant_messages
        .find_map(|(index, message)| Some((index, summary_cache.get(compute_summary_key(message))?)))?;
    let summary_range = find_task_end(messages)..end_index;
    let replaced_count = summary_range.len();
    replace_with_summary(messages, summary_range, &summary);
    Some(replaced_count)
}

/// Replaces `summary_range` of `chat` by `summary`, and caches it for later turns.
pub fn apply_new_summary(chat: &mut Chat, summary_range: Range<usize>, summary: &str, summary_cache: &SummaryCache) {
    summary_cache.put(compute_summary_key(&chat.chat_message_prompts[summary_range.end]), summary.into());
    replace_with_summary(&mut chat.chat_message_prompts, summary_range, summary);
}

/// Returns the index of the first assistant message, or of the summary that replaced it.
fn find_task_end(messages: &[ChatMessagePrompt]) -> usize {
    let is_after_task =
        |message: &ChatMessagePrompt| is_assistant(message) || message.prompt.starts_with(SUMMARY_HEADING);
    messages.iter().position(is_after_task).unwrap_or(messages.len())
}

/// The range ends before an assistant message, so no call is separated from its result. The retained messages take
/// a quarter of `target_tokens`, unless the summary request would then exceed `max_request_tokens`.
pub fn select_summary_range(chat: &Chat, target_tokens: u64, max_request_tokens: u64) -> Option<Range<usize>> {
    let messages = &chat.chat_message_prompts;
    let first_assistant_index = messages.iter().position(is_assistant)?;
    let total_tokens = tokens::estimate_chat(chat);
    let mut retained_tokens: u64 = messages[first_assistant_index..].iter().map(tokens::estimate_message).sum();
    // A smaller range would cost more to summarize than it saves, on every turn.
    let max_retained_tokens = retained_tokens.checked_sub(target_tokens / 8 + 1)?;
    let mut end_index = None;
    for (index, message) in messages.iter().enumerate().skip(first_assistant_index) {
        if is_assistant(message) && retained_tokens <= max_retained_tokens {
            if end_index.is_some() && total_tokens - retained_tokens > max_request_tokens {
                break;
            }
            end_index = Some(index);
            if retained_tokens <= target_tokens / 4 {
                break;
            }
        }
        retained_tokens -= tokens::estimate_message(message);
    }
    Some(find_task_end(messages)..end_index?)
}

/// The request has the conversation's prefix, tools included, so that the prompt cache serves most of it.
pub fn build_summary_prompt(prompt: &EncodedPrompt, end_index: usize, target_model: &ModelSpec) -> EncodedPrompt {
    prompt.apply_edit(|chat| {
        let instruction = build_user_message(
            SUMMARY_INSTRUCTION.into(),
            compute_summary_key(&chat.chat_message_prompts[end_index]).chain_bytes("instruction"),
        );
        chat.chat_message_prompts.truncate(end_index);
        chat.chat_message_prompts.push(instruction);
        chat.tool_choice = build_option_choice("none").filter(|_| !chat.tools.is_empty());
        // The client's `max_tokens` applies to its answer, not to the summary.
        let max_tokens = target_model.model.max_output_tokens.unwrap_or(u64::MAX).min(DEFAULT_MAX_TOKENS);
        chat.configuration.get_or_insert_default().max_tokens = max_tokens;
    })
}

fn replace_with_summary(messages: &mut Vec<ChatMessagePrompt>, summary_range: Range<usize>, summary: &str) {
    let message = build_user_message(
        [SUMMARY_HEADING, summary].concat(),
        compute_summary_key(&messages[summary_range.end]).chain_bytes("summary"),
    );
    messages.splice(summary_range, [message]);
}

fn build_user_message(text: String, id: Digest) -> ChatMessagePrompt {
    ChatMessagePrompt { message_id: id.to_uuid(), ..history::build_message(Source::User, text) }
}
