//! Request encoding.

use devin_proto::chat::chat_tool_choice::Choice;
use llm::{Adapter, Block, FailureKind, MediaKind, Message, Part, Request, Signature, Thinking, ToolChoice, ToolName};
use serde_json::json;
use stub::Turn;

use crate::fixture::*;

#[tokio::test]
async fn signature_is_replayed_only_to_issuing_provider() {
    for (model, other_model) in [("swe-2-max", CLAUDE_MODEL), (CLAUDE_MODEL, "gpt-5-4"), ("gpt-5-4", "swe-2-max")] {
        let fixture = AdapterFixture::new([Turn::new().thinking("Hm.").signature("sig.1").text("Hi.")]).await;
        let answer = Message::Assistant(
            fixture.run_turn(build_request(model, [build_user_message("1")])).await.collect_blocks(),
        );
        let history = [build_user_message("1"), answer, build_user_message("2")];

        fixture.run_turn(build_request(model, history.clone())).await.expect_finish();
        let replayed_message = &fixture.get_last_chat().chat_message_prompts[1];
        assert_eq!((&*replayed_message.thinking, &*replayed_message.signature), ("Hm.", "sig.1"));
        assert_ne!(replayed_message.signature_type, "");
        assert_eq!(replayed_message.output_id.is_empty(), model != "gpt-5-4");

        fixture.run_turn(build_request(other_model, history)).await.expect_finish();
        let replayed_message = &fixture.get_last_chat().chat_message_prompts[1];
        assert_eq!(
            (&*replayed_message.thinking, &*replayed_message.signature, &*replayed_message.signature_type),
            ("Hm.", "", "")
        );
        assert_eq!(fixture.stub.chats().len(), 3);
    }
}

#[tokio::test]
async fn redacted_thinking_is_replayed_and_foreign_signature_is_removed() {
    let fixture = AdapterFixture::new([Turn::new().redacted("hidden").text("Hi.")]).await;
    let issued_message = Message::Assistant(
        fixture.run_turn(build_request(CLAUDE_MODEL, [build_user_message("1")])).await.collect_blocks(),
    );
    let foreign_thinking =
        Thinking { signature: Some(Signature("EqQB".into())), is_redacted: true, ..Thinking::default() };
    let foreign_message = Message::Assistant(vec![Block::Thinking(foreign_thinking)]);
    fixture
        .run_turn(build_request(
            CLAUDE_MODEL,
            [
                build_user_message("1"),
                issued_message,
                build_user_message("2"),
                foreign_message,
                build_user_message("3"),
            ],
        ))
        .await
        .expect_finish();
    let chat = fixture.get_last_chat();
    assert_eq!(format_messages(&chat), ["user: 1", "assistant: Hi.", "user: 2", "user: 3"]);
    assert!(chat.chat_message_prompts[1].thinking_redacted && chat.chat_message_prompts[1].signature == "hidden");
}

#[tokio::test]
async fn system_message_retains_history_position() {
    let fixture = AdapterFixture::new([]).await;
    fixture
        .run_turn(build_request(
            CLAUDE_MODEL,
            [
                build_user_message("1"),
                build_assistant_message("2"),
                Message::System("Mind the date.".into()),
                build_user_message("3"),
            ],
        ))
        .await
        .expect_finish();
    assert_eq!(
        format_messages(&fixture.get_last_chat()),
        ["user: 1", "assistant: 2", "user: Mind the date.", "user: 3"]
    );
    assert_eq!(fixture.get_last_chat().prompt, "Be brief.");
}

#[tokio::test]
async fn f20_encoding_is_deterministic_and_conversation_ids_are_distinct() {
    let fixture = AdapterFixture::new([]).await;
    let build_named_request =
        |name: &str| Request { conversation_id: Some(name.into()), ..build_request_with_tools(&["z.1", "z:1", "a"]) };
    for request in [
        build_named_request("main"),
        build_named_request("main"),
        build_named_request("child"),
        build_minimal_request(),
        build_request("swe-2-max", [build_user_message("Other")]),
    ] {
        fixture.run_turn(request).await.expect_finish();
    }
    let mut chats = fixture.stub.chats();
    assert_ne!(chats[0].execution_id, chats[1].execution_id);
    chats.iter_mut().for_each(|chat| chat.execution_id.clear());
    assert_eq!(chats[0], chats[1]);
    let ids: std::collections::HashSet<_> = chats.iter().map(|chat| &chat.cascade_id).collect();
    assert_eq!(ids.len(), 4);
}

