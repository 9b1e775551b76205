//! Request decoding shared by the three APIs.

mod format;
pub(crate) mod media;
mod tool_set;
mod unknown_fields;

use llm::{DroppedParameters, Effort, Message, Part, Request, Sampling, append_paragraph};

use crate::request_error::{RequestError, reject_if};

pub(crate) use format::{WireOutputFormat, decode_output_format};
pub(crate) use tool_set::{ToolSet, build_hosted_tool_error, build_object_schema, decode_schema};
pub(crate) use unknown_fields::{RecordUnknownFields, decode_body};

/// Limits the length of `name`, which is repeated in responses, records or every tool of a namespace.
pub(crate) fn validate_name(name: Option<String>, parameter: &str) -> Result<Option<String>, RequestError> {
    reject_if(name.as_ref().is_some_and(|name| name.len() > 256), parameter, "is longer than 256 bytes")?;
    Ok(name.filter(|name| !name.is_empty()))
}

/// Converts an unreadable-content `error` to placeholder text. Tool output is resent with every later turn, so an
/// error would block the conversation.
pub(crate) fn build_placeholder_part(
    error: RequestError,
    dropped_parameters: &mut DroppedParameters,
) -> Result<Part, RequestError> {
    let reason = error.into_unreadable_reason()?;
    dropped_parameters.insert("tool_result.content");
    Ok(Part::Text(format!("[content omitted: {reason}]")))
}

/// Parses `level`. An unknown level is recorded as dropped, since clients add levels before providers do.
pub(crate) fn parse_effort(
    parameter: &'static str,
    level: Option<String>,
    dropped_parameters: &mut DroppedParameters,
) -> Option<Effort> {
    let effort = Effort::from_name(&level?);
    dropped_parameters.insert_if(effort.is_none(), parameter);
    effort
}

/// Returns whether `tier` requests priority processing. Any other tier but the default is recorded as dropped.
pub(crate) fn parse_priority(
    parameter: &'static str,
    tier: Option<String>,
    dropped_parameters: &mut DroppedParameters,
) -> bool {
    match tier.as_deref() {
        Some("priority" | "fast") => return true,
        None | Some("auto" | "default" | "standard") => {}
        Some(_) => dropped_parameters.insert(parameter),
    }
    false
}

/// Checks the ranges in `sampling`. `max_tokens_parameter` is the API's name for the output token limit.
pub(crate) fn validate_sampling(sampling: Sampling, max_tokens_parameter: &str) -> Result<Sampling, RequestError> {
    let is_out_of_range =
        |value: Option<f64>, maximum: f64| value.is_some_and(|value| !(0.0..=maximum).contains(&value));
    reject_if(sampling.max_tokens == Some(0), max_tokens_parameter, "must be at least 1")?;
    reject_if(is_out_of_range(sampling.temperature, 2.0), "temperature", "must be between 0 and 2")?;
    reject_if(is_out_of_range(sampling.top_p, 1.0), "top_p", "must be between 0 and 1")?;
    Ok(sampling)
}

/// Joins the text of `parts` as paragraphs. Fails if any part is media.
pub(crate) fn join_text_parts(parts: Vec<Part>) -> Result<String, RequestError> {
    let mut text = String::new();
    for part in parts {
        match part {
            Part::Text(paragraph) => append_paragraph(&mut text, paragraph),
            Part::Media(_) => {
                return Err(RequestError::new("content", "only user messages and tool results may contain media"));
            }
        }
    }
    Ok(text)
}

/// Moves leading system messages into `request.system`. Later ones keep their position, so that each turn's prompt
/// has the previous prompt as a prefix.
pub(crate) fn hoist_system_messages(request: &mut Request) {
    let leading_count = request.messages.iter().take_while(|message| matches!(message, Message::System(_))).count();
    // If there are only system messages, the last one remains as the prompt.
    let leading_count = leading_count.min(request.messages.len().saturating_sub(1));
    for message in request.messages.drain(..leading_count) {
        if let Message::System(text) = message {
            append_paragraph(&mut request.system, text);
        }
    }
}
