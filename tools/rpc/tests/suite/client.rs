use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use recording::{CallEnd, CallOutcome};
use rpc::envelope::{END, GZIP, encode_prefix};
use rpc::{Call, Code, Codec, Error, MAX_RESPONSE_BYTES, Status, TransportError, gzip};

use crate::build_envelope;
use crate::server::{LAST_CHUNK, MemorySink, STREAM_HEAD, TestServer, build_client, build_http_response, encode_chunk};
use crate::timeout::{await_with_timeout, join_with_timeout};

type StreamItems = Vec<Result<Bytes, Error>>;

/// Streams from a server that sends `response` and closes. Returns the items and the recorded end of the call.
async fn stream_from_response(response: &[u8]) -> (StreamItems, CallEnd) {
    let (server, memory_sink) = (TestServer::start().await, MemorySink::default());
    let frames =
        build_client().call_streaming(Call { recorder: Some(memory_sink.create_recorder()), ..server.build_call() });
    let (items, ()) =
        join_with_timeout(frames.collect::<StreamItems>(), async { drop(server.answer_request(response).await) }).await;
    let recorded_call = memory_sink.read_recording().calls.remove(0);
    assert!(recorded_call.frames.iter().map(|frame| &frame.value).eq(items.iter().flatten()));
    (items, recorded_call.end.unwrap().value)
}

async fn stream_from_body(body: &[u8]) -> (StreamItems, CallEnd) {
    stream_from_response(&build_http_response(200, "Application/Connect+Proto; charset=x", body)).await
}

async fn call_unary_with_response(response: &[u8]) -> Result<Bytes, Error> {
    let (server, client) = (TestServer::start().await, build_client());
    join_with_timeout(client.call_unary(server.build_call()), server.answer_request(response)).await.0
}

#[tokio::test]
async fn client_sends_segments_as_one_envelope_with_user_agent() {
    let server = TestServer::start().await;
    let call = Call { message: vec!["ab".into(), Bytes::new(), "c".into()], ..server.build_call() };
    let receive_request = async { server.accept_connection().await.read_request().await };
    let (_, (head, body)) = join_with_timeout(build_client().call_streaming(call).count(), receive_request).await;
    assert_eq!(body, b"\0\0\0\0\x03abc");
    assert!(head.starts_with("post /demo.echo/say http/1.1\r\n"), "{head}");
    for line in ["content-type: application/connect+proto", "connect-protocol-version: 1", "user-agent: devin-2api"] {
        assert!(head.contains(line), "{head}");
    }
    assert!(!head.contains("encoding"), "{head}");
}

#[tokio::test]
async fn stream_yields_end_envelope_error_after_frames() {
    let json = r#"{"error":{"code":"unavailable","message":"later"}}"#;
    let (items, end) = stream_from_body(
        &[build_envelope(0, "a"), build_envelope(END | GZIP, gzip::compress_bytes(json.as_bytes()))].concat(),
    )
    .await;
    let error = Error::Server(Status::new(Code::Unavailable, "later"));
    assert_eq!(items, [Ok("a".into()), Err(error.clone())]);
    assert_eq!(end, CallEnd { outcome: CallOutcome::Failed(error), bytes: json.into() });
}

#[tokio::test]
async fn stream_classifies_framing_errors_and_records_unparsed_bytes() {
    let frame = build_envelope(0, "a");
    let prepend_frame = |suffix: &[u8]| [&frame, suffix].concat();
    let cases: [(Vec<u8>, TransportError, &[u8]); 7] = [
        (Vec::new(), TransportError::Empty, b""),
        (frame.clone(), TransportError::MissingEnd, b""),
        (
            prepend_frame(b"\0\0\0\0\x09key"),
            TransportError::Truncated { expected: 14, received: 8 },
            b"\0\0\0\0\x09\0\0\0",
        ),
        (prepend_frame(&build_envelope(0x80, "x")), TransportError::InvalidFlags(0x80), b"\x80\0\0\0\x01\0"),
        (
            prepend_frame(&encode_prefix(0, usize::MAX)),
            TransportError::TooLarge { limit: MAX_RESPONSE_BYTES },
            b"\0\xff\xff\xff\xff",
        ),
        (prepend_frame(&build_envelope(GZIP, "x")), TransportError::InvalidGzip, b"\x01\0\0\0\x01\0"),
        (prepend_frame(&build_envelope(END, "ok")), TransportError::InvalidEnd, b"\x02\0\0\0\0"),
    ];
    for (body, transport_error, unparsed_bytes) in cases {
        let (items, end) = stream_from_body(&body).await;
        assert_eq!(items.last(), Some(&Err(transport_error.clone().into())));
        assert_eq!(
            end,
            CallEnd {
                outcome: CallOutcome::Failed(transport_error.clone().into()),
                bytes: Bytes::from_static(unparsed_bytes)
            }
        );
        if unparsed_bytes.len() > 4 {
            let (replayed_items, _) = stream_from_body(&prepend_frame(unparsed_bytes)).await;
            assert_eq!(replayed_items, items, "the leftover gives the same fault");
        }
    }
}

