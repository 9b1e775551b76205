//! Endpoints for active and completed requests.

use axum::{
    Json,
    extract::{Path, State},
};
use serde::Serialize;
use serde_json::{Value, json};
use store::{RequestFilter, RequestId};

use crate::{
    error::{AdminError, JsonResult, QueryParameters},
    state::PanelState,
};

pub async fn list_active_requests(State(panel): PanelState) -> Json<Value> {
    let mut active_requests = panel.host.list_active_requests();
    active_requests.sort_unstable_by_key(|request| request.id);
    Json(
        json!({ "requests": active_requests.iter().map(|request| serialize_with_start_time(request.id, request)).collect::<Value>() }),
    )
}

pub async fn list_requests(State(panel): PanelState, filter: QueryParameters<RequestFilter>) -> JsonResult {
    let filter = filter?.0;
    let page = panel.run_store_job(move |store| {
        let page = store.list_requests(&filter)?;
        let requests: Value = page.requests.iter().map(|row| serialize_with_start_time(row.id, row)).collect();
        Ok(json!({ "requests": requests, "next": page.next_cursor }))
    });
    page.await.map(Json)
}

pub async fn get_request(State(panel): PanelState, Path(id): Path<String>) -> JsonResult {
    let id: RequestId = id.parse()?;
    // Read before the store, so that a request that completes concurrently is found in one of the two.
    let active_request = panel.host.list_active_requests().into_iter().find(|request| request.id == id);
    let request = panel.run_store_job(move |store| {
        let request = store
            .find_request(id)?
            .map(|row| serialize_with_start_time(id, &row))
            .or(active_request.map(|active_request| serialize_with_start_time(id, &active_request)));
        let mut request =
            request.ok_or_else(|| AdminError::from_missing_resource(format!("there is no request {id}")))?;
        request["recording_bytes"] = store.get_recording_path(id).metadata().ok().map(|file| file.len()).into();
        Ok(request)
    });
    request.await.map(Json)
}

fn serialize_with_start_time(id: RequestId, request: &impl Serialize) -> Value {
    let mut request = json!(request);
    request["started_ms"] = id.unix_ms().into();
    request
}
