//! Normalizes a history to the structure that every provider accepts (R11 to R23).
//!
//! Each assistant turn is one message, and each of its calls is followed by exactly one result, in call order. A
//! message's encoding never depends on later messages, except that a result moves up to its call, so appending to the
//! history appends to the prompt.

use std::collections::VecDeque;

use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::{ChatMessageSource as Source, ChatToolCall};
use foldhash::{HashMap, HashSet};
use llm::{Block, Message, Part, Search, Thinking, ToolCall, ToolResult, append_paragraph, envelope};
use serde_json::json;

use super::media;
use super::tools::ToolRegistry;
use crate::ids::{self, Digest};
use crate::search_results::format_results;
use crate::tool_mapping::{WRAPPER_ARGUMENT, is_json_object};

const EMPTY_OUTPUT_TEXT: &str = "(no output)";
/// The upstream rejects a user message of only white space (R66).
const BLANK_MESSAGE_TEXT: &str = "(no text)";
const MISSING_RESULT_TEXT: &str = "(no result was recorded for this call)";

pub fn build_message(source: Source, prompt: String) -> ChatMessagePrompt {
    ChatMessagePrompt { source: source.into(), prompt, ..ChatMessagePrompt::default() }
}

/// The upstream calls the assistant SYSTEM.
const ASSISTANT_SOURCE: Source = Source::System;

pub fn is_assistant(message: &ChatMessagePrompt) -> bool {
    message.source() == ASSISTANT_SOURCE
}

pub fn normalize_history(messages: Vec<Message>, tools: &mut ToolRegistry) -> Vec<ChatMessagePrompt> {
    let mut builder = HistoryBuilder {
        messages: Vec::with_capacity(messages.len()),
        tools,
        open_turn_index: None,
        pending_calls: HashMap::default(),
        call_ids: HashSet::default(),
    };
    for message in messages {
        match message {
            Message::Assistant(blocks) => blocks.into_iter().for_each(|block| builder.push_block(block)),
            // The upstream has no such role, and moving the text into the system prompt would invalidate the cache.
            Message::System(text) => builder.push_user_message(vec![Part::Text(text)]),
            Message::User(parts) => builder.push_user_message(parts),
            Message::ToolResult(result) => builder.push_result(result),
        }
    }
    builder.messages
}

struct HistoryBuilder<'a> {
    messages: Vec<ChatMessagePrompt>,
    tools: &'a mut ToolRegistry,
    /// The assistant message to which blocks are appended. Only the results of its calls follow it.
    open_turn_index: Option<usize>,
    /// Calls without a result, by the client's call id.
    pending_calls: HashMap<String, PendingResults>,
    call_ids: HashSet<Digest>,
}

/// The placeholder result messages of one turn's calls that share an id.
struct PendingResults {
    turn_index: usize,
    result_indices: VecDeque<usize>,
}

