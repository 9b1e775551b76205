//! Opens database 1 as release 0.1.0 wrote it; see `tests/released/README.md`.
//!
//! The tests of expiring data start no writer thread, so nothing is pruned, and they query at [`FIXTURE_TIME`].

use std::fs;

use llm::{Cooldown, CooldownScope, ModelOverride};
use rusqlite::Connection;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{
    cooldown_files::CooldownFiles,
    database::Database,
    requests::{RequestFilter, list_requests},
    rollup::{TimeWindow, load_activity},
    store::Store,
    token::{TOKEN_PREFIX, TokenLimits},
    upstream_state::{load_quota_history, load_saved_state},
};

const DATABASE_BYTES: &[u8] = include_bytes!("../../../tests/released/state/devin-2api.db");
const RELEASED_REQUESTS_JSON: &str = include_str!("../../../tests/released/requests.json");
/// A few seconds after the fixture's last request.
const FIXTURE_TIME: i64 = 1_799_407_970;
/// The key of the fixture's token, without its prefix.
const DUMMY_KEY_DIGITS: &str = "511b71e5e35945ff852ef4471724bed8f4df866defa84b998223ef33d67247b5";

fn copy_database() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("devin-2api.db"), DATABASE_BYTES).unwrap();
    directory
}

fn open_database() -> (Connection, TempDir) {
    let directory = copy_database();
    let (_, connection) = Database::open(directory.path()).unwrap();
    (connection, directory)
}

#[test]
fn request_rows_match_released_admin_api_output() {
    let (connection, _directory) = open_database();
    let rows = list_requests(&connection, &RequestFilter::default()).unwrap().requests;
    let expected_rows: Vec<Value> = serde_json::from_str(RELEASED_REQUESTS_JSON).unwrap();
    assert_eq!((rows.len(), expected_rows.len()), (5, 5));
    for (row, expected_row) in rows.iter().zip(expected_rows) {
        let mut actual_row = json!(row);
        actual_row["started_ms"] = row.id.unix_ms().into();
        // Later versions may add keys.
        for (key, expected_value) in expected_row.as_object().unwrap() {
            assert_eq!(actual_row.get(key), Some(expected_value), "{key} of {}", row.id);
        }
    }
}

#[test]
fn minute_and_hour_rollups_keep_released_totals() {
    let (connection, _directory) = open_database();
    for window in [TimeWindow::Hour, TimeWindow::Quarter] {
        let activity = load_activity(&connection, window, FIXTURE_TIME).unwrap();
        let totals = &activity.overall_totals;
        assert_eq!([totals.ok_count, totals.failed_count, totals.cancelled_count], [2, 2, 1]);
        assert_eq!([totals.input_tokens, totals.output_tokens], [323, 21]);
        assert_eq!([totals.cache_read_tokens, totals.cache_write_tokens], [5, 3]);
        assert_eq!(totals.first_content_latency.compute_percentile_ms(50), Some(0.609));
        assert_eq!(totals.total_latency.compute_percentile_ms(99), Some(8.933));
        assert_eq!(activity.model_totals.keys().collect::<Vec<_>>(), ["swe-2-high", "swe-2-max"]);
    }
}

#[test]
fn cooldown_catalog_and_quota_keep_released_values() {
    let (connection, directory) = open_database();
    let saved_state = load_saved_state(&connection, &CooldownFiles::new(directory.path()), FIXTURE_TIME).unwrap();
    let expected_cooldown = Cooldown {
        account: "default".into(),
        token_digest: "cc2fba6c6297b749".into(),
        scope: CooldownScope::All,
        expires_at: 1_799_418_823,
        reason: "Your limit will reset in 3 hours.".into(),
    };
    assert_eq!(saved_state.cooldowns, [expected_cooldown]);
    assert!(hex::encode(Sha256::digest(saved_state.catalog.unwrap())).starts_with("161a3d1a14c6ead4"));
    assert_eq!(
        json!(load_quota_history(&connection, TimeWindow::Hour, FIXTURE_TIME).unwrap()),
        json!([{
            "account": "default",
            "start": 1_799_407_920,
            "daily_remaining_percent": 100,
            "weekly_remaining_percent": 100,
        }])
    );
}

#[test]
fn store_loads_released_token_and_model_override() {
    let directory = copy_database();
    let store = Store::open(directory.path()).unwrap();
    assert_eq!(store.find_token(&format!("{TOKEN_PREFIX}{DUMMY_KEY_DIGITS}")).unwrap().name, "ci");
    assert!(store.requires_key());

    let [token] = &store.list_tokens()[..] else { panic!("expected one token") };
    let expected_limits =
        TokenLimits { models: vec!["swe-*".into()], max_concurrency: Some(4), tokens_per_day: Some(1_000_000) };
    assert_eq!((&token.limits, &*token.key_suffix, token.created_at), (&expected_limits, "47b5", 1_799_407_962));

    let expected_override =
        ModelOverride { model: "glm-5-2".into(), is_hidden: true, redirect: Some("kimi-k3".into()) };
    assert_eq!(store.load_model_overrides().unwrap(), [expected_override]);
}
