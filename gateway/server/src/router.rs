//! Maps the gateway's URL paths to their handlers.

use std::sync::Arc;

use api::ApiKind;
use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::{get, post};
use strum::VariantArray;

use crate::endpoints::{
    AuthenticatedRequest, handle_health, handle_metrics, handle_model, handle_models, handle_quota, handle_route,
    handle_unknown_path,
};
use crate::gateway::{Gateway, RouterState};
use crate::route_table::RoutePrefix;
use crate::turn::http::{Endpoint, handle_post};
use crate::turn::websocket;
use crate::{client_log, origin_guard};

/// Builds the router of the main port: the API and `panel`.
pub fn build_main_router(gateway: Arc<Gateway>, panel: Router) -> Router {
    let state = RouterState(gateway);
    RoutePrefix::VARIANTS
        .iter()
        .copied()
        .fold(Router::new(), add_v1_routes)
        .route("/", get(Redirect::temporary("/web")))
        .route("/healthz", get(handle_health))
        .route("/metrics", get(handle_metrics))
        .route("/__clientlog", post(client_log::handle_append))
        .method_not_allowed_fallback(handle_unknown_path)
        .with_state(state.clone())
        .merge(panel)
        .fallback(handle_unknown_path)
        .layer(from_fn_with_state(state, origin_guard::check_origin))
}

/// Builds the router of `dashboard.listen`, which serves the panel without the API.
pub fn build_panel_router(panel: Router) -> Router {
    panel.route("/", get(Redirect::temporary("/web")))
}

fn add_v1_routes(router: Router<RouterState>, route_prefix: RoutePrefix) -> Router<RouterState> {
    let build_path = |suffix: &str| format!("{}/v1/{suffix}", route_prefix.as_path());
    let build_post_handler =
        |endpoint| post(move |State(state), request: Request| handle_post(state, route_prefix, endpoint, request));
    let handle_upgrade = move |State(state), auth_request: AuthenticatedRequest, request: Request| async move {
        auth_request.finish_response(websocket::upgrade_connection(state, route_prefix, request))
    };
    router
        .route(&build_path("messages"), build_post_handler(Endpoint::Turn(ApiKind::Messages)))
        .route(&build_path("messages/count_tokens"), build_post_handler(Endpoint::CountTokens))
        .route(&build_path("chat/completions"), build_post_handler(Endpoint::Turn(ApiKind::Chat)))
        .route(&build_path("responses"), build_post_handler(Endpoint::Turn(ApiKind::Responses)).get(handle_upgrade))
        .route(&build_path("models"), get(handle_models))
        .route(&build_path("models/{*id}"), get(handle_model))
        .route(&build_path("quota"), get(handle_quota))
        .route(&build_path("route"), get(move |config, auth_request| handle_route(config, route_prefix, auth_request)))
        .route(&build_path("{*other}"), build_post_handler(Endpoint::Unknown))
}
