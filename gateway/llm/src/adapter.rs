//! The interface between the server and an upstream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::Stream;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use recording::Recorder;

use crate::event::Event;
use crate::failure::Failure;
use crate::model::Model;
use crate::progress::TurnProgress;
use crate::request::Request;

/// Serves turns. Implemented by each upstream, and by middleware that wraps another adapter.
pub trait Adapter: Send + Sync {
    /// Validates and encodes `request`. CPU-bound and without network I/O, so it may run on a blocking thread pool.
    fn prepare_turn(&self, request: Request) -> Result<Box<dyn PreparedTurn>, Failure>;

    /// Estimates the prompt tokens of `request`. CPU-bound, like [`Self::prepare_turn`].
    fn estimate_tokens(&self, request: Request) -> Result<u64, Failure>;

    /// Lists the models that clients are shown.
    fn list_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>>;
}

/// A request that an [`Adapter`] accepted and has not sent yet.
pub trait PreparedTurn: Send {
    /// The model id that the request resolved to. If that is a router, the turn's progress names the model that ran.
    fn model(&self) -> &str;

    /// The request's dropped parameters, followed by those that the model or the upstream does not support.
    fn dropped_parameters(&self) -> &[String];

    /// Must be called within the async runtime. The request is sent when the turn is first polled.
    fn start_turn(self: Box<Self>, options: TurnOptions) -> Turn;
}

#[derive(Clone, Default)]
pub struct TurnOptions {
    /// The maximum total time that the client can wait for rate limits.
    pub queue_timeout: Duration,
    /// Records the turn's upstream calls.
    pub recorder: Option<Recorder>,
    /// The client receives each event immediately, so an emitted event cannot be retracted.
    pub is_streaming: bool,
    /// Receives the turn's progress. Counters are added, so the attempts of a middleware can share one handle.
    pub progress: TurnProgress,
    pub model_guard: Option<ModelGuard>,
}

/// Is called with the id of the model that would run, before each chat call. Its failure ends the turn.
pub type ModelGuard = Arc<dyn Fn(&str) -> Result<(), Failure> + Send + Sync>;

/// The events of one answer. Ends after [`Event::Finish`] or one failure. Dropping it cancels the upstream call.
pub struct Turn {
    events: BoxStream<'static, Result<Event, Failure>>,
    progress: TurnProgress,
}

impl Turn {
    pub fn new(events: impl Stream<Item = Result<Event, Failure>> + Send + 'static, progress: TurnProgress) -> Self {
        Self { events: Box::pin(events), progress }
    }

    /// Returns a handle that remains readable after the turn is dropped.
    pub fn progress(&self) -> TurnProgress {
        self.progress.clone()
    }
}

impl Stream for Turn {
    type Item = Result<Event, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        self.events.as_mut().poll_next(cx)
    }
}
