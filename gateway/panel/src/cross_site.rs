//! Rejects requests from other origins.
//!
//! `SameSite` is insufficient, because cookies treat all localhost ports as one site. `tower_http::csrf` is too,
//! because it allows every GET request.

use axum::{extract::Request, http::StatusCode, middleware::Next, response::Response};

use crate::error::AdminError;

pub async fn reject_cross_site_requests(request: Request, next: Next) -> Result<Response, AdminError> {
    if is_cross_site(&request) {
        return Err(AdminError::new(StatusCode::FORBIDDEN, "cross-origin requests to the panel are not allowed"));
    }
    Ok(next.run(request).await)
}

fn is_cross_site(request: &Request) -> bool {
    let get_header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = get_header("host").or(request.uri().authority().map(|authority| authority.as_str()));
    // `Sec-Fetch-Site` takes precedence, because a reverse proxy may have rewritten `Host`.
    match (get_header("sec-fetch-site"), get_header("origin")) {
        // Cross-site navigation to the pages is allowed, because they contain no data.
        (_, None) if request.uri().path().starts_with("/web") => false,
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, authority)| Some(authority) != host),
        (None, None) => false,
    }
}
