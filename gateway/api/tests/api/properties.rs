//! Properties of every event sequence that satisfies the invariants of `llm::Event`.

use api::ApiKind::{self, Chat, Messages, Responses};
use llm::{Answer, Block, Event, FailureKind, Message, Search, SearchHit, StopReason, ToolName};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::accumulate;
use crate::support::*;

/// Generates the events of one block. The caller assigns call and search ids.
fn generate_block_events(has_namespaces: bool) -> impl Strategy<Value = Vec<Event>> {
    let generate_delta = || {
        prop::collection::vec(
            prop::sample::select(&["a", "\"", ":\"\"", "\\", "\n", "\r", "\0", "é", "😀", "http://x"][..]),
            1..4,
        )
        .prop_map(|fragments| fragments.concat())
    };
    let function_strategy = (generate_delta(), any::<prop::sample::Index>()).prop_map(|(value, split_index)| {
        let json = json!({ "path": value }).to_string();
        let (start, end) = json.split_at(json.floor_char_boundary(1 + split_index.index(json.len() - 1)));
        vec![build_call_event(""), build_input_event(start), build_input_event(end)]
    });
    let freeform_strategy = generate_delta().prop_map(move |patch| {
        let name = ToolName { namespace: Some("files".into()), name: "patch".into() };
        if has_namespaces {
            vec![Event::CallStart { id: String::new(), name, is_freeform: true }, build_input_event(&patch)]
        } else {
            vec![]
        }
    });
    let search_strategy = (generate_delta(), any::<bool>()).prop_map(|(query, has_failed)| {
        let hit = SearchHit { url: "http://x".into(), title: "X".into(), summary: query.clone() };
        vec![Event::Search(Search {
            id: String::new(),
            query,
            hits: if has_failed { vec![] } else { vec![hit] },
            has_failed,
        })]
    });
    prop_oneof![
        3 => generate_delta().prop_map(|delta| vec![Event::Text(delta)]),
        3 => generate_delta().prop_map(|delta| vec![Event::Thinking(delta)]),
        2 => generate_delta().prop_map(|suffix| vec![Event::Signature(build_signature(&suffix))]),
        1 => generate_delta().prop_map(|suffix| vec![Event::RedactedThinking(build_signature(&suffix))]),
        2 => function_strategy,
        1 => freeform_strategy,
        1 => search_strategy,
    ]
}

fn generate_answer_events(api_kind: ApiKind) -> impl Strategy<Value = Vec<Event>> {
    use StopReason::*;
    let reason = prop::sample::select(vec![EndTurn, ToolCalls, Length, ContentFilter, StopSequence("END".into())]);
    (prop::collection::vec(generate_block_events(api_kind == Responses), 0..8), reason).prop_map(
        |(block_events, reason)| {
            let mut events = block_events.concat();
            for (index, event) in events.iter_mut().enumerate() {
                if let Event::CallStart { id, .. } | Event::Search(Search { id, .. }) = event {
                    *id = format!("id_{index}");
                }
            }
            events.push(build_finish_event(reason));
            events
        },
    )
}

fn build_fields(api_kind: ApiKind) -> Value {
    match api_kind {
        Messages => json!({ "thinking": { "type": "adaptive" } }),
        Chat => json!({ "stream_options": { "include_usage": true }, "web_search_options": {} }),
        Responses => json!({}),
    }
}

/// Encodes `events` for Claude Code, whose keepalives include deltas. Bit `n` of `keepalive_mask` inserts a keepalive
/// before event `n`.
fn stream_with_keepalives(api_kind: ApiKind, events: &[Event], keepalive_mask: u64) -> Vec<Value> {
    let headers = build_headers(&[("x-claude-code-session-id", "s")]);
    let decoded_request = api::decode_request(api_kind, &build_body(api_kind, build_fields(api_kind)), &headers)
        .expect("the request is valid");
    let mut encoder = api::Encoder::new(decoded_request.response_options, "r1", "swe-2-high", 1_800_000_000);
    let mut parsed_events = Vec::new();
    for (index, event) in events.iter().enumerate() {
        let mut buffer = Vec::new();
        if keepalive_mask >> index & 1 == 1 {
            encoder.write_keepalive(&mut buffer);
        }
        encoder.write_event(event.clone(), &mut buffer);
        if let Event::Text(text) = event {
            assert!(String::from_utf8_lossy(&buffer).contains(&json!(text).to_string()), "text is never delayed");
        }
        parsed_events.extend(parse_sse(&buffer));
    }
    parsed_events
}

fn remove_late_signatures(events: &[Event]) -> Vec<Event> {
    let mut answer = Answer::default();
    let mut is_on_time = |event: &&Event| {
        let previous_answer = answer.clone();
        answer.push_event((*event).clone());
        let closed_block_count = previous_answer.blocks.len().saturating_sub(1);
        previous_answer.blocks[..closed_block_count] == answer.blocks[..closed_block_count]
    };
    events.iter().filter(&mut is_on_time).cloned().collect()
}