#[tokio::test]
async fn early_close_returns_reset_error() {
    for response in [Vec::new(), [STREAM_HEAD, &encode_chunk(&build_envelope(0, "a"))].concat()] {
        let (items, _) = stream_from_response(&response).await;
        assert!(matches!(items.last(), Some(Err(Error::Transport(TransportError::Reset(_))))), "{items:?}");
        assert_eq!(items.len(), if response.is_empty() { 1 } else { 2 });
    }
}

#[tokio::test]
async fn closed_port_returns_unreachable_error() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let base_url = format!("http://{}", socket.local_addr().unwrap()).parse().unwrap();
    let error = await_with_timeout(build_client().call_unary(Call::new(base_url, "/a.B/C", ""))).await.unwrap_err();
    assert!(
        matches!(&error, Error::Transport(TransportError::Unreachable(reason)) if reason.contains("refused")),
        "{error}"
    );
}

#[tokio::test]
async fn unexpected_http_response_error_omits_body() {
    let http_responses = [(502, "text/html"), (200, "text/html"), (404, "text/plain"), (500, "application/json")];
    for (status, content_type) in http_responses {
        let response = build_http_response(status, content_type, r#"{"message":"<b>internal</b>"}"#);
        assert_eq!(call_unary_with_response(&response).await, Err(Error::UnexpectedHttpResponse { status }));
        let (items, end) = stream_from_response(&response).await;
        assert_eq!((items, end.bytes), (vec![Err(Error::UnexpectedHttpResponse { status })], Bytes::new()));
    }
}

#[tokio::test]
async fn client_ignores_redirects() {
    let response = b"HTTP/1.1 307 X\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n";
    assert_eq!(call_unary_with_response(response).await, Err(Error::UnexpectedHttpResponse { status: 307 }));
}

#[tokio::test]
async fn client_inflates_gzip_without_content_encoding() {
    assert_eq!(
        call_unary_with_response(&build_http_response(200, "application/proto", gzip::compress_bytes(b"\x08\x01")))
            .await
            .unwrap(),
        "\x08\x01"
    );
    let status = Status::new(Code::Unauthenticated, "invalid api key");
    let response = build_http_response(401, "application/json", gzip::compress_bytes(&status.to_json()));
    assert_eq!(call_unary_with_response(&response).await, Err(Error::Server(status.clone())));
    assert_eq!(stream_from_response(&response).await.0, [Err(Error::Server(status))]);
}

#[tokio::test]
async fn client_rejects_response_in_different_codec() {
    for (content_type, expected) in [
        ("application/json", Ok("{}".into())),
        ("application/proto", Err(Error::UnexpectedHttpResponse { status: 200 })),
    ] {
        let (server, client, response) =
            (TestServer::start().await, build_client(), build_http_response(200, content_type, "{}"));
        let call = Call { codec: Codec::Json, ..server.build_call() };
        assert_eq!(join_with_timeout(client.call_unary(call), server.answer_request(&response)).await.0, expected);
    }
}

#[tokio::test]
async fn client_rejects_oversized_unary_response() {
    let oversized_body = vec![0; MAX_RESPONSE_BYTES + 1];
    for body in [gzip::compress_bytes(&oversized_body), oversized_body] {
        let error = call_unary_with_response(&build_http_response(200, "application/proto", body)).await.unwrap_err();
        assert_eq!(error, TransportError::TooLarge { limit: MAX_RESPONSE_BYTES }.into());
    }
}

#[tokio::test]
async fn stream_ends_before_open_body_and_closes_connection_later() {
    let server = TestServer::start().await;
    let response = [STREAM_HEAD, &encode_chunk(&[build_envelope(0, "a"), build_envelope(END, "{}")].concat())].concat();
    let client = build_client();
    let (items, mut peer) = join_with_timeout(
        client.call_streaming(server.build_call()).collect::<StreamItems>(),
        server.answer_request(&response),
    )
    .await;
    assert_eq!(items, [Ok("a".into())]);
    tokio::time::pause();
    assert!(await_with_timeout(peer.is_disconnected()).await);
}

#[tokio::test]
async fn client_reuses_connection_when_body_ends_after_end_envelope() {
    let (server, client) = (TestServer::start().await, build_client());
    let response = [STREAM_HEAD, &encode_chunk(&build_envelope(END, "{}"))].concat();
    let (_, mut peer) =
        join_with_timeout(client.call_streaming(server.build_call()).count(), server.answer_request(&response)).await;
    // A paused clock advances only when every task is idle, so each sleep runs the client's pending work.
    tokio::time::pause();
    for _ in 0..3 {
        tokio::time::sleep(Duration::from_millis(10)).await;
        await_with_timeout(peer.send_bytes(LAST_CHUNK)).await;
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let serve_same_connection = async {
            peer.read_request().await;
            peer.send_bytes(&response).await;
        };
        tokio::time::resume();
        tokio::select! {
            (items, ()) = join_with_timeout(client.call_streaming(server.build_call()).count(), serve_same_connection) => assert_eq!(items, 0),
            _ = server.accept_connection() => panic!("the client opened another connection"),
        }
        tokio::time::pause();
    }
}

#[tokio::test]
async fn dropped_stream_disconnects_and_records_cancellation() {
    let (server, memory_sink, client) = (TestServer::start().await, MemorySink::default(), build_client());
    let mut call = Call { recorder: Some(memory_sink.create_recorder()), ..server.build_call() };
    call.headers.insert("authorization", "Basic hunter2".parse().unwrap());
    let mut frames = client.call_streaming(call);
    let response = [STREAM_HEAD, &encode_chunk(&build_envelope(0, "a"))].concat();
    let (_, mut peer) = join_with_timeout(frames.next(), server.answer_request(&response)).await;
    drop(frames);
    assert!(await_with_timeout(peer.is_disconnected()).await);

    let call = memory_sink.read_recording().calls.remove(0);
    assert_eq!(call.end.unwrap().value.outcome, CallOutcome::Cancelled);
    assert_eq!((&*call.request.message, call.request.headers), (&b"hello"[..], vec![]));
    assert_eq!(call.head.unwrap().value.headers, [("content-type".into(), "application/connect+proto".into())]);
}

#[tokio::test]
async fn code_is_inferred_from_http_status() {
    for (status, code) in [
        (400, Code::Internal),
        (401, Code::Unauthenticated),
        (403, Code::PermissionDenied),
        (404, Code::Unimplemented),
        (409, Code::Unknown),
        (429, Code::Unavailable),
        (504, Code::Unavailable),
    ] {
        let error = call_unary_with_response(&build_http_response(status, "text/plain", "no")).await.unwrap_err();
        assert_eq!(error.get_code(), Some(code));
    }
}

#[tokio::test]
async fn error_retains_details_and_recorded_outcome_omits_them() {
    let json = r#"{"code":"aborted","message":"m","details":[{"type":"a.B","value":"CAE","debug":{"n":1}},7]}"#;
    let unary_error = call_unary_with_response(&build_http_response(409, "application/json", json)).await.unwrap_err();
    assert_eq!(unary_error.to_string(), r#"aborted: m [a.B {"n":1}]"#);
    assert!(matches!(&unary_error, Error::Server(status) if status.details[0].value == "CAE"));

    let (items, end) = stream_from_body(&build_envelope(END, format!(r#"{{"error":{json}}}"#))).await;
    assert_eq!(items, [Err(unary_error)]);
    assert_eq!(end.outcome, CallOutcome::Failed(Error::Server(Status::new(Code::Aborted, "m"))));
}

#[tokio::test]
async fn compressed_request_has_encoding_header_and_envelope_flag() {
    let server = TestServer::start().await;
    let call = Call { message: vec!["ab".into(), "c".into()], ..server.build_call() }.compress_message();
    let receive_request = || async { server.accept_connection().await.read_request().await };
    let mut frames = build_client().call_streaming(call.clone());
    let (_, (head, body)) = join_with_timeout(frames.next(), receive_request()).await;
    assert!(head.contains("\r\nconnect-content-encoding: gzip\r\n"), "{head}");
    assert_eq!(body[..5], encode_prefix(GZIP, body.len() - 5));
    assert_eq!(gzip::inflate_bytes(&body[5..], 3).unwrap(), b"abc");

    let (_, (head, body)) = join_with_timeout(build_client().call_unary(call), receive_request()).await;
    assert!(head.contains("\r\ncontent-encoding: gzip\r\n"), "{head}");
    assert_eq!(gzip::inflate_bytes(&body, 3).unwrap(), b"abc");
}
