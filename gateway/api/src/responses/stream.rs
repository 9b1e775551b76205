//! Encodes a Responses stream: one item per block, each with an `added` event, deltas and a `done` event.
//!
//! A signature that arrives after its reasoning item is done appears in the terminal event, which repeats every item.

use llm::{Answer, Block, Event};

use super::output::{ResponseStatus, ResponseView, build_summary_part, get_final_status};
use crate::decoded_request::{ResponsesOptions, Transport};
use crate::error::ErrorFormatter;
use crate::json::{EMPTY_ARRAY, Fields, NULL, Object, append_value, object, to_vec};
use crate::metadata::ResponseMetadata;
use crate::sse::write_sse_prefix;

pub(crate) struct ResponsesWriter {
    options: Box<ResponsesOptions>,
    pub answer: Answer,
    event_writer: EventWriter,
    /// The serialized delta event of the open item up to its text, or `None` if that item has no deltas.
    delta_prefix: Option<Vec<u8>>,
}

impl ResponsesWriter {
    pub fn new(options: Box<ResponsesOptions>) -> Self {
        let event_writer = EventWriter { transport: options.transport.clone(), sequence_number: 0 };
        Self { options, answer: Answer::default(), event_writer, delta_prefix: None }
    }

    pub fn write_event(&mut self, metadata: &ResponseMetadata, event: Event, buffer: &mut Vec<u8>) {
        self.start_stream(metadata, buffer);
        if matches!(event, Event::Finish(_)) {
            self.answer.push_event(event);
            return self.write_finish(metadata, buffer);
        }
        if self.options.is_compaction {
            return self.answer.push_event(event);
        }
        // `Answer::push` decides whether an event extends the last block or starts one, so the delta is read from it.
        let delta_length = match &event {
            Event::Text(text) | Event::Thinking(text) | Event::CallInput(text) => text.len(),
            _ => 0,
        };
        let index = self.answer.blocks.len();
        self.answer.push_event(event);
        if self.answer.blocks.len() > index {
            let view = ResponseView { metadata, options: &self.options, answer: &self.answer };
            if let Some(previous_index) = index.checked_sub(1) {
                self.event_writer.close_item(view, previous_index, ResponseStatus::Completed, buffer);
            }
            self.delta_prefix = self.event_writer.open_item(view, index, buffer);
        }
        let text = self.answer.blocks.last().map_or("", get_streamed_text);
        if delta_length > 0
            && let Some(prefix) = &self.delta_prefix
        {
            buffer.extend_from_slice(prefix);
            append_value(buffer, text.get(text.len().saturating_sub(delta_length)..).unwrap_or_default());
            self.event_writer.end_event(buffer);
        }
    }

    /// Neither SSE comments nor WebSocket pings reset Codex's idle timer.
    pub fn write_keepalive(&mut self, metadata: &ResponseMetadata, buffer: &mut Vec<u8>) {
        if !self.start_stream(metadata, buffer) {
            self.write_progress(metadata, "response.in_progress", buffer);
        }
    }

    pub fn write_failure(&mut self, metadata: &ResponseMetadata, formatter: ErrorFormatter, buffer: &mut Vec<u8>) {
        // Codex retries a 403, on a WebSocket too.
        let is_status_error = self.event_writer.sequence_number == 0 && !formatter.failure.is_refusal();
        if is_status_error && self.options.transport != Transport::Http {
            return self.event_writer.write_event(buffer, "error", formatter.build_websocket_error());
        }
        self.start_stream(metadata, buffer);
        let view = ResponseView { metadata, options: &self.options, answer: &self.answer };
        let response = view
            .build_response(ResponseStatus::Failed)
            .with("error", formatter.build_openai_error(formatter.get_response_failed_code()));
        self.event_writer.write_event(buffer, "response.failed", object! { "response": response });
    }

    pub fn encode_response(&self, metadata: &ResponseMetadata, answer: &Answer) -> Vec<u8> {
        to_vec(ResponseView { metadata, options: &self.options, answer }.build_final_response())
    }

