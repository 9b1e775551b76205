//! One prompt and its answer, with retries. The prompt is never sent again after an event was emitted.

use std::sync::Arc;
use std::task::{Context, Poll};

use account::{ErrorClass, KnownError};
use devin_proto::api::GetChatMessageRequest as Chat;
use devin_proto::cortex::{CortexStepType, CortexTrajectoryReference, CortexTrajectoryType};
use llm::{DroppedParameters, Event, Failure, FailureKind, FailureStage, StopReason, TurnPhase};
use rpc::Code;

use super::attempt::Attempt;
use super::context::TurnContext;
use super::model_route::RoutedModel;
use super::retry_policy::RetryPolicy;
use super::timeouts::StreamTimeouts;
use crate::accounts::Account;
use crate::call_error::CallError;
use crate::ids;
use crate::prompt::{EncodedPrompt, FallbackCache, FallbackSearch, apply_capabilities, build_overflow_failure};
use crate::response::{DecodeError, ResponseDecoder, ResponseOutcome};
use crate::tool_mapping::DecodeOptions;

/// From this size on, the upstream may report an overflow as an internal error.
const OPAQUE_OVERFLOW_BYTES: usize = 512 << 10;
const MISSING_SIGNATURE_MESSAGE: &str = "Gemini returned an empty answer because the latest tool call has no signature: \
    another model made the call, or the gateway restarted since. Remove that call and its result, or use another model";
/// From this share of the context window on, E14 counts as an overflow, because the estimate can be too low.
const NEAR_OVERFLOW_PERCENT: u64 = 80;

pub struct RetryingCall {
    pub prompt: EncodedPrompt,
    pub decode_options: Arc<DecodeOptions>,
    purpose: CallPurpose,
    attempt: Option<Attempt>,
    retry_policy: RetryPolicy,
    /// An event was emitted.
    is_committed: bool,
    /// Set while `prompt` is a fallback.
    fallback_search: Option<Box<FallbackSearch>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallPurpose {
    Answer,
    /// The answer may request a search, after which the prompt is needed again.
    AnswerOrSearch,
    Summary,
}

impl RetryingCall {
    pub fn new(prompt: EncodedPrompt, decode_options: Arc<DecodeOptions>, purpose: CallPurpose) -> Self {
        Self {
            prompt,
            decode_options,
            purpose,
            attempt: None,
            retry_policy: RetryPolicy::default(),
            is_committed: false,
            fallback_search: None,
        }
    }

    /// Ready when [`Self::take_event`] has an event, or else when [`Self::advance_call`] must run.
    pub fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        self.attempt.as_mut().map_or(Poll::Ready(()), |attempt| attempt.poll_ready(cx))
    }

    pub fn take_event(&mut self, context: &mut TurnContext) -> Option<Event> {
        if !self.is_committed && self.attempt.as_ref()?.decoder.has_event() {
            self.commit_response(context);
        }
        self.attempt.as_mut()?.decoder.pop_event()
    }

    /// Starts the next attempt, or handles the finished one. Returns the outcome when the call is complete.
    pub async fn advance_call(&mut self, context: &mut TurnContext) -> Result<Option<ResponseOutcome>, Failure> {
        let Some(attempt) = self.attempt.take() else { return self.start_attempt(context).await.map(|()| None) };
        let account = attempt.account.clone();
        // A normal stop without content is a known upstream defect, so it is retried once and then accepted.
        let is_empty = attempt.decoder.is_empty() && !self.is_committed;
        let is_retryable_if_empty = is_empty && self.retry_policy.has_opaque_retry();
        let call_error = match attempt.into_outcome() {
            Ok(outcome) if is_retryable_if_empty && outcome.reason == StopReason::EndTurn => DecodeError::Empty.into(),
            Ok(outcome)
                if is_empty && outcome.reason == StopReason::EndTurn && self.prompt.lacks_required_signature() =>
            {
                let kind = FailureKind::InvalidRequest { parameter: Some("messages".into()) };
                return Err(Failure::new(kind, FailureStage::ProviderStream, MISSING_SIGNATURE_MESSAGE));
            }
            Ok(outcome) => {
                self.commit_response(context);
                return Ok(Some(outcome));
            }
            Err(call_error) => call_error,
        };
        self.recover_from_error(context, &account, call_error).await.map(|()| None)
    }

    fn commit_response(&mut self, context: &mut TurnContext) {
        self.is_committed = true;
        if let Some(fallback_search) = self.fallback_search.take() {
            let (fallbacks, dropped_parameters) = fallback_search.record_success(&context.state.fallback_cache);
            context.fallbacks.extend(fallbacks);
            context.reporter.report_dropped(dropped_parameters);
        }
        if self.purpose != CallPurpose::Summary {
            context.reporter.progress.set_phase(TurnPhase::Streaming);
        }
        if self.purpose != CallPurpose::AnswerOrSearch {
            self.prompt.bytes = bytes::Bytes::new();
        }
    }

    async fn start_attempt(&mut self, context: &mut TurnContext) -> Result<(), Failure> {
        let phase = if self.purpose == CallPurpose::Summary { TurnPhase::Compacting } else { TurnPhase::Connecting };
        let account = context.begin_attempt(phase).await?;
        match self.open_attempt(context, &account).await {
            Ok(attempt) => self.attempt = Some(attempt),
            Err(call_error) => self.recover_from_error(context, &account, call_error).await?,
        }
        Ok(())
    }

