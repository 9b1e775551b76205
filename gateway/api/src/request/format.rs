//! Decodes structured output parameters, which have nearly the same shape in all three APIs.

use llm::OutputFormat;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::tool_set::decode_schema;
use crate::request_error::{RequestError, require_field};

#[derive(Deserialize)]
#[serde(expecting = "a format")]
pub(crate) struct WireOutputFormat<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    description: Option<String>,
    strict: Option<bool>,
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
    #[serde(borrow)]
    json_schema: Option<Box<WireOutputFormat<'a>>>,
}

pub(crate) fn decode_output_format(
    parameter: &str,
    format: Option<WireOutputFormat>,
) -> Result<Option<OutputFormat>, RequestError> {
    let Some(mut format) = format else { return Ok(None) };
    let result = match format.kind.take().as_deref() {
        None | Some("text") => Ok(None),
        Some("json_object") => Ok(Some(OutputFormat { is_validated: true, ..OutputFormat::default() })),
        Some("json_schema") => {
            let (field, format) = match format.json_schema {
                Some(nested_format) => ("json_schema.schema", *nested_format),
                None => ("schema", format),
            };
            let schema = decode_schema(format.schema, field).and_then(|schema| require_field(schema, field));
            let description = format.description.or(format.name.map(|name| format!("Its format is named {name}.")));
            let is_strict = format.strict == Some(true);
            schema.map(|schema| {
                Some(OutputFormat { description, schema: Some(schema), is_strict, is_validated: is_strict })
            })
        }
        Some(unknown_type) => Err(RequestError::new_unsupported("type", unknown_type)),
    };
    result.map_err(|error| error.with_parent(parameter))
}
