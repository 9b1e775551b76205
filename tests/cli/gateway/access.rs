//! Authentication, token limits and connection limits.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;
use stub::{Fault, Turn, TurnCondition};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::client::{ApiKind, ParsedResponse, WebSocketClient};
use super::fixture::{GatewayFixture, GatewayProcess, fetch_json, fetch_status, run_command};
use super::timeout::connect_tcp;
use crate::support::{GATEWAY, TempHome};

#[tokio::test]
async fn api_key_protects_all_endpoints_except_health() {
    let fixture = GatewayFixture::new("auth: {api_key: sesame}").await;
    let gateway = &fixture.gateway;
    assert_eq!(fetch_status(gateway.build_chat_request().bearer_auth("sesame")).await, 200);
    assert_eq!(fetch_status(gateway.build_chat_request().header("x-api-key", "sesame")).await, 200);
    assert_eq!(
        fetch_status(gateway.build_chat_request().bearer_auth("other").header("x-devin-2api-key", "sesame")).await,
        200
    );
    for invalid_key in ["", "sesam", "sesame2"] {
        assert_eq!(fetch_status(gateway.build_chat_request().bearer_auth(invalid_key)).await, 401);
    }
    for path in ["/v1/models", "/v1/models/swe-2", "/v1/quota", "/v1/responses", "/via/devin/v1/models", "/metrics"] {
        assert_eq!(fetch_status(gateway.build_get(path)).await, 401, "{path}");
    }
    assert_eq!(fetch_status(gateway.build_post("/v1/messages/count_tokens").body("{}")).await, 401);
    assert_eq!(fetch_status(gateway.build_get("/admin/status").bearer_auth("sesame")).await, 401);
    assert_eq!(fetch_status(gateway.build_get("/healthz")).await, 200);
    assert_eq!(fixture.stub.chats().len(), 3);
}

#[tokio::test]
async fn metrics_reject_named_token() {
    let fixture = GatewayFixture::new("auth: {api_key: sesame}").await;
    let key = fixture.create_token(&["ci"]).await;
    assert_eq!(fetch_status(fixture.gateway.build_get("/metrics").bearer_auth(key)).await, 403);
    assert_eq!(fetch_status(fixture.gateway.build_get("/metrics").bearer_auth("sesame")).await, 200);
}

#[tokio::test]
async fn two_gateways_sum_usage_of_one_token() {
    let mut fixture = GatewayFixture::new("").await;
    let key = fixture.create_token(&["ci"]).await;
    let mut second_gateway = GatewayProcess::spawn_process(&mut fixture.home.build_command(GATEWAY));
    for gateway in [&fixture.gateway, &second_gateway].repeat(20) {
        assert_eq!(fetch_status(gateway.build_chat_request().bearer_auth(&key)).await, 200);
    }
    second_gateway.stop_process().await;
    let token_count: u64 = fixture.stop_and_read_rows().await.iter().map(|row| row.usage.count_total_tokens()).sum();
    let (_, report) = fixture.run_subcommand(&["token", "list", "--json"]).await;
    assert!(token_count > 0 && report.contains(&format!("\"used_today\": {token_count},")), "{token_count}: {report}");
}

#[tokio::test]
async fn rejected_large_upload_receives_error_status() {
    let fixture = GatewayFixture::new("auth: {api_key: sesame}").await;
    let body = vec![b' '; 24 << 20];
    for (headers, expected) in [("x-api-key: wrong", "401"), ("x-api-key: sesame\r\ncontent-encoding: br", "415")] {
        let mut socket = connect_tcp(fixture.gateway.server.url.trim_start_matches("http://"));
        write!(socket, "POST /v1/messages HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
        socket.write_all(&body).unwrap();
        let mut status_line = [0; 12];
        socket.read_exact(&mut status_line).unwrap();
        assert_eq!(&status_line[9..], expected.as_bytes());
    }
}

#[test]
fn non_loopback_listener_requires_api_key() {
    let result = TempHome::new().run_binary(GATEWAY, &["--stub", "--listen", "0.0.0.0:0"]).code(2);
    assert!(String::from_utf8_lossy(&result.get_output().stderr).contains("set auth.api_key"));
}

#[tokio::test]
async fn config_in_working_directory_is_ignored() {
    let mut fixture = GatewayFixture::new("auth: {api_key: user-key}").await;
    for project_config in ["routes: [{models: '*', base_url: 'http://127.0.0.1:9'}]", "not: [a configuration"] {
        fixture.home.write_file("config.yaml", project_config);
        fixture.restart_gateway().await;
        assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 401);
        assert_eq!(
            ParsedResponse::from_request(fixture.gateway.build_chat_request().bearer_auth("user-key")).await.status,
            200
        );
    }
}

#[tokio::test]
async fn doctor_and_log_list_routes_and_environment_overrides() {
    let config = "routes: [{models: 'gpt-*', base_url: 'http://127.0.0.1:9/a'}]\nvia: {claude: 'http://127.0.0.1:9/b'}";
    let fixture = GatewayFixture::new(config).await;
    let mut command = fixture.home.build_command(GATEWAY);
    command.env("AUTH_API_KEY", "overriding-key");
    let log = GatewayProcess::spawn_process(&mut command).stop_process().await;
    let (_, report) = run_command(command.arg("doctor")).await;
    for output in [log, report] {
        for expected in ["gpt-* -> http://127.0.0.1:9/a", "under /via/claude -> http://127.0.0.1:9/b", "AUTH_API_KEY"] {
            assert!(output.contains(expected), "{output}");
        }
        assert!(!output.contains("overriding-key") && !output.contains("/via/codex"), "{output}");
    }
}

