//! The turn of `devin-2api doctor --live`.

use std::sync::Arc;

use futures_util::TryStreamExt;
use llm::{CheckResult, Event, Failure, FailureKind, FailureStage, Message, Part, Request, StopReason, TurnOptions};

use crate::call_error::is_client_rejection;
use crate::prepare::prepare_request;
use crate::state::AdapterState;
use crate::turn::start_turn;

pub async fn run_live_check(state: &Arc<AdapterState>) -> CheckResult {
    CheckResult::new("chat", run_minimal_turn(state).await.map_err(|failure| describe_failure(&failure)))
}

/// The turn has no queue time, so the scheduler fails it without a call during a cooldown.
async fn run_minimal_turn(state: &Arc<AdapterState>) -> Result<String, Failure> {
    // The catalog names the default model. Without one, the turn's own error identifies the cause better.
    let _ = state.load_resolver().await;
    let messages = vec![Message::User(vec![Part::Text("Reply with the word OK.".into())])];
    let prepared_request = prepare_request(state.clone(), Request { messages, ..Request::default() })?;
    let turn = start_turn(prepared_request, TurnOptions::default());
    let progress = turn.progress();
    let events: Vec<Event> = turn.try_collect().await?;
    let snapshot = progress.take_snapshot();
    let model = snapshot.model;
    let (kind, message) = match events.last() {
        Some(Event::Finish(finish)) if finish.reason == StopReason::ContentFilter => {
            (FailureKind::ContentPolicy, format!("a content filter stopped the answer of {model}"))
        }
        _ if events.iter().any(|event| matches!(event, Event::Text(_))) => {
            let account = snapshot.account.unwrap_or_default();
            return Ok(format!(
                "{model} answered on the account {account}, using {} tokens",
                snapshot.usage.count_total_tokens()
            ));
        }
        _ => (FailureKind::Upstream, format!("{model} sent no text")),
    };
    Err(Failure::new(kind, FailureStage::ProviderStream, message))
}

fn describe_failure(failure: &Failure) -> String {
    let failed_part = match (&failure.kind, failure.stage) {
        _ if is_client_rejection(failure) => "client identity",
        (FailureKind::Unauthenticated, _) => "credential",
        (FailureKind::RateLimited { retry_after }, _) => {
            return format!("quota: no chat is sent for another {} s. {failure}", retry_after.as_secs());
        }
        (_, FailureStage::UpstreamConnect | FailureStage::UpstreamTransport) => "network",
        _ if failure.is_refusal() => "policy",
        (FailureKind::Upstream | FailureKind::Overloaded | FailureKind::UnknownModel, _) => "model",
        _ => "unknown",
    };
    format!("{failed_part}: {failure}")
}
