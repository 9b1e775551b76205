//! Decodes an HTTP request, passes it to the service, records it, and starts the response.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use http::header::ALLOW;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::BodyExt;
use rpc::envelope;

use crate::body::{ResponseBody, start_response};
use crate::codec::{MethodIndex, RequestBodyError, WireFormat};
use crate::journal::{Journal, ReceivedRequest};
use crate::plan::{Abort, ResponsePlan};
use crate::service::{IncomingCall, Service};

pub(crate) struct Dispatcher<S: Service> {
    pub service: S,
    pub journal: Journal<S::Violation>,
    pub methods: MethodIndex,
    pub max_request_bytes: usize,
}

impl<S: Service> Dispatcher<S> {
    pub async fn handle_request(
        self: Arc<Self>,
        request: Request<impl http_body::Body<Data = Bytes>>,
    ) -> Result<Response<ResponseBody>, Abort> {
        let (head, body) = request.into_parts();
        let max_bytes = self.max_request_bytes;
        let (body, body_bytes) = read_body(body, max_bytes.saturating_add(envelope::PREFIX_BYTES)).await?;
        let method = self.methods.get(head.uri.path()).cloned().ok_or(StatusCode::NOT_FOUND);
        let format = match method.and_then(|method| WireFormat::negotiate_format(method, &head)) {
            Ok(format) => format,
            Err(status) => {
                tracing::warn!("{} {}: {status}", head.method, head.uri.path());
                let guard = self.journal.record_request(ReceivedRequest::new(head, Bytes::new(), None));
                let mut response = start_response(ResponsePlan::from_http_status(status), None, guard).await?;
                if status == StatusCode::METHOD_NOT_ALLOWED {
                    response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
                }
                return Ok(response);
            }
        };
        let call = IncomingCall {
            path: head.uri.path(),
            method: &format.method,
            is_streaming: format.is_streaming,
            headers: &head.headers,
            body_bytes,
            message: match body {
                Some(body) => format.decode_request(&head.headers, body, max_bytes),
                None => Err(RequestBodyError::TooLarge { max_bytes }),
            },
        };
        let (plan, violation) = self.service.answer_call(&call);
        let message = call.message.unwrap_or_default();
        let guard = self.journal.record_request(ReceivedRequest::new(head, message, violation));
        start_response(plan, Some(format), guard).await
    }
}

/// Returns `body` and its size. A body over `max_bytes` is `None`, but is read to its end, so that the client receives
/// the error.
async fn read_body(
    body: impl http_body::Body<Data = Bytes>,
    max_bytes: usize,
) -> Result<(Option<Bytes>, usize), Abort> {
    let mut body = pin!(body);
    let mut buffer = Some(Vec::with_capacity(max_bytes.min(body.size_hint().lower() as usize)));
    let mut body_bytes = 0_usize;
    while let Some(frame) = body.frame().await {
        let chunk = frame.map_err(|_| Abort::Close)?.into_data().unwrap_or_default();
        body_bytes = body_bytes.saturating_add(chunk.len());
        match &mut buffer {
            Some(bytes) if body_bytes <= max_bytes => bytes.extend_from_slice(&chunk),
            _ => buffer = None,
        }
    }
    Ok((buffer.map(Bytes::from), body_bytes))
}
