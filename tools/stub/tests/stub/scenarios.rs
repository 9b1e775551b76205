//! Every scenario, through a Connect client.

use std::collections::HashSet;

use futures_util::StreamExt;
use rpc::{Client, ClientOptions, Code, HttpVersion};
use stub::{ANSWER, Config, DeltaOptions, PARTIAL_TEXT, Scenario, Stub};

use crate::support::*;

#[tokio::test]
async fn marker_selects_scenario_on_http1_and_http2() {
    use Scenario::*;
    let stub = Stub::start().await.unwrap();
    let numbered_text = DeltaOptions::default().build_text();
    for http_version in [HttpVersion::V1, HttpVersion::V2] {
        let client = Client::new(ClientOptions { http_version, ..ClientOptions::default() }).unwrap();
        for (scenario, text, expected_outcome) in [
            (Normal, ANSWER, "statistics"),
            (Stream, &numbered_text, "statistics"),
            (Trickle, ANSWER, "statistics"),
            (Empty, "", "statistics"),
            (Precontent, "", "Truncated"),
            (Midcontent, PARTIAL_TEXT, "Truncated"),
            (Recover, "", "Truncated"),
            (Recover, ANSWER, "statistics"),
            (Cleaneof, "", "MissingEnd"),
            (CleaneofContent, PARTIAL_TEXT, "MissingEnd"),
            (BareEnd, PARTIAL_TEXT, "text"),
            (EndstreamError, PARTIAL_TEXT, "unavailable"),
            (PreframeError, "", "unavailable"),
            (Badframe, "", "TooLarge"),
            (Badflags, "", "InvalidFlags"),
            (Close, "", "Reset"),
            (Reset, PARTIAL_TEXT, "Reset"),
            (Html, "", "502"),
            (EndHang, ANSWER, "statistics"),
        ] {
            let response = collect_stream(
                &client,
                build_chat_call(&stub, &build_text_request(&format!("please {}", scenario.to_marker()))),
            )
            .await;
            assert_eq!(
                (&*response.join_text(), &*response.describe_outcome()),
                (text, expected_outcome),
                "{scenario:?} on {http_version:?}"
            );
        }
    }
}

#[tokio::test]
async fn only_reset_scenario_resets_socket() {
    let stub = Stub::start().await.unwrap();
    for (scenario, is_reset) in [(Scenario::Reset, true), (Scenario::Close, false)] {
        let error = send_chat(&stub, &build_text_request(&scenario.to_marker())).await.error.unwrap().to_string();
        assert_eq!(error.contains("reset"), is_reset, "{error}");
    }
}

#[tokio::test]
async fn error_marker_applies_only_after_last_assistant_turn() {
    let stub = Stub::start().await.unwrap();
    let marked_request = build_request(
        CLAUDE_MODEL,
        [build_user_message("[stub:nothing] [stub:e12]"), build_user_message("a reminder")],
    );
    assert_eq!(send_chat(&stub, &marked_request).await.expect_status().code, Code::PermissionDenied);
    let follow_up_request = apply_edit(marked_request, |request| {
        request.chat_message_prompts.extend([build_assistant_message("ok"), build_user_message("go on")])
    });
    assert_eq!(send_chat(&stub, &follow_up_request).await.join_text(), ANSWER);
}

#[tokio::test]
async fn chaos_scenario_is_deterministic_per_seed_and_terminates() {
    let collect_outcomes = async |seed| {
        let deltas = DeltaOptions { delta_count: 2, ..DeltaOptions::default() };
        let stub = Config { seed, deltas, ..Config::default() }.scenario(Scenario::Chaos).start().await.unwrap();
        let (client, mut outcomes) = (build_client(), Vec::new());
        for _ in 0..80 {
            outcomes.push(
                collect_stream(&client, build_chat_call(&stub, &build_text_request("hi"))).await.describe_outcome(),
            );
        }
        outcomes
    };
    let (first_run, repeated_run, other_seed_run) =
        tokio::join!(collect_outcomes(1), collect_outcomes(1), collect_outcomes(2));
    assert!(first_run == repeated_run && first_run != other_seed_run);
    assert_eq!(first_run.iter().chain(&other_seed_run).collect::<HashSet<_>>().len(), 9);
}

#[tokio::test]
async fn journal_records_client_disconnect() {
    let stub = Config::default().scenario(Scenario::Stall).start().await.unwrap();
    let mut frames = build_client().call_streaming(build_chat_call(&stub, &build_text_request("hi")));
    await_with_timeout(frames.next()).await.unwrap().unwrap();
    assert_eq!((stub.get_snapshot().open, stub.get_snapshot().disconnect_count), (1, 0));
    drop(frames);
    let snapshot = stub.wait_for(|snapshot| snapshot.open == 0).await;
    assert!(
        snapshot.disconnect_count == 1
            && snapshot.requests[0].is_disconnected
            && snapshot.requests[0].end_time.is_some()
    );
}
