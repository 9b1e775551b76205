//! The Responses API on a WebSocket: one turn per message, one message per event.

mod peer;

use std::sync::Arc;
use std::time::Duration;

use api::{ApiKind, Client, SessionRequest, WebSocketSession};
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use llm::{Event, Failure, Finish};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use self::peer::{ConnectionClosed, Peer};
use super::active::{ActiveTurn, PendingTurn, create_encoder};
use super::state::TurnState;
use super::stream::{self, TurnStream};
use crate::batch::BatchStream;
use crate::limits::MemoryLease;
use crate::request_context::RequestContext;
use crate::route_table::RoutePrefix;
use crate::{body, respond};

/// After this timeout a client reconnects and resends its complete history.
const IDLE_TIMEOUT: Duration = Duration::from_mins(30);

pub fn upgrade_connection(
    state: Arc<TurnState>,
    route_prefix: RoutePrefix,
    mut request: Request,
) -> Result<Response, Failure> {
    let response = create_response_with_body(&request, Body::empty);
    let response = response.map_err(|_| respond::build_not_found_error(request.method(), request.uri()))?;
    let headers = std::mem::take(request.headers_mut());
    // Routes relay HTTP only, and the upgrade does not name a model. On this status Codex falls back to HTTP.
    if state.config.load().routes.has_routes(route_prefix)
        && (route_prefix == RoutePrefix::Codex || Client::from_headers(&headers).is_codex())
    {
        return Ok((StatusCode::UPGRADE_REQUIRED, "routed models are served over HTTP only\n").into_response());
    }
    let permit = state.websocket_limits.acquire_socket_permit()?;
    state.shutdown.tasks.clone().spawn(async move {
        let Ok(upgraded_stream) = hyper::upgrade::on(request).await else { return };
        let peer = Peer::new(TokioIo::new(upgraded_stream), state.websocket_limits.buffer_budget.create_lease()).await;
        let (session, conversation_lease) = (
            Arc::new(Mutex::new(WebSocketSession::new(&headers))),
            state.websocket_limits.conversation_budget.create_lease(),
        );
        Connection { state, route_prefix, headers, session, conversation_lease, peer }.serve_requests().await;
        drop(permit);
    });
    Ok(response)
}

struct Connection {
    state: Arc<TurnState>,
    route_prefix: RoutePrefix,
    headers: HeaderMap,
    /// Shared only with the worker that decodes a large message.
    session: Arc<Mutex<WebSocketSession>>,
    /// The memory of the session's conversation.
    conversation_lease: MemoryLease,
    peer: Peer<TokioIo<Upgraded>>,
}

enum AcceptedRequest {
    Turn(Box<ActiveTurn>),
    Prewarm(Box<api::Encoder>),
}

impl Connection {
    async fn serve_requests(mut self) {
        let cancellation_token = self.state.shutdown.drain_token.clone();
        while let Some(Ok(Ok(message))) =
            cancellation_token.run_until_cancelled(timeout(IDLE_TIMEOUT, self.peer.next_request())).await
        {
            if self.handle_message(message).await.is_err() {
                break;
            }
        }
        self.peer.close_socket().await;
    }

    async fn handle_message(&mut self, message: Bytes) -> Result<(), ConnectionClosed> {
        let mut request_context =
            RequestContext::new(Arc::clone(&self.state.tracker), ApiKind::Responses, &self.headers);
        let mut active_turn = match self.accept_request(&mut request_context, message.clone()).await {
            Ok(AcceptedRequest::Turn(active_turn)) => *active_turn,
            Ok(AcceptedRequest::Prewarm(mut encoder)) => {
                request_context.skip_request_log();
                let mut lines = Vec::new();
                encoder.write_event(Event::Finish(Finish::default()), &mut lines);
                self.retain_conversation(*encoder);
                return self.peer.send_lines(lines.into()).await;
            }
            Err(failure) => {
                request_context.mark_failed(&failure);
                let error = self.session.lock().format_error(&message, &failure, &request_context.id().to_string());
                request_context.record_sent_bytes(error.as_bytes());
                return self.peer.send_lines(error.into()).await;
            }
        };
        drop(message);
        let first_event =
            self.peer.run_while_open(stream::wait_for_first_event(&mut active_turn, &mut request_context)).await?;
        if !matches!(first_event, Some(Err(_))) {
            request_context.record_status(StatusCode::OK);
        }
        let mut batches = BatchStream::new(TurnStream::new(active_turn, request_context, first_event));
        while let Some(Ok(lines)) = self.peer.run_while_open(batches.next()).await? {
            self.peer.send_lines(lines).await?;
        }
        self.retain_conversation(batches.source.active_turn.encoder);
        Ok(())
    }

    /// Retains the conversation if it fits the budget. Otherwise discards it, and the client resends the history.
    fn retain_conversation(&mut self, encoder: api::Encoder) {
        let mut session = self.session.lock();
        session.finish_turn(encoder);
        self.conversation_lease = self.state.websocket_limits.conversation_budget.create_lease();
        if self.conversation_lease.reserve_bytes(session.conversation_bytes()).is_err() {
            session.clear_conversation();
        }
    }

    async fn accept_request(
        &mut self,
        request_context: &mut RequestContext,
        message: Bytes,
    ) -> Result<AcceptedRequest, Failure> {
        // Authenticated per turn, because a token may be revoked while its socket is open.
        request_context.set_caller(self.state.authenticator.authenticate_caller(&self.headers)?, &*self.state.admin);
        request_context.acquire_slots("decoding", self.state.config.load().max_concurrency)?;
        let mut lease = self.state.body_budget.create_lease();
        lease.reserve_bytes(message.len())?;
        if let Some((model, _)) =
            self.state.config.load().routes.find_by_body(self.route_prefix, &self.headers, &message)
        {
            return Err(Failure::from_invalid_parameter(
                "model",
                format!("\"{model}\" is routed to another provider; use HTTP for it"),
            ));
        }
        let session = Arc::clone(&self.session);
        let input_bytes = message.len() + session.lock().conversation_bytes();
        let request = message.clone();
        let decoded_request =
            match body::run_cpu_bound(input_bytes, move || session.lock().decode_message(&request)).await? {
                SessionRequest::Turn(decoded_request) => decoded_request,
                SessionRequest::Prewarm(decoded_request) => {
                    let model = decoded_request.request.model.unwrap_or_default();
                    let encoder = create_encoder(decoded_request.response_options, request_context, &model);
                    return Ok(AcceptedRequest::Prewarm(Box::new(encoder)));
                }
            };
        let (adapter, recording) = (self.state.adapter.clone(), request_context.start_recording().cloned());
        if let Some(recording) = &recording {
            recording.record_client_request(&Method::GET, "/v1/responses", &self.headers, message);
        }
        let pending_turn = body::run_cpu_bound(input_bytes, move || {
            Ok(PendingTurn::new(&*adapter, decoded_request, recording.as_ref()))
        })
        .await?;
        Ok(AcceptedRequest::Turn(Box::new(pending_turn.start_turn(request_context, lease)?)))
    }
}
