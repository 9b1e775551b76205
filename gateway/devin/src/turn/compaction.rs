//! Requests the summaries for opt-in compaction. Only the prompt's size triggers it, never an upstream error.

use std::future::poll_fn;
use std::sync::Arc;

use llm::{Event, Failure, FailureKind, FailureStage, StopReason};

use super::context::TurnContext;
use super::retrying_call::{CallPurpose, RetryingCall};
use crate::prompt::EncodedPrompt;
use crate::prompt::compaction::{apply_new_summary, build_summary_prompt, select_summary_range};

/// Summarizes until `prompt` is below `compact_at_tokens` or no range is left to summarize.
pub async fn compact_prompt(prompt: &mut EncodedPrompt, context: &mut TurnContext) -> Result<(), Failure> {
    let Some(configured_tokens @ 1..) = context.settings.compact_at_tokens else { return Ok(()) };
    let context_tokens = context.model_route.target_model().model.context_tokens;
    let max_request_tokens = context_tokens.map_or(configured_tokens, |tokens| tokens / 5 * 4);
    let target_tokens = configured_tokens.min(max_request_tokens);
    while prompt.estimated_tokens > target_tokens {
        let mut chat = prompt.decode_request();
        let Some(summary_range) = select_summary_range(&chat, target_tokens, max_request_tokens) else { break };
        let summary = match request_summary(prompt, summary_range.end, context).await {
            Ok(summary) => summary,
            // The uncompacted prompt may still fit the context window.
            Err(failure) if matches!(failure.kind, FailureKind::Upstream | FailureKind::ContextOverflow { .. }) => {
                context.reporter.log_message(format!("not compacted: {failure}"));
                break;
            }
            Err(failure) => return Err(failure),
        };
        let replaced_count = summary_range.len();
        let tokens_before = prompt.estimated_tokens;
        apply_new_summary(&mut chat, summary_range, &summary, &context.state.summary_cache);
        *prompt = EncodedPrompt::new(chat, prompt.adapted_model.clone());
        context.reporter.log_message(format!(
            "compacted: summarised {replaced_count} messages, from about {tokens_before} tokens to {}",
            prompt.estimated_tokens
        ));
    }
    Ok(())
}

/// Returns the model's summary of the messages before `end_index`.
async fn request_summary(
    prompt: &EncodedPrompt,
    end_index: usize,
    context: &mut TurnContext,
) -> Result<String, Failure> {
    let summary_prompt = build_summary_prompt(prompt, end_index, context.model_route.target_model());
    let mut call = RetryingCall::new(summary_prompt, Arc::default(), CallPurpose::Summary);
    let mut summary = String::new();
    let stop_reason = loop {
        poll_fn(|cx| call.poll_ready(cx)).await;
        match call.take_event(context) {
            Some(Event::Text(text)) => summary.push_str(&text),
            Some(_) => {}
            None => {
                if let Some(outcome) = call.advance_call(context).await? {
                    break outcome.reason;
                }
            }
        }
    };
    let (kind, message) = match stop_reason {
        StopReason::EndTurn if !summary.trim().is_empty() => return Ok(summary),
        StopReason::ContentFilter => (FailureKind::ContentPolicy, "the provider's content filter stopped the summary"),
        _ => (FailureKind::Upstream, "the model's summary is empty or truncated"),
    };
    Err(Failure::new(kind, FailureStage::ProviderStream, message))
}
