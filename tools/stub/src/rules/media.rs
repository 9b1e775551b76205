//! Rules on images, documents and video.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::{ChatMessageSource, ImageData};
use imagesize::ImageType;

use super::{RuleResult, RuleSet, Violation};
use crate::{KnownError, Model, errors};

/// A base64 prefix long enough to contain an image's dimensions. Must be a multiple of four.
const IMAGE_HEADER_BASE64_BYTES: usize = 64 * 1024;

pub(super) fn check_media(rules: RuleSet, messages: &[ChatMessagePrompt], model: &Model) -> RuleResult {
    let last_assistant_index = messages.iter().rposition(|message| message.source() == ChatMessageSource::System);
    for (index, message) in messages.iter().enumerate() {
        let format_reason = |description: &str| format!("message {index} has {description}");
        if let Some(description) = message.images.iter().find_map(find_image_error) {
            rules.enforce_rule(Violation::from_invalid_argument(40, format_reason(description)))?;
        }
        if message.images.iter().any(has_wrong_mime_type) {
            let reason = format_reason("an image whose mime_type differs from its format");
            rules.enforce_rule(Violation::new(67, KnownError::E14, reason))?;
        }
        if !message.images.is_empty() && last_assistant_index.is_some_and(|last_index| index < last_index) {
            rules.enforce_rule(Violation::from_invalid_argument(
                41,
                format_reason("an image before the last assistant turn"),
            ))?;
        }
        if !message.images.is_empty() && !model.supports_images {
            rules.enforce_rule(Violation::from_invalid_argument(
                42,
                format_reason("an image, and the model has no vision"),
            ))?;
        }
        let documents =
            message.documents.iter().map(|file| ("file", model.supports_documents, &file.url, &file.mime_type));
        let videos = message.videos.iter().map(|video| ("video", model.supports_video, &video.url, &video.mime_type));
        for (media_kind, is_supported, url, mime_type) in documents.chain(videos) {
            if !is_supported {
                let reason = format_reason(&format!("a {media_kind}, which the model does not support"));
                rules.enforce_rule(Violation::new(
                    47,
                    errors::build_unsupported_input_status(&model.uid, media_kind),
                    reason,
                ))?;
            }
            if !url.is_empty() && !mime_type.is_empty() {
                rules.enforce_rule(Violation::new(
                    48,
                    KnownError::E5,
                    format_reason(&format!("a {media_kind} with both url and mime_type")),
                ))?;
            }
        }
    }
    Ok(())
}

fn decode_header(image: &ImageData) -> Option<Vec<u8>> {
    let base64_bytes = image.base64_data.trim_end_matches('=').as_bytes();
    STANDARD_NO_PAD.decode(&base64_bytes[..base64_bytes.len().min(IMAGE_HEADER_BASE64_BYTES)]).ok()
}

fn has_wrong_mime_type(image: &ImageData) -> bool {
    let expected_type = match decode_header(image).and_then(|header_bytes| imagesize::image_type(&header_bytes).ok()) {
        Some(ImageType::Gif) => "image/gif",
        Some(ImageType::Jpeg) => "image/jpeg",
        Some(ImageType::Png) => "image/png",
        Some(ImageType::Webp) => "image/webp",
        _ => return false,
    };
    image.mime_type != expected_type
}

fn find_image_error(image: &ImageData) -> Option<&'static str> {
    let Some(header_bytes) = decode_header(image) else {
        return Some("an image that is not bare base64");
    };
    if image.mime_type == "application/pdf" || header_bytes.starts_with(b"%PDF") {
        return Some("a PDF among its images");
    }
    imagesize::blob_size(&header_bytes).is_ok_and(|size| (size.width, size.height) == (1, 1)).then_some("a 1×1 image")
}
