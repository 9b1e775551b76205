//! Relays a request to another provider, and its response back, byte for byte.

use std::task::{Context, Poll};

use api::relay::{OutcomeDetector, StreamOutcome, UsageScanner};
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{self, HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::response::Response;
use llm::{Failure, FailureKind, FailureStage};
use rpc::{ClassifyError, CoalescingBody};
use url::Url;

use crate::admission::Authenticator;
use crate::batch::{BatchStream, ChunkOutcome, ChunkSource};
use crate::body::{self, RequestBody};
use crate::request_context::RequestContext;
use crate::respond;
use crate::route_table::{self, Route};

/// Headers that describe one connection (RFC 9110, section 7.6.1).
const HOP_BY_HOP_HEADERS: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const CREDENTIAL_HEADERS: [&str; 7] = [
    "api-key",
    "authorization",
    "cookie",
    "openai-organization",
    "openai-project",
    "x-api-key",
    route_table::CHATGPT_ACCOUNT_HEADER,
];

/// A provider's response whose body has not been read.
pub struct RelayResponse {
    response: http::Response<reqwest::Body>,
    /// The request's decoded size. Set if the request counts against a token's budget even without a reported usage.
    budgeted_request_bytes: Option<usize>,
}

/// Sends the request to `route`. The caller has authorized it and acquired its slots.
pub async fn send_request(
    client: &rpc::Client,
    authenticator: &Authenticator,
    request_context: &mut RequestContext,
    route: Route,
    parts: Parts,
    request_body: RequestBody,
) -> Result<RelayResponse, Failure> {
    let url = build_destination_url(&route, &parts.uri)
        .ok_or_else(|| respond::build_not_found_error(&parts.method, &parts.uri))?;
    let mut headers = filter_request_headers(authenticator, &route, parts.headers);
    let RequestBody { raw_bytes, decoded_bytes, lease } = request_body;
    let has_token_budget = request_context.has_token_budget();
    if has_token_budget {
        // Usage is not read from a compressed response.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    // `count_tokens` and `input_tokens` run no model.
    let budgeted_request_bytes = (has_token_budget && !url.path().ends_with("_tokens")).then_some(decoded_bytes.len());
    let api_kind = request_context.api_kind();
    let has_model_allowlist = request_context.has_model_allowlist();
    let edited_body = body::run_cpu_bound(decoded_bytes.len(), move || {
        if has_model_allowlist && !api::relay::has_single_model_key(&decoded_bytes) {
            return Err(Failure::from_invalid_parameter(
                "model",
                "this token's requests must be valid JSON and name `model` once",
            ));
        }
        Ok(api::relay::remove_gateway_thinking(api_kind, &decoded_bytes))
    });
    let edited_body = edited_body.await?;
    if edited_body.is_some() {
        headers.remove(header::CONTENT_ENCODING);
        request_context.add_note("dropped this gateway's thinking from the history");
    }

    let build_route_error = |error| build_relay_error(format!("the route to {} failed: {error}", route.base_url));
    let http_client = client.get_http_client(&route.base_url).map_err(build_route_error)?;
    request_context.record_relay_attempt();
    let response = http_client.post(url).headers(headers).body(edited_body.map_or(raw_bytes, Into::into)).send().await;
    drop(lease);
    let response = response.map_err(|error| build_route_error(error.classify_error()))?.into();
    Ok(RelayResponse { response, budgeted_request_bytes })
}

/// The path after `/v1`, with its query, below the route's root. Dot segments cannot leave that root.
fn build_destination_url(route: &Route, uri: &Uri) -> Option<Url> {
    let (_, path) = uri.path().split_once("/v1/")?;
    let mut url = route.base_url.join_path(path);
    url.set_query(uri.query());
    url.path().starts_with(route.base_url.join_path("").path()).then_some(url)
}

fn filter_request_headers(authenticator: &Authenticator, route: &Route, mut headers: HeaderMap) -> HeaderMap {
    remove_hop_by_hop_headers(&mut headers);
    let is_withheld = |name: &HeaderName| {
        [header::HOST, header::CONTENT_LENGTH].contains(name)
            || name == launch::KEY_HEADER
            || (route.strip_credential && CREDENTIAL_HEADERS.contains(&name.as_str()))
    };
    let forwarded_headers =
        headers.iter().filter(|(name, value)| !is_withheld(name) && !authenticator.contains_gateway_secret(value));
    forwarded_headers.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn remove_hop_by_hop_headers(headers: &mut HeaderMap) {
    let connection_options =
        headers.get(header::CONNECTION).and_then(|names| names.to_str().ok()).unwrap_or_default().to_owned();
    for name in connection_options.split(',').map(str::trim).chain(HOP_BY_HOP_HEADERS) {
        headers.remove(name);
    }
}

fn build_relay_error(message: String) -> Failure {
    Failure::new(FailureKind::Upstream, FailureStage::Relay, message)
}

impl RelayResponse {
    pub fn into_response(self, mut request_context: RequestContext) -> Response {
        let (mut parts, body) = self.response.into_parts();
        remove_hop_by_hop_headers(&mut parts.headers);
        request_context.record_relay_response(parts.status, &parts.headers);
        if let Ok(id) = request_context.id().to_string().try_into() {
            parts.headers.entry(respond::REQUEST_ID_HEADER).or_insert(id);
        }
        let mut relay_body = RelayBody {
            status: parts.status,
            body: CoalescingBody::new(body),
            outcome_detector: OutcomeDetector::default(),
            usage_scanner: UsageScanner::default(),
            budgeted_request_bytes: self.budgeted_request_bytes.filter(|_| parts.status.is_success()),
            is_complete: false,
            request_context,
        };
        if relay_body.body.is_ended() {
            relay_body.finish_stream();
            return Response::from_parts(parts, Body::empty());
        }
        Response::from_parts(parts, Body::from_stream(BatchStream::new(relay_body)))
    }
}

struct RelayBody {
    status: StatusCode,
    body: CoalescingBody,
    outcome_detector: OutcomeDetector,
    usage_scanner: UsageScanner,
    budgeted_request_bytes: Option<usize>,
    /// The response ended in success.
    is_complete: bool,
    request_context: RequestContext,
}

impl Drop for RelayBody {
    fn drop(&mut self) {
        let (scanner, is_streaming) = (&self.usage_scanner, self.request_context.is_streaming());
        let usage = self.budgeted_request_bytes.map_or(scanner.usage(), |request_bytes| {
            scanner.estimate_usage(request_bytes, is_streaming, self.is_complete)
        });
        if usage != scanner.usage() {
            self.request_context.add_note("the route did not report the complete usage, so it is estimated");
        }
        self.request_context.record_relay_usage(usage);
    }
}

impl RelayBody {
    /// Records the outcome at the terminal event, because a client may disconnect before the provider ends the body.
    fn inspect_chunk(&mut self, chunk: &[u8]) {
        let previous_outcome = self.outcome_detector.outcome();
        self.outcome_detector.scan_chunk(chunk);
        self.usage_scanner.scan_chunk(chunk);
        if self.outcome_detector.outcome() != previous_outcome {
            self.record_outcome();
        }
    }

    fn finish_stream(&mut self) -> ChunkOutcome {
        if self.outcome_detector.outcome().is_none() {
            self.record_outcome();
        }
        ChunkOutcome::End
    }

    fn record_outcome(&mut self) {
        match (self.status.as_u16(), self.outcome_detector.outcome()) {
            (status @ 400.., _) => {
                self.request_context.mark_failed(&build_relay_error(format!("the route answered with status {status}")))
            }
            (_, Some(StreamOutcome::Failed)) => {
                self.request_context.mark_failed(&build_relay_error("the route's stream ended in an error".into()))
            }
            _ => {
                self.is_complete = true;
                self.request_context.mark_succeeded();
            }
        }
    }
}

impl ChunkSource for RelayBody {
    fn poll_chunk(&mut self, context: &mut Context<'_>, output: &mut Vec<u8>) -> Poll<ChunkOutcome> {
        let Poll::Ready(read_result) = self.body.poll_next(context) else {
            // An error event could split one of the provider's events. The request's row records the shutdown.
            return self.request_context.poll_abort(context).map(|_| ChunkOutcome::Abort);
        };
        Poll::Ready(match read_result {
            Ok(Some(chunk)) => {
                self.request_context.record_content_arrival();
                output.extend_from_slice(&chunk);
                self.inspect_chunk(&chunk);
                // With a declared length, hyper does not poll again after the last byte.
                if self.body.is_ended() { self.finish_stream() } else { ChunkOutcome::Continue }
            }
            Err(error) => {
                self.request_context
                    .mark_failed(&build_relay_error(format!("the route's response is truncated: {error}")));
                ChunkOutcome::Abort
            }
            Ok(None) => self.finish_stream(),
        })
    }
}
