//! Rules on responses: frame order, tool calls, signatures and their replay, and the prompt cache.

use devin_proto::api::{GetChatMessageRequest, GetChatMessageResponse as Frame};
use devin_proto::chat::{CacheControlType, ChatMessagePrompt, PromptCacheOptions};
use devin_proto::common::{ConversationalPlannerMode, StopReason};
use rpc::Code::InvalidArgument;

use super::common::{get_first_message_mut, set_tool_choice};
use crate::conform::case::{ConformanceCase, build_case};
use crate::conform::expectation::{ErrorDetail, Expectation, TurnCheck};
use crate::conform::model_requirement::ModelRequirement;
use crate::request::{self, build_tool_choice, get_sampling_mut};
use crate::turn::{Turn, has_statistics, has_token_counts};

const SWE_2_TURN: &str = "a SWE-2 turn";
const CLAUDE_TURN: &str = "a Claude turn";
const GPT_TURN: &str = "a GPT turn";
const GEMINI_CALL: &str = "a Gemini tool call";
const UNMARKED_PROMPT: &str = "a long prompt for Claude, without cache marks";
const MARKED_PROMPT: &str = "a long prompt for Claude, with cache marks";
const LONG_PROMPT: &str = "a long system prompt";

const FRAME_ORDER_CHECKS: &[TurnCheck] = &[
    TurnCheck("ids first", |turn| {
        turn.frames.first().is_some_and(|first_frame| {
            let has_model_uid = first_frame.usage.as_ref().is_some_and(|usage| !usage.model_uid.is_empty());
            first_frame.message_id.starts_with("bot-")
                && !first_frame.request_id.is_empty()
                && has_model_uid
                && !has_text(first_frame)
        })
    }),
    TurnCheck("counts after the stop", |turn| {
        are_frames_ordered(turn, |frame| frame.stop_reason != 0, has_token_counts)
    }),
    TurnCheck("statistics last", |turn| turn.frames.last().is_some_and(has_statistics)),
];
const SEALED_SIGNATURE_CHECKS: &[TurnCheck] = &[
    TurnCheck("sealed signature", |turn| {
        has_single_signature(turn, "sealed", |signature| signature.starts_with("sealed.v1."))
    }),
    TurnCheck("after the text", |turn| are_frames_ordered(turn, has_text, has_signature)),
    TurnCheck("STOP_PATTERN", |turn| has_stop_reason(turn, StopReason::StopPattern)),
];
const ANTHROPIC_SIGNATURE_CHECKS: &[TurnCheck] = &[
    TurnCheck("anthropic signature", |turn| has_single_signature(turn, "anthropic", |_| true)),
    TurnCheck("before the text", |turn| are_frames_ordered(turn, has_signature, has_text)),
    TurnCheck("MIN_LOG_PROB", |turn| has_stop_reason(turn, StopReason::MinLogProb)),
];
const OPENAI_SIGNATURE_CHECKS: &[TurnCheck] = &[TurnCheck("openai signature", |turn| {
    has_single_signature(turn, "openai", |signature| serde_json::from_str::<Vec<serde_json::Value>>(signature).is_ok())
})];
const TOOL_CALL_CHECKS: &[TurnCheck] = &[
    TurnCheck("a call opened by id and name", |turn| {
        let mut deltas = turn.frames.iter().flat_map(|frame| &frame.delta_tool_calls);
        deltas.next().is_some_and(|first_delta| {
            !first_delta.id.is_empty() && !first_delta.name.is_empty() && first_delta.arguments_json.is_empty()
        })
    }),
    TurnCheck("FUNCTION_CALL", |turn| has_stop_reason(turn, StopReason::FunctionCall)),
];
const TEXT_ONLY_CHECKS: &[TurnCheck] =
    &[TurnCheck("only text", |turn| turn.collect_tool_calls().is_empty() && !turn.collect_text().is_empty())];
const MAX_TOKENS_CHECKS: &[TurnCheck] = &[
    TurnCheck("MAX_TOKENS", |turn| has_stop_reason(turn, StopReason::MaxTokens)),
    TurnCheck("8 tokens out", |turn| turn.find_usage().output_tokens == 8),
];
const STOP_PATTERN_IGNORED_CHECKS: &[TurnCheck] =
    &[TurnCheck("text past the pattern", |turn| turn.collect_text().trim().contains(' '))];
