//! `GetChatMessage`: checks the rules, then the account's limits, then selects the response.

use devin_proto::api::GetChatMessageRequest;
use mock::ResponsePlan;
use parking_lot::Mutex;
use prost::Message;
use tokio::time::Instant;

use crate::call::AuthenticatedCall;
use crate::rejection::Rejection;
use crate::response::{build_chat_response, build_error_response};
use crate::rules::{self, RuleSet, Violation};
use crate::scenario::Marker;
use crate::state::SimulatorState;
use crate::usage::Prompt;
use crate::{Model, Turn, Usage, answer};

pub(crate) fn answer_chat(
    state: &Mutex<SimulatorState>,
    rules: RuleSet,
    call: &AuthenticatedCall,
) -> Result<ResponsePlan, Rejection> {
    let request = GetChatMessageRequest::decode(call.message.clone())?;
    if let Some(metadata) = &request.metadata {
        state.lock().conditions.check_client(rules, metadata)?;
    }
    let models = state.lock().models.clone();
    let model = rules::resolve_model(rules, &models, &request)?;
    let prompt = Prompt::new(&request, call.token);
    let is_scripted = |signature: &str| state.lock().script.has_signature(signature);
    rules::check_chat(rules, &request, &model, prompt.count_tokens(), &is_scripted)
        .map_err(|violation| build_rejection(violation, &model))?;
    let marker = Marker::find_marker(&request);

    let mut state = state.lock();
    let first_chat_time = *state.first_chat_time.get_or_insert_with(Instant::now);
    state.conditions.check_capacity(rules, first_chat_time)?;
    state.accounts.get_account(call.token).charge_chat(rules, &model)?;
    let usage = state.prompt_cache.compute_usage(rules, &prompt, &model);
    let omits_end_envelope = state.conditions.omits_end_envelope && rules.is_enabled(68);
    let build_response = |turn| build_chat_response(Turn { omits_end_envelope, ..turn }, &model, usage);
    if let Err(violation) = rules::check_gemini_replay(rules, &request.chat_message_prompts, model.family) {
        let empty_turn = Turn { is_unsigned: true, ..Turn::new() };
        return Err(Rejection::CustomResponse(Box::new((violation, build_response(empty_turn)))));
    }
    let scenario = match marker {
        Some(Marker::Error(known_error)) => return Ok(build_error_response(known_error.into(), true)),
        Some(Marker::Scenario(scenario)) => scenario,
        None => match state.script.take_turn(call.path, call.token, &request) {
            Some(turn) => return Ok(build_response(turn)),
            None => state.scenario,
        },
    };
    let scenario = state.scenario_state.resolve_chaos(scenario);
    tracing::debug!("model {} responds with scenario {scenario}", rules::quote_for_log(&model.uid));
    let turn = state.scenario_state.build_turn(scenario, prompt.get_fingerprint(), || {
        let is_thinking = !(model.is_thinking_off() && rules.is_enabled(65));
        let turn = answer::build_normal_turn(&request, model.family, is_thinking);
        match request.configuration.as_ref().map_or(0, |sampling| sampling.max_tokens) {
            max_tokens @ 1.. if rules.is_enabled(45) => answer::truncate_to_max_tokens(turn, max_tokens, usage),
            _ => turn,
        }
    });
    Ok(build_response(turn))
}

fn build_rejection(violation: Violation, model: &Model) -> Rejection {
    if violation.preceding_frame_count == 0 {
        return violation.into();
    }
    let turn = Turn::new().heartbeats(violation.preceding_frame_count).error(violation.status.clone());
    Rejection::CustomResponse(Box::new((violation, build_chat_response(turn, model, Usage::default()))))
}
