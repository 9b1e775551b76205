//! Builders for chat requests and their messages and tools, with the field values that the Devin CLI uses.

use devin_proto::api::{ChatMessageRequestType, GetChatMessageRequest};
use devin_proto::chat::chat_tool_choice::Choice;
use devin_proto::chat::{ChatMessagePrompt, ChatToolChoice, ChatToolDefinition};
use devin_proto::common::{ChatMessageSource, ChatToolCall, CompletionConfiguration, ConversationalPlannerMode};
use devin_proto::cortex::{CortexStepType, CortexTrajectoryReference, CortexTrajectoryType};

pub const DEFAULT_MODEL: &str = "swe-2-max";

pub fn generate_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Builds an unsigned request that starts a new conversation.
pub fn build_chat_request(model: &str, history: Vec<ChatMessagePrompt>) -> GetChatMessageRequest {
    GetChatMessageRequest {
        prompt: "You are a concise assistant.".into(),
        chat_message_prompts: history,
        chat_model_uid: model.into(),
        request_type: ChatMessageRequestType::Cascade.into(),
        planner_mode: ConversationalPlannerMode::Default.into(),
        configuration: Some(CompletionConfiguration {
            num_completions: 1,
            max_tokens: 128_000,
            max_newlines: 400,
            temperature: 1.0,
            top_k: 40,
            top_p: 0.95,
            ..Default::default()
        }),
        trajectory_reference: Some(CortexTrajectoryReference {
            trajectory_id: generate_id(),
            trajectory_type: CortexTrajectoryType::Cascade.into(),
            step_type: CortexStepType::UserInput.into(),
            ..Default::default()
        }),
        cascade_id: generate_id(),
        execution_id: generate_id(),
        ..Default::default()
    }
}

pub fn get_sampling_mut(request: &mut GetChatMessageRequest) -> &mut CompletionConfiguration {
    request.configuration.get_or_insert_default()
}

pub fn build_message(source: ChatMessageSource, text: &str) -> ChatMessagePrompt {
    ChatMessagePrompt { message_id: generate_id(), source: source.into(), prompt: text.into(), ..Default::default() }
}

pub fn build_user_message(text: &str) -> ChatMessagePrompt {
    build_message(ChatMessageSource::User, text)
}

/// The upstream's source value for assistant messages is `SYSTEM`.
pub fn build_assistant_message(text: &str, tool_calls: Vec<ChatToolCall>) -> ChatMessagePrompt {
    ChatMessagePrompt { tool_calls, ..build_message(ChatMessageSource::System, text) }
}

pub fn build_tool_call(id: &str, name: &str, arguments: &str) -> ChatToolCall {
    ChatToolCall { id: id.into(), name: name.into(), arguments_json: arguments.into(), ..Default::default() }
}

pub fn build_tool_result(id: &str, text: &str) -> ChatMessagePrompt {
    ChatMessagePrompt { tool_call_id: id.into(), ..build_message(ChatMessageSource::Tool, text) }
}

pub fn build_tool(name: &str, description: &str, schema: &str) -> ChatToolDefinition {
    ChatToolDefinition {
        name: name.into(),
        description: description.into(),
        json_schema_string: schema.into(),
        ..Default::default()
    }
}

/// Sends `choice` unchanged as an option name, including the invalid `any`. Any other value is a tool name.
pub fn build_tool_choice(choice: &str) -> Option<ChatToolChoice> {
    let choice = match choice {
        "auto" | "none" | "required" | "any" => Choice::OptionName(choice.into()),
        name => Choice::ToolName(name.into()),
    };
    Some(ChatToolChoice { choice: Some(choice) })
}
