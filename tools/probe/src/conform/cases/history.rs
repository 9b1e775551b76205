//! Rules on the order and content of history messages.

use devin_proto::api::GetChatMessageRequest;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::ChatMessageSource;
use rpc::Code::{InvalidArgument, Unknown};

use super::common::{DEFAULT_PROMPT, E1_OR_E2, set_weather_prompt};
use crate::conform::case::{ConformanceCase, build_case};
use crate::conform::expectation::ErrorDetail::AnyText;
use crate::request::{build_assistant_message, build_message, build_tool_call, build_tool_result, build_user_message};

const OSLO_ARGUMENTS: &str = r#"{"city":"Oslo"}"#;

pub fn list_cases() -> Vec<ConformanceCase> {
    vec![
        build_case("R9", "source SYSTEM_PROMPT", |request| prepend_message(request, ChatMessageSource::SystemPrompt))
            .expect_error(Unknown, E1_OR_E2),
        build_case("R9", "source UNKNOWN", |request| prepend_message(request, ChatMessageSource::Unknown))
            .expect_error(Unknown, E1_OR_E2),
        build_case("R11", "call, result, call, result", |request| {
            append_tool_history(
                request,
                [build_calls(&["a"]), build_result("a"), build_calls(&["b"]), build_result("b")],
            )
        }),
        build_case("R12", "two calls in one message", |request| {
            append_tool_history(request, [build_calls(&["a", "b"]), build_result("a"), build_result("b")])
        }),
        build_case("R13", "call, call, result, result", |request| {
            append_tool_history(
                request,
                [build_calls(&["a"]), build_calls(&["b"]), build_result("a"), build_result("b")],
            )
        })
        .expect_error(InvalidArgument, E1_OR_E2),
        build_case("R14", "a result without a call", |request| append_tool_history(request, [build_result("a")]))
            .expect_error(InvalidArgument, E1_OR_E2),
        build_case("R15", "a result under another id", |request| {
            append_tool_history(request, [build_calls(&["a"]), build_result("b")])
        }),
        build_case("R16", "call, user, result", |request| {
            append_tool_history(request, [build_calls(&["a"]), build_user_message("Be brief."), build_result("a")])
        }),
        build_case("R17", "one id called twice", |request| {
            append_tool_history(request, [build_calls(&["a"]), build_calls(&["a"]), build_result("a")])
        }),
        build_case("R17", "one call answered twice", |request| {
            append_tool_history(request, [build_calls(&["a"]), build_result("a"), build_result("a")])
        }),
        build_case("R18", "an unanswered call at the end", |request| {
            append_tool_history(request, [build_calls(&["a"])])
        }),
        build_case("R19", "empty user, only thinking, repeated id", |request| {
            let thinking_message =
                ChatMessagePrompt { thinking: "A sentence to repeat.".into(), ..build_assistant_message("", vec![]) };
            let duplicate_message = build_user_message(DEFAULT_PROMPT);
            request.chat_message_prompts.extend([
                thinking_message,
                build_user_message(""),
                duplicate_message.clone(),
                duplicate_message,
            ]);
        }),
        build_case("R20", "an empty assistant turn", |request| {
            request
                .chat_message_prompts
                .extend([build_assistant_message("", vec![]), build_user_message(DEFAULT_PROMPT)])
        })
        .mark_disputed(),
        build_case("R21", "an empty tool result", |request| {
            append_tool_history(request, [build_calls(&["a"]), build_tool_result("call_a", "")])
        })
        .expect_error(InvalidArgument, AnyText)
        .mark_disputed(),
        build_case("R22", "half a word, then \"continue\"", |request| {
            request
                .chat_message_prompts
                .extend([build_assistant_message("the probe has arr", vec![]), build_user_message("continue")]);
        }),
        build_case("R23", "broken JSON in a past call", |request| {
            append_tool_history(request, [build_custom_call("get_weather", r#"{"city":"#), build_result("a")])
        })
        .expect_error(InvalidArgument, AnyText)
        .mark_disputed(),
        build_case("R25", "a dotted tool name in history", |request| {
            append_tool_history(request, [build_custom_call("weather.get", OSLO_ARGUMENTS), build_result("a")])
        }),
    ]
}

fn prepend_message(request: &mut GetChatMessageRequest, source: ChatMessageSource) {
    request.chat_message_prompts.insert(0, build_message(source, "Be brief."));
}

/// Sets the weather prompt and tool in `request`, and appends `messages`.
fn append_tool_history<const N: usize>(request: &mut GetChatMessageRequest, messages: [ChatMessagePrompt; N]) {
    set_weather_prompt(request);
    request.chat_message_prompts.extend(messages);
}

fn build_calls(ids: &[&str]) -> ChatMessagePrompt {
    build_assistant_message(
        "",
        ids.iter().map(|id| build_tool_call(&format!("call_{id}"), "get_weather", OSLO_ARGUMENTS)).collect(),
    )
}

fn build_custom_call(name: &str, arguments: &str) -> ChatMessagePrompt {
    build_assistant_message("", vec![build_tool_call("call_a", name, arguments)])
}

fn build_result(id: &str) -> ChatMessagePrompt {
    build_tool_result(&format!("call_{id}"), "Sunny, 18 degrees.")
}
