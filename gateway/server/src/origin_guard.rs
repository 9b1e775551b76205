//! Rejects requests from web pages, which can reach a loopback port and would consume the user's quota.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use llm::{Failure, FailureKind, FailureStage};

use crate::admission::Authenticator;
use crate::config::SharedConfig;
use crate::respond;

/// The endpoints that an editor plugin calls from a browser. None of them runs a turn.
const BROWSER_ENDPOINTS: [(Method, &str); 4] = [
    (Method::GET, "/healthz"),
    (Method::GET, "/v1/models"),
    (Method::GET, "/v1/quota"),
    (Method::POST, "/__clientlog"),
];

/// The middleware that checks the Host and Origin headers on the main port.
pub async fn check_origin(
    State(authenticator): State<Arc<Authenticator>>,
    State(config): State<SharedConfig>,
    request: Request,
    next: Next,
) -> Response {
    let (headers, path) = (request.headers(), request.uri().path());
    // A DNS rebinding request needs no Origin, but its Host is not a loopback name.
    if !headers.get(header::HOST).is_none_or(|host| is_loopback(host.as_bytes()))
        && authenticator.allows_anonymous_access()
    {
        return reject_request(
            &request,
            "without auth.api_key or a token, the gateway answers only to a loopback Host",
        );
    }
    if is_panel_path(path) {
        return next.run(request).await;
    }
    let Some(origin) = headers.get(header::ORIGIN).cloned() else {
        // An image or a frame sends no Origin, and `/v1/quota?fresh=1` in a loop would flood the upstream.
        let is_embedded = headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site");
        if is_embedded && !matches!(path, "/" | "/healthz") {
            return reject_request(&request, "this endpoint does not answer web pages");
        }
        return next.run(request).await;
    };
    let is_preflight = request.method() == Method::OPTIONS;
    let is_browser_endpoint = BROWSER_ENDPOINTS
        .iter()
        .any(|(method, endpoint_path)| *endpoint_path == path && (is_preflight || method == request.method()));
    if !is_browser_endpoint {
        return reject_request(&request, "this endpoint does not answer web pages");
    }
    let is_allowed_origin =
        config.load().allowed_origins.iter().any(|allowed_origin| allowed_origin.as_bytes() == origin.as_bytes());
    if !is_allowed_origin && !extract_authority(&origin).is_some_and(is_loopback) {
        return reject_request(&request, "this origin is not in server.allowed_origins");
    }
    let mut response = if is_preflight { build_preflight_response() } else { next.run(request).await };
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("x-quota-stale"));
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    response
}

/// The panel checks origins itself, on either port.
fn is_panel_path(path: &str) -> bool {
    matches!(path.split('/').nth(1), Some("web" | "admin"))
}

fn extract_authority(origin: &HeaderValue) -> Option<&[u8]> {
    origin.as_bytes().strip_prefix(b"http://").or_else(|| origin.as_bytes().strip_prefix(b"https://"))
}

fn is_loopback(authority: &[u8]) -> bool {
    Authority::try_from(authority).is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

fn build_preflight_response() -> Response {
    let headers = [(header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, x-api-key")];
    (StatusCode::NO_CONTENT, headers).into_response()
}

fn reject_request(request: &Request, reason: &str) -> Response {
    respond::reject_request(
        request.uri(),
        request.headers(),
        &Failure::new(FailureKind::Forbidden, FailureStage::Admission, reason),
    )
}
