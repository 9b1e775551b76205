//! Encodes a Messages response. One block is open at a time, and each is opened by its first content.
//!
//! Claude Code discards a message in which an empty thinking block follows visible output. A stream therefore omits a
//! signature that arrives after its block has closed, and writes a standalone signature only before text and calls.

use llm::{Answer, Block, Event, Finish, Search, Signature, StopReason, Usage, envelope};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::client::Client;
use crate::decoded_request::MessagesOptions;
use crate::json::{EMPTY_ARRAY, Fields, IteratorArray, NULL, Object, object, parse_raw_object, to_vec};
use crate::metadata::ResponseMetadata;
use crate::sse::{EventTemplate, write_sse_event};

pub(crate) struct MessagesWriter {
    options: MessagesOptions,
    is_started: bool,
    /// The index of the open block, or of the next block if none is open.
    block_index: usize,
    open_block: Option<OpenBlock>,
    delta_template: EventTemplate,
    /// The latest thinking has no signature yet.
    has_unsigned_thinking: bool,
    /// A block other than thinking has been written.
    has_visible_output: bool,
    search_count: usize,
}

#[derive(PartialEq)]
enum OpenBlock {
    /// The signature is written when the block closes.
    Thinking(Option<Signature>),
    Text,
    ToolCall,
}

impl MessagesWriter {
    pub fn new(options: MessagesOptions) -> Self {
        let delta_template = EventTemplate::default();
        Self {
            options,
            is_started: false,
            block_index: 0,
            open_block: None,
            delta_template,
            has_unsigned_thinking: false,
            has_visible_output: false,
            search_count: 0,
        }
    }

    fn write_message_start(&mut self, metadata: &ResponseMetadata, buffer: &mut Vec<u8>) {
        if !self.is_started {
            self.is_started = true;
            let empty_fields = object! { "content": EMPTY_ARRAY, "stop_reason": NULL, "stop_sequence": NULL };
            let message =
                build_envelope(metadata).with_fields(empty_fields).with("usage", build_usage(Usage::default(), 0));
            write_sse_event(buffer, "message_start", object! { "message": message });
        }
    }

    pub fn write_event(&mut self, metadata: &ResponseMetadata, event: Event, buffer: &mut Vec<u8>) {
        self.write_message_start(metadata, buffer);
        match event {
            Event::Text(text) => {
                if self.open_block != Some(OpenBlock::Text) {
                    self.start_block(OpenBlock::Text, build_text_block(""), buffer);
                }
                self.delta_template.write_text(&text, buffer);
            }
            Event::Thinking(text) => {
                self.has_unsigned_thinking = true;
                if self.options.hide_thinking {
                    return self.close_block(buffer);
                }
                if self.open_block != Some(OpenBlock::Thinking(None)) {
                    self.start_block(OpenBlock::Thinking(None), build_thinking_block("", ""), buffer);
                }
                self.delta_template.write_text(&text, buffer);
            }
            Event::Signature(signature) => self.apply_signature(signature, buffer),
            Event::RedactedThinking(signature) => {
                self.has_unsigned_thinking = false;
                self.close_block(buffer);
                if !self.options.hide_thinking {
                    self.write_complete_block(build_redacted_block(&signature.0), buffer);
                }
            }
            Event::CallStart { id, name, .. } => {
                self.start_block(OpenBlock::ToolCall, build_call_block(&id, &name.name, object! {}), buffer)
            }
            Event::CallInput(input) if self.open_block == Some(OpenBlock::ToolCall) => {
                self.delta_template.write_text(&input, buffer)
            }
            Event::CallInput(_) => {}
            Event::Search(search) => self.write_search(&search, buffer),
            Event::Finish(finish) => {
                self.close_block(buffer);
                let usage = build_usage(finish.usage, self.search_count);
                let delta = object! { "delta": build_stop_fields(&finish), "usage": usage };
                write_sse_event(buffer, "message_delta", delta);
                write_sse_event(buffer, "message_stop", object! {});
            }
        }
    }

