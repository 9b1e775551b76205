//! Tests of keepalives and queued turns, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use api::ApiKind;
use axum::body::Body;
use axum::extract::{FromRef, Request};
use axum::response::Response;
use futures_util::StreamExt;
use stub::{Plan, Stub, Turn};
use tokio::time::{Instant, sleep, timeout};

use super::http::{Endpoint, handle_post};
use crate::config::ConfigSource;
use crate::gateway::{Gateway, RouterState};
use crate::route_table::RoutePrefix;

const MAX_WAIT: Duration = Duration::from_mins(20);

struct GatewayFixture {
    stub: Stub,
    gateway: Arc<Gateway>,
    _state: tempfile::TempDir,
}

impl GatewayFixture {
    async fn start_with_stub(stub: stub::Config) -> Self {
        // A paused clock advances to the next timer while I/O is pending. A short periodic timer bounds each advance.
        tokio::spawn(async {
            loop {
                sleep(Duration::from_millis(20)).await;
            }
        });
        let (stub, state) = (stub.start().await.unwrap(), tempfile::tempdir().unwrap());
        let source = ConfigSource { stub_url: Some(stub.url()), ..ConfigSource::default() };
        let (config, store) = (source.load_config().unwrap(), store::Store::open(state.path()).unwrap());
        let address = config.listen;
        let gateway = Arc::new(Gateway::new(source, config, store, state.path(), address).unwrap());
        Self { stub, gateway, _state: state }
    }

    async fn send_request(&self, user_agent: &str) -> Response {
        let body = r#"{"model": "swe-2-max", "max_tokens": 99, "stream": true, "messages": [{"role": "user", "content": "Hi"}]}"#;
        let request = Request::post("/v1/messages").header("user-agent", user_agent).body(Body::from(body)).unwrap();
        let state = FromRef::from_ref(&RouterState(self.gateway.clone()));
        let response = handle_post(state, RoutePrefix::Root, Endpoint::Turn(ApiKind::Messages), request);
        timeout(MAX_WAIT, response).await.expect("no response headers arrived")
    }

    /// Returns the complete stream, and the longest gap between chunks in seconds.
    async fn read_stream(&self, user_agent: &str) -> (String, u64) {
        let mut last_chunk_time = Instant::now();
        let mut body = self.send_request(user_agent).await.into_body().into_data_stream();
        let (mut text, mut max_gap_seconds) = (String::new(), 0);
        while let Some(bytes) = timeout(MAX_WAIT, body.next()).await.expect("the stream stalled") {
            text += str::from_utf8(&bytes.unwrap()).unwrap();
            max_gap_seconds =
                max_gap_seconds.max(std::mem::replace(&mut last_chunk_time, Instant::now()).elapsed().as_secs());
        }
        (text, max_gap_seconds)
    }
}

const CLAUDE_CODE_USER_AGENT: &str = "claude-cli/2.1.0";

#[tokio::test(start_paused = true)]
async fn idle_upstream_triggers_keepalives() {
    let pause = Duration::from_secs(100);
    let fixture = GatewayFixture::start_with_stub(
        stub::Config::default().turn(Turn::new().pause(pause).text("A").pause(pause).text("B")),
    )
    .await;
    let (text, max_gap_seconds) = fixture.read_stream("curl").await;
    assert!(text.contains(r#""text":"B""#) && text.contains("message_stop"), "{text}");
    assert_eq!(max_gap_seconds, 15);
}

async fn start_rate_limited_gateway(seconds: u64) -> GatewayFixture {
    let plan = Plan { rate_limit: Some(1), rate_window: Duration::from_secs(seconds), ..Plan::default() };
    let fixture = GatewayFixture::start_with_stub(stub::Config::default().plan(plan)).await;
    fixture.read_stream("curl").await;
    fixture
}

#[tokio::test(start_paused = true)]
async fn queued_turn_sends_keepalives_without_upstream_calls() {
    let fixture = start_rate_limited_gateway(800).await;
    let start_time = Instant::now();
    let (text, max_gap_seconds) = fixture.read_stream("opencode/1").await;
    assert!(text.contains("message_stop") && start_time.elapsed().as_secs() >= 790, "{text}");
    assert_eq!((max_gap_seconds, fixture.stub.chats().len()), (15, 3));
}

#[tokio::test(start_paused = true)]
async fn cooldown_beyond_claude_code_timeout_returns_retryable_429() {
    let fixture = start_rate_limited_gateway(800).await;
    let response = fixture.send_request(CLAUDE_CODE_USER_AGENT).await;
    assert_eq!((response.status().as_u16(), response.headers()["retry-after"].to_str().unwrap()), (429, "60"));
}

#[tokio::test(start_paused = true)]
async fn unidentified_client_is_queued_for_less_than_five_minutes() {
    let (text, _) = start_rate_limited_gateway(200).await.read_stream("node").await;
    assert!(text.contains("message_stop"), "{text}");
    assert_eq!(start_rate_limited_gateway(300).await.send_request("node").await.status(), 429);
}
