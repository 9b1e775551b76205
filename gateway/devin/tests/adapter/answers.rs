//! Response decoding.

use devin_proto::api::GetChatMessageResponse;
use futures_util::StreamExt;
use llm::{Block, Event, FailureKind, Message, OutputFormat, Request, StopReason, Usage};
use serde_json::json;
use stub::{Fault, StopReason as Upstream, Turn};

use crate::fixture::*;

fn collect_call_inputs(outcome: &TurnOutcome) -> Vec<String> {
    outcome.collect_calls().into_iter().map(|call| call.input).collect()
}

#[tokio::test]
async fn text_turn_ends_normally_for_every_family() {
    let fixture = AdapterFixture::new([]).await;
    for model in FAMILY_MODELS {
        let outcome = fixture.run_turn(build_request(model, [build_user_message("Hi")])).await;
        assert_eq!(
            (outcome.collect_text(), outcome.expect_finish().reason),
            (stub::ANSWER.into(), StopReason::EndTurn)
        );
        assert_eq!((&*outcome.progress.model, outcome.progress.usage), (model, outcome.expect_finish().usage));
        assert!(outcome.progress.upstream_request_id.is_some());
    }
}

#[tokio::test]
async fn frame_with_thinking_and_text_emits_both() {
    let frame = GetChatMessageResponse { delta_thinking: "b".into(), delta_text: "c".into(), ..Default::default() };
    let fixture = AdapterFixture::new([Turn::new().thinking("a").frame(frame).thinking("d").unsigned()]).await;
    let build_thinking_event = |text: &str| Event::Thinking(text.into());
    assert_eq!(
        fixture.run_turn(build_minimal_request()).await.events[..4],
        [build_thinking_event("a"), build_thinking_event("b"), Event::Text("c".into()), build_thinking_event("d")]
    );
}

#[tokio::test]
async fn f2_interleaved_calls_are_emitted_sequentially() {
    let turn = Turn::new().open_call("1", "read").arguments("{\"a\"").open_call("2", "read").arguments("{\"b\"");
    let turn = turn.text("Wait.").arguments_for("1", ":1}").arguments_for("2", ":2}").open_call("3", "read");
    let outcome = AdapterFixture::new([turn]).await.run_turn(build_request_with_tools(&["read"])).await;
    assert_eq!(collect_call_inputs(&outcome), ["{\"a\":1}", "{\"b\":2}", "{}"]);
    assert_eq!(outcome.collect_blocks()[2], Block::Text("Wait.".into()));
}

#[tokio::test]
async fn sequential_calls_are_not_buffered() {
    let turn = Turn::new().call("read", "{}").open_call("2", "read").arguments("{\"b\"").fault(Fault::Stall);
    let fixture = AdapterFixture::new([turn]).await;
    let fourth_event = await_with_timeout(fixture.start_turn(build_request_with_tools(&["read"])).skip(3).next()).await;
    assert_eq!(fourth_event, Some(Ok(Event::CallInput("{\"b\"".into()))));
}

