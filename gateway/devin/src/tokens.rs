//! Token estimates from byte counts. The upstream's tokenizers are unknown.

use devin_proto::api::GetChatMessageRequest as Chat;
use devin_proto::chat::ChatMessagePrompt;

const TOKENS_PER_MESSAGE: u64 = 4;
const TOKENS_PER_IMAGE: u64 = 1600;

/// Assumes 3.7 bytes per token: prose has about four, code slightly more than three.
pub fn estimate_from_bytes(byte_count: usize) -> u64 {
    (byte_count as u64 * 10).div_ceil(37)
}

pub fn estimate_message(message: &ChatMessagePrompt) -> u64 {
    let call_sizes = message.tool_calls.iter().map(|call| call.name.len() + call.arguments_json.len());
    let text_tokens = estimate_from_bytes(message.prompt.len() + message.thinking.len() + call_sizes.sum::<usize>());
    // Most bytes of a file are not text; a PDF page costs about as many tokens as an image.
    let document_tokens = message.documents.iter().map(|file| file.base64_data.len() as u64 / 50);
    let video_tokens = message.videos.iter().map(|file| file.base64_data.len() as u64 / 500);
    let file_tokens: u64 = document_tokens.chain(video_tokens).map(|tokens| tokens.max(TOKENS_PER_IMAGE)).sum();
    TOKENS_PER_MESSAGE + text_tokens + file_tokens + TOKENS_PER_IMAGE * message.images.len() as u64
}

pub fn estimate_chat(chat: &Chat) -> u64 {
    let tool_sizes =
        chat.tools.iter().map(|tool| tool.name.len() + tool.description.len() + tool.json_schema_string.len());
    estimate_from_bytes(chat.prompt.len() + tool_sizes.sum::<usize>())
        + chat.chat_message_prompts.iter().map(estimate_message).sum::<u64>()
}
