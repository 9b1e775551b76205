//! Requests that a route relays to another provider.

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use store::Outcome;
use tokio::sync::mpsc;

use super::client::{ApiKind, ParsedResponse, WebSocketClient};
use super::fixture::{DEVIN_TOKEN, GatewayFixture, fetch_json, fetch_status};

const RESPONSE_BODY: &str = "event: odd\r\ndata: {\"kept\":   true}\r\n\r\n";
const REQUEST_BODY: &str =
    r#"{ "messages":[{"role":"user","content":"H\u0069"}],  "model":"claude-sonnet-4-6", "max_tokens":99 }"#;

/// Responds with `RESPONSE_BODY`. The query `cut`, `stall` or `refuse` injects that fault; `echo` returns the request's
/// `input` and then stalls; `reply` returns it as the complete body.
struct MockProvider {
    url: String,
    request_receiver: mpsc::UnboundedReceiver<(Parts, Bytes)>,
}

impl MockProvider {
    async fn start_server() -> Self {
        let (sender, request_receiver) = mpsc::unbounded_channel();
        let handle_request = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let response = stream::iter([std::io::Result::Ok(RESPONSE_BODY)]);
            let failing_stream = stream::once(async {
                tokio::task::yield_now().await;
                Err(std::io::ErrorKind::Other.into())
            });
            let read_input = || serde_json::from_slice::<Value>(&body).unwrap()["input"].as_str().unwrap().to_owned();
            let (status, response) = match head.uri.query() {
                Some("cut") => (200, Body::from_stream(response.chain(failing_stream))),
                Some("stall") => (200, Body::from_stream(response.chain(stream::pending()))),
                Some("refuse") => (429, Body::from(RESPONSE_BODY)),
                Some("echo") => {
                    (200, Body::from_stream(stream::iter([std::io::Result::Ok(read_input())]).chain(stream::pending())))
                }
                Some("reply") => (200, Body::from(read_input())),
                _ => (200, Body::from_stream(response)),
            };
            sender.send((head, body)).unwrap();
            Response::builder().status(status).header("retry-after", "700").body(response).unwrap()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/api/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle_request)).into_future());
        Self { url, request_receiver }
    }

    /// Starts a gateway that routes `claude-*` to this provider.
    async fn start_gateway(&self, extra_config: &str) -> GatewayFixture {
        GatewayFixture::new(&format!("routes:\n  - models: claude-*\n    base_url: {}\n{extra_config}", self.url)).await
    }

    fn take_request(&mut self) -> (Parts, Bytes) {
        self.request_receiver.try_recv().unwrap()
    }
}

#[tokio::test]
async fn relay_preserves_bytes_and_stores_row_without_recording() {
    let mut provider = MockProvider::start_server().await;
    let mut fixture = provider.start_gateway("debug: {enabled: true}").await;
    let request =
        fixture.gateway.build_post("/v1/messages?beta=true").header("x-api-key", "own").header("anthropic-beta", "a,b");
    assert_eq!(request.body(REQUEST_BODY).send().await.unwrap().text().await.unwrap(), RESPONSE_BODY);
    let (head, body) = provider.take_request();
    assert_eq!((head.uri.to_string().as_str(), &body[..]), ("/api/v1/messages?beta=true", REQUEST_BODY.as_bytes()));
    assert_eq!([&head.headers["x-api-key"], &head.headers["anthropic-beta"]], ["own", "a,b"]);

    let compressed_body = zstd::encode_all(REQUEST_BODY.as_bytes(), 1).unwrap();
    let request = fixture.gateway.build_post("/v1/responses/compact?refuse").header("content-encoding", "zstd");
    let error_response = request.body(compressed_body.clone()).send().await.unwrap();
    assert_eq!(
        (error_response.status().as_u16(), &error_response.headers()["retry-after"]),
        (429, &"700".parse().unwrap())
    );
    assert_eq!(error_response.text().await.unwrap(), RESPONSE_BODY);
    assert_eq!(provider.take_request().1, compressed_body);

    let rows = fixture.stop_and_read_rows().await;
    let summary: Vec<_> = rows.iter().map(|row| (row.outcome, row.status, row.route.as_deref())).collect();
    assert_eq!(summary, [(Outcome::Ok, 200, Some(&*provider.url)), (Outcome::Failed, 429, Some(&*provider.url))]);
    assert!(fixture.stub.chats().is_empty());
    assert!(recording::list_files(&[fixture.get_state_directory()]).unwrap_or_default().is_empty());
}