    async fn open_attempt(&mut self, context: &mut TurnContext, account: &Arc<Account>) -> Result<Attempt, CallError> {
        let recorder = context.reporter.recorder.as_ref();
        let RoutedModel { model, assignment_jwt } =
            context.model_route.route_model(account, &self.prompt, recorder).await?;
        context.model_guard.iter().try_for_each(|check_model| check_model(model.uid()))?;
        if self.prompt.adapted_model.as_ref().is_none_or(|adapted_model| adapted_model.uid() != model.uid()) {
            context.new_attachments.check_supported(&model, &context.state.rejected_attachments)?;
            let mut dropped_parameters = DroppedParameters::default();
            let mut chat = self.prompt.decode_request();
            apply_capabilities(&mut chat, &model, &mut dropped_parameters);
            let cache_key = FallbackCache::compute_key(context.conversation_digest, &model);
            context.fallbacks =
                context.state.fallback_cache.apply_confirmed(cache_key, &mut chat, &mut dropped_parameters);
            self.prompt = EncodedPrompt::new(chat, Some(model.clone()));
            context.reporter.report_dropped(dropped_parameters);
        }
        context.reporter.progress.lock_snapshot().model = model.uid().into();

        let attempt_fields = Chat {
            chat_model_uid: model.uid().into(),
            model_assignment_jwt: assignment_jwt,
            cascade_id: context.conversation_digest.to_uuid(),
            execution_id: ids::generate_uuid(),
            trajectory_reference: Some(CortexTrajectoryReference {
                trajectory_id: context.conversation_digest.chain_bytes("trajectory").to_uuid(),
                step_index: self.prompt.message_count.try_into().unwrap_or(i32::MAX),
                trajectory_type: CortexTrajectoryType::Cascade.into(),
                step_type: CortexStepType::UserInput.into(),
                ..CortexTrajectoryReference::default()
            }),
            ..Chat::default()
        };
        let chat_stream =
            account.client.open_chat(&model, attempt_fields, self.prompt.bytes.clone(), recorder.cloned()).await?;
        let decoder = ResponseDecoder::new(self.decode_options.clone(), self.prompt.history_digest, &model);
        let timeouts = StreamTimeouts::new(context.settings.timeouts);
        Ok(Attempt::new(
            account.clone(),
            chat_stream,
            decoder,
            timeouts,
            context.reporter.progress.clone(),
            self.prompt.estimated_tokens,
        ))
    }

    /// Returns `Ok` when the next attempt can start.
    async fn recover_from_error(
        &mut self,
        context: &mut TurnContext,
        account: &Account,
        mut call_error: CallError,
    ) -> Result<(), Failure> {
        context.record_rate_limit(account, &mut call_error).await;
        if self.is_overflow(&call_error) {
            return Err(Failure { trace_id: call_error.failure.trace_id, ..build_overflow_failure(&self.prompt) });
        }
        if self.is_committed {
            return Err(call_error.failure);
        }
        if let ErrorClass::Opaque(code) = call_error.class {
            if context.model_route.resolve_model_again(code).await {
                return Ok(());
            }
            if matches!(code, Code::PermissionDenied | Code::NotFound) && !context.model_route.target_model().is_listed
            {
                let uid = context.model_route.target_model().uid();
                let message = format!("the model {uid} does not exist or is not in your plan; see GET /v1/models");
                return Err(Failure { kind: FailureKind::UnknownModel, message, ..call_error.failure });
            }
        }
        if let Some(fallback_prompt) = self.build_fallback_prompt(context, &call_error) {
            context.reporter.log_message(format!("retrying with a fallback after: {}", call_error.failure));
            self.prompt = fallback_prompt;
            return Ok(());
        }
        context.wait_before_retry(&mut self.retry_policy, account, call_error).await
    }

    fn is_overflow(&self, call_error: &CallError) -> bool {
        let context_tokens = self.prompt.adapted_model.as_ref().and_then(|spec| spec.model.context_tokens);
        let exceeds_percent =
            |percent| context_tokens.is_some_and(|tokens| self.prompt.estimated_tokens * 100 > tokens * percent);
        match call_error.class {
            ErrorClass::ContextOverflow | ErrorClass::RequestTooLarge => true,
            _ if call_error.known_error == Some(KnownError::RequestIssue) => exceeds_percent(NEAR_OVERFLOW_PERCENT),
            _ => {
                call_error.is_malformed_request()
                    && self.prompt.bytes.len() >= OPAQUE_OVERFLOW_BYTES
                    && exceeds_percent(100)
            }
        }
    }

    /// An error without a cause may be transient, so the first fallback follows an unchanged retry.
    fn build_fallback_prompt(&mut self, context: &TurnContext, call_error: &CallError) -> Option<EncodedPrompt> {
        let has_new_attachment = context.new_attachments.is_in_last_message();
        let is_file_rejection = call_error.class == ErrorClass::UnsupportedMedia && !has_new_attachment;
        let is_repeated_rejection = call_error.is_malformed_request() && !self.retry_policy.has_opaque_retry();
        let model = self.prompt.adapted_model.as_ref().filter(|_| is_file_rejection || is_repeated_rejection)?;
        let fallback_search = self.fallback_search.get_or_insert_with(|| {
            let cache_key = FallbackCache::compute_key(context.conversation_digest, model);
            let cache = &context.state.fallback_cache;
            Box::new(FallbackSearch::new(self.prompt.clone(), cache, cache_key, is_file_rejection, has_new_attachment))
        });
        fallback_search.build_next_prompt()
    }
}
