//! Per-minute and per-hour totals, updated on insert, so that a chart's cost is independent of the request count.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::{
    clock::{SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE},
    database::JsonColumn,
    histogram::Histogram,
    request_row::{Outcome, RequestRow},
    requests::RETENTION_DAYS,
};

const MINUTE_ROLLUP_RETENTION_SECONDS: i64 = 2 * SECONDS_PER_DAY;
/// Clients choose model names, so further models in one minute or hour are aggregated under the empty name.
const MAX_MODEL_COUNT: u32 = 50;

/// Aggregated counts, token usage and latencies of a set of requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestTotals {
    #[serde(rename = "ok")]
    pub ok_count: u64,
    #[serde(rename = "failed")]
    pub failed_count: u64,
    #[serde(rename = "cancelled")]
    pub cancelled_count: u64,
    #[serde(rename = "input")]
    pub input_tokens: u64,
    #[serde(rename = "cache_read")]
    pub cache_read_tokens: u64,
    #[serde(rename = "cache_write")]
    pub cache_write_tokens: u64,
    #[serde(rename = "output")]
    pub output_tokens: u64,
    /// Latencies cover only successful requests, because fast rejections would skew them.
    #[serde(rename = "first_content")]
    pub first_content_latency: Histogram,
    #[serde(rename = "total")]
    pub total_latency: Histogram,
}

impl RequestTotals {
    fn add_request(&mut self, row: &RequestRow) {
        match row.outcome {
            Outcome::Ok => {
                self.ok_count += 1;
                self.total_latency.record_duration(row.total_latency);
                if let Some(latency) = row.first_content_latency {
                    self.first_content_latency.record_duration(latency);
                }
            }
            Outcome::Failed => self.failed_count += 1,
            Outcome::Cancelled => self.cancelled_count += 1,
        }
        self.add_tokens([
            row.usage.input_tokens,
            row.usage.cache_read_tokens,
            row.usage.cache_write_tokens,
            row.usage.output_tokens,
        ]);
    }

    fn merge_totals(&mut self, other: &Self) {
        self.ok_count += other.ok_count;
        self.failed_count += other.failed_count;
        self.cancelled_count += other.cancelled_count;
        self.add_tokens([other.input_tokens, other.cache_read_tokens, other.cache_write_tokens, other.output_tokens]);
        self.first_content_latency.merge_histogram(&other.first_content_latency);
        self.total_latency.merge_histogram(&other.total_latency);
    }

    fn add_tokens(&mut self, token_counts: [u64; 4]) {
        let sums = [
            &mut self.input_tokens,
            &mut self.cache_read_tokens,
            &mut self.cache_write_tokens,
            &mut self.output_tokens,
        ];
        for (sum, count) in sums.into_iter().zip(token_counts) {
            *sum = sum.saturating_add(count);
        }
    }
}

/// A time range that ends at the current time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum TimeWindow {
    #[serde(rename = "1h")]
    Hour,
    #[default]
    #[serde(rename = "24h")]
    Day,
    #[serde(rename = "7d")]
    Week,
    #[serde(rename = "30d")]
    Month,
    #[serde(rename = "90d")]
    Quarter,
}

/// The division of a [`TimeWindow`] into equal steps.
pub(crate) struct TimeSteps {
    pub start_time: i64,
    pub step_seconds: i64,
    pub step_count: i64,
}

impl TimeWindow {
    /// The last step contains `now`.
    pub(crate) fn compute_steps(self, now: i64) -> TimeSteps {
        let (step_seconds, step_count) = match self {
            Self::Hour => (SECONDS_PER_MINUTE, 60),
            Self::Day => (20 * SECONDS_PER_MINUTE, 72),
            Self::Week => (2 * SECONDS_PER_HOUR, 84),
            Self::Month => (12 * SECONDS_PER_HOUR, 60),
            Self::Quarter => (SECONDS_PER_DAY, RETENTION_DAYS),
        };
        TimeSteps { start_time: (now / step_seconds + 1 - step_count) * step_seconds, step_seconds, step_count }
    }
}