#[tokio::test]
async fn upstreams_receive_only_matching_credential() {
    let mut provider = MockProvider::start_server().await;
    let fixture = provider.start_gateway("auth: {api_key: sesame}").await;
    let build_relayed_request = || fixture.gateway.build_post("/v1/messages").body(REQUEST_BODY);
    assert_eq!(fetch_status(build_relayed_request().bearer_auth("provider-key")).await, 401);
    assert_eq!(
        fetch_status(build_relayed_request().bearer_auth("provider-key").header("x-devin-2api-key", "sesame")).await,
        200
    );
    let headers = provider.take_request().0.headers;
    assert_eq!(
        (&headers["authorization"], headers.get("x-devin-2api-key")),
        (&"Bearer provider-key".parse().unwrap(), None)
    );

    assert_eq!(fetch_status(build_relayed_request().bearer_auth("sesame").header("x-api-key", DEVIN_TOKEN)).await, 200);
    let headers = provider.take_request().0.headers;
    assert!(!headers.contains_key("authorization") && !headers.contains_key("x-api-key"), "{headers:?}");

    let devin_request =
        fixture.gateway.build_chat_request().bearer_auth("provider-key").header("x-devin-2api-key", "sesame");
    assert_eq!(fetch_status(devin_request.header("user-agent", "provider-agent")).await, 200);
    let upstream_request =
        format!("{:?}", fixture.stub.get_snapshot().requests.back().map(|chat| (&chat.headers, &chat.message)));
    assert!(!upstream_request.contains("provider-") && !upstream_request.contains("sesame"), "{upstream_request}");
}

#[tokio::test]
async fn sidecar_receives_no_credential() {
    let mut provider = MockProvider::start_server().await;
    let fixture = provider.start_gateway("    credential: none").await;
    fetch_status(
        fixture
            .gateway
            .build_post("/v1/messages")
            .bearer_auth("a")
            .header("x-api-key", "b")
            .header("cookie", "c")
            .body(REQUEST_BODY),
    )
    .await;
    let headers = provider.take_request().0.headers;
    assert!(["authorization", "x-api-key", "cookie"].iter().all(|name| !headers.contains_key(*name)), "{headers:?}");
}

#[tokio::test]
async fn relay_removes_gateway_thinking_from_history() {
    let mut provider = MockProvider::start_server().await;
    let fixture = provider.start_gateway("").await;
    let body = json!({"thinking": {"type": "adaptive"}, "messages": [{"role": "user", "content": "Hello"}]});
    let answer = fetch_json(fixture.gateway.build_post("/v1/messages").body(body.to_string())).await;
    assert_eq!(answer["content"][0]["type"], "thinking");
    let history = json!([{"role": "user", "content": "Hello"}, {"role": "assistant", "content": answer["content"]}]);
    fetch_status(
        fixture.gateway.build_post("/v1/messages").body(json!({"model": "claude-x", "messages": history}).to_string()),
    )
    .await;
    let relayed_body: Value = serde_json::from_slice(&provider.take_request().1).unwrap();
    assert_eq!(relayed_body["messages"][1]["content"], json!([answer["content"][1]]));
}

#[tokio::test]
async fn relay_streams_response_and_propagates_truncation() {
    let provider = MockProvider::start_server().await;
    let mut fixture = provider.start_gateway("").await;
    for (query, is_truncated) in [("cut", true), ("stall", false)] {
        let mut response =
            fixture.gateway.build_post(&format!("/v1/messages?{query}")).body(REQUEST_BODY).send().await.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), RESPONSE_BODY);
        assert!(!is_truncated || response.chunk().await.is_err());
    }
    let outcomes: Vec<_> = fixture.stop_and_read_rows().await.iter().map(|row| row.outcome).collect();
    assert_eq!(outcomes, [Outcome::Failed, Outcome::Cancelled]);
}

#[tokio::test]
async fn via_route_requires_matching_launcher_prefix() {
    let mut provider = MockProvider::start_server().await;
    let fixture = GatewayFixture::new(&format!("via: {{claude: '{0}', codex: '{0}'}}", provider.url)).await;
    for prefix in ["", "/via/codex", "/via/devin", "/via/claude"] {
        assert_eq!(
            fetch_status(fixture.gateway.build_post(&format!("{prefix}/v1/messages")).body(REQUEST_BODY)).await,
            200
        );
    }
    assert_eq!((fixture.stub.chats().len(), provider.take_request().0.uri.path()), (3, "/api/v1/messages"));
    assert!(
        WebSocketClient::from_handshake(fixture.gateway.format_websocket_url("/via/codex"))
            .await
            .unwrap_err()
            .to_string()
            .contains("426")
    );
}

#[tokio::test]
async fn terminal_event_determines_outcome_despite_disconnect() {
    let provider = MockProvider::start_server().await;
    let mut fixture = provider.start_gateway("").await;
    let cases = [
        (ApiKind::Messages, "event: message_stop\ndata: {}\n\n", Outcome::Ok),
        (ApiKind::Messages, "event: error\ndata: {}\n\n", Outcome::Failed),
        (ApiKind::Chat, "data: [DONE]\n\n", Outcome::Ok),
        (ApiKind::Responses, "event: response.completed\r\ndata: {}\r\n\r\n", Outcome::Ok),
        (ApiKind::Responses, "event: response.failed\ndata: {}\n\n", Outcome::Failed),
    ];
    for (api, event_text, _) in cases {
        let body = json!({"model": "claude-x", "input": event_text}).to_string();
        let mut response = fixture.gateway.build_post(&format!("{}?echo", api.path())).body(body).send().await.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), event_text);
    }
    let outcomes: Vec<_> = fixture.stop_and_read_rows().await.iter().map(|row| row.outcome).collect();
    assert_eq!(outcomes, cases.map(|(.., outcome)| outcome));
}