    /// Writes the opening events unless they are already written. Returns whether it wrote them.
    fn start_stream(&mut self, metadata: &ResponseMetadata, buffer: &mut Vec<u8>) -> bool {
        let is_first_event = self.event_writer.sequence_number == 0;
        if is_first_event {
            self.write_progress(metadata, "response.created", buffer);
            self.write_progress(metadata, "response.in_progress", buffer);
        }
        is_first_event
    }

    fn write_progress(&mut self, metadata: &ResponseMetadata, event_name: &str, buffer: &mut Vec<u8>) {
        let view = ResponseView { metadata, options: &self.options, answer: &self.answer };
        self.event_writer.write_event(
            buffer,
            event_name,
            object! { "response": view.build_response(ResponseStatus::InProgress).with("error", NULL) },
        );
    }

    fn write_finish(&mut self, metadata: &ResponseMetadata, buffer: &mut Vec<u8>) {
        let view = ResponseView { metadata, options: &self.options, answer: &self.answer };
        let status = get_final_status(&self.answer);
        if !self.options.is_compaction {
            if let Some(last_index) = self.answer.blocks.len().checked_sub(1) {
                self.event_writer.close_item(view, last_index, status, buffer);
            }
        } else if status == ResponseStatus::Completed {
            self.event_writer.write_item(buffer, "response.output_item.added", view, 0, ResponseStatus::InProgress);
            self.event_writer.write_item(buffer, "response.output_item.done", view, 0, status);
        }
        let event_name = if status == ResponseStatus::Completed { "response.completed" } else { "response.incomplete" };
        self.event_writer.write_event(buffer, event_name, object! { "response": view.build_final_response() });
    }
}

fn get_streamed_text(block: &Block) -> &str {
    match block {
        Block::Thinking(thinking) => &thinking.text,
        Block::Text(text) => text,
        Block::ToolCall(call) => &call.input,
        Block::Search(_) => "",
    }
}

/// Adds transport framing and sequence numbers to events.
struct EventWriter {
    transport: Transport,
    sequence_number: u64,
}

impl EventWriter {
    /// Writes the opening events of the item at `index`, and returns the prefix of its delta events.
    fn open_item(&mut self, view: ResponseView, index: usize, buffer: &mut Vec<u8>) -> Option<Vec<u8>> {
        // The `added` event of a built-in tool's call contains its input, so it is written when the item closes.
        if matches!(&view.answer.blocks[index], Block::ToolCall(call) if view.find_built_in_tool(call).is_some()) {
            return None;
        }
        self.write_item(buffer, "response.output_item.added", view, index, ResponseStatus::InProgress);
        let item_id = view.format_item_id(index);
        let build_location = || object! { "item_id": &item_id, "output_index": index };
        match &view.answer.blocks[index] {
            Block::Thinking(thinking) if thinking.text.is_empty() => None,
            Block::Thinking(_) => {
                let build_location = || build_location().with("summary_index", 0);
                self.write_event(
                    buffer,
                    "response.reasoning_summary_part.added",
                    build_location().with("part", build_summary_part("")),
                );
                Some(self.build_delta_prefix("response.reasoning_summary_text.delta", build_location()))
            }
            Block::Text(_) => {
                let build_location = || build_location().with("content_index", 0);
                self.write_event(
                    buffer,
                    "response.content_part.added",
                    build_location().with("part", view.build_text_part(0, "")),
                );
                Some(
                    self.build_delta_prefix(
                        "response.output_text.delta",
                        build_location().with("logprobs", EMPTY_ARRAY),
                    ),
                )
            }
            Block::ToolCall(call) if view.is_tool_search(call) => None,
            Block::ToolCall(call) if call.is_freeform => {
                Some(self.build_delta_prefix("response.custom_tool_call_input.delta", build_location()))
            }
            Block::ToolCall(_) => {
                Some(self.build_delta_prefix("response.function_call_arguments.delta", build_location()))
            }
            Block::Search(search) => {
                self.write_event(buffer, "response.web_search_call.in_progress", build_location());
                self.write_event(buffer, "response.web_search_call.searching", build_location());
                if !search.has_failed {
                    self.write_event(buffer, "response.web_search_call.completed", build_location());
                }
                self.write_item(buffer, "response.output_item.done", view, index, ResponseStatus::Completed);
                None
            }
        }
    }

