//! Host, origin and CORS checks for requests from web pages.

use reqwest::Method;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::client::WebSocketClient;
use super::fixture::{DEVIN_TOKEN, GatewayFixture, fetch_json, fetch_status};

#[tokio::test]
async fn anonymous_gateway_requires_loopback_host() {
    let anonymous_fixture = GatewayFixture::new("").await;
    for (host, expected) in [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("127.0.0.1", 200),
        ("localhost.example", 403),
        ("127.0.0.1.example", 403),
    ] {
        assert_eq!(
            fetch_status(anonymous_fixture.gateway.build_chat_request().header("host", host)).await,
            expected,
            "{host}"
        );
    }
    assert_eq!(fetch_status(anonymous_fixture.gateway.build_get("/web").header("host", "rebound.example")).await, 403);
    let authenticated_fixture = GatewayFixture::new("auth: {api_key: sesame}").await;
    assert_eq!(
        fetch_status(
            authenticated_fixture.gateway.build_chat_request().header("host", "gateway.example").bearer_auth("sesame")
        )
        .await,
        200
    );
}

#[tokio::test]
async fn cross_origin_turn_and_admin_requests_are_rejected() {
    let fixture = GatewayFixture::new("server: {allowed_origins: [https://app.example]}").await;
    for origin in ["https://foreign.example", "null", "http://localhost:3000", "https://app.example"] {
        for request in [
            fixture.gateway.build_chat_request(),
            fixture.gateway.build_get("/metrics"),
            fixture.gateway.build_get("/admin/status"),
        ] {
            let response = request.header("origin", origin).send().await.unwrap();
            assert_eq!(response.status(), 403, "{origin}");
            assert!(!response.headers().contains_key("access-control-allow-origin"));
        }
        let mut upgrade_request = fixture.gateway.format_websocket_url("").into_client_request().unwrap();
        upgrade_request.headers_mut().insert("origin", origin.parse().unwrap());
        assert!(WebSocketClient::from_handshake(upgrade_request).await.unwrap_err().to_string().contains("403"));
    }
    let gateway_origin = &fixture.gateway.server.url;
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().header("origin", gateway_origin)).await, 403);
    assert_eq!(fetch_status(fixture.gateway.build_get("/admin/status").header("origin", gateway_origin)).await, 401);
    assert!(fixture.stub.chats().is_empty());
}

#[tokio::test]
async fn cross_site_quota_request_is_rejected() {
    let fixture = GatewayFixture::new("").await;
    for (fetch_site, expected) in [("cross-site", 403), ("same-site", 403), ("none", 200)] {
        assert_eq!(
            fetch_status(fixture.gateway.build_get("/v1/quota?fresh=1").header("sec-fetch-site", fetch_site)).await,
            expected
        );
    }
    assert_eq!(fetch_status(fixture.gateway.build_get("/").header("sec-fetch-site", "cross-site")).await, 200);
}

#[tokio::test]
async fn plugin_endpoints_allow_loopback_and_listed_origins() {
    let fixture = GatewayFixture::new("server: {allowed_origins: 'HTTPS://App.example:443/'}").await;
    let endpoints = [
        (Method::GET, "/healthz"),
        (Method::GET, "/v1/models"),
        (Method::GET, "/v1/quota"),
        (Method::POST, "/__clientlog"),
    ];
    for (method, path) in endpoints {
        for origin in ["http://127.0.0.1:3080", "http://localhost", "https://app.example"] {
            let response =
                fixture.gateway.build_request(method.clone(), path).header("origin", origin).send().await.unwrap();
            assert!(response.status().is_success(), "{path} from {origin}");
            assert_eq!(response.headers()["access-control-allow-origin"], origin);
        }
        for origin in ["https://app.example.org", "http://localhost.example", "null"] {
            assert_eq!(
                fetch_status(fixture.gateway.build_request(method.clone(), path).header("origin", origin)).await,
                403
            );
        }
    }
    let models = fixture.gateway.get_json("/v1/models").await;
    let family = models["data"].as_array().unwrap().iter().find(|model| model["id"] == "swe-2").unwrap();
    assert_eq!(family["reasoning_efforts"], serde_json::json!(["medium", "high", "max"]));
    assert_eq!(fetch_json(fixture.gateway.build_get("/v1/quota?fresh=1")).await["stale"], false);
}

#[tokio::test]
async fn client_log_is_bounded_escaped_and_redacted() {
    let fixture = GatewayFixture::new("auth: {api_key: sesame}").await;
    let post_log_line = |line: String| fetch_status(fixture.gateway.build_post("/__clientlog").body(line));
    assert_eq!(post_log_line(format!("[auth] {DEVIN_TOKEN}\n\x1b[2Jforged line")).await, 204);
    let text = std::fs::read_to_string(fixture.get_state_directory().join("client.log")).unwrap();
    assert_eq!(text, "[auth] [redacted]\\n\\u{1b}[2Jforged line\n");
    for _ in 0..100 {
        post_log_line("x".repeat(17 << 10)).await;
    }
    for name in ["client.log", "client.log.1"] {
        assert!(std::fs::metadata(fixture.get_state_directory().join(name)).unwrap().len() < 600 << 10);
    }
}
