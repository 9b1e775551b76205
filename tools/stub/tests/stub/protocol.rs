//! Malformed requests, and calls without a socket.

use std::time::Duration;

use devin_proto::api;
use http_body_util::BodyExt;
use prost::Message;
use rpc::{envelope, gzip};
use stub::{Config, DeltaOptions, Scenario, Stub};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

#[tokio::test]
async fn malformed_request_error_names_cause() {
    let stub = Stub::start().await.unwrap();
    let valid_body = build_envelope(0, &build_text_request("hi").encode_to_vec());
    let compressed_body =
        build_envelope(envelope::GZIP, &gzip::compress_bytes(&build_text_request("hi").encode_to_vec()));
    let oversized_body = build_envelope(envelope::GZIP, &gzip::compress_bytes(&vec![0; (32 << 20) + 1]));
    let (chat_path, encoding) = (api::GET_CHAT_MESSAGE, "connect-content-encoding");
    for (path, header, body, status, text) in [
        ("/ApiServerService/GetChatMessage", ("accept", "*/*"), valid_body.clone(), 404, "Not Found"),
        (chat_path, ("content-type", "application/proto"), valid_body.clone(), 415, "Unsupported"),
        (chat_path, (encoding, "br"), valid_body.clone(), 200, "unknown compression"),
        (chat_path, ("accept", "*/*"), Vec::new(), 200, "exactly one data envelope"),
        (chat_path, ("accept", "*/*"), valid_body.repeat(2), 200, "exactly one data envelope"),
        (chat_path, ("accept", "*/*"), valid_body[..9].to_vec(), 200, "inside an envelope"),
        (chat_path, ("accept", "*/*"), build_envelope(0, b"\xff"), 200, "unmarshal message"),
        (chat_path, ("accept", "*/*"), compressed_body.clone(), 200, "needs the header"),
        (chat_path, (encoding, "gzip"), compressed_body, 200, "upstreamstub!"),
        (chat_path, (encoding, "gzip"), oversized_body, 200, "resource_exhausted"),
        (api::ASSIGN_MODEL, ("content-type", "application/json"), br#"{"metadata":"a-token"}"#.to_vec(), 400, "line 1"),
    ] {
        let mut request = build_http_request(path, body);
        request.headers_mut().insert(header.0, header.1.parse().unwrap());
        let (head, body) = await_with_timeout(stub.call(request)).await.unwrap().into_parts();
        let body = String::from_utf8_lossy(&await_with_timeout(body.collect()).await.unwrap().to_bytes()).into_owned();
        assert!(head.status == status && body.contains(text) && !body.contains("a-token"), "{head:?} {body}");
    }
}

#[tokio::test(start_paused = true)]
async fn stream_scenario_sends_one_chunk_per_frame_at_interval() {
    let (interval, ttfb) = (Duration::from_millis(2), Duration::from_millis(50));
    let deltas = DeltaOptions { delta_count: 3, delta_bytes: 4, interval, ttfb };
    let stub = Config { deltas, ..Config::default() }.scenario(Scenario::Stream).start().await.unwrap();
    let chunks = collect_timed_chunks(&stub, &build_text_request("hi")).await;
    assert!(chunks.iter().all(|(_, chunk)| chunk[1..5] == (chunk.len() as u32 - 5).to_be_bytes()));
    assert_eq!(chunks.iter().map(|(millis, _)| *millis).collect::<Vec<_>>(), [50, 50, 50, 52, 54, 54, 54, 54, 54]);
}

#[tokio::test(start_paused = true)]
async fn trickle_scenario_sends_single_bytes() {
    let stub = Config::default().scenario(Scenario::Trickle).start().await.unwrap();
    let chunks = collect_timed_chunks(&stub, &build_text_request("hi")).await;
    assert!(chunks.len() > 1000 && chunks.iter().all(|(_, chunk)| chunk.len() == 1));
}

#[tokio::test(start_paused = true)]
async fn heartbeats_continue_until_in_memory_connection_closes() {
    let stub = Config::default().scenario(Scenario::Heartbeat).start().await.unwrap();
    let request =
        build_http_request(api::GET_CHAT_MESSAGE, build_envelope(0, &build_text_request("hi").encode_to_vec()));
    let mut head = format!("POST {} HTTP/1.1\r\ncontent-length: {}\r\n", request.uri(), request.body().len());
    head.extend(request.headers().iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())));
    let mut pipe = stub.connect();
    await_with_timeout(pipe.write_all(&[head.as_bytes(), b"\r\n", request.body()].concat())).await.unwrap();

    let mut response_bytes = Vec::new();
    tokio::time::timeout(Duration::from_millis(600_500), pipe.read_to_end(&mut response_bytes)).await.unwrap_err();
    assert_eq!(String::from_utf8_lossy(&response_bytes).matches("bot-").count(), 602);
    drop(pipe);
    assert_eq!(stub.wait_for(|snapshot| snapshot.open == 0).await.disconnect_count, 1);
}

#[tokio::test]
async fn journal_retains_latest_requests_up_to_capacity() {
    let stub = Config::default().journal_capacity(2).start().await.unwrap();
    for text in ["a", "b", "c"] {
        send_chat(&stub, &build_text_request(text)).await;
    }
    assert_eq!(stub.chats(), [build_text_request("b"), build_text_request("c")]);
    let snapshot = stub.wait_for(|snapshot| snapshot.open == 0).await;
    assert_eq!(
        (snapshot.request_count, snapshot.count_calls(api::GET_CHAT_MESSAGE), snapshot.disconnect_count),
        (3, 3, 0)
    );
    assert_eq!(snapshot.requests[0].headers["authorization"], format!("Basic {TOKEN}-{TOKEN}"));
}
