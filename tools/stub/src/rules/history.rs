//! Rules on the history: sources, the pairing of calls and results, and replayed signatures.

use std::collections::{BTreeMap, HashMap};

use devin_proto::chat::ChatMessagePrompt;
use devin_proto::common::{ChatMessageSource, ChatToolCall};
use serde::de::IgnoredAny;

use super::{RuleResult, RuleSet, Violation, quote_for_log};
use crate::errors::KnownError;
use crate::family::{self, ModelFamily};

pub(super) fn check_history(rules: RuleSet, messages: &[ChatMessagePrompt]) -> RuleResult {
    let mut pending_calls = PendingCalls::default();
    for (index, message) in messages.iter().enumerate() {
        let reject_message = |rule, reason: &str| {
            rules.enforce_rule(Violation::from_invalid_argument(rule, format!("message {index} {reason}")))
        };
        match message.source() {
            ChatMessageSource::User if !message.prompt.is_empty() && message.prompt.trim().is_empty() => {
                let reason = format!("message {index} is a user message of only white space");
                rules.enforce_rule(Violation::new(66, KnownError::E14, reason))?;
            }
            ChatMessageSource::User => {}
            ChatMessageSource::System => {
                let mut new_calls = message.tool_calls.iter().filter(|call| !pending_calls.contains_call(&call.id));
                if let (Some(call), Some(pending_id)) = (new_calls.next(), pending_calls.get_oldest_id()) {
                    reject_message(
                        13,
                        &format!(
                            "opens call {} while {} is unanswered",
                            quote_for_log(&call.id),
                            quote_for_log(pending_id)
                        ),
                    )?;
                }
                if let Some(call) = message.tool_calls.iter().find(|call| !has_valid_arguments(call)) {
                    reject_message(
                        23,
                        &format!("has a call to {} whose arguments_json is not JSON", quote_for_log(&call.name)),
                    )?;
                }
                message.tool_calls.iter().for_each(|call| pending_calls.insert_call(&call.id));
            }
            ChatMessageSource::Tool => {
                if pending_calls.call_count == 0 {
                    reject_message(14, "is a tool result with no call before it")?;
                }
                if message.prompt.is_empty() {
                    reject_message(21, "is a tool result without text")?;
                }
                pending_calls.resolve_call(&message.tool_call_id);
            }
            source => rules.enforce_rule(Violation::from_provider_error(
                9,
                format!("message {index} has {}", source.as_str_name()),
            ))?,
        }
    }
    Ok(())
}

fn has_valid_arguments(call: &ChatToolCall) -> bool {
    let is_freeform = call.is_custom_tool_call && call.arguments_json.is_empty();
    is_freeform || serde_json::from_str::<IgnoredAny>(&call.arguments_json).is_ok()
}

/// Unanswered call ids, oldest first.
#[derive(Default)]
struct PendingCalls<'a> {
    call_count: usize,
    sequence_by_id: HashMap<&'a str, usize>,
    id_by_sequence: BTreeMap<usize, &'a str>,
}

impl<'a> PendingCalls<'a> {
    fn contains_call(&self, id: &str) -> bool {
        self.sequence_by_id.contains_key(id)
    }

    fn get_oldest_id(&self) -> Option<&'a str> {
        self.id_by_sequence.values().next().copied()
    }

    fn insert_call(&mut self, id: &'a str) {
        if !self.contains_call(id) {
            self.call_count += 1;
            self.sequence_by_id.insert(id, self.call_count);
            self.id_by_sequence.insert(self.call_count, id);
        }
    }

    /// Resolves the call with `id`, or the oldest call if none has that id (R15).
    fn resolve_call(&mut self, id: &'a str) {
        let resolved_id = if self.contains_call(id) { Some(id) } else { self.get_oldest_id() };
        if let Some(sequence) = resolved_id.and_then(|id| self.sequence_by_id.remove(id)) {
            self.id_by_sequence.remove(&sequence);
        }
    }
}

pub(super) fn check_signatures(
    rules: RuleSet,
    messages: &[ChatMessagePrompt],
    family: ModelFamily,
    is_scripted: &dyn Fn(&str) -> bool,
) -> RuleResult {
    for (index, message) in messages.iter().enumerate() {
        let (signature_type, signature) = (&message.signature_type, &message.signature);
        if !signature_type.is_empty() && signature_type != family.get_signature_type() {
            let reason =
                format!("message {index} has another provider's signature_type, {}", quote_for_log(signature_type));
            rules.enforce_rule(Violation::from_invalid_argument(36, reason).with_preceding_frames())?;
        } else if family == ModelFamily::Claude
            && !(signature.is_empty() || family::is_stub_signature(signature) || is_scripted(signature))
        {
            let reason = format!("message {index} has a signature that the stub did not issue");
            rules.enforce_rule(Violation::from_invalid_argument(37, reason).with_preceding_frames())?;
        }
    }
    Ok(())
}

/// Gemini continues a tool loop only if the turn that made the calls is replayed with its signature (R60).
pub(crate) fn check_gemini_replay(rules: RuleSet, messages: &[ChatMessagePrompt], family: ModelFamily) -> RuleResult {
    let is_result = |message: &ChatMessagePrompt| message.source() == ChatMessageSource::Tool;
    if family == ModelFamily::Gemini
        && messages.last().is_some_and(is_result)
        && let Some(turn) = messages.iter().rfind(|message| !is_result(message))
        && [&turn.signature, &turn.signature_type, &turn.signature_model_uid].iter().any(|field| field.is_empty())
    {
        let reason = "the last assistant turn lacks signature, signature_type or signature_model_uid";
        rules.enforce_rule(Violation::new(60, rpc::Status::new(rpc::Code::Unknown, "an empty answer"), reason))?;
    }
    Ok(())
}
