//! Queries and pruning of request rows.

use rusqlite::{Connection, OptionalExtension, named_params};
use serde::{Deserialize, Serialize};

use crate::{
    clock::SECONDS_PER_DAY,
    request_id::RequestId,
    request_row::{Outcome, RequestRow},
};

/// Request rows, hourly rollups and quota samples older than this are deleted.
pub(crate) const RETENTION_DAYS: i64 = 90;
pub(crate) const MAX_ROW_COUNT: u32 = 2_000_000;
/// Rows deleted per statement: few enough that the write queue does not fill during the deletion.
const PRUNE_BATCH_SIZE: usize = 20_000;
const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 1000;

/// Selects request rows. A row must match every field that is set.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RequestFilter {
    pub outcome: Option<Outcome>,
    #[serde(rename = "surface")]
    pub api_kind: Option<String>,
    /// Matches the resolved or the requested model.
    pub model: Option<String>,
    pub account: Option<String>,
    pub token: Option<String>,
    /// A case-insensitive substring of the error, stage, client, trace id or upstream request id.
    pub search: Option<String>,
    /// Selects only rows with a lower id.
    #[serde(rename = "before")]
    pub before_id: Option<RequestId>,
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct RequestPage {
    /// Newest first.
    pub requests: Vec<RequestRow>,
    /// The `before_id` of the next page, or `None` on the last page.
    #[serde(rename = "next")]
    pub next_cursor: Option<RequestId>,
}

pub(crate) fn find_request(connection: &Connection, id: RequestId) -> rusqlite::Result<Option<RequestRow>> {
    let sql = "SELECT * FROM requests WHERE id = ?";
    connection.query_row(sql, [id.0], RequestRow::from_sql_row).optional()
}

pub(crate) fn list_requests(connection: &Connection, filter: &RequestFilter) -> rusqlite::Result<RequestPage> {
    // SQLite uses a partial index only if the query repeats the index's condition literally.
    let outcome_condition = match filter.outcome {
        None => "1",
        Some(Outcome::Ok) => "outcome = 'ok'",
        Some(Outcome::Failed) => "outcome != 'ok' AND outcome = 'failed'",
        Some(Outcome::Cancelled) => "outcome != 'ok' AND outcome = 'cancelled'",
    };
    let sql = format!(
        r"SELECT * FROM requests WHERE id < :before AND {outcome_condition}
            AND (:surface IS NULL OR surface = :surface)
            AND (:model IS NULL OR model = :model OR requested_model = :model)
            AND (:account IS NULL OR account = :account)
            AND (:token IS NULL OR token = :token)
            AND (:search IS NULL OR error LIKE :search ESCAPE '\' OR stage LIKE :search ESCAPE '\'
                OR client LIKE :search ESCAPE '\' OR trace_id LIKE :search ESCAPE '\'
                OR upstream_request_id LIKE :search ESCAPE '\')
          ORDER BY id DESC LIMIT :limit"
    );
    let limit = filter.limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE);
    let parameters = named_params! {
        ":before": filter.before_id.map_or(i64::MAX, |id| id.0),
        ":surface": filter.api_kind,
        ":model": filter.model,
        ":account": filter.account,
        ":token": filter.token,
        ":search": filter.search.as_deref().map(build_like_pattern),
        ":limit": limit + 1,
    };
    let mut requests: Vec<_> =
        connection.prepare(&sql)?.query_map(parameters, RequestRow::from_sql_row)?.collect::<Result<_, _>>()?;
    let next_cursor = (requests.len() > limit).then(|| requests[limit - 1].id);
    requests.truncate(limit);
    Ok(RequestPage { requests, next_cursor })
}

/// Returns a LIKE pattern that matches `text` as a literal substring.
fn build_like_pattern(text: &str) -> String {
    format!("%{}%", text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

/// Deletes one batch of rows that are expired or exceed `max_row_count`. Returns whether more may remain.
pub(crate) fn prune_requests(connection: &Connection, now: i64, max_row_count: u32) -> rusqlite::Result<bool> {
    let sql = "DELETE FROM requests WHERE id IN (
        SELECT id FROM requests
        WHERE id <= max(?, coalesce((SELECT id FROM requests ORDER BY id DESC LIMIT 1 OFFSET ?), 0))
        ORDER BY id LIMIT ?)";
    let cutoff_id = RequestId::from_unix_ms((now - RETENTION_DAYS * SECONDS_PER_DAY) * 1000);
    Ok(connection.execute(sql, (cutoff_id.0, max_row_count, PRUNE_BATCH_SIZE))? == PRUNE_BATCH_SIZE)
}
