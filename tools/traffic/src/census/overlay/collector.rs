//! Collects the shapes of unknown fields and methods while a census runs.

use std::collections::BTreeMap;

use recording::Direction;
use wire::{Field, MAX_DEPTH};

use super::shape::{MAX_INFERRED_COUNT, MAX_INFERRED_DEPTH, MessageShape};

pub struct UnknownDeclarations {
    /// By the index of the known message type.
    pub messages: BTreeMap<usize, MessageShape>,
    /// By path.
    pub methods: BTreeMap<String, MethodShape>,
    remaining_count: usize,
}

#[derive(Default)]
pub struct MethodShape {
    pub request: MessageShape,
    pub response: MessageShape,
    pub is_client_streaming: bool,
    pub is_server_streaming: bool,
    /// Whether the protocol showed that the method streams, in an unknown direction.
    pub is_streaming: bool,
}

impl UnknownDeclarations {
    pub fn new() -> Self {
        Self { messages: BTreeMap::new(), methods: BTreeMap::new(), remaining_count: MAX_INFERRED_COUNT }
    }

    /// `depth` is that of the message that contains `field`.
    pub fn add_field(&mut self, type_index: usize, field: Field<'_>, occurrence: u64, depth: usize) {
        let remaining_depth = MAX_INFERRED_DEPTH.min(MAX_DEPTH - depth);
        self.messages.entry(type_index).or_default().add_field(
            field,
            occurrence,
            remaining_depth,
            &mut self.remaining_count,
        );
    }

    pub fn add_call(&mut self, path: &str, is_streaming: bool) {
        if !self.methods.contains_key(path) {
            let Some(count) = self.remaining_count.checked_sub(1) else { return };
            self.remaining_count = count;
        }
        self.methods.entry(path.into()).or_default().is_streaming |= is_streaming;
    }

    /// `is_first` is whether `message` is the first of its call in that direction.
    pub fn add_message(&mut self, path: &str, direction: Direction, message: &[u8], is_first: bool) {
        let Some(method) = self.methods.get_mut(path) else { return };
        let (shape, is_streaming) = match direction {
            Direction::Request => (&mut method.request, &mut method.is_client_streaming),
            Direction::Response => (&mut method.response, &mut method.is_server_streaming),
        };
        *is_streaming |= !is_first;
        shape.add_message(message, MAX_INFERRED_DEPTH, &mut self.remaining_count);
    }
}
