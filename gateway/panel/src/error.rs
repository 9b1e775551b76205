//! The error response of `/admin`: an HTTP status and `{"error": "message"}`.

use std::{error::Error, fmt::Display, iter};

use axum::{
    Json,
    extract::rejection::{JsonRejection, QueryRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tower_http::timeout::TimeoutError;

use crate::limits::{BODY_TIMEOUT, MAX_BODY_BYTES};

pub type JsonResult = Result<Json<Value>, AdminError>;

#[derive(Debug)]
pub struct AdminError(StatusCode, String);

impl AdminError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self(status, message.to_string())
    }

    pub fn from_missing_resource(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn from_internal_error(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl IntoResponse for AdminError {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<store::Error> for AdminError {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::InvalidInput(message) => Self(StatusCode::BAD_REQUEST, message),
            store::Error::NotFound(message) => Self::from_missing_resource(message),
            other_error => Self::from_internal_error(other_error),
        }
    }
}

impl From<JsonRejection> for AdminError {
    fn from(rejection: JsonRejection) -> Self {
        if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE {
            return Self(rejection.status(), format!("the request body is over {MAX_BODY_BYTES} bytes"));
        }
        if iter::successors(rejection.source(), |&cause| cause.source()).any(|cause| cause.is::<TimeoutError>()) {
            return Self(StatusCode::REQUEST_TIMEOUT, format!("the request body timed out after {BODY_TIMEOUT:?}"));
        }
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for AdminError {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

/// Extractors whose rejection a handler converts to an [`AdminError`] with `?`.
pub type JsonBody<T> = Result<Json<T>, JsonRejection>;
pub type QueryParameters<T> = Result<axum::extract::Query<T>, QueryRejection>;