#[tokio::test]
async fn namespaced_tools_are_flattened_without_collisions() {
    let name = |namespace: &str, name: &str| ToolName { namespace: Some(namespace.into()), name: name.into() };
    let long_name = ToolName::from_name("x".repeat(80));
    let names = [name("a", "b__c"), name("a__b", "c"), ToolName::from_name("a__b__c"), name("ü.", "spawn"), long_name];
    let request = Request { tools: names.iter().cloned().map(build_tool).collect(), ..build_minimal_request() };
    let fixture = AdapterFixture::new([]).await;
    fixture.run_turn(request.clone()).await.expect_finish();
    let declared_names: Vec<_> = fixture.get_last_chat().tools.into_iter().map(|tool| tool.name).collect();
    assert_eq!(declared_names[2], "a__b__c");

    fixture
        .stub
        .push_turn(declared_names.iter().fold(Turn::new(), |turn, name| turn.call(name, "{}")).call("spawn", "{}"));
    let outcome = fixture.run_turn(request.clone()).await;
    let returned_names: Vec<_> = outcome.collect_calls().into_iter().map(|call| call.name).collect();
    assert_eq!((&returned_names[..5], &returned_names[5]), (&names[..], &names[3]));

    fixture
        .run_turn(Request {
            messages: vec![build_user_message("Hello"), Message::Assistant(outcome.collect_blocks())],
            ..request
        })
        .await
        .expect_finish();
    let replayed_calls = fixture.get_last_chat().chat_message_prompts.remove(1).tool_calls;
    let replayed_names: Vec<_> = replayed_calls.into_iter().map(|call| call.name).collect();
    assert_eq!(replayed_names, [&declared_names[..], &declared_names[3..=3]].concat());
}

#[tokio::test]
async fn freeform_tool_input_round_trips_as_raw_text() {
    let patch = "*** Begin Patch\n\"é\"\\\n";
    let request = build_freeform_request();
    let fixture = AdapterFixture::new([Turn::new().call("patch", json!({"input": patch})).call("patch", "bare")]).await;
    let outcome = fixture.run_turn(request.clone()).await;
    let calls: Vec<_> = outcome.collect_calls().into_iter().map(|call| (call.is_freeform, call.input)).collect();
    assert_eq!(calls, [(true, patch.into()), (true, "bare".into())]);

    fixture
        .run_turn(Request {
            messages: vec![build_user_message("Hello"), Message::Assistant(outcome.collect_blocks())],
            ..request
        })
        .await
        .expect_finish();
    let chat = fixture.get_last_chat();
    assert!(chat.tools[0].description.contains("start: PATCH"));
    assert_eq!(chat.chat_message_prompts[1].tool_calls[0].arguments_json, json!({"input": patch}).to_string());
}

#[tokio::test]
async fn tool_result_media_is_sent_or_replaced_by_placeholder() {
    let fixture = AdapterFixture::new([]).await;
    let history = [
        build_user_message("Look"),
        build_call_message("c", "{}"),
        build_tool_result("c", vec![Part::Text("Here".into()), build_image(), build_pdf()]),
    ];
    assert!(fixture.run_turn(build_request(CLAUDE_MODEL, history.clone())).await.dropped_parameters.is_empty());
    let sent_message = fixture.get_last_chat().chat_message_prompts.remove(2);
    assert_eq!((&*sent_message.prompt, sent_message.images.len(), sent_message.documents.len()), ("Here", 1, 1));

    assert_eq!(fixture.run_turn(build_request("glm-5-2", history)).await.dropped_parameters, ["image", "document"]);
    let sent_message = fixture.get_last_chat().chat_message_prompts.remove(2);
    let format_placeholder = |kind| format!("[{kind} omitted: this model cannot read it]");
    assert_eq!(
        sent_message.prompt,
        format!("Here\n\n{}\n\n{}", format_placeholder("image"), format_placeholder("document"))
    );
    assert_eq!(fixture.stub.refusals().len(), 0);
}

