//! The "OK" rules, which list what the service tolerates. Disabling one makes the stub reject such requests.

use std::collections::HashSet;

use devin_proto::api::GetChatMessageRequest as Request;
use devin_proto::chat::chat_tool_choice::Choice;
use devin_proto::chat::{ChatMessagePrompt as Message, ChatToolDefinition};
use devin_proto::common::ChatMessageSource::{System, Tool, User};
use devin_proto::common::{ChatToolCall, ConversationalPlannerMode};
use serde_json::Value;

use super::rule_set::RULE_NUMBERS;
use super::tools::is_valid_name;
use super::{RuleResult, RuleSet, Violation};

/// A rule's number, a description of what it allows, and a predicate that detects that in a request.
struct ToleranceRule(u8, &'static str, fn(&Request) -> bool);

const TOLERANCE_RULES: [ToleranceRule; 21] = [
    ToleranceRule(3, "optional Metadata", |request| {
        request.metadata.as_ref().is_some_and(|metadata| {
            !metadata.session_id.is_empty() || metadata.request_id != 0 || metadata.disable_telemetry
        })
    }),
    ToleranceRule(7, "no cascade_id and no trajectory", |request| {
        request.cascade_id.is_empty() && request.trajectory_reference.is_none()
    }),
    ToleranceRule(8, "an unusual planner_mode or a prompt_id", |request| {
        request.planner_mode() != ConversationalPlannerMode::Default || !request.prompt_id.is_empty()
    }),
    ToleranceRule(10, "tools and no system prompt", |request| request.prompt.is_empty() && !request.tools.is_empty()),
    ToleranceRule(11, "a call after a result", |request| {
        has_message_pair(request, |first, second| first.source() == Tool && !second.tool_calls.is_empty())
    }),
    ToleranceRule(12, "several calls in one message", |request| {
        has_message(request, |message| message.tool_calls.len() > 1)
    }),
    ToleranceRule(15, "a result whose id no call has", |request| {
        let ids: HashSet<_> = iter_tool_calls(request).map(|call| &call.id).collect();
        iter_result_ids(request).any(|id| !ids.contains(id))
    }),
    ToleranceRule(16, "a user message after a call", |request| {
        has_message_pair(request, |first, second| !first.tool_calls.is_empty() && second.source() == User)
    }),
    ToleranceRule(17, "an id in two calls or results", |request| {
        has_duplicates(iter_tool_calls(request).map(|call| &call.id)) || has_duplicates(iter_result_ids(request))
    }),
    ToleranceRule(18, "an assistant turn at its end", |request| {
        request.chat_message_prompts.last().is_some_and(|message| message.source() == System)
    }),
    ToleranceRule(19, "an empty user message, a turn of only thinking or a repeated message_id", |request| {
        has_message(request, |message| is_blank(message) && (message.source() == User || !message.thinking.is_empty()))
            || has_duplicates(request.chat_message_prompts.iter().map(|message| &message.message_id))
    }),
    ToleranceRule(20, "an empty assistant turn", |request| {
        has_message(request, |message| message.source() == System && is_blank(message) && message.thinking.is_empty())
    }),
    ToleranceRule(22, "assistant text, then \"continue\"", |request| {
        has_message_pair(request, |first, second| first.source() == System && second.prompt == "continue")
    }),
    ToleranceRule(25, "an invalid tool name in its history", |request| {
        iter_tool_calls(request).any(|call| !is_valid_name(&call.name))
    }),
    ToleranceRule(30, "an unusual tool, or 150 of them", |request| {
        request.tools.len() >= 150 || request.tools.iter().any(has_uncommon_definition)
    }),
    ToleranceRule(33, "`required` and no tools", |request| {
        let choice = request.tool_choice.as_ref().and_then(|choice| choice.choice.as_ref());
        request.tools.is_empty() && matches!(choice, Some(Choice::OptionName(option)) if option == "required")
    }),
    ToleranceRule(35, "disable_parallel_tool_calls", |request| request.disable_parallel_tool_calls),
    ToleranceRule(38, "thinking without its text, signature or type", |request| {
        has_message(request, |message| {
            matches!(
                [&message.thinking, &message.signature, &message.signature_type]
                    .into_iter()
                    .filter(|part| part.is_empty())
                    .count(),
                1 | 2
            )
        })
    }),
    ToleranceRule(39, "20 images in a turn, or one in a result", |request| {
        has_message(request, |message| message.images.len() >= if message.source() == Tool { 1 } else { 20 })
    }),
    ToleranceRule(46, "stop_patterns", |request| {
        request.configuration.as_ref().is_some_and(|request| !request.stop_patterns.is_empty())
    }),
    ToleranceRule(64, "a Fusion pairing as its model", |request| request.chat_model_uid.contains("-sidekick-")),
];

/// Lists the rules that reject or limit a request. With all of them disabled, the stub accepts any request.
pub fn list_rejecting_rules() -> impl Iterator<Item = u8> {
    RULE_NUMBERS
        .filter(|number| TOLERANCE_RULES.iter().all(|ToleranceRule(tolerance_number, ..)| tolerance_number != number))
}

pub(super) fn check_tolerance_rules(rules: RuleSet, request: &Request) -> RuleResult {
    let violated_rule = TOLERANCE_RULES
        .iter()
        .find(|ToleranceRule(number, _, predicate)| !rules.is_enabled(*number) && predicate(request));
    violated_rule.map_or(Ok(()), |ToleranceRule(number, description, _)| {
        Err(Violation::from_invalid_argument(
            *number,
            format!("the rule is disabled, and the request has {description}"),
        ))
    })
}

fn has_message(request: &Request, predicate: fn(&Message) -> bool) -> bool {
    request.chat_message_prompts.iter().any(predicate)
}

fn has_message_pair(request: &Request, predicate: fn(&Message, &Message) -> bool) -> bool {
    request.chat_message_prompts.array_windows().any(|[first, second]| predicate(first, second))
}

fn iter_tool_calls(request: &Request) -> impl Iterator<Item = &ChatToolCall> {
    request.chat_message_prompts.iter().flat_map(|message| &message.tool_calls)
}

fn iter_result_ids(request: &Request) -> impl Iterator<Item = &String> {
    request.chat_message_prompts.iter().filter(|message| message.source() == Tool).map(|result| &result.tool_call_id)
}

fn has_duplicates<'a>(ids: impl Iterator<Item = &'a String>) -> bool {
    let mut unique_ids = HashSet::new();
    ids.filter(|id| !id.is_empty()).any(|id| !unique_ids.insert(id))
}

fn is_blank(message: &Message) -> bool {
    let attachment_count = message.images.len() + message.documents.len() + message.videos.len();
    message.prompt.is_empty() && message.tool_calls.is_empty() && attachment_count == 0
}

fn has_uncommon_definition(tool: &ChatToolDefinition) -> bool {
    let schema: Value = serde_json::from_str(&tool.json_schema_string).unwrap_or_default();
    let has_hints = tool.strict || tool.read_only_hint.is_some() || !tool.server_name.is_empty();
    has_hints || schema.get("properties").is_none() || schema.get("anyOf").is_some()
}
