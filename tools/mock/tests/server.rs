//! Serves a schema that the test compiles, through the public API and a Connect client.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mock::{BodyAction, IncomingCall, MethodIndex, Replay, ReplayConfig, ResponsePlan, Server, ServerConfig, Service};
use prost_reflect::DescriptorPool;
use recording::{NoOpScrubber, Recorder};
use rpc::{Call, Client, ClientOptions, Code, Codec, Status};
use tempfile::TempDir;

const METHOD_PATH: &str = "/shop.Shop/Echo";
const TIMEOUT: Duration = Duration::from_secs(60);

/// Echoes the request, or answers from the replay if there is one.
struct EchoService(Option<Replay>);

impl Service for EchoService {
    type Violation = String;

    fn answer_call(&self, call: &IncomingCall<'_>) -> (ResponsePlan, Option<String>) {
        let message = match &call.message {
            Err(mock::RequestBodyError::Malformed(status)) => return (ResponsePlan::from_error(status, false), None),
            message => message.clone().unwrap(),
        };
        let Some(replay) = &self.0 else { return (ResponsePlan::new([BodyAction::Message(message)]), None) };
        match replay.replay_call(call.path, call.method, &message) {
            Ok(plan) => (plan, None),
            Err(miss) => {
                (ResponsePlan::from_error(&Status::new(Code::NotFound, ""), call.is_streaming), Some(miss.to_string()))
            }
        }
    }
}

fn compile_methods(directory: &TempDir) -> MethodIndex {
    let source = "syntax = 'proto3'; package shop; service Shop { rpc Echo(Item) returns (Item); }
        message Item { string name = 1; int32 nonce = 2; }";
    std::fs::write(directory.path().join("shop.proto"), source).unwrap();
    let descriptors = protox::compile(["shop.proto"], [directory]).unwrap();
    mock::index_methods([&DescriptorPool::from_file_descriptor_set(descriptors).unwrap()])
}

fn start_server(methods: MethodIndex, replay: Option<Replay>) -> Server<EchoService> {
    let listen_address = "127.0.0.1:0".parse().unwrap();
    let config = ServerConfig { listen_address, methods, max_request_bytes: 1024, journal_capacity: 1 };
    Server::start_listening(config, EchoService(replay)).unwrap()
}

async fn send_json(
    server: &Server<EchoService>,
    json: &'static str,
    recorder: Option<Recorder>,
) -> Result<Bytes, rpc::Error> {
    let base_url = format!("http://{}", server.address()).parse().unwrap();
    let call = Call { codec: Codec::Json, recorder, ..Call::new(base_url, METHOD_PATH, json) };
    let client = Client::new(ClientOptions::default()).unwrap();
    tokio::time::timeout(TIMEOUT, client.call_unary(call)).await.unwrap()
}

#[tokio::test]
async fn replay_ignores_configured_fields_and_journal_stores_violation() {
    let directory = TempDir::new().unwrap();
    let methods = compile_methods(&directory);
    let recorder = Recorder::create_file(&directory.path().join("echo.rec"), Arc::new(NoOpScrubber)).unwrap();
    let item = r#"{"name":"tea","nonce":1}"#;
    assert_eq!(send_json(&start_server(methods.clone(), None), item, Some(recorder)).await.unwrap(), item);

    let config = ReplayConfig {
        ignores_content: false,
        is_paced: false,
        scrubber: Arc::new(NoOpScrubber),
        is_ignored_field: |field| field.name() == "nonce",
    };
    let replay = Replay::load_recordings(&[&directory], &methods, config).unwrap();
    let server = start_server(methods, Some(replay));
    assert_eq!(send_json(&server, r#"{"name":"tea","nonce":2}"#, None).await.unwrap(), item);
    send_json(&server, r#"{"name":"jam"}"#, None).await.unwrap_err();

    let snapshot = server.wait_until(TIMEOUT, |snapshot| snapshot.open == 0).await.unwrap();
    assert_eq!((snapshot.count_calls(METHOD_PATH), snapshot.requests.len()), (2, 1));
    assert!(snapshot.requests[0].violation.as_ref().unwrap().contains(r#"received: "jam""#));
}

#[tokio::test(start_paused = true)]
async fn wait_until_times_out_when_predicate_stays_false() {
    let server = start_server(MethodIndex::new(), None);
    let result = server.wait_until(Duration::from_millis(1), |snapshot| snapshot.request_count > 0).await;
    assert_eq!(result.unwrap_err().to_string(), "timed out after 1ms");
}

#[tokio::test]
async fn server_validates_protocol_headers_and_http_method() {
    let server = start_server(compile_methods(&TempDir::new().unwrap()), None);
    for (name, value, expected_status) in [
        ("connect-protocol-version", "1", 200),
        ("connect-protocol-version", "9", 400),
        ("connect-timeout-ms", "9999999999", 200),
        ("connect-timeout-ms", "10000000000", 400),
        ("connect-timeout-ms", "+5", 400),
        ("connect-timeout-ms", "", 400),
    ] {
        let request = http::Request::post(METHOD_PATH).header("content-type", "application/proto").header(name, value);
        let response = server.handle_request(request.body(Bytes::new()).unwrap()).await.unwrap();
        assert_eq!(response.status(), expected_status, "{name}: {value}");
    }
    let response = server.handle_request(http::Request::put(METHOD_PATH).body(Bytes::new()).unwrap()).await.unwrap();
    assert_eq!((response.status().as_u16(), response.headers()["allow"].as_bytes()), (405, &b"POST"[..]));
}
