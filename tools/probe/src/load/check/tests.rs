use super::*;

const CHAT_EVENTS: &[&str] = &[
    r#"{"choices":[{"delta":{"role":"assistant","content":"h\u00e9"},"finish_reason":null}]}"#,
    r#"{"choices":[{"delta":{"content":"llö"}}]}"#,
    r#"{"choices":[{"delta":{"content":null},"finish_reason":"stop"}]}"#,
    "[DONE]",
];
const MESSAGES_EVENTS: &[&str] = &[
    r#"{"type":"message_start","message":{}}"#,
    r#"{"type":"content_block_start","content_block":{"type":"text","text":""}}"#,
    r#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"h\u00e9"}}"#,
    r#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"llö"}}"#,
    r#"{"type":"content_block_stop"}"#,
    r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"}}"#,
    r#"{"type":"message_stop"}"#,
];
const RESPONSES_EVENTS: &[&str] = &[
    r#"{"type":"response.created","sequence_number":0,"response":{"status":"in_progress","output":[]}}"#,
    r#"{"type":"response.output_text.delta","sequence_number":1,"delta":"h\u00e9"}"#,
    r#"{"type":"response.output_text.delta","sequence_number":2,"delta":"llö"}"#,
    r#"{"type":"response.completed","sequence_number":3,"response":{"status":"completed","error":null,"output":[{"type":"message","content":[{"type":"output_text","text":"héllö"}]}]}}"#,
];
const STREAMS: [(ApiKind, &[&str]); 3] =
    [(ApiKind::Chat, CHAT_EVENTS), (ApiKind::Messages, MESSAGES_EVENTS), (ApiKind::Responses, RESPONSES_EVENTS)];

fn check_body(api_kind: ApiKind, is_streaming: bool, body: &str, chunk_size: usize) -> Result<Answer> {
    let mut checker = ResponseChecker::new(api_kind, is_streaming);
    body.as_bytes().chunks(chunk_size).try_for_each(|chunk| checker.push_chunk(Bytes::copy_from_slice(chunk)))?;
    checker.finish_response()
}

fn encode_sse(events: &[&str]) -> String {
    events.iter().map(|event| format!(": keepalive\r\nevent: x\ndata: {event}\n\n")).collect()
}

#[test]
fn checker_accepts_any_chunk_size() {
    for (api_kind, events) in STREAMS {
        for chunk_size in [1, 7, 10_000] {
            let answer = check_body(api_kind, true, &encode_sse(events), chunk_size).unwrap();
            assert_eq!((answer.text.as_str(), answer.delta_count), ("héllö", 2));
        }
    }
}

#[test]
fn checker_detects_dropped_or_duplicated_event() {
    for (api_kind, events) in STREAMS {
        for index in 0..events.len() {
            let with_event_dropped = [&events[..index], &events[index + 1..]].concat();
            let with_event_duplicated = [&events[..=index], &events[index..]].concat();
            for events in [with_event_dropped, with_event_duplicated] {
                let answer = check_body(api_kind, true, &encode_sse(&events), 100);
                assert!(!answer.is_ok_and(|answer| answer.text == "héllö"), "{events:?}");
            }
        }
    }
}

#[test]
fn checker_rejects_error_event_and_malformed_json() {
    let error = r#"{"type":"error","message":"overloaded","error":{"message":"overloaded"}}"#;
    for (api_kind, events) in STREAMS {
        let format_error =
            |event| format!("{:#}", check_body(api_kind, true, &encode_sse(&[events[0], event]), 9).unwrap_err());
        assert!(format_error(error).contains("overloaded"));
        assert!(format_error(r#"{"type":"#).contains("malformed JSON"));
    }
}

#[test]
fn non_streaming_response_requires_stop_reason() {
    for (api_kind, body) in [
        (ApiKind::Chat, r#"{"choices":[{"message":{"content":"hi"},"finish_reason":"completed"}]}"#),
        (ApiKind::Messages, r#"{"content":[{"type":"text","text":"hi"}],"stop_reason":"completed"}"#),
        (
            ApiKind::Responses,
            r#"{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]}]}"#,
        ),
    ] {
        assert_eq!(check_body(api_kind, false, body, 5).unwrap().text, "hi");
        assert!(check_body(api_kind, false, &body.replace("\"completed\"", "null"), 5).is_err());
    }
}
