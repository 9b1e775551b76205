//! Recording from one stub and replaying through another.

use std::path::Path;
use std::time::Duration;

use devin_proto::api::{self, GetChatMessageRequest};
use recording::Recorder;
use rpc::{Call, Code, Codec};
use stub::{Config, KnownError, Replay, ReplayError, ReplayOptions, Scenario, Stub, Turn, TurnCondition};
use tempfile::TempDir;

use crate::support::*;

fn attach_recorder(directory: &Path, name: &str, call: Call) -> Call {
    let recorder = Recorder::create_file(&directory.join(format!("{name}.rec")), account::build_scrubber()).unwrap();
    Call { recorder: Some(recorder), ..call }
}

/// Records one chat for each pair of request and answer.
async fn record_chats(chats: &[(GetChatMessageRequest, Turn)]) -> TempDir {
    let (directory, stub) = (TempDir::new().unwrap(), Stub::start().await.unwrap());
    for (index, (request, turn)) in chats.iter().enumerate() {
        stub.push_turn(turn.clone());
        collect_stream(
            &build_client(),
            attach_recorder(directory.path(), &index.to_string(), build_chat_call(&stub, request)),
        )
        .await;
    }
    directory
}

async fn start_replay_stub(directory: &TempDir, options: ReplayOptions) -> Stub {
    Config::default().replay(Replay::load_recordings(&[directory], options).unwrap()).start().await.unwrap()
}

fn build_text_turn(text: &str) -> Turn {
    Turn::new().text(text)
}

#[tokio::test]
async fn replay_reproduces_every_finite_scenario() {
    let (directory, stub) = (TempDir::new().unwrap(), Stub::start().await.unwrap());
    let mut original_responses = Vec::new();
    for scenario in Scenario::list_all().iter().filter(|scenario| !scenario.is_unbounded()) {
        let request = build_text_request(&scenario.to_marker());
        let call = attach_recorder(directory.path(), &scenario.to_string(), build_chat_call(&stub, &request));
        original_responses.push((request, collect_stream(&build_client(), call).await));
    }
    let replay = start_replay_stub(&directory, ReplayOptions::default()).await;
    for (request, original_response) in original_responses {
        let replayed_response = send_chat(&replay, &request).await;
        assert_eq!(
            (&replayed_response.raw_frames, replayed_response.describe_outcome()),
            (&original_response.raw_frames, original_response.describe_outcome()),
            "{request:?}"
        );
    }
}

#[tokio::test]
async fn replay_ignores_ids_and_credentials_and_queues_equal_requests() {
    let build_jwt_request =
        |suffix: &str| build_text_request(&format!("is eyJhbGciOiJub25lIn0.eyJzdWIiOiJzdHViIn0.{suffix} valid?"));
    let directory = record_chats(&[
        (build_text_request("a"), build_text_turn("a1")),
        (build_jwt_request("c2lnbmF0dXJl"), build_text_turn("b")),
        (build_text_request("a"), build_text_turn("a2")),
    ])
    .await;
    let replay = start_replay_stub(&directory, ReplayOptions::default()).await;
    let request_with_new_ids = apply_edit(build_text_request("a"), |request| {
        (request.metadata, request.cascade_id, request.execution_id) =
            (build_metadata("other"), "x".into(), "y".into());
        request.chat_message_prompts[0].message_id = "z".into();
        request.trajectory_reference.as_mut().unwrap().step_index = 4;
    });
    for (request, text) in [
        (build_jwt_request("YW5vdGhlcg"), "b"),
        (request_with_new_ids, "a1"),
        (build_text_request("a"), "a2"),
        (build_text_request("a"), "a2"),
    ] {
        assert_eq!(send_chat(&replay, &request).await.join_text(), text);
    }
}

#[tokio::test]
async fn replay_miss_reports_diff_from_nearest_recording() {
    let build_long_request = |suffix: &str| build_text_request(&format!("{} the colour is {suffix}", "é".repeat(100)));
    let directory = record_chats(&[
        (build_text_request("something else"), build_text_turn("a")),
        (build_long_request("red"), build_text_turn("b")),
    ])
    .await;
    let replay = start_replay_stub(&directory, ReplayOptions::default()).await;
    let response =
        send_chat(&replay, &apply_edit(build_long_request("blue"), |request| request.prompt = "new".into())).await;
    let expected = "1.rec:\nprompt\n  recorded: (absent)\n  received: \"new\"\nchat_message_prompts[0].prompt\n  \
                    recorded: …\"éééééééé the colour is red\"\n  received: …\"éééééééé the colour is blue\"\n";
    assert!(response.expect_status().message.contains(expected), "{}", response.expect_status().message);
}

