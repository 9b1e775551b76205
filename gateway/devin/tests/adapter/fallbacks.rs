//! The fallbacks for a request that the upstream rejects without naming the cause.

use std::time::Duration;

use llm::{Block, FailureKind, Message, Request, Thinking, ToolChoice};
use stub::{Config, KnownError, Turn};

use crate::fixture::*;

fn build_earlier_image_request(answer_text: &str) -> Request {
    build_request(
        "swe-2-max",
        [Message::User(vec![build_image()]), build_assistant_message(answer_text), build_user_message("Sure?")],
    )
}

/// Runs a turn that must succeed. Returns its attempt count and its dropped parameters.
async fn summarize_turn(fixture: &AdapterFixture, request: &Request) -> (u32, String) {
    let outcome = fixture.run_turn(request.clone()).await;
    outcome.expect_finish();
    (outcome.progress.attempt_count, outcome.dropped_parameters.join(","))
}

async fn start_with_errors(error_count: u32) -> AdapterFixture {
    let config = Config::default().without_rule(41).turn(Turn::new().error(KnownError::E1).times(error_count));
    AdapterFixture::from_config(config, |_| {}).await
}

#[tokio::test(start_paused = true)]
async fn transient_error_is_retried_unchanged() {
    let (fixture, request) = (start_with_errors(1).await, build_earlier_image_request("A square."));
    assert_eq!(summarize_turn(&fixture, &request).await, (2, String::new()));
    assert_eq!(fixture.get_last_chat().chat_message_prompts[0].images.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn fallback_in_one_turn_does_not_affect_next_turn() {
    let (fixture, request) = (start_with_errors(2).await, build_earlier_image_request("A square."));
    assert_eq!(summarize_turn(&fixture, &request).await, (3, "earlier_media".into()));
    assert_eq!(summarize_turn(&fixture, &request).await, (1, String::new()));
}

#[tokio::test(start_paused = true)]
async fn confirmed_fallback_applies_to_one_history_until_it_expires() {
    let (fixture, request) = (AdapterFixture::new([]).await, build_earlier_image_request("A square."));
    for attempt_count in [3, 3, 1] {
        assert_eq!(summarize_turn(&fixture, &request).await, (attempt_count, "earlier_media".into()));
    }
    assert_eq!(format_messages(&fixture.get_last_chat())[0], "user: [image omitted: it was shown earlier]");
    assert_eq!(summarize_turn(&fixture, &build_earlier_image_request("Another chat.")).await.0, 3);

    tokio::time::sleep(Duration::from_mins(10)).await;
    for attempt_count in [3, 1] {
        assert_eq!(summarize_turn(&fixture, &request).await.0, attempt_count);
    }
}

#[tokio::test(start_paused = true)]
async fn fallback_removes_only_rejected_construct() {
    let fixture = AdapterFixture::new([]).await;
    let mut request = Request { tool_choice: ToolChoice::Required, ..build_request_with_tools(&["read"]) };
    request.messages = vec![Message::User(vec![build_image()])];
    let first_blocks = fixture.run_turn(request.clone()).await.collect_blocks();
    request.messages.extend([Message::Assistant(first_blocks), build_user_message("Again")]);
    assert_eq!(summarize_turn(&fixture, &request).await.1, "earlier_media");
    let chat = fixture.get_last_chat();
    assert!(chat.tool_choice.is_some() && !chat.chat_message_prompts[1].signature.is_empty());
}

#[tokio::test(start_paused = true)]
async fn fallbacks_are_combined_if_none_suffices_alone() {
    let fixture = AdapterFixture::new([]).await;
    let mut request = build_request(CLAUDE_MODEL, [Message::User(vec![build_image()])]);
    request.messages.extend([build_corrupt_answer(&fixture).await, build_user_message("2")]);
    assert_eq!(summarize_turn(&fixture, &request).await, (5, "signature,earlier_media".into()));
}

#[tokio::test(start_paused = true)]
async fn failed_fallback_is_not_reported_or_cached() {
    let (fixture, request) = (start_with_errors(3).await, build_earlier_image_request("A square."));
    let outcome = fixture.run_turn(request.clone()).await;
    assert_eq!((outcome.expect_failure_kind(), outcome.progress.attempt_count), (FailureKind::Upstream, 3));
    assert!(outcome.dropped_parameters.is_empty());
    assert_eq!(summarize_turn(&fixture, &request).await, (1, String::new()));
}

#[tokio::test(start_paused = true)]
async fn rejected_tool_image_is_omitted_but_user_image_is_not() {
    let corrupt_image = || build_inline_media("image/png", "not base64");
    let fixture = AdapterFixture::new([]).await;
    let history =
        [build_user_message("Look"), build_call_message("c", "{}"), build_tool_result("c", vec![corrupt_image()])];
    assert_eq!(summarize_turn(&fixture, &build_request(CLAUDE_MODEL, history)).await, (3, "refused_media".into()));
    assert!(format_messages(&fixture.get_last_chat())[2].ends_with("[image omitted: the provider refused it]"));

    let outcome = fixture.run_turn(build_request(CLAUDE_MODEL, [Message::User(vec![corrupt_image()])])).await;
    assert_eq!((outcome.expect_failure_kind(), outcome.progress.attempt_count), (FailureKind::Upstream, 2));
}

async fn build_corrupt_answer(fixture: &AdapterFixture) -> Message {
    let mut blocks = fixture.run_turn(build_request(CLAUDE_MODEL, [build_user_message("1")])).await.collect_blocks();
    let Block::Thinking(Thinking { signature: Some(signature), .. }) = &mut blocks[0] else { panic!("{blocks:?}") };
    signature.0.push_str("AAAA");
    Message::Assistant(blocks)
}

#[tokio::test(start_paused = true)]
async fn corrupt_signature_is_removed_and_later_signatures_are_sent() {
    let fixture = AdapterFixture::new([]).await;
    let mut history = vec![build_user_message("1"), build_corrupt_answer(&fixture).await, build_user_message("2")];
    for attempt_count in [3, 3, 1] {
        let outcome = fixture.run_turn(build_request(CLAUDE_MODEL, history.clone())).await;
        assert_eq!(outcome.progress.attempt_count, attempt_count);
        history.extend([Message::Assistant(outcome.collect_blocks()), build_user_message("Next")]);
    }
    let sent_messages = fixture.get_last_chat().chat_message_prompts;
    assert_eq!([1, 3, 5].map(|index| sent_messages[index].signature.is_empty()), [true, false, false]);
}
