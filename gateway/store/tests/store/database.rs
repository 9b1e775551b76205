use std::fs;

use llm::{Cooldown, CooldownScope, ModelOverride, Quota, StateStore};
use store::{Error, RequestFilter, Store, TimeWindow};

use crate::{StoreFixture, build_row, get_unix_time};

fn build_cooldown(scope: CooldownScope, expires_at: i64) -> Cooldown {
    Cooldown { account: "a".into(), token_digest: "0f".into(), scope, expires_at, reason: "wait".into() }
}

#[cfg(unix)]
#[test]
fn state_files_have_owner_only_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let StoreFixture { store, directory } = &StoreFixture::new();
    store::load_or_create_panel_secret(directory.path()).unwrap();
    let row = build_row();
    store.start_recording(row.id, account::build_scrubber()).finish_recording(&row);
    store.record_request(row.clone());
    store.flush();
    let read_mode = |path| fs::metadata(directory.path().join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!([".", "logs"].map(read_mode), [0o700; 2]);
    let recording = format!("logs/{}.rec", row.id);
    let files = ["devin-2api.db", "devin-2api.db-wal", "devin-2api.db-shm", "panel-secret", &recording];
    assert_eq!(files.map(read_mode), [0o600; 5]);
}

#[test]
fn newer_database_version_is_rejected_with_file_name() {
    let fixture = StoreFixture::new();
    fixture.open_connection().pragma_update(None, "user_version", 99).unwrap();
    let error = Store::open(fixture.directory.path()).err().unwrap();
    assert!(matches!(error, Error::UnsupportedVersion { found_version: 99, .. }));
    assert!(error.to_string().contains("devin-2api.db has version 99"), "{error}");
}

#[test]
fn invalid_database_file_is_reported_and_not_modified() {
    let directory = tempfile::tempdir().unwrap();
    let (path, text) = (directory.path().join("devin-2api.db"), "my notes ".repeat(100));
    fs::write(&path, &text).unwrap();
    let error = Store::open(directory.path()).err().unwrap().to_string();
    assert!(error.contains("devin-2api.db is damaged: file is not a database"), "{error}");
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}

#[test]
fn concurrent_opens_share_one_panel_secret() {
    for _ in 0..10 {
        let directory = tempfile::tempdir().unwrap();
        let open_store = || {
            Store::open(directory.path()).and_then(|_| store::load_or_create_panel_secret(directory.path())).unwrap()
        };
        let secrets =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(open_store)).map(|handle| handle.join().unwrap()));
        assert!(secrets.iter().all(|secret| *secret == secrets[0]));
    }
}

#[test]
fn empty_secret_file_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("panel-secret"), "\n").unwrap();
    assert!(store::load_or_create_panel_secret(directory.path()).unwrap_err().to_string().contains("too short"));
}

#[test]
fn locked_database_queues_rows_and_counts_overflow() {
    let fixture = StoreFixture::new();
    let (store, locking_connection) = (&fixture.store, fixture.open_connection());
    locking_connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    (0..20_005).for_each(|_| store.record_request(build_row()));
    store.save_cooldown(&build_cooldown(CooldownScope::All, get_unix_time() + 60));
    store.flush();
    assert_eq!((store.get_dropped_row_count(), store.get_write_error().as_deref()), (5, Some("database is locked")));
    assert_eq!(store.list_requests(&RequestFilter::default()).unwrap().requests, []);

    locking_connection.execute_batch("COMMIT").unwrap();
    store.flush();
    assert_eq!(store.get_write_error(), None);
    assert_eq!(locking_connection.query_row("SELECT count(*) FROM requests", [], |row| row.get(0)), Ok(20_000));
    assert_eq!(store.load_activity(TimeWindow::Hour).unwrap().overall_totals.ok_count, 20_000);
    assert_eq!(store.load_saved_state().unwrap().cooldowns.len(), 1);
}

#[test]
fn partially_failed_batch_is_counted_once() {
    let fixture = StoreFixture::new();
    let trigger_sql = "CREATE TRIGGER full BEFORE INSERT ON catalog BEGIN SELECT raise(FAIL, 'disk is full'); END";
    fixture.open_connection().execute_batch(trigger_sql).unwrap();
    fixture.store.save_catalog(&[1]);
    fixture.store.record_request(build_row());
    fixture.store.flush();
    assert_eq!(fixture.store.get_write_error().as_deref(), Some("disk is full"));
    fixture.open_connection().execute_batch("DROP TRIGGER full").unwrap();
    let fixture = fixture.reopen_store();
    assert_eq!(fixture.store.load_activity(TimeWindow::Hour).unwrap().overall_totals.ok_count, 1);
}

#[test]
fn upstream_state_persists_across_restart() {
    let fixture = StoreFixture::new();
    let cooldowns = [
        build_cooldown(CooldownScope::All, get_unix_time() + 10),
        build_cooldown(CooldownScope::All, get_unix_time() + 60),
        build_cooldown(CooldownScope::Model("m".into()), get_unix_time() + 60),
        build_cooldown(CooldownScope::ModelQuota("m".into()), get_unix_time() + 60),
        build_cooldown(CooldownScope::FreeModels, get_unix_time() - 1),
    ];
    cooldowns.iter().for_each(|cooldown| fixture.store.save_cooldown(cooldown));
    fixture.store.save_catalog(b"old");
    fixture.store.save_catalog(b"new");
    let sample = Quota { daily_remaining_percent: Some(0), sampled_at: get_unix_time(), ..Quota::default() };
    fixture.store.save_quota("a", &sample);

    let StoreFixture { store, .. } = &fixture.reopen_store();
    let mut saved_state = store.load_saved_state().unwrap();
    saved_state.cooldowns.sort_by_key(|cooldown| cooldown.scope.clone());
    assert_eq!(saved_state.cooldowns, cooldowns[1..4]);
    assert_eq!(saved_state.catalog.unwrap(), b"new");
    let [point] = &store.load_quota_history(TimeWindow::Day).unwrap()[..] else { panic!() };
    assert_eq!((point.daily_remaining_percent, point.weekly_remaining_percent), (Some(0), None));
}

#[test]
fn model_override_persists_until_reset() {
    let fixture = StoreFixture::new();
    let model_override = ModelOverride { model: "a".into(), is_hidden: true, redirect: Some("b".into()) };
    fixture.store.set_model_override(&model_override).unwrap();
    let StoreFixture { store, .. } = &fixture.reopen_store();
    assert_eq!(store.load_model_overrides().unwrap(), [model_override]);
    assert_eq!(store.set_model_override(&ModelOverride { model: "a".into(), ..ModelOverride::default() }).unwrap(), []);
}

#[test]
fn lock_handle_has_read_access_as_windows_requires() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.lock");
    let locked_file = store::lock_file(&path).unwrap();
    assert_eq!(std::io::read_to_string(&locked_file).unwrap(), "");
    assert!(fs::File::open(&path).unwrap().try_lock_shared().is_err());
}
