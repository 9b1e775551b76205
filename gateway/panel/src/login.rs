//! The login endpoints, and the middleware that requires a session or a bearer token for the rest of `/admin`.

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    authenticator::{LoginError, SecretHash},
    error::{AdminError, JsonBody},
    state::{Panel, PanelState},
};

/// The only endpoint that requires no authentication.
pub const LOGIN_PATH: &str = "/admin/login";

/// Returns a login URL. `secret` is in the fragment, which browsers omit from requests and from `Referer`.
pub fn build_login_link(base_url: &str, secret: &str) -> String {
    format!("{}/web#secret={secret}", base_url.trim_end_matches('/'))
}

pub async fn require_login(State(panel): PanelState, request: Request, next: Next) -> Response {
    let password_hash = get_password_hash(&panel);
    if request.uri().path() != LOGIN_PATH && !panel.authenticator.has_session(request.headers(), password_hash) {
        let Some(credential) = parse_bearer_token(request.headers()) else {
            return build_unauthorized_response(
                "login required: open the link from `devin-2api status`, or send the password as a bearer token",
            );
        };
        if let Err(login_error) = panel.authenticator.verify_credential(credential, password_hash) {
            return build_login_error_response(login_error);
        }
    }
    next.run(request).await
}

/// Reports whether the request has a valid session and whether a password is configured.
pub async fn get_session_status(State(panel): PanelState, headers: HeaderMap) -> Json<Value> {
    let password_hash = get_password_hash(&panel);
    let is_logged_in = panel.authenticator.has_session(&headers, password_hash);
    Json(json!({ "logged_in": is_logged_in, "has_password": password_hash.is_some() }))
}

#[derive(Deserialize)]
pub struct LoginRequest {
    password: String,
}

pub async fn handle_login(
    State(panel): PanelState,
    headers: HeaderMap,
    body: JsonBody<LoginRequest>,
) -> Result<Response, AdminError> {
    let Json(LoginRequest { password }) = body?;
    let password_hash = get_password_hash(&panel);
    Ok(match panel.authenticator.verify_credential(password.as_bytes(), password_hash) {
        Ok(()) => build_cookie_response(panel.authenticator.create_session(&headers, password_hash)),
        Err(login_error) => build_login_error_response(login_error),
    })
}

pub async fn handle_logout(State(panel): PanelState, headers: HeaderMap) -> Response {
    build_cookie_response(panel.authenticator.end_session(&headers))
}

fn get_password_hash(panel: &Panel) -> Option<SecretHash> {
    let password = panel.host.get_password()?;
    Some(password.expose_secret()).filter(|text| !text.is_empty()).map(SecretHash::from_secret)
}

fn parse_bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
}

fn build_cookie_response(cookie: String) -> Response {
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
}

fn build_login_error_response(login_error: LoginError) -> Response {
    match login_error {
        LoginError::InvalidCredential => build_unauthorized_response("invalid panel password or secret"),
        LoginError::Throttled(retry_after) => {
            let seconds = retry_after.as_secs() + 1;
            let message = format!("too many failed logins; retry in {seconds} s");
            ([(header::RETRY_AFTER, seconds)], AdminError::new(StatusCode::TOO_MANY_REQUESTS, message)).into_response()
        }
    }
}

fn build_unauthorized_response(message: &str) -> Response {
    ([(header::WWW_AUTHENTICATE, "Bearer")], AdminError::new(StatusCode::UNAUTHORIZED, message)).into_response()
}
