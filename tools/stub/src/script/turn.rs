//! One scripted response as a list of steps.

use std::time::Duration;

use bytes::Bytes;
use devin_proto::api::GetChatMessageResponse;
use devin_proto::common::StopReason;
use mock::Fault;

use super::condition::TurnCondition;
use crate::{DeltaOptions, Status, Usage};

/// Bytes of arguments per frame, unless a turn gives its own fragments.
const FRAGMENT_BYTES: usize = 32;

/// One scripted response. Steps execute in order, one frame each.
///
/// The stub adds the model family's frames: the opening frames, a signature for the thinking, the stop reason,
/// the usage, the statistics and the end envelope. An error or a fault ends the turn immediately.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Turn {
    pub(crate) condition: TurnCondition,
    pub(crate) repeat: Repeat,
    pub(crate) steps: Vec<Step>,
    pub(crate) usage: Option<Usage>,
    pub(crate) is_unsigned: bool,
    pub(crate) is_trickled: bool,
    pub(crate) omits_end_envelope: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Repeat {
    Times(u32),
    Forever,
}

impl Default for Repeat {
    fn default() -> Self {
        Self::Times(1)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Thinking(String),
    Text(String),
    /// If `id` is `None`, one is generated in the model family's format.
    OpenCall {
        id: Option<String>,
        name: String,
    },
    Arguments {
        id: String,
        fragment: String,
    },
    /// If `value` is `None`, one is generated in the model family's format.
    Signature {
        value: Option<String>,
        is_redacted: bool,
    },
    Frame(Box<GetChatMessageResponse>),
    UnknownField {
        number: u32,
        value: u64,
    },
    Heartbeats(u32),
    Deltas(DeltaOptions),
    Stop(StopReason),
    /// The token counts and the statistics.
    Epilogue,
    Pause(Duration),
    Error(Status),
    Fault(Fault),
    UnaryResponse(Bytes),
}

impl Turn {
    /// A turn without steps, which stops normally with no content.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn add_step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub fn thinking(self, delta: impl Into<String>) -> Self {
        self.add_step(Step::Thinking(delta.into()))
    }

    pub fn text(self, delta: impl Into<String>) -> Self {
        self.add_step(Step::Text(delta.into()))
    }

    /// Adds a complete call with a generated id. `arguments`, a `&str` or a `serde_json::Value`, is sent in fragments.
    pub fn call(self, name: impl Into<String>, arguments: impl ToString) -> Self {
        self.add_step(Step::OpenCall { id: None, name: name.into() }).add_fragments(&arguments.to_string())
    }

    /// Adds a complete call with `id`, which may be empty or a duplicate.
    pub fn call_with_id(self, id: impl Into<String>, name: impl Into<String>, arguments: impl ToString) -> Self {
        self.open_call(id, name).add_fragments(&arguments.to_string())
    }

    /// Adds only the first frame of a call.
    pub fn open_call(self, id: impl Into<String>, name: impl Into<String>) -> Self {
        self.add_step(Step::OpenCall { id: Some(id.into()), name: name.into() })
    }

    /// Adds an argument `fragment` without an id, which belongs to the last opened call.
    pub fn arguments(self, fragment: impl Into<String>) -> Self {
        self.arguments_for("", fragment)
    }

    /// Adds an argument `fragment` for the call with `id`, so that calls can interleave.
    pub fn arguments_for(self, id: impl Into<String>, fragment: impl Into<String>) -> Self {
        self.add_step(Step::Arguments { id: id.into(), fragment: fragment.into() })
    }

    pub(crate) fn add_fragments(mut self, mut arguments: &str) -> Self {
        while !arguments.is_empty() {
            let (fragment, remaining_arguments) = arguments.split_at(arguments.floor_char_boundary(FRAGMENT_BYTES));
            (self, arguments) = (self.arguments(fragment), remaining_arguments);
        }
        self
    }

    /// Adds the model family's signature at this step instead of its default position.
    pub fn sign(self) -> Self {
        self.add_step(Step::Signature { value: None, is_redacted: false })
    }

