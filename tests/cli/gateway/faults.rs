//! Each API's response to upstream failures and invalid requests. `fN` names a fault of docs/apis.md.

use std::io::Write;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use store::Outcome;
use stub::{ANSWER, DeltaOptions, Fault, KnownError, PARTIAL_TEXT, Scenario, Turn, TurnCondition};

use super::client::{API_KINDS, ApiKind, ParsedResponse, RequestMode, list_request_modes};
use super::fixture::{GatewayFixture, fetch_status};

/// Only for [`SILENT_SCENARIOS`]: on a loaded machine, other scenarios could also exceed these timeouts.
pub const SHORT_TIMEOUTS: &str = "  stream_idle_timeout: 1s\n  pre_event_no_progress_timeout_seconds: 2";
pub const SILENT_SCENARIOS: [Scenario; 2] = [Scenario::Heartbeat, Scenario::Stall];

pub enum ExpectedOutcome {
    Answer(String),
    /// The failure precedes any content, so it is an HTTP status.
    Status(u16),
    /// A stream has the partial text and then an error; a non-streaming response is a 502.
    Truncated,
}

impl ExpectedOutcome {
    pub fn assert_response(&self, mode: RequestMode, response: &ParsedResponse, scenario: Scenario) {
        let expected = match (self, mode) {
            (ExpectedOutcome::Answer(text), _) => (200, text.as_str(), true),
            (ExpectedOutcome::Status(status), _) => (*status, "", false),
            (ExpectedOutcome::Truncated, RequestMode::NonStreaming(_)) => (502, "", false),
            (ExpectedOutcome::Truncated, _) => (200, PARTIAL_TEXT, false),
        };
        assert_eq!(
            (response.status, response.text.as_str(), response.is_finished),
            expected,
            "{scenario:?} {mode:?}: {response:?}"
        );
        assert_eq!(response.error.is_none(), response.is_finished, "{scenario:?} {mode:?}");
        assert!(!response.get_error_message().contains('<'), "an HTML page reached the client: {response:?}");
    }
}

pub fn get_expected_outcome(scenario: Scenario) -> Option<ExpectedOutcome> {
    use Scenario::*;
    Some(match scenario {
        Normal | Trickle | Recover | EndHang => ExpectedOutcome::Answer(ANSWER.to_owned()),
        Stream => ExpectedOutcome::Answer(DeltaOptions::default().build_text()),
        Empty => ExpectedOutcome::Answer(String::new()),
        Precontent | Cleaneof | PreframeError | Badframe | Badflags | Close | Html => ExpectedOutcome::Status(502),
        Midcontent | CleaneofContent | BareEnd | EndstreamError | Reset => ExpectedOutcome::Truncated,
        Heartbeat | Stall => ExpectedOutcome::Status(504),
        // Selects one of the other scenarios at random.
        Chaos => return None,
    })
}

#[tokio::test]
async fn f5_scenarios_have_expected_outcome_in_all_modes() {
    let other_scenarios: Vec<_> =
        Scenario::list_all().iter().copied().filter(|scenario| !SILENT_SCENARIOS.contains(scenario)).collect();
    tokio::join!(check_outcomes(&SILENT_SCENARIOS, SHORT_TIMEOUTS), check_outcomes(&other_scenarios, ""));
}

async fn check_outcomes(scenarios: &[Scenario], config: &str) {
    let mut fixture = GatewayFixture::new(config).await;
    let cases = scenarios.iter().flat_map(|&scenario| {
        list_request_modes().filter_map(move |mode| Some((scenario, mode, get_expected_outcome(scenario)?)))
    });
    let gateway = &fixture.gateway;
    let checks = cases.map(|(scenario, mode, expected)| async move {
        let response = gateway.send_prompt(mode, &format!("{mode:?} {}", scenario.to_marker())).await;
        expected.assert_response(mode, &response, scenario);
        response.is_finished
    });
    let finished_flags = join_all(checks).await;
    let rows = fixture.stop_and_read_rows().await;
    assert_eq!(rows.len(), finished_flags.len());
    let count_rows = |outcome| rows.iter().filter(|row| row.outcome == outcome).count();
    assert_eq!(
        (count_rows(Outcome::Ok), count_rows(Outcome::Cancelled)),
        (finished_flags.iter().filter(|is_finished| **is_finished).count(), 0)
    );
}

