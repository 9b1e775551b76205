//! Scripted turns, and the selection of one for each request.

mod condition;
mod turn;
mod yaml;

use std::collections::{HashSet, VecDeque};

pub use condition::TurnCondition;
pub(crate) use condition::iter_latest_texts;
use devin_proto::api::{self, GetChatMessageRequest};
pub use turn::Turn;
pub(crate) use turn::{Repeat, Step};
pub use yaml::{ScriptError, parse_script};

/// The unconsumed turns, each with its number in the script.
#[derive(Default)]
pub(crate) struct Script {
    turns: VecDeque<(usize, Turn)>,
    turn_count: usize,
    signatures: HashSet<String>,
}

impl Script {
    pub fn push_turn(&mut self, turn: Turn) {
        self.turn_count += 1;
        self.signatures.extend(turn.steps.iter().filter_map(Step::get_explicit_signature).map(str::to_owned));
        if !matches!(turn.repeat, Repeat::Times(0)) {
            self.turns.push_back((self.turn_count, turn));
        }
    }

    /// Consumes one repetition of the first turn whose condition matches the call.
    pub fn take_turn(&mut self, path: &str, token: &str, chat: &GetChatMessageRequest) -> Option<Turn> {
        let Some(index) = self.turns.iter().position(|(_, turn)| turn.condition.matches_request(path, token, chat))
        else {
            if self.turn_count > 0 && path == api::GET_CHAT_MESSAGE {
                tracing::info!(
                    "no turn matches this chat ({} unused), so the scenario answers",
                    self.count_remaining_turns()
                );
            }
            return None;
        };
        let (number, turn) = &mut self.turns[index];
        tracing::info!("playing turn {number} of {}", self.turn_count);
        match &mut turn.repeat {
            Repeat::Times(1) => return self.turns.remove(index).map(|(_, turn)| turn),
            Repeat::Times(remaining_count) => *remaining_count -= 1,
            Repeat::Forever => {}
        }
        Some(turn.clone())
    }

    pub fn count_remaining_turns(&self) -> usize {
        self.turns.iter().filter(|(_, turn)| !matches!(turn.repeat, Repeat::Forever)).count()
    }

    pub fn has_signature(&self, signature: &str) -> bool {
        self.signatures.contains(signature)
    }
}
