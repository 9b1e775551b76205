//! Decodes a `GetChatMessageResponse` without copying.
//!
//! A turn has thousands of frames, and each repeats ids and a map of headers that the generated decoder would allocate.

use llm::Usage;
use wire::{Field, Fields, Value};

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error(transparent)]
    Wire(#[from] wire::WireError),
    #[error(transparent)]
    Utf8(#[from] std::str::Utf8Error),
}

#[derive(Debug, Default, PartialEq)]
pub struct ResponseFrame<'a> {
    pub thinking: &'a str,
    pub text: &'a str,
    pub calls: Vec<CallDelta<'a>>,
    pub signature: &'a str,
    pub signature_type: &'a str,
    pub is_redacted: bool,
    pub stop_reason: i32,
    pub usage: Usage,
    pub is_provider_refusal: bool,
    /// True for the final frame, which contains statistics.
    pub has_statistics: bool,
    // These repeat in every frame, so they are converted to text only once.
    pub output_id: &'a [u8],
    pub request_id: &'a [u8],
    pub actual_model: &'a [u8],
}

#[derive(Debug, Default, PartialEq)]
pub struct CallDelta<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
}

impl<'a> ResponseFrame<'a> {
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, FrameError> {
        let mut frame = Self::default();
        for field in Fields::new(bytes) {
            let Field { number, value } = field?;
            match (number, value) {
                (3, Value::Bytes(text)) => frame.text = str::from_utf8(text)?,
                (5, Value::Varint(reason)) => frame.stop_reason = reason as i32,
                (6, Value::Bytes(call)) => frame.calls.push(CallDelta::from_bytes(call)?),
                (7, Value::Bytes(usage)) => frame.decode_usage(usage)?,
                (9, Value::Bytes(text)) => frame.thinking = str::from_utf8(text)?,
                (10, Value::Bytes(text)) => frame.signature = str::from_utf8(text)?,
                (11, Value::Varint(flag)) => frame.is_redacted = flag != 0,
                (15, Value::Bytes(id)) => frame.output_id = id,
                (17, Value::Bytes(id)) => frame.request_id = id,
                (21, Value::Bytes(text)) => frame.signature_type = str::from_utf8(text)?,
                (23, Value::Bytes(uid)) => frame.actual_model = uid,
                (28, _) => frame.has_statistics = true,
                _ => {}
            }
        }
        Ok(frame)
    }

    fn decode_usage(&mut self, bytes: &[u8]) -> Result<(), FrameError> {
        for field in Fields::new(bytes) {
            let Field { number, value: Value::Varint(count) } = field? else { continue };
            match number {
                2 => self.usage.input_tokens = count,
                3 => self.usage.output_tokens = count,
                4 => self.usage.cache_write_tokens = count,
                5 => self.usage.cache_read_tokens = count,
                12 => self.is_provider_refusal = count != 0,
                _ => {}
            }
        }
        Ok(())
    }

    /// False for a heartbeat.
    pub fn has_content(&self) -> bool {
        let has_call_content = |call: &CallDelta| !call.name.is_empty() || !call.arguments.is_empty();
        !(self.text.is_empty() && self.thinking.is_empty() && self.signature.is_empty())
            || self.calls.iter().any(has_call_content)
    }
}

impl<'a> CallDelta<'a> {
    fn from_bytes(bytes: &'a [u8]) -> Result<Self, FrameError> {
        let mut call = Self::default();
        for field in Fields::new(bytes) {
            let Field { number, value: Value::Bytes(text) } = field? else { continue };
            match number {
                1 => call.id = str::from_utf8(text)?,
                2 => call.name = str::from_utf8(text)?,
                3 => call.arguments = str::from_utf8(text)?,
                // `invalid_json_str`: the model's raw output, if it is not JSON.
                4 if call.arguments.is_empty() => call.arguments = str::from_utf8(text)?,
                _ => {}
            }
        }
        Ok(call)
    }
}

#[cfg(test)]
mod tests {
    use devin_proto::api::GetChatMessageResponse;
    use devin_proto::common::{ChatToolCall, ModelUsageStats};
    use prost::Message;

    use super::*;

    #[test]
    fn field_numbers_match_schema() {
        let call = ChatToolCall { id: "i".into(), name: "n".into(), arguments_json: "a".into(), ..Default::default() };
        let bytes = GetChatMessageResponse {
            message_id: "skipped".into(),
            delta_text: "text".into(),
            delta_thinking: "thinking".into(),
            delta_tool_calls: vec![call, ChatToolCall { invalid_json_str: "raw".into(), ..Default::default() }],
            delta_signature: "signature".into(),
            delta_signature_type: "type".into(),
            thinking_redacted: true,
            stop_reason: 10,
            usage: Some(ModelUsageStats {
                input_tokens: 1,
                output_tokens: 2,
                cache_write_tokens: 3,
                cache_read_tokens: 4,
                provider_refusal: true,
                ..Default::default()
            }),
            response_dimension_groups: vec![Default::default()],
            output_id: "output".into(),
            request_id: "request".into(),
            actual_model_uid: Some("model".into()),
            ..Default::default()
        }
        .encode_to_vec();
        let expected = ResponseFrame {
            thinking: "thinking",
            text: "text",
            calls: vec![
                CallDelta { id: "i", name: "n", arguments: "a" },
                CallDelta { arguments: "raw", ..Default::default() },
            ],
            signature: "signature",
            signature_type: "type",
            is_redacted: true,
            stop_reason: 10,
            usage: Usage { input_tokens: 1, output_tokens: 2, cache_write_tokens: 3, cache_read_tokens: 4 },
            is_provider_refusal: true,
            has_statistics: true,
            output_id: b"output",
            request_id: b"request",
            actual_model: b"model",
        };
        assert_eq!(ResponseFrame::from_bytes(&bytes).unwrap(), expected);
    }
}
