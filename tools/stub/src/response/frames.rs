//! Converts the steps of a chat turn to frames lazily, so that each frame's timestamp is its send time.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, SystemTime};

use devin_proto::api::GetChatMessageResponse as Frame;
use devin_proto::common::response_dimension::Dimension;
use devin_proto::common::{
    ChatToolCall, ModelUsageStats, ResponseDimension, ResponseDimensionCumulativeMetric, ResponseDimensionGroup,
    ResponseDimensionMetric,
};
use mock::BodyAction;
use prost::Message;
use tokio::time::Instant;
use uuid::Uuid;

use crate::errors::append_trace_id;
use crate::script::Step;
use crate::usage::estimate_tokens;
use crate::{DeltaOptions, Fault, Model, ModelFamily, Usage};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct FrameGenerator {
    steps: VecDeque<Step>,
    pending_actions: VecDeque<BodyAction>,
    family: ModelFamily,
    model_label: String,
    start_time: Instant,
    /// The next index and the start time of the [`Step::Deltas`] at the front of `steps`.
    delta_progress: Option<(u32, Instant)>,
    is_first_frame: bool,
    message_id: String,
    request_id: String,
    output_id: String,
    /// The usage of the first frame and of the frame with the token counts.
    full_usage: ModelUsageStats,
    /// The usage of every other frame.
    brief_usage: Option<ModelUsageStats>,
    token_counts: Usage,
}

impl Iterator for FrameGenerator {
    type Item = BodyAction;

    fn next(&mut self) -> Option<BodyAction> {
        while self.pending_actions.is_empty() {
            let step = self.steps.pop_front()?;
            self.execute_step(step);
        }
        self.pending_actions.pop_front()
    }
}

impl FrameGenerator {
    pub fn new(steps: VecDeque<Step>, model: &Model, token_counts: Usage) -> Self {
        let full_usage = model.family.build_initial_usage(&model.uid);
        Self {
            steps,
            pending_actions: VecDeque::new(),
            family: model.family,
            model_label: model.label.clone(),
            start_time: Instant::now(),
            delta_progress: None,
            is_first_frame: true,
            message_id: format!("bot-{}", Uuid::new_v4()),
            request_id: Uuid::new_v4().to_string(),
            output_id: model.family.generate_output_id(),
            brief_usage: Some(ModelUsageStats { response_header: <_>::default(), ..full_usage.clone() }),
            full_usage,
            token_counts,
        }
    }

    fn execute_step(&mut self, step: Step) {
        match step {
            Step::Thinking(delta_thinking) => self.send_frame(Frame { delta_thinking, ..Frame::default() }),
            Step::Text(text) => self.send_text(text),
            Step::OpenCall { id, name } => {
                let id = id.unwrap_or_else(|| self.family.generate_call_id());
                self.send_call(ChatToolCall { id, name, ..Default::default() });
            }
            Step::Arguments { id, fragment } => {
                self.send_call(ChatToolCall { id, arguments_json: fragment, ..Default::default() });
            }
            Step::Signature { value, is_redacted } => self.send_frame(Frame {
                delta_signature: value.unwrap_or_else(|| self.family.generate_signature()),
                delta_signature_type: self.family.get_signature_type().to_owned(),
                thinking_redacted: is_redacted,
                output_id: self.output_id.clone(),
                ..Frame::default()
            }),
            Step::Frame(frame) => self.send_frame(*frame),
            Step::UnknownField { number, value } => {
                let mut message = self.encode_frame(Frame::default());
                wire::Field { number, value: wire::Value::Varint(value) }.write_to(&mut message);
                self.pending_actions.push_back(BodyAction::Message(message.into()));
            }
            Step::Heartbeats(0) => self.pending_actions.push_back(BodyAction::Raw(<_>::default())),
            Step::Heartbeats(count) => {
                self.send_frame(Frame::default());
                if count > 1 {
                    self.steps.push_front(Step::Heartbeats(count - 1));
                }
            }
            Step::Deltas(deltas) => self.send_delta(deltas),
            Step::Stop(reason) => self.send_frame(Frame { stop_reason: reason.into(), ..Frame::default() }),
            Step::Epilogue => self.send_epilogue(),
            Step::Pause(Duration::ZERO) => {}
            Step::Pause(duration) => self.pending_actions.push_back(BodyAction::from_delay(duration)),
            Step::Error(status) => {
                self.pending_actions.push_back(BodyAction::from_end_status(Some(&append_trace_id(status))))
            }
            Step::Fault(Fault::Heartbeat) => {
                self.steps.extend([Step::Pause(HEARTBEAT_INTERVAL), Step::Heartbeats(1), step]);
            }
            Step::Fault(fault) => self.pending_actions.push_back(fault.to_action()),
            Step::UnaryResponse(message) => {
                self.pending_actions.extend([BodyAction::Message(message), BodyAction::from_end_status(None)])
            }
        }
    }

