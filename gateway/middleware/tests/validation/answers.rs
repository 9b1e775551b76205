//! What the client receives for valid and invalid answers.

use llm::StopReason::{ContentFilter, EndTurn, Length, ToolCalls};
use llm::{Event, Failure, FailureKind, FailureStage, OutputFormat, Request, Search, ToolChoice, ToolInput, ToolName};

use crate::fixture::*;

const VALID_JSON: &str = r#"{"city":"Bern"}"#;
const INVALID_JSON: &str = r#"{"town":7}"#;

fn build_strict_request() -> Request {
    build_tool_request(ToolInput::Schema(CITY_SCHEMA.into()))
}

fn build_choice_request(tool_choice: ToolChoice) -> Request {
    Request { tool_choice, ..Request::default() }
}

/// Lists requests with a valid answer, an invalid one that no stream may expose, and a part of the error message.
fn list_call_cases() -> Vec<(Request, Vec<Event>, Vec<Event>, &'static str)> {
    let (prose, search) = (build_text_events("Done."), vec![Event::Search(Search::default())]);
    let (locate_call, delete_call) = (build_call_events("locate", VALID_JSON), build_call_events("delete_file", "{}"));
    let named_request = build_choice_request(ToolChoice::Named(ToolName::from_name("locate")));
    let excluded_name = ToolName { namespace: Some("fs".into()), name: "delete_file".into() };
    let excluding_request = Request { excluded_tools: vec![excluded_name], ..Request::default() };
    let regex_request = build_tool_request(ToolInput::Freeform { grammar: Some("a|b+".into()) });
    vec![
        (
            build_strict_request(),
            locate_call.clone(),
            build_call_events("locate", INVALID_JSON),
            "\"city\" is a required",
        ),
        (regex_request, build_call_events("locate", "bb"), build_call_events("locate", "ab"), "grammar"),
        (build_choice_request(ToolChoice::None), prose.clone(), delete_call.clone(), "`delete_file`"),
        (build_choice_request(ToolChoice::None), prose.clone(), search.clone(), "`web_search`"),
        (named_request.clone(), locate_call.clone(), delete_call.clone(), "`delete_file`"),
        (named_request, locate_call.clone(), prose.clone(), "tool_choice"),
        (build_choice_request(ToolChoice::Required), locate_call, prose.clone(), "tool_choice"),
        (build_choice_request(ToolChoice::WebSearch), search, prose.clone(), "tool_choice"),
        (excluding_request.clone(), build_call_events("unknown", "{}"), delete_call, "`delete_file`"),
        (excluding_request, prose, build_call_events("fs__delete_file", "{}"), "delete_file`"),
    ]
}

#[tokio::test]
async fn invalid_answer_is_retried_once_and_never_exposed() {
    for (request, valid_events, invalid_events, expected_message) in list_call_cases() {
        for is_streaming in [false, true] {
            let (valid_attempt, invalid_attempt) =
                (build_attempt(&valid_events, EndTurn), build_attempt(&invalid_events, EndTurn));
            let outcome = run_turn(request.clone(), is_streaming, std::slice::from_ref(&valid_attempt)).await;
            assert_eq!((&outcome.events, outcome.result.unwrap().usage), (&valid_events, USAGE));

            let outcome = run_turn(request.clone(), is_streaming, &[invalid_attempt.clone(), valid_attempt]).await;
            assert_eq!(outcome.events, valid_events);
            let usage = outcome.result.unwrap().usage;
            assert_eq!((usage.input_tokens, usage.output_tokens), (100, 14));
            assert_eq!((outcome.progress.attempt_count, outcome.progress.usage.count_total_tokens()), (2, 214));

            let outcome = run_turn(request.clone(), is_streaming, &[invalid_attempt.clone(), invalid_attempt]).await;
            let failure = outcome.result.unwrap_err();
            assert_eq!((outcome.events, &failure.kind), (vec![], &FailureKind::Upstream));
            assert!(failure.message.contains(expected_message), "{failure}");
        }
    }
}

#[tokio::test]
async fn only_non_streaming_turn_is_retried_after_content() {
    let thinking = vec![Event::Thinking("Hm.".into())];
    let attempts = [INVALID_JSON, VALID_JSON]
        .map(|input| build_attempt(&[thinking.clone(), build_call_events("locate", input)].concat(), ToolCalls));
    let outcome = run_turn(build_strict_request(), true, &attempts).await;
    assert_eq!((&outcome.events, outcome.result.is_err(), outcome.progress.attempt_count), (&thinking, true, 1));
    let outcome = run_turn(build_strict_request(), false, &attempts).await;
    assert_eq!(outcome.events, [thinking, build_call_events("locate", VALID_JSON)].concat());
}

#[tokio::test]
async fn invalid_structured_output_is_retried_or_ends_stream_with_failure() {
    let attempts = [INVALID_JSON, VALID_JSON].map(|text| build_attempt(&build_text_events(text), EndTurn));
    let outcome = run_turn(build_format_request(CITY_SCHEMA), false, &attempts).await;
    assert_eq!((outcome.events, outcome.result.is_ok()), (build_text_events(VALID_JSON), true));
    let outcome = run_turn(build_format_request(CITY_SCHEMA), true, &attempts).await;
    assert_eq!((outcome.events, outcome.result.is_ok()), (build_text_events(INVALID_JSON), false));

    let call_attempt = build_attempt(&build_call_events("read", "{}"), ToolCalls);
    assert!(run_turn(build_format_request(CITY_SCHEMA), false, &[call_attempt]).await.result.is_ok());

    let format = OutputFormat { is_validated: true, ..OutputFormat::default() };
    let attempts = ["[]", "{}"].map(|text| build_attempt(&build_text_events(text), EndTurn));
    let outcome = run_turn(Request { output_format: Some(format), ..Request::default() }, false, &attempts).await;
    assert_eq!(outcome.events, build_text_events("{}"));
}

#[tokio::test]
async fn refusal_after_violation_is_not_retried() {
    let refusal = Failure::new(FailureKind::ContentPolicy, FailureStage::ProviderStream, "refused");
    let attempt = build_call_events("delete_file", "{}").into_iter().map(Ok).chain([Err(refusal.clone())]).collect();
    let outcome = run_turn(build_choice_request(ToolChoice::None), true, &[attempt]).await;
    assert_eq!((outcome.events, outcome.result, outcome.progress.attempt_count), (vec![], Err(refusal), 1));
}

#[tokio::test]
async fn incomplete_answer_keeps_stop_reason_and_loses_invalid_call() {
    let request = Request { tool_choice: ToolChoice::Required, ..build_strict_request() };
    let events = [build_text_events("Well"), build_call_events("locate", r#"{"ci"#)].concat();
    for reason in [Length, ContentFilter] {
        let outcome = run_turn(request.clone(), true, &[build_attempt(&events, reason.clone())]).await;
        assert_eq!((outcome.events, outcome.result.unwrap().reason), (build_text_events("Well"), reason));
    }
}

#[tokio::test]
async fn unconstrained_request_accepts_any_answer() {
    let mut request = build_tool_request(ToolInput::Schema(r#"{"type":7}"#.into()));
    request.tools[0].is_validated = false;
    let events = build_call_events("locate", INVALID_JSON);
    assert_eq!(run_turn(request, false, &[build_attempt(&events, ToolCalls)]).await.events, events);
}
