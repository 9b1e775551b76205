//! The event stream of a validated turn, which has at most two attempts.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use llm::{Adapter, Event, Failure, FailureKind, FailureStage, Finish, Request, Turn, TurnOptions};

use super::constraints::Constraints;
use super::gate::EventGate;
use super::violation::Violation;

/// The inputs of a second attempt.
pub(super) struct Retry {
    pub adapter: Arc<dyn Adapter>,
    pub request: Request,
}

pub(super) struct ValidatedTurn {
    attempt: Turn,
    gate: EventGate,
    constraints: Arc<Constraints>,
    options: TurnOptions,
    /// `None` once it was used or the client received an event.
    retry: Option<Retry>,
    discarded_output_tokens: u64,
    /// The remaining events of an accepted answer.
    final_events: Option<VecDeque<Event>>,
}

impl ValidatedTurn {
    pub fn new(attempt: Turn, constraints: Arc<Constraints>, retry: Retry, options: TurnOptions) -> Self {
        let gate = EventGate::new(constraints.clone());
        Self { attempt, gate, constraints, options, retry: Some(retry), discarded_output_tokens: 0, final_events: None }
    }

    pub fn into_turn(self) -> Turn {
        let progress = self.options.progress.clone();
        let events = stream::try_unfold(Box::new(self), async |mut turn| {
            Ok(turn.receive_event().await?.map(|event| (event, turn)))
        });
        Turn::new(events, progress)
    }

    /// An invalid attempt is read to its end: a refusal there forbids the retry, and the usage arrives last.
    async fn receive_event(&mut self) -> Result<Option<Event>, Failure> {
        loop {
            if let Some(events) = &mut self.final_events {
                return Ok(events.pop_front());
            }
            if self.options.is_streaming
                && let Some(event) = self.gate.pop_event()
            {
                self.retry = None;
                return Ok(Some(event));
            }
            match self.attempt.next().await.transpose()? {
                Some(Event::Finish(finish)) => self.finish_attempt(finish).await?,
                Some(event) => self.gate.push_event(event).await,
                None => return Ok(None),
            }
        }
    }

    async fn finish_attempt(&mut self, mut finish: Finish) -> Result<(), Failure> {
        // Clients use the prompt token count as their context size, so only output tokens are summed over attempts.
        finish.usage.output_tokens = finish.usage.output_tokens.saturating_add(self.discarded_output_tokens);
        match self.gate.finish_attempt(&finish.reason).await {
            Ok(mut events) => {
                events.push_back(Event::Finish(finish));
                self.final_events = Some(events);
                Ok(())
            }
            Err(violation) => {
                self.discarded_output_tokens = finish.usage.output_tokens;
                self.start_retry(violation).await
            }
        }
    }

    /// Sends the unchanged request again. Fails with `violation` if no retry is possible.
    async fn start_retry(&mut self, violation: Violation) -> Result<(), Failure> {
        let Some(Retry { adapter, request }) = self.retry.take() else { return Err(violation.into()) };
        let queue_timeout = {
            let mut snapshot = self.options.progress.lock_snapshot();
            snapshot.log_messages.push(format!("retried: {violation}"));
            self.options.queue_timeout.saturating_sub(snapshot.queue_time)
        };
        let build_panic_failure =
            |_| Failure::new(FailureKind::Internal, FailureStage::RequestBuild, "the adapter panicked on the retry");
        let prepared_turn = tokio::task::spawn_blocking(move || adapter.prepare_turn(request));
        let prepared_turn = prepared_turn.await.map_err(build_panic_failure)??;
        self.attempt = prepared_turn.start_turn(TurnOptions { queue_timeout, ..self.options.clone() });
        self.gate = EventGate::new(self.constraints.clone());
        Ok(())
    }
}
