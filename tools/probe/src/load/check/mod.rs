//! Validates one response incrementally. Parses every event without building a JSON tree.

mod answer;
mod json_types;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

pub use self::answer::Answer;
use self::json_types::{ChatCompletion, MessagesBody, MessagesEvent, ResponsesBody, ResponsesEvent, collect_answer};
use super::api_kind::ApiKind;
use crate::call_error::CallError;

/// The state of a response stream. Each API has its own events for the transitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StreamState {
    NotStarted,
    Open,
    /// The stop reason has been received.
    Stopped,
    Ended,
}

pub struct ResponseChecker {
    api_kind: ApiKind,
    is_streaming: bool,
    state: StreamState,
    /// An incomplete line, or the entire body of a non-streaming response.
    pending_bytes: Vec<u8>,
    envelope_reader: rpc::envelope::EnvelopeReader,
    next_sequence_number: Option<u64>,
    has_open_block: bool,
    pub answer: Answer,
}

impl ResponseChecker {
    pub fn new(api_kind: ApiKind, is_streaming: bool) -> Self {
        Self {
            api_kind,
            is_streaming,
            state: StreamState::NotStarted,
            pending_bytes: Vec::new(),
            envelope_reader: rpc::envelope::EnvelopeReader::new(rpc::MAX_RESPONSE_BYTES),
            next_sequence_number: None,
            has_open_block: false,
            answer: Answer::default(),
        }
    }

    pub fn push_chunk(&mut self, chunk: Bytes) -> Result<()> {
        if self.api_kind == ApiKind::Connect {
            return self.check_envelopes(chunk);
        }
        let mut start = 0;
        if self.is_streaming {
            for end in memchr::memchr_iter(b'\n', &chunk) {
                if self.pending_bytes.is_empty() {
                    self.check_line(&chunk[start..end])?;
                } else {
                    let mut line = std::mem::take(&mut self.pending_bytes);
                    line.extend_from_slice(&chunk[start..end]);
                    self.check_line(&line)?;
                }
                start = end + 1;
            }
        }
        self.pending_bytes.extend_from_slice(&chunk[start..]);
        Ok(())
    }

    pub fn finish_response(mut self) -> Result<Answer> {
        if !self.is_streaming {
            let body = std::mem::take(&mut self.pending_bytes);
            self.check_complete_body(std::str::from_utf8(&body).context("the response body is not UTF-8")?)?;
        }
        self.envelope_reader.check_complete()?;
        ensure!(self.state == StreamState::Ended && self.pending_bytes.is_empty(), "the response is incomplete");
        Ok(self.answer)
    }

    fn advance_state(&mut self, expected_state: StreamState, next_state: StreamState, event: &str) -> Result<()> {
        ensure!(self.state == expected_state, "{event} is out of order");
        self.state = next_state;
        Ok(())
    }

    fn check_line(&mut self, line: &[u8]) -> Result<()> {
        let line = std::str::from_utf8(line).context("the stream is not UTF-8")?.trim_ascii_end();
        let Some(data) = line.strip_prefix("data:").map(str::trim_ascii_start) else {
            let is_sse_field =
                line.is_empty() || ["event:", ":", "id:", "retry:"].iter().any(|name| line.starts_with(name));
            ensure!(is_sse_field, "a line is not a server-sent event field");
            return Ok(());
        };
        ensure!(self.state != StreamState::Ended, "an event follows the final event");
        match self.api_kind {
            ApiKind::Messages => self.check_messages_event(parse_json(data)?),
            ApiKind::Responses => self.check_responses_event(parse_json(data)?),
            _ if data == "[DONE]" => self.advance_state(StreamState::Stopped, StreamState::Ended, data),
            _ => self.check_completion(parse_json(data)?),
        }
    }

    fn check_complete_body(&mut self, body: &str) -> Result<()> {
        match self.api_kind {
            ApiKind::Messages => {
                let message: MessagesBody = parse_json(body)?;
                self.answer = collect_answer(&message.content);
                self.state = if message.stop_reason.is_some() { StreamState::Stopped } else { StreamState::Open };
            }
            ApiKind::Responses => {
                self.answer = parse_json::<ResponsesBody>(body)?.to_answer()?;
                self.state = StreamState::Stopped;
            }
            _ => self.check_completion(parse_json(body)?)?,
        }
        ensure!(self.state == StreamState::Stopped, "the response has no stop reason");
        self.state = StreamState::Ended;
        Ok(())
    }

