//! The default responses, without a script.

use devin_proto::chat::chat_tool_choice::Choice;
use stub::{ANSWER, Config, Stub};

use crate::support::*;

#[tokio::test]
async fn frame_order_depends_on_model_family() {
    let stub = Stub::start().await.unwrap();
    for (model, expected_kinds, signature_type) in [
        ("swe-2-max", "- thinking text signature StopPattern counts statistics", "sealed"),
        (CLAUDE_MODEL, "- thinking signature text MinLogProb counts statistics", "anthropic"),
        ("gpt-5-4", "- thinking text signature - counts statistics", "openai"),
        ("gemini-3-1-pro", "- thinking text signature StopPattern counts statistics", "gemini"),
        ("glm-5-2", "- thinking text StopPattern counts statistics", ""),
    ] {
        let response = send_chat(&stub, &build_request(model, [build_user_message("hi")])).await;
        assert_eq!(
            (response.describe_frames().as_str(), response.join_text().as_str(), &response.error),
            (expected_kinds, ANSWER, &None)
        );
        assert_eq!(
            response.frames.iter().map(|frame| &*frame.delta_signature_type).collect::<String>(),
            signature_type
        );

        let (statistics, content_frames) = response.frames.split_last().unwrap();
        assert!(statistics.message_id.starts_with("bot-") && statistics.usage.is_none());
        for frame in content_frames {
            assert_eq!((&frame.message_id, frame.request_id.len()), (&statistics.message_id, 36));
            assert_eq!(frame.usage.as_ref().unwrap().model_uid, model);
        }
        let opening_headers = &content_frames[0].usage.as_ref().unwrap().response_header;
        assert!(!opening_headers.is_empty() && *opening_headers == response.find_final_usage().response_header);
    }
}

#[tokio::test]
async fn forced_tool_call_contains_required_keys() {
    let stub = Stub::start().await.unwrap();
    let schema = r#"{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}"#;
    let request = apply_edit(build_text_request("hi"), |request| {
        request.tools = vec![build_tool("clock", "{}"), build_tool("weather", schema)]
    });
    for (choice, name, arguments) in [
        (Choice::OptionName("required".into()), "clock", "{}"),
        (Choice::ToolName("weather".into()), "weather", r#"{"city":"stub"}"#),
    ] {
        let response = send_chat(&stub, &set_tool_choice(choice, request.clone())).await;
        assert_eq!(response.describe_frames(), "- thinking call signature FunctionCall counts statistics");
        let deltas: Vec<_> = response.iter_call_deltas().collect();
        assert!(deltas[0].name == name && !deltas[0].id.is_empty() && deltas[0].arguments_json.is_empty());
        assert!(deltas[1..].iter().all(|delta| delta.id.is_empty() && delta.name.is_empty()));
        assert_eq!(deltas.iter().map(|delta| &*delta.arguments_json).collect::<String>(), arguments);
    }
    assert_eq!(
        send_chat(&stub, &set_tool_choice(Choice::OptionName("none".into()), request)).await.join_text(),
        ANSWER
    );
}

#[tokio::test]
async fn max_tokens_truncates_response_unless_r45_is_disabled() {
    let build_limited_request = |max_tokens| {
        apply_edit(build_text_request("hi"), |request| request.configuration.as_mut().unwrap().max_tokens = max_tokens)
    };
    let stub = Stub::start().await.unwrap();
    let thinking_only_response = send_chat(&stub, &build_limited_request(8)).await;
    assert_eq!(
        (&*thinking_only_response.describe_frames(), thinking_only_response.find_final_usage().output_tokens),
        ("- thinking signature MaxTokens counts statistics", 8)
    );
    let truncated_response = send_chat(&stub, &build_limited_request(24)).await;
    assert_eq!(
        (&*truncated_response.join_text(), truncated_response.find_final_usage().output_tokens),
        ("Hello from upstreamstub! No ", 24)
    );

    let permissive_stub = Config::default().without_rule(45).start().await.unwrap();
    assert_eq!(send_chat(&permissive_stub, &build_limited_request(8)).await.join_text(), ANSWER);
}

#[tokio::test]
async fn cache_key_includes_token_trajectory_and_prefix() {
    let stub = Stub::start().await.unwrap();
    let get_token_counts = async |request| {
        let response = send_chat(&stub, &request).await;
        (
            response.find_final_usage().input_tokens,
            response.find_final_usage().cache_write_tokens,
            response.find_final_usage().cache_read_tokens,
        )
    };
    let first_request = apply_edit(build_text_request("12345678"), |request| request.prompt = "s".repeat(400));
    let second_request = apply_edit(first_request.clone(), |request| {
        request.chat_message_prompts.extend([build_assistant_message("1234"), build_user_message("1234")])
    });
    assert_eq!(get_token_counts(first_request.clone()).await, (2, 100, 0));
    assert_eq!(get_token_counts(first_request.clone()).await, (1, 0, 101));
    assert_eq!(
        get_token_counts(
            apply_edit(second_request.clone(), |request| request.chat_message_prompts[0].message_id = "new".into())
        )
        .await,
        (1, 1, 102)
    );
    assert_eq!(
        get_token_counts(apply_edit(second_request.clone(), |request| request.chat_message_prompts[0] =
            build_user_message("87654321")))
        .await,
        (1, 3, 100)
    );
    assert_eq!(
        get_token_counts(apply_edit(second_request.clone(), |request| request.metadata = build_metadata("other")))
            .await,
        (1, 103, 0)
    );
    assert_eq!(
        get_token_counts(apply_edit(second_request.clone(), |request| request.trajectory_reference = None)).await,
        (104, 0, 0)
    );
    assert_eq!(
        get_token_counts(apply_edit(second_request, |request| request.chat_model_uid = "swe-1-6".into())).await,
        (104, 0, 0)
    );
}
