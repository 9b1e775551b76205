use std::time::Duration;

use bytes::Bytes;
use devin_proto::api::{self, ChatMessageRequestType, GetChatMessageRequest, GetChatMessageResponse};
use devin_proto::chat::chat_tool_choice::Choice;
use devin_proto::chat::{ChatMessagePrompt, ChatToolChoice, ChatToolDefinition};
use devin_proto::common::{ChatMessageSource, ChatToolCall, CompletionConfiguration, Metadata, ModelUsageStats};
use devin_proto::cortex::CortexTrajectoryReference;
use futures_util::StreamExt;
use http_body_util::BodyExt;
use prost::Message;
use rpc::{Call, Client, ClientOptions, Error, Status, TransportError, envelope};
use stub::Stub;

pub const TOKEN: &str = "dummy-token";
pub const CLAUDE_MODEL: &str = "claude-sonnet-4-6";

/// Fails the test if `future` takes more than a minute of real time.
pub async fn await_with_timeout<T>(future: impl Future<Output = T>) -> T {
    mock::run_with_timeout(Duration::from_secs(60), future).await.unwrap()
}

pub fn build_metadata(token: &str) -> Option<Metadata> {
    Some(Metadata { api_key: token.to_owned(), ..Default::default() })
}

pub fn build_request(model: &str, messages: impl IntoIterator<Item = ChatMessagePrompt>) -> GetChatMessageRequest {
    GetChatMessageRequest {
        metadata: build_metadata(TOKEN),
        chat_model_uid: model.to_owned(),
        chat_message_prompts: messages.into_iter().collect(),
        request_type: ChatMessageRequestType::Cascade.into(),
        configuration: Some(CompletionConfiguration { temperature: 1.0, ..Default::default() }),
        trajectory_reference: Some(CortexTrajectoryReference { trajectory_id: "t".to_owned(), ..Default::default() }),
        cascade_id: "c".to_owned(),
        ..Default::default()
    }
}

pub fn build_text_request(text: &str) -> GetChatMessageRequest {
    build_request(stub::DEFAULT_MODEL, [build_user_message(text)])
}

pub fn apply_edit<T>(mut value: T, edit: impl FnOnce(&mut T)) -> T {
    edit(&mut value);
    value
}

pub fn build_message(source: ChatMessageSource, text: &str) -> ChatMessagePrompt {
    ChatMessagePrompt { source: source.into(), prompt: text.to_owned(), ..Default::default() }
}

pub fn build_user_message(text: &str) -> ChatMessagePrompt {
    build_message(ChatMessageSource::User, text)
}

pub fn build_assistant_message(text: &str) -> ChatMessagePrompt {
    build_message(ChatMessageSource::System, text)
}

pub fn build_calls_message(ids: &[&str]) -> ChatMessagePrompt {
    let build_call = |id: &&str| ChatToolCall {
        id: (*id).to_owned(),
        name: "fs.read".to_owned(),
        arguments_json: "{}".to_owned(),
        ..Default::default()
    };
    ChatMessagePrompt { tool_calls: ids.iter().map(build_call).collect(), ..build_assistant_message("") }
}

pub fn build_result_message(id: &str) -> ChatMessagePrompt {
    ChatMessagePrompt { tool_call_id: id.to_owned(), ..build_message(ChatMessageSource::Tool, "done") }
}

pub fn build_tool(name: &str, schema: &str) -> ChatToolDefinition {
    ChatToolDefinition { name: name.to_owned(), json_schema_string: schema.to_owned(), ..Default::default() }
}

pub fn set_tool_choice(choice: Choice, request: GetChatMessageRequest) -> GetChatMessageRequest {
    GetChatMessageRequest { tool_choice: Some(ChatToolChoice { choice: Some(choice) }), ..request }
}

pub fn build_client() -> Client {
    Client::new(ClientOptions::default()).unwrap()
}

/// Builds a call with the `Basic TOKEN-TOKEN` authorization header.
pub fn build_authenticated_call(stub: &Stub, path: &'static str, token: &str, message: &impl Message) -> Call {
    let mut call = Call::new(stub.url().parse().unwrap(), path, message.encode_to_vec());
    call.headers.insert("authorization", format!("Basic {token}-{token}").parse().unwrap());
    call
}

pub fn build_chat_call(stub: &Stub, request: &GetChatMessageRequest) -> Call {
    build_authenticated_call(stub, api::GET_CHAT_MESSAGE, &request.metadata.as_ref().unwrap().api_key, request)
}

/// Builds a call whose request has only Metadata.
pub fn build_metadata_call(stub: &Stub, path: &'static str, token: &str) -> Call {
    build_authenticated_call(stub, path, token, &api::GetCliModelConfigsRequest { metadata: build_metadata(token) })
}

pub async fn send_raw_unary(call: Call) -> Result<Bytes, Error> {
    await_with_timeout(build_client().call_unary(call)).await
}