    fn close_item(&mut self, view: ResponseView, index: usize, status: ResponseStatus, buffer: &mut Vec<u8>) {
        let item_id = view.format_item_id(index);
        let build_location = || object! { "item_id": &item_id, "output_index": index };
        match &view.answer.blocks[index] {
            Block::Thinking(thinking) if thinking.text.is_empty() => {}
            Block::Thinking(thinking) => {
                let build_location = || build_location().with("summary_index", 0);
                self.write_event(
                    buffer,
                    "response.reasoning_summary_text.done",
                    build_location().with("text", &thinking.text),
                );
                self.write_event(
                    buffer,
                    "response.reasoning_summary_part.done",
                    build_location().with("part", build_summary_part(&thinking.text)),
                );
            }
            Block::Text(text) => {
                let build_location = || build_location().with("content_index", 0);
                self.write_event(
                    buffer,
                    "response.output_text.done",
                    build_location().with("text", text).with("logprobs", EMPTY_ARRAY),
                );
                self.write_event(
                    buffer,
                    "response.content_part.done",
                    build_location().with("part", view.build_text_part(index, text)),
                );
            }
            Block::ToolCall(call) if view.find_built_in_tool(call).is_some() => {
                self.write_item(buffer, "response.output_item.added", view, index, ResponseStatus::InProgress);
            }
            // Codex executes a call as soon as its item is done, whatever its status. Truncated JSON fails to parse,
            // but a truncated patch or script would run.
            Block::ToolCall(call) if call.is_freeform && status == ResponseStatus::Incomplete => return,
            Block::ToolCall(call) if view.is_tool_search(call) || status == ResponseStatus::Incomplete => {}
            Block::ToolCall(call) if call.is_freeform => {
                self.write_event(
                    buffer,
                    "response.custom_tool_call_input.done",
                    build_location().with("input", &call.input),
                );
            }
            Block::ToolCall(call) => {
                let fields = object! { "name": &call.name.name, "arguments": &call.input };
                self.write_event(buffer, "response.function_call_arguments.done", build_location().with_fields(fields));
            }
            Block::Search(_) => return,
        }
        self.write_item(buffer, "response.output_item.done", view, index, status);
    }

    fn write_item(
        &mut self,
        buffer: &mut Vec<u8>,
        event_name: &str,
        view: ResponseView,
        index: usize,
        status: ResponseStatus,
    ) {
        self.write_event(buffer, event_name, object! { "output_index": index, "item": view.build_item(index, status) });
    }

    fn write_event(&mut self, buffer: &mut Vec<u8>, event_name: &str, fields: Object<impl Fields>) {
        self.start_event(buffer, event_name, fields);
        self.end_event(buffer);
    }

    fn build_delta_prefix(&self, event_name: &str, fields: Object<impl Fields>) -> Vec<u8> {
        let mut prefix = Vec::with_capacity(256);
        self.start_event(&mut prefix, event_name, fields);
        prefix.extend_from_slice(br#","delta":"#);
        prefix
    }

    /// Writes the event without its closing brace.
    fn start_event(&self, buffer: &mut Vec<u8>, event_name: &str, fields: Object<impl Fields>) {
        let stream_id = match &self.transport {
            Transport::Http => {
                write_sse_prefix(buffer, event_name);
                None
            }
            Transport::WebSocket { stream_id } => stream_id.as_ref(),
        };
        append_value(buffer, object! { "type": event_name }.with_optional("stream_id", stream_id).with_fields(fields));
        buffer.pop();
    }

    fn end_event(&mut self, buffer: &mut Vec<u8>) {
        buffer.extend_from_slice(br#","sequence_number":"#);
        buffer.extend_from_slice(itoa::Buffer::new().format(self.sequence_number).as_bytes());
        buffer.extend_from_slice(if self.transport == Transport::Http { b"}\n\n" } else { b"}\n" });
        self.sequence_number += 1;
    }
}
