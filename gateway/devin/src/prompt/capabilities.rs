//! Adapts a drafted request to one model's capabilities.

use devin_proto::api::GetChatMessageRequest as Chat;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::chat::chat_tool_choice::Choice;
use llm::envelope::SignatureEnvelope;
use llm::{DroppedParameters, append_paragraph};

use super::history::is_assistant;
use super::{media, schema};
use crate::model::ModelSpec;

pub fn apply_capabilities(chat: &mut Chat, spec: &ModelSpec, dropped_parameters: &mut DroppedParameters) {
    for message in &mut chat.chat_message_prompts {
        if !message.signature.is_empty() {
            unwrap_signature(message, spec);
        }
        if media::count_attachments(message) > 0 {
            omit_unsupported_media(message, spec, dropped_parameters);
        }
    }
    drop_empty_turns(chat);
    if spec.is_gemini() {
        chat.tools.iter_mut().for_each(|tool| schema::adapt_to_gemini(&mut tool.json_schema_string));
    }
    if !spec.supports_forced_calls() {
        dropped_parameters.insert_if(replace_forced_call_with_instruction(chat), "tool_choice");
    }
    if let Some((configuration, limit)) = chat.configuration.as_mut().zip(spec.model.max_output_tokens) {
        configuration.max_tokens = configuration.max_tokens.min(limit);
    }
}

fn omit_unsupported_media(
    message: &mut ChatMessagePrompt,
    spec: &ModelSpec,
    dropped_parameters: &mut DroppedParameters,
) {
    let capabilities = spec.model.capabilities;
    let has_omitted_images = media::omit_images(message, |image| match capabilities.supports_images {
        true => media::is_single_pixel(image).then_some("it is a single pixel"),
        false => Some(media::UNSUPPORTED_REASON),
    });
    dropped_parameters.insert_if(has_omitted_images, "image");
    let is_readable =
        |is_supported: bool, supports_url: bool, url: &str| is_supported && (supports_url || url.is_empty());
    let has_omitted_documents = media::omit_documents(message, |file| {
        is_readable(capabilities.supports_documents, spec.supports_document_urls, &file.url)
    });
    dropped_parameters.insert_if(has_omitted_documents, "document");
    let has_omitted_videos = media::omit_videos(message, |file| {
        is_readable(capabilities.supports_video, spec.supports_video_urls, &file.url)
    });
    dropped_parameters.insert_if(has_omitted_videos, "video");
}

/// Decodes the signature envelope, or removes a signature that the provider of `spec` would reject (R36).
fn unwrap_signature(message: &mut ChatMessagePrompt, spec: &ModelSpec) {
    match SignatureEnvelope::from_encoded(std::mem::take(&mut message.signature))
        .filter(|envelope| envelope.provider == spec.derive_provider())
    {
        Some(envelope) => {
            message.signature = envelope.value;
            message.signature_type = envelope.signature_type;
            message.output_id = envelope.output_id;
            message.signature_model_uid = envelope.model_uid;
        }
        None => remove_signature(message),
    }
}

pub fn remove_signature(message: &mut ChatMessagePrompt) {
    message.signature.clear();
    message.signature_type.clear();
    message.output_id.clear();
    message.signature_model_uid.clear();
    message.thinking_redacted = false;
}

/// Removes assistant messages that are empty after their signature was removed (R20).
pub fn drop_empty_turns(chat: &mut Chat) {
    chat.chat_message_prompts.retain(|message| {
        let parts = [&message.prompt, &message.thinking, &message.signature];
        !is_assistant(message) || !message.tool_calls.is_empty() || parts.iter().any(|part| !part.is_empty())
    });
}

pub fn replace_forced_call_with_instruction(chat: &mut Chat) -> bool {
    let instruction = match chat.tool_choice.as_ref().and_then(|choice| choice.choice.as_ref()) {
        Some(Choice::ToolName(name)) => format!("You must answer by calling the tool `{name}`."),
        Some(Choice::OptionName(option)) if option == "required" => "You must answer by calling a tool.".into(),
        _ => return false,
    };
    chat.tool_choice = None;
    append_paragraph(&mut chat.prompt, instruction);
    true
}
