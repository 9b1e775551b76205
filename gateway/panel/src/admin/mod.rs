//! The JSON API. One endpoint table defines both the router and the `/admin/api` index.

mod activity;
mod controls;
mod recordings;
mod requests;

use std::sync::Arc;

use axum::{
    Json, Router,
    routing::{MethodRouter, any, delete, get, post, put},
};
use serde_json::{Value, json};

use crate::{error::AdminError, login, state::Panel};

#[rustfmt::skip]
fn build_endpoint_table() -> [(&'static str, &'static str, MethodRouter<Arc<Panel>>, &'static str); 19] {
    [
        ("GET", "/admin/api", get(list_endpoints), "This list"),
        ("GET", "/admin/status", get(activity::get_status), "Version, addresses, accounts and the last 24 hours"),
        ("GET", "/admin/activity", get(activity::get_activity), "Turns, tokens, latency and quota; ?window=1h|24h|7d|30d|90d"),
        ("GET", "/admin/live", get(requests::list_active_requests), "Active requests, with their phase"),
        ("GET", "/admin/accounts", get(activity::list_accounts), "Accounts with their quota and cooldowns"),
        ("GET", "/admin/requests", get(requests::list_requests), "Newest first; ?outcome, surface, model, account, token, search, before, limit"),
        ("GET", "/admin/requests/{id}", get(requests::get_request), "One request, by its X-Request-Id"),
        ("GET", "/admin/requests/{id}/stages", get(recordings::get_stages), "The request's recording as JSON"),
        ("GET", "/admin/requests/{id}/recording", get(recordings::download_recording), "The recording file, for upstreamstub --replay"),
        ("GET", "/admin/drift", get(recordings::get_drift), "Differences between the latest recordings and the schema"),
        ("GET", "/admin/models", get(controls::list_models), "The catalog and the model overrides"),
        ("PUT", "/admin/switches", put(controls::set_model_override), "Hide or redirect a model: {model, hidden, redirect}"),
        ("GET", "/admin/tokens", get(controls::list_tokens), "Named tokens with their limits and today's usage"),
        ("POST", "/admin/tokens", post(controls::create_token), "Create a token: {name, limits: {models, max_concurrency, tokens_per_day}}"),
        ("DELETE", "/admin/tokens/{name}", delete(controls::revoke_token), "Revoke a token"),
        ("PUT", "/admin/debug", put(controls::set_debug), "Enable or disable recording: {enabled}"),
        ("POST", "/admin/reload", post(controls::reload_config), "Reload the configuration"),
        ("POST", login::LOGIN_PATH, post(login::handle_login).get(login::get_session_status), "Create a session: {password}. GET reports the session status"),
        ("POST", "/admin/logout", post(login::handle_logout), "End this session"),
    ]
}

pub fn build_router() -> Router<Arc<Panel>> {
    let fallback_handler =
        any(async || AdminError::from_missing_resource("no such endpoint; GET /admin/api lists them"));
    let router = Router::new().route("/admin", get(list_endpoints)).route("/admin/{*rest}", fallback_handler);
    build_endpoint_table().into_iter().fold(router, |router, (_, path, handler, _)| router.route(path, handler))
}

async fn list_endpoints() -> Json<Value> {
    let endpoints = build_endpoint_table()
        .map(|(method, path, _, description)| json!({ "method": method, "path": path, "about": description }));
    Json(json!({ "endpoints": endpoints.as_slice() }))
}
