//! One chat call and its response. Every frame passes through [`Attempt::poll_ready`].

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::StreamExt;
use llm::{TurnPhase, TurnProgress};

use super::timeouts::StreamTimeouts;
use crate::accounts::{Account, ChatStream};
use crate::call_error::CallError;
use crate::response::{DecodeError, ResponseDecoder, ResponseFrame, ResponseOutcome};

pub struct Attempt {
    pub account: Arc<Account>,
    pub decoder: ResponseDecoder,
    response_state: ResponseState,
    timeouts: StreamTimeouts,
    progress: TurnProgress,
    estimated_prompt_tokens: u64,
    has_request_id: bool,
    has_model: bool,
}

enum ResponseState {
    /// Dropping it cancels the call.
    Open(ChatStream),
    Finished(Result<ResponseOutcome, CallError>),
    Taken,
}

impl Attempt {
    pub fn new(
        account: Arc<Account>,
        chat_stream: ChatStream,
        decoder: ResponseDecoder,
        timeouts: StreamTimeouts,
        progress: TurnProgress,
        estimated_prompt_tokens: u64,
    ) -> Self {
        Self {
            account,
            decoder,
            response_state: ResponseState::Open(chat_stream),
            timeouts,
            progress,
            estimated_prompt_tokens,
            has_request_id: false,
            has_model: false,
        }
    }

    /// Ready when the decoder has an event or the response has finished.
    pub fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        while !self.decoder.has_event() {
            let ResponseState::Open(chat_stream) = &mut self.response_state else { break };
            let outcome = match chat_stream.frames.poll_next_unpin(cx) {
                Poll::Ready(Some(Ok(frame))) => match self.decode_frame(&frame) {
                    Ok(()) if self.decoder.is_stopped() => self.finish_response(),
                    Ok(()) => continue,
                    Err(decode_error) => Err(decode_error.into()),
                },
                Poll::Ready(Some(Err(rpc::Error::Transport(_)))) if self.decoder.is_complete() => {
                    self.finish_response()
                }
                Poll::Ready(Some(Err(error))) => {
                    Err(self.account.client.classify_error(error, &chat_stream.credential))
                }
                Poll::Ready(None) => self.finish_response(),
                Poll::Pending => match ready!(self.timeouts.poll_expiry(cx)) {
                    _ if self.decoder.is_concluded() => self.finish_response(),
                    timeout_failure => Err(timeout_failure.into()),
                },
            };
            self.response_state = ResponseState::Finished(outcome);
        }
        Poll::Ready(())
    }

    /// A response that is still open is reported as truncated.
    pub fn into_outcome(mut self) -> Result<ResponseOutcome, CallError> {
        match std::mem::replace(&mut self.response_state, ResponseState::Taken) {
            ResponseState::Finished(outcome) => outcome,
            _ => Err(DecodeError::Truncated.into()),
        }
    }

    fn decode_frame(&mut self, bytes: &[u8]) -> Result<(), DecodeError> {
        let frame = ResponseFrame::from_bytes(bytes)?;
        if !self.has_request_id && !frame.request_id.is_empty() {
            self.has_request_id = true;
            let mut progress = self.progress.lock_snapshot();
            progress.upstream_request_id = Some(String::from_utf8_lossy(frame.request_id).into_owned());
            if progress.phase == TurnPhase::Connecting {
                progress.phase = TurnPhase::Waiting;
            }
        }
        if !self.has_model && !frame.actual_model.is_empty() {
            self.has_model = true;
            self.progress.lock_snapshot().model = String::from_utf8_lossy(frame.actual_model).into_owned();
        }
        self.decoder.push_frame(&frame)?;
        self.timeouts.record_frame(frame.has_content(), self.decoder.is_concluded());
        Ok(())
    }

    fn finish_response(&mut self) -> Result<ResponseOutcome, CallError> {
        Ok(self.decoder.finish_response(self.estimated_prompt_tokens)?)
    }
}

/// Records the usage: the upstream bills a response however it ends.
impl Drop for Attempt {
    fn drop(&mut self) {
        self.progress.add_usage(self.decoder.compute_usage(self.estimated_prompt_tokens));
    }
}
