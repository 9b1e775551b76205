//! The conversation state of one WebSocket, where a request references the previous response and sends only new input.

use http::HeaderMap;
use llm::{Failure, Message};
use serde::Deserialize;

use crate::client::Client;
use crate::decoded_request::{DecodedRequest, Transport};
use crate::encoder::{ApiWriter, Encoder};
use crate::error::ErrorFormatter;
use crate::json::{self, object, to_vec};
use crate::request::{self, validate_name};
use crate::request_error::{RequestError, require_field};
use crate::responses::{ConversationContext, RequestBody, build_unknown_response_error, format_response_id};

/// Equal to the HTTP body limit. A larger conversation is evicted, and the client must resend the full history.
const MAX_CONVERSATION_BYTES: usize = 32 << 20;

/// Stores the latest response and its decoded history. Requests are processed one at a time.
pub struct WebSocketSession {
    headers: HeaderMap,
    latest_response: Option<LatestResponse>,
    pending_turn: Option<PendingTurn>,
}

#[derive(Default)]
struct LatestResponse {
    id: String,
    context: ConversationContext,
    size_bytes: usize,
}

/// The input of an unfinished turn. It is not committed, so the client may resend it after a failure.
struct PendingTurn {
    context: ConversationContext,
    is_continuation: bool,
}

#[derive(Debug)]
pub enum SessionRequest {
    Turn(DecodedRequest),
    /// The client only uploads context. The response must consist of an empty [`llm::Event::Finish`].
    Prewarm(DecodedRequest),
}

impl WebSocketSession {
    /// `headers` are the headers of the upgrade request.
    pub fn new(headers: &HeaderMap) -> Self {
        Self { headers: headers.clone(), latest_response: None, pending_turn: None }
    }

    /// Decodes `message` into a request with its full history.
    pub fn decode_message(&mut self, message: &[u8]) -> Result<SessionRequest, Failure> {
        self.pending_turn = None;
        let text = json::decode_utf8(message)?;
        let (mut body, mut dropped_parameters) = request::decode_body::<RequestBody>(&text)?;
        let stream_id = validate_name(body.stream_id.take(), "stream_id")?;
        match require_field(body.kind.as_deref(), "type")? {
            "response.create" => {}
            unknown_type => return Err(RequestError::new_unsupported("type", unknown_type).into()),
        }
        let mut context = match (&body.previous_response_id, &self.latest_response) {
            (None, _) => ConversationContext::default(),
            (Some(id), Some(latest_response)) if *id == latest_response.id => latest_response.context.clone(),
            (Some(_), _) => return Err(build_unknown_response_error("a connection stores only its latest response")),
        };
        let input = body.take_input(&mut dropped_parameters)?;
        context.merge_context(input.context.clone());

        let (is_continuation, is_prewarm) = (body.previous_response_id.is_some(), body.generate == Some(false));
        let transport = Transport::WebSocket { stream_id };
        let decoded_request =
            body.into_decoded_request(context, input.is_compaction, transport, &self.headers, dropped_parameters)?;
        self.pending_turn = Some(PendingTurn { context: input.context, is_continuation });
        Ok(if is_prewarm { SessionRequest::Prewarm(decoded_request) } else { SessionRequest::Turn(decoded_request) })
    }

    /// Ends the pending turn with its `encoder`, whatever the outcome. Only a finished response can be continued.
    pub fn finish_turn(&mut self, encoder: Encoder) {
        let Some(PendingTurn { mut context, is_continuation }) = self.pending_turn.take() else { return };
        let ApiWriter::Responses(writer) = encoder.writer else { return };
        if writer.answer.finish.is_none() {
            return;
        }
        if !writer.answer.blocks.is_empty() {
            context.messages.push(Message::Assistant(writer.answer.blocks));
        }
        let mut latest_response = self.latest_response.take().filter(|_| is_continuation).unwrap_or_default();
        latest_response.id = format_response_id(&encoder.metadata);
        latest_response.size_bytes += measure_json_size(&context);
        latest_response.context.merge_context(context);
        self.latest_response =
            Some(latest_response).filter(|latest_response| latest_response.size_bytes <= MAX_CONVERSATION_BYTES);
    }

    pub fn clear_conversation(&mut self) {
        self.latest_response = None;
    }

    /// The JSON size of the conversation that the next request may continue.
    pub fn conversation_bytes(&self) -> usize {
        self.latest_response.as_ref().map_or(0, |latest_response| latest_response.size_bytes)
    }

    /// Formats the error event for a `message` that failed before it had an encoder, possibly before it was decoded.
    pub fn format_error(&self, message: &[u8], failure: &Failure, request_id: &str) -> String {
        let error = object! { "type": "error" }.with_optional("stream_id", parse_stream_id(message));
        let formatter = ErrorFormatter { failure, request_id, client: Client::from_headers(&self.headers) };
        String::from_utf8_lossy(&to_vec(error.with_fields(formatter.build_websocket_error()))).into_owned()
    }
}

fn parse_stream_id(message: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct StreamIdField {
        stream_id: Option<String>,
    }
    let StreamIdField { stream_id } = serde_json::from_slice(json::strip_bom(message)).ok()?;
    validate_name(stream_id, "stream_id").ok()?
}

/// Returns the size of `context` as JSON. Each item is measured once, when it is added to the conversation.
fn measure_json_size(context: &ConversationContext) -> usize {
    to_vec((&context.messages, &context.declarations.tools)).len()
}
