//! Content parts and call arguments.

use std::borrow::Cow;

use llm::{DroppedParameters, MediaKind, Part};
use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;

use crate::json::{StringOrList, WithUnknownFields, format_fields, replace_nested_lone_surrogates};
use crate::request::{RecordUnknownFields, build_placeholder_part, media};
use crate::request_error::{RequestError, decode_entries, reject_if, require_field};

/// The prefix of the Fernet tokens that OpenAI's backend produces.
const CIPHERTEXT_PREFIX: &str = "gAAAAA";

pub(crate) type WireContent<'a> = StringOrList<WithUnknownFields<'a, WirePart<'a>>>;

#[derive(Deserialize)]
pub(crate) struct WirePart<'a> {
    /// Absent in the output of the `shell` tool.
    #[serde(rename = "type", default, borrow)]
    kind: Cow<'a, str>,
    text: Option<String>,
    refusal: Option<String>,
    encrypted_content: Option<String>,
    #[serde(default)]
    image_url: StringOrList<WireUrl>,
    #[serde(default)]
    video_url: StringOrList<WireUrl>,
    #[serde(default)]
    file_url: StringOrList<WireUrl>,
    detail: Option<String>,
    file: Option<Box<WireFile>>,
    file_data: Option<String>,
    file_id: Option<String>,
    filename: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a url")]
struct WireUrl {
    url: String,
    detail: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a file")]
struct WireFile {
    file_data: Option<String>,
    file_id: Option<String>,
    filename: Option<String>,
}

pub(crate) fn decode_parts(
    field: &str,
    content: WireContent,
    dropped_parameters: &mut DroppedParameters,
) -> Result<Vec<Part>, RequestError> {
    decode_content(field, content, dropped_parameters, |error, _| Err(error))
}

pub(crate) fn decode_tool_output(
    field: &str,
    content: WireContent,
    dropped_parameters: &mut DroppedParameters,
) -> Result<Vec<Part>, RequestError> {
    decode_content(field, content, dropped_parameters, build_placeholder_part)
}

fn decode_content(
    field: &str,
    content: WireContent,
    dropped_parameters: &mut DroppedParameters,
    handle_error: fn(RequestError, &mut DroppedParameters) -> Result<Part, RequestError>,
) -> Result<Vec<Part>, RequestError> {
    let entries = match content {
        StringOrList::Absent => return Ok(Vec::new()),
        StringOrList::Text(text) => return Ok(vec![Part::Text(text)]),
        StringOrList::Entries(entries) => entries,
    };
    let mut parts = Vec::with_capacity(entries.len());
    decode_entries(field, entries, |wire_part| {
        // The `shell` tool reports each command as an object without a type.
        if let WithUnknownFields(WirePart { kind, .. }, fields) = &wire_part
            && kind.is_empty()
            && fields.iter().any(|(name, _)| name == "stdout")
        {
            parts.push(Part::Text(format_fields(fields)));
            return Ok(());
        }
        parts.push(
            decode_part(dropped_parameters.record_unknown_fields("content[].", wire_part), dropped_parameters)
                .or_else(|error| handle_error(error, dropped_parameters))?,
        );
        Ok(())
    })?;
    Ok(parts)
}

fn decode_part(wire_part: WirePart, dropped_parameters: &mut DroppedParameters) -> Result<Part, RequestError> {
    let (kind, url_field, wire_url) = match &*wire_part.kind {
        "text" | "input_text" | "output_text" | "summary_text" | "reasoning_text" => {
            return require_field(wire_part.text, "text").map(Part::Text);
        }
        "refusal" => return require_field(wire_part.refusal, "refusal").map(Part::Text),
        // An inter-agent message, which is plain text unless OpenAI's backend produced it.
        "encrypted_content" => {
            let text = require_field(wire_part.encrypted_content, "encrypted_content")?;
            reject_if(
                text.starts_with(CIPHERTEXT_PREFIX),
                "encrypted_content",
                "only OpenAI can decrypt this content; use multi-agent V1",
            )?;
            return Ok(Part::Text(text));
        }
        "image_url" | "input_image" | "computer_screenshot" => (MediaKind::Image, "image_url", wire_part.image_url),
        "video_url" | "input_video" => (MediaKind::Video, "video_url", wire_part.video_url),
        "file" | "input_file" => (MediaKind::Document, "file_url", wire_part.file_url),
        "" => return require_field(None, "type"),
        unknown_type => return Err(RequestError::new_unsupported("type", unknown_type)),
    };
    if let Some(wire_url) = wire_url.into_first(|url| WireUrl { url, detail: None }) {
        dropped_parameters
            .insert_if(wire_url.detail.or(wire_part.detail).is_some_and(|detail| detail != "auto"), "detail");
        return media::from_url(kind, wire_url.url, wire_part.filename).map_err(|error| error.with_parent(url_field));
    }
    match wire_part.file {
        Some(nested_file) => decode_file(*nested_file).map_err(|error| error.with_parent("file")),
        None if kind != MediaKind::Document && wire_part.file_id.is_none() && wire_part.file_data.is_none() => {
            require_field(None, url_field)
        }
        None => decode_file(WireFile {
            file_data: wire_part.file_data,
            file_id: wire_part.file_id,
            filename: wire_part.filename,
        }),
    }
}

fn decode_file(file: WireFile) -> Result<Part, RequestError> {
    if file.file_data.is_none() && file.file_id.is_some() {
        return Err(media::build_stored_file_error("file_id"));
    }
    let base64_data = require_field(file.file_data, "file_data")?;
    media::from_data(base64_data, None, file.filename).map_err(|error| error.with_parent("file_data"))
}

/// A call's arguments, sent as a JSON-encoded string or as an object.
#[derive(Default)]
pub(crate) struct CallArguments(pub String);

impl<'de> Deserialize<'de> for CallArguments {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Option::<&RawValue>::deserialize(deserializer)?.map_or("", RawValue::get) {
            string if string.starts_with('"') => {
                replace_nested_lone_surrogates(serde_json::from_str(string).map_err(D::Error::custom)?)
            }
            json => json.to_owned(),
        }))
    }
}
