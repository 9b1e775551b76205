//! Images, documents and video: sent if the model supports them, and otherwise replaced by a text placeholder.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::{DocumentData, ImageData, VideoData};
use llm::{Media, MediaKind, MediaSource, Message, Part, append_paragraph};

pub fn attach_media(message: &mut ChatMessagePrompt, media: Media) {
    // A URL must have no MIME type (R48).
    let (mime_type, base64_data, url) = match media.source {
        MediaSource::Inline { mime_type, base64 } => (mime_type, base64, String::new()),
        MediaSource::Url(url) => (String::new(), String::new(), url),
    };
    match media.kind {
        MediaKind::Image if base64_data.is_empty() => {
            append_placeholder(message, "image", &url, "its data was not sent")
        }
        MediaKind::Image => message.images.push(ImageData { base64_data, mime_type, caption: String::new() }),
        MediaKind::Video => message.videos.push(VideoData { base64_data, mime_type, url }),
        MediaKind::Document => {
            let filename = media.filename.unwrap_or_default();
            message.documents.push(DocumentData { base64_data, mime_type, filename, url });
        }
    }
}

pub fn count_attachments(message: &ChatMessagePrompt) -> usize {
    message.images.len() + message.documents.len() + message.videos.len()
}

pub fn filter_media(parts: &[Part]) -> impl Iterator<Item = &Media> {
    parts.iter().filter_map(|part| if let Part::Media(media) = part { Some(media) } else { None })
}

/// True if `messages` has an image URL. The upstream has no field for one, and the gateway does not fetch it.
pub fn has_image_url(messages: &[Message]) -> bool {
    let mut media = messages.iter().flat_map(|message| match message {
        Message::User(parts) => filter_media(parts),
        Message::ToolResult(result) => filter_media(&result.content),
        _ => filter_media(&[]),
    });
    media.any(|media| media.kind == MediaKind::Image && matches!(media.source, MediaSource::Url(_)))
}

pub const UNSUPPORTED_REASON: &str = "this model cannot read it";

/// Replaces each image for which `find_reason` returns a reason. Returns true if any was replaced.
pub fn omit_images(message: &mut ChatMessagePrompt, find_reason: impl Fn(&ImageData) -> Option<&'static str>) -> bool {
    let previous_count = message.images.len();
    for image in std::mem::take(&mut message.images) {
        match find_reason(&image) {
            Some(reason) => append_placeholder(message, "image", "", reason),
            None => message.images.push(image),
        }
    }
    message.images.len() < previous_count
}

/// Returns true if a document was omitted. A text file is inlined instead, which loses no content.
pub fn omit_documents(message: &mut ChatMessagePrompt, should_retain: impl Fn(&DocumentData) -> bool) -> bool {
    let mut has_omitted = false;
    for document in std::mem::take(&mut message.documents) {
        if should_retain(&document) {
            message.documents.push(document);
        } else if let Some(text) = decode_text_document(&document) {
            append_paragraph(&mut message.prompt, format!("[file {}]\n{text}", document.filename));
        } else {
            let name = if document.url.is_empty() { &document.filename } else { &document.url };
            append_placeholder(message, "document", name, UNSUPPORTED_REASON);
            has_omitted = true;
        }
    }
    has_omitted
}

pub fn omit_videos(message: &mut ChatMessagePrompt, should_retain: impl Fn(&VideoData) -> bool) -> bool {
    let omitted_videos: Vec<_> = message.videos.extract_if(.., |video| !should_retain(video)).collect();
    omitted_videos.iter().for_each(|video| append_placeholder(message, "video", &video.url, UNSUPPORTED_REASON));
    !omitted_videos.is_empty()
}

/// Replaces attachments of `message`, from the first on, until at least `min_bytes` are removed. Returns that size.
pub fn omit_first_media(message: &mut ChatMessagePrompt, min_bytes: usize) -> usize {
    let mut omitted_bytes = 0;
    let mut omitted_kinds = Vec::new();
    let mut should_retain = |kind, base64: &str| {
        let is_omitted = omitted_bytes < min_bytes && !base64.is_empty();
        if is_omitted {
            omitted_bytes += base64.len();
            omitted_kinds.push(kind);
        }
        !is_omitted
    };
    message.images.retain(|image| should_retain("image", &image.base64_data));
    message.documents.retain(|document| should_retain("document", &document.base64_data));
    message.videos.retain(|video| should_retain("video", &video.base64_data));
    omitted_kinds.into_iter().for_each(|kind| append_placeholder(message, kind, "", "the request was too large"));
    omitted_bytes
}

fn append_placeholder(message: &mut ChatMessagePrompt, kind: &str, name: &str, reason: &str) {
    let description = format!("{kind} {name}");
    append_paragraph(&mut message.prompt, format!("[{} omitted: {reason}]", description.trim_end()));
}

pub fn is_text(mime_type: &str) -> bool {
    mime_type.starts_with("text/") || ["/json", "/xml", "/yaml"].iter().any(|suffix| mime_type.ends_with(suffix))
}

fn decode_text_document(document: &DocumentData) -> Option<String> {
    let bytes = is_text(&document.mime_type).then(|| BASE64.decode(&document.base64_data).ok())??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The upstream rejects a 1x1 image (R40). Only a small file can be one, so larger files are not decoded.
pub fn is_single_pixel(image: &ImageData) -> bool {
    let read_size = || imagesize::blob_size(&BASE64.decode(&image.base64_data).ok()?).ok();
    image.base64_data.len() < 16 << 10 && read_size().is_some_and(|size| size.width <= 1 && size.height <= 1)
}
