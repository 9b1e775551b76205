//! Strict stream accumulators: each checks the event order and rebuilds the non-streaming response.

use serde_json::{Value, json};

use crate::support::{expect_array, expect_string};

fn append_string(target: &mut Value, suffix: &Value) {
    *target = format!("{}{}", target.as_str().unwrap_or_default(), expect_string(suffix)).into();
}

pub fn rebuild_message(events: &[Value]) -> Value {
    let [start_event, middle_events @ .., delta, stop_event] = events else { panic!("too few events") };
    assert_eq!(
        [&start_event["type"], &delta["type"], &stop_event["type"]],
        ["message_start", "message_delta", "message_stop"]
    );
    let mut blocks = Vec::new();
    let mut open_block: Option<Value> = None;
    for event in middle_events.iter().filter(|event| event["type"] != "ping") {
        assert_eq!(event["index"], blocks.len());
        match (expect_string(&event["type"]), &mut open_block) {
            ("content_block_start", None) => open_block = Some(event["content_block"].clone()),
            ("content_block_delta", Some(block)) => {
                let key = match (expect_string(&event["delta"]["type"]), expect_string(&block["type"])) {
                    ("text_delta", "text") => "text",
                    ("thinking_delta", "thinking") if block["signature"] == "" => "thinking",
                    ("signature_delta", "thinking") if block["signature"] == "" => "signature",
                    ("input_json_delta", "tool_use" | "server_tool_use") => "partial_json",
                    _ => panic!("{event} does not match the block {block}"),
                };
                append_string(&mut block[key], &event["delta"][key]);
            }
            ("content_block_stop", Some(_)) => {
                let mut block = open_block.take().expect("a block is open");
                assert_ne!(block["text"], "");
                if let Some(json) = block.as_object_mut().and_then(|block| block.remove("partial_json")) {
                    block["input"] = serde_json::from_str(expect_string(&json)).unwrap_or(json);
                }
                blocks.push(block);
            }
            _ => panic!("{event} is unexpected at this position"),
        }
    }
    assert_eq!(open_block, None);
    let mut message = start_event["message"].clone();
    message["content"] = blocks.into();
    message["stop_reason"] = delta["delta"]["stop_reason"].clone();
    message["stop_sequence"] = delta["delta"]["stop_sequence"].clone();
    message["usage"] = delta["usage"].clone();
    message
}

/// Requires a stream encoded with `include_usage`.
pub fn rebuild_completion(events: &[Value]) -> Value {
    let [first_chunk, middle_events @ .., last_chunk, usage, done_marker] = events else { panic!("too few events") };
    assert_eq!(first_chunk["choices"][0]["delta"], json!({ "role": "assistant" }));
    assert_eq!((&usage["choices"], done_marker), (&json!([]), &json!("[DONE]")));
    let mut message = json!({ "role": "assistant", "content": null, "refusal": null });
    let mut calls: Vec<Value> = Vec::new();
    for chunk in middle_events {
        assert_eq!((&chunk["id"], &chunk["choices"][0]["finish_reason"]), (&first_chunk["id"], &Value::Null));
        for (key, value) in chunk["choices"][0]["delta"].as_object().expect("a delta") {
            match key.as_str() {
                "content" | "reasoning_content" => append_string(&mut message[key], value),
                "annotations" => message[key] = value.clone(),
                "tool_calls" => {
                    let mut fragment = value[0].clone();
                    let index = fragment.as_object_mut().and_then(|call| call.remove("index")).expect("an index");
                    if fragment["id"].is_string() {
                        calls.push(fragment);
                    } else {
                        let call = calls.last_mut().expect("a call is open");
                        let (kind, input_key) =
                            if call["type"] == "custom" { ("custom", "input") } else { ("function", "arguments") };
                        assert!(fragment["type"].is_null() && fragment[kind]["name"].is_null());
                        append_string(&mut call[kind][input_key], &fragment[kind][input_key]);
                    }
                    assert_eq!(index, calls.len() - 1);
                }
                _ => panic!("{key} is unexpected at this position"),
            }
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    } else if message["content"].is_null() {
        message["content"] = "".into();
    }
    let mut completion = usage.clone();
    completion["object"] = "chat.completion".into();
    let reason = &last_chunk["choices"][0]["finish_reason"];
    completion["choices"] = json!([{ "index": 0, "message": message, "logprobs": null, "finish_reason": reason }]);
    completion
}

pub fn rebuild_response(events: &[Value]) -> Value {
    let [created_event, middle_events @ .., terminal_event] = events else { panic!("too few events") };
    assert_eq!(created_event["type"], "response.created");
    assert_eq!(terminal_event["type"], format!("response.{}", expect_string(&terminal_event["response"]["status"])));
    for (sequence_number, event) in events.iter().enumerate() {
        assert_eq!(event["sequence_number"], sequence_number);
        assert!(event["response"].is_null() || event["response"]["id"] == created_event["response"]["id"]);
    }
    let mut items = Vec::new();
    let mut open_item: Option<OpenItem> = None;
    for event in middle_events.iter().filter(|event| event["type"] != "response.in_progress") {
        assert_eq!(event["output_index"], items.len());
        match (expect_string(&event["type"]), &mut open_item) {
            ("response.output_item.added", None) => {
                open_item = Some(OpenItem { added_item: event["item"].clone(), ..OpenItem::default() })
            }
            ("response.output_item.done", Some(item)) => {
                item.assert_matches_item(&event["item"]);
                items.push(event["item"].clone());
                open_item = None;
            }
            (kind, Some(item)) => item.apply_event(kind, event),
            _ => panic!("{event} is unexpected at this position"),
        }
    }
    let output = expect_array(&terminal_event["response"]["output"]);
    assert_eq!(output.len(), items.len() + open_item.iter().len());
    assert!(open_item.is_none_or(
        |item| item.added_item["type"] == "custom_tool_call" && terminal_event["type"] == "response.incomplete"
    ));
    for (mut done_item, terminal_item) in items.into_iter().zip(output) {
        if done_item["encrypted_content"] == llm::envelope::PREFIX {
            done_item["encrypted_content"] = terminal_item["encrypted_content"].clone();
        }
        assert_eq!(done_item, *terminal_item);
    }
    terminal_event["response"].clone()
}

#[derive(Default)]
struct OpenItem {
    added_item: Value,
    is_part_open: bool,
    text: String,
}

impl OpenItem {
    fn apply_event(&mut self, kind: &str, event: &Value) {
        assert_eq!(event["item_id"], self.added_item["id"]);
        if kind.ends_with("part.added") || kind.ends_with("part.done") {
            assert_eq!(self.is_part_open, kind.ends_with("done"));
            assert_eq!(event["part"]["text"], self.text);
            self.is_part_open = !self.is_part_open;
        } else if kind.ends_with(".delta") {
            assert_eq!(self.is_part_open, kind.contains("text"));
            self.text += expect_string(&event["delta"]);
        } else if kind.ends_with(".done") {
            assert_eq!(["text", "arguments", "input"].iter().find_map(|key| event[key].as_str()), Some(&*self.text));
        }
    }

    fn assert_matches_item(&self, done_item: &Value) {
        assert!(!self.is_part_open);
        assert_eq!((&done_item["id"], &done_item["type"]), (&self.added_item["id"], &self.added_item["type"]));
        let texts = [
            &done_item["content"][0]["text"],
            &done_item["summary"][0]["text"],
            &done_item["arguments"],
            &done_item["input"],
        ];
        assert_eq!(texts.iter().find_map(|text| text.as_str()).unwrap_or_default(), self.text);
    }
}
