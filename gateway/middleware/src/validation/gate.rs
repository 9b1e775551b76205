//! Validates the events of one attempt, and buffers those that the client must not receive yet.

use std::collections::VecDeque;
use std::sync::Arc;

use llm::{Event, StopReason, ToolChoice};

use super::constraints::Constraints;
use super::validator::Validator;
use super::violation::Violation;

pub(super) struct EventGate {
    constraints: Arc<Constraints>,
    events: VecDeque<Event>,
    pending_call: Option<PendingCall>,
    /// Accumulated only if the output format is validated.
    text: String,
    has_client_call: bool,
    has_search: bool,
    /// The first violation. All later events are discarded.
    violation: Option<Violation>,
}

/// An open call whose input is validated. It is buffered, because clients run a call as soon as its input parses.
struct PendingCall {
    name: String,
    validator: Arc<Validator>,
    /// The index of its start event in `events`.
    start_index: usize,
    input: String,
}

impl EventGate {
    pub fn new(constraints: Arc<Constraints>) -> Self {
        Self {
            constraints,
            events: VecDeque::new(),
            pending_call: None,
            text: String::new(),
            has_client_call: false,
            has_search: false,
            violation: None,
        }
    }

    /// `event` is any event but [`Event::Finish`].
    pub async fn push_event(&mut self, event: Event) {
        if self.violation.is_none() {
            match self.validate_event(&event).await {
                Ok(()) => self.events.push_back(event),
                Err(violation) => self.violation = Some(violation),
            }
        }
    }

    /// Returns the next event that a streaming client may receive before the attempt has finished.
    pub fn pop_event(&mut self) -> Option<Event> {
        let is_blocked = self.violation.is_some() || self.pending_call.is_some() || self.is_call_missing();
        if is_blocked { None } else { self.events.pop_front() }
    }

    /// Ends the attempt, and returns the buffered events unless the answer violates the constraints.
    pub async fn finish_attempt(&mut self, reason: &StopReason) -> Result<VecDeque<Event>, Violation> {
        let call_result = self.close_pending_call().await;
        // These reasons already report an incomplete answer, so it only loses the invalid call.
        if !matches!(reason, StopReason::Length | StopReason::ContentFilter) {
            self.violation.take().map_or(call_result, Err)?;
            if self.is_call_missing() {
                return Err(Violation::MissingCall);
            }
            if let Some(validator) = self.constraints.text_validator.clone()
                && !(self.has_client_call && self.text.is_empty())
            {
                validator.validate_text(std::mem::take(&mut self.text)).await.map_err(Violation::InvalidText)?;
            }
        }
        Ok(std::mem::take(&mut self.events))
    }

    async fn validate_event(&mut self, event: &Event) -> Result<(), Violation> {
        if !matches!(event, Event::CallInput(_)) {
            self.close_pending_call().await?;
        }
        match event {
            Event::CallStart { name, .. } => {
                if !self.constraints.allows_call(name) {
                    return Err(Violation::ExcludedCall(name.name.clone()));
                }
                self.has_client_call = true;
                self.pending_call = self.constraints.input_validators.get(name).map(|validator| PendingCall {
                    name: name.name.clone(),
                    validator: validator.clone(),
                    start_index: self.events.len(),
                    input: String::new(),
                });
            }
            Event::CallInput(delta) if let Some(call) = &mut self.pending_call => call.input.push_str(delta),
            Event::Search(_) if matches!(self.constraints.tool_choice, ToolChoice::None | ToolChoice::Named(_)) => {
                return Err(Violation::ExcludedCall("web_search".into()));
            }
            Event::Search(_) => self.has_search = true,
            Event::Text(delta) if self.constraints.text_validator.is_some() => self.text.push_str(delta),
            _ => {}
        }
        Ok(())
    }

    /// Validates the pending call, if any, and removes its events if it is invalid.
    async fn close_pending_call(&mut self) -> Result<(), Violation> {
        let Some(PendingCall { name, validator, start_index, input }) = self.pending_call.take() else { return Ok(()) };
        validator.validate_text(input).await.map_err(|reason| {
            self.events.truncate(start_index);
            Violation::InvalidInput { name, reason }
        })
    }

    fn is_call_missing(&self) -> bool {
        match self.constraints.tool_choice {
            ToolChoice::Auto | ToolChoice::None => false,
            ToolChoice::Required => !self.has_client_call && !self.has_search,
            ToolChoice::Named(_) => !self.has_client_call,
            ToolChoice::WebSearch => !self.has_search,
        }
    }
}
