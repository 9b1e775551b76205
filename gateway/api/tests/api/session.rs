//! The Responses WebSocket.

use std::time::Duration;

use api::ApiKind::Responses;
use api::{Encoder, SessionRequest, WebSocketSession};
use llm::{Event, Failure, FailureKind, Request, StopReason};
use serde_json::{Value, json};

use crate::accumulate;
use crate::support::*;

/// Handles one request as the server does, and returns the decoded request and the response messages.
fn serve_request(
    session: &mut WebSocketSession,
    id: &str,
    mut fields: Value,
    outcome: Result<&str, FailureKind>,
) -> Result<(Request, Vec<Value>), Failure> {
    fields["type"] = "response.create".into();
    let (decoded_request, answer_events) = match session.decode_message(&build_body(Responses, fields))? {
        SessionRequest::Turn(decoded_request) => (
            decoded_request,
            outcome.map(|answer_text| vec![build_text_event(answer_text), build_finish_event(StopReason::EndTurn)]),
        ),
        SessionRequest::Prewarm(decoded_request) => (decoded_request, Ok(vec![Event::Finish(Default::default())])),
    };
    let (mut encoder, mut buffer) = (Encoder::new(decoded_request.response_options, id, "m", 0), Vec::new());
    match answer_events {
        Ok(events) => buffer = write_events(&mut encoder, &events),
        Err(kind) => encoder.write_failure(&build_failure(kind), &mut buffer),
    }
    session.finish_turn(encoder);
    Ok((decoded_request.request, buffer.trim_ascii_end().split(|&byte| byte == b'\n').map(parse_json).collect()))
}

fn build_continuation(id: &str, input: &str) -> Value {
    json!({ "previous_response_id": format!("resp_{id}"), "input": input })
}

#[test]
fn f23_context_contains_each_previous_item_once() {
    let mut session = WebSocketSession::new(&build_headers(&[("thread-id", "t")]));
    let tools = json!({ "type": "additional_tools", "tools": [{ "type": "function", "name": "read" }] });
    let prewarm_fields =
        json!({ "generate": false, "input": [tools, { "role": "developer", "content": "Be brief." }] });
    let (_, events) = serve_request(&mut session, "0", prewarm_fields, Ok("never")).unwrap();
    assert_eq!(accumulate::rebuild_response(&events)["output"], json!([]));

    serve_request(&mut session, "1", build_continuation("0", "a"), Ok("b")).unwrap();
    let (request, events) = serve_request(&mut session, "2", build_continuation("1", "c"), Ok("d")).unwrap();
    assert_eq!(
        (&*request.system, request.messages),
        ("Be brief.", vec![build_user_message("a"), build_assistant_message("b"), build_user_message("c")])
    );
    assert_eq!((request.tools.len(), request.conversation_id.as_deref()), (1, Some("t")));
    assert_eq!(accumulate::rebuild_response(&events)["previous_response_id"], "resp_1");

    serve_request(&mut session, "3", json!({ "input": "e" }), Ok("f")).unwrap();
    assert_eq!(
        serve_request(&mut session, "4", build_continuation("3", "g"), Ok("h")).unwrap().0.messages,
        [build_user_message("e"), build_assistant_message("f"), build_user_message("g")]
    );
}

#[test]
fn f23_unknown_previous_response_id_is_rejected() {
    let mut session = WebSocketSession::new(&build_headers(&[]));
    let unknown_response_error = serve_request(&mut session, "1", build_continuation("0", "a"), Ok("b")).unwrap_err();
    let message = parse_json(session.format_error(b"{}", &unknown_response_error, "1").as_bytes());
    assert_eq!([&message["type"], &message["error"]["code"]], ["error", "previous_response_not_found"]);
    assert_eq!(message["status"], 400);
    assert_eq!(
        decode_fields(Responses, build_continuation("0", "a")).unwrap_err().kind,
        FailureKind::UnknownPreviousResponse
    );
}

#[test]
fn failed_turn_leaves_session_unchanged() {
    let mut session = WebSocketSession::new(&build_headers(&[]));
    serve_request(&mut session, "1", json!({ "input": "a" }), Ok("b")).unwrap();
    let rate_limit = FailureKind::RateLimited { retry_after: Duration::from_secs(7) };
    let (first_request, events) =
        serve_request(&mut session, "2", build_continuation("1", "c"), Err(rate_limit)).unwrap();
    assert_eq!((list_types(&events), &events[0]["headers"]), (vec!["error"], &json!({ "retry-after": "7" })));
    assert!(serve_request(&mut session, "3", build_continuation("2", "c"), Ok("d")).is_err());

    let (retried_request, events) =
        serve_request(&mut session, "4", build_continuation("1", "c"), Err(FailureKind::ContentPolicy)).unwrap();
    assert_eq!(retried_request, first_request);
    assert_eq!(events.last().unwrap()["response"]["error"]["code"], "invalid_prompt");
}

#[test]
fn oversized_conversation_is_evicted() {
    let mut session = WebSocketSession::new(&build_headers(&[]));
    // Each of these characters takes six bytes as JSON.
    let large_input = "\u{1}".repeat(3 << 20);
    serve_request(&mut session, "1", json!({ "input": large_input }), Ok("a")).unwrap();
    serve_request(&mut session, "2", build_continuation("1", &large_input), Ok("b")).unwrap();
    assert_eq!(
        serve_request(&mut session, "3", build_continuation("2", "c"), Ok("d")).unwrap_err().kind,
        FailureKind::UnknownPreviousResponse
    );
}

#[test]
fn session_echoes_stream_id_and_rejects_unknown_events() {
    let mut session = WebSocketSession::new(&build_headers(&[]));
    let (_, events) = serve_request(&mut session, "1", json!({ "stream_id": "main" }), Ok("a")).unwrap();
    assert_eq!(accumulate::rebuild_response(&events)["status"], "completed");
    let stream_ids: Vec<_> = events.iter().map(|event| &event["stream_id"]).collect();
    assert_eq!(stream_ids, ["main"; 9]);
    assert!(session.decode_message(br#"{"type":"response.steer"}"#).unwrap_err().message.contains("response.steer"));
}
