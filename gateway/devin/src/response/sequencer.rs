//! Makes each tool call contiguous. Calls are streamed; only output that interrupts an incomplete call is buffered.

use llm::Event;

use super::arguments::ArgumentBuffer;
use super::emitter::EventEmitter;
use super::error::DecodeError;
use super::frame::CallDelta;

#[derive(Default)]
pub struct ToolCallSequencer {
    calls: Vec<ToolCallState>,
    /// The call that was named last. A fragment without an id belongs to it.
    latest_index: Option<usize>,
    /// The call whose input is being emitted.
    open_index: Option<usize>,
    /// Output that arrived while the open call was incomplete. Calls have no end marker, so it is flushed at the end.
    backlog: Vec<BacklogItem>,
}

#[derive(Default)]
struct ToolCallState {
    id: String,
    name: String,
    arguments: ArgumentBuffer,
    is_closed: bool,
    /// The id and name were repeated after the arguments were complete.
    may_repeat: bool,
}

enum BacklogItem {
    Call(usize),
    Event(Event),
}

impl ToolCallSequencer {
    pub fn push_event(&mut self, event: Event, emitter: &mut EventEmitter) -> Result<(), DecodeError> {
        if self.close_completed_call(emitter)? {
            emitter.push_event(event);
        } else {
            self.backlog.push(BacklogItem::Event(event));
        }
        Ok(())
    }

    pub fn push_call_delta(&mut self, delta: &CallDelta, emitter: &mut EventEmitter) -> Result<(), DecodeError> {
        let index_by_id =
            if delta.id.is_empty() { None } else { self.calls.iter().rposition(|call| call.id == delta.id) };
        let existing_index = index_by_id.or(self.latest_index.filter(|_| delta.id.is_empty() || delta.name.is_empty()));
        let index = match existing_index.map(|index| (index, &mut self.calls[index])) {
            // A repeated header, or a new call that reuses the id. Only later arguments distinguish the two.
            Some((index, call)) if index_by_id.is_some() && delta.name == call.name && delta.arguments.is_empty() => {
                call.may_repeat = call.is_closed || call.arguments.is_complete();
                self.latest_index = Some(index);
                return Ok(());
            }
            Some((_, call)) if call.may_repeat && delta.name.is_empty() && !delta.arguments.trim().is_empty() => {
                let (id, name) = (call.id.clone(), call.name.clone());
                Some(self.add_call(id, name, emitter)?)
            }
            Some((index, call)) if call.is_continued_by(delta) => Some(index),
            _ if delta.name.is_empty() => None,
            _ => Some(self.add_call(delta.id.into(), delta.name.into(), emitter)?),
        };
        let Some(index) = index.filter(|&index| !self.calls[index].is_closed) else {
            return if delta.arguments.trim().is_empty() { Ok(()) } else { Err(DecodeError::OrphanArguments) };
        };
        let arguments = &mut self.calls[index].arguments;
        arguments.push_fragment(delta.arguments);
        if self.open_index == Some(index) {
            emitter.push_call_input(arguments.take_confirmed_text());
        }
        Ok(())
    }

    /// `is_truncated`: a limit, filter or stop sequence ended the response. Nothing is emitted after an incomplete
    /// call, because clients treat a call as complete once another event follows it.
    pub fn flush_backlog(&mut self, is_truncated: bool, emitter: &mut EventEmitter) -> Result<(), DecodeError> {
        let mut backlog = std::mem::take(&mut self.backlog).into_iter();
        while self.close_call(is_truncated, emitter)? {
            match backlog.next() {
                Some(BacklogItem::Event(event)) => emitter.push_event(event),
                Some(BacklogItem::Call(index)) => self.open_call(index, emitter),
                None => break,
            }
        }
        Ok(())
    }

    fn add_call(&mut self, id: String, name: String, emitter: &mut EventEmitter) -> Result<usize, DecodeError> {
        let index = self.calls.len();
        self.calls.push(ToolCallState { id, name, ..ToolCallState::default() });
        self.latest_index = Some(index);
        if self.close_completed_call(emitter)? {
            self.open_call(index, emitter);
        } else {
            self.backlog.push(BacklogItem::Call(index));
        }
        Ok(index)
    }

    /// Closes the open call if it is complete. Returns true if no call is open.
    fn close_completed_call(&mut self, emitter: &mut EventEmitter) -> Result<bool, DecodeError> {
        if self
            .open_index
            .is_some_and(|open_index| self.backlog.is_empty() && self.calls[open_index].arguments.is_complete())
        {
            self.close_call(false, emitter)?;
        }
        Ok(self.open_index.is_none())
    }

    fn open_call(&mut self, index: usize, emitter: &mut EventEmitter) {
        let call = &mut self.calls[index];
        self.open_index = Some(index);
        emitter.start_call(&call.id, &call.name);
        emitter.push_call_input(call.arguments.take_confirmed_text());
    }

    /// Closes the open call. Returns false if it is incomplete.
    fn close_call(&mut self, is_truncated: bool, emitter: &mut EventEmitter) -> Result<bool, DecodeError> {
        let Some(index) = self.open_index.take() else { return Ok(true) };
        let is_last = index + 1 == self.calls.len();
        let call = &mut self.calls[index];
        call.is_closed = true;
        let arguments = std::mem::take(&mut call.arguments);
        // A call without arguments is complete if another call followed it.
        let is_incomplete =
            is_truncated && !arguments.is_complete() && (is_last || !arguments.resolve_text().is_empty());
        emitter.push_call_input(arguments.get_pending_text());
        // Truncated arguments are not repaired: the client could execute the repaired call.
        if !is_incomplete {
            emitter.end_call(arguments.resolve_text())?;
        }
        Ok(!is_incomplete)
    }
}

impl ToolCallState {
    /// A name usually starts a call, even with a reused id, but it may also be repeated in each fragment.
    fn is_continued_by(&self, delta: &CallDelta) -> bool {
        let is_restart = || delta.arguments.starts_with('{') && self.arguments.is_complete();
        delta.name.is_empty()
            || (delta.name == self.name && !self.is_closed && !delta.arguments.is_empty() && !is_restart())
    }
}
