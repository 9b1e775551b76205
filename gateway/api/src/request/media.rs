//! Decodes image, document and video parts. URLs are not fetched and base64 is not decoded.

use llm::{Media, MediaKind, MediaSource, Part};

use crate::request_error::RequestError;

pub(crate) fn build_stored_file_error(field: &str) -> RequestError {
    RequestError::new(field, "the gateway stores no files; send the content inline")
}

/// Builds a media part from `url`, which is a `data:` or HTTP(S) URL.
pub(crate) fn from_url(kind: MediaKind, mut url: String, filename: Option<String>) -> Result<Part, RequestError> {
    if !is_data_url(&url) {
        if !["http://", "https://"].iter().any(|scheme| has_scheme(&url, scheme)) {
            return Err(RequestError::new_unreadable("media must be a data: URL or an http(s) URL"));
        }
        return Ok(Part::Media(Media { kind, source: MediaSource::Url(url), filename }));
    }
    let header = url.split_once(',').map(|(header, _)| header.to_ascii_lowercase());
    let header = header.filter(|header| header.ends_with(";base64"));
    let header =
        header.ok_or_else(|| RequestError::new_unreadable("a data: URL must have the form data:TYPE;base64,DATA"))?;
    let mime_type = header["data:".len()..].split(';').next().unwrap_or_default();
    url.drain(..=header.len());
    build_inline_part(mime_type, url, filename)
}

/// Builds a media part from a `data:` URL or from raw base64, whose type is `mime_type` or inferred from `filename`.
pub(crate) fn from_data(
    base64_data: String,
    mime_type: Option<&str>,
    filename: Option<String>,
) -> Result<Part, RequestError> {
    if is_data_url(&base64_data) {
        return from_url(MediaKind::Document, base64_data, filename);
    }
    if let Some(mime_type) = mime_type {
        return build_inline_part(mime_type, base64_data, filename);
    }
    let extension =
        filename.as_deref().and_then(|name| name.rsplit_once('.')).map(|(_, extension)| extension.to_ascii_lowercase());
    let mime_type = match extension.as_deref() {
        None | Some("pdf") => "application/pdf",
        Some("txt" | "md" | "csv" | "json") => "text/plain",
        Some(_) => {
            return Err(RequestError::new_unreadable(
                "cannot infer the media type from the file extension; send the file as data:TYPE;base64,DATA",
            ));
        }
    };
    build_inline_part(mime_type, base64_data, filename)
}

fn build_inline_part(mime_type: &str, mut base64: String, filename: Option<String>) -> Result<Part, RequestError> {
    // The `base64` command and MIME libraries insert line breaks, which the upstream rejects.
    if memchr::memchr2(b'\n', b'\r', base64.as_bytes()).is_some() {
        base64.retain(|character| !character.is_ascii_whitespace());
    }
    if base64.is_empty() {
        return Err(RequestError::new_unreadable("the base64 data is empty"));
    }
    let media = Media::from_base64(mime_type, base64, filename);
    media
        .map(Part::Media)
        .ok_or_else(|| RequestError::new_unreadable(format!("media type {mime_type:?} is not supported")))
}

fn is_data_url(text: &str) -> bool {
    has_scheme(text, "data:")
}

fn has_scheme(url: &str, scheme: &str) -> bool {
    url.get(..scheme.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(scheme))
}
