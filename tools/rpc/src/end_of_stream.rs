//! The JSON in a stream's last envelope.

use serde_json::{Map, Value, json};

use crate::{Code, Status, TransportError};

/// Encodes the end-of-stream payload: a failure if `error` is set, otherwise a success.
pub fn encode_payload(error: Option<&Status>) -> Vec<u8> {
    error.map_or_else(|| json!({}), |status| json!({ "error": status })).to_string().into_bytes()
}

/// Returns the error in an end-of-stream `payload`, or `None` for a success.
pub fn decode_payload(payload: &[u8]) -> Result<Option<Status>, TransportError> {
    let fields: Map<String, Value> = serde_json::from_slice(payload).map_err(|_| TransportError::InvalidEnd)?;
    match fields.get("error") {
        None | Some(Value::Null) => Ok(None),
        Some(error @ Value::Object(_)) => Ok(Status::from_json(error, Some(Code::Unknown))),
        Some(_) => Err(TransportError::InvalidEnd),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_accepts_every_success_form() {
        for payload in ["{}", r#"{"metadata":{}}"#, r#"{"error":null,"new":1}"#] {
            assert_eq!(decode_payload(payload.as_bytes()), Ok(None), "{payload}");
        }
    }

    #[test]
    fn decode_never_reports_error_as_success() {
        let status = Status::new(Code::ResourceExhausted, "wait");
        assert_eq!(decode_payload(&encode_payload(Some(&status))), Ok(Some(status)));
        assert_eq!(
            decode_payload(br#"{"error":{"code":"novel","message":"m"}}"#),
            Ok(Some(Status::new(Code::Unknown, "m")))
        );
        assert_eq!(decode_payload(br#"{"error":{}}"#), Ok(Some(Status::new(Code::Unknown, ""))));
        for payload in ["", "[]", "null", r#"{"error":"no"}"#] {
            assert_eq!(decode_payload(payload.as_bytes()), Err(TransportError::InvalidEnd), "{payload}");
        }
    }
}