#[tokio::test]
async fn f2_cumulative_argument_fragments_are_not_concatenated() {
    let fixture = AdapterFixture::new([]).await;
    for (fragments, expected) in [
        (&["{", r#"{"a"#, r#"{"a"#, r#"{"a":1}"#][..], r#"{"a":1}"#),
        (&[r#"{"a""#, ":1}", r#"{"a":1}"#], r#"{"a":1}"#),
        (&[r#"{"a":"#, r#"{"a":1}"#, "}"], r#"{"a":{"a":1}}"#),
        (&[r#"{"a":"#, r#"{"a":1}}"#], r#"{"a":{"a":1}}"#),
    ] {
        let turn =
            fragments.iter().fold(Turn::new().open_call("1", "read"), |turn, fragment| turn.arguments(*fragment));
        fixture.stub.push_turn(turn.call("read", "{}"));
        assert_eq!(collect_call_inputs(&fixture.run_turn(build_request_with_tools(&["read"])).await), [expected, "{}"]);
    }
}

#[tokio::test]
async fn f2_repeated_call_header_does_not_start_new_call() {
    let turn = Turn::new().open_call("1", "read").open_call("1", "read").arguments("{\"a\"").open_call("2", "read");
    let turn = turn.arguments("{}").open_call("1", "read").arguments(":1}").open_call("1", "read");
    assert_eq!(
        collect_call_inputs(&AdapterFixture::new([turn]).await.run_turn(build_request_with_tools(&["read"])).await),
        ["{\"a\":1}", "{}"]
    );
}

#[tokio::test]
async fn freeform_input_streams_and_truncation_ends_output() {
    let build_partial_call = || Turn::new().open_call("1", "patch").arguments(r#"{"input": "+a\n\u00"#);
    let fixture = AdapterFixture::new([
        build_partial_call().fault(Fault::Stall),
        build_partial_call().text("So").call("patch", "{}").stop(Upstream::MaxTokens),
    ]);
    let fixture = fixture.await;
    assert_eq!(
        await_with_timeout(fixture.start_turn(build_freeform_request()).skip(1).next()).await,
        Some(Ok(Event::CallInput("+a\n".into())))
    );
    let truncated_outcome = fixture.run_turn(build_freeform_request()).await;
    assert_eq!(
        (
            truncated_outcome.collect_blocks().len(),
            collect_call_inputs(&truncated_outcome),
            truncated_outcome.expect_finish().reason
        ),
        (1, vec!["+a\n".into()], StopReason::Length)
    );
}

#[tokio::test]
async fn tool_call_overrides_normal_stop_reason() {
    let fixture = AdapterFixture::new([Turn::new().call("read", "{}").stop(Upstream::StopPattern)]).await;
    assert_eq!(
        fixture.run_turn(build_request_with_tools(&["read"])).await.expect_finish().reason,
        StopReason::ToolCalls
    );
}

#[tokio::test]
async fn output_limit_reports_length_and_preserves_partial_arguments() {
    let build_truncated_call =
        |arguments| Turn::new().open_call("1", "read").arguments(arguments).stop(Upstream::MaxTokens);
    let fixture = AdapterFixture::new([build_truncated_call("{\"path\":\"/tm"), build_truncated_call("")]).await;
    for expected in ["{\"path\":\"/tm", ""] {
        let outcome = fixture.run_turn(build_request_with_tools(&["read"])).await;
        assert_eq!(
            (collect_call_inputs(&outcome), outcome.expect_finish().reason),
            (vec![expected.into()], StopReason::Length)
        );
        assert_ne!(outcome.expect_finish().usage.output_tokens, 0);
    }
}

#[tokio::test]
async fn invalid_json_arguments_fail_turn() {
    let fixture = AdapterFixture::new([Turn::new().call("read", "{\"path\":")]).await;
    assert_eq!(
        fixture.run_turn(build_request_with_tools(&["read"])).await.expect_failure_kind(),
        FailureKind::Upstream
    );
}

#[tokio::test]
async fn usage_after_stop_reason_preserves_token_classes() {
    let usage = stub::Usage { input: 1, output: 2, cache_read: 3, cache_write: 4 };
    let outcome =
        AdapterFixture::new([Turn::new().text("a").usage(usage)]).await.run_turn(build_minimal_request()).await;
    assert_eq!(
        outcome.expect_finish().usage,
        Usage { input_tokens: 1, output_tokens: 2, cache_read_tokens: 3, cache_write_tokens: 4 }
    );
}

#[tokio::test]
async fn content_filter_is_reported_without_retry() {
    let fixture = AdapterFixture::new([Turn::new().stop(Upstream::ContentFilter).times(2)]).await;
    let outcome = fixture.run_turn(build_minimal_request()).await;
    assert_eq!((outcome.expect_finish().reason, outcome.progress.attempt_count), (StopReason::ContentFilter, 1));
    let outcome = fixture.run_turn(Request { treats_filter_as_refusal: true, ..build_minimal_request() }).await;
    assert_eq!((outcome.expect_failure_kind(), outcome.progress.attempt_count), (FailureKind::ContentPolicy, 1));
}

#[tokio::test]
async fn f26_call_ids_are_valid_and_unique_per_conversation() {
    let ids = ["read_0", "read_0", "", "", "a.b:c", &"x".repeat(99)];
    let turn = ids.iter().fold(Turn::new(), |turn, id| turn.call_with_id(*id, "read", "{\"a\":1}"));
    let fixture = AdapterFixture::new([turn.times(2)]).await;
    let mut request = build_request_with_tools(&["read"]);
    let first_outcome = fixture.run_turn(request.clone()).await;
    request.messages.push(Message::Assistant(first_outcome.collect_blocks()));
    let calls = [first_outcome.collect_calls(), fixture.run_turn(request).await.collect_calls()].concat();
    let ids: std::collections::HashSet<_> = calls.iter().map(|call| &call.id).collect();
    assert_eq!(ids.len(), 12);
    assert!(
        ids.iter()
            .all(|id| id.len() <= 40
                && id.chars().all(|character| character.is_ascii_alphanumeric() || character == '_'))
    );
}

#[tokio::test]
async fn f27_stop_sequence_truncates_text_and_cancels_call() {
    let fixture = AdapterFixture::new([Turn::new().text("one E").text("EN").text("D two").fault(Fault::Stall)]).await;
    let outcome = fixture.run_turn(Request { stop_sequences: vec!["END".into()], ..build_minimal_request() }).await;
    assert_eq!(
        (outcome.collect_text(), outcome.expect_finish().reason),
        ("one E".into(), StopReason::StopSequence("END".into()))
    );
    assert_ne!(outcome.expect_finish().usage.input_tokens, 0);
    fixture.stub.wait_for(|traffic| traffic.disconnect_count == 1).await;
}

#[tokio::test]
async fn single_tool_call_returns_only_first_call() {
    let fixture = AdapterFixture::new([Turn::new().call("read", "{\"a\":1}").call("read", "{\"b\":2}")]).await;
    assert_eq!(
        collect_call_inputs(
            &fixture.run_turn(Request { is_single_tool_call: true, ..build_request_with_tools(&["read"]) }).await
        ),
        ["{\"a\":1}"]
    );
}

fn add_output_schema(schema: serde_json::Value, request: Request) -> Request {
    Request {
        output_format: Some(OutputFormat { schema: Some(schema.to_string()), ..OutputFormat::default() }),
        ..request
    }
}

#[tokio::test]
async fn structured_output_is_emitted_as_only_text() {
    let object_schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let fixture = AdapterFixture::new([
        Turn::new().text("Sure!").call("final_answer", "{\"n\":1}"),
        Turn::new().call("final_answer", "{\"input\":[1, 2]}"),
        Turn::new().text("```json\n{\"n\":2}\n```"),
    ])
    .await;
    for (schema, text) in
        [(object_schema.clone(), "{\"n\":1}"), (json!({"type": "array"}), "[1, 2]"), (object_schema, "{\"n\":2}")]
    {
        let outcome = fixture.run_turn(add_output_schema(schema, build_minimal_request())).await;
        assert_eq!((outcome.collect_text(), outcome.expect_finish().reason), (text.into(), StopReason::EndTurn));
        assert!(fixture.get_last_chat().tool_choice.is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn structured_output_allows_tool_calls_and_rejects_plain_text() {
    let fixture = AdapterFixture::new([Turn::new().call("read", "{}"), Turn::new().text("No.").times(2)]).await;
    let request = add_output_schema(json!({}), build_request_with_tools(&["read"]));
    assert_eq!(fixture.run_turn(request.clone()).await.expect_finish().reason, StopReason::ToolCalls);
    assert_eq!(fixture.run_turn(request).await.expect_failure_kind(), FailureKind::Upstream);
}