const CACHE_HIT_CHECKS: &[TurnCheck] = &[TurnCheck("more tokens cached than read", |turn| {
    let usage = turn.find_usage();
    usage.cache_read_tokens > usage.input_tokens
})];
const CACHE_MISS_CHECKS: &[TurnCheck] = &[TurnCheck("more tokens read than cached", |turn| {
    let usage = turn.find_usage();
    usage.cache_read_tokens < usage.input_tokens + usage.cache_write_tokens
})];
const GEMINI_SIGNATURE_CHECKS: &[TurnCheck] =
    &[TurnCheck("gemini signature", |turn| has_single_signature(turn, "gemini", |_| true))];
const CONTENT_CHECKS: &[TurnCheck] = &[TurnCheck("text or a call", has_content)];
const NO_CONTENT_CHECKS: &[TurnCheck] = &[TurnCheck("no text and no call", |turn| !has_content(turn))];
const NO_THINKING_CHECKS: &[TurnCheck] = &[TurnCheck("no thinking", |turn| turn.collect_thinking().is_empty())];

pub fn list_cases() -> Vec<ConformanceCase> {
    vec![
        build_case("client", "our client name is accepted", |_| {}),
        build_case("frames", "the order of frames", |_| {})
            .require_model(ModelRequirement::Swe2)
            .expect_answer(FRAME_ORDER_CHECKS),
        build_case("tools", "tool_choice required", |request| set_tool_choice(request, "required"))
            .expect_answer(TOOL_CALL_CHECKS),
        build_case("tools", "tool_choice names a tool", |request| set_tool_choice(request, "get_weather"))
            .expect_answer(TOOL_CALL_CHECKS),
        build_case("tools", "tool_choice none", |request| set_tool_choice(request, "none"))
            .expect_answer(TEXT_ONLY_CHECKS),
        build_case("signature", SWE_2_TURN, set_reasoning_prompt)
            .require_model(ModelRequirement::Swe2)
            .with_expectation(Expectation::AnswerWithThinking(SEALED_SIGNATURE_CHECKS)),
        build_case("signature", "SWE-2's signature replayed", |_| {}).continue_from(SWE_2_TURN),
        build_case("signature", CLAUDE_TURN, set_reasoning_prompt)
            .require_model(ModelRequirement::Claude)
            .with_expectation(Expectation::AnswerWithThinking(ANTHROPIC_SIGNATURE_CHECKS)),
        build_case("signature", "Claude's signature replayed", |_| {}).continue_from(CLAUDE_TURN),
        build_case("signature", GPT_TURN, set_reasoning_prompt)
            .require_model(ModelRequirement::Gpt)
            .with_expectation(Expectation::AnswerWithThinking(OPENAI_SIGNATURE_CHECKS)),
        build_case("signature", "GPT's signature replayed", |_| {}).continue_from(GPT_TURN),
        build_case("cache", LONG_PROMPT, |request| request.prompt = generate_long_prompt()),
        // About one request in ten misses the cache despite an identical prefix.
        build_case("cache", "the same prefix again", |_| {})
            .continue_from(LONG_PROMPT)
            .with_max_attempts(3)
            .expect_answer(CACHE_HIT_CHECKS),
        build_case("R8", "planner_mode NO_TOOL, junk prompt_id", |request| {
            set_tool_choice(request, "required");
            request.planner_mode = ConversationalPlannerMode::NoTool.into();
            request.prompt_id = "junk".into();
        })
        .expect_answer(TOOL_CALL_CHECKS),
        build_case("R33", "required, with no tools", |request| request.tool_choice = build_tool_choice("required"))
            .expect_answer(TEXT_ONLY_CHECKS),
        build_case("R36", "another provider's signature_type", |request| {
            get_assistant_message_mut(request).signature_type = "anthropic".into()
        })
        .continue_from(SWE_2_TURN)
        .expect_error(InvalidArgument, ErrorDetail::AnyText),
        build_case("R37", "a made-up signature for Claude", |request| {
            get_assistant_message_mut(request).signature = "bm90IGEgc2lnbmF0dXJl".into()
        })
        .continue_from(CLAUDE_TURN)
        .expect_error(InvalidArgument, ErrorDetail::AfterFrames),
        build_case("R37", "a made-up signature for SWE-2", |request| {
            get_assistant_message_mut(request).signature = "sealed.v1.bm90IG9uZQ".into()
        })
        .continue_from(SWE_2_TURN),
        build_case("R38", "thinking without its signature", |request| {
            get_assistant_message_mut(request).signature.clear();
            get_assistant_message_mut(request).signature_type.clear();
        })
        .continue_from(SWE_2_TURN),
        build_case("R38", "edited thinking, no signature_type", |request| {
            get_assistant_message_mut(request).thinking.push_str(" On second thought, yes.");
            get_assistant_message_mut(request).signature_type.clear();
        })
        .continue_from(SWE_2_TURN),
        build_case("R45", "max_tokens 8", |request| get_sampling_mut(request).max_tokens = 8)
            .require_model(ModelRequirement::Swe2)
            .expect_answer(MAX_TOKENS_CHECKS),
        build_case("R46", "a space as stop pattern", |request| {
            get_sampling_mut(request).stop_patterns = vec![" ".into()];
            get_sampling_mut(request).max_newlines = 1;
        })
        .expect_answer(STOP_PATTERN_IGNORED_CHECKS),
        build_case("R60", GEMINI_CALL, |request| set_tool_choice(request, "required"))
            .require_model(ModelRequirement::Gemini)
            .expect_answer(GEMINI_SIGNATURE_CHECKS),
        build_case("R60", "its result, with the signature", |_| {})
            .continue_from(GEMINI_CALL)
            .expect_answer(CONTENT_CHECKS),
        build_case("R60", "its result, without the signature", |request| {
            let message = get_assistant_message_mut(request);
            (message.signature, message.signature_type, message.signature_model_uid) = <_>::default();
        })
        .continue_from(GEMINI_CALL)
        .expect_answer(NO_CONTENT_CHECKS),
        build_case("R65", "a model whose Thinking entry is off", set_reasoning_prompt)
            .require_model(ModelRequirement::ThinkingOff)
            .expect_answer(NO_THINKING_CHECKS),
        build_case("R70", UNMARKED_PROMPT, |request| request.prompt = generate_long_prompt())
            .require_model(ModelRequirement::Claude),
        build_case("R70", "the unmarked prefix again", |_| {})
            .continue_from(UNMARKED_PROMPT)
            .expect_answer(CACHE_MISS_CHECKS)
            .mark_disputed(),
        build_case("R70", MARKED_PROMPT, |request| {
            request.prompt = generate_long_prompt();
            request.system_prompt_cache_options =
                Some(PromptCacheOptions { r#type: CacheControlType::Ephemeral.into() });
        })
        .require_model(ModelRequirement::Claude),
        build_case("R70", "the marked prefix again", |_| {})
            .continue_from(MARKED_PROMPT)
            .with_max_attempts(3)
            .expect_answer(CACHE_HIT_CHECKS),
    ]
}

/// Sets a prompt that causes a short thinking block.
fn set_reasoning_prompt(request: &mut GetChatMessageRequest) {
    get_first_message_mut(request).prompt = "Which is larger, 17 * 23 or 19 * 21? Answer in one sentence.".into();
}

/// Returns the assistant message of a conversation that was continued once.
fn get_assistant_message_mut(request: &mut GetChatMessageRequest) -> &mut ChatMessagePrompt {
    &mut request.chat_message_prompts[1]
}

/// About 5,000 tokens, the size at which cache hits were measured. A random id prevents hits from earlier runs.
fn generate_long_prompt() -> String {
    let entries =
        (1..=350).map(|number| format!("Term {number} stands for the number {}, and for nothing else.\n", number * 7));
    format!("Glossary {}\n{}", request::generate_id(), entries.collect::<String>())
}

fn has_content(turn: &Turn) -> bool {
    !turn.collect_text().is_empty() || !turn.collect_tool_calls().is_empty()
}

fn has_text(frame: &Frame) -> bool {
    !frame.delta_text.is_empty()
}

fn has_signature(frame: &Frame) -> bool {
    !frame.delta_signature.is_empty()
}

fn has_stop_reason(turn: &Turn, reason: StopReason) -> bool {
    turn.find_stop_reason() == i32::from(reason)
}

/// Whether exactly one frame has a signature, and it has `signature_type` and satisfies `is_valid_format`.
fn has_single_signature(turn: &Turn, signature_type: &str, is_valid_format: fn(&str) -> bool) -> bool {
    let frames: Vec<_> = turn.frames.iter().filter(|frame| has_signature(frame)).collect();
    matches!(frames[..], [frame] if frame.delta_signature_type == signature_type && is_valid_format(&frame.delta_signature))
}

/// Whether both predicates match a frame, and every `is_earlier_frame` match precedes every `is_later_frame` match.
fn are_frames_ordered(turn: &Turn, is_earlier_frame: fn(&Frame) -> bool, is_later_frame: fn(&Frame) -> bool) -> bool {
    let positions = turn.frames.iter().rposition(is_earlier_frame).zip(turn.frames.iter().position(is_later_frame));
    positions.is_some_and(|(last_earlier_index, first_later_index)| last_earlier_index < first_later_index)
}
