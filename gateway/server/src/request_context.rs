//! Per-request state. However the request ends, dropping its [`RequestContext`] writes one row and releases its slots.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use api::{ApiKind, Client};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use llm::{AdapterAdmin, Failure, FailureKind, FailureStage, ModelGuard, TurnProgress, Usage};
use panel::ActiveRequestStatus;
use store::{Outcome, RequestId, RequestRecording, RequestRow};
use tokio::time::Instant;

use crate::admission::Caller;
use crate::model_allowlist::ModelAllowlist;
use crate::request_tracker::RequestTracker;
use crate::respond;
use crate::shutdown::{self, AbortSignal};

/// nginx's status for a client that disconnected before the response headers.
const CLIENT_CLOSED_STATUS: u16 = 499;

pub struct RequestContext {
    tracker: Arc<RequestTracker>,
    api_kind: ApiKind,
    client: Client,
    row: RequestRow,
    /// Set while debug recording is on, for turns but not for relayed requests.
    recording: Option<RequestRecording>,
    caller: Caller,
    /// Set if the caller's token is limited to some models.
    model_allowlist: Option<Arc<ModelAllowlist>>,
    abort_signal: AbortSignal,
    token_permit: Option<store::TokenPermit>,
    progress: Option<TurnProgress>,
    start_time: Instant,
    state: RequestState,
}

#[derive(PartialEq)]
enum RequestState {
    Active,
    Completed,
    /// The request is not a turn, so no row is written.
    Unlogged,
}

impl RequestContext {
    pub fn new(tracker: Arc<RequestTracker>, api_kind: ApiKind, headers: &HeaderMap) -> Self {
        let client = Client::from_headers(headers);
        let mut row = RequestRow::new(RequestId::generate(), api_kind.name());
        row.client = Some(client.name().to_owned());
        row.status = CLIENT_CLOSED_STATUS;
        Self {
            abort_signal: AbortSignal::new(tracker.abort_token()),
            tracker,
            api_kind,
            client,
            row,
            recording: None,
            caller: None,
            model_allowlist: None,
            token_permit: None,
            progress: None,
            start_time: Instant::now(),
            state: RequestState::Active,
        }
    }

    pub fn id(&self) -> RequestId {
        self.row.id
    }

    pub fn api_kind(&self) -> ApiKind {
        self.api_kind
    }

    pub fn is_streaming(&self) -> bool {
        self.row.is_streaming
    }

    pub fn recording(&self) -> Option<&RequestRecording> {
        self.recording.as_ref()
    }

    pub fn compute_queue_timeout(&self) -> Duration {
        self.client.compute_queue_timeout(self.row.is_streaming)
    }

    pub fn set_caller(&mut self, caller: Caller, admin: &dyn AdapterAdmin) {
        self.model_allowlist = caller.as_ref().and_then(|token| ModelAllowlist::from_token(token, admin)).map(Arc::new);
        self.row.token = caller.as_ref().map(|token| token.name.clone());
        self.caller = caller;
    }

    pub fn record_turn_request(&mut self, requested_model: Option<String>, is_streaming: bool) {
        self.row.requested_model = requested_model;
        self.row.is_streaming = is_streaming;
    }

    /// Appends those of `names` that are not recorded yet.
    pub fn add_dropped_parameters(&mut self, names: &[String]) {
        for name in names {
            if !self.row.dropped_parameters.contains(name) {
                self.row.dropped_parameters.push(name.clone());
            }
        }
    }

    pub fn add_note(&mut self, note: &str) {
        self.row.notes.push(note.to_owned());
    }

    /// Records that `model` is routed to `base_url`, and checks it against the caller's token.
    pub fn authorize_route(&mut self, base_url: String, model: String) -> Result<(), Failure> {
        self.row.route = Some(base_url);
        self.row.requested_model = Some(model.clone());
        self.model_allowlist.iter().try_for_each(|allowlist| allowlist.check_routed_model(&model))?;
        self.row.model = Some(model);
        Ok(())
    }

    pub fn record_relay_attempt(&mut self) {
        self.row.attempt_count += 1;
    }

    pub fn record_relay_response(&mut self, status: StatusCode, headers: &HeaderMap) {
        let get_header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        self.record_status(status);
        self.row.is_streaming =
            get_header("content-type").is_some_and(|content_type| content_type.starts_with("text/event-stream"));
        self.row.upstream_request_id = get_header("request-id").or(get_header("x-request-id")).map(str::to_owned);
    }

    pub fn record_relay_usage(&mut self, usage: Usage) {
        self.row.usage = usage;
    }

    pub fn record_status(&mut self, status: StatusCode) {
        self.row.status = status.as_u16();
    }

