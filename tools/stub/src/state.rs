use std::sync::Arc;

use tokio::time::Instant;

use crate::accounts::Accounts;
use crate::catalog::Model;
use crate::conditions::ServiceConditions;
use crate::scenario::{Scenario, ScenarioState};
use crate::script::Script;
use crate::usage::PromptCache;

/// The mutable state of the simulator, which both requests and tests change.
pub(crate) struct SimulatorState {
    pub models: Arc<[Model]>,
    pub allowed_tokens: Vec<String>,
    pub conditions: ServiceConditions,
    pub first_chat_time: Option<Instant>,
    pub scenario: Scenario,
    pub scenario_state: ScenarioState,
    pub script: Script,
    pub accounts: Accounts,
    pub prompt_cache: PromptCache,
}