#[tokio::test]
async fn in_order_replay_ignores_content_and_fails_when_exhausted() {
    let directory = record_chats(&[
        (build_text_request("a"), build_text_turn("first")),
        (build_text_request("b"), build_text_turn("second")),
    ])
    .await;
    let replay = start_replay_stub(&directory, ReplayOptions { ignores_content: true, ..Default::default() }).await;
    assert_eq!(
        [
            send_chat(&replay, &build_text_request("b")).await.join_text(),
            send_chat(&replay, &build_text_request("?")).await.join_text()
        ],
        ["first", "second"]
    );
    assert!(send_chat(&replay, &build_text_request("a")).await.expect_status().message.contains("all 2 recordings"));
}

#[tokio::test(start_paused = true)]
async fn paced_replay_preserves_recorded_timing() {
    let directory = TempDir::new().unwrap();
    let call = attach_recorder(
        directory.path(),
        "a",
        build_chat_call(&Stub::start().await.unwrap(), &build_text_request("a")),
    );
    let call_recorder = call.record_request(call.recorder.as_ref().unwrap(), true);
    call_recorder.record_frame(b"");
    // A recorder reads the real clock.
    std::thread::sleep(Duration::from_millis(20));
    call_recorder.record_end(recording::CallOutcome::Clean, b"{}");
    drop(call);
    for is_paced in [true, false] {
        let chunks = collect_timed_chunks(
            &start_replay_stub(&directory, ReplayOptions { is_paced, ..Default::default() }).await,
            &build_text_request("a"),
        )
        .await;
        assert_eq!(chunks[1].0 - chunks[0].0 >= 19, is_paced);
    }
}

#[tokio::test]
async fn truncated_recording_replays_complete_frames_then_fails() {
    let directory = record_chats(&[(build_text_request("a"), build_text_turn("whole"))]).await;
    let file = directory.path().join("0.rec");
    let bytes = std::fs::read(&file).unwrap();
    std::fs::write(&file, &bytes[..bytes.len() - 100]).unwrap();
    let response =
        send_chat(&start_replay_stub(&directory, ReplayOptions::default()).await, &build_text_request("a")).await;
    assert_eq!((&*response.join_text(), &*response.describe_outcome()), ("whole", "Reset"));
}

#[tokio::test]
async fn unrecorded_unary_calls_fall_back_to_simulator() {
    let directory = TempDir::new().unwrap();
    let error_turn = Turn::new().when(TurnCondition::match_rpc(api::GET_MODEL_STATUSES)).error(KnownError::E12);
    let stub = Config::default().turn(error_turn).start().await.unwrap();
    let error = send_raw_unary(attach_recorder(
        directory.path(),
        "a",
        build_metadata_call(&stub, api::GET_MODEL_STATUSES, TOKEN),
    ))
    .await;
    let json = vec![format!(r#"{{"metadata":{{"apiKey":"{TOKEN}"}}}}"#).into()];
    let call =
        Call { codec: Codec::Json, message: json, ..build_metadata_call(&stub, api::CHECK_CHAT_CAPACITY, TOKEN) };
    assert_eq!(send_raw_unary(attach_recorder(directory.path(), "b", call)).await.unwrap(), r#"{"hasCapacity":true}"#);

    let replay = start_replay_stub(&directory, ReplayOptions::default()).await;
    assert_eq!(send_raw_unary(build_metadata_call(&replay, api::GET_MODEL_STATUSES, TOKEN)).await, error);
    let capacity: api::CheckChatCapacityResponse =
        send_unary(build_metadata_call(&replay, api::CHECK_CHAT_CAPACITY, "")).await.unwrap();
    assert!(capacity.has_capacity);
    let catalog: api::GetCliModelConfigsResponse =
        send_unary(build_metadata_call(&replay, api::GET_CLI_MODEL_CONFIGS, TOKEN)).await.unwrap();
    assert!(!catalog.client_model_configs.is_empty());
    assert_eq!(send_chat(&replay, &build_text_request("a")).await.expect_status().code, Code::FailedPrecondition);
}

#[test]
fn replay_rejects_directory_without_recordings() {
    let load_result = Replay::load_recordings(&[TempDir::new().unwrap()], ReplayOptions::default());
    assert!(matches!(load_result, Err(ReplayError::Empty)));
}
