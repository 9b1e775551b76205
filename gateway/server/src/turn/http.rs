//! Every POST under `/v1`: relayed if its model has a route, and otherwise served by the adapter.

use std::future::poll_fn;
use std::sync::Arc;

use api::ApiKind;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use llm::{Adapter, Answer, Failure};

use super::active::{ActiveTurn, PendingTurn};
use super::state::TurnState;
use super::stream::{self, FirstEvent, TurnStream};
use crate::batch::BatchStream;
use crate::body::{self, RequestBody};
use crate::relay::{self, RelayResponse};
use crate::request_context::RequestContext;
use crate::route_table::RoutePrefix;
use crate::{respond, shutdown};

#[derive(Clone, Copy)]
pub enum Endpoint {
    Turn(ApiKind),
    CountTokens,
    /// A path that the gateway does not serve but can relay.
    Unknown,
}

/// A response whose status is known. The streaming variants still need the request context.
enum ResponsePlan {
    Complete(Response),
    Streaming(Box<ActiveTurn>, FirstEvent),
    Relayed(RelayResponse),
}

pub async fn handle_post(
    state: Arc<TurnState>,
    route_prefix: RoutePrefix,
    endpoint: Endpoint,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let api_kind = match endpoint {
        Endpoint::Turn(api_kind) => api_kind,
        Endpoint::CountTokens | Endpoint::Unknown => respond::infer_api_kind(&parts.uri, &parts.headers),
    };
    let mut request_context = RequestContext::new(Arc::clone(&state.tracker), api_kind, &parts.headers);
    let plan_future = plan_response(&state, &mut request_context, route_prefix, endpoint, parts, body);
    let plan_result = state.shutdown.abort_token.run_until_cancelled(plan_future).await;
    match plan_result.unwrap_or_else(|| Err(shutdown::build_shutdown_error())) {
        Ok(ResponsePlan::Complete(response)) => response,
        Ok(ResponsePlan::Streaming(active_turn, first_event)) => {
            let headers = request_context.build_success_headers(respond::EVENT_STREAM_CONTENT_TYPE);
            (headers, Body::from_stream(BatchStream::new(TurnStream::new(*active_turn, request_context, first_event))))
                .into_response()
        }
        Ok(ResponsePlan::Relayed(relay_response)) => relay_response.into_response(request_context),
        Err(failure) => request_context.build_error_response(&failure),
    }
}

async fn plan_response(
    state: &TurnState,
    request_context: &mut RequestContext,
    route_prefix: RoutePrefix,
    endpoint: Endpoint,
    parts: Parts,
    body: Body,
) -> Result<ResponsePlan, Failure> {
    match state.authenticator.authenticate_caller(&parts.headers) {
        Ok(caller) => request_context.set_caller(caller, &*state.admin),
        Err(failure) => return Err(body::discard_and_fail(body, failure).await),
    }
    let request_body = body::receive_body(&parts.headers, body, &state.body_budget).await?;
    let route_match =
        state.config.load().routes.find_by_body(route_prefix, &parts.headers, &request_body.decoded_bytes);
    if let Some((model, route)) = route_match {
        request_context.authorize_route(route.base_url.to_string(), model)?;
        request_context.acquire_slots("relaying", state.config.load().max_concurrency)?;
        let response =
            relay::send_request(&state.relay_client, &state.authenticator, request_context, route, parts, request_body);
        return response.await.map(ResponsePlan::Relayed);
    }
    let adapter = Arc::clone(&state.adapter);
    match endpoint {
        Endpoint::Turn(_) => {
            request_context.acquire_slots("decoding", state.config.load().max_concurrency)?;
            start_turn(adapter, request_context, parts, request_body).await
        }
        Endpoint::CountTokens => {
            count_tokens(adapter, request_context, parts, request_body).await.map(ResponsePlan::Complete)
        }
        Endpoint::Unknown => Err(respond::build_not_found_error(&parts.method, &parts.uri)),
    }
}

async fn start_turn(
    adapter: Arc<dyn Adapter>,
    request_context: &mut RequestContext,
    parts: Parts,
    request_body: RequestBody,
) -> Result<ResponsePlan, Failure> {
    let RequestBody { raw_bytes, decoded_bytes: body, lease } = request_body;
    drop(raw_bytes);
    let (api_kind, recording) = (request_context.api_kind(), request_context.start_recording().cloned());
    let pending_turn = body::run_cpu_bound(body.len(), move || {
        if let Some(recording) = &recording {
            recording.record_client_request(&parts.method, parts.uri.path(), &parts.headers, body.clone());
        }
        Ok(PendingTurn::new(&*adapter, api::decode_request(api_kind, &body, &parts.headers)?, recording.as_ref()))
    });
    let mut active_turn = pending_turn.await?.start_turn(request_context, lease)?;
    if !request_context.is_streaming() {
        return collect_response(request_context, active_turn).await.map(ResponsePlan::Complete);
    }
    match stream::wait_for_first_event(&mut active_turn, request_context).await {
        Some(Err(failure)) if !active_turn.encoder.requires_stream_error(&failure) => Err(failure),
        first_event => Ok(ResponsePlan::Streaming(Box::new(active_turn), first_event)),
    }
}

async fn collect_response(
    request_context: &mut RequestContext,
    mut active_turn: ActiveTurn,
) -> Result<Response, Failure> {
    let mut answer = Answer::default();
    while answer.finish.is_none() {
        answer.push_event(poll_fn(|context| active_turn.poll_event(context, request_context)).await?);
    }
    let body = active_turn.encoder.encode_response(&answer);
    request_context.record_sent_bytes(&body);
    Ok((request_context.build_success_headers(respond::JSON_CONTENT_TYPE), body).into_response())
}

async fn count_tokens(
    adapter: Arc<dyn Adapter>,
    request_context: &mut RequestContext,
    parts: Parts,
    request_body: RequestBody,
) -> Result<Response, Failure> {
    let (body_bytes, body) = (request_body.decoded_bytes.len(), request_body.decoded_bytes);
    let estimate_tokens =
        move || adapter.estimate_tokens(api::decode_request(ApiKind::Messages, &body, &parts.headers)?.request);
    let token_count = body::run_cpu_bound(body_bytes, estimate_tokens).await?;
    request_context.skip_request_log();
    Ok(respond::build_json_response(api::encode_token_count(token_count)))
}
