//! The initial configuration of a stub.

use std::net::{Ipv4Addr, SocketAddr};

use crate::{DeltaOptions, Model, Plan, Replay, Scenario, ServiceConditions, Turn};

/// The default enables every rule, listens on a free loopback port, accepts any token and has no limits.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub listen_address: SocketAddr,
    /// Answers the chats that no turn matches.
    pub scenario: Scenario,
    pub deltas: DeltaOptions,
    /// The seed of [`Scenario::Chaos`].
    pub seed: u64,
    pub turns: Vec<Turn>,
    /// Takes precedence over the rules, `turns` and `scenario`.
    pub replay: Option<Replay>,
    pub disabled_rules: Vec<u8>,
    /// The accepted tokens. If empty, any token is accepted.
    pub allowed_tokens: Vec<String>,
    /// The limits that each token starts with.
    pub plan: Plan,
    pub conditions: ServiceConditions,
    pub models: Vec<Model>,
    /// How many of the latest requests the journal retains. Use 0 for a long-running stub.
    pub journal_capacity: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen_address: (Ipv4Addr::LOCALHOST, 0).into(),
            scenario: Scenario::default(),
            deltas: DeltaOptions::default(),
            seed: 0,
            turns: Vec::new(),
            replay: None,
            disabled_rules: Vec::new(),
            allowed_tokens: Vec::new(),
            plan: Plan::default(),
            conditions: ServiceConditions::default(),
            models: Model::build_catalog(),
            journal_capacity: 1000,
        }
    }
}

impl Config {
    pub fn scenario(self, scenario: Scenario) -> Self {
        Self { scenario, ..self }
    }

    pub fn turn(self, turn: Turn) -> Self {
        self.turns([turn])
    }

    pub fn turns(mut self, turns: impl IntoIterator<Item = Turn>) -> Self {
        self.turns.extend(turns);
        self
    }

    pub fn replay(self, replay: Replay) -> Self {
        Self { replay: Some(replay), ..self }
    }

    pub fn without_rule(mut self, rule_number: u8) -> Self {
        self.disabled_rules.push(rule_number);
        self
    }

    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.allowed_tokens.push(token.into());
        self
    }

    pub fn plan(self, plan: Plan) -> Self {
        Self { plan, ..self }
    }

    pub fn conditions(self, conditions: ServiceConditions) -> Self {
        Self { conditions, ..self }
    }

    pub fn journal_capacity(self, journal_capacity: usize) -> Self {
        Self { journal_capacity, ..self }
    }
}
