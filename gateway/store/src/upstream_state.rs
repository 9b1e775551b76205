//! Upstream state that persists across restarts: cooldowns, quota samples and the model catalog.

use std::collections::BTreeMap;

use llm::{Cooldown, CooldownScope, Quota, SavedState};
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;

use crate::{
    clock::SECONDS_PER_DAY,
    cooldown_files::{CooldownFiles, CooldownRow},
    error::Result,
    requests::RETENTION_DAYS,
    rollup::TimeWindow,
    sanitize::sanitize_message,
};

/// The minimum remaining quota of an account during one step of a [`TimeWindow`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct QuotaPoint {
    pub account: String,
    #[serde(rename = "start")]
    pub start_time: i64,
    pub daily_remaining_percent: Option<u8>,
    pub weekly_remaining_percent: Option<u8>,
}

/// Pending writes, coalesced by key, so memory stays bounded while the database is unavailable.
#[derive(Default)]
pub(crate) struct PendingWrites {
    cooldowns: BTreeMap<(String, CooldownScope), CooldownRow>,
    quota_by_account: BTreeMap<String, Quota>,
    catalog: Option<Vec<u8>>,
}

impl PendingWrites {
    pub fn from_cooldown(cooldown: &Cooldown) -> Self {
        let mut cooldown = cooldown.clone();
        sanitize_message(&mut cooldown.reason);
        let key = (cooldown.account.clone(), cooldown.scope.clone());
        Self { cooldowns: [(key, CooldownRow::from_cooldown(cooldown))].into(), ..Self::default() }
    }

    pub fn from_quota(account_name: &str, quota: &Quota) -> Self {
        Self { quota_by_account: [(account_name.to_owned(), quota.clone())].into(), ..Self::default() }
    }

    pub fn from_catalog(encoded_catalog: &[u8]) -> Self {
        Self { catalog: Some(encoded_catalog.to_vec()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.cooldowns.is_empty() && self.quota_by_account.is_empty() && self.catalog.is_none()
    }

    pub fn merge_writes(&mut self, newer_writes: Self) {
        self.cooldowns.extend(newer_writes.cooldowns);
        self.quota_by_account.extend(newer_writes.quota_by_account);
        self.catalog = newer_writes.catalog.or(self.catalog.take());
    }

    pub fn write_cooldown_files(&self, cooldown_files: &CooldownFiles) -> Result<()> {
        self.cooldowns.values().try_for_each(|row| cooldown_files.write_cooldown(row))
    }

    pub fn write_to_database(&self, connection: &Connection) -> rusqlite::Result<()> {
        for CooldownRow { account, token_digest, scope_key, expires_at, reason } in self.cooldowns.values() {
            let values = (account, token_digest, scope_key, expires_at, reason);
            connection.execute("INSERT OR REPLACE INTO cooldowns VALUES (?,?,?,?,?)", values)?;
        }
        for (account_name, quota) in &self.quota_by_account {
            let values = (
                quota.sampled_at,
                account_name,
                &quota.plan,
                quota.daily_remaining_percent,
                quota.weekly_remaining_percent,
                quota.daily_reset_at,
                quota.weekly_reset_at,
            );
            connection.execute("INSERT OR REPLACE INTO quota_samples VALUES (?,?,?,?,?,?,?)", values)?;
        }
        if let Some(encoded_catalog) = &self.catalog {
            connection.execute("INSERT OR REPLACE INTO catalog VALUES (1, ?)", [encoded_catalog])?;
        }
        Ok(())
    }
}

/// Loads the catalog and the cooldowns that expire after `now`. Of a cooldown's two copies, the later end applies.
pub(crate) fn load_saved_state(
    connection: &Connection,
    cooldown_files: &CooldownFiles,
    now: i64,
) -> rusqlite::Result<SavedState> {
    let mut query = connection.prepare("SELECT account, login, scope, until, reason FROM cooldowns")?;
    let rows = query.query_map([], |row| {
        let (account, token_digest, scope_key, expires_at, reason) = row.try_into()?;
        Ok(CooldownRow { account, token_digest, scope_key, expires_at, reason })
    })?;
    let mut rows: Vec<_> = rows.chain(cooldown_files.read_cooldowns().map(Ok)).collect::<Result<_, _>>()?;
    rows.retain(|row| row.expires_at > now);
    rows.sort_by_key(|row| (row.account.clone(), row.scope_key.clone(), -row.expires_at));
    rows.dedup_by_key(|row| (row.account.clone(), row.scope_key.clone()));
    let cooldowns = rows.into_iter().filter_map(CooldownRow::into_cooldown).collect();
    let catalog = connection.query_row("SELECT bytes FROM catalog", [], |row| row.get(0)).optional()?;
    Ok(SavedState { cooldowns, catalog })
}

pub(crate) fn load_quota_history(
    connection: &Connection,
    window: TimeWindow,
    now: i64,
) -> rusqlite::Result<Vec<QuotaPoint>> {
    let steps = window.compute_steps(now);
    let mut query = connection.prepare(
        "SELECT account, sampled_at / ?1 * ?1, min(daily_remaining_percent), min(weekly_remaining_percent)
         FROM quota_samples WHERE sampled_at >= ?2 GROUP BY 1, 2 ORDER BY 1, 2",
    )?;
    let points = query.query_map([steps.step_seconds, steps.start_time], |row| {
        let (account, start_time, daily_remaining_percent, weekly_remaining_percent) = row.try_into()?;
        Ok(QuotaPoint { account, start_time, daily_remaining_percent, weekly_remaining_percent })
    })?;
    points.collect()
}

pub(crate) fn prune_upstream_state(connection: &Connection, now: i64) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM cooldowns WHERE until < ?", [now])?;
    connection.execute("DELETE FROM quota_samples WHERE sampled_at < ?", [now - RETENTION_DAYS * SECONDS_PER_DAY])?;
    Ok(())
}
