//! Images, documents and video in a request.

use serde::Serialize;

/// The MIME types of common file formats, each with the base64 text that occurs at these offsets.
const BASE64_SIGNATURES: [(&str, &[(usize, &str)]); 5] = [
    ("application/pdf", &[(0, "JVBERi")]),
    ("image/png", &[(0, "iVBORw0KGg")]),
    ("image/jpeg", &[(0, "/9j/")]),
    ("image/gif", &[(0, "R0lGOD")]),
    ("image/webp", &[(0, "UklGR"), (12, "RUJQ")]),
];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Media {
    pub kind: MediaKind,
    pub source: MediaSource,
    pub filename: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MediaKind {
    Image,
    Document,
    Video,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MediaSource {
    /// Base64 without a data URL prefix, forwarded without decoding.
    Inline { mime_type: String, base64: String },
    /// Forwarded if the upstream accepts a URL; the gateway never fetches it.
    Url(String),
}

impl Media {
    /// Creates inline media. Returns `None` if `declared_type` is an audio type or not a MIME type.
    ///
    /// A recognized file signature overrides `declared_type`, and the type determines the kind: clients declare a JPEG
    /// as a PNG and send a PDF as an image, which providers reject.
    pub fn from_base64(declared_type: &str, base64: String, filename: Option<String>) -> Option<Self> {
        let declared_type = declared_type.trim().to_ascii_lowercase();
        MediaKind::from_mime_type(&declared_type)?;
        let has_text =
            |&(offset, text): &(usize, &str)| base64.get(offset..).is_some_and(|tail| tail.starts_with(text));
        let signature = BASE64_SIGNATURES.iter().find(|(_, texts)| texts.iter().all(has_text));
        let mime_type = signature.map_or(declared_type, |&(detected_type, _)| detected_type.into());
        let kind = MediaKind::from_mime_type(&mime_type)?;
        Some(Self { kind, source: MediaSource::Inline { mime_type, base64 }, filename })
    }
}

impl MediaKind {
    fn from_mime_type(mime_type: &str) -> Option<Self> {
        match mime_type.split_once('/')? {
            ("image", _) => Some(Self::Image),
            ("video", _) => Some(Self::Video),
            ("audio", _) => None,
            _ => Some(Self::Document),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_signature_overrides_declared_type() {
        for (declared_type, base64, kind, mime_type) in [
            ("image/png", "/9j/4AAQ", MediaKind::Image, "image/jpeg"),
            ("image/png", "JVBERi0x", MediaKind::Document, "application/pdf"),
            ("image/png", "UklGRhwAAABXRUJQVlA4", MediaKind::Image, "image/webp"),
            ("video/avi", "UklGRhwAAABBVkkgTElT", MediaKind::Video, "video/avi"),
            (" Video/MP4", "AAAAIGZ0", MediaKind::Video, "video/mp4"),
        ] {
            let source = MediaSource::Inline { mime_type: mime_type.into(), base64: base64.into() };
            let expected = Media { kind, source, filename: None };
            assert_eq!(Media::from_base64(declared_type, base64.into(), None), Some(expected));
        }
        assert_eq!(Media::from_base64("audio/wav", "JVBERi0x".into(), None), None);
    }
}
