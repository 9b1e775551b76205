//! Mixed requests against every fault, from clients that randomly disconnect or stall. `task soak` runs the long form.

#![cfg(target_os = "linux")]

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use rustix::process::Signal;
use store::{Outcome, RequestFilter, Store};
use stub::{DeltaOptions, Scenario, Turn};
use tokio::time::timeout;

use super::client::{ApiKind, ParsedResponse, RequestMode, list_request_modes};
use super::faults::{SHORT_TIMEOUTS, SILENT_SCENARIOS, get_expected_outcome};
use super::fixture::{GatewayFixture, GatewayProcess};

const CONFIG: &str = "  aliases: {'*': swe-2-max}";
const CLIENT_COUNT: usize = 300;

#[derive(Clone, Copy, PartialEq)]
enum SoakPhase {
    /// All scenarios. A client disconnects if its upstream is silent.
    Mixed,
    /// Only silent upstreams, on which the gateway times out.
    Timeouts,
}

/// Returns each client's index and whether its response finished; `None` if it disconnected early.
async fn run_clients(gateway: &GatewayProcess, indices: Range<u64>, phase: SoakPhase) -> Vec<(u64, Option<bool>)> {
    let clients = stream::iter(indices).map(|index| async move { (index, run_client(gateway, index, phase).await) });
    clients.buffer_unordered(CLIENT_COUNT).collect().await
}

/// Sends one request with a unique model name, which identifies its row.
async fn run_client(gateway: &GatewayProcess, index: u64, phase: SoakPhase) -> Option<bool> {
    let mut rng = fastrand::Rng::with_seed(index);
    let scenario = match rng.u8(..100) {
        _ if phase == SoakPhase::Timeouts => rng.choice(SILENT_SCENARIOS).unwrap(),
        ..50 => Scenario::Stream,
        50 => *rng.choice(Scenario::list_all()).unwrap(),
        _ => *rng
            .choice(Scenario::list_all().iter().filter(|scenario| !scenario.is_unbounded()).collect::<Vec<_>>())
            .unwrap(),
    };
    let scenario = if scenario == Scenario::Chaos { Scenario::Normal } else { scenario };
    let mode = rng.choice(list_request_modes().collect::<Vec<_>>()).unwrap();
    let mut body = mode
        .api()
        .build_body(&format!("{index} {}", scenario.to_marker()), !matches!(mode, RequestMode::NonStreaming(_)));
    body["model"] = format!("m{index}").into();
    let mut pending_response = std::pin::pin!(gateway.send_body(mode, body));
    let delay = Duration::from_millis(rng.u64(..300));
    let response: ParsedResponse = match rng.u8(..10) {
        _ if phase == SoakPhase::Mixed && SILENT_SCENARIOS.contains(&scenario) => {
            timeout(delay, pending_response).await.ok()?
        }
        0 => timeout(delay, pending_response).await.ok()?,
        1 => match timeout(delay, &mut pending_response).await {
            Ok(response) => response,
            // The response is not read while the future is not polled.
            Err(_) => {
                tokio::time::sleep(delay * 3).await;
                pending_response.await
            }
        },
        _ => pending_response.await,
    };
    get_expected_outcome(scenario).unwrap().assert_response(mode, &response, scenario);
    Some(response.is_finished)
}

fn read_resident_megabytes(gateway: &GatewayProcess) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.server.child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
}

fn count_open_files(gateway: &GatewayProcess) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", gateway.server.child.id())).unwrap().count()
}

#[tokio::test]
async fn every_request_has_expected_outcome_and_one_row() {
    let request_count: u64 = std::env::var("SOAK_REQUESTS").map_or(600, |count| count.parse().unwrap());
    let mut fixture = GatewayFixture::with_stub(stub::Config::default().journal_capacity(0), CONFIG).await;
    let (initial_file_count, mut client_results, mut memory_samples) =
        (count_open_files(&fixture.gateway), Vec::new(), Vec::new());
    for quarter in 0..4 {
        client_results.extend(
            run_clients(
                &fixture.gateway,
                request_count * quarter / 4..request_count * (quarter + 1) / 4,
                SoakPhase::Mixed,
            )
            .await,
        );
        memory_samples.push(read_resident_megabytes(&fixture.gateway));
    }
    fixture.write_config(&format!("{CONFIG}\n{SHORT_TIMEOUTS}"));
    fixture.gateway.send_signal(Signal::HUP);
    fixture.gateway.wait_for_log("reloaded the configuration").await;
    client_results.extend(
        run_clients(&fixture.gateway, request_count..request_count + request_count / 50, SoakPhase::Timeouts).await,
    );

    // Both sides pool idle connections. Any that remain after the pools close have leaked.
    timeout(Duration::from_secs(30), fixture.stub.wait_for(|snapshot| snapshot.open == 0)).await.unwrap();
    fixture.gateway.close_connections();
    fixture.stub = stub::Stub::start().await.unwrap();
    let wait_until_idle = async {
        while fixture.gateway.get_json("/healthz").await["active_requests"] != 0
            || count_open_files(&fixture.gateway) > initial_file_count
        {}
    };
    timeout(Duration::from_secs(30), wait_until_idle).await.expect("sockets or request slots leaked");
    println!("{request_count} requests; resident MB after each quarter: {memory_samples:?}");
    assert!(memory_samples[3] <= memory_samples[0] + 24, "memory grows: {memory_samples:?}");

    fixture.gateway.stop_process().await;
    let (store, mut rows, mut cursor) = (Store::open(&fixture.get_state_directory()).unwrap(), HashMap::new(), None);
    loop {
        let page = store
            .list_requests(&RequestFilter { before_id: cursor, limit: Some(500), ..RequestFilter::default() })
            .unwrap();
        for row in page.requests {
            // A row without a model means that the client disconnected while sending.
            let Some(model) = row.requested_model else { continue };
            assert!(rows.insert(model, row.outcome).is_none(), "a second row: {:?}", row.id);
        }
        let Some(next_cursor) = page.next_cursor else { break };
        cursor = Some(next_cursor);
    }
    for (index, is_finished) in &client_results {
        let Some(is_finished) = is_finished else { continue };
        let outcome = if *is_finished { Outcome::Ok } else { Outcome::Failed };
        assert_eq!(rows.get(&format!("m{index}")), Some(&outcome), "request {index}");
    }
    assert!(rows.values().any(|outcome| *outcome == Outcome::Cancelled));
}

#[tokio::test]
async fn stalled_reader_uses_bounded_memory() {
    let large_deltas = DeltaOptions { delta_count: 10_000, delta_bytes: 32 << 10, ..DeltaOptions::default() };
    let fixture = GatewayFixture::with_stub(stub::Config::default().turn(Turn::new().deltas(large_deltas)), "").await;
    let initial_megabytes = read_resident_megabytes(&fixture.gateway);
    let unread_response = fixture.gateway.build_turn_request(ApiKind::Chat, "Hello", true).send().await.unwrap();
    // Other turns are served meanwhile, which also gives the stub time to send the deltas.
    for _ in 0..200 {
        assert!(ParsedResponse::from_request(fixture.gateway.build_chat_request()).await.is_finished);
    }
    assert!(read_resident_megabytes(&fixture.gateway) < initial_megabytes + 16);
    assert_eq!(fixture.stub.get_snapshot().open, 1, "backpressure must keep the upstream call open");
    drop(unread_response);
}
