//! Opt-in compaction.

use llm::{FailureKind, Request};
use stub::{Config, KnownError, Turn, TurnCondition};

use crate::fixture::*;

/// Builds a task followed by `turn_count` calls of about 500 tokens each.
fn build_long_request(turn_count: usize) -> Request {
    let build_turn = |index: usize| {
        [
            build_call_message(&format!("c{index}"), "{}"),
            build_text_result(&format!("c{index}"), &format!("{index:04} ").repeat(370)),
        ]
    };
    let messages = [build_user_message("The task")].into_iter().chain((0..turn_count).flat_map(build_turn)).collect();
    Request { messages, ..build_request_with_tools(&["read"]) }
}

async fn start_compacting_fixture(summary: Turn) -> AdapterFixture {
    let config =
        Config::default().turn(summary.when(TurnCondition::match_latest_messages("Write that summary now")).forever());
    AdapterFixture::from_config(config, |settings| settings.compact_at_tokens = Some(8000)).await
}

#[tokio::test]
async fn history_is_summarized_once_and_summary_is_reused() {
    let fixture = start_compacting_fixture(Turn::new().text("So far, so good.")).await;
    assert_eq!(fixture.run_turn(build_long_request(15)).await.progress.attempt_count, 1);

    let outcome = fixture.run_turn(build_long_request(16)).await;
    assert_eq!((outcome.collect_text(), outcome.progress.attempt_count), (stub::ANSWER.into(), 2));
    assert!(outcome.progress.log_messages[0].starts_with("compacted: summarised 26 messages"), "{outcome:?}");
    let compacted_chat = fixture.get_last_chat();
    let lines = format_messages(&compacted_chat);
    assert_eq!((&*lines[0], &*lines[2], lines.len()), ("user: The task", "assistant c13: ", 8));
    assert!(lines[1].ends_with("So far, so good."));

    let next_outcome = fixture.run_turn(build_long_request(17)).await;
    assert_eq!((next_outcome.progress.attempt_count, next_outcome.progress.log_messages.len()), (1, 1));
    assert!(fixture.get_last_chat().chat_message_prompts.starts_with(&compacted_chat.chat_message_prompts));
    assert!(next_outcome.expect_finish().usage.cache_read_tokens > 0);

    assert_eq!(fixture.run_turn(build_long_request(30)).await.progress.attempt_count, 2);
    assert_eq!(format_messages(&fixture.get_last_chat()).len(), 8);
    assert_eq!(
        (fixture.run_turn(build_long_request(31)).await.progress.attempt_count, fixture.stub.refusals().len()),
        (1, 0)
    );
}

#[tokio::test]
async fn history_over_context_window_is_summarized_in_chunks() {
    let fixture = start_compacting_fixture(Turn::new().text("So far, so good.")).await;
    let outcome = fixture.run_turn(build_long_request(1000)).await;
    assert_eq!((outcome.failure, outcome.progress.attempt_count, fixture.stub.refusals().len()), (None, 4, 0));
}

#[tokio::test]
async fn failed_summary_leaves_prompt_unchanged() {
    let fixture = start_compacting_fixture(Turn::new().error(stub::Status::new(stub::Code::Unimplemented, "no"))).await;
    assert!(fixture.run_turn(build_long_request(16)).await.progress.log_messages[0].starts_with("not compacted"));
    assert_eq!(fixture.get_last_chat().chat_message_prompts.len(), 33);
}

#[tokio::test]
async fn policy_refusal_ends_turn_without_triggering_compaction() {
    let fixture = start_compacting_fixture(Turn::new().error(KnownError::E9)).await;
    assert_eq!(fixture.run_turn(build_long_request(16)).await.expect_failure_kind(), FailureKind::ContentPolicy);
    fixture.stub.push_turn(Turn::new().error(KnownError::E9));
    assert_eq!(
        (fixture.run_turn(build_long_request(15)).await.expect_failure_kind(), fixture.stub.chats().len()),
        (FailureKind::ContentPolicy, 2)
    );
}