fn decode_replayed_turn(api_kind: ApiKind, turn: Value) -> Vec<Block> {
    let mut messages = vec![json!({ "role": "user", "content": "Hi" })];
    messages.extend(expect_array(&turn).iter().cloned());
    match &decode_history(api_kind, messages.into())[1..] {
        [] => Vec::new(),
        [Message::Assistant(blocks)] => blocks.clone(),
        unexpected_messages => panic!("not one turn: {unexpected_messages:?}"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_stream_matches_response_except_late_signatures(events in generate_answer_events(Messages), keepalive_mask: u64) {
        let mut streamed_response = accumulate::rebuild_message(&stream_with_keepalives(Messages, &events, keepalive_mask));
        let complete_response = encode_response(Messages, json!({}), &events);
        let mut unsigned_count = 0;
        for (block, complete_block) in streamed_response["content"].as_array_mut().unwrap().iter_mut().zip(expect_array(&complete_response["content"])) {
            if block["signature"] == llm::envelope::PREFIX && block != complete_block {
                block["signature"] = complete_block["signature"].clone();
                unsigned_count += 1;
            }
        }
        prop_assert_eq!(streamed_response, complete_response);
        prop_assert_eq!(unsigned_count, events.len() - remove_late_signatures(&events).len());
    }

    #[test]
    fn chat_stream_matches_non_streaming_response(events in generate_answer_events(Chat), keepalive_mask: u64) {
        prop_assert_eq!(accumulate::rebuild_completion(&stream_with_keepalives(Chat, &events, keepalive_mask)), encode_response(Chat, build_fields(Chat), &events));
    }

    #[test]
    fn responses_stream_matches_non_streaming_response(events in generate_answer_events(Responses), keepalive_mask: u64) {
        let streamed_response = accumulate::rebuild_response(&stream_with_keepalives(Responses, &events, keepalive_mask));
        prop_assert_eq!(streamed_response, encode_response(Responses, json!({}), &events));
    }

    #[test]
    fn responses_items_round_trip(events in generate_answer_events(Responses)) {
        let output = encode_response(Responses, json!({}), &events)["output"].take();
        prop_assert_eq!(decode_replayed_turn(Responses, output), Answer::from_iter(events).blocks);
    }

    #[test]
    fn messages_blocks_round_trip(events in generate_answer_events(Messages)) {
        let turn = json!([{ "role": "assistant", "content": encode_response(Messages, json!({}), &events)["content"] }]);
        let (mut blocks, mut has_visible_output) = (Answer::from_iter(events).blocks, false);
        blocks.retain(|block| match block {
            Block::Thinking(thinking) => !has_visible_output || thinking.is_redacted || !thinking.text.is_empty(),
            _ => { has_visible_output = true; true }
        });
        prop_assert_eq!(decode_replayed_turn(Messages, turn), blocks);
    }

    #[test]
    fn chat_message_round_trips(events in generate_answer_events(Chat)) {
        let events: Vec<_> = events.into_iter().filter(|event| !matches!(event, Event::Search(_))).collect();
        let message = encode_response(Chat, json!({}), &events)["choices"][0]["message"].take();
        let replayed_answer = Answer { blocks: decode_replayed_turn(Chat, json!([message])), finish: None };
        prop_assert_eq!(&parse_json(&build_encoder(Chat, json!({})).encode_response(&replayed_answer))["choices"][0]["message"], &message);
    }

    #[test]
    fn relay_removes_all_gateway_thinking(events in generate_answer_events(Messages)) {
        let content = accumulate::rebuild_message(&encode_stream(Messages, json!({}), &events))["content"].take();
        let output = encode_response(Responses, json!({}), &events)["output"].take();
        for (api_kind, turn) in [(Messages, json!([{ "role": "assistant", "content": content }])), (Responses, output)] {
            let body = build_body(api_kind, json!({ get_history_key(api_kind): turn }));
            let relayed_body = parse_json(&api::relay::remove_gateway_thinking(api_kind, &body).unwrap_or(body));
            let mut expected = decode_replayed_turn(api_kind, turn);
            expected.retain(|block| !matches!(block, Block::Thinking(_)));
            prop_assert_eq!(decode_replayed_turn(api_kind, relayed_body[get_history_key(api_kind)].clone()), expected);
        }
    }

    #[test]
    fn f5_truncated_stream_ends_with_error_event(events in generate_answer_events(Chat), split_index: prop::sample::Index) {
        let (events_before_failure, events_after_failure) = events.split_at(split_index.index(events.len()));
        for api_kind in ApiKind::ALL {
            let mut encoder = build_encoder(api_kind, json!({}));
            let mut buffer = write_events(&mut encoder, events_before_failure);
            encoder.write_failure(&build_failure(FailureKind::Upstream), &mut buffer);
            encoder.write_keepalive(&mut buffer);
            buffer.extend(write_events(&mut encoder, events_after_failure));

            let last_event = parse_sse(&buffer).pop().unwrap();
            let error = if api_kind == Responses { &last_event["response"]["error"] } else { &last_event["error"] };
            prop_assert!(expect_string(&error["message"]).ends_with("stream failed (request id r1, trace id t1)"));
            for success_marker in ["message_delta", "message_stop", "[DONE]", r#""finish_reason":""#, "response.completed"] {
                prop_assert!(!String::from_utf8_lossy(&buffer).contains(success_marker));
            }
        }
    }
}