    /// Adds the signature `value` with the model family's type. The stub accepts it in later requests.
    pub fn signature(self, value: impl Into<String>) -> Self {
        self.add_step(Step::Signature { value: Some(value.into()), is_redacted: false })
    }

    /// Adds redacted thinking: a frame with `thinking_redacted` set and `data` as its signature.
    pub fn redacted(self, data: impl Into<String>) -> Self {
        self.add_step(Step::Signature { value: Some(data.into()), is_redacted: true })
    }

    /// Omits the signature of the thinking.
    pub fn unsigned(self) -> Self {
        Self { is_unsigned: true, ..self }
    }

    /// Adds an arbitrary `frame`. Unset ids, times and usage are filled in.
    pub fn frame(self, frame: GetChatMessageResponse) -> Self {
        self.add_step(Step::Frame(Box::new(frame)))
    }

    /// Adds an empty frame with the varint field `number`, which the schema does not define.
    pub fn unknown_field(self, number: u32, value: u64) -> Self {
        self.add_step(Step::UnknownField { number, value })
    }

    /// Adds `count` empty frames. At the start of a turn they replace the model family's opening frames.
    pub fn heartbeats(self, count: u32) -> Self {
        self.add_step(Step::Heartbeats(count))
    }

    /// Adds numbered text deltas, as in the `stream` scenario.
    pub fn deltas(self, deltas: DeltaOptions) -> Self {
        self.add_step(Step::Deltas(deltas))
    }

    /// Adds the frame with the stop `reason`. Pauses and faults may follow it.
    pub fn stop(self, reason: StopReason) -> Self {
        self.add_step(Step::Stop(reason))
    }

    /// Reports `usage` instead of the computed token counts.
    pub fn usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// Adds a delay of `duration`. Before the first frame, it also delays the HTTP head.
    pub fn pause(self, duration: Duration) -> Self {
        self.add_step(Step::Pause(duration))
    }

    /// Ends the turn with a [`KnownError`](crate::KnownError) or any [`Status`].
    pub fn error(self, status: impl Into<Status>) -> Self {
        self.add_step(Step::Error(status.into()))
    }

    pub fn fault(self, fault: Fault) -> Self {
        self.add_step(Step::Fault(fault))
    }

    /// Sends one byte per write.
    pub fn trickle(self) -> Self {
        Self { is_trickled: true, ..self }
    }

    /// Sets the response `message` of a unary call; see [`TurnCondition::match_rpc`].
    pub fn reply(self, message: impl prost::Message) -> Self {
        self.add_step(Step::UnaryResponse(message.encode_to_vec().into()))
    }

    /// Answers only the requests that match.
    pub fn when(self, condition: TurnCondition) -> Self {
        Self { condition, ..self }
    }

    /// Answers `count` requests instead of one.
    pub fn times(self, count: u32) -> Self {
        Self { repeat: Repeat::Times(count), ..self }
    }

    /// Answers any number of requests.
    pub fn forever(self) -> Self {
        Self { repeat: Repeat::Forever, ..self }
    }
}

impl Step {
    pub(crate) fn is_terminal(&self) -> bool {
        matches!(self, Self::Error(_) | Self::Fault(_) | Self::UnaryResponse(_))
    }

    /// Returns the signature that the script specifies in this step.
    pub(crate) fn get_explicit_signature(&self) -> Option<&str> {
        match self {
            Self::Signature { value, .. } => value.as_deref(),
            Self::Frame(frame) if !frame.delta_signature.is_empty() => Some(&frame.delta_signature),
            _ => None,
        }
    }

    /// Counts the bytes of this step that are billed as model output.
    pub(crate) fn count_output_bytes(&self) -> usize {
        match self {
            Self::Thinking(text) | Self::Text(text) => text.len(),
            Self::OpenCall { name: text, .. } | Self::Arguments { fragment: text, .. } => text.len(),
            Self::Deltas(deltas) => deltas.delta_bytes.saturating_mul(deltas.delta_count as usize),
            Self::Frame(frame) => {
                let calls = frame.delta_tool_calls.iter().map(|call| call.name.len() + call.arguments_json.len());
                frame.delta_thinking.len() + frame.delta_text.len() + calls.sum::<usize>()
            }
            _ => 0,
        }
    }
}
