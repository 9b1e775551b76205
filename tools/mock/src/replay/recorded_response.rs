//! Converts a recorded call to the response that reproduces it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use prost_reflect::{MessageDescriptor, MethodDescriptor};
use recording::{CallEnd, CallOutcome, RecordedCall, Timestamped};
use rpc::{Codec, Error, TransportError};
use tokio::time::Instant;

use crate::codec;
use crate::plan::{Abort, BodyAction, ResponsePlan};

pub(super) struct RecordedResponse {
    pub file: PathBuf,
    /// Encoded as protobuf, regardless of the recorded codec.
    pub request: Bytes,
    http_head: Option<(StatusCode, &'static str)>,
    /// Each action with its offset from the request.
    actions: Arc<[(Duration, BodyAction)]>,
}

impl RecordedResponse {
    pub fn new(file: &Path, call: RecordedCall, method: &MethodDescriptor) -> Self {
        let RecordedCall { elapsed: start_time, request, head, frames, end } = call;
        let to_protobuf = |schema: MessageDescriptor, message: Bytes| match request.codec {
            Codec::Proto => message,
            Codec::Json => codec::transcode_json(schema, &message).unwrap_or(message),
        };
        let status = head.as_ref().and_then(|head| StatusCode::from_u16(head.value.status).ok());
        let mut actions: Vec<_> = head.map(|head| (head.elapsed, BodyAction::Raw(Bytes::new()))).into_iter().collect();
        actions.extend(
            frames
                .into_iter()
                .map(|frame| (frame.elapsed, BodyAction::Message(to_protobuf(method.output(), frame.value)))),
        );
        let Timestamped { elapsed, value: end } = end.unwrap_or_else(|| Timestamped {
            elapsed: actions.last().map_or(start_time, |(elapsed, _)| *elapsed),
            value: CallEnd { outcome: CallOutcome::Cancelled, bytes: Bytes::new() },
        });
        let final_response = build_final_response(end, status, request.is_streaming);
        actions.extend(final_response.actions.map(|action| (elapsed, action)));
        Self {
            file: file.to_owned(),
            request: to_protobuf(method.input(), request.message.clone()),
            http_head: final_response.http_head,
            actions: actions
                .into_iter()
                .map(|(elapsed, action)| (elapsed.saturating_sub(start_time), action))
                .collect(),
        }
    }

    pub fn to_response_plan(&self, is_paced: bool) -> ResponsePlan {
        let (actions, start_time) = (self.actions.clone(), Instant::now());
        let timed_actions = (0..actions.len()).flat_map(move |index| {
            let (offset, action) = actions[index].clone();
            start_time.checked_add(offset).filter(|_| is_paced).map(BodyAction::WaitUntil).into_iter().chain([action])
        });
        ResponsePlan { http_head: self.http_head, ..ResponsePlan::new(timed_actions) }
    }
}

/// Builds the actions after the last frame. If the recording has no outcome, the connection closes: a response that was
/// cancelled or lost in a crash must not appear complete.
fn build_final_response(
    CallEnd { outcome, bytes }: CallEnd,
    status: Option<StatusCode>,
    is_streaming: bool,
) -> ResponsePlan {
    let status = status.unwrap_or(StatusCode::BAD_GATEWAY);
    let raw_action = (!bytes.is_empty()).then(|| BodyAction::Raw(bytes.clone()));
    match outcome {
        CallOutcome::Failed(Error::UnexpectedHttpResponse { .. }) => ResponsePlan::from_html_status(status),
        CallOutcome::Failed(Error::Server(_)) if status != StatusCode::OK => {
            ResponsePlan::new(raw_action).with_http_head(status, Codec::Json.get_content_type(false))
        }
        CallOutcome::Clean | CallOutcome::Failed(Error::Server(_)) => {
            ResponsePlan::new(is_streaming.then_some(BodyAction::End(bytes)))
        }
        CallOutcome::Failed(Error::Transport(TransportError::Reset(_))) => {
            ResponsePlan::new(raw_action.into_iter().chain([BodyAction::Abort(Abort::Reset)]))
        }
        CallOutcome::Failed(Error::Transport(transport_error))
            if is_streaming && !matches!(transport_error, TransportError::Unreachable(_)) =>
        {
            ResponsePlan::new(raw_action)
        }
        CallOutcome::Failed(Error::Transport(_)) | CallOutcome::Cancelled => {
            ResponsePlan::new([BodyAction::Abort(Abort::Close)])
        }
    }
}