#[tokio::test]
async fn token_model_allowlist_applies_after_alias_resolution() {
    let mut fixture = GatewayFixture::new("  aliases: {swe-2-medium-ish: swe-2-max}").await;
    let key = fixture.create_token(&["ci", "--models", "swe-2-medium*"]).await;
    let request_model = |model: &str, effort: Option<&str>| {
        let body = json!({"model": model, "reasoning_effort": effort, "messages": [{"role": "user", "content": "Hi"}]});
        fetch_status(fixture.gateway.build_post(ApiKind::Chat.path()).bearer_auth(&key).body(body.to_string()))
    };
    assert_eq!(request_model("swe-2-medium", None).await, 200);
    assert_eq!(request_model("swe-2-max", None).await, 403);
    assert_eq!(request_model("swe-2-medium-ish", None).await, 403);
    assert_eq!(request_model("swe-2", Some("max")).await, 403);
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 401);
    let models = fetch_json(fixture.gateway.build_get("/v1/models").bearer_auth(&key)).await;
    assert_eq!(
        models["data"].as_array().unwrap().iter().map(|model| &model["id"]).collect::<Vec<_>>(),
        ["swe-2-medium"]
    );
    assert_eq!(fixture.stop_and_read_rows().await[0].token.as_deref(), Some("ci"));
}

#[tokio::test]
async fn token_enforces_concurrency_and_daily_limits() {
    let stalled_turn = Turn::new().when(TurnCondition::match_latest_messages("stall")).text("So").fault(Fault::Stall);
    let mut fixture = GatewayFixture::with_stub(stub::Config::default().turn(stalled_turn), "").await;
    let concurrency_limited_key = fixture.create_token(&["single", "--max-concurrency", "1"]).await;
    let budget_limited_key = fixture.create_token(&["thrifty", "--tokens-per-day", "5"]).await;

    let open_response = fixture
        .gateway
        .build_turn_request(ApiKind::Chat, "stall", true)
        .bearer_auth(&concurrency_limited_key)
        .send()
        .await
        .unwrap();
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&concurrency_limited_key)).await, 429);
    drop(open_response);
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&budget_limited_key)).await, 200);
    fixture.restart_gateway().await;
    let rate_limited_response =
        ParsedResponse::from_request(fixture.gateway.build_chat_request().bearer_auth(&budget_limited_key)).await;
    assert!(
        rate_limited_response.status == 429 && !rate_limited_response.get_header("retry-after").is_empty(),
        "{rate_limited_response:?}"
    );
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&concurrency_limited_key)).await, 200);
}

#[tokio::test]
async fn revoking_last_token_rejects_all_clients_until_anonymous_access_is_allowed() {
    let mut fixture = GatewayFixture::new("").await;
    let key = fixture.create_token(&["laptop"]).await;
    let mut upgrade_request = fixture.gateway.format_websocket_url("").into_client_request().unwrap();
    upgrade_request.headers_mut().insert("x-api-key", key.parse().unwrap());
    let mut socket = WebSocketClient::from_handshake(upgrade_request).await.unwrap();

    assert_eq!(fixture.run_subcommand(&["token", "allow-anonymous"]).await.0, 2);
    // Tokens of database 1 were stored without the marker.
    std::fs::remove_file(fixture.get_state_directory().join("key-required")).unwrap();
    assert_eq!(fixture.run_subcommand(&["token", "revoke", "laptop"]).await.0, 0);
    socket.create_response(ApiKind::Responses.build_body("Hello", true)).await;
    assert_eq!(socket.read_response().await.0.status, 401);
    drop(socket);
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 401);
    fixture.restart_gateway().await;
    assert_eq!(fetch_status(fixture.gateway.build_chat_request()).await, 401);
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth("anything")).await, 401);

    assert_eq!(fixture.run_subcommand(&["token", "allow-anonymous"]).await.0, 0);
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth(&key)).await, 401);
    assert_eq!(fetch_status(fixture.gateway.build_chat_request().bearer_auth("anything")).await, 200);
}

/// Starts a gateway and opens `connection_count` TCP connections to it.
async fn open_connections(connection_count: usize) -> (GatewayFixture, Vec<TcpStream>) {
    let mut fixture = GatewayFixture::new("").await;
    fixture.gateway.close_connections();
    let address = fixture.gateway.server.url.replace("http://", "");
    (fixture, (0..connection_count).map(|_| connect_tcp(&address)).collect())
}

#[tokio::test]
async fn websocket_above_limit_is_rejected() {
    const UPGRADE_REQUEST: &str = "GET /v1/responses HTTP/1.1\r\nconnection: upgrade\r\nupgrade: websocket\r\n\
                           sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    let (fixture, mut sockets) = open_connections(2048).await;
    sockets.iter_mut().for_each(|socket| socket.write_all(UPGRADE_REQUEST.as_bytes()).unwrap());
    for socket in &mut sockets {
        let mut status_line = [0; 12];
        socket.read_exact(&mut status_line).unwrap();
        assert_eq!(&status_line, b"HTTP/1.1 101");
    }
    assert!(
        WebSocketClient::from_handshake(fixture.gateway.format_websocket_url(""))
            .await
            .unwrap_err()
            .to_string()
            .contains("429")
    );
}

#[tokio::test]
async fn connection_above_limit_waits_for_capacity() {
    let (fixture, idle_connections) = open_connections(4096).await;
    let mut health_request = std::pin::pin!(fetch_status(fixture.gateway.build_get("/healthz")));
    assert!(tokio::time::timeout(Duration::from_millis(500), &mut health_request).await.is_err());
    drop(idle_connections);
    assert_eq!(health_request.await, 200);
}
