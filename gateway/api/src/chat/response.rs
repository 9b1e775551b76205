//! Encodes a Chat Completions response. This API has no field for a signature or for redacted thinking.

use llm::{Answer, Block, Event, Finish, StopReason, Usage};
use serde::Serialize;

use crate::citation;
use crate::decoded_request::ChatOptions;
use crate::json::{EMPTY_ARRAY, Fields, IteratorArray, NULL, Object, object, to_vec};
use crate::metadata::ResponseMetadata;
use crate::sse::{EventTemplate, write_data_event};

pub(crate) struct ChatWriter {
    options: ChatOptions,
    is_started: bool,
    text_template: Option<EventTemplate>,
    thinking_template: Option<EventTemplate>,
    input_template: Option<EventTemplate>,
    call_count: usize,
    /// Text and search events, accumulated only to compute citations.
    answer: Answer,
}

impl ChatWriter {
    pub fn new(options: ChatOptions) -> Self {
        Self {
            options,
            is_started: false,
            text_template: None,
            thinking_template: None,
            input_template: None,
            call_count: 0,
            answer: Answer::default(),
        }
    }

    pub fn write_event(&mut self, metadata: &ResponseMetadata, event: Event, buffer: &mut Vec<u8>) {
        if !self.is_started {
            self.is_started = true;
            write_chunk(buffer, metadata, object! { "role": "assistant" }, None);
        }
        match &event {
            Event::Text(text) => {
                self.text_template
                    .get_or_insert_with(|| build_template(metadata, object! { "content": "" }))
                    .write_text(text, buffer);
            }
            Event::Thinking(text) => {
                self.thinking_template
                    .get_or_insert_with(|| build_template(metadata, object! { "reasoning_content": "" }))
                    .write_text(text, buffer);
            }
            Event::CallStart { id, name, is_freeform } => {
                self.start_call(metadata, id, &name.name, *is_freeform, buffer)
            }
            Event::CallInput(input) => {
                if let Some(template) = &self.input_template {
                    template.write_text(input, buffer);
                }
            }
            Event::Finish(finish) => self.write_finish(metadata, finish, buffer),
            Event::Signature(_) | Event::RedactedThinking(_) | Event::Search(_) => {}
        }
        if self.options.include_citations && matches!(event, Event::Text(_) | Event::Search(_)) {
            self.answer.push_event(event);
        }
    }

    fn start_call(
        &mut self,
        metadata: &ResponseMetadata,
        id: &str,
        name: &str,
        is_freeform: bool,
        buffer: &mut Vec<u8>,
    ) {
        let index = self.call_count;
        self.call_count += 1;
        self.input_template = if !self.options.uses_legacy_functions {
            let (call_type, input_key) = get_call_keys(is_freeform);
            let call = build_tool_call(id, name, "", is_freeform);
            write_chunk(
                buffer,
                metadata,
                object! { "tool_calls": [object! { "index": index }.with_fields(call)] },
                None,
            );
            Some(build_template(
                metadata,
                object! { "tool_calls": [object! { "index": index }.with(call_type, object! {}.with(input_key, ""))] },
            ))
        } else if index == 0 {
            write_chunk(buffer, metadata, object! { "function_call": object! { "name": name, "arguments": "" } }, None);
            Some(build_template(metadata, object! { "function_call": object! { "arguments": "" } }))
        } else {
            None
        };
    }

    fn write_finish(&self, metadata: &ResponseMetadata, finish: &Finish, buffer: &mut Vec<u8>) {
        if let Some(annotations) = build_annotations(&self.answer.blocks, &concatenate_text(&self.answer.blocks)) {
            write_chunk(buffer, metadata, object! { "annotations": annotations }, None);
        }
        write_chunk(buffer, metadata, object! {}, Some(self.get_finish_reason(&finish.reason)));
        if self.options.include_usage {
            write_data_event(
                buffer,
                build_envelope(metadata, CHUNK_OBJECT_TYPE)
                    .with("choices", EMPTY_ARRAY)
                    .with("usage", build_usage(finish.usage)),
            );
        }
        buffer.extend_from_slice(b"data: [DONE]\n\n");
    }

