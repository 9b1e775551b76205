use std::time::Duration;

use llm::{Cooldown, CooldownScope, StateStore, Usage};
use store::{Outcome, RequestFilter, RequestId, RequestRow, TimeWindow};

use crate::{StoreFixture, build_failed_row, build_row, get_unix_time};

#[test]
fn request_row_round_trips() {
    let to_optional = |text: &str| Some(text.to_owned());
    let row = RequestRow {
        is_streaming: true,
        client: to_optional("codex"),
        requested_model: to_optional("swe-2"),
        model: to_optional("swe-2-high"),
        account: to_optional("work"),
        token: to_optional("ci"),
        route: to_optional("elsewhere"),
        status: 502,
        trace_id: to_optional("trace"),
        upstream_request_id: to_optional("upstream"),
        attempt_count: 3,
        usage: Usage { input_tokens: 1, cache_read_tokens: 2, cache_write_tokens: 3, output_tokens: 4 },
        queue_time: Duration::from_millis(5),
        first_content_latency: Some(Duration::from_millis(6)),
        total_latency: Duration::from_millis(7),
        dropped_parameters: vec!["a,b".into(), "c".into()],
        notes: vec!["compacted".into()],
        ..build_failed_row("upstream error")
    };
    let fixture = StoreFixture::new();
    fixture.store.record_request(row.clone());
    assert_eq!(fixture.reopen_store().store.find_request(row.id).unwrap(), Some(row));
}

#[test]
fn database_omits_credentials_and_email_addresses() {
    redact::register_session_token_prefix("devin-session-token$");
    let fixture = StoreFixture::new();
    let text = "devin-session-token$abc123 of jo.doe+x@mail.example.org was refused by model@2025";
    let row = RequestRow { requested_model: Some(text.into()), notes: vec![text.into()], ..build_failed_row(text) };
    fixture.store.record_request(row.clone());
    fixture.store.save_cooldown(&Cooldown {
        account: "a".into(),
        token_digest: "0f".into(),
        scope: CooldownScope::All,
        expires_at: get_unix_time(),
        reason: text.into(),
    });
    assert!(fixture.contains_text("[redacted] of [e-mail] was refused by model@2025"));
    assert!(!fixture.contains_text("abc123") && !fixture.contains_text("example.org"));
}

#[test]
fn oversized_values_are_clamped_without_failing_batch() {
    let StoreFixture { store, .. } = &StoreFixture::new();
    let usage = Usage { input_tokens: u64::MAX, ..Usage::default() };
    let row = RequestRow { usage, total_latency: Duration::MAX, ..build_failed_row(&"€".repeat(1 << 20)) };
    store.record_request(row.clone());
    store.record_request(RequestRow { usage, total_latency: Duration::MAX, ..crate::build_row() });
    store.flush();
    assert!(store.find_request(row.id).unwrap().unwrap().error.unwrap().len() < 2010);
    assert_eq!(store.load_activity(TimeWindow::Day).unwrap().overall_totals.input_tokens, u64::MAX);
}

#[test]
fn pagination_returns_each_row_once() {
    let StoreFixture { store, .. } = &StoreFixture::new();
    let mut ids: Vec<_> = (0..9).map(|_| RequestId::generate()).collect();
    ids.iter().for_each(|&id| store.record_request(RequestRow::new(id, "chat")));
    store.flush();
    let load_page = |before| {
        store.list_requests(&RequestFilter { before_id: before, limit: Some(3), ..RequestFilter::default() }).unwrap()
    };
    let pages: Vec<_> = std::iter::successors(Some(load_page(None)), |previous_page| {
        previous_page.next_cursor.map(|id| load_page(Some(id)))
    })
    .collect();
    ids.reverse();
    assert_eq!(pages.len(), 3);
    assert_eq!(pages.iter().flat_map(|page| &page.requests).map(|row| row.id).collect::<Vec<_>>(), ids);
}

#[test]
fn filters_match_text_literally() {
    let StoreFixture { store, .. } = &StoreFixture::new();
    let rows = [
        build_failed_row("100% Used"),
        RequestRow { trace_id: Some("abc".into()), account: Some("work".into()), ..build_failed_row("100 used") },
        RequestRow { requested_model: Some("swe-2".into()), token: Some("ci".into()), ..build_row() },
    ];
    rows.iter().for_each(|row| store.record_request(row.clone()));
    store.flush();
    let find_row_indexes = |filter| {
        let page = store.list_requests(&serde_json::from_str(filter).unwrap()).unwrap();
        page.requests.iter().filter_map(|row| rows.iter().position(|candidate| candidate == row)).collect::<Vec<_>>()
    };
    assert_eq!(find_row_indexes(r#"{"outcome": "failed"}"#), [1, 0]);
    assert_eq!(find_row_indexes(r#"{"search": "0% used"}"#), [0]);
    assert_eq!(find_row_indexes(r#"{"search": "ABC", "account": "work"}"#), [1]);
    assert_eq!(find_row_indexes(r#"{"model": "swe-2", "token": "ci", "outcome": "ok", "surface": "chat"}"#), [2]);
    for unmatched_filter in [r#"{"search": "a_c"}"#, r#"{"model": "' OR 1 --"}"#, r#"{"surface": "messages"}"#] {
        assert_eq!(find_row_indexes(unmatched_filter), [0; 0]);
    }
}

#[test]
fn activity_sums_each_window_across_batches() {
    let StoreFixture { store, .. } = &StoreFixture::new();
    for (minutes_ago, outcome) in [(2, Outcome::Ok), (2, Outcome::Failed), (300, Outcome::Ok), (3000, Outcome::Ok)] {
        store.record_request(RequestRow {
            id: RequestId::from_unix_ms((get_unix_time() - minutes_ago * 60) * 1000 + outcome as i64),
            model: Some(format!("m{minutes_ago}")),
            usage: Usage { output_tokens: 10, ..Usage::default() },
            total_latency: Duration::from_secs(if outcome == Outcome::Ok { 1 } else { 99 }),
            outcome,
            ..build_row()
        });
        store.flush();
    }
    for (window, ok_count) in
        [(TimeWindow::Hour, 1), (TimeWindow::Day, 2), (TimeWindow::Week, 3), (TimeWindow::Quarter, 3)]
    {
        let activity = store.load_activity(window).unwrap();
        assert_eq!(
            (
                activity.overall_totals.ok_count,
                activity.overall_totals.failed_count,
                activity.overall_totals.output_tokens
            ),
            (ok_count, 1, ok_count * 10 + 10)
        );
        assert_eq!(activity.step_totals.iter().map(|step| step.ok_count).sum::<u64>(), ok_count);
        assert_eq!(activity.model_totals["m2"].output_tokens, 20);
        assert!((955.0..1045.0).contains(&activity.overall_totals.total_latency.compute_percentile_ms(99).unwrap()));
    }
}

#[test]
fn rollups_limit_distinct_model_count() {
    let StoreFixture { store, .. } = &StoreFixture::new();
    let minute = (get_unix_time() - 60) / 60 * 60_000;
    (0..500).for_each(|index| {
        store.record_request(RequestRow {
            id: RequestId::from_unix_ms(minute + index),
            model: Some(index.to_string()),
            ..build_row()
        })
    });
    store.flush();
    let activity = store.load_activity(TimeWindow::Hour).unwrap();
    assert_eq!((activity.model_totals.len(), activity.overall_totals.ok_count), (51, 500));
}