    /// Acquires a concurrency slot of the gateway and one of the caller's token.
    pub fn acquire_slots(&mut self, phase: &'static str, max_concurrency: usize) -> Result<(), Failure> {
        self.token_permit = self.caller.as_ref().map(store::Token::acquire_permit).transpose()?;
        let row = &self.row;
        let request = ActiveRequestStatus {
            id: row.id,
            api_kind: self.api_kind.name(),
            phase,
            is_streaming: row.is_streaming,
            client: row.client.clone(),
            model: row.requested_model.clone(),
            account: None,
            token: row.token.clone(),
            attempt_count: 0,
            usage: row.usage,
        };
        self.tracker.active_requests().insert_request(request, max_concurrency)
    }

    /// Returns the check of a resolved model against the caller's token, if that has an allowlist.
    pub fn build_model_guard(&self) -> Option<ModelGuard> {
        let allowlist = self.model_allowlist.clone()?;
        Some(Arc::new(move |model_id| allowlist.check_model(model_id)))
    }

    pub fn has_model_allowlist(&self) -> bool {
        self.model_allowlist.is_some()
    }

    pub fn has_token_budget(&self) -> bool {
        self.caller.as_ref().is_some_and(|token| token.limits().tokens_per_day.is_some())
    }

    /// Ready with the request's failure once the gateway aborts its active requests.
    pub fn poll_abort(&mut self, context: &mut Context<'_>) -> Poll<Failure> {
        self.abort_signal.poll_failure(context)
    }

    pub fn start_recording(&mut self) -> Option<&RequestRecording> {
        self.recording = self.tracker.start_recording(self.row.id);
        self.recording.as_ref()
    }

    pub fn track_progress(&mut self, progress: TurnProgress) {
        self.tracker.active_requests().track_progress(self.row.id, self.row.is_streaming, progress.clone());
        self.progress = Some(progress);
    }

    /// Returns whether this was the first content.
    pub fn record_content_arrival(&mut self) -> bool {
        let is_first = self.row.first_content_latency.is_none();
        self.row.first_content_latency.get_or_insert_with(|| self.start_time.elapsed());
        is_first
    }

    pub fn record_sent_bytes(&self, bytes: &[u8]) {
        if let Some(recording) = &self.recording {
            recording.record_response_bytes(bytes);
        }
    }

    pub fn mark_succeeded(&mut self) {
        self.row.outcome = Outcome::Ok;
        self.state = RequestState::Completed;
    }

    pub fn mark_failed(&mut self, failure: &Failure) {
        self.row.set_failure(failure);
        self.state = RequestState::Completed;
        if self.row.status == CLIENT_CLOSED_STATUS && failure.stage != FailureStage::ClientDisconnected {
            self.row.status = api::get_status_code(failure).as_u16();
        }
        if let Some(recording) = &self.recording {
            recording.record_failure(failure);
        }
        // Any client can trigger the excluded stages without limit, which would flood the log.
        if !matches!(
            failure.stage,
            FailureStage::Admission | FailureStage::RequestDecode | FailureStage::ClientDisconnected
        ) {
            tracing::warn!("request {} failed at {}: {}", self.row.id, failure.stage.as_str(), failure.message);
        }
    }

    pub fn skip_request_log(&mut self) {
        self.state = RequestState::Unlogged;
    }

    /// Records `failure` and builds its HTTP error response.
    pub fn build_error_response(&mut self, failure: &Failure) -> Response {
        self.mark_failed(failure);
        let response = api::build_error_response(self.api_kind, self.client, failure, &self.row.id.to_string());
        self.record_sent_bytes(&response.body);
        respond::build_error_response(response, self.row.id)
    }

    /// Records status 200 and builds the response headers.
    pub fn build_success_headers(&mut self, content_type: &'static str) -> HeaderMap {
        self.record_status(StatusCode::OK);
        respond::build_headers(content_type, self.row.id, &self.row.dropped_parameters)
    }
}

impl Drop for RequestContext {
    fn drop(&mut self) {
        self.tracker.active_requests().remove_request(self.row.id);
        match self.state {
            RequestState::Unlogged => return,
            RequestState::Completed => {}
            RequestState::Active if self.tracker.abort_token().is_cancelled() => {
                self.mark_failed(&shutdown::build_shutdown_error());
            }
            RequestState::Active => {
                let message = "the client disconnected";
                self.mark_failed(&Failure::new(FailureKind::Internal, FailureStage::ClientDisconnected, message));
            }
        }
        let empty_row = RequestRow::new(self.row.id, "");
        let mut row = std::mem::replace(&mut self.row, empty_row);
        row.total_latency = self.start_time.elapsed();
        if let Some(turn) = self.progress.as_ref().map(TurnProgress::take_snapshot) {
            row.model = Some(turn.model);
            row.account = turn.account;
            row.attempt_count = turn.attempt_count;
            row.upstream_request_id = turn.upstream_request_id;
            row.usage = turn.usage;
            row.queue_time = turn.queue_time;
            row.notes.extend(turn.log_messages);
        }
        self.tracker.record_request(row, self.recording.as_ref());
    }
}