#[tokio::test]
async fn f10_character_split_across_reads_is_preserved() {
    let text = "naïve 日本語 🦀";
    let fixture =
        GatewayFixture::with_stub(stub::Config::default().turn(Turn::new().text(text).trickle().forever()), "").await;
    for api in API_KINDS {
        let bytes = api.build_body(text, true).to_string().into_bytes();
        let body = reqwest::Body::wrap_stream(futures_util::stream::iter(
            bytes.into_iter().map(|byte| std::io::Result::Ok(vec![byte])),
        ));
        assert_eq!(ParsedResponse::from_request(fixture.gateway.build_post(api.path()).body(body)).await.text, text);
        assert_eq!(fixture.stub.chats().last().unwrap().chat_message_prompts[0].prompt, text);
    }
}

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn f12_size_limit_applies_after_decompression() {
    let fixture = GatewayFixture::new("").await;
    let send_body = |content_encoding, body| {
        fetch_status(
            fixture.gateway.build_post(ApiKind::Chat.path()).header("content-encoding", content_encoding).body(body),
        )
    };
    let body = ApiKind::Chat.build_body("Hello", false).to_string().into_bytes();
    let compress_zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    assert_eq!(send_body("gzip", compress_gzip(&body)).await, 200);
    assert_eq!(send_body("ZSTD", compress_zstd(&body)).await, 200);
    assert_eq!(send_body("br", body.clone()).await, 415);
    assert_eq!(send_body("gzip", body.clone()).await, 400);
    assert_eq!(send_body("zstd", compress_zstd(&body)[..20].to_vec()).await, 400);
    let oversized_body = vec![b' '; (32 << 20) + 1];
    assert_eq!(send_body("zstd", compress_zstd(&oversized_body)).await, 413);
    assert_eq!(send_body("identity", oversized_body).await, 413);
}

#[tokio::test]
async fn f14_disconnect_cancels_upstream_call_in_every_phase() {
    let silent_turn = Turn::new().when(TurnCondition::match_latest_messages("silent")).fault(Fault::Stall).forever();
    let streaming_turn =
        Turn::new().when(TurnCondition::match_latest_messages("talking")).text("So").fault(Fault::Stall).forever();
    let mut fixture = GatewayFixture::with_stub(
        stub::Config::default().turn(silent_turn).turn(streaming_turn),
        "server: {max_concurrency: 1}",
    )
    .await;
    let mut turn_count = 0;
    for mode in list_request_modes() {
        for prompt in ["silent", "talking"] {
            turn_count += 1;
            let upstream_call = fixture
                .stub
                .wait_for(|snapshot| snapshot.count_calls(devin_proto::api::GET_CHAT_MESSAGE) == turn_count);
            match (mode, prompt) {
                (RequestMode::Streaming(api), "talking") => {
                    let mut response = fixture.gateway.build_turn_request(api, prompt, true).send().await.unwrap();
                    assert!(response.chunk().await.unwrap().is_some());
                }
                _ => tokio::select! {
                    response = fixture.gateway.send_prompt(mode, prompt) => panic!("{mode:?} was answered: {response:?}"),
                    _ = upstream_call => {}
                },
            }
            fixture.stub.wait_for(|snapshot| snapshot.disconnect_count == turn_count).await;
        }
    }
    let rows = fixture.stop_and_read_rows().await;
    assert_eq!(rows.len() as u64, turn_count);
    assert!(rows.iter().all(|row| row.outcome == Outcome::Cancelled), "{rows:?}");
}

#[tokio::test]
async fn f15_refusal_after_heartbeats_returns_http_status() {
    let late_refusal = Turn::new().heartbeats(2).error(KnownError::E9).forever();
    let mut fixture = GatewayFixture::with_stub(stub::Config::default().turn(late_refusal), "").await;
    for (index, mode) in list_request_modes().enumerate() {
        let response = fixture.gateway.send_prompt(mode, "Hello").await;
        assert!(response.get_error_message().contains("content policy"), "{mode:?}: {response:?}");
        assert_eq!(fixture.stub.chats().len(), index + 1, "a policy refusal is never sent again");
        if mode != RequestMode::WebSocket {
            assert_eq!((response.status, response.get_header("x-should-retry")), (403, "false"));
            assert!(response.get_error_message().contains(response.get_header("x-request-id")));
        }
    }
    let row = fixture.stop_and_read_rows().await.remove(0);
    assert_eq!((row.status, row.trace_id.map(|id| id.len())), (403, Some(32)));
}

