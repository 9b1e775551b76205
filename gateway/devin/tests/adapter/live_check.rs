//! The turn of `doctor --live`.

use llm::AdapterAdmin;
use stub::{Code, Config, Fault, KnownError, Turn};

use crate::fixture::*;

#[tokio::test]
async fn live_check_spends_one_chat() {
    let fixture = AdapterFixture::start_without_catalog(Config::default(), |_| {}).await;
    let check = fixture.adapter.run_live_check().await;
    assert!(check.is_ok && check.detail.starts_with("swe-2-high answered on the account a"), "{check:?}");
    assert_eq!(fixture.stub.chats().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn live_check_names_failed_part() {
    for (turn, expected_part) in [
        (Turn::new().error(KnownError::E11), "credential: "),
        (Turn::new().error(KnownError::E7b), "client identity: "),
        (Turn::new().error(KnownError::E1.with_code(Code::FailedPrecondition)), "client identity: "),
        (Turn::new().error(KnownError::E1.with_code(Code::PermissionDenied)), "model: "),
        (Turn::new().error(KnownError::E12), "model: "),
        (Turn::new(), "model: "),
        (Turn::new().error(KnownError::E8), "quota: "),
        (Turn::new().error(KnownError::E9b), "policy: "),
        (Turn::new().error(stub::Status::new(Code::InvalidArgument, "We decline")), "unknown: "),
        (Turn::new().fault(Fault::Close), "network: "),
    ] {
        let check = AdapterFixture::new([turn.forever()]).await.adapter.run_live_check().await;
        assert!(!check.is_ok && check.detail.starts_with(expected_part), "{expected_part}: {check:?}");
    }
}

#[tokio::test]
async fn live_check_makes_no_call_during_cooldown() {
    let mut fixture = AdapterFixture::new([Turn::new().error(KnownError::E6)]).await;
    fixture.run_turn(build_minimal_request()).await.expect_failure_kind();
    fixture.state_store.saved_state.lock().catalog = None;
    fixture.restart_adapter();
    let request_count = fixture.stub.get_snapshot().request_count;
    assert!(fixture.adapter.run_live_check().await.detail.starts_with("quota: "));
    assert_eq!(fixture.stub.get_snapshot().request_count, request_count);
}
