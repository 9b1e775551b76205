//! Content digests of messages and requests.

use devin_proto::api::GetChatMessageRequest as Chat;
use devin_proto::chat::ChatMessagePrompt;

use crate::ids::Digest;

/// Sets each message's id to a digest of that message and all earlier ones.
pub fn assign_message_ids(messages: &mut [ChatMessagePrompt], mut previous_digest: Digest) {
    for message in messages {
        message.message_id = hash_message(previous_digest, message).to_uuid();
        previous_digest = Digest::default().chain_bytes(&message.message_id);
    }
}

pub fn hash_message(previous_digest: Digest, message: &ChatMessagePrompt) -> Digest {
    let calls = message.tool_calls.iter().flat_map(|call| [&call.id, &call.name, &call.arguments_json]);
    let images = message.images.iter().map(|image| &image.base64_data);
    let documents = message.documents.iter().flat_map(|file| [&file.base64_data, &file.url]);
    let videos = message.videos.iter().flat_map(|file| [&file.base64_data, &file.url]);
    let content = [&message.prompt, &message.thinking].into_iter().chain(calls).chain(images).chain(documents);
    content.chain(videos).fold(previous_digest.chain_bytes(message.source.to_le_bytes()), Digest::chain_bytes)
}

/// Hashes the history, the system prompt and the tools.
pub fn hash_request(chat: &Chat) -> Digest {
    let tools = chat.tools.iter().flat_map(|tool| [&tool.name, &tool.description, &tool.json_schema_string]);
    tools.fold(hash_history(chat).chain_bytes(&chat.prompt), Digest::chain_bytes)
}

pub fn hash_history(chat: &Chat) -> Digest {
    Digest::default().chain_bytes(chat.chat_message_prompts.last().map_or("", |message| &message.message_id))
}
