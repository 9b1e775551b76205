//! Combines the JSON API and the static files, and applies the limits and security headers.

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderName, HeaderValue},
    middleware::{from_fn, from_fn_with_state},
};
use store::Store;
use tower_http::{set_header::response::SetMultipleResponseHeadersLayer, timeout::RequestBodyDeadlineLayer};

use crate::{
    admin, assets,
    cross_site::reject_cross_site_requests,
    host::PanelHost,
    limits::{BODY_TIMEOUT, MAX_BODY_BYTES},
    login::require_login,
    state::Panel,
};

const SECURITY_HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Serves `/web` and `/admin`. Clones share sessions. `secret` comes from [`store::load_or_create_panel_secret`].
pub fn build_router(store: Store, host: Arc<dyn PanelHost>, secret: String) -> Router {
    redact::register_secret(&secret);
    let panel = Arc::new(Panel::new(store, host, &secret));
    let security_headers =
        SECURITY_HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)).into());
    admin::build_router()
        .route_layer(from_fn_with_state(panel.clone(), require_login))
        // Unlike `RequestBodyLimitLayer`, this limit fails in the extractor, so that its error is JSON too.
        .route_layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .route_layer(RequestBodyDeadlineLayer::new(BODY_TIMEOUT))
        .merge(assets::build_router())
        .route_layer(from_fn(reject_cross_site_requests))
        .route_layer(SetMultipleResponseHeadersLayer::overriding(security_headers.into()))
        .with_state(panel)
}