pub async fn send_unary<R: Message + Default>(call: Call) -> Result<R, Error> {
    Ok(R::decode(send_raw_unary(call).await?).unwrap())
}

pub async fn send_chat(stub: &Stub, request: &GetChatMessageRequest) -> ChatResponse {
    collect_stream(&build_client(), build_chat_call(stub, request)).await
}

pub async fn collect_stream(client: &Client, call: Call) -> ChatResponse {
    let (mut raw_frames, mut error) = (Vec::new(), None);
    for item in await_with_timeout(client.call_streaming(call).collect::<Vec<_>>()).await {
        match item {
            Ok(frame) => raw_frames.push(frame),
            Err(failure) => error = Some(failure),
        }
    }
    ChatResponse {
        frames: raw_frames.iter().filter_map(|frame| Message::decode(frame.clone()).ok()).collect(),
        raw_frames,
        error,
    }
}

pub fn build_envelope(flags: u8, payload: &[u8]) -> Vec<u8> {
    apply_edit(Vec::new(), |body| envelope::encode_envelope(flags, payload, body))
}

pub fn build_http_request(path: &str, body: Vec<u8>) -> http::Request<Bytes> {
    let request = http::Request::post(path).header("content-type", "application/connect+proto");
    request.header("authorization", format!("Basic {TOKEN}-{TOKEN}")).body(body.into()).unwrap()
}

/// Returns the chunks of a chat response, each with the milliseconds since the request. Uses no socket.
pub async fn collect_timed_chunks(stub: &Stub, request: &GetChatMessageRequest) -> Vec<(u128, Bytes)> {
    let start_time = tokio::time::Instant::now();
    let mut call = build_http_request(api::GET_CHAT_MESSAGE, build_envelope(0, &request.encode_to_vec()));
    call.headers_mut().extend(build_chat_call(stub, request).headers);
    let body = await_with_timeout(stub.call(call)).await.unwrap().into_body();
    await_with_timeout(
        body.into_data_stream().map(|chunk| (start_time.elapsed().as_millis(), chunk.unwrap())).collect(),
    )
    .await
}

#[derive(Debug)]
pub struct ChatResponse {
    pub raw_frames: Vec<Bytes>,
    pub frames: Vec<GetChatMessageResponse>,
    pub error: Option<Error>,
}

impl ChatResponse {
    pub fn join_text(&self) -> String {
        self.frames.iter().map(|frame| frame.delta_text.as_str()).collect()
    }

    pub fn iter_call_deltas(&self) -> impl Iterator<Item = &ChatToolCall> {
        self.frames.iter().flat_map(|frame| &frame.delta_tool_calls)
    }

    pub fn find_signature_frame(&self) -> &GetChatMessageResponse {
        self.frames.iter().find(|frame| !frame.delta_signature.is_empty()).unwrap()
    }

    pub fn find_final_usage(&self) -> &ModelUsageStats {
        self.frames.iter().filter_map(|frame| frame.usage.as_ref()).next_back().unwrap()
    }

    pub fn expect_status(&self) -> &Status {
        match &self.error {
            Some(Error::Server(status)) => status,
            error => panic!("not a Connect error: {error:?}"),
        }
    }

    /// Returns the kind of the error or, without one, of the last frame.
    pub fn describe_outcome(&self) -> String {
        match &self.error {
            None => classify_frame(self.frames.last().unwrap()),
            Some(Error::Server(status)) => status.code.to_string(),
            Some(Error::Transport(TransportError::Reset(_))) => "Reset".to_owned(),
            Some(Error::Transport(transport_error)) => {
                format!("{transport_error:?}").split([' ', '(']).next().unwrap().to_owned()
            }
            Some(Error::UnexpectedHttpResponse { status }) => status.to_string(),
        }
    }

    /// Returns the frame kinds in order, without consecutive duplicates.
    pub fn describe_frames(&self) -> String {
        let mut kinds: Vec<_> = self.frames.iter().map(classify_frame).collect();
        kinds.dedup();
        kinds.join(" ")
    }
}

fn classify_frame(frame: &GetChatMessageResponse) -> String {
    let kinds = [
        ("thinking", !frame.delta_thinking.is_empty()),
        ("text", !frame.delta_text.is_empty()),
        ("call", !frame.delta_tool_calls.is_empty()),
        (if frame.thinking_redacted { "redacted" } else { "signature" }, !frame.delta_signature.is_empty()),
        (&format!("{:?}", frame.stop_reason()), frame.stop_reason != 0),
        ("counts", frame.usage.as_ref().is_some_and(|usage| usage.input_tokens > 0)),
        ("statistics", !frame.response_dimension_groups.is_empty()),
    ];
    let present_kinds: Vec<_> = kinds.iter().filter(|(_, is_present)| *is_present).map(|(name, _)| *name).collect();
    if present_kinds.is_empty() { "-".to_owned() } else { present_kinds.join("+") }
}
