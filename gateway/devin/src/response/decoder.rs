//! Tracks one response's signature, stop reason and usage, and passes its content to the sequencer.

use std::sync::Arc;

use devin_proto::common::StopReason as UpstreamStopReason;
use llm::envelope::SignatureEnvelope;
use llm::{Event, Search, StopReason, Usage};

use super::emitter::EventEmitter;
use super::error::DecodeError;
use super::frame::ResponseFrame;
use super::sequencer::ToolCallSequencer;
use crate::ids::Digest;
use crate::model::ModelSpec;
use crate::tokens;
use crate::tool_mapping::DecodeOptions;

/// How one response ended.
pub struct ResponseOutcome {
    pub reason: StopReason,
    pub usage: Usage,
    /// Searches that the model requested and that have not run yet.
    pub searches: Vec<Search>,
}

pub struct ResponseDecoder {
    sequencer: ToolCallSequencer,
    emitter: EventEmitter,
    /// `value` holds a signature that was not yet emitted: the output id may arrive with the next content.
    envelope: SignatureEnvelope,
    is_redacted: bool,
    stop_reason: UpstreamStopReason,
    /// A stop reason or the final statistics arrived. GPT's normal stop reason is zero, which is not encoded.
    is_concluded: bool,
    usage: Usage,
    content_bytes: usize,
}

impl ResponseDecoder {
    pub fn new(decode_options: Arc<DecodeOptions>, prompt_digest: Digest, model: &ModelSpec) -> Self {
        Self {
            sequencer: ToolCallSequencer::default(),
            emitter: EventEmitter::new(decode_options, prompt_digest),
            envelope: SignatureEnvelope {
                provider: model.derive_provider().into(),
                model_uid: model.uid().into(),
                ..SignatureEnvelope::default()
            },
            is_redacted: false,
            stop_reason: UpstreamStopReason::Unspecified,
            is_concluded: false,
            usage: Usage::default(),
            content_bytes: 0,
        }
    }

    pub fn has_event(&self) -> bool {
        !self.emitter.events.is_empty()
    }

    pub fn pop_event(&mut self) -> Option<Event> {
        self.emitter.events.pop_front()
    }

    pub fn push_frame(&mut self, frame: &ResponseFrame) -> Result<(), DecodeError> {
        if !frame.output_id.is_empty() && frame.output_id != self.envelope.output_id.as_bytes() {
            self.envelope.output_id = String::from_utf8_lossy(frame.output_id).into_owned();
        }
        if !frame.thinking.is_empty() {
            self.push_content(Event::Thinking(frame.thinking.into()))?;
        }
        if !frame.signature.is_empty() {
            // A type starts a new signature; a frame without one continues the previous signature.
            if !frame.signature_type.is_empty() {
                self.flush_signature()?;
                self.envelope.signature_type = frame.signature_type.into();
            }
            self.envelope.value.push_str(frame.signature);
            self.is_redacted |= frame.is_redacted;
        }
        if !frame.text.is_empty() {
            self.push_content(Event::Text(frame.text.into()))?;
        }
        for call in &frame.calls {
            self.flush_signature()?;
            self.sequencer.push_call_delta(call, &mut self.emitter)?;
            self.content_bytes += call.name.len() + call.arguments.len();
        }
        self.content_bytes += frame.thinking.len() + frame.text.len();
        self.record_stop_and_usage(frame);
        Ok(())
    }

    fn record_stop_and_usage(&mut self, frame: &ResponseFrame) {
        self.is_concluded |= frame.stop_reason != 0 || frame.has_statistics;
        if frame.is_provider_refusal {
            self.stop_reason = UpstreamStopReason::ContentFilter;
        } else if frame.stop_reason != 0 && self.stop_reason != UpstreamStopReason::ContentFilter {
            self.stop_reason = UpstreamStopReason::try_from(frame.stop_reason).unwrap_or_default();
        }
        // Counts are cumulative, and most frames have none.
        let select_latest =
            |previous_count: u64, new_count: u64| if new_count == 0 { previous_count } else { new_count };
        self.usage = Usage {
            input_tokens: select_latest(self.usage.input_tokens, frame.usage.input_tokens),
            cache_read_tokens: select_latest(self.usage.cache_read_tokens, frame.usage.cache_read_tokens),
            cache_write_tokens: select_latest(self.usage.cache_write_tokens, frame.usage.cache_write_tokens),
            output_tokens: select_latest(self.usage.output_tokens, frame.usage.output_tokens),
        };
    }

