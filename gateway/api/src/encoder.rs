//! The response encoder, which dispatches to the writer of the request's API.

use llm::{Answer, Event, Failure};

use crate::client::Client;
use crate::decoded_request::{ApiOptions, ResponseOptions};
use crate::error::ErrorFormatter;
use crate::json::object;
use crate::metadata::ResponseMetadata;
use crate::sse::{write_data_event, write_sse_event};
use crate::{chat, messages, responses};

/// Encodes one response: as server-sent events, as one line per WebSocket message, or as a non-streaming body.
///
/// Each `write_*` call appends only complete events, preceded by the stream's opening events if those are not yet
/// written. A call may append nothing, and always appends nothing after [`Event::Finish`] or a failure.
pub struct Encoder {
    pub(crate) metadata: ResponseMetadata,
    client: Client,
    pub(crate) writer: ApiWriter,
    is_ended: bool,
}

pub(crate) enum ApiWriter {
    Messages(messages::MessagesWriter),
    Chat(chat::ChatWriter),
    Responses(responses::ResponsesWriter),
}

impl Encoder {
    /// `created_at` is in Unix seconds.
    pub fn new(response_options: ResponseOptions, request_id: &str, model: &str, created_at: i64) -> Self {
        let writer = match response_options.options {
            ApiOptions::Messages(options) => ApiWriter::Messages(messages::MessagesWriter::new(options)),
            ApiOptions::Chat(options) => ApiWriter::Chat(chat::ChatWriter::new(options)),
            ApiOptions::Responses(options) => ApiWriter::Responses(responses::ResponsesWriter::new(options)),
        };
        let metadata = ResponseMetadata { request_id: request_id.to_owned(), model: model.to_owned(), created_at };
        Self { metadata, client: response_options.client, writer, is_ended: false }
    }

    /// Sets the resolved model, which a queued turn learns only after its first keepalives.
    pub fn set_model(&mut self, model: &str) {
        model.clone_into(&mut self.metadata.model);
    }

    pub fn write_event(&mut self, event: Event, buffer: &mut Vec<u8>) {
        if self.is_ended {
            return;
        }
        self.is_ended = matches!(event, Event::Finish(_));
        match &mut self.writer {
            ApiWriter::Messages(writer) => writer.write_event(&self.metadata, event, buffer),
            ApiWriter::Chat(writer) => writer.write_event(&self.metadata, event, buffer),
            ApiWriter::Responses(writer) => writer.write_event(&self.metadata, event, buffer),
        }
    }

    /// Writes an event that adds no content but resets the client's idle timer.
    pub fn write_keepalive(&mut self, buffer: &mut Vec<u8>) {
        if self.is_ended {
            return;
        }
        match &mut self.writer {
            ApiWriter::Messages(writer) => writer.write_keepalive(&self.metadata, self.client, buffer),
            ApiWriter::Chat(_) => buffer.extend_from_slice(b": keepalive\n\n"),
            ApiWriter::Responses(writer) => writer.write_keepalive(&self.metadata, buffer),
        }
    }

    /// Ends the stream with an error event. Open blocks are not closed, so that no client treats them as complete.
    pub fn write_failure(&mut self, failure: &Failure, buffer: &mut Vec<u8>) {
        if self.is_ended {
            return;
        }
        self.is_ended = true;
        let formatter = ErrorFormatter { failure, request_id: &self.metadata.request_id, client: self.client };
        match &mut self.writer {
            ApiWriter::Messages(_) => write_sse_event(buffer, "error", formatter.build_anthropic_error()),
            ApiWriter::Chat(_) => {
                write_data_event(buffer, object! { "error": formatter.build_openai_error(formatter.get_error_code()) })
            }
            ApiWriter::Responses(writer) => writer.write_failure(&self.metadata, formatter, buffer),
        }
    }

    /// Whether `failure` must be sent as a stream event even if an HTTP status is still possible: Codex retries a 403.
    pub fn requires_stream_error(&self, failure: &Failure) -> bool {
        let is_responses_api = matches!(self.writer, ApiWriter::Responses(_));
        is_responses_api && self.client.is_codex() && failure.is_refusal()
    }

    /// Encodes `answer` as the body of a non-streaming response.
    pub fn encode_response(&self, answer: &Answer) -> Vec<u8> {
        match &self.writer {
            ApiWriter::Messages(writer) => writer.encode_response(&self.metadata, answer),
            ApiWriter::Chat(writer) => writer.encode_response(&self.metadata, answer),
            ApiWriter::Responses(writer) => writer.encode_response(&self.metadata, answer),
        }
    }
}
