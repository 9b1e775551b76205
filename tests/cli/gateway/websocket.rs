//! Conversations on the Responses WebSocket.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::json;
use stub::{ANSWER, Fault, Turn};
use tokio_tungstenite::tungstenite::Message;

use super::client::{MODEL, ParsedResponse};
use super::fixture::GatewayFixture;
use super::timeout::await_with_timeout;

#[tokio::test]
async fn f23_prewarm_is_local_and_context_has_no_duplicates() {
    let mut fixture = GatewayFixture::new("").await;
    let mut socket = fixture.gateway.connect_websocket().await;
    socket
        .create_response(json!({"model": MODEL, "generate": false, "input": [{"role": "user", "content": "zero"}]}))
        .await;
    let (_, mut last_message) = socket.read_response().await;
    assert!(fixture.stub.chats().is_empty());
    for prompt in ["one", "two"] {
        socket
            .create_response(
                json!({"model": MODEL, "previous_response_id": last_message["response"]["id"], "input": prompt}),
            )
            .await;
        last_message = socket.read_response().await.1;
    }
    let history = fixture.stub.chats().pop().unwrap().chat_message_prompts;
    assert_eq!(history.iter().map(|message| &message.prompt).collect::<Vec<_>>(), ["zero", "one", ANSWER, "two"]);
    assert!(last_message["response"]["usage"]["input_tokens_details"]["cached_tokens"].as_u64() > Some(0));

    socket.create_response(json!({"model": MODEL, "previous_response_id": "resp_other", "input": "three"})).await;
    assert_eq!(socket.read_response().await.0.error.unwrap()["code"], "previous_response_not_found");
    assert_eq!(fixture.stop_and_read_rows().await.len(), 3);
}

#[tokio::test]
async fn invalid_message_returns_error_without_closing_socket() {
    let fixture = GatewayFixture::new("").await;
    let mut socket = fixture.gateway.connect_websocket().await;
    socket.send_text("{").await;
    socket.create_response(json!({"model": MODEL, "input": "first"})).await;
    socket.create_response(json!({"model": MODEL, "input": "second"})).await;
    assert_eq!(socket.read_response().await.0.status, 400);
    for _ in 0..2 {
        assert_eq!(socket.read_response().await.0.text, ANSWER);
    }
}

#[tokio::test]
async fn error_event_echoes_request_stream_id() {
    let mut fixture = GatewayFixture::new("").await;
    fixture.write_config(&format!("routes: [{{models: routed, base_url: '{}'}}]", fixture.stub.url()));
    fixture.restart_gateway().await;
    let mut socket = fixture.gateway.connect_websocket().await;
    for (model, stream_id) in [(MODEL, "first"), ("routed", "second")] {
        socket.create_response(json!({"model": model, "stream_id": stream_id, "input": "Hello"})).await;
        assert_eq!(socket.read_response().await.1["stream_id"], stream_id);
    }
}

#[tokio::test]
async fn close_frame_names_exceeded_limit() {
    let fixture = GatewayFixture::with_stub(stub::Config::default().turn(Turn::new().fault(Fault::Stall)), "").await;
    let (mut oversized_socket, mut pipelining_socket) =
        (fixture.gateway.connect_websocket().await, fixture.gateway.connect_websocket().await);
    let frame_header = [&[0x81, 0xff][..], &(33u64 << 20).to_be_bytes(), &[0; 4]].concat();
    oversized_socket.write_raw_bytes(&frame_header).await.unwrap();
    for _ in 0..6 {
        pipelining_socket.create_response(json!({"model": MODEL, "input": "Hello"})).await;
    }
    for (mut socket, close_code, limit_text) in
        [(oversized_socket, 1009, "32 MiB"), (pipelining_socket, 1008, "4 requests")]
    {
        let last_message = socket.read_message().await;
        let Message::Close(Some(frame)) = last_message else { panic!("{last_message:?}") };
        assert!(u16::from(frame.code) == close_code && frame.reason.contains(limit_text), "{frame}");
    }
}

#[tokio::test]
async fn idle_socket_does_not_delay_shutdown() {
    let mut fixture = GatewayFixture::new("").await;
    let mut socket = fixture.gateway.connect_websocket().await;
    fixture.gateway.stop_process().await;
    assert!(socket.read_message().await.is_close());
}

#[tokio::test]
async fn websocket_buffer_limit_does_not_block_http() {
    let fixture = GatewayFixture::new("").await;
    let mut sockets = Vec::new();
    // A 30 MiB frame with a zero mask, without its last byte.
    let incomplete_frame = [&[0x81, 0xff][..], &(30u64 << 20).to_be_bytes(), &vec![0; (30 << 20) + 3]].concat();
    for _ in 0..12 {
        let mut socket = fixture.gateway.connect_websocket().await;
        let _ = socket.write_raw_bytes(&incomplete_frame).await;
        sockets.push(socket);
    }
    let closed_count =
        sockets.iter_mut().map(|socket| socket.0.next()).collect::<FuturesUnordered<_>>().take(4).count();
    assert_eq!(await_with_timeout("four sockets to close", closed_count).await, 4);
    assert!(ParsedResponse::from_request(fixture.gateway.build_chat_request()).await.is_finished);
}
