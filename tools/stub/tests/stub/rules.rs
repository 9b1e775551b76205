//! Each chat request rule, enabled and disabled.

use devin_proto::api::GetChatMessageRequest as Request;
use devin_proto::chat::ChatMessagePrompt;
use devin_proto::chat::chat_tool_choice::Choice;
use devin_proto::common::{ChatMessageSource, DocumentData, ImageData, VideoData};
use rpc::Code::{self, *};
use stub::{BLOCKED_MARKER, Config, DEFAULT_MODEL, Error, FLAGGED_MARKER, Stub, list_rejecting_rules};

use crate::support::*;

const PNG_1X1: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const GIF_2X2: &str = "R0lGODlhAgACAIAAAAAAAP///ywAAAAAAgACAAACAoRRADs=";
const E1: &str = "an internal error occurred";
const E2: &str = "The third-party model provider is experiencing issues";
const E14: &str = "There is an issue with this request";

fn build_history_request(messages: impl IntoIterator<Item = ChatMessagePrompt>) -> Request {
    build_request(DEFAULT_MODEL, [build_user_message("hi")].into_iter().chain(messages))
}

fn build_modified_request(edit: impl FnOnce(&mut Request)) -> Request {
    apply_edit(build_text_request("hi"), edit)
}

fn set_model(model: &str, request: Request) -> Request {
    Request { chat_model_uid: model.to_owned(), ..request }
}

fn build_tool_request(schema: &str) -> Request {
    build_modified_request(|request| request.tools = vec![build_tool("read", schema)])
}

fn set_choice_option(name: &str, request: Request) -> Request {
    set_tool_choice(Choice::OptionName(name.to_owned()), request)
}

fn build_image_message(data: &str) -> ChatMessagePrompt {
    let mime_type = if data == PNG_1X1 { "image/png" } else { "image/gif" };
    let image = ImageData { base64_data: data.to_owned(), mime_type: mime_type.to_owned(), ..Default::default() };
    apply_edit(build_user_message("look"), |message| message.images.push(image))
}

fn build_document_message(mime_type: &str) -> ChatMessagePrompt {
    let url = "https://example.com/a.pdf".to_owned();
    apply_edit(build_user_message("read"), |message| {
        message.documents.push(DocumentData { url, mime_type: mime_type.into(), ..<_>::default() })
    })
}

fn build_video_message() -> ChatMessagePrompt {
    apply_edit(build_user_message("watch"), |message| {
        message.videos.push(VideoData { base64_data: "AAAA".into(), ..Default::default() })
    })
}

fn build_signed_history_request(signature_type: &str, signature: &str) -> Request {
    let signed_message = apply_edit(build_assistant_message("yes"), |message| {
        (message.signature_type, message.signature) = (signature_type.into(), signature.into())
    });
    build_history_request([signed_message, build_user_message("more")])
}

