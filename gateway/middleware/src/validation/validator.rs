//! Validates text against a client's JSON Schema or regular expression.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::complexity::{ComplexityError, check_complexity};

#[derive(Debug, thiserror::Error)]
pub(super) enum CompileError {
    #[error("cannot parse the schema: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the schema is invalid at \"{path}\": {0}", path = .0.instance_path())]
    Schema(#[from] jsonschema::ValidationError<'static>),
    #[error(transparent)]
    Complexity(#[from] ComplexityError),
    #[error("the grammar is not a valid regular expression: {0}")]
    Regex(#[from] regex::Error),
}

pub(super) enum Validator {
    Schema(jsonschema::Validator),
    Regex(Regex),
}

impl Validator {
    /// Fails if `schema` refers to another document.
    pub fn from_schema(schema: &str) -> Result<Self, CompileError> {
        let mut schema = serde_json::from_str(schema)?;
        normalize_schema(&mut schema);
        check_complexity(&schema)?;
        Ok(Self::Schema(jsonschema::options().offline().should_validate_formats(true).build(&schema)?))
    }

    /// The entire text must match `pattern`.
    pub fn from_regex(pattern: &str) -> Result<Self, CompileError> {
        Ok(Self::Regex(Regex::new(&format!(r"\A(?:{pattern})\z"))?))
    }

    /// Runs on a blocking thread, because the client's schema determines the cost. The error is a reason that quotes
    /// no value of `text`, since failures are logged.
    pub async fn validate_text(self: Arc<Self>, text: String) -> Result<(), String> {
        let validate = move || match &*self {
            Self::Schema(validator) => {
                let value = serde_json::from_str(&text).map_err(|error| format!("it is not JSON: {error}"))?;
                validator
                    .validate(&value)
                    .map_err(|error| format!("at \"{}\": {}", error.instance_path(), error.masked()))
            }
            Self::Regex(regex) if regex.is_match(&text) => Ok(()),
            Self::Regex(_) => Err("it does not match the grammar".into()),
        };
        tokio::task::spawn_blocking(validate).await.map_err(|_| "the validator panicked")?
    }
}

/// Rewrites OpenAPI's `nullable: true`, which some SDKs generate and JSON Schema ignores. Removes `$id`, so that
/// every reference is relative to the root, as `check_complexity` assumes.
fn normalize_schema(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.retain(|keyword, value| keyword != "$id" || !value.is_string());
            if let Some(Value::String(pattern)) = keywords.get_mut("pattern") {
                *pattern = escape_literal_hyphens(pattern);
            }
            if keywords.get("nullable") == Some(&Value::Bool(true)) {
                if let Some(type_name @ Value::String(_)) = keywords.get_mut("type").filter(|name| *name != "null") {
                    *type_name = json!([type_name.take(), "null"]);
                }
                if let Some(Value::Array(values)) = keywords.get_mut("enum")
                    && !values.contains(&Value::Null)
                {
                    values.push(Value::Null);
                }
            }
            keywords.values_mut().for_each(normalize_schema);
        }
        Value::Array(subschemas) => subschemas.iter_mut().for_each(normalize_schema),
        _ => {}
    }
}

/// JavaScript reads the hyphen in `[\w-.]` literally, whereas the validator rejects it as an invalid range.
fn escape_literal_hyphens(pattern: &str) -> String {
    static ESCAPE_SEQUENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\\[dswDSW])-|\\.").expect("the pattern is valid"));
    let replace_escape = |captures: &Captures| match captures.get(1) {
        Some(class_escape) => format!(r"{}\x2D", class_escape.as_str()),
        None => captures[0].to_owned(),
    };
    ESCAPE_SEQUENCE.replace_all(pattern, replace_escape).into_owned()
}
