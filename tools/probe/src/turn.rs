//! The response frames of one `GetChatMessage` call.

use devin_proto::api::GetChatMessageResponse as Frame;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::{ChatToolCall, ModelUsageStats, StopReason};

use crate::call_error::CallError;
use crate::request;

pub struct Turn {
    pub frames: Vec<Frame>,
    pub error: Option<CallError>,
}

impl Turn {
    fn concatenate_deltas(&self, get_delta: fn(&Frame) -> &str) -> String {
        self.frames.iter().map(get_delta).collect()
    }

    pub fn collect_text(&self) -> String {
        self.concatenate_deltas(|frame| &frame.delta_text)
    }

    pub fn collect_thinking(&self) -> String {
        self.concatenate_deltas(|frame| &frame.delta_thinking)
    }

    pub fn find_signature_frame(&self) -> Option<&Frame> {
        self.frames.iter().find(|frame| !frame.delta_signature.is_empty())
    }

    /// Merges the tool call deltas. A delta without an id continues the most recent call.
    pub fn collect_tool_calls(&self) -> Vec<ChatToolCall> {
        let mut calls: Vec<ChatToolCall> = Vec::new();
        for delta in self.frames.iter().flat_map(|frame| &frame.delta_tool_calls) {
            match calls.iter_mut().rfind(|call| delta.id.is_empty() || call.id == delta.id) {
                Some(call) => call.arguments_json.push_str(&delta.arguments_json),
                None => calls.push(delta.clone()),
            }
        }
        calls
    }

    pub fn find_stop_reason(&self) -> i32 {
        self.frames.iter().map(|frame| frame.stop_reason).rfind(|&reason| reason != 0).unwrap_or_default()
    }

    pub fn format_stop_reason(&self) -> String {
        crate::output::format_enum_value(self.find_stop_reason(), "STOP_REASON_", StopReason::as_str_name)
    }

    /// Token counts are totals, and only one frame near the end of the stream has them.
    pub fn find_usage(&self) -> ModelUsageStats {
        self.frames
            .iter()
            .rfind(|frame| has_token_counts(frame))
            .and_then(|frame| frame.usage.clone())
            .unwrap_or_default()
    }

    /// A stream can end without an error in mid-turn, and a complete GPT turn has statistics but no stop reason.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && (self.find_stop_reason() != 0 || self.frames.iter().any(has_statistics))
    }

    /// Converts the turn to an assistant message for the history of the next request.
    pub fn to_history_message(&self, model_uid: &str) -> ChatMessagePrompt {
        let mut message = request::build_assistant_message(&self.collect_text(), self.collect_tool_calls());
        message.thinking = self.collect_thinking();
        if let Some(frame) = self.find_signature_frame() {
            message.signature = frame.delta_signature.clone();
            message.signature_type = frame.delta_signature_type.clone();
            message.signature_model_uid = model_uid.into();
        }
        message.output_id =
            self.frames.iter().map(|frame| &frame.output_id).rfind(|id| !id.is_empty()).cloned().unwrap_or_default();
        message
    }
}

pub fn has_token_counts(frame: &Frame) -> bool {
    frame.usage.as_ref().is_some_and(|usage| usage.input_tokens | usage.output_tokens | usage.cache_read_tokens != 0)
}

pub fn has_statistics(frame: &Frame) -> bool {
    !frame.response_dimension_groups.is_empty()
}