#[tokio::test]
async fn restricted_token_rejects_duplicate_model_keys() {
    let mut provider = MockProvider::start_server().await;
    let fixture = provider.start_gateway("").await;
    let key = fixture.create_token(&["ci", "--models", "claude-haiku"]).await;
    let send_body =
        |body: &'static str| fetch_status(fixture.gateway.build_post("/v1/messages").bearer_auth(&key).body(body));
    assert_eq!(send_body(r#"{"model": "claude-opus"}"#).await, 403);
    assert_eq!(send_body(r#"{"model": "claude-haiku", "model": "claude-opus"}"#).await, 400);
    assert_eq!(send_body(r#"{"model": "claude-haiku", "Model": "claude-opus"}"#).await, 400);
    assert_eq!(send_body(r#"{"model": "claude-haiku", "top_p": NaN, "model": "claude-opus"}"#).await, 400);
    assert!(provider.request_receiver.try_recv().is_err());
    assert_eq!(send_body(r#"{"model": "claude-haiku", "metadata": {"model": "other"}}"#).await, 200);
}

#[tokio::test]
async fn route_lookup_requires_api_key() {
    let provider = MockProvider::start_server().await;
    let fixture = provider.start_gateway("auth: {api_key: sesame}").await;
    let build_request = |path: &str| fixture.gateway.build_get(path).bearer_auth("sesame");
    let routed_path = "/v1/route?model=Claude-x";
    assert_eq!(fetch_json(build_request(routed_path)).await, json!({"base_url": provider.url}));
    for path in ["/v1/route?model=swe-2", "/via/devin/v1/route?model=claude-x"] {
        assert_eq!(fetch_json(build_request(path)).await, json!({"base_url": null}));
    }
    assert_eq!(fetch_status(fixture.gateway.build_get(routed_path)).await, 401);
    assert_eq!(fetch_status(build_request(routed_path).header("origin", "http://localhost")).await, 403);
    assert_eq!(fetch_status(build_request(routed_path).header("sec-fetch-site", "cross-site")).await, 403);
    let error_response = ParsedResponse::from_request(build_request("/v1/route")).await;
    assert!(error_response.status == 400 && error_response.get_error_message().contains("model"), "{error_response:?}");
}

#[tokio::test]
async fn relayed_usage_counts_against_token_budget() {
    let mut provider = MockProvider::start_server().await;
    let mut fixture = provider.start_gateway("").await;
    let cases = [
        (
            ApiKind::Messages,
            r#"{"usage":{"input_tokens":9000,"cache_read_input_tokens":900,"output_tokens":100}}"#.to_owned(),
        ),
        (
            ApiKind::Chat,
            "data: {\"usage\":{\"prompt_tokens\":9900,\"completion_tokens\":100}}\n\ndata: [DONE]\n\n".to_owned(),
        ),
        (ApiKind::Responses, r#"{"usage":{"input_tokens":9900,"output_tokens":100}}"#.to_owned()),
        (ApiKind::Chat, "a response without usage ".repeat(100)),
    ];
    for (index, (api, reply)) in cases.into_iter().enumerate() {
        let key = fixture.create_token(&[&index.to_string(), "--tokens-per-day", "100"]).await;
        let build_request = || {
            let request = fixture.gateway.build_post(&format!("{}?reply", api.path())).bearer_auth(&key);
            request.header("accept-encoding", "gzip").body(json!({"model": "claude-x", "input": reply}).to_string())
        };
        assert_eq!(build_request().send().await.unwrap().text().await.unwrap(), reply);
        assert_eq!(fetch_status(build_request()).await, 429, "{reply}");
        assert_eq!(provider.take_request().0.headers["accept-encoding"], "identity");
    }
    let mut rows = fixture.stop_and_read_rows().await;
    rows.retain(|row| row.outcome == Outcome::Ok);
    let summary: Vec<_> = rows.iter().map(|row| (row.usage.count_total_tokens(), row.notes.len())).collect();
    // The last is a quarter of the request's and the response's bytes, with a note.
    assert_eq!(summary, [(10_000, 0), (10_000, 0), (10_000, 0), (1257, 1)]);
}

#[tokio::test]
async fn drain_timeout_aborts_relayed_response_and_records_shutdown() {
    let provider = MockProvider::start_server().await;
    let mut fixture = provider.start_gateway("server: {drain_timeout: 0}").await;
    let open_response = fixture.gateway.build_post("/v1/messages?stall").body(REQUEST_BODY).send().await.unwrap();
    assert_eq!(fixture.stop_and_read_rows().await[0].stage.as_deref(), Some("shutdown"));
    assert!(open_response.text().await.is_err());
}
