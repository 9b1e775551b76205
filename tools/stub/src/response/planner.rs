//! Completes a turn with the frames that its model family adds.

use std::collections::VecDeque;

use devin_proto::common::StopReason;

use crate::script::Step;
use crate::{Fault, ModelFamily, Turn};

pub(super) fn complete_turn(turn: Turn, family: ModelFamily) -> VecDeque<Step> {
    let is_signed_by_script = turn.steps.iter().any(|step| match step {
        Step::Signature { is_redacted, .. } => !is_redacted,
        Step::Frame(frame) => !frame.delta_signature.is_empty() && !frame.thinking_redacted,
        _ => false,
    });
    let needs_signature = !turn.is_unsigned && !is_signed_by_script && !family.get_signature_type().is_empty();
    let mut planner = StepPlanner {
        family,
        needs_signature,
        omits_end_envelope: turn.omits_end_envelope,
        steps: VecDeque::new(),
        has_opening_frames: false,
        is_signature_pending: false,
        has_calls: false,
        has_stopped: false,
    };
    for step in turn.steps {
        if step.is_terminal() {
            if matches!(step, Step::Fault(Fault::EndHang)) {
                planner.add_final_steps();
            }
            planner.steps.push_back(step);
            return planner.steps;
        }
        planner.add_step(step);
    }
    planner.add_final_steps();
    planner.steps
}

struct StepPlanner {
    family: ModelFamily,
    needs_signature: bool,
    omits_end_envelope: bool,
    steps: VecDeque<Step>,
    has_opening_frames: bool,
    is_signature_pending: bool,
    has_calls: bool,
    has_stopped: bool,
}

impl StepPlanner {
    fn add_step(&mut self, step: Step) {
        let (is_thinking, is_tool_call, is_stop) = match &step {
            Step::Pause(_) => return self.steps.push_back(step),
            Step::Heartbeats(_) | Step::UnknownField { .. } => {
                self.has_opening_frames |= matches!(step, Step::Heartbeats(_));
                return self.steps.push_back(step);
            }
            Step::Frame(frame) => {
                (!frame.delta_thinking.is_empty(), !frame.delta_tool_calls.is_empty(), frame.stop_reason != 0)
            }
            _ => (
                matches!(step, Step::Thinking(_)),
                matches!(step, Step::OpenCall { .. }),
                matches!(step, Step::Stop(_)),
            ),
        };
        if !self.has_opening_frames {
            self.steps.push_back(Step::Heartbeats(self.family.get_opening_frame_count()));
        }
        if self.is_signature_pending && (is_stop || (self.family.signs_after_thinking() && !is_thinking)) {
            self.steps.push_back(Step::Signature { value: None, is_redacted: false });
            self.is_signature_pending = false;
        }
        self.has_opening_frames = true;
        self.is_signature_pending |=
            (is_thinking || (is_tool_call && self.family.signs_tool_calls())) && self.needs_signature;
        self.has_calls |= is_tool_call;
        self.has_stopped |= is_stop;
        self.steps.push_back(step);
    }

    fn add_final_steps(&mut self) {
        if !self.has_stopped {
            self.add_step(Step::Stop(if self.has_calls {
                StopReason::FunctionCall
            } else {
                self.family.get_normal_stop_reason()
            }));
        }
        let end = if self.omits_end_envelope { Fault::Stall } else { Fault::BareEnd };
        self.steps.extend([Step::Epilogue, Step::Fault(end)]);
    }
}
