//! Encodes a turn's events as a byte stream, with keepalives while the upstream is idle.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use llm::{Event, Failure};
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::active::ActiveTurn;
use crate::batch::{ChunkOutcome, ChunkSource};
use crate::request_context::RequestContext;

/// How long the response headers wait for the first event, so that an early failure can be an HTTP status.
const FIRST_EVENT_TIMEOUT: Duration = Duration::from_secs(15);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);

/// A turn's first event, or `None` if it did not arrive within `FIRST_EVENT_TIMEOUT`.
pub type FirstEvent = Option<Result<Event, Failure>>;

pub async fn wait_for_first_event(active_turn: &mut ActiveTurn, request_context: &mut RequestContext) -> FirstEvent {
    timeout(FIRST_EVENT_TIMEOUT, poll_fn(|context| active_turn.poll_event(context, request_context))).await.ok()
}

pub struct TurnStream {
    pub active_turn: ActiveTurn,
    pub request_context: RequestContext,
    first_event: FirstEvent,
    /// Reset from `last_send_time` only when it fires, so that a frame costs no timer update.
    keepalive_timer: Pin<Box<Sleep>>,
    last_send_time: Option<Instant>,
}

impl TurnStream {
    pub fn new(active_turn: ActiveTurn, request_context: RequestContext, first_event: FirstEvent) -> Self {
        let keepalive_timer = Box::pin(sleep(if first_event.is_some() { KEEPALIVE_INTERVAL } else { Duration::ZERO }));
        Self { active_turn, request_context, first_event, keepalive_timer, last_send_time: None }
    }

    fn poll_keepalive(&mut self, context: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.keepalive_timer.as_mut().poll(context));
            let now = Instant::now();
            let deadline =
                self.last_send_time.map(|send_time| send_time + KEEPALIVE_INTERVAL).filter(|deadline| *deadline > now);
            self.keepalive_timer.as_mut().reset(deadline.unwrap_or(now + KEEPALIVE_INTERVAL));
            if deadline.is_none() {
                return Poll::Ready(());
            }
        }
    }
}

impl ChunkSource for TurnStream {
    fn poll_chunk(&mut self, context: &mut Context<'_>, output: &mut Vec<u8>) -> Poll<ChunkOutcome> {
        match self
            .first_event
            .take()
            .map_or_else(|| self.active_turn.poll_event(context, &mut self.request_context), Poll::Ready)
        {
            Poll::Ready(Ok(event)) => {
                let outcome =
                    if matches!(event, Event::Finish(_)) { ChunkOutcome::End } else { ChunkOutcome::Continue };
                self.active_turn.encoder.write_event(event, output);
                Poll::Ready(outcome)
            }
            Poll::Ready(Err(failure)) => {
                self.request_context.mark_failed(&failure);
                self.active_turn.encoder.write_failure(&failure, output);
                Poll::Ready(ChunkOutcome::End)
            }
            Poll::Pending => {
                ready!(self.poll_keepalive(context));
                self.active_turn.encoder.write_keepalive(output);
                Poll::Ready(ChunkOutcome::Continue)
            }
        }
    }

    fn observe_batch(&mut self, batch: &[u8]) {
        self.last_send_time = Some(Instant::now());
        self.request_context.record_sent_bytes(batch);
    }
}