/// The requests of a [`TimeWindow`], aggregated by step, by model and overall.
#[derive(Debug, Default)]
pub struct Activity {
    /// The start of the first step, in Unix seconds.
    pub start_time: i64,
    pub step_seconds: i64,
    pub step_totals: Vec<RequestTotals>,
    /// Requests without a resolved model are under the empty name.
    pub model_totals: BTreeMap<String, RequestTotals>,
    pub overall_totals: RequestTotals,
}

pub(crate) fn load_activity(connection: &Connection, window: TimeWindow, now: i64) -> rusqlite::Result<Activity> {
    let TimeSteps { start_time, step_seconds, step_count } = window.compute_steps(now);
    let step_totals = vec![RequestTotals::default(); step_count as usize];
    let mut activity = Activity { start_time, step_seconds, step_totals, ..Activity::default() };
    let span_seconds = if step_seconds < SECONDS_PER_HOUR { SECONDS_PER_MINUTE } else { SECONDS_PER_HOUR };
    let mut query =
        connection.prepare("SELECT start, model, totals FROM rollups WHERE span = ? AND start >= ? AND start < ?")?;
    let mut rows = query.query((span_seconds, start_time, start_time + step_seconds * step_count))?;
    while let Some(row) = rows.next()? {
        let (rollup_start, model, JsonColumn(totals)): (i64, String, _) = row.try_into()?;
        activity.step_totals[((rollup_start - start_time) / step_seconds) as usize].merge_totals(&totals);
        activity.model_totals.entry(model).or_default().merge_totals(&totals);
    }
    activity.model_totals.values().for_each(|totals| activity.overall_totals.merge_totals(totals));
    Ok(activity)
}

pub(crate) fn update_rollups(connection: &Connection, rows: &[RequestRow]) -> rusqlite::Result<()> {
    let mut minute_totals = HashMap::<_, RequestTotals>::new();
    for row in rows {
        minute_totals
            .entry((row.id.unix_ms() / 60_000 * SECONDS_PER_MINUTE, row.model.as_deref().unwrap_or("")))
            .or_default()
            .add_request(row);
    }
    for ((minute, model), totals) in minute_totals {
        add_to_rollup(connection, SECONDS_PER_MINUTE, minute, model, &totals)?;
        add_to_rollup(connection, SECONDS_PER_HOUR, minute / SECONDS_PER_HOUR * SECONDS_PER_HOUR, model, &totals)?;
    }
    Ok(())
}

fn add_to_rollup(
    connection: &Connection,
    span_seconds: i64,
    start_time: i64,
    model: &str,
    totals: &RequestTotals,
) -> rusqlite::Result<()> {
    let select_sql = "SELECT totals FROM rollups WHERE (span, start, model) = (?, ?, ?)";
    let stored_totals = connection
        .prepare_cached(select_sql)?
        .query_row((span_seconds, start_time, model), |row| row.get(0))
        .optional()?;
    if stored_totals.is_none() && !model.is_empty() {
        let count_sql = "SELECT count(*) >= ? FROM rollups WHERE (span, start) = (?, ?)";
        if connection
            .prepare_cached(count_sql)?
            .query_row((MAX_MODEL_COUNT, span_seconds, start_time), |row| row.get(0))?
        {
            return add_to_rollup(connection, span_seconds, start_time, "", totals);
        }
    }
    let mut sum = stored_totals.unwrap_or_else(|| JsonColumn(RequestTotals::default()));
    sum.0.merge_totals(totals);
    let upsert_sql = "INSERT OR REPLACE INTO rollups VALUES (?, ?, ?, ?)";
    connection.prepare_cached(upsert_sql)?.execute((span_seconds, start_time, model, sum)).map(drop)
}

pub(crate) fn prune_rollups(connection: &Connection, now: i64) -> rusqlite::Result<()> {
    for (span_seconds, retention_seconds) in
        [(SECONDS_PER_MINUTE, MINUTE_ROLLUP_RETENTION_SECONDS), (SECONDS_PER_HOUR, RETENTION_DAYS * SECONDS_PER_DAY)]
    {
        connection
            .execute("DELETE FROM rollups WHERE span = ? AND start < ?", (span_seconds, now - retention_seconds))?;
    }
    Ok(())
}
