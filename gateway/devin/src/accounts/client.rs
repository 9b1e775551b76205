//! Authenticated calls for one account. Every RPC is made here, and none during an account-wide cooldown.

use std::sync::Arc;
use std::time::Duration;

use account::{ClientIdentity, Credential, ErrorClass, LimitKind};
use bytes::Bytes;
use devin_proto::api::{self, GetChatMessageRequest as Chat};
use devin_proto::common::Metadata;
use llm::{CooldownScope, Failure, FailureKind, FailureStage};
use prost::Message;
use recording::Recorder;
use rpc::{Client, MessageStream};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

use super::account_key::AccountKey;
use super::cooldowns::{ActiveCooldown, CooldownTable, build_rate_limit_failure};
use crate::call_error::CallError;
use crate::model::ModelSpec;

/// The catalog, the slowest unary call, takes up to 15 s.
const UNARY_TIMEOUT: Duration = Duration::from_secs(45);
/// A smaller prompt is sent without gzip, which takes more CPU time than the rest of a turn.
const MIN_COMPRESSED_PROMPT_BYTES: usize = 1 << 20;

pub struct AccountClient {
    name: String,
    credential_provider: account::Account,
    rpc_client: Client,
    identity: ClientIdentity,
    cooldowns: Arc<CooldownTable>,
}

pub fn build_not_logged_in_failure() -> Failure {
    CallError::from(account::Error::NotLoggedIn).failure
}

impl AccountClient {
    pub fn new(
        name: String,
        credential_provider: account::Account,
        rpc_client: Client,
        identity: ClientIdentity,
        cooldowns: Arc<CooldownTable>,
    ) -> Self {
        Self { name, credential_provider, rpc_client, identity, cooldowns }
    }

    /// Returns the currently stored credential. Performs no network I/O.
    pub fn find_credential(&self) -> Result<Credential, Failure> {
        self.credential_provider.load_credential().map_err(|error| CallError::from(error).failure)
    }

    pub fn key(&self) -> AccountKey<'_> {
        AccountKey { name: &self.name, credential_provider: &self.credential_provider }
    }

    pub fn start_cooldown(&self, scope: CooldownScope, duration: Duration, reason: &str) {
        self.cooldowns.start_cooldown(self.key(), scope, duration, reason);
    }

    /// Returns the longest cooldown that covers `model`, or a call without a model if it is `None`.
    pub fn find_cooldown(&self, model: Option<&ModelSpec>, now: Instant) -> Option<ActiveCooldown> {
        self.cooldowns.find_longest(self.key(), model, now)
    }

    /// Opens a chat with `model`, whose message is `attempt_fields` followed by `prompt`. It is sent when polled.
    pub async fn open_chat(
        &self,
        model: &ModelSpec,
        attempt_fields: Chat,
        prompt: Bytes,
        recorder: Option<Recorder>,
    ) -> Result<ChatStream, CallError> {
        let credential = apply_unary_timeout(self.acquire_credential()).await?;
        let attempt_fields = Chat { metadata: Some(credential.build_metadata(&self.identity)), ..attempt_fields };
        let mut call = credential.build_call(api::GET_CHAT_MESSAGE, attempt_fields.encode_to_vec());
        let should_compress = prompt.len() >= MIN_COMPRESSED_PROMPT_BYTES;
        call.message.push(prompt);
        call.recorder = recorder;
        if should_compress {
            let map_join_error =
                |error| CallError::from_transient_message(format!("cannot compress the request: {error}"));
            call = spawn_blocking(|| call.compress_message()).await.map_err(map_join_error)?;
        }
        // A router may have assigned `model` after the scheduler selected this account.
        self.check_cooldown(Some(model))?;
        Ok(ChatStream { frames: self.rpc_client.call_streaming(call), credential })
    }

    pub async fn call_unary<Request: Message, Response: Message + Default>(
        &self,
        path: &'static str,
        build_request: impl FnOnce(Metadata) -> Request,
        recorder: Option<Recorder>,
    ) -> Result<Response, CallError> {
        apply_unary_timeout(async {
            let credential = self.acquire_credential().await?;
            let mut call =
                credential.build_call(path, build_request(credential.build_metadata(&self.identity)).encode_to_vec());
            call.recorder = recorder;
            let response =
                self.rpc_client.call_unary(call).await.map_err(|error| self.classify_error(error, &credential))?;
            let map_decode_error =
                |error| CallError::from_transient_message(format!("cannot decode the response of {path}: {error}"));
            Response::decode(response).map_err(map_decode_error)
        })
        .await
    }

    /// Makes a unary call that belongs to no turn. Retries once, and only after a rejected credential.
    pub async fn call_outside_turn<Request: Message, Response: Message + Default>(
        &self,
        path: &'static str,
        build_request: impl Fn(Metadata) -> Request,
    ) -> Result<Response, Failure> {
        let response = match self.call_unary(path, &build_request, None).await {
            Err(CallError { class: ErrorClass::InvalidCredential, .. }) => {
                self.call_unary(path, &build_request, None).await
            }
            response => response,
        };
        let CallError { class, failure, .. } = match response {
            Ok(response) => return Ok(response),
            Err(call_error) => call_error,
        };
        if let ErrorClass::RateLimited(LimitKind::Messages, _) = class
            && let FailureKind::RateLimited { retry_after } = failure.kind
        {
            self.start_cooldown(CooldownScope::All, retry_after, &failure.message);
        }
        Err(failure)
    }

    /// Classifies the `error` of a call that used `credential`, and invalidates the credential if it was rejected.
    pub fn classify_error(&self, error: rpc::Error, credential: &Credential) -> CallError {
        let call_error = CallError::from(error).with_identity(&self.identity);
        if call_error.class == ErrorClass::InvalidCredential {
            self.credential_provider.invalidate_credential(credential);
        }
        call_error
    }

    async fn acquire_credential(&self) -> Result<Credential, CallError> {
        self.check_cooldown(None)?;
        // This may perform an RPC, during which another turn may start a cooldown.
        let credential = self.credential_provider.get_credential(&self.rpc_client, &self.identity).await;
        let credential = credential.map_err(|error| CallError::from(error).with_identity(&self.identity))?;
        self.check_cooldown(None).map(|()| credential)
    }

    /// The error is transient, so that the turn returns to the scheduler to fail over or to queue.
    fn check_cooldown(&self, model: Option<&ModelSpec>) -> Result<(), CallError> {
        let now = Instant::now();
        let Some(active_cooldown) = self.find_cooldown(model, now) else { return Ok(()) };
        Err(CallError {
            class: ErrorClass::Transient,
            known_error: None,
            failure: build_rate_limit_failure(Some(&active_cooldown.cooldown), active_cooldown.end_time - now),
        })
    }
}

pub struct ChatStream {
    pub frames: MessageStream,
    pub credential: Credential,
}

async fn apply_unary_timeout<T>(call: impl Future<Output = Result<T, CallError>>) -> Result<T, CallError> {
    timeout(UNARY_TIMEOUT, Box::pin(call)).await.unwrap_or_else(|_| {
        let message = format!("the upstream did not respond within {} s", UNARY_TIMEOUT.as_secs());
        Err(Failure::new(FailureKind::Timeout, FailureStage::UpstreamConnect, message).into())
    })
}
