//! Accumulates events into blocks.

use serde::Serialize;

use crate::event::{Event, Finish};
use crate::request::{Block, Thinking, ToolCall};

/// The events received so far. `blocks` is what a client would send back as the assistant message.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Answer {
    pub blocks: Vec<Block>,
    /// Set when the answer is complete.
    pub finish: Option<Finish>,
}

impl Answer {
    pub fn push_event(&mut self, event: Event) {
        match (event, self.blocks.last_mut()) {
            (Event::Text(delta), Some(Block::Text(text))) => text.push_str(&delta),
            (Event::Text(text), _) => self.blocks.push(Block::Text(text)),
            (Event::Thinking(delta), Some(Block::Thinking(thinking))) if thinking.signature.is_none() => {
                thinking.text.push_str(&delta);
            }
            (Event::Thinking(text), _) => self.blocks.push(Block::Thinking(Thinking { text, ..Thinking::default() })),
            (Event::Signature(signature), _) => match self.find_unsigned_thinking() {
                Some(thinking) => thinking.signature = Some(signature),
                None => {
                    self.blocks.push(Block::Thinking(Thinking { signature: Some(signature), ..Thinking::default() }))
                }
            },
            (Event::RedactedThinking(signature), _) => {
                let thinking = Thinking { text: String::new(), signature: Some(signature), is_redacted: true };
                self.blocks.push(Block::Thinking(thinking));
            }
            (Event::CallStart { id, name, is_freeform: freeform }, _) => {
                self.blocks.push(Block::ToolCall(ToolCall { id, name, input: String::new(), is_freeform: freeform }));
            }
            (Event::CallInput(delta), Some(Block::ToolCall(call))) => call.input.push_str(&delta),
            (Event::CallInput(_), _) => debug_assert!(false, "call input without an open call"),
            (Event::Search(search), _) => self.blocks.push(Block::Search(search)),
            (Event::Finish(finish), _) => self.finish = Some(finish),
        }
    }

    /// Returns the latest thinking block if it has no signature.
    fn find_unsigned_thinking(&mut self) -> Option<&mut Thinking> {
        let latest_thinking = self.blocks.iter_mut().rev().find_map(|block| match block {
            Block::Thinking(thinking) => Some(thinking),
            _ => None,
        });
        latest_thinking.filter(|thinking| thinking.signature.is_none())
    }
}

impl FromIterator<Event> for Answer {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut answer = Self::default();
        events.into_iter().for_each(|event| answer.push_event(event));
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::Signature;

    #[test]
    fn late_signature_attaches_to_earlier_thinking() {
        let signature = Signature("sealed".into());
        let answer = Answer::from_iter([
            Event::Thinking("a".into()),
            Event::Thinking("b".into()),
            Event::Text("c".into()),
            Event::Signature(signature.clone()),
        ]);
        let thinking = Thinking { text: "ab".into(), signature: Some(signature), is_redacted: false };
        assert_eq!(answer.blocks, [Block::Thinking(thinking), Block::Text("c".into())]);
    }

    #[test]
    fn signature_without_thinking_creates_empty_thinking_block() {
        let signature = Signature("sealed".into());
        let answer = Answer::from_iter([Event::Signature(signature.clone())]);
        assert_eq!(answer.blocks, [Block::Thinking(Thinking { signature: Some(signature), ..Thinking::default() })]);
    }
}
