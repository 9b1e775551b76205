//! Request validation errors, with the path of the invalid parameter.

use llm::{Failure, FailureKind, FailureStage};

/// Limits the path and the reason in an error message, since both may quote the request.
const MAX_QUOTED_BYTES: usize = 400;

#[derive(Debug)]
pub(crate) struct RequestError {
    /// Relative to the value being decoded; each enclosing value prepends its segment.
    path: String,
    reason: String,
    /// The request is well formed but has content that the gateway cannot decode.
    is_unreadable: bool,
}

impl RequestError {
    pub fn new(path: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { path: path.into(), reason: reason.into(), is_unreadable: false }
    }

    pub fn new_unreadable(reason: impl Into<String>) -> Self {
        Self { is_unreadable: true, ..Self::new("", reason) }
    }

    pub fn new_unsupported(path: &str, value: &str) -> Self {
        Self::new_unreadable(format!("{value:?} is not supported here")).with_parent(path)
    }

    /// Returns the reason if the error is about unreadable content, and otherwise the error itself.
    pub fn into_unreadable_reason(self) -> Result<String, Self> {
        if self.is_unreadable { Ok(truncate_middle(self.reason)) } else { Err(self) }
    }

    pub fn with_parent(self, parent: &str) -> Self {
        let path = if self.path.is_empty() { parent.to_owned() } else { format!("{parent}.{}", self.path) };
        Self { path, ..self }
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        let (path, reason) = (truncate_middle(error.path), truncate_middle(error.reason));
        if path.is_empty() {
            return Self::new(FailureKind::InvalidRequest { parameter: None }, FailureStage::RequestDecode, reason);
        }
        let message = format!("{path}: {reason}");
        Self::from_invalid_parameter(path, message)
    }
}

/// Truncates `text` to [`MAX_QUOTED_BYTES`] by removing the middle, since the end states the expected value.
fn truncate_middle(mut text: String) -> String {
    if text.len() > MAX_QUOTED_BYTES {
        let middle_range =
            text.floor_char_boundary(MAX_QUOTED_BYTES / 2)..text.ceil_char_boundary(text.len() - MAX_QUOTED_BYTES / 2);
        text.replace_range(middle_range, "…");
    }
    text
}

pub(crate) fn require_field<T>(value: Option<T>, field: &str) -> Result<T, RequestError> {
    value.ok_or_else(|| RequestError::new(field, "is required"))
}

pub(crate) fn reject_if(is_invalid: bool, parameter: &str, reason: &str) -> Result<(), RequestError> {
    if is_invalid { Err(RequestError::new(parameter, reason)) } else { Ok(()) }
}

/// Calls `decode_entry` for each of `entries`, and prefixes an error's path with `field[index]`.
pub(crate) fn decode_entries<T>(
    field: &str,
    entries: impl Into<Vec<T>>,
    mut decode_entry: impl FnMut(T) -> Result<(), RequestError>,
) -> Result<(), RequestError> {
    let mut entries = entries.into().into_iter().enumerate();
    entries.try_for_each(|(index, entry)| {
        decode_entry(entry).map_err(|error| error.with_parent(&format!("{field}[{index}]")))
    })
}
