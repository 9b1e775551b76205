//! Prepares, starts and polls a turn.

use std::task::{Context, Poll};

use api::{DecodedRequest, Encoder, ResponseOptions};
use futures_util::StreamExt;
use llm::{Adapter, Event, Failure, FailureKind, FailureStage, Turn, TurnOptions};
use store::RequestRecording;

use crate::limits::MemoryLease;
use crate::request_context::RequestContext;

/// A decoded request after all the CPU-bound work, which may be done off the I/O thread.
pub struct PendingTurn {
    requested_model: Option<String>,
    is_streaming: bool,
    response_options: ResponseOptions,
    prepared_turn: Result<Box<dyn llm::PreparedTurn>, Failure>,
}

impl PendingTurn {
    pub fn new(
        adapter: &dyn Adapter,
        DecodedRequest { request, is_streaming, response_options }: DecodedRequest,
        recording: Option<&RequestRecording>,
    ) -> Self {
        if let Some(recording) = recording {
            recording.record_neutral_request(&request);
        }
        Self {
            requested_model: request.model.clone(),
            is_streaming,
            response_options,
            prepared_turn: adapter.prepare_turn(request),
        }
    }

    pub fn start_turn(self, request_context: &mut RequestContext, lease: MemoryLease) -> Result<ActiveTurn, Failure> {
        request_context.record_turn_request(self.requested_model, self.is_streaming);
        let prepared_turn = self.prepared_turn?;
        request_context.add_dropped_parameters(prepared_turn.dropped_parameters());
        let model_guard = request_context.build_model_guard();
        model_guard.iter().try_for_each(|check_model| check_model(prepared_turn.model()))?;
        let encoder = create_encoder(self.response_options, request_context, prepared_turn.model());
        let recorder = request_context.recording().map(RequestRecording::recorder);
        let queue_timeout = request_context.compute_queue_timeout();
        let options = TurnOptions {
            queue_timeout,
            recorder,
            is_streaming: self.is_streaming,
            model_guard,
            ..TurnOptions::default()
        };
        let turn = prepared_turn.start_turn(options);
        request_context.track_progress(turn.progress());
        Ok(ActiveTurn { turn, encoder, lease: Some(lease) })
    }
}

pub fn create_encoder(response_options: ResponseOptions, request_context: &RequestContext, model: &str) -> Encoder {
    Encoder::new(response_options, &request_context.id().to_string(), model, jiff::Timestamp::now().as_second())
}

pub struct ActiveTurn {
    turn: Turn,
    pub encoder: Encoder,
    /// The request's memory, released at the first event because the turn can no longer retry.
    lease: Option<MemoryLease>,
}

impl ActiveTurn {
    /// Polls the next event and records it in `request_context`. Must not be called after the finish or a failure.
    pub fn poll_event(
        &mut self,
        context: &mut Context<'_>,
        request_context: &mut RequestContext,
    ) -> Poll<Result<Event, Failure>> {
        let build_missing_outcome_error =
            || Failure::new(FailureKind::Internal, FailureStage::ProviderStream, "the turn ended without an outcome");
        let Poll::Ready(item) = self.turn.poll_next_unpin(context) else {
            return request_context.poll_abort(context).map(Err);
        };
        let event = item.ok_or_else(build_missing_outcome_error)??;
        if request_context.record_content_arrival() {
            self.lease = None;
            let snapshot = self.turn.progress().take_snapshot();
            self.encoder.set_model(&snapshot.model);
            request_context.add_dropped_parameters(&snapshot.dropped_parameters);
        }
        if let Some(recording) = request_context.recording() {
            recording.record_event(&event);
        }
        if matches!(event, Event::Finish(_)) {
            request_context.mark_succeeded();
        }
        Poll::Ready(Ok(event))
    }
}