#[tokio::test]
async fn f16_context_overflow_returns_compaction_error() {
    let fixture = GatewayFixture::new("").await;
    for mode in list_request_modes() {
        let response = fixture.gateway.send_prompt(mode, "[stub:E3]").await;
        assert_eq!(response.status, 400, "{mode:?}");
        assert!(
            response.get_error_message().starts_with("prompt is too long: ")
                && response.get_error_message().ends_with(" maximum")
        );
        if mode.api() != ApiKind::Messages {
            assert_eq!(response.error.unwrap()["code"], "context_length_exceeded");
        }
    }
    assert_eq!(fixture.stub.chats().len(), list_request_modes().count());
}

#[tokio::test]
async fn f17_rate_limit_returns_429_across_restart() {
    let rate_limited_turn = Turn::new().error(stub::build_rate_limit_status(Duration::from_mins(40)));
    let mut fixture = GatewayFixture::with_stub(stub::Config::default().turn(rate_limited_turn), "").await;
    for is_restarted in [false, true] {
        for api in API_KINDS {
            let response = fixture.gateway.send_prompt(RequestMode::Streaming(api), "Hello").await;
            assert_eq!(response.status, 429, "restarted: {is_restarted}");
            assert!((2300..=2460).contains(&response.get_header("retry-after").parse().unwrap()), "{response:?}");
        }
        let claude_code_request = fixture
            .gateway
            .build_turn_request(ApiKind::Messages, "Hello", true)
            .header("x-claude-code-session-id", "a");
        assert_eq!(ParsedResponse::from_request(claude_code_request).await.get_header("retry-after"), "60");
        fixture.restart_gateway().await;
    }
    assert_eq!(fixture.stub.chats().len(), 1);
}

#[tokio::test]
async fn f17_concurrency_limit_returns_429_with_retry_after() {
    let fixture = GatewayFixture::with_stub(
        stub::Config::default().turn(Turn::new().text("So").fault(Fault::Stall)),
        "server: {max_concurrency: 1}",
    )
    .await;
    let open_response = fixture.gateway.build_turn_request(ApiKind::Chat, "Hello", true).send().await.unwrap();
    let response = ParsedResponse::from_request(fixture.gateway.build_chat_request()).await;
    assert_eq!((response.status, response.get_header("retry-after")), (429, "1"));
    drop(open_response);
    fixture.stub.wait_for(|snapshot| snapshot.disconnect_count == 1).await;
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 200);
}

#[tokio::test]
async fn dropped_parameter_appears_in_header_and_row() {
    let mut fixture = GatewayFixture::new("").await;
    let mut body = ApiKind::Chat.build_body("Hello", true);
    body["presence_penalty"] = json!(0.5);
    let response =
        ParsedResponse::from_request(fixture.gateway.build_post(ApiKind::Chat.path()).body(body.to_string())).await;
    assert_eq!(response.get_header("x-devin-2api-dropped"), "presence_penalty");
    let row = fixture.stop_and_read_rows().await.remove(0);
    assert_eq!(
        (row.id.to_string().as_str(), &row.dropped_parameters[..]),
        (response.get_header("x-request-id"), &["presence_penalty".to_owned()][..])
    );
}

#[tokio::test]
async fn parameter_dropped_by_fallback_appears_in_header() {
    // The request, its unchanged retry, and the fallback that adds a system prompt.
    let rejections = Turn::new().error(KnownError::E1).times(3);
    let fixture = GatewayFixture::with_stub(stub::Config::default().turn(rejections), "").await;
    let mut body = ApiKind::Chat.build_body("Hello", true);
    body["tools"] = json!([{"type": "function", "function": {"name": "read"}}]);
    body["tool_choice"] = json!("required");
    assert_eq!(
        fixture.gateway.send_body(RequestMode::Streaming(ApiKind::Chat), body).await.get_header("x-devin-2api-dropped"),
        "tool_choice"
    );
}

#[tokio::test]
async fn invalid_path_or_query_returns_api_error_envelope() {
    let fixture = GatewayFixture::new("").await;
    for request in [
        fixture.gateway.build_get("/nothing"),
        fixture.gateway.build_get("/v1/messages"),
        fixture.gateway.build_post("/v1/embeddings").body("{}"),
    ] {
        let response = ParsedResponse::from_request(request).await;
        assert!(response.status == 404 && response.get_error_message().starts_with("there is no "), "{response:?}");
    }
    let response = ParsedResponse::from_request(fixture.gateway.build_get("/v1/models?limit=some")).await;
    assert!(response.status == 400 && response.get_error_message().contains("limit"), "{response:?}");
}
