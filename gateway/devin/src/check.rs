//! The adapter's checks for `devin-2api doctor`. None of them runs a turn.

use devin_proto::api::{self, CheckChatCapacityRequest, CheckChatCapacityResponse};
use llm::{CheckResult, Failure, FailureKind};

use crate::accounts::Account;
use crate::catalog::{ModelResolver, ModelSelector};
use crate::state::AdapterState;

/// Checks each account's credential and connectivity; then, if any account works, the catalog and the default model.
pub async fn run_checks(state: &AdapterState) -> Vec<CheckResult> {
    let mut checks = Vec::new();
    let mut is_reachable = false;
    let default_model = state.create_resolver().resolve_model(&ModelSelector::default()).spec;
    for account in state.accounts.list_accounts().iter() {
        let credential = account.client.find_credential();
        let source = credential.as_ref().map(|credential| format!("from {}", credential.source()));
        checks.push(CheckResult::new(format!("credential ({})", account.name), source));
        let Ok(credential) = credential else { continue };
        let result = check_connectivity(account, default_model.uid()).await.map_err(format_remediation);
        is_reachable |= result.is_ok();
        let result = result.map(|()| format!("{} accepts the credential", credential.base_url()));
        checks.push(CheckResult::new(format!("upstream ({})", account.name), result));
    }
    if is_reachable {
        let catalog = state.catalog.fetch_catalog().await;
        let summary = catalog.as_ref().map(|catalog| format!("{} models", catalog.count_models()));
        checks.push(CheckResult::new("catalog", summary));
        if let Ok(catalog) = catalog {
            checks.push(check_default_model(&ModelResolver { catalog, ..state.create_resolver() }));
        }
    }
    checks
}

async fn check_connectivity(account: &Account, model_uid: &str) -> Result<(), Failure> {
    let build_request = |metadata| CheckChatCapacityRequest {
        metadata: Some(metadata),
        model_uid: model_uid.into(),
        ..CheckChatCapacityRequest::default()
    };
    let _: CheckChatCapacityResponse =
        account.client.call_outside_turn(api::CHECK_CHAT_CAPACITY, build_request).await?;
    Ok(())
}

fn format_remediation(failure: Failure) -> String {
    match failure.kind {
        FailureKind::Upstream | FailureKind::Timeout => {
            format!("{failure}; check the network, devin.base_url and devin.proxy")
        }
        FailureKind::RateLimited { retry_after } => {
            format!("rate limited for another {} s, and not called until then. {failure}", retry_after.as_secs())
        }
        _ => failure.message,
    }
}

fn check_default_model(resolver: &ModelResolver) -> CheckResult {
    let spec = resolver.resolve_model(&ModelSelector::default()).spec;
    let result = if spec.is_listed {
        Ok(spec.uid().into())
    } else {
        Err(format!("{} is not in the catalog; set devin.model to a listed model", spec.uid()))
    };
    CheckResult::new("default model", result)
}
