//! A response's timeouts, on one timer. A frame only sets a flag; the clock is read when the stream is pending.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use llm::{Failure, FailureKind, FailureStage};
use tokio::time::{Instant, Sleep, sleep_until};

use crate::settings::Timeouts;

const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);
/// The wait for the usage and the end envelope after the stop reason. The upstream may omit the envelope (R68).
const END_TIMEOUT: Duration = Duration::from_secs(10);

pub struct StreamTimeouts {
    timeouts: Timeouts,
    /// May be set earlier than the next deadline, in which case it is reset when it fires.
    timer: Pin<Box<Sleep>>,
    frame_deadline: Deadline,
    content_deadline: Deadline,
    has_new_frame: bool,
    has_new_content: bool,
    is_concluded: bool,
}

#[derive(Clone, Copy)]
struct Deadline {
    expires_at: Instant,
    timeout: Duration,
    description: &'static str,
}

impl Deadline {
    fn new(now: Instant, timeout: Duration, description: &'static str) -> Self {
        Self {
            expires_at: now + if timeout.is_zero() { MAX_TIMEOUT } else { timeout.min(MAX_TIMEOUT) },
            timeout,
            description,
        }
    }
}

impl StreamTimeouts {
    pub fn new(timeouts: Timeouts) -> Self {
        let now = Instant::now();
        let frame_deadline = Deadline::new(now, timeouts.idle, "nothing");
        let content_deadline = Deadline::new(now, timeouts.first_content, "no content");
        let timer = Box::pin(sleep_until(frame_deadline.expires_at.min(content_deadline.expires_at)));
        Self {
            timeouts,
            timer,
            frame_deadline,
            content_deadline,
            has_new_frame: false,
            has_new_content: false,
            is_concluded: false,
        }
    }

    pub fn record_frame(&mut self, has_content: bool, is_concluded: bool) {
        self.has_new_frame = true;
        self.has_new_content |= has_content || is_concluded != self.is_concluded;
        self.is_concluded = is_concluded;
    }

    pub fn poll_expiry(&mut self, cx: &mut Context) -> Poll<Failure> {
        if std::mem::take(&mut self.has_new_frame) {
            let now = Instant::now();
            self.frame_deadline = Deadline::new(now, self.timeouts.idle, "nothing");
            if std::mem::take(&mut self.has_new_content) {
                let timeout = if self.is_concluded { END_TIMEOUT } else { self.timeouts.progress };
                self.content_deadline = Deadline::new(now, timeout, "no further content");
            }
        }
        let next_deadline = if self.frame_deadline.expires_at < self.content_deadline.expires_at {
            self.frame_deadline
        } else {
            self.content_deadline
        };
        if next_deadline.expires_at < self.timer.deadline() {
            self.timer.as_mut().reset(next_deadline.expires_at);
        }
        ready!(self.timer.as_mut().poll(cx));
        if next_deadline.expires_at > self.timer.deadline() {
            self.timer.as_mut().reset(next_deadline.expires_at);
            ready!(self.timer.as_mut().poll(cx));
        }
        let message =
            format!("the upstream sent {} for {} s", next_deadline.description, next_deadline.timeout.as_secs_f32());
        Poll::Ready(Failure::new(FailureKind::Timeout, FailureStage::UpstreamTransport, message))
    }
}