    pub fn encode_response(&self, metadata: &ResponseMetadata, answer: &Answer) -> Vec<u8> {
        let finish = answer.finish.clone().unwrap_or_default();
        let iterate_blocks = || answer.blocks.iter();
        let text = concatenate_text(&answer.blocks);
        let thinking: String = iterate_blocks()
            .filter_map(|block| if let Block::Thinking(thinking) = block { Some(&*thinking.text) } else { None })
            .collect();
        let calls =
            iterate_blocks().filter_map(|block| if let Block::ToolCall(call) = block { Some(call) } else { None });
        let first_call = calls.clone().next();
        let legacy_call = first_call.filter(|_| self.options.uses_legacy_functions);
        let tool_calls =
            IteratorArray(calls.map(|call| build_tool_call(&call.id, &call.name.name, &call.input, call.is_freeform)));

        let content = (first_call.is_none() || !text.is_empty()).then_some(&text);
        let message = object! { "role": "assistant", "content": content, "refusal": NULL }
            .with_optional("reasoning_content", (!thinking.is_empty()).then_some(thinking))
            .with_optional("annotations", build_annotations(&answer.blocks, &text))
            .with_optional(
                "function_call",
                legacy_call.map(|call| object! { "name": &call.name.name, "arguments": &call.input }),
            )
            .with_optional("tool_calls", (first_call.is_some() && legacy_call.is_none()).then_some(tool_calls));
        let reason = self.get_finish_reason(&finish.reason);
        let choice = object! { "index": 0, "message": message, "logprobs": NULL, "finish_reason": reason };
        to_vec(
            build_envelope(metadata, "chat.completion")
                .with("choices", [choice])
                .with("usage", build_usage(finish.usage)),
        )
    }

    fn get_finish_reason(&self, reason: &StopReason) -> &'static str {
        match reason {
            StopReason::EndTurn | StopReason::StopSequence(_) => "stop",
            StopReason::ToolCalls if self.options.uses_legacy_functions => "function_call",
            StopReason::ToolCalls => "tool_calls",
            StopReason::Length => "length",
            StopReason::ContentFilter => "content_filter",
        }
    }
}

const CHUNK_OBJECT_TYPE: &str = "chat.completion.chunk";

fn build_envelope(metadata: &ResponseMetadata, object_type: &'static str) -> Object<impl Fields> {
    let id = format!("chatcmpl-{}", metadata.request_id);
    object! { "id": id, "object": object_type, "created": metadata.created_at, "model": &metadata.model }
}

fn write_chunk(buffer: &mut Vec<u8>, metadata: &ResponseMetadata, delta: impl Serialize, finish_reason: Option<&str>) {
    let choice = object! { "index": 0, "delta": delta, "finish_reason": finish_reason };
    write_data_event(buffer, build_envelope(metadata, CHUNK_OBJECT_TYPE).with("choices", [choice]));
}

fn build_template(metadata: &ResponseMetadata, delta: impl Serialize) -> EventTemplate {
    EventTemplate::new(|buffer| write_chunk(buffer, metadata, delta, None))
}

/// Returns the JSON keys for a call's type and for its input.
fn get_call_keys(is_freeform: bool) -> (&'static str, &'static str) {
    if is_freeform { ("custom", "input") } else { ("function", "arguments") }
}

fn build_tool_call(id: &str, name: &str, input: &str, is_freeform: bool) -> Object<impl Fields> {
    let (call_type, input_key) = get_call_keys(is_freeform);
    object! { "id": id, "type": call_type }.with(call_type, object! { "name": name }.with(input_key, input))
}

fn concatenate_text(blocks: &[Block]) -> String {
    blocks.iter().filter_map(|block| if let Block::Text(text) = block { Some(text.as_str()) } else { None }).collect()
}

/// Chat has no other field for sources, so a hit whose URL is not in `text` is listed too, with an empty span.
fn build_annotations(blocks: &[Block], text: &str) -> Option<impl Serialize> {
    let annotations = citation::iterate_hits(blocks).map(move |hit| {
        let citation = citation::build_fields(hit, citation::find_url_span(hit, text).unwrap_or_default());
        object! { "type": "url_citation", "url_citation": citation }
    });
    citation::iterate_hits(blocks).next().map(|_| IteratorArray(annotations))
}

fn build_usage(usage: Usage) -> impl Serialize {
    object! {
        "prompt_tokens": usage.count_prompt_tokens(),
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.count_total_tokens(),
        "prompt_tokens_details": object! {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
    }
}
