//! The interface between the server and the service that it simulates.

use bytes::Bytes;
use http::HeaderMap;
use prost_reflect::MethodDescriptor;

use crate::codec::RequestBodyError;
use crate::plan::ResponsePlan;

/// Selects the response to each call.
pub trait Service: Send + Sync + 'static {
    /// The reason for rejecting a request, which the journal stores with that request.
    type Violation: Clone + Send + Sync + 'static;

    /// Returns the response to `call`, and the violation if the service rejects it.
    fn answer_call(&self, call: &IncomingCall<'_>) -> (ResponsePlan, Option<Self::Violation>);
}

/// A request to one of the served methods.
pub struct IncomingCall<'a> {
    /// `/package.Service/Method`.
    pub path: &'a str,
    pub method: &'a MethodDescriptor,
    pub is_streaming: bool,
    pub headers: &'a HeaderMap,
    /// The size of the body as it was sent, with its framing and compression.
    pub body_bytes: usize,
    /// Inflated protobuf, regardless of the request's codec.
    pub message: Result<Bytes, RequestBodyError>,
}
