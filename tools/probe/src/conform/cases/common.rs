//! The expected errors and the request edits that several groups of cases use.

use account::KnownError;
use devin_proto::api::GetChatMessageRequest;
use devin_proto::chat::{ChatMessagePrompt, ChatToolDefinition};

use crate::conform::expectation::ErrorDetail;
use crate::request;

pub const E1: ErrorDetail = ErrorDetail::Known("E1", &[KnownError::InternalError]);
pub const E2: ErrorDetail = ErrorDetail::Known("E2", &[KnownError::ProviderError]);
pub const E1_OR_E2: ErrorDetail =
    ErrorDetail::Known("E1 or E2", &[KnownError::InternalError, KnownError::ProviderError]);
pub const E14: ErrorDetail = ErrorDetail::Known("E14", &[KnownError::RequestIssue]);

pub const DEFAULT_PROMPT: &str = "Repeat this sentence exactly: the probe has arrived.";
pub const CITY_SCHEMA: &str = r#"{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}"#;

pub fn build_weather_tool() -> ChatToolDefinition {
    request::build_tool("get_weather", "Tells the weather in a city.", CITY_SCHEMA)
}

/// Declares the weather tool and sets a prompt that requires it.
pub fn set_weather_prompt(request: &mut GetChatMessageRequest) {
    request.tools = vec![build_weather_tool()];
    request.chat_message_prompts = vec![request::build_user_message("What is the weather in Oslo and in Lima?")];
}

pub fn set_tool_choice(request: &mut GetChatMessageRequest, choice: &str) {
    set_weather_prompt(request);
    request.tool_choice = request::build_tool_choice(choice);
}

pub fn get_first_message_mut(request: &mut GetChatMessageRequest) -> &mut ChatMessagePrompt {
    &mut request.chat_message_prompts[0]
}