    fn check_completion(&mut self, completion: ChatCompletion) -> Result<()> {
        if let Some(error) = completion.error {
            bail!("error event: {error}");
        }
        for choice in completion.choices.context("a chunk has no choices")? {
            let text = choice.delta.content.map_or(Cow::Borrowed(""), |text| text.0);
            ensure!(text.is_empty() || self.state != StreamState::Stopped, "text follows the finish reason");
            self.answer.append_text(&text);
            self.answer.has_tool_call |= choice.delta.tool_calls.is_some();
            if choice.finish_reason.is_some() {
                self.advance_state(StreamState::NotStarted, StreamState::Stopped, "finish_reason")?;
            }
        }
        Ok(())
    }

    fn check_messages_event(&mut self, event: MessagesEvent) -> Result<()> {
        match event.r#type {
            "error" => bail!("error event: {}", event.error.map_or("", RawValue::get)),
            "message_start" => self.advance_state(StreamState::NotStarted, StreamState::Open, event.r#type),
            "message_delta" if self.has_open_block => bail!("message_delta precedes content_block_stop"),
            "message_delta" if event.delta.stop_reason.is_some() => {
                self.advance_state(StreamState::Open, StreamState::Stopped, event.r#type)
            }
            "message_stop" => self.advance_state(StreamState::Stopped, StreamState::Ended, event.r#type),
            name @ ("content_block_start" | "content_block_delta" | "content_block_stop") => {
                let is_in_order =
                    self.state == StreamState::Open && self.has_open_block != (name == "content_block_start");
                ensure!(is_in_order, "{name} is out of order");
                self.has_open_block = name != "content_block_stop";
                self.answer.append_text(&event.delta.text);
                self.answer.has_tool_call |= event.content_block.r#type == "tool_use";
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_responses_event(&mut self, event: ResponsesEvent) -> Result<()> {
        if let Some(sequence_number) = event.sequence_number {
            ensure!(
                self.next_sequence_number.is_none_or(|expected_number| expected_number == sequence_number),
                "a sequence number is skipped"
            );
            self.next_sequence_number = sequence_number.checked_add(1);
        }
        match event.r#type {
            "error" => bail!("error event: {}", event.message),
            "response.created" => self.advance_state(StreamState::NotStarted, StreamState::Open, event.r#type),
            "response.output_text.delta" => {
                self.answer.append_text(&event.delta);
                self.advance_state(StreamState::Open, StreamState::Open, event.r#type)
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                let final_answer = event.response.context("the final event has no response field")?.to_answer()?;
                ensure!(
                    final_answer.text == self.answer.text,
                    "the concatenated deltas differ from the text of the final response"
                );
                self.answer.has_tool_call = final_answer.has_tool_call;
                self.advance_state(StreamState::Open, StreamState::Ended, event.r#type)
            }
            _ => Ok(()),
        }
    }

    fn check_envelopes(&mut self, chunk: Bytes) -> Result<()> {
        self.envelope_reader.push_chunk(chunk);
        while let Some(envelope) = self.envelope_reader.read_envelope()? {
            ensure!(self.state != StreamState::Ended, "an envelope follows the end-of-stream envelope");
            if !envelope.is_end {
                self.check_frame(&envelope.payload)?;
            } else if let Some(status) = rpc::end_of_stream::decode_payload(&envelope.payload)? {
                bail!(CallError::Upstream(rpc::Error::Server(status)));
            } else {
                self.advance_state(StreamState::Stopped, StreamState::Ended, "the end of the stream")?;
            }
        }
        Ok(())
    }

    /// Reads only the fields of a `GetChatMessageResponse` that the check needs: a full decode allocates for each id.
    fn check_frame(&mut self, frame: &[u8]) -> Result<()> {
        const DELTA_TEXT: u32 = 3;
        const STOP_REASON: u32 = 5;
        const DELTA_TOOL_CALLS: u32 = 6;
        const RESPONSE_DIMENSION_GROUPS: u32 = 28;
        for field in wire::Fields::new(frame) {
            let field = field.context("a frame is not protobuf")?;
            match (field.number, field.value) {
                (DELTA_TEXT, wire::Value::Bytes(text)) => self.answer.append_text(std::str::from_utf8(text)?),
                (DELTA_TOOL_CALLS, _) => self.answer.has_tool_call = true,
                (STOP_REASON | RESPONSE_DIMENSION_GROUPS, _) => self.state = StreamState::Stopped,
                _ => {}
            }
        }
        Ok(())
    }
}

fn parse_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).context("malformed JSON")
}
