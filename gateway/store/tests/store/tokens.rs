use llm::Usage;
use store::{Error, RequestRow, Store, TokenLimits};

use crate::{StoreFixture, build_row};

#[test]
fn token_is_found_by_key_without_storing_key() {
    let fixture = StoreFixture::new();
    let key = fixture.store.create_token("ci", TokenLimits::default()).unwrap();
    let fixture = fixture.reopen_store();
    assert_eq!(fixture.store.find_token(&key).unwrap().name, "ci");
    assert!(fixture.store.find_token(&key[..key.len() - 1]).is_none());
    assert!(!fixture.contains_text(&key[10..30]));
}

#[test]
fn token_changes_from_other_process_are_reloaded() {
    let StoreFixture { store: gateway, directory } = &StoreFixture::new();
    let command_store = Store::open(directory.path()).unwrap();
    let key = command_store.create_token("ci", TokenLimits::default()).unwrap();
    // Forces one writer cycle instead of waiting for the commit interval.
    gateway.flush();
    assert!(gateway.find_token(&key).is_some());
    command_store.revoke_token("CI").unwrap();
    gateway.flush();
    assert!(!gateway.has_tokens());
    assert!(matches!(command_store.revoke_token("ci"), Err(Error::NotFound(_))));
}

#[test]
fn active_request_count_persists_across_token_reload() {
    let StoreFixture { store, .. } = &StoreFixture::new();
    let key = store.create_token("ci", TokenLimits { max_concurrency: Some(1), ..TokenLimits::default() }).unwrap();
    let acquire_permit = || store.find_token(&key).unwrap().acquire_permit();
    let permit = acquire_permit().unwrap();
    store.create_token("other", TokenLimits::default()).unwrap();
    assert!(acquire_permit().is_err());
    drop(permit);
    assert!(acquire_permit().is_ok());
}

#[test]
fn daily_usage_applies_immediately_and_persists_across_restart() {
    let mut fixture = StoreFixture::new();
    let key =
        fixture.store.create_token("ci", TokenLimits { tokens_per_day: Some(100), ..TokenLimits::default() }).unwrap();
    for is_exhausted in [false, true] {
        let usage = Usage { input_tokens: 10, cache_read_tokens: 30, cache_write_tokens: 5, output_tokens: 5 };
        fixture.store.record_request(RequestRow { token: Some("ci".into()), usage, ..build_row() });
        assert_eq!(fixture.store.find_token(&key).unwrap().acquire_permit().is_err(), is_exhausted);
        fixture = fixture.reopen_store();
    }
    assert_eq!(fixture.store.list_tokens()[0].used_today, 100);
}

#[test]
fn invalid_token_names_and_limits_are_rejected() {
    let StoreFixture { store, .. } = &StoreFixture::new();
    store.create_token("ci", TokenLimits::default()).unwrap();
    for name in ["", "CI", "a b", "..", "me@example.org", &"x".repeat(65)] {
        assert!(matches!(store.create_token(name, TokenLimits::default()), Err(Error::InvalidInput(_))), "{name}");
    }
    assert!(store.create_token("zero", TokenLimits { max_concurrency: Some(0), ..TokenLimits::default() }).is_err());
    assert_eq!(store.list_tokens().len(), 1);
}

#[test]
fn usage_of_two_processes_is_summed() {
    let fixture = StoreFixture::new();
    let limits = TokenLimits { tokens_per_day: Some(60), ..TokenLimits::default() };
    let key = fixture.store.create_token("ci", limits).unwrap();
    let stores = [&fixture.store, &Store::open(fixture.directory.path()).unwrap()];
    let record_usage = |store: &Store, output_tokens| {
        let usage = Usage { output_tokens, ..Usage::default() };
        store.record_request(RequestRow { token: Some("ci".into()), usage, ..build_row() });
    };
    for _ in 0..3 {
        stores.iter().for_each(|store| record_usage(store, 10));
        stores.iter().for_each(|store| store.flush());
    }
    for store in stores {
        store.flush();
        assert_eq!(store.list_tokens()[0].used_today, 60);
        assert!(store.find_token(&key).unwrap().acquire_permit().is_err());
    }
    record_usage(stores[0], u64::MAX);
    stores[0].flush();
    assert_eq!(stores[0].get_write_error(), None);
}
