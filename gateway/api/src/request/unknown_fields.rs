//! Records the unknown fields of a request as dropped parameters, and rejects those that would change the answer.

use llm::DroppedParameters;
use serde::Deserialize;

use crate::json::{self, WithUnknownFields};
use crate::request_error::RequestError;

/// Fields that request the default behavior, each with its no-op value, or `None` if every value is a no-op.
const NO_OP_PARAMETERS: &[(&str, Option<&str>)] = &[
    // The adapter controls caching itself, and arguments are always streamed incrementally.
    ("cache_control", None),
    ("prompt_cache_breakpoint", None),
    ("eager_input_streaming", None),
    // Fields that an SDK adds to a response and resends in the history.
    ("annotations", None),
    ("caller", Some(r#"{"type":"direct"}"#)),
    ("error_code", None),
    ("execution", None),
    ("logprobs", Some("[]")),
    ("page_age", None),
    ("parsed", None),
    ("parsed_arguments", None),
    ("parsed_output", None),
    ("pending_safety_checks", Some("[]")),
    // Defaults.
    ("external_web_access", Some("true")),
    ("frequency_penalty", Some("0")),
    ("frequency_penalty", Some("0.0")),
    ("include_obfuscation", Some("false")),
    ("logit_bias", Some("{}")),
    ("presence_penalty", Some("0")),
    ("presence_penalty", Some("0.0")),
    ("inference_geo", Some(r#""global""#)),
    ("response_format", Some(r#"{"type":"text"}"#)),
    ("service_tier", Some(r#""auto""#)),
    ("store", Some("false")),
    ("summary", Some(r#""auto""#)),
    ("truncation", Some(r#""disabled""#)),
];

/// Top-level fields whose omission would make the answer wrong, with the reason for rejecting them. An API that
/// supports one of them never sees it as unknown.
const REJECTED_PARAMETERS: &[(&[&str], &str)] = &[
    (
        &["system", "instructions", "response_format", "output_format", "stop", "stop_sequences"],
        "belongs to another API",
    ),
    (
        &["guided_choice", "guided_grammar", "guided_json", "guided_regex", "structured_outputs"],
        "is not supported; use this API's JSON Schema output format",
    ),
    (&["compaction"], "is not supported; request a summary in a message"),
    (&["inference_geo"], "the upstream cannot be restricted to a region"),
    (&["logit_bias"], "the upstream cannot bias tokens"),
    (&["moderation"], "the gateway runs no moderation model"),
    (&["top_logprobs"], "the upstream reports no log probabilities"),
];

/// Parses a request body, and returns it with its unknown top-level fields as dropped parameters.
pub(crate) fn decode_body<'a, T: Deserialize<'a>>(text: &'a str) -> Result<(T, DroppedParameters), RequestError> {
    let body: WithUnknownFields<T> = json::parse_body(text)?;
    for (field_name, json) in &body.1 {
        if let Some((_, reason)) = REJECTED_PARAMETERS.iter().find(|(names, _)| names.contains(&&**field_name))
            && !matches!(*json, "{}" | "[]" | r#""""# | "0")
            && !is_no_op(field_name, json)
        {
            return Err(RequestError::new(&**field_name, *reason));
        }
    }
    let mut dropped_parameters = DroppedParameters::default();
    Ok((dropped_parameters.record_unknown_fields("", body), dropped_parameters))
}

pub(crate) trait RecordUnknownFields {
    /// Records the unknown fields of `object` and returns its value. `prefix` is its path with a trailing dot.
    fn record_unknown_fields<T>(&mut self, prefix: &str, object: WithUnknownFields<T>) -> T;

    /// Records the unknown fields of an optional `object` and returns its value, or the default if it is absent.
    fn record_optional_unknown_fields<T: Default>(&mut self, prefix: &str, object: Option<WithUnknownFields<T>>) -> T {
        self.record_unknown_fields(prefix, object.unwrap_or_default())
    }
}

impl RecordUnknownFields for DroppedParameters {
    fn record_unknown_fields<T>(&mut self, prefix: &str, object: WithUnknownFields<T>) -> T {
        let WithUnknownFields(value, unknown_fields) = object;
        for (field_name, json) in unknown_fields {
            if !is_no_op(&field_name, json) {
                self.insert(&format!("{prefix}{field_name}"));
            }
        }
        value
    }
}

fn is_no_op(field_name: &str, json: &str) -> bool {
    let iterate_compact_bytes = || json.bytes().filter(|byte| !byte.is_ascii_whitespace());
    NO_OP_PARAMETERS.iter().any(|&(name, no_op_value)| {
        name == field_name && no_op_value.is_none_or(|value| iterate_compact_bytes().eq(value.bytes()))
    })
}
