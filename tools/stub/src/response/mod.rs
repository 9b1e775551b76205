//! Converts a turn to a response plan: [`planner`] completes its steps, and [`frames`] converts those to body actions.

mod frames;
mod planner;

use std::time::Duration;

use frames::FrameGenerator;
use http::StatusCode;
use mock::{BodyAction, Fault, ResponsePlan};
use rpc::Status;

use crate::errors::append_trace_id;
use crate::script::Step;
use crate::usage::estimate_tokens;
use crate::{Model, Turn, Usage};

pub(crate) fn build_error_response(status: Status, is_streaming: bool) -> ResponsePlan {
    ResponsePlan::from_error(&append_trace_id(status), is_streaming)
}

/// Builds the response stream for `turn`. `prompt_usage` has the input token counts of the request.
pub(crate) fn build_chat_response(turn: Turn, model: &Model, prompt_usage: Usage) -> ResponsePlan {
    if turn.steps.iter().any(|step| matches!(step, Step::Fault(Fault::Html))) {
        return build_unary_response(turn, ResponsePlan::from_html_status(StatusCode::BAD_GATEWAY));
    }
    let output_bytes = turn.steps.iter().map(Step::count_output_bytes).fold(0, usize::saturating_add);
    let usage = turn.usage.unwrap_or(Usage { output: estimate_tokens(output_bytes), ..prompt_usage });
    let is_trickled = turn.is_trickled;
    let steps = planner::complete_turn(turn, model.family);
    ResponsePlan::new(FrameGenerator::new(steps, model, usage)).with_trickle(is_trickled)
}

/// Builds a response from the pauses of `turn`, followed by its terminal step or, without one, by `default_plan`.
pub(crate) fn build_unary_response(turn: Turn, default_plan: ResponsePlan) -> ResponsePlan {
    let pauses =
        turn.steps.iter().map(|step| if let Step::Pause(duration) = step { *duration } else { Duration::ZERO });
    let delay = pauses.fold(Duration::ZERO, Duration::saturating_add);
    let plan = match turn.steps.into_iter().find(Step::is_terminal) {
        Some(Step::Error(status)) => build_error_response(status, false),
        Some(Step::Fault(Fault::Html)) => ResponsePlan::from_html_status(StatusCode::BAD_GATEWAY),
        Some(Step::Fault(fault)) => ResponsePlan::new([fault.to_action()]),
        Some(Step::UnaryResponse(message)) => ResponsePlan::new([BodyAction::Message(message)]),
        _ => default_plan,
    };
    plan.prepend_action(BodyAction::from_delay(delay)).with_trickle(turn.is_trickled)
}
