//! A test client for every API and transport, and a parser for the responses.

use futures_util::{SinkExt, StreamExt};
use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::fixture::GatewayProcess;
use super::timeout::await_with_timeout;

pub const MODEL: &str = "swe-2-max";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ApiKind {
    Messages,
    Chat,
    Responses,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestMode {
    NonStreaming(ApiKind),
    Streaming(ApiKind),
    WebSocket,
}

pub const API_KINDS: [ApiKind; 3] = [ApiKind::Messages, ApiKind::Chat, ApiKind::Responses];

pub fn list_request_modes() -> impl Iterator<Item = RequestMode> {
    API_KINDS
        .into_iter()
        .flat_map(|api| [RequestMode::NonStreaming(api), RequestMode::Streaming(api)])
        .chain([RequestMode::WebSocket])
}

impl RequestMode {
    pub fn api(self) -> ApiKind {
        match self {
            Self::NonStreaming(api) | Self::Streaming(api) => api,
            Self::WebSocket => ApiKind::Responses,
        }
    }
}

impl ApiKind {
    pub fn path(self) -> &'static str {
        match self {
            Self::Messages => "/v1/messages",
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
        }
    }

    pub fn build_body(self, prompt: &str, is_streaming: bool) -> Value {
        let messages = json!([{"role": "user", "content": prompt}]);
        match self {
            Self::Messages => json!({"model": MODEL, "stream": is_streaming, "max_tokens": 1000, "messages": messages}),
            Self::Chat => json!({"model": MODEL, "stream": is_streaming, "messages": messages}),
            Self::Responses => json!({"model": MODEL, "stream": is_streaming, "input": messages}),
        }
    }
}

#[derive(Debug, Default)]
pub struct ParsedResponse {
    /// On a WebSocket, the status in the error message, or 200.
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// The response contained the API's completion marker.
    pub is_finished: bool,
    pub error: Option<Value>,
}

impl ParsedResponse {
    pub async fn from_request(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let mut parsed_response =
            Self { status: response.status().as_u16(), headers: response.headers().clone(), ..Self::default() };
        let body = response.text().await.unwrap();
        if parsed_response.get_header("content-type").starts_with("text/event-stream") {
            let payloads = body.lines().filter_map(|line| line.strip_prefix("data: "));
            payloads
                .filter(|payload| *payload != "[DONE]")
                .for_each(|payload| parsed_response.apply_event(&serde_json::from_str(payload).unwrap()));
        } else {
            parsed_response.apply_body(&serde_json::from_str(&body).unwrap());
        }
        parsed_response
    }

    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn get_error_message(&self) -> &str {
        self.error.as_ref().and_then(|error| error["message"].as_str()).unwrap_or_default()
    }

    fn apply_event(&mut self, event: &Value) {
        assert!(self.error.is_none(), "an event follows the error: {event}");
        let responses_delta = event.get("delta").filter(|_| event["type"] == "response.output_text.delta");
        let deltas = [event.pointer("/delta/text"), event.pointer("/choices/0/delta/content"), responses_delta];
        self.text.extend(deltas.into_iter().flatten().filter_map(Value::as_str));
        self.is_finished |= matches!(event["type"].as_str(), Some("message_stop" | "response.completed"))
            || event["choices"][0]["finish_reason"].is_string();
        self.error =
            [&event["error"], &event["response"]["error"]].into_iter().find(|error| error.is_object()).cloned();
    }

    fn apply_body(&mut self, body: &Value) {
        let to_array = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let parts = to_array(&body["content"]).into_iter().chain(
            to_array(&body["output"])
                .into_iter()
                .filter(|item| item["type"] == "message")
                .flat_map(|item| to_array(&item["content"])),
        );
        self.text = parts.filter_map(|part| part["text"].as_str().map(str::to_owned)).collect();
        self.text += body["choices"][0]["message"]["content"].as_str().unwrap_or_default();
        self.error = Some(body["error"].clone()).filter(Value::is_object);
        self.is_finished = body["stop_reason"].is_string()
            || body["choices"][0]["finish_reason"].is_string()
            || body["status"] == "completed";
    }
}

impl GatewayProcess {
    pub fn build_turn_request(&self, api: ApiKind, prompt: &str, is_streaming: bool) -> RequestBuilder {
        self.build_post(api.path()).body(api.build_body(prompt, is_streaming).to_string())
    }

    pub fn build_chat_request(&self) -> RequestBuilder {
        self.build_turn_request(ApiKind::Chat, "Hello", false)
    }

    pub async fn send_prompt(&self, mode: RequestMode, prompt: &str) -> ParsedResponse {
        self.send_body(mode, mode.api().build_body(prompt, !matches!(mode, RequestMode::NonStreaming(_)))).await
    }

    pub async fn send_body(&self, mode: RequestMode, body: Value) -> ParsedResponse {
        if mode != RequestMode::WebSocket {
            return ParsedResponse::from_request(self.build_post(mode.api().path()).body(body.to_string())).await;
        }
        let mut socket = self.connect_websocket().await;
        socket.create_response(body).await;
        socket.read_response().await.0
    }

    pub fn format_websocket_url(&self, prefix: &str) -> String {
        format!("{}{prefix}/v1/responses", self.server.url.replace("http:", "ws:"))
    }

    pub async fn connect_websocket(&self) -> WebSocketClient {
        WebSocketClient::from_handshake(self.format_websocket_url("")).await.unwrap()
    }
}

#[derive(Debug)]
pub struct WebSocketClient(pub WebSocketStream<MaybeTlsStream<TcpStream>>);

impl WebSocketClient {
    pub async fn from_handshake(request: impl IntoClientRequest + Unpin) -> tungstenite::Result<Self> {
        let (stream, _) = await_with_timeout("the WebSocket handshake", connect_async(request)).await?;
        Ok(Self(stream))
    }

    pub async fn send_text(&mut self, text: &str) {
        await_with_timeout("a WebSocket write", self.0.send(Message::text(text))).await.unwrap();
    }

    /// Writes `bytes` to the TCP connection without WebSocket framing.
    pub async fn write_raw_bytes(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        await_with_timeout("a TCP write", self.0.get_mut().write_all(bytes)).await
    }

    pub async fn read_message(&mut self) -> Message {
        await_with_timeout("a WebSocket message", self.0.next()).await.unwrap().unwrap()
    }

    pub async fn create_response(&mut self, mut body: Value) {
        body["type"] = "response.create".into();
        self.send_text(&body.to_string()).await;
    }

    pub async fn read_event(&mut self) -> Value {
        serde_json::from_str(self.read_message().await.to_text().unwrap()).unwrap()
    }

    /// Reads one response, and returns it with its last event.
    pub async fn read_response(&mut self) -> (ParsedResponse, Value) {
        let mut response = ParsedResponse::default();
        // Keepalives reset the timeout of each read, so the loop needs its own.
        let read_events = async {
            loop {
                let event = self.read_event().await;
                response.apply_event(&event);
                if response.is_finished || response.error.is_some() {
                    return event;
                }
            }
        };
        let last_event = await_with_timeout("the end of a WebSocket response", read_events).await;
        response.status = last_event["status"].as_u64().unwrap_or(200) as u16;
        (response, last_event)
    }
}
