//! The upstream client, which applies the credential, the timeout and the recorder to each call.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::time::SystemTime;

use account::{Account, ClientIdentity, Credential, Login};
use anyhow::{Context, Result};
use bytes::Bytes;
use devin_proto::api;
use devin_proto::common::Metadata;
use futures_util::TryStreamExt;
use prost::Message;
use prost_reflect::DescriptorPool;
use recording::{Recorder, Scrub};
use rpc::{Call, Client, HttpVersion};

use crate::call_error::CallError;
use crate::options::CommonOptions;
use crate::turn::Turn;

pub struct UpstreamClient {
    pub options: CommonOptions,
    pub identity: ClientIdentity,
    client: Client,
    account: Account,
    /// The scrubber for `--schema`. Unset when the pinned schema is in use.
    scrubber: OnceCell<Arc<dyn Scrub>>,
    recorder: RefCell<Option<Recorder>>,
    recording_count: Cell<usize>,
}

impl UpstreamClient {
    /// Does not load the credential, because a call to another service needs none.
    pub fn new(options: CommonOptions) -> Result<Self> {
        let mut identity = ClientIdentity::default();
        identity.name = options.client_name.clone().unwrap_or(identity.name);
        identity.version = options.client_version.clone().unwrap_or(identity.version);
        let http_version = if options.http2 { HttpVersion::V2 } else { HttpVersion::V1 };
        Ok(Self {
            client: Client::new(rpc::ClientOptions { proxy: options.proxy.clone(), http_version })?,
            account: Account::new(
                options.token.clone().map_or(Login::Discover, Login::Token),
                options.base_url.clone(),
            ),
            identity,
            options,
            scrubber: OnceCell::new(),
            recorder: RefCell::default(),
            recording_count: Cell::default(),
        })
    }

    /// Scrubs subsequent recordings with the field definitions of `schema`.
    pub fn set_scrub_schema(&self, schema: &DescriptorPool) {
        self.scrubber.get_or_init(|| account::build_schema_scrubber(schema));
    }

    pub async fn get_credential(&self) -> Result<Credential> {
        Ok(self.run_with_timeout(self.account.get_credential(&self.client, &self.identity)).await??)
    }

    pub async fn build_metadata(&self) -> Result<Option<Metadata>> {
        Ok(Some(self.get_credential().await?.build_metadata(&self.identity)))
    }

    /// Builds a signed call. `request` must contain the result of [`build_metadata`](Self::build_metadata).
    pub async fn build_call(&self, path: &str, request: &impl Message) -> Result<Call> {
        Ok(self.get_credential().await?.build_call(path.to_owned(), request.encode_to_vec()))
    }

    pub async fn call_unary<Response: Message + Default>(
        &self,
        path: &str,
        request: &impl Message,
    ) -> Result<Response> {
        let response = self.send_unary(self.build_call(path, request).await?).await?;
        Ok(Response::decode(response).map_err(CallError::Decode)?)
    }

    pub async fn send_unary(&self, call: Call) -> Result<Bytes> {
        let call = self.attach_recorder(call)?;
        Ok(self.run_with_timeout(self.client.call_unary(call)).await?.map_err(CallError::Upstream)?)
    }

    pub async fn send_streaming(&self, call: Call, mut on_message: impl FnMut(Bytes) -> Result<()>) -> Result<()> {
        let mut messages = self.client.call_streaming(self.attach_recorder(call)?);
        let read_messages = async {
            while let Some(message) = messages.try_next().await.map_err(CallError::Upstream)? {
                on_message(message)?;
            }
            Ok(())
        };
        self.run_with_timeout(read_messages).await?
    }

    /// Sends a chat call and collects its frames. A [`CallError`] is returned in [`Turn::error`].
    pub async fn send_chat(
        &self,
        call: Call,
        mut on_frame: impl FnMut(&api::GetChatMessageResponse, &[u8]) -> Result<()>,
    ) -> Result<Turn> {
        let mut frames = Vec::new();
        let stream_future = self.send_streaming(call, |bytes| {
            let frame = Message::decode(&bytes[..]).map_err(CallError::Decode)?;
            on_frame(&frame, &bytes)?;
            frames.push(frame);
            Ok(())
        });
        let error = stream_future.await.err().map(anyhow::Error::downcast).transpose()?;
        Ok(Turn { frames, error })
    }

    /// Calls `AssignModel` for the router named in `chat_request`, and sets the assigned model and JWT in the request.
    pub async fn assign_model(&self, chat_request: &mut api::GetChatMessageRequest) -> Result<api::ModelAssignment> {
        let request = api::AssignModelRequest {
            metadata: self.build_metadata().await?,
            model_router_uid: chat_request.chat_model_uid.clone(),
            cascade_id: chat_request.cascade_id.clone(),
            chat_message_prompt: chat_request.chat_message_prompts.last().cloned(),
            ..Default::default()
        };
        let response: api::AssignModelResponse = self.call_unary(api::ASSIGN_MODEL, &request).await?;
        let assignment = response.assignment.unwrap_or_default();
        chat_request.chat_model_uid = assignment.model_uid.clone();
        chat_request.model_assignment_jwt = Some(assignment.assignment_jwt.clone());
        Ok(assignment)
    }

    async fn run_with_timeout<T>(&self, future: impl Future<Output = T>) -> Result<T, CallError> {
        tokio::time::timeout(self.options.timeout, future).await.map_err(|_| CallError::Timeout(self.options.timeout))
    }

    /// Attaches the current recorder to `call`, opening a recording if none is open.
    fn attach_recorder(&self, mut call: Call) -> Result<Call> {
        if self.recorder.borrow().is_none() {
            self.open_recording(call.path.rsplit('/').next().unwrap_or_default())?;
        }
        call.recorder = self.recorder.borrow().clone();
        Ok(call)
    }

    /// With `--record`, opens a recording for subsequent calls. File names end in `label` and sort in request order.
    pub fn open_recording(&self, label: &str) -> Result<()> {
        self.close_recording()?;
        let Some(directory) = &self.options.record_directory else { return Ok(()) };
        let timestamp = humantime::format_rfc3339_micros(SystemTime::now()).to_string().replace(['-', ':'], "");
        let sequence_number = self.recording_count.replace(self.recording_count.get() + 1);
        let path = directory.join(format!("{timestamp}-{sequence_number:03}-{label}.{}", recording::EXTENSION));
        let scrubber = self.scrubber.get().cloned().unwrap_or_else(account::build_scrubber);
        let recorder = std::fs::create_dir_all(directory).and_then(|()| Recorder::create_file(&path, scrubber));
        self.recorder.replace(Some(recorder.with_context(|| format!("cannot record to {}", path.display()))?));
        Ok(())
    }

    pub fn close_recording(&self) -> Result<()> {
        self.recorder.take().map_or(Ok(()), |recorder| recorder.flush()).context("cannot write the recording")
    }
}
