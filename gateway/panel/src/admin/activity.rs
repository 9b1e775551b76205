//! Endpoints for the gateway's status, accounts and aggregated activity.

use axum::{Json, extract::State};
use serde::Deserialize;
use serde_json::{Value, json};
use store::{Histogram, RequestTotals, TimeWindow};

use crate::{
    error::{JsonResult, QueryParameters},
    state::PanelState,
};

pub async fn get_status(State(panel): PanelState) -> JsonResult {
    // A database error is reported in the status and does not fail the request.
    let daily_activity = panel.run_store_job(|store| Ok(store.load_activity(TimeWindow::Day).ok())).await?;
    let mut status = json!(panel.host.get_status());
    status["now_ms"] = jiff::Timestamp::now().as_millisecond().into();
    status["live"] = panel.host.list_active_requests().len().into();
    status["accounts"] = panel.host.list_accounts();
    status["last_24h"] = daily_activity.map(|daily_activity| summarize_totals(&daily_activity.overall_totals)).into();
    status["database_error"] = panel.store.get_write_error().into();
    status["dropped_rows"] = panel.store.get_dropped_row_count().into();
    Ok(Json(status))
}

pub async fn list_accounts(State(panel): PanelState) -> Json<Value> {
    Json(json!({ "accounts": panel.host.list_accounts() }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ActivityQuery {
    #[serde(default)]
    window: TimeWindow,
}

pub async fn get_activity(State(panel): PanelState, query: QueryParameters<ActivityQuery>) -> JsonResult {
    let window = query?.window;
    let activity_task = panel.run_store_job(move |store| {
        let activity = store.load_activity(window)?;
        let model_summaries = activity.model_totals.iter().map(|(model, totals)| (model, summarize_totals(totals)));
        Ok(json!({
            "start": activity.start_time,
            "step_seconds": activity.step_seconds,
            "all": summarize_totals(&activity.overall_totals),
            "steps": activity.step_totals.iter().map(summarize_totals).collect::<Value>(),
            "models": model_summaries.collect::<Value>(),
            "quota": store.load_quota_history(window)?,
        }))
    });
    activity_task.await.map(Json)
}

fn summarize_totals(totals: &RequestTotals) -> Value {
    json!({
        "ok": totals.ok_count,
        "failed": totals.failed_count,
        "cancelled": totals.cancelled_count,
        "usage": {
            "input": totals.input_tokens,
            "cache_read": totals.cache_read_tokens,
            "cache_write": totals.cache_write_tokens,
            "output": totals.output_tokens,
        },
        "first_content_ms": compute_percentiles(&totals.first_content_latency),
        "total_ms": compute_percentiles(&totals.total_latency),
    })
}

fn compute_percentiles(histogram: &Histogram) -> Value {
    [50, 95, 99].map(|percent| (format!("p{percent}"), histogram.compute_percentile_ms(percent))).into_iter().collect()
}