#[tokio::test]
async fn unsupported_attachment_is_rejected_only_in_latest_message() {
    let fixture = AdapterFixture::new([]).await;
    for (model, part, parameter) in [
        ("glm-5-2", build_image(), "image"),
        (CLAUDE_MODEL, build_url_media(MediaKind::Image), "image"),
        ("swe-2-max", build_pdf(), "document"),
        (CLAUDE_MODEL, build_url_media(MediaKind::Video), "video"),
    ] {
        let question = Message::User(vec![part]);
        let failure = fixture.adapter.prepare_turn(build_request(model, [question.clone()])).err().unwrap();
        assert_eq!(failure.kind, FailureKind::InvalidRequest { parameter: Some(parameter.into()) });
        let later_outcome = fixture.run_turn(build_request(model, [question, build_user_message("Never mind")])).await;
        assert!(later_outcome.failure.is_none() && later_outcome.dropped_parameters.len() == 1, "{later_outcome:?}");
    }
}

#[tokio::test]
async fn text_file_is_inlined_without_document_support() {
    let fixture = AdapterFixture::new([]).await;
    let file = Message::User(vec![build_inline_media("text/plain", "aGVsbG8=")]);
    assert!(fixture.run_turn(build_request("swe-2-max", [file])).await.dropped_parameters.is_empty());
    assert!(fixture.get_last_chat().chat_message_prompts[0].prompt.ends_with("\nhello"));
}

#[tokio::test]
async fn f25_results_are_paired_by_call_id() {
    let fixture = AdapterFixture::new([]).await;
    let history = [
        build_text_result("lost", "orphan"),
        build_assistant_message("Reading."),
        build_call_message("a", "{}"),
        build_call_message("b", "{\"cut"),
        build_call_message("c", ""),
        build_user_message("Hurry"),
        build_text_result("c", ""),
        build_text_result("a", "first"),
        build_text_result("a", "again"),
    ];
    fixture.run_turn(build_request("swe-2-max", history)).await.expect_finish();
    let expected = [
        "user: [Result of tool call lost]\n\norphan",
        "assistant a b c: Reading.",
        "tool a: first",
        "tool b: (no result was recorded for this call)",
        "tool c: (no output)",
        "user: Hurry",
        "user: [Result of tool call a]\n\nagain",
    ];
    assert_eq!(format_messages(&fixture.get_last_chat()), expected);
    assert_eq!(fixture.stub.chats().len(), 1);
}

#[tokio::test]
async fn f26_duplicate_history_call_ids_are_made_unique() {
    let fixture = AdapterFixture::new([]).await;
    let history = [
        build_user_message("Go"),
        build_call_message("x", "{}"),
        build_text_result("x", "1"),
        build_call_message("x", "{}"),
        build_text_result("x", "2"),
    ];
    fixture.run_turn(build_request("swe-2-max", history)).await.expect_finish();
    let sent_messages = fixture.get_last_chat().chat_message_prompts;
    assert_ne!(sent_messages[1].tool_calls[0].id, sent_messages[3].tool_calls[0].id);
    assert_eq!((&sent_messages[4].tool_call_id, &*sent_messages[4].prompt), (&sent_messages[3].tool_calls[0].id, "2"));
}

#[tokio::test]
async fn sampling_is_clamped_to_upstream_limits() {
    let fixture = AdapterFixture::new([]).await;
    let mut request = build_request(CLAUDE_MODEL, [build_user_message("Hi")]);
    request.sampling.temperature = Some(0.0);
    fixture.run_turn(request).await.expect_finish();
    let configuration = fixture.get_last_chat().configuration.unwrap();
    assert_eq!((configuration.temperature, configuration.max_tokens), (0.0001, 64_000));
}

#[tokio::test]
async fn tool_choice_is_forced_if_model_supports_it() {
    let fixture = AdapterFixture::new([]).await;
    let named_request =
        Request { tool_choice: ToolChoice::Named(ToolName::from_name("a.b")), ..build_request_with_tools(&["a.b"]) };
    fixture.run_turn(named_request.clone()).await.expect_finish();
    assert_eq!(fixture.get_last_chat().tool_choice.unwrap().choice, Some(Choice::ToolName("a_b".into())));

    assert_eq!(
        fixture.run_turn(Request { model: Some("swe-1-7".into()), ..named_request.clone() }).await.dropped_parameters,
        ["tool_choice"]
    );
    assert!(fixture.get_last_chat().prompt.ends_with("calling the tool `a_b`."));

    let failure = fixture.adapter.prepare_turn(Request { tools: Vec::new(), ..named_request }).err().unwrap();
    assert_eq!(failure.kind, FailureKind::InvalidRequest { parameter: Some("tool_choice".into()) });
}

