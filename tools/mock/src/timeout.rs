//! A timeout on the system clock, for tests that pause tokio's clock.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("timed out after {timeout:?}")]
pub struct TimeoutError {
    timeout: Duration,
}

/// Runs `future` for at most `timeout` of real time.
///
/// A paused tokio clock jumps to its next timer whenever all tasks are idle, so `tokio::time::timeout` would expire
/// during any wait for I/O. `spawn_blocking` would stop that clock from advancing, so the timer is a plain thread.
pub async fn run_with_timeout<T>(timeout: Duration, future: impl Future<Output = T>) -> Result<T, TimeoutError> {
    // Dropping `_cancel_sender` ends the thread.
    let (_cancel_sender, cancel_receiver) = mpsc::channel::<()>();
    let (expiry_sender, expiry_receiver) = oneshot::channel();
    thread::spawn(move || {
        if cancel_receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            let _ = expiry_sender.send(());
        }
    });
    tokio::select! {
        biased;
        _ = expiry_receiver => Err(TimeoutError { timeout }),
        output = future => Ok(output),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn timeout_ignores_paused_clock() {
        let virtual_sleep = tokio::time::sleep(Duration::from_secs(86_400));
        assert_eq!(run_with_timeout(Duration::from_secs(60), virtual_sleep).await, Ok(()));
    }

    #[tokio::test(start_paused = true)]
    async fn timeout_expires_while_paused_clock_advances() {
        let heartbeats = async {
            for _ in 0..10_000_000 {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let timeout = Duration::from_millis(1);
        assert_eq!(run_with_timeout(timeout, heartbeats).await, Err(TimeoutError { timeout }));
    }
}