    /// Claude Code accepts pings for only ten minutes, but treats an empty delta as progress.
    pub fn write_keepalive(&mut self, metadata: &ResponseMetadata, client: Client, buffer: &mut Vec<u8>) {
        self.write_message_start(metadata, buffer);
        write_sse_event(buffer, "ping", object! {});
        if client.is_claude_code() && self.open_block.is_some() {
            self.delta_template.write_text("", buffer);
        }
    }

    fn apply_signature(&mut self, signature: Signature, buffer: &mut Vec<u8>) {
        if self.has_unsigned_thinking {
            self.has_unsigned_thinking = false;
            if let Some(OpenBlock::Thinking(block_signature)) = &mut self.open_block {
                *block_signature = Some(signature);
            }
        } else if self.has_visible_output || self.options.hide_thinking {
            self.close_block(buffer);
        } else {
            self.start_block(OpenBlock::Thinking(Some(signature)), build_thinking_block("", ""), buffer);
        }
    }

    fn write_search(&mut self, search: &Search, buffer: &mut Vec<u8>) {
        self.search_count += 1;
        self.start_block(OpenBlock::ToolCall, build_search_block(&search.id, object! {}), buffer);
        self.delta_template.write_text(&String::from_utf8_lossy(&to_vec(object! { "query": &search.query })), buffer);
        self.close_block(buffer);
        self.write_complete_block(ContentBlock::SearchResults(search), buffer);
    }

    fn start_block(&mut self, open_block: OpenBlock, block: impl Serialize, buffer: &mut Vec<u8>) {
        self.close_block(buffer);
        write_sse_event(buffer, "content_block_start", object! { "index": self.block_index, "content_block": block });
        let (delta_type, key) = match open_block {
            OpenBlock::Thinking(_) => ("thinking_delta", "thinking"),
            OpenBlock::Text => ("text_delta", "text"),
            OpenBlock::ToolCall => ("input_json_delta", "partial_json"),
        };
        self.delta_template =
            EventTemplate::new(|buffer| self.write_delta(object! { "type": delta_type }.with(key, ""), buffer));
        self.has_visible_output |= !matches!(open_block, OpenBlock::Thinking(_));
        self.open_block = Some(open_block);
    }

    fn write_delta(&self, delta: impl Serialize, buffer: &mut Vec<u8>) {
        write_sse_event(buffer, "content_block_delta", object! { "index": self.block_index, "delta": delta });
    }

    fn write_complete_block(&mut self, block: impl Serialize, buffer: &mut Vec<u8>) {
        write_sse_event(buffer, "content_block_start", object! { "index": self.block_index, "content_block": block });
        self.write_block_stop(buffer);
    }

    fn close_block(&mut self, buffer: &mut Vec<u8>) {
        let Some(open_block) = self.open_block.take() else { return };
        if let OpenBlock::Thinking(signature) = open_block {
            let signature = envelope::encode_signature(signature.as_ref());
            self.write_delta(object! { "type": "signature_delta", "signature": signature }, buffer);
        }
        self.write_block_stop(buffer);
    }

    fn write_block_stop(&mut self, buffer: &mut Vec<u8>) {
        write_sse_event(buffer, "content_block_stop", object! { "index": self.block_index });
        self.block_index += 1;
    }

    pub fn encode_response(&self, metadata: &ResponseMetadata, answer: &Answer) -> Vec<u8> {
        let mut content = Vec::with_capacity(answer.blocks.len());
        let (mut has_visible_output, mut search_count) = (false, 0);
        for block in &answer.blocks {
            match block {
                Block::Thinking(_) if self.options.hide_thinking => {}
                Block::Thinking(thinking) => match envelope::encode_signature(thinking.signature.as_ref()) {
                    signature if thinking.is_redacted => content.push(ContentBlock::RedactedThinking(signature)),
                    _ if has_visible_output && thinking.text.is_empty() => {}
                    signature => content.push(ContentBlock::Thinking(&thinking.text, signature)),
                },
                Block::Text(text) => content.push(ContentBlock::Text(text)),
                // Input truncated by the output limit is not an object, and a client could execute any substitute.
                Block::ToolCall(call) => {
                    content.extend(
                        parse_raw_object(&call.input)
                            .map(|input| ContentBlock::ToolCall(&call.id, &call.name.name, input)),
                    );
                }
                Block::Search(search) => {
                    search_count += 1;
                    content.extend([ContentBlock::Search(search), ContentBlock::SearchResults(search)]);
                }
            }
            has_visible_output |= !matches!(block, Block::Thinking(_));
        }
        let finish = answer.finish.clone().unwrap_or_default();
        to_vec(
            build_envelope(metadata)
                .with("content", content)
                .with_fields(build_stop_fields(&finish))
                .with("usage", build_usage(finish.usage, search_count)),
        )
    }
}

