//! Builds the headers and error responses that the gateway itself sends.

use api::{ApiKind, Client, ErrorResponse};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};
use axum::response::{IntoResponse, Response};
use llm::{Failure, FailureKind, FailureStage};
use store::RequestId;

pub const JSON_CONTENT_TYPE: &str = "application/json";
pub const EVENT_STREAM_CONTENT_TYPE: &str = "text/event-stream; charset=utf-8";

pub const REQUEST_ID_HEADER: HeaderName = HeaderName::from_static("x-request-id");
/// The header from which Anthropic's SDKs read the request ID.
const ANTHROPIC_REQUEST_ID_HEADER: HeaderName = HeaderName::from_static("request-id");
const DROPPED_HEADER: HeaderName = HeaderName::from_static("x-devin-2api-dropped");

pub fn build_headers(content_type: &'static str, id: RequestId, dropped_fields: &[String]) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(8);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if content_type == EVENT_STREAM_CONTENT_TYPE {
        // Otherwise an nginx in front of the gateway buffers the stream.
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    }
    if let (false, Ok(names)) = (dropped_fields.is_empty(), dropped_fields.join(", ").try_into()) {
        headers.insert(DROPPED_HEADER, names);
    }
    insert_request_id(&mut headers, id);
    headers
}

pub fn build_json_response(body: Vec<u8>) -> Response {
    (build_headers(JSON_CONTENT_TYPE, RequestId::generate(), &[]), body).into_response()
}

pub fn build_error_response(ErrorResponse { status, mut headers, body }: ErrorResponse, id: RequestId) -> Response {
    insert_request_id(&mut headers, id);
    (status, headers, body).into_response()
}

/// Rejects a request that is not a turn, in the error format inferred from `uri` and `headers`.
pub fn reject_request(uri: &Uri, headers: &HeaderMap, failure: &Failure) -> Response {
    let id = RequestId::generate();
    build_error_response(
        api::build_error_response(
            infer_api_kind(uri, headers),
            Client::from_headers(headers),
            failure,
            &id.to_string(),
        ),
        id,
    )
}

pub fn infer_api_kind(uri: &Uri, headers: &HeaderMap) -> ApiKind {
    match uri.path() {
        path if path.contains("/v1/responses") => ApiKind::Responses,
        path if path.contains("/v1/messages") || headers.contains_key("anthropic-version") => ApiKind::Messages,
        _ => ApiKind::Chat,
    }
}

fn insert_request_id(headers: &mut HeaderMap, id: RequestId) {
    if let Ok(id) = HeaderValue::try_from(id.to_string()) {
        headers.insert(ANTHROPIC_REQUEST_ID_HEADER, id.clone());
        headers.insert(REQUEST_ID_HEADER, id);
    }
}

pub fn build_not_found_error(method: &Method, uri: &Uri) -> Failure {
    let message = format!(
        "there is no {method} {}; this gateway serves POST /v1/messages, /v1/chat/completions and /v1/responses",
        uri.path()
    );
    Failure::new(FailureKind::NotFound, FailureStage::Admission, message)
}
