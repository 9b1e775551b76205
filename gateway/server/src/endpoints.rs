//! The handlers of the endpoints that are not turns.

use std::sync::Arc;

use api::ModelQuery;
use axum::extract::{FromRef, FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use llm::{AdapterAdmin, Failure, FailureKind, FailureStage, Model};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::admission::{Authenticator, Caller};
use crate::config::SharedConfig;
use crate::gateway::Gateway;
use crate::model_allowlist::ModelAllowlist;
use crate::request_tracker::RequestTracker;
use crate::route_table::RoutePrefix;
use crate::turn::state::TurnState;
use crate::{metrics, respond};

/// An authenticated request that is not a turn.
pub struct AuthenticatedRequest {
    caller: Caller,
    uri: Uri,
    headers: HeaderMap,
}

impl<S: Sync> FromRequestParts<S> for AuthenticatedRequest
where
    Arc<Authenticator>: FromRef<S>,
{
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        match Arc::<Authenticator>::from_ref(state).authenticate_caller(&parts.headers) {
            Ok(caller) => Ok(Self { caller, uri: parts.uri.clone(), headers: parts.headers.clone() }),
            Err(failure) => Err(respond::reject_request(&parts.uri, &parts.headers, &failure)),
        }
    }
}

impl AuthenticatedRequest {
    pub fn finish_response(&self, result: Result<Response, Failure>) -> Response {
        result.unwrap_or_else(|failure| respond::reject_request(&self.uri, &self.headers, &failure))
    }

    fn parse_query<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let query = Query::try_from_uri(&self.uri);
        query
            .map(|Query(query)| query)
            .map_err(|rejection| Failure::from_invalid_parameter("query", rejection.body_text()))
    }

    /// The models that this caller may use.
    async fn list_allowed_models(&self, state: &TurnState) -> Result<Arc<[Model]>, Failure> {
        let models = state.adapter.list_models().await?;
        let allowlist = self.caller.as_ref().and_then(|token| ModelAllowlist::from_token(token, &*state.admin));
        Ok(allowlist.map(|allowlist| allowlist.filter_models(&models, &*state.admin)).unwrap_or(models))
    }
}

pub async fn handle_models(State(state): State<Arc<TurnState>>, auth_request: AuthenticatedRequest) -> Response {
    let build_response = async {
        let query: ModelQuery = auth_request.parse_query()?;
        Ok(respond::build_json_response(api::encode_model_list(
            &auth_request.list_allowed_models(&state).await?,
            &query,
        )))
    };
    auth_request.finish_response(build_response.await)
}

pub async fn handle_model(
    State(state): State<Arc<TurnState>>,
    auth_request: AuthenticatedRequest,
    Path(id): Path<String>,
) -> Response {
    let build_unknown_model_error =
        || Failure::new(FailureKind::UnknownModel, FailureStage::RequestDecode, format!("there is no model \"{id}\""));
    let find_model = |models: Arc<[Model]>| {
        models.iter().find(|model| model.id == id).map(api::encode_model).ok_or_else(build_unknown_model_error)
    };
    auth_request.finish_response(
        auth_request.list_allowed_models(&state).await.and_then(find_model).map(respond::build_json_response),
    )
}

#[derive(Deserialize)]
pub struct RouteQuery {
    model: String,
}

/// Reports the base URL that a model is relayed to, or `null` if the adapter serves it.
pub async fn handle_route(
    State(config): State<SharedConfig>,
    route_prefix: RoutePrefix,
    auth_request: AuthenticatedRequest,
) -> Response {
    auth_request.finish_response(auth_request.parse_query().map(|RouteQuery { model }| {
        let url = config
            .load()
            .routes
            .find_by_model(route_prefix, &auth_request.headers, &model)
            .map(|route| route.base_url.to_string());
        axum::Json(serde_json::json!({ "base_url": url })).into_response()
    }))
}

#[derive(Deserialize)]
pub struct QuotaQuery {
    fresh: Option<String>,
}

pub async fn handle_quota(
    State(admin): State<Arc<dyn AdapterAdmin>>,
    auth_request: AuthenticatedRequest,
    Query(query): Query<QuotaQuery>,
) -> Response {
    let force_refresh = matches!(query.fresh.as_deref(), Some("1" | "true"));
    auth_request.finish_response(admin.get_quota(force_refresh).await.map(|quota| {
        let stale_header = quota.is_stale.then_some([("x-quota-stale", "true")]);
        (stale_header, axum::Json(quota)).into_response()
    }))
}

pub async fn handle_health(State(gateway): State<Arc<Gateway>>) -> Response {
    axum::Json(gateway.describe_health()).into_response()
}

pub async fn handle_metrics(
    State(tracker): State<Arc<RequestTracker>>,
    State(admin): State<Arc<dyn AdapterAdmin>>,
    auth_request: AuthenticatedRequest,
) -> Response {
    if auth_request.caller.is_some() {
        let message = "/metrics names the accounts, so it requires auth.api_key and not an access token";
        return auth_request.finish_response(Err(Failure::new(
            FailureKind::Forbidden,
            FailureStage::Admission,
            message,
        )));
    }
    let text = tracker.render_metrics(&admin.list_account_statuses());
    (StatusCode::OK, [(header::CONTENT_TYPE, HeaderValue::from_static(metrics::CONTENT_TYPE))], text).into_response()
}

pub async fn handle_unknown_path(method: Method, uri: Uri, headers: HeaderMap) -> Response {
    respond::reject_request(&uri, &headers, &respond::build_not_found_error(&method, &uri))
}
