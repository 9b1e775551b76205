//! Rules on the top-level fields of a chat request: its model, type, sampling and content.

use devin_proto::api::{ChatMessageRequestType, GetChatMessageRequest};
use rpc::Code;

use super::{RuleResult, RuleSet, Violation, history, media, quote_for_log, tolerated, tools};
use crate::{KnownError, Model, ModelFamily, Status, auth, catalog};

/// Triggers the content policy (R56): E9 in the system prompt or a message, E10 in a tool's description.
pub const BLOCKED_MARKER: &str = "[stub:blocked]";

/// Triggers a provider's policy refusal (R63), E9b, in a message.
pub const FLAGGED_MARKER: &str = "[stub:flagged]";

/// Returns the model that `chat_model_uid` names or, for a router, the router's target.
pub(crate) fn resolve_model(rules: RuleSet, models: &[Model], request: &GetChatMessageRequest) -> RuleResult<Model> {
    let build_permission_violation =
        |reason| Violation::new(5, KnownError::E1.with_code(Code::PermissionDenied), reason);
    let mut uid = request.chat_model_uid.as_str();
    if request.use_internal_chat_model {
        rules.enforce_rule(build_permission_violation("use_internal_chat_model is set".to_owned()))?;
    }
    if uid.is_empty() {
        rules.enforce_rule(Violation::new(4, KnownError::E1.with_code(Code::Unknown), "chat_model_uid is empty"))?;
        uid = catalog::DEFAULT_MODEL;
    }
    let assignment = request.model_assignment_jwt.as_deref().filter(|jwt| !jwt.is_empty());
    if assignment.is_some_and(|jwt| jwt != auth::derive_assignment_jwt(&request.cascade_id)) {
        rules.enforce_rule(Violation::from_invalid_argument(
            52,
            "model_assignment_jwt was not issued for this cascade_id",
        ))?;
    }
    if let Some(router) = catalog::find_enabled_model(models, uid).and_then(|model| model.router.as_ref()) {
        if !router.is_composite && assignment.is_none() {
            rules.enforce_rule(Violation::new(
                51,
                KnownError::E2,
                format!("{uid} is a router: call AssignModel first"),
            ))?;
        }
        uid = &router.target_uid;
    }
    if let Some(model) = catalog::find_enabled_model(models, uid) {
        return Ok(model.clone());
    }
    rules
        .enforce_rule(build_permission_violation(format!("the model {} is unknown or disabled", quote_for_log(uid))))?;
    Ok(Model::new(uid, uid, ModelFamily::Swe))
}

/// Applies every rule that depends only on the request and its model.
pub(crate) fn check_chat(
    rules: RuleSet,
    request: &GetChatMessageRequest,
    model: &Model,
    prompt_tokens: u64,
    is_scripted_signature: &dyn Fn(&str) -> bool,
) -> RuleResult {
    if request.request_type() != ChatMessageRequestType::Cascade {
        rules.enforce_rule(Violation::new(6, KnownError::E7, "request_type is not CASCADE"))?;
    }
    tolerated::check_tolerance_rules(rules, request)?;
    check_sampling(rules, request)?;
    history::check_history(rules, &request.chat_message_prompts)?;
    tools::check_definitions(rules, &request.tools, model)?;
    media::check_media(rules, &request.chat_message_prompts, model)?;
    if prompt_tokens > model.context_tokens.unsigned_abs().into() {
        let reason = format!("{prompt_tokens} prompt tokens exceed the context window of {}", model.context_tokens);
        rules.enforce_rule(if model.family == ModelFamily::Claude && rules.is_enabled(49) && rules.is_enabled(59) {
            Violation::new(59, KnownError::E14, reason)
        } else {
            Violation::new(49, KnownError::E3, reason)
        })?;
    }
    check_content(rules, request)?;
    tools::check_choice(rules, request, model)?;
    history::check_signatures(rules, &request.chat_message_prompts, model.family, is_scripted_signature)
}

fn check_sampling(rules: RuleSet, request: &GetChatMessageRequest) -> RuleResult {
    let configuration = request.configuration.as_ref();
    if configuration.is_none_or(|sampling| sampling.temperature == 0.0) {
        rules.enforce_rule(Violation::from_invalid_argument(43, "configuration.temperature is 0 or unset"))?;
    }
    if configuration.is_some_and(|sampling| sampling.num_completions > 1) {
        let status = Status::new(Code::InvalidArgument, "protocol error: incomplete envelope: unexpected EOF");
        rules.enforce_rule(Violation {
            preceding_frame_count: 5,
            ..Violation::new(44, status, "num_completions is above 1")
        })?;
    }
    Ok(())
}

fn check_content(rules: RuleSet, request: &GetChatMessageRequest) -> RuleResult {
    let is_marked = |text: &String| text.contains(BLOCKED_MARKER);
    if is_marked(&request.prompt) || request.chat_message_prompts.iter().any(|message| is_marked(&message.prompt)) {
        rules.enforce_rule(Violation::new(56, KnownError::E9, format!("the prompt contains {BLOCKED_MARKER}")))?;
    }
    if request.chat_message_prompts.iter().any(|message| message.prompt.contains(FLAGGED_MARKER)) {
        rules.enforce_rule(Violation::new(63, KnownError::E9b, format!("a message contains {FLAGGED_MARKER}")))?;
    }
    if request.tools.iter().any(|tool| is_marked(&tool.description)) {
        rules.enforce_rule(Violation::new(
            56,
            KnownError::E10,
            format!("a tool's description contains {BLOCKED_MARKER}"),
        ))?;
    }
    Ok(())
}