/// Each case has the rule number, the request, the error code, the message prefix and the preceding frame count.
fn list_rejection_cases() -> Vec<(u8, Request, Code, &'static str, usize)> {
    let build_sampling_request =
        |edit: fn(&mut _)| build_modified_request(|request| edit(request.configuration.as_mut().unwrap()));
    let truncated_call =
        apply_edit(build_calls_message(&["a"]), |message| message.tool_calls[0].arguments_json = "{\"a\":".into());
    let nested_ref_schema = r##"{"type":"object","properties":{"default":{"items":{"$ref":"#/$defs/a"}}}}"##;
    let nullable_schema = r#"{"type":"object","properties":{"a":{"type":["string","null"]}}}"#;
    let blocked_tool_request =
        apply_edit(build_tool_request("{}"), |request| request.tools[0].description = BLOCKED_MARKER.into());
    vec![
        (4, set_model("", build_text_request("hi")), Unknown, E1, 0),
        (5, set_model("swe-2-high-09102026", build_text_request("hi")), PermissionDenied, E1, 0),
        (5, set_model("claude-opus-4-1", build_text_request("hi")), PermissionDenied, E1, 0),
        (5, build_modified_request(|request| request.use_internal_chat_model = true), PermissionDenied, E1, 0),
        (
            6,
            build_modified_request(|request| request.request_type = 1),
            FailedPrecondition,
            "There was an error with your Cascade session",
            0,
        ),
        (9, build_history_request([build_message(ChatMessageSource::SystemPrompt, "be brief")]), Unknown, E2, 0),
        (
            13,
            build_history_request([
                build_calls_message(&["a"]),
                build_calls_message(&["b"]),
                build_result_message("a"),
                build_result_message("b"),
            ]),
            InvalidArgument,
            E1,
            0,
        ),
        (
            13,
            build_history_request([
                build_calls_message(&["a", "b"]),
                build_result_message("a"),
                build_calls_message(&["c"]),
            ]),
            InvalidArgument,
            E1,
            0,
        ),
        (14, build_history_request([build_result_message("a")]), InvalidArgument, E1, 0),
        (
            21,
            build_history_request([
                build_calls_message(&["a"]),
                apply_edit(build_result_message("a"), |message| message.prompt.clear()),
            ]),
            InvalidArgument,
            E1,
            0,
        ),
        (23, build_history_request([truncated_call, build_result_message("a")]), InvalidArgument, E1, 0),
        (
            24,
            build_modified_request(|request| request.tools = vec![build_tool("fs.read", "{}")]),
            InvalidArgument,
            E1,
            0,
        ),
        (26, build_tool_request("{"), Unknown, E2, 0),
        (27, build_tool_request(nested_ref_schema), InvalidArgument, E1, 0),
        (27, build_tool_request(r#"{"path":{"type":"string"}}"#), InvalidArgument, E1, 0),
        (28, set_model("gemini-3-1-pro", build_tool_request(nullable_schema)), InvalidArgument, E1, 0),
        (
            29,
            apply_edit(build_tool_request(""), |request| request.tools[0].is_custom_tool = Some(true)),
            Unknown,
            E2,
            0,
        ),
        (31, set_choice_option("any", build_tool_request("{}")), InvalidArgument, E1, 0),
        (32, set_tool_choice(Choice::ToolName("write".into()), build_tool_request("{}")), InvalidArgument, E1, 2),
        (34, set_model("swe-1-7", set_choice_option("required", build_tool_request("{}"))), InvalidArgument, E1, 0),
        (36, build_signed_history_request("anthropic", "c2ln"), InvalidArgument, E1, 2),
        (37, set_model(CLAUDE_MODEL, build_signed_history_request("anthropic", "c2ln")), InvalidArgument, E1, 2),
        (40, build_history_request([build_image_message(PNG_1X1)]), InvalidArgument, E1, 0),
        (40, build_history_request([build_image_message("JVBERi0xLjQ=")]), InvalidArgument, E1, 0),
        (
            40,
            build_history_request([build_image_message(&format!("data:image/gif;base64,{GIF_2X2}"))]),
            InvalidArgument,
            E1,
            0,
        ),
        (
            41,
            build_history_request([
                build_image_message(GIF_2X2),
                build_assistant_message("a square"),
                build_user_message("and?"),
            ]),
            InvalidArgument,
            E1,
            0,
        ),
        (42, set_model("glm-5-2", build_history_request([build_image_message(GIF_2X2)])), InvalidArgument, E1, 0),
        (
            57,
            build_modified_request(|request| request.metadata.as_mut().unwrap().ide_version = "0.0.0".into()),
            FailedPrecondition,
            "Your Windsurf version",
            0,
        ),
        (
            62,
            set_model("gemini-3-1-pro", build_tool_request(r#"{"type":"object","properties":{"a":{"type":"array"}}}"#)),
            InvalidArgument,
            E14,
            0,
        ),
        (
            62,
            set_model("gemini-3-1-pro", build_tool_request(r#"{"type":"object","anyOf":[{"properties":{}}]}"#)),
            InvalidArgument,
            E14,
            0,
        ),
        (63, build_text_request(FLAGGED_MARKER), InvalidArgument, "This request was flagged", 0),
        (66, build_text_request(" \n"), InvalidArgument, E14, 0),
        (
            67,
            build_history_request([apply_edit(build_image_message(GIF_2X2), |message| {
                message.images[0].mime_type = "image/png".into()
            })]),
            InvalidArgument,
            E14,
            0,
        ),
        (43, build_sampling_request(|configuration| configuration.temperature = 0.0), InvalidArgument, E1, 0),
        (
            44,
            build_sampling_request(|configuration| configuration.num_completions = 2),
            InvalidArgument,
            "protocol error: incomplete envelope",
            5,
        ),
        (
            47,
            build_history_request([build_document_message("")]),
            InvalidArgument,
            "model \"swe-2-max\" does not support file inputs",
            0,
        ),
        (
            47,
            set_model("gpt-5-4", build_history_request([build_video_message()])),
            InvalidArgument,
            "model \"gpt-5-4\" does not support video inputs",
            0,
        ),
        (
            48,
            set_model(CLAUDE_MODEL, build_history_request([build_document_message("application/pdf")])),
            InvalidArgument,
            "document url must not set",
            0,
        ),
        (49, build_text_request(&"x".repeat(262_001 * 4)), InvalidArgument, "The prompt is too long for this model", 0),
        (
            50,
            build_modified_request(|request| request.prompt_id = "x".repeat(32 << 20)),
            ResourceExhausted,
            "message is larger",
            0,
        ),
        (51, set_model("adaptive", build_text_request("hi")), Unavailable, E2, 0),
        (
            52,
            build_modified_request(|request| request.model_assignment_jwt = Some("another".into())),
            InvalidArgument,
            E1,
            0,
        ),
        (
            56,
            build_history_request([build_user_message(BLOCKED_MARKER)]),
            PermissionDenied,
            "Your request was blocked by our content policy.",
            0,
        ),
        (56, blocked_tool_request, PermissionDenied, "Unable to process request due to an MCP configuration issue.", 0),
    ]
}

#[tokio::test]
async fn rule_violation_returns_documented_code_and_message() {
    let stub = Config::default().without_rule(61).journal_capacity(1).start().await.unwrap();
    for (rule, request, code, text, frame_count) in list_rejection_cases() {
        let response = send_chat(&stub, &request).await;
        assert_eq!(stub.refusals().pop().map(|violation| violation.rule), Some(rule));
        assert_eq!((response.expect_status().code, response.frames.len()), (code, frame_count), "R{rule}");
        let message = &response.expect_status().message;
        assert!(message.starts_with(text) && message.contains(" (trace ID: "), "R{rule}: {message}");
    }
}

#[tokio::test]
async fn disabled_rule_accepts_violating_request() {
    let mut untested_rules: Vec<_> = list_rejecting_rules().collect();
    for (rule, request, ..) in list_rejection_cases() {
        let stub = Config::default().without_rule(61).without_rule(rule).start().await.unwrap();
        assert_eq!(send_chat(&stub, &request).await.error, None, "R{rule}");
        untested_rules.retain(|rule_number| *rule_number != rule);
    }
    assert_eq!(
        untested_rules,
        [1, 2, 45, 53, 54, 55, 58, 59, 60, 61, 65, 68, 69, 70, 71],
        "these have tests of their own"
    );
}

#[tokio::test]
async fn stub_accepts_tolerated_requests() {
    let freeform_call = apply_edit(build_calls_message(&["a"]), |message| {
        message.tool_calls[0].arguments_json.clear();
        (message.tool_calls[0].is_custom_tool_call, message.tool_calls[0].invalid_json_str) =
            (true, "*** patch".into());
    });
    let ref_property_schema =
        r##"{"type":"object","properties":{"$ref":{"type":"string","default":{"$ref":"#/a","type":[]}}}}"##;
    let stub = Stub::start().await.unwrap();
    for (rule, request) in [
        (7, build_modified_request(|request| (request.cascade_id, request.trajectory_reference) = <_>::default())),
        (8, build_modified_request(|request| (request.planner_mode, request.prompt_id) = (3, "junk".into()))),
        (
            11,
            build_history_request([
                build_calls_message(&["a"]),
                build_result_message("a"),
                build_calls_message(&["b"]),
                build_result_message("b"),
            ]),
        ),
        (
            12,
            build_history_request([
                build_calls_message(&["a", "b"]),
                build_result_message("b"),
                build_result_message("a"),
                build_calls_message(&["c"]),
            ]),
        ),
        (
            15,
            build_history_request([
                build_calls_message(&["a"]),
                build_result_message("other"),
                build_calls_message(&["b"]),
            ]),
        ),
        (
            16,
            build_history_request([build_calls_message(&["a"]), build_user_message("wait"), build_result_message("a")]),
        ),
        (
            17,
            build_history_request([
                build_calls_message(&["a"]),
                build_calls_message(&["a"]),
                build_result_message("a"),
                build_result_message("a"),
                build_calls_message(&["b"]),
            ]),
        ),
        (18, build_history_request([build_assistant_message("so")])),
        (20, build_history_request([build_assistant_message(""), build_user_message("")])),
        (23, build_history_request([freeform_call, build_result_message("a")])),
        (27, set_model("gemini-3-1-pro", build_tool_request(ref_property_schema))),
        (28, build_tool_request(r#"{"type":["object","null"]}"#)),
        (30, build_tool_request(r#"{"anyOf":[{"type":"object"}]}"#)),
        (33, set_choice_option("required", build_text_request("hi"))),
        (37, build_signed_history_request("sealed", "forged")),
        (38, set_model(CLAUDE_MODEL, build_signed_history_request("", ""))),
        (
            39,
            build_history_request([
                build_calls_message(&["a"]),
                ChatMessagePrompt { images: build_image_message(GIF_2X2).images, ..build_result_message("a") },
            ]),
        ),
        (47, set_model("kimi-k3", build_history_request([build_video_message()]))),
        (
            48,
            set_model(
                CLAUDE_MODEL,
                build_history_request([
                    build_document_message(""),
                    build_assistant_message("read"),
                    build_user_message("and?"),
                ]),
            ),
        ),
        (49, build_text_request(&"x".repeat(262_000 * 4))),
        (51, set_model("fusion", build_text_request("hi"))),
    ] {
        assert_eq!(send_chat(&stub, &request).await.error, None, "R{rule}: {:?}", stub.refusals());
    }
}

#[tokio::test]
async fn claude_signature_validates_across_stub_instances() {
    let response = send_chat(&Stub::start().await.unwrap(), &set_model(CLAUDE_MODEL, build_text_request("hi"))).await;
    let follow_up_request = set_model(
        CLAUDE_MODEL,
        build_signed_history_request("anthropic", &response.find_signature_frame().delta_signature),
    );
    assert_eq!(send_chat(&Stub::start().await.unwrap(), &follow_up_request).await.error, None);
}

#[tokio::test]
async fn disabled_tolerance_rule_rejects_only_matching_requests() {
    let strict_stub = Config::default().without_rule(35).start().await.unwrap();
    assert_eq!(send_chat(&strict_stub, &build_text_request("hi")).await.error, None);
    let serial_calls_request = build_modified_request(|request| request.disable_parallel_tool_calls = true);
    assert_eq!(send_chat(&strict_stub, &serial_calls_request).await.expect_status().code, Code::InvalidArgument);
    assert_eq!(strict_stub.refusals()[0].rule, 35);
    assert!(matches!(Config::default().without_rule(72).start().await, Err(Error::UnknownRule(72))));
}
