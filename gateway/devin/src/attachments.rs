//! Rejects media that the user has just attached and the model cannot read, because the answer would be wrong.
//!
//! Older media and a tool's output are replaced by notes instead: the user cannot remove them, so a rejection would
//! block the conversation permanently.

use llm::{Failure, Media, MediaKind, MediaSource, Message};

use crate::ids::Digest;
use crate::lru_cache::SharedLruCache;
use crate::model::ModelSpec;
use crate::prompt::build_invalid_request_failure;
use crate::prompt::media::{filter_media, is_text};

/// The length of the history in which each attachment was first rejected.
pub type RejectedAttachmentCache = SharedLruCache<usize>;

/// The media of the user messages since the last assistant turn. A text file is not listed, because it can be inlined.
pub struct NewAttachments {
    attachments: Vec<Attachment>,
    history_length: usize,
}

struct Attachment {
    kind: MediaKind,
    is_url: bool,
    is_in_last_message: bool,
    /// Of its content and its position in the history.
    digest: Digest,
}

impl NewAttachments {
    /// Finds none in user messages that follow a tool result, because clients put a tool's media there.
    pub fn from_history(messages: &[Message]) -> Self {
        let mut attachments = Vec::new();
        let reversed_messages =
            messages.iter().enumerate().rev().filter(|(_, message)| !matches!(message, Message::System(_)));
        for (age, (message_index, message)) in reversed_messages.enumerate() {
            let Message::User(parts) = message else {
                if matches!(message, Message::ToolResult(_)) {
                    attachments.clear();
                }
                break;
            };
            attachments
                .extend(filter_media(parts).filter_map(|media| Attachment::from_media(media, message_index, age == 0)));
        }
        Self { attachments, history_length: messages.len() }
    }

    pub fn is_in_last_message(&self) -> bool {
        self.attachments.iter().any(|attachment| attachment.is_in_last_message)
    }

    /// An attachment counts as older media once the user has continued after its rejection, because many clients
    /// retain the rejected message.
    pub fn check_supported(&self, spec: &ModelSpec, rejections: &RejectedAttachmentCache) -> Result<(), Failure> {
        let mut first_failure = None;
        for attachment in &self.attachments {
            let Err(failure) = attachment.check_supported(spec) else { continue };
            let was_reported = rejections.get(attachment.digest).is_some_and(|length| length < self.history_length);
            if attachment.is_in_last_message || !was_reported {
                rejections.put(attachment.digest, self.history_length);
                first_failure.get_or_insert(failure);
            }
        }
        first_failure.map_or(Ok(()), Err)
    }
}

impl Attachment {
    fn from_media(media: &Media, message_index: usize, is_in_last_message: bool) -> Option<Self> {
        let (content, is_url) = match &media.source {
            MediaSource::Inline { mime_type, .. } if is_text(mime_type) => return None,
            MediaSource::Inline { base64, .. } => (base64, false),
            MediaSource::Url(url) => (url, true),
        };
        let digest = Digest::default().chain_bytes(message_index.to_le_bytes()).chain_bytes(content);
        Some(Self { kind: media.kind, is_url, is_in_last_message, digest })
    }

    fn check_supported(&self, spec: &ModelSpec) -> Result<(), Failure> {
        let capabilities = spec.model.capabilities;
        let uid = spec.uid();
        let (parameter, is_readable, supports_url) = match self.kind {
            MediaKind::Image => ("image", capabilities.supports_images, false),
            MediaKind::Document => ("document", capabilities.supports_documents, spec.supports_document_urls),
            MediaKind::Video => ("video", capabilities.supports_video, spec.supports_video_urls),
        };
        let message = if !is_readable {
            format!("{uid} does not support {parameter} input; remove it or choose another model")
        } else if self.is_url && !supports_url {
            format!("{uid} does not accept {parameter} URLs, and the gateway does not fetch them; send it as base64")
        } else {
            return Ok(());
        };
        Err(build_invalid_request_failure(parameter, message))
    }
}