#[tokio::test]
async fn blank_user_message_and_wrong_mime_type_are_repaired() {
    let fixture = AdapterFixture::new([]).await;
    let webp_image = build_inline_media("image/png", "UklGRhwAAABXRUJQVlA4TA8AAAAvB8ABAAcQ/Y/+ByKi/wEA");
    let history = [build_user_message(" \n"), Message::User(vec![Part::Text("\t".into()), webp_image])];
    assert_eq!(fixture.run_turn(build_request(CLAUDE_MODEL, history)).await.failure, None);
    assert_eq!(format_messages(&fixture.get_last_chat()), ["user: (no text)", "user: (no text)"]);
    assert_eq!(fixture.get_last_chat().chat_message_prompts[1].images[0].mime_type, "image/webp");
}

#[tokio::test]
async fn gemini_accepts_schemas_without_items_or_type() {
    let fixture = AdapterFixture::new([]).await;
    for property in [
        r#"{"type":"array"}"#,
        r#"{"type":"array","items":true}"#,
        r#"{"type":"array","items":[{"enum":[1]},{"type":"array"}]}"#,
        r#"{"type":["array","object","string"],"properties":{"b":{"type":["array","null"]}}}"#,
        r#"{"anyOf":[{"properties":{"b":{"enum":["x",1,null,[]]}}}]}"#,
        r#"{"enum":[null]}"#,
    ] {
        let mut request = Request { model: Some("gemini-3-1-pro".into()), ..build_request_with_tools(&["read"]) };
        request.tools[0].input =
            llm::ToolInput::Schema(format!(r#"{{"type":"object","properties":{{"a":{property}}}}}"#));
        assert_eq!(fixture.run_turn(request).await.failure, None, "{property}");
    }
    assert_eq!(fixture.stub.refusals(), []);
}

#[tokio::test]
async fn cache_marks_make_claude_read_prompt_cache() {
    let fixture = AdapterFixture::new([]).await;
    let mut request = build_request(CLAUDE_MODEL, [build_user_message(&"word ".repeat(800))]);
    fixture.run_turn(request.clone()).await.expect_finish();
    request.messages.extend([build_assistant_message("Yes."), build_user_message("More")]);
    assert!(fixture.run_turn(request).await.expect_finish().usage.cache_read_tokens >= 1000);
    let chat = fixture.stub.chats().pop().unwrap();
    let marks = chat.chat_message_prompts.iter().map(|message| message.prompt_cache_options.is_some());
    assert_eq!((chat.system_prompt_cache_options.is_some(), marks.collect()), (true, vec![false, false, true]));
}

#[tokio::test]
async fn token_estimate_uses_text_size_and_fixed_image_cost() {
    let fixture = AdapterFixture::new([]).await;
    let estimate_parts =
        |parts| fixture.adapter.estimate_tokens(build_request(CLAUDE_MODEL, [Message::User(parts)])).unwrap();
    assert!((1000..1400).contains(&estimate_parts(vec![Part::Text("word ".repeat(800))])));
    assert!((1000..2000).contains(&estimate_parts(vec![build_inline_media("image/png", &"A".repeat(1 << 20))])));
}

#[tokio::test]
async fn unsupported_attachment_before_question_is_rejected_until_user_continues() {
    let fixture = AdapterFixture::new([]).await;
    let mut request = build_request("glm-5-2", [Message::User(vec![build_image()]), build_user_message("What is it?")]);
    for _ in 0..2 {
        let failure = fixture.adapter.prepare_turn(request.clone()).err().unwrap();
        assert_eq!(failure.kind, FailureKind::InvalidRequest { parameter: Some("image".into()) });
    }
    request.messages.push(build_user_message("Never mind"));
    assert_eq!(fixture.run_turn(request).await.dropped_parameters, ["image"]);
}

#[tokio::test]
async fn attachment_is_checked_against_assigned_model() {
    let fixture = AdapterFixture::new([]).await;
    let outcome = fixture.run_turn(build_request("adaptive", [Message::User(vec![build_pdf()])])).await;
    assert_eq!(outcome.expect_failure_kind(), FailureKind::InvalidRequest { parameter: Some("document".into()) });
    assert!(fixture.stub.chats().is_empty());
}
