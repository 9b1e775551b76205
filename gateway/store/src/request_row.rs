//! The database row of one request.

use std::{borrow::Cow, time::Duration};

use llm::{Failure, FailureStage, Usage};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize, Serializer};
use strum::{EnumString, IntoStaticStr};

use crate::{
    database::{JsonColumn, clamp_to_i64},
    request_id::RequestId,
    sanitize,
};

const MAX_LIST_ITEM_COUNT: usize = 64;

/// The summary of one request. The stored form never contains a credential, an e-mail address or a prompt.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RequestRow {
    /// Also encodes the start time.
    pub id: RequestId,
    /// The client API that received the request.
    #[serde(rename = "surface")]
    pub api_kind: Cow<'static, str>,
    #[serde(rename = "streamed")]
    pub is_streaming: bool,
    /// The client program's self-reported name.
    pub client: Option<String>,
    pub requested_model: Option<String>,
    /// The resolved model.
    pub model: Option<String>,
    pub account: Option<String>,
    /// The name of the token that authenticated the request.
    pub token: Option<String>,
    /// The provider route of a relayed request.
    pub route: Option<String>,
    pub outcome: Outcome,
    /// The HTTP status. A stream that fails after its headers were sent has status 200.
    pub status: u16,
    pub stage: Option<Cow<'static, str>>,
    pub error: Option<String>,
    pub trace_id: Option<String>,
    pub upstream_request_id: Option<String>,
    #[serde(rename = "attempts")]
    pub attempt_count: u32,
    pub usage: Usage,
    /// The time spent waiting for a rate limit to end.
    #[serde(rename = "held_ms", serialize_with = "serialize_millis")]
    pub queue_time: Duration,
    #[serde(rename = "first_content_ms", serialize_with = "serialize_optional_millis")]
    pub first_content_latency: Option<Duration>,
    #[serde(rename = "total_ms", serialize_with = "serialize_millis")]
    pub total_latency: Duration,
    /// Parameters that had no effect.
    #[serde(rename = "dropped")]
    pub dropped_parameters: Vec<String>,
    /// Other events of the request, such as a compaction.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Ok,
    Failed,
    /// The client disconnected before the response was complete.
    Cancelled,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl RequestRow {
    /// Creates a row with outcome `Ok`, status 200 and all other fields empty.
    pub fn new(id: RequestId, api_kind: &'static str) -> Self {
        Self {
            id,
            api_kind: api_kind.into(),
            is_streaming: false,
            client: None,
            requested_model: None,
            model: None,
            account: None,
            token: None,
            route: None,
            outcome: Outcome::Ok,
            status: 200,
            stage: None,
            error: None,
            trace_id: None,
            upstream_request_id: None,
            attempt_count: 0,
            usage: Usage::default(),
            queue_time: Duration::ZERO,
            first_content_latency: None,
            total_latency: Duration::ZERO,
            dropped_parameters: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn set_failure(&mut self, failure: &Failure) {
        self.outcome =
            if failure.stage == FailureStage::ClientDisconnected { Outcome::Cancelled } else { Outcome::Failed };
        self.stage = Some(failure.stage.as_str().into());
        self.error = Some(failure.message.clone());
        self.trace_id.clone_from(&failure.trace_id);
    }

    /// Redacts and truncates every field that a client or an upstream controls.
    pub(crate) fn sanitize_fields(&mut self) {
        for list in [&mut self.dropped_parameters, &mut self.notes] {
            list.truncate(MAX_LIST_ITEM_COUNT);
        }
        let Self { client, requested_model, model, route, trace_id, upstream_request_id, .. } = self;
        let names = [client, requested_model, model, route, trace_id, upstream_request_id];
        names.into_iter().flatten().chain(&mut self.dropped_parameters).for_each(sanitize::sanitize_name);
        self.error.iter_mut().chain(&mut self.notes).for_each(sanitize::sanitize_message);
    }

    pub(crate) fn insert_row(&self, connection: &Connection) -> rusqlite::Result<()> {
        let sql = "INSERT OR REPLACE INTO requests VALUES (?,?,?,?,?, ?,?,?,?,?, ?,?,?,?,?, ?,?,?,?,?, ?,?,?,?,?)";
        let to_json_column = |items| Some(items).filter(|items: &&Vec<String>| !items.is_empty()).map(JsonColumn);
        connection.prepare_cached(sql)?.execute(params![
            self.id.0,
            self.api_kind,
            self.is_streaming,
            self.client,
            self.requested_model,
            self.model,
            self.account,
            self.token,
            self.route,
            self.outcome.as_str(),
            self.status,
            self.stage,
            self.error,
            self.trace_id,
            self.upstream_request_id,
            self.attempt_count,
            clamp_to_i64(self.usage.input_tokens),
            clamp_to_i64(self.usage.cache_read_tokens),
            clamp_to_i64(self.usage.cache_write_tokens),
            clamp_to_i64(self.usage.output_tokens),
            clamp_to_i64(self.queue_time.as_millis()),
            self.first_content_latency.map(|duration| clamp_to_i64(duration.as_millis())),
            clamp_to_i64(self.total_latency.as_millis()),
            to_json_column(&self.dropped_parameters),
            to_json_column(&self.notes),
        ])?;
        Ok(())
    }

    pub(crate) fn from_sql_row(row: &Row) -> rusqlite::Result<Self> {
        let read_list = |column| {
            row.get(column)
                .map(|read_list: Option<JsonColumn<_>>| read_list.map(|read_list| read_list.0).unwrap_or_default())
        };
        Ok(Self {
            id: RequestId(row.get("id")?),
            api_kind: Cow::Owned(row.get("surface")?),
            is_streaming: row.get("streamed")?,
            client: row.get("client")?,
            requested_model: row.get("requested_model")?,
            model: row.get("model")?,
            account: row.get("account")?,
            token: row.get("token")?,
            route: row.get("route")?,
            outcome: row.get_ref("outcome")?.as_str()?.parse().unwrap_or(Outcome::Failed),
            status: row.get("status")?,
            stage: row.get::<_, Option<String>>("stage")?.map(Cow::Owned),
            error: row.get("error")?,
            trace_id: row.get("trace_id")?,
            upstream_request_id: row.get("upstream_request_id")?,
            attempt_count: row.get("attempts")?,
            usage: Usage {
                input_tokens: row.get("input_tokens")?,
                cache_read_tokens: row.get("cache_read_tokens")?,
                cache_write_tokens: row.get("cache_write_tokens")?,
                output_tokens: row.get("output_tokens")?,
            },
            queue_time: Duration::from_millis(row.get("held_ms")?),
            first_content_latency: row.get::<_, Option<u64>>("first_content_ms")?.map(Duration::from_millis),
            total_latency: Duration::from_millis(row.get("total_ms")?),
            dropped_parameters: read_list("dropped")?,
            notes: read_list("notes")?,
        })
    }
}

fn serialize_millis<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    clamp_to_i64(duration.as_millis()).serialize(serializer)
}

fn serialize_optional_millis<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    duration.map(|duration| clamp_to_i64(duration.as_millis())).serialize(serializer)
}
