//! The size-limited copy of the neutral request that a recording stores.

use llm::{Block, Message, Part, Request};
use serde::Serialize;

use super::attachments::get_message_parts;

/// The client and upstream requests hold the full history. A third full copy would cost more than the turn itself.
const MAX_TEXT_BYTES: usize = 128 << 10;

#[derive(Serialize)]
pub struct RequestSnapshot {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "earlier_messages_left_out")]
    omitted_message_count: Option<usize>,
    #[serde(flatten)]
    request: Request,
}

impl RequestSnapshot {
    /// Copies `request` with the latest messages that fit in [`MAX_TEXT_BYTES`], and always the last message.
    pub fn from_request(request: &Request) -> Self {
        let mut total_bytes = 0;
        let overflow_index = request.messages.iter().rposition(|message| {
            total_bytes += count_text_bytes(message);
            total_bytes > MAX_TEXT_BYTES
        });
        let omitted_count = overflow_index.map_or(0, |index| (index + 1).min(request.messages.len() - 1));
        let request = Request {
            messages: request.messages[omitted_count..].to_vec(),
            model: request.model.clone(),
            system: request.system.clone(),
            excluded_tools: request.excluded_tools.clone(),
            tools: request.tools.clone(),
            tool_choice: request.tool_choice.clone(),
            web_search: request.web_search.clone(),
            output_format: request.output_format.clone(),
            sampling: request.sampling.clone(),
            stop_sequences: request.stop_sequences.clone(),
            conversation_id: request.conversation_id.clone(),
            dropped_parameters: request.dropped_parameters.clone(),
            ..*request
        };
        Self { omitted_message_count: (omitted_count > 0).then_some(omitted_count), request }
    }
}

fn count_text_bytes(message: &Message) -> usize {
    let count_block_bytes = |block: &Block| match block {
        Block::Thinking(thinking) => thinking.text.len(),
        Block::Text(text) => text.len(),
        Block::ToolCall(call) => call.input.len(),
        Block::Search(_) => 0,
    };
    match message {
        Message::System(text) => text.len(),
        Message::Assistant(blocks) => blocks.iter().map(count_block_bytes).sum(),
        _ => {
            get_message_parts(message).iter().map(|part| if let Part::Text(text) = part { text.len() } else { 0 }).sum()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snapshot_omits_oldest_messages_and_retains_last_message() {
        let count_messages = |sizes_kib: &[usize]| {
            let messages = sizes_kib.iter().map(|size| Message::System("x".repeat(size << 10))).collect();
            let snapshot = RequestSnapshot::from_request(&Request { messages, ..Request::default() });
            (snapshot.omitted_message_count, snapshot.request.messages.len())
        };
        assert_eq!(count_messages(&[]), (None, 0));
        assert_eq!(count_messages(&[64, 64]), (None, 2));
        assert_eq!(count_messages(&[1, 1, 64, 64]), (Some(2), 2));
        assert_eq!(count_messages(&[1, 500]), (Some(1), 1));
    }
}