/// A complete content block.
enum ContentBlock<'a> {
    Thinking(&'a str, &'a str),
    RedactedThinking(&'a str),
    Text(&'a str),
    ToolCall(&'a str, &'a str, Box<RawValue>),
    Search(&'a Search),
    SearchResults(&'a Search),
}

impl Serialize for ContentBlock<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Thinking(text, signature) => build_thinking_block(text, signature).serialize(serializer),
            Self::RedactedThinking(data) => build_redacted_block(data).serialize(serializer),
            Self::Text(text) => build_text_block(text).serialize(serializer),
            Self::ToolCall(id, name, input) => build_call_block(id, name, input).serialize(serializer),
            Self::Search(search) => {
                build_search_block(&search.id, object! { "query": &search.query }).serialize(serializer)
            }
            Self::SearchResults(search) => {
                let result = object! { "type": "web_search_tool_result", "tool_use_id": &search.id };
                if search.has_failed {
                    let error = object! { "type": "web_search_tool_result_error", "error_code": "unavailable" };
                    return result.with("content", error).serialize(serializer);
                }
                let hits = search.hits.iter().map(|hit| {
                    object! {
                        "type": "web_search_result",
                        "url": &hit.url,
                        "title": &hit.title,
                        "encrypted_content": envelope::encode_text(&hit.summary),
                        "page_age": NULL,
                    }
                });
                result.with("content", IteratorArray(hits)).serialize(serializer)
            }
        }
    }
}

fn build_thinking_block(text: &str, signature: &str) -> impl Serialize {
    object! { "type": "thinking", "thinking": text, "signature": signature }
}

fn build_redacted_block(data: &str) -> impl Serialize {
    object! { "type": "redacted_thinking", "data": data }
}

fn build_text_block(text: &str) -> impl Serialize {
    object! { "type": "text", "text": text }
}

fn build_call_block(id: &str, name: &str, input: impl Serialize) -> impl Serialize {
    object! { "type": "tool_use", "id": id, "name": name, "input": input }
}

fn build_search_block(id: &str, input: impl Serialize) -> impl Serialize {
    object! { "type": "server_tool_use", "id": id, "name": "web_search", "input": input }
}

fn build_envelope(metadata: &ResponseMetadata) -> Object<impl Fields> {
    let id = format!("msg_{}", metadata.request_id);
    object! { "id": id, "type": "message", "role": "assistant", "model": &metadata.model }
}

fn build_stop_fields(finish: &Finish) -> Object<impl Fields> {
    let (reason, sequence) = match &finish.reason {
        StopReason::EndTurn => ("end_turn", None),
        StopReason::ToolCalls => ("tool_use", None),
        StopReason::Length => ("max_tokens", None),
        StopReason::StopSequence(sequence) => ("stop_sequence", Some(sequence)),
        StopReason::ContentFilter => ("refusal", None),
    };
    object! { "stop_reason": reason, "stop_sequence": sequence }
}

fn build_usage(usage: Usage, search_count: usize) -> impl Serialize {
    let server_tool_usage = object! { "web_search_requests": search_count, "web_fetch_requests": 0 };
    object! {
        "input_tokens": usage.input_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "output_tokens": usage.output_tokens,
    }
    .with_optional("server_tool_use", (search_count > 0).then_some(server_tool_usage))
}
