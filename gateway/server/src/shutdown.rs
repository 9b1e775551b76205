//! The two steps of stopping the gateway: draining, then aborting the requests that remain.

use std::pin::Pin;
use std::task::{Context, Poll};

use llm::{Failure, FailureKind, FailureStage};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tokio_util::task::TaskTracker;

/// Signals connections to finish, and tracks their tasks.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// Cancelled when the gateway stops accepting requests.
    pub drain_token: CancellationToken,
    /// Cancelled when active requests must fail.
    pub abort_token: CancellationToken,
    pub tasks: TaskTracker,
}

/// One request's subscription to [`Shutdown::abort_token`].
pub struct AbortSignal(Pin<Box<WaitForCancellationFutureOwned>>);

impl AbortSignal {
    pub fn new(abort_token: &CancellationToken) -> Self {
        Self(Box::pin(abort_token.clone().cancelled_owned()))
    }

    pub fn poll_failure(&mut self, context: &mut Context<'_>) -> Poll<Failure> {
        self.0.as_mut().poll(context).map(|()| build_shutdown_error())
    }
}

pub fn build_shutdown_error() -> Failure {
    let message = "the gateway stopped before this request ended; send it again";
    Failure::new(FailureKind::Overloaded, FailureStage::Shutdown, message)
}
