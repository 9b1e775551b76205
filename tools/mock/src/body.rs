//! Executes a response plan as an HTTP body, one chunk per frame.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use http_body::Frame;
use tokio::time::{Sleep, sleep, sleep_until};

use crate::codec::WireFormat;
use crate::journal::ResponseGuard;
use crate::plan::{Abort, BodyAction, ResponsePlan};

/// hyper discards unflushed bytes when a body fails, so an abort waits this long for the preceding frames to be sent.
const ABORT_DELAY: Duration = Duration::from_millis(10);

/// The body of a response. Dropping it before its end is recorded as a client disconnect.
pub struct ResponseBody {
    actions: Box<dyn Iterator<Item = BodyAction> + Send>,
    format: Option<WireFormat>,
    guard: ResponseGuard,
    is_trickled: bool,
    must_flush: bool,
    pending_bytes: Option<Bytes>,
    timer: Option<Pin<Box<Sleep>>>,
    state: BodyState,
}

#[derive(Clone, Copy)]
enum BodyState {
    Running,
    Hanging,
    Aborting(Abort),
    Ended,
}

/// Delays the HTTP head until the first body bytes are available.
pub(crate) async fn start_response(
    plan: ResponsePlan,
    format: Option<WireFormat>,
    guard: ResponseGuard,
) -> Result<Response<ResponseBody>, Abort> {
    let mut head = Response::new(());
    match (plan.http_head, &format) {
        (Some((status, content_type)), _) => {
            *head.status_mut() = status;
            head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        }
        (None, format) => {
            *head.headers_mut() = format.as_ref().map(WireFormat::build_response_headers).unwrap_or_default()
        }
    }
    let ResponsePlan { actions, is_trickled, .. } = plan;
    let mut body = ResponseBody {
        actions,
        format,
        guard,
        is_trickled,
        must_flush: false,
        pending_bytes: None,
        timer: None,
        state: BodyState::Running,
    };
    poll_fn(|cx| body.poll_pending_bytes(cx)).await?;
    Ok(head.map(|()| body))
}

impl ResponseBody {
    /// Executes actions until `pending_bytes` is set or the body ends.
    fn poll_pending_bytes(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Abort>> {
        while self.pending_bytes.is_none() {
            if let Some(timer) = &mut self.timer {
                ready!(timer.as_mut().poll(cx));
                self.timer = None;
            }
            match self.state {
                BodyState::Running => self.execute_next_action(),
                BodyState::Hanging => return Poll::Pending,
                BodyState::Aborting(abort) => {
                    self.guard.mark_complete();
                    return Poll::Ready(Err(abort));
                }
                BodyState::Ended => break,
            }
        }
        Poll::Ready(Ok(()))
    }

    fn execute_next_action(&mut self) {
        match self.actions.next() {
            Some(BodyAction::Message(message)) => {
                self.pending_bytes = self.format.as_ref().map(|format| format.encode_message(message))
            }
            Some(BodyAction::End(json)) => {
                self.pending_bytes = self.format.as_ref().map(|format| format.encode_end(json))
            }
            Some(BodyAction::Raw(bytes)) => self.pending_bytes = Some(bytes),
            Some(BodyAction::WaitUntil(deadline)) if deadline <= tokio::time::Instant::now() => {}
            Some(BodyAction::WaitUntil(deadline)) => self.timer = Some(Box::pin(sleep_until(deadline))),
            Some(BodyAction::Hang) => self.state = BodyState::Hanging,
            Some(BodyAction::Abort(abort)) => {
                self.timer = Some(Box::pin(sleep(ABORT_DELAY)));
                self.state = BodyState::Aborting(abort);
            }
            None => {
                self.guard.mark_complete();
                self.state = BodyState::Ended;
            }
        }
    }
}

impl http_body::Body for ResponseBody {
    type Data = Bytes;
    type Error = Abort;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Abort>>> {
        if std::mem::take(&mut self.must_flush) {
            // hyper flushes its buffer whenever a body returns `Pending`.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        ready!(self.poll_pending_bytes(cx))?;
        let Some(mut chunk) = self.pending_bytes.take() else { return Poll::Ready(None) };
        if self.is_trickled && chunk.len() > 1 {
            self.pending_bytes = Some(chunk.split_off(1));
        }
        self.must_flush = self.is_trickled;
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }
}
