//! Devin as a [`Service`]: replays a call, or authenticates it and passes it to its method.

use devin_proto::api;
use http::StatusCode;
use mock::{IncomingCall, ResponsePlan, Service};
use parking_lot::Mutex;
use rpc::{Code, Status};

use crate::accounts::Accounts;
use crate::call::{AuthenticatedCall, decode_request_metadata};
use crate::config::Config;
use crate::rejection::Rejection;
use crate::replay::Replay;
use crate::rules::{RuleSet, Violation};
use crate::scenario::ScenarioState;
use crate::script::Script;
use crate::state::SimulatorState;
use crate::usage::PromptCache;
use crate::{auth, chat, unary};

/// The front proxy's limit on a request body as it is sent (R61).
const MAX_BODY_BYTES: usize = 10 << 20;

pub(crate) struct Simulator {
    rules: RuleSet,
    replay: Option<Replay>,
    pub state: Mutex<SimulatorState>,
}

impl Simulator {
    pub fn new(config: Config, rules: RuleSet) -> Self {
        let mut script = Script::default();
        for turn in config.turns {
            script.push_turn(turn);
        }
        let state = SimulatorState {
            models: config.models.into(),
            allowed_tokens: config.allowed_tokens,
            conditions: config.conditions,
            first_chat_time: None,
            scenario: config.scenario,
            scenario_state: ScenarioState::new(config.deltas, config.seed),
            script,
            accounts: Accounts::new(config.plan),
            prompt_cache: PromptCache::new(),
        };
        Self { rules, replay: config.replay, state: Mutex::new(state) }
    }

    fn select_response(&self, call: &IncomingCall<'_>) -> Result<ResponsePlan, Rejection> {
        if self.replay.is_none() && call.body_bytes > MAX_BODY_BYTES && self.rules.is_enabled(61) {
            return Err(build_proxy_rejection(call.body_bytes));
        }
        let message = call.message.clone()?;
        if let Some(replay) = &self.replay
            && let Some(plan) = replay.replay_call(call, &message).map_err(Rejection::Status)?
        {
            return Ok(plan);
        }
        let metadata = decode_request_metadata(&message)?;
        auth::check_credentials(self.rules, &self.state.lock().allowed_tokens, call.path, call.headers, &metadata)?;
        let call = AuthenticatedCall { path: call.path, token: &metadata.api_key, message: &message };
        if call.path == api::GET_CHAT_MESSAGE {
            chat::answer_chat(&self.state, self.rules, &call)
        } else {
            unary::answer_unary(&mut self.state.lock(), self.rules, &call)
        }
    }
}

fn build_proxy_rejection(body_bytes: usize) -> Rejection {
    let http_status = StatusCode::PAYLOAD_TOO_LARGE;
    let status = Status::new(Code::from_http_status(http_status.as_u16()), http_status.to_string());
    let violation = Violation::new(61, status, format!("the body has {body_bytes} bytes, more than {MAX_BODY_BYTES}"));
    Rejection::CustomResponse(Box::new((violation, ResponsePlan::from_html_status(http_status))))
}

impl Service for Simulator {
    type Violation = Violation;

    fn answer_call(&self, call: &IncomingCall<'_>) -> (ResponsePlan, Option<Violation>) {
        match self.select_response(call) {
            Ok(plan) => (plan, None),
            Err(rejection) => rejection.into_response(call),
        }
    }
}
