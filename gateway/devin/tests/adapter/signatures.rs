//! The replay of signatures in a Gemini tool loop.

use llm::{Block, Message, Request};
use stub::Turn;

use crate::fixture::*;

const GEMINI_MODEL: &str = "gemini-3-1-pro";

/// Runs `call_turn`, and then sends its blocks that pass `is_retained` and the call's result to `next_model`.
async fn run_tool_loop(call_turn: Turn, is_retained: fn(&Block) -> bool, next_model: &str) -> AdapterFixture {
    let fixture = AdapterFixture::new([call_turn]).await;
    let mut request = Request { model: Some(GEMINI_MODEL.into()), ..build_request_with_tools(&["read"]) };
    let outcome = fixture.run_turn(request.clone()).await;
    request.messages.push(Message::Assistant(outcome.collect_blocks().into_iter().filter(is_retained).collect()));
    request.messages.extend(outcome.collect_calls().iter().map(|call| build_text_result(&call.id, "done")));
    let outcome = fixture.run_turn(Request { model: Some(next_model.into()), ..request }).await;
    assert_eq!((outcome.collect_text(), fixture.stub.refusals()), (stub::ANSWER.into(), vec![]));
    fixture
}

#[tokio::test]
async fn signature_is_replayed_from_any_position_even_if_client_drops_it() {
    let retain_all: fn(&Block) -> bool = |_| true;
    for is_retained in [retain_all, |block| !matches!(block, Block::Thinking(_))] {
        for call_turn in [
            Turn::new().signature("c2ln").call("read", "{}"),
            Turn::new().thinking("Hm.").text("Reading.").signature("c2ln").call("read", "{}"),
            Turn::new().open_call("a", "read").arguments("{").signature("c2ln").arguments("}"),
            Turn::new().call("read", "{}").signature("c2ln").call("read", "{}"),
            Turn::new().call("read", "{}").signature("c2ln"),
        ] {
            let fixture = run_tool_loop(call_turn, is_retained, GEMINI_MODEL).await;
            let message = &fixture.get_last_chat().chat_message_prompts[1];
            assert_eq!(
                [&message.signature, &message.signature_type, &message.signature_model_uid],
                ["c2ln", "gemini", GEMINI_MODEL]
            );
        }
    }
}

#[tokio::test]
async fn empty_answer_after_unsigned_call_is_error() {
    let fixture = AdapterFixture::new([]).await;
    let mut request = Request { model: Some(GEMINI_MODEL.into()), ..build_request_with_tools(&["read"]) };
    request.messages.extend([build_call_message("unknown", "{}"), build_text_result("unknown", "done")]);
    let failure_kind = fixture.run_turn(request).await.expect_failure_kind();
    assert_eq!(failure_kind, llm::FailureKind::InvalidRequest { parameter: Some("messages".into()) });
}

#[tokio::test]
async fn cached_signature_is_not_sent_to_another_provider() {
    let is_call = |block: &Block| matches!(block, Block::ToolCall(_));
    let fixture = run_tool_loop(Turn::new().call("read", "{}"), is_call, CLAUDE_MODEL).await;
    assert_eq!(fixture.get_last_chat().chat_message_prompts[1].signature, "");
}

#[tokio::test]
async fn thinking_of_text_answer_is_restored_only_for_that_answer() {
    let fixture = AdapterFixture::new([]).await;
    fixture.run_turn(build_request(CLAUDE_MODEL, [build_user_message("1")])).await.expect_finish();
    for (answer_text, expected_thinking) in [(stub::ANSWER, stub::THINKING), ("An edited answer.", "")] {
        let history = [build_user_message("1"), build_assistant_message(answer_text), build_user_message("2")];
        assert_eq!(fixture.run_turn(build_request(CLAUDE_MODEL, history)).await.progress.attempt_count, 1);
        let message = &fixture.get_last_chat().chat_message_prompts[1];
        assert_eq!(
            (&*message.thinking, message.signature.is_empty()),
            (expected_thinking, expected_thinking.is_empty())
        );
    }
}
