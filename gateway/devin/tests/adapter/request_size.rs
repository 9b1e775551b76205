//! Compression, the limits on a request's size, and context overflow.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use devin_proto::api;
use llm::{FailureKind, Message, Part};
use stub::{Config, KnownError, Turn};

use crate::fixture::*;

/// Returns incompressible data as `length` characters of base64.
fn generate_base64(length: usize, seed: u64) -> String {
    let mut bytes = vec![0; length / 4 * 3];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    BASE64.encode(bytes)
}

/// Builds a tool loop whose results are screenshots of 3 MiB.
fn build_screenshot_history(screenshot_count: u64) -> Vec<Message> {
    let build_step = |index: u64| {
        let screenshot = build_inline_media("image/png", &generate_base64(3 << 20, index));
        [build_call_message(&index.to_string(), "{}"), build_tool_result(&index.to_string(), vec![screenshot])]
    };
    [build_user_message("Browse")].into_iter().chain((0..screenshot_count).flat_map(build_step)).collect()
}

async fn start_fixture() -> AdapterFixture {
    AdapterFixture::from_config(Config::default().without_rule(41), |_| {}).await
}

#[tokio::test]
async fn only_large_request_is_compressed() {
    let fixture = start_fixture().await;
    fixture.run_turn(build_minimal_request()).await.expect_finish();
    let outcome = fixture.run_turn(build_request(CLAUDE_MODEL, build_screenshot_history(4))).await;
    assert_eq!((outcome.failure, outcome.dropped_parameters), (None, vec![]));
    let requests = fixture.stub.list_requests(api::GET_CHAT_MESSAGE);
    let is_compressed = |request: &stub::ReceivedRequest| request.headers.contains_key("connect-content-encoding");
    assert_eq!(requests.iter().map(is_compressed).collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn oldest_media_is_omitted_from_oversized_request() {
    let fixture = start_fixture().await;
    let outcome = fixture.run_turn(build_request(CLAUDE_MODEL, build_screenshot_history(5))).await;
    assert_eq!((outcome.failure, outcome.dropped_parameters), (None, vec!["oldest_media".into()]));
    let messages = fixture.get_last_chat().chat_message_prompts;
    let image_counts: Vec<_> = messages.iter().skip(2).step_by(2).map(|message| message.images.len()).collect();
    assert_eq!((image_counts, fixture.stub.chats().len()), (vec![0, 1, 1, 1, 1], 1));
    assert!(messages[2].prompt.ends_with("[image omitted: the request was too large]"));
}

#[tokio::test]
async fn request_that_cannot_shrink_is_reported_as_overflow() {
    let fixture = start_fixture().await;
    let incompressible_base64 = generate_base64(14 << 20, 1);
    for part in [
        build_inline_media("image/png", &incompressible_base64),
        Part::Text(incompressible_base64),
        Part::Text("x".repeat(32 << 20)),
    ] {
        let turn = fixture.start_turn(build_request(CLAUDE_MODEL, [Message::User(vec![part])]));
        let kind = TurnOutcome::from_turn(turn).await.expect_failure_kind();
        assert!(matches!(kind, FailureKind::ContextOverflow { tokens: 200_001.., limit: 200_000 }), "{kind:?}");
    }
    assert!(fixture.stub.chats().is_empty());
}

#[tokio::test(start_paused = true)]
async fn generic_rejection_is_overflow_only_near_context_window() {
    for (byte_count, is_overflow, attempt_count) in [(100_000, false, 2), (700_000, true, 1), (900_000, true, 1)] {
        let fixture = AdapterFixture::new([Turn::new().error(KnownError::E14).forever()]).await;
        let outcome =
            fixture.run_turn(build_request(CLAUDE_MODEL, [build_user_message(&"x".repeat(byte_count))])).await;
        let kind = outcome.expect_failure_kind();
        assert_eq!(matches!(kind, FailureKind::ContextOverflow { .. }), is_overflow, "{byte_count}: {kind:?}");
        assert_eq!(outcome.progress.attempt_count, attempt_count, "{byte_count}");
    }
}