impl HistoryBuilder<'_> {
    fn push_user_message(&mut self, parts: Vec<Part>) {
        self.open_turn_index = None;
        let mut user_message = build_message(Source::User, String::new());
        append_parts(&mut user_message, parts);
        if !user_message.prompt.is_empty() && user_message.prompt.trim().is_empty() {
            user_message.prompt = BLANK_MESSAGE_TEXT.into();
        }
        self.messages.push(user_message);
    }

    fn push_result(&mut self, mut result: ToolResult) {
        let Some(index) = self
            .pending_calls
            .get_mut(&result.call_id)
            .and_then(|pending_results| pending_results.result_indices.pop_front())
        else {
            let outcome = if result.is_error { "Error from" } else { "Result of" };
            result.content.insert(0, Part::Text(format!("[{outcome} tool call {}]", result.call_id)));
            return self.push_user_message(result.content);
        };
        self.open_turn_index = None;
        let message = &mut self.messages[index];
        message.prompt.clear();
        message.tool_result_is_error = result.is_error;
        append_parts(message, result.content);
        if message.prompt.trim().is_empty() {
            let has_media = media::count_attachments(message) > 0;
            message.prompt = if has_media { "(attached)" } else { EMPTY_OUTPUT_TEXT }.into();
        }
    }

    fn push_block(&mut self, block: Block) {
        match block {
            Block::Text(text) if text.trim().is_empty() => {}
            Block::Text(text) => append_paragraph(&mut self.get_open_message().prompt, text),
            Block::Thinking(thinking) => self.push_thinking(thinking),
            Block::ToolCall(call) => self.push_client_call(call),
            Block::Search(search) => self.push_search(&search),
        }
    }

    fn push_thinking(&mut self, thinking: Thinking) {
        let signature = thinking.signature.filter(|signature| envelope::is_envelope(&signature.0));
        if thinking.text.is_empty() && signature.is_none() {
            return;
        }
        let message = self.get_open_message();
        append_paragraph(&mut message.thinking, thinking.text);
        // A message has one signature field; a signature with text takes precedence over a redacted one.
        if let Some(signature) = signature.filter(|_| !thinking.is_redacted || message.signature.is_empty()) {
            message.signature = signature.0;
            message.thinking_redacted = thinking.is_redacted;
        }
    }

    fn push_client_call(&mut self, call: ToolCall) {
        let name = self.tools.resolve_history_name(&call.name);
        let arguments = if call.is_freeform {
            json!({WRAPPER_ARGUMENT: call.input}).to_string()
        } else {
            normalize_arguments(call.input)
        };
        let turn_index = self.push_call(&call.id, name, arguments, MISSING_RESULT_TEXT.into(), true);
        let pending_results =
            self.pending_calls.entry(call.id).or_insert(PendingResults { turn_index, result_indices: VecDeque::new() });
        // A result belongs to the latest turn that used its id.
        if pending_results.turn_index != turn_index {
            pending_results.turn_index = turn_index;
            pending_results.result_indices.clear();
        }
        pending_results.result_indices.push_back(self.messages.len() - 1);
    }

    fn push_search(&mut self, search: &Search) {
        let name = self.tools.get_search_name().to_owned();
        let arguments = json!({"query": search.query}).to_string();
        self.push_call(&search.id, name, arguments, format_results(search), search.has_failed);
        // Later blocks were generated after the results, so they start a new message.
        self.open_turn_index = None;
    }

    /// Appends a call to the open turn and its result to the history. Returns the turn's index.
    fn push_call(&mut self, id: &str, name: String, arguments_json: String, result: String, is_error: bool) -> usize {
        let turn_index = self.open_turn();
        let is_usable = ids::is_valid_identifier(id) && self.call_ids.insert(Digest::default().chain_bytes(id));
        let compute_position_digest = || Digest::default().chain_bytes(self.messages.len().to_le_bytes());
        let id = if is_usable { id.to_owned() } else { ids::derive_call_id(id, compute_position_digest()) };
        let result = build_message(Source::Tool, result);
        self.messages.push(ChatMessagePrompt { tool_call_id: id.clone(), tool_result_is_error: is_error, ..result });
        self.messages[turn_index].tool_calls.push(ChatToolCall { id, name, arguments_json, ..ChatToolCall::default() });
        turn_index
    }

    fn get_open_message(&mut self) -> &mut ChatMessagePrompt {
        let turn_index = self.open_turn();
        &mut self.messages[turn_index]
    }

    fn open_turn(&mut self) -> usize {
        *self.open_turn_index.get_or_insert_with(|| {
            self.messages.push(build_message(ASSISTANT_SOURCE, String::new()));
            self.messages.len() - 1
        })
    }
}

fn append_parts(message: &mut ChatMessagePrompt, parts: Vec<Part>) {
    for part in parts {
        match part {
            Part::Text(text) => append_paragraph(&mut message.prompt, text),
            Part::Media(attachment) => media::attach_media(message, attachment),
        }
    }
}

/// Returns `arguments` as a JSON object. Truncated or invalid text is preserved as a string member.
fn normalize_arguments(arguments: String) -> String {
    if is_json_object(&arguments) {
        arguments
    } else if arguments.trim().is_empty() {
        "{}".into()
    } else {
        json!({"invalid_arguments": arguments}).to_string()
    }
}