    fn push_content(&mut self, event: Event) -> Result<(), DecodeError> {
        self.flush_signature()?;
        self.sequencer.push_event(event, &mut self.emitter)
    }

    fn flush_signature(&mut self) -> Result<(), DecodeError> {
        if self.envelope.value.is_empty() {
            return Ok(());
        }
        let signature = self.envelope.to_signature();
        self.envelope.value = String::new();
        let is_redacted = std::mem::take(&mut self.is_redacted);
        let event = if is_redacted { Event::RedactedThinking(signature) } else { Event::Signature(signature) };
        self.sequencer.push_event(event, &mut self.emitter)
    }

    /// True if a stop sequence matched, so the remaining frames are not needed.
    pub fn is_stopped(&self) -> bool {
        self.emitter.matched_stop_sequence.is_some()
    }

    /// True after the stop reason or the statistics, which no content follows.
    pub fn is_concluded(&self) -> bool {
        self.is_concluded
    }

    /// True if only the end envelope, and at most the statistics, are missing.
    pub fn is_complete(&self) -> bool {
        self.is_concluded && self.usage != Usage::default()
    }

    pub fn is_empty(&self) -> bool {
        self.content_bytes == 0
    }

    /// Returns the upstream's counts, or an estimate if the response ended before the last frame, which has them.
    pub fn compute_usage(&self, estimated_prompt_tokens: u64) -> Usage {
        if self.usage != Usage::default() || self.is_empty() {
            return self.usage;
        }
        Usage {
            input_tokens: estimated_prompt_tokens,
            output_tokens: tokens::estimate_from_bytes(self.content_bytes),
            ..Usage::default()
        }
    }

    /// Flushes all buffered output. Called when the stream ended without an error or a stop sequence matched.
    pub fn finish_response(&mut self, estimated_prompt_tokens: u64) -> Result<ResponseOutcome, DecodeError> {
        let truncation_reason = match self.stop_reason {
            _ if self.is_stopped() => None,
            _ if !self.is_concluded => return Err(DecodeError::Truncated),
            UpstreamStopReason::Error | UpstreamStopReason::NonfiniteLogitOrProb => return Err(DecodeError::Aborted),
            UpstreamStopReason::MaxTokens | UpstreamStopReason::Incomplete | UpstreamStopReason::Partial => {
                Some(StopReason::Length)
            }
            UpstreamStopReason::ContentFilter if self.emitter.decode_options.treats_filter_as_refusal => {
                return Err(DecodeError::Filtered);
            }
            UpstreamStopReason::ContentFilter => Some(StopReason::ContentFilter),
            _ => None,
        };
        let is_truncated = truncation_reason.is_some() || self.is_stopped();
        self.flush_signature()?;
        self.sequencer.flush_backlog(is_truncated, &mut self.emitter)?;
        self.emitter.finish_output(is_truncated)?;

        let emitter = &mut self.emitter;
        let truncation_reason =
            emitter.matched_stop_sequence.clone().map(StopReason::StopSequence).or(truncation_reason);
        let searches = if truncation_reason.is_some() || emitter.has_structured_answer {
            Vec::new()
        } else {
            std::mem::take(&mut emitter.searches)
        };
        let reason = truncation_reason.unwrap_or(if emitter.has_client_call {
            StopReason::ToolCalls
        } else {
            StopReason::EndTurn
        });
        Ok(ResponseOutcome { reason, usage: self.compute_usage(estimated_prompt_tokens), searches })
    }
}
