//! Endpoints for model overrides, tokens, recording and configuration reload.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use llm::ModelOverride;
use serde::Deserialize;
use serde_json::{Value, json};
use store::TokenLimits;

use crate::{
    error::{AdminError, JsonBody, JsonResult},
    state::PanelState,
};

/// Lists the overrides even if the catalog is unavailable, so that they can always be removed.
pub async fn list_models(State(panel): PanelState) -> JsonResult {
    let model_overrides = panel.run_store_job(|store| Ok(store.load_model_overrides()?)).await?;
    let catalog = panel.host.list_models().await;
    let (models, error) =
        (catalog.as_deref().unwrap_or_default(), catalog.as_ref().err().map(|failure| &failure.message));
    Ok(Json(json!({ "models": models, "catalog_error": error, "switches": model_overrides })))
}

pub async fn set_model_override(State(panel): PanelState, model_override: JsonBody<ModelOverride>) -> JsonResult {
    let model_override = model_override?.0;
    // A separate task, so that a client disconnect cannot leave the override saved but not applied.
    let update_task = tokio::spawn(async move {
        let _override_guard = panel.override_lock.lock().await;
        let model_overrides = panel.run_store_job(move |store| Ok(store.set_model_override(&model_override)?)).await?;
        panel.host.set_model_overrides(model_overrides.clone());
        Ok(Json(json!({ "switches": model_overrides })))
    });
    update_task.await.map_err(AdminError::from_internal_error)?
}

pub async fn list_tokens(State(panel): PanelState) -> JsonResult {
    panel.run_store_job(|store| Ok(Json(json!({ "tokens": store.list_tokens() })))).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateTokenRequest {
    name: String,
    #[serde(default)]
    limits: TokenLimits,
}

pub async fn create_token(
    State(panel): PanelState,
    request: JsonBody<CreateTokenRequest>,
) -> Result<(StatusCode, Json<Value>), AdminError> {
    let CreateTokenRequest { name, limits } = request?.0;
    let validation_result = panel.host.validate_model_patterns(&limits.models).await;
    let warning = validation_result.map_err(|message| AdminError::new(StatusCode::BAD_REQUEST, message))?;
    let create_task = panel.run_store_job(move |store| {
        Ok(json!({ "name": name, "key": store.create_token(&name, limits)?, "warning": warning }))
    });
    Ok((StatusCode::CREATED, Json(create_task.await?)))
}

pub async fn revoke_token(State(panel): PanelState, Path(name): Path<String>) -> Result<StatusCode, AdminError> {
    panel.run_store_job(move |store| Ok(store.revoke_token(&name)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetDebugRequest {
    #[serde(rename = "enabled")]
    is_enabled: bool,
}

pub async fn set_debug(State(panel): PanelState, request: JsonBody<SetDebugRequest>) -> Result<StatusCode, AdminError> {
    panel.host.set_debug(request?.is_enabled);
    Ok(StatusCode::NO_CONTENT)
}

pub async fn reload_config(State(panel): PanelState) -> Result<StatusCode, AdminError> {
    panel.host.reload_config().await.map_err(|message| AdminError::new(StatusCode::UNPROCESSABLE_ENTITY, message))?;
    Ok(StatusCode::NO_CONTENT)
}
