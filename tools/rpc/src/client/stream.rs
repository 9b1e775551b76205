//! The response to a streaming call.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{FusedStream, Stream};

use super::chunks::CoalescingBody;
use super::pool::ConnectionPools;
use super::response::{ActiveCall, MAX_RESPONSE_BYTES};
use crate::envelope::{self, Envelope};
use crate::{Call, Error, TransportError, end_of_stream};
use recording::{CallOutcome, MAX_UNPARSED_BYTES};

/// How long a body may stay open after its end envelope. After this, the connection is closed instead of reused.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The messages of a response. The stream ends at the end envelope or after the first error.
pub struct MessageStream(StreamState);

enum StreamState {
    Sending(BoxFuture<'static, Result<StreamReceiver, Error>>),
    Receiving(StreamReceiver),
    Ended,
}

struct StreamReceiver {
    active_call: ActiveCall,
    body: CoalescingBody,
    reader: envelope::EnvelopeReader,
    has_received_message: bool,
}

impl MessageStream {
    pub(super) fn new(pools: Arc<ConnectionPools>, call: Call) -> Self {
        Self(StreamState::Sending(Box::pin(async move {
            let mut active_call = ActiveCall::new(&call, true);
            let body = active_call.send_request(&pools, call).await?;
            Ok(StreamReceiver {
                active_call,
                body,
                reader: envelope::EnvelopeReader::new(MAX_RESPONSE_BYTES),
                has_received_message: false,
            })
        })))
    }

    fn poll_message(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        loop {
            match &mut self.0 {
                StreamState::Sending(send_future) => {
                    self.0 = StreamState::Receiving(ready!(send_future.as_mut().poll(cx))?)
                }
                StreamState::Receiving(receiver) => return receiver.poll_message(cx),
                StreamState::Ended => return Poll::Ready(Ok(None)),
            }
        }
    }
}

impl Stream for MessageStream {
    type Item = Result<Bytes, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next_message = ready!(self.poll_message(cx));
        if !matches!(next_message, Ok(Some(_))) {
            self.0 = StreamState::Ended;
        }
        Poll::Ready(next_message.transpose())
    }
}

impl FusedStream for MessageStream {
    fn is_terminated(&self) -> bool {
        matches!(self.0, StreamState::Ended)
    }
}

impl StreamReceiver {
    fn poll_message(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        Poll::Ready(match ready!(self.poll_envelope(cx)) {
            Ok(Envelope { is_end: false, payload }) => {
                self.has_received_message = true;
                self.active_call.record_frame(&payload);
                Ok(Some(payload))
            }
            Ok(Envelope { is_end: true, payload }) => self.finish_stream(&payload).map(|()| None),
            Err(transport_error) => {
                let unparsed_bytes: Vec<u8> = self.reader.iter_unparsed_bytes().take(MAX_UNPARSED_BYTES).collect();
                Err(self.active_call.record_error(transport_error, &unparsed_bytes))
            }
        })
    }

    fn poll_envelope(&mut self, cx: &mut Context<'_>) -> Poll<Result<Envelope, TransportError>> {
        loop {
            if let Some(envelope) = self.reader.read_envelope()? {
                return Poll::Ready(Ok(envelope));
            }
            let Some(chunk) = ready!(self.body.poll_next(cx))? else {
                self.reader.check_complete()?;
                return Poll::Ready(Err(if self.has_received_message {
                    TransportError::MissingEnd
                } else {
                    TransportError::Empty
                }));
            };
            self.reader.push_chunk(chunk);
        }
    }

    fn finish_stream(&mut self, json: &[u8]) -> Result<(), Error> {
        drain_body(mem::take(&mut self.body));
        match end_of_stream::decode_payload(json) {
            Ok(None) => {
                self.active_call.record_end(CallOutcome::Clean, json);
                Ok(())
            }
            Ok(Some(status)) => Err(self.active_call.record_error(Error::Server(status), json)),
            Err(transport_error) => {
                Err(self.active_call.record_error(transport_error, &envelope::encode_prefix(envelope::END, 0)))
            }
        }
    }
}

/// A connection returns to the pool only after its body is read to the end. The end may arrive after the end envelope,
/// or never, so a background task waits for it.
fn drain_body(mut body: CoalescingBody) {
    if !body.is_ended() {
        tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, poll_fn(move |cx| body.poll_next(cx))));
    }
}
