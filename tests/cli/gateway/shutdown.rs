//! Draining and aborting active requests after a stop signal.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;
use store::Outcome;
use stub::{Fault, Turn};

use super::client::{ApiKind, RequestMode, list_request_modes};
use super::fixture::GatewayFixture;

async fn start_with_stalled_turns(config: &str) -> GatewayFixture {
    let stalled_turn = Turn::new().text("So").fault(Fault::Stall).forever();
    GatewayFixture::with_stub(stub::Config::default().turn(stalled_turn), config).await
}

#[tokio::test]
async fn shutdown_drains_active_turns() {
    let slow_turn = Turn::new().text("Almost").pause(Duration::from_millis(300)).text(" done");
    let mut fixture = GatewayFixture::with_stub(stub::Config::default().turn(slow_turn), "").await;
    let send_stop_signal = async {
        fixture.stub.wait_for(|snapshot| snapshot.count_calls(devin_proto::api::GET_CHAT_MESSAGE) == 1).await;
        fixture.gateway.send_signal(Signal::TERM);
    };
    let (response, ()) =
        tokio::join!(fixture.gateway.send_prompt(RequestMode::Streaming(ApiKind::Messages), "Hello"), send_stop_signal);
    assert_eq!((response.text.as_str(), response.is_finished), ("Almost done", true));
    fixture.gateway.wait_for_exit().await;
}

#[tokio::test]
async fn drain_timeout_ends_each_request_mode_with_error() {
    let mut fixture = start_with_stalled_turns("server: {drain_timeout: 200ms}").await;
    let mode_count = list_request_modes().count();
    let send_stop_signal = async {
        fixture
            .stub
            .wait_for(|snapshot| snapshot.count_calls(devin_proto::api::GET_CHAT_MESSAGE) == mode_count as u64)
            .await;
        fixture.gateway.send_signal(Signal::TERM);
    };
    let requests = join_all(list_request_modes().map(|mode| fixture.gateway.send_prompt(mode, "Hello")));
    let (responses, ()) = tokio::join!(requests, send_stop_signal);
    for response in responses {
        assert!(!response.is_finished && response.get_error_message().contains("gateway stopped"), "{response:?}");
    }
    fixture.gateway.wait_for_exit().await;
    let causes: Vec<_> = fixture.read_rows().into_iter().map(|row| (row.outcome, row.stage)).collect();
    assert_eq!(causes, vec![(Outcome::Failed, Some("shutdown".into())); mode_count]);
}

#[tokio::test]
async fn status_reports_drain_and_second_signal_aborts_it() {
    let mut fixture = start_with_stalled_turns("").await;
    let open_response = fixture.gateway.build_turn_request(ApiKind::Messages, "Hello", true).send().await.unwrap();
    fixture.gateway.send_signal(Signal::TERM);
    fixture.gateway.wait_for_log("waiting up to 3600 s for 1 active").await;
    let (_, report) = fixture.run_subcommand(&["status"]).await;
    assert!(report.contains(&format!("pid {} is stopping", fixture.gateway.server.child.id())), "{report}");
    assert_eq!(fixture.stop_and_read_rows().await[0].stage.as_deref(), Some("shutdown"));
    assert!(open_response.text().await.unwrap().contains("event: error"));
    assert!(fixture.run_subcommand(&["status"]).await.1.contains("no gateway"));
}