    fn send_text(&mut self, delta_text: String) {
        let (delta_tokens, output_id) = (estimate_tokens(delta_text.len()) as u32, self.output_id.clone());
        self.send_frame(Frame { delta_text, delta_tokens, output_id, ..Frame::default() });
    }

    fn send_call(&mut self, call: ChatToolCall) {
        self.send_frame(Frame { delta_tool_calls: vec![call], ..Frame::default() });
    }

    fn send_delta(&mut self, deltas: DeltaOptions) {
        let (index, start_time) = self.delta_progress.take().unwrap_or_else(|| (0, Instant::now()));
        if index == deltas.delta_count {
            return;
        }
        self.send_text(deltas.build_delta(index));
        let next_index = index + 1;
        if next_index < deltas.delta_count && !deltas.interval.is_zero() {
            // Deadlines are relative to the first delta, so timer rounding does not accumulate.
            let deadline = deltas.interval.checked_mul(next_index).and_then(|offset| start_time.checked_add(offset));
            self.pending_actions.push_back(deadline.map_or(BodyAction::Hang, BodyAction::WaitUntil));
        }
        self.delta_progress = Some((next_index, start_time));
        self.steps.push_front(Step::Deltas(deltas));
    }

    fn send_epilogue(&mut self) {
        let usage = ModelUsageStats {
            input_tokens: self.token_counts.input,
            output_tokens: self.token_counts.output,
            cache_read_tokens: self.token_counts.cache_read,
            cache_write_tokens: self.token_counts.cache_write,
            ..self.full_usage.clone()
        };
        self.send_frame(Frame { usage: Some(usage), ..Frame::default() });
        let statistics_frame = Frame {
            message_id: self.message_id.clone(),
            timestamp: Some(SystemTime::now().into()),
            response_dimension_groups: build_statistics(&self.model_label, self.token_counts),
            ..Frame::default()
        };
        self.pending_actions.push_back(BodyAction::Message(statistics_frame.encode_to_vec().into()));
    }

    fn send_frame(&mut self, frame: Frame) {
        let message = self.encode_frame(frame);
        self.pending_actions.push_back(BodyAction::Message(message.into()));
    }

    /// Encodes `frame` with the ids, times and usage common to all frames. These are swapped in and out, not cloned.
    fn encode_frame(&mut self, mut frame: Frame) -> Vec<u8> {
        if mem::take(&mut self.is_first_frame) {
            frame.usage.get_or_insert_with(|| self.full_usage.clone());
        }
        frame.timestamp.get_or_insert_with(|| SystemTime::now().into());
        frame.latency = self.start_time.elapsed().as_secs_f64();
        let missing_fields = [frame.message_id.is_empty(), frame.request_id.is_empty(), frame.usage.is_none()];
        self.swap_common_fields(&mut frame, missing_fields);
        let message = frame.encode_to_vec();
        self.swap_common_fields(&mut frame, missing_fields);
        message
    }

    fn swap_common_fields(&mut self, frame: &mut Frame, [message_id, request_id, usage]: [bool; 3]) {
        if message_id {
            mem::swap(&mut frame.message_id, &mut self.message_id);
        }
        if request_id {
            mem::swap(&mut frame.request_id, &mut self.request_id);
        }
        if usage {
            mem::swap(&mut frame.usage, &mut self.brief_usage);
        }
    }
}

fn build_statistics(model: &str, token_counts: Usage) -> Vec<ResponseDimensionGroup> {
    let build_dimension = |uid: &str, dimension| ResponseDimension { uid: uid.to_owned(), dimension: Some(dimension) };
    let build_counter = |uid, label: &str, value: u64, unit: &str| {
        let (label, tail, plural_tail) = (label.to_owned(), format!(" {unit}"), format!(" {unit}s"));
        let metric =
            ResponseDimensionCumulativeMetric { label, value: value as f32, tail, plural_tail, ..Default::default() };
        build_dimension(uid, Dimension::CumulativeMetric(metric))
    };
    let model = Dimension::Metric(ResponseDimensionMetric { label: "Model".to_owned(), value: model.to_owned() });
    let response =
        vec![build_counter("agent_messages", "Agent messages", 1, "message"), build_dimension("model", model)];
    let usage = vec![
        build_counter("input_tokens", "Input tokens", token_counts.input, "token"),
        build_counter("output_tokens", "Output tokens", token_counts.output, "token"),
        build_counter("cached_input_tokens", "Cached input tokens", token_counts.cache_read, "token"),
    ];
    let build_group = |(title, dimensions): (&str, _)| ResponseDimensionGroup { title: title.to_owned(), dimensions };
    [("Response Statistics", response), ("Token Usage", usage)].map(build_group).into()
}
