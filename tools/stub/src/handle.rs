//! Starts a stub, and controls and inspects it while it runs.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use devin_proto::api::{self, GetChatMessageRequest};
use mock::{Abort, ResponseBody, Server, ServerConfig};
use parking_lot::MutexGuard;
use tokio::io::DuplexStream;

use crate::call::index_served_methods;
use crate::rules::RuleSet;
use crate::simulator::Simulator;
use crate::state::SimulatorState;
use crate::{Config, Model, Plan, Replay, Scenario, Turn, Violation};

/// The request size limit of R50.
const MAX_REQUEST_BYTES: usize = 32 << 20;
const MAX_REQUEST_BYTES_WITHOUT_R50: usize = 256 << 20;
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

pub type JournalSnapshot = mock::JournalSnapshot<Violation>;
pub type ReceivedRequest = mock::ReceivedRequest<Violation>;

/// A failure to start a stub.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no rule R{0}: expected R1 to R71")]
    UnknownRule(u8),
    #[error("cannot listen on {address}")]
    Listen { address: SocketAddr, source: io::Error },
}

impl Config {
    /// Starts serving on the current runtime.
    pub async fn start(self) -> Result<Stub, Error> {
        let rules = RuleSet::from_disabled(&self.disabled_rules).map_err(Error::UnknownRule)?;
        let address = self.listen_address;
        let server_config = ServerConfig {
            listen_address: address,
            methods: index_served_methods(self.replay.as_ref().and_then(Replay::schema)),
            max_request_bytes: if rules.is_enabled(50) { MAX_REQUEST_BYTES } else { MAX_REQUEST_BYTES_WITHOUT_R50 },
            journal_capacity: self.journal_capacity,
        };
        let server = Server::start_listening(server_config, Simulator::new(self, rules))
            .map_err(|source| Error::Listen { address, source })?;
        Ok(Stub { server })
    }
}

/// A running stub. Dropping it stops the server.
pub struct Stub {
    server: Server<Simulator>,
}

impl Stub {
    /// Starts a stub with the default [`Config`].
    pub async fn start() -> Result<Self, Error> {
        Config::default().start().await
    }

    /// The base URL, such as `http://127.0.0.1:48090`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }

    fn lock_state(&self) -> MutexGuard<'_, SimulatorState> {
        self.server.service().state.lock()
    }

    /// Appends `turn` to the script.
    pub fn push_turn(&self, turn: Turn) {
        self.lock_state().script.push_turn(turn);
    }

    /// Counts the scripted turns that are not consumed yet, excluding those that repeat forever.
    pub fn count_remaining_turns(&self) -> usize {
        self.lock_state().script.count_remaining_turns()
    }

    pub fn set_scenario(&self, scenario: Scenario) {
        self.lock_state().scenario = scenario;
    }

    /// Accepts only `tokens` from now on, as if all others had expired.
    pub fn set_tokens(&self, tokens: &[&str]) {
        self.lock_state().allowed_tokens = tokens.iter().map(|&token| token.to_owned()).collect();
    }

    /// Replaces the plan of `token` and resets its counters.
    pub fn set_plan(&self, token: &str, plan: Plan) {
        self.lock_state().accounts.set_plan(token, plan);
    }

    pub fn set_models(&self, models: Vec<Model>) {
        self.lock_state().models = models.into();
    }

    pub fn get_snapshot(&self) -> JournalSnapshot {
        self.server.get_snapshot()
    }

    /// Returns the first snapshot that satisfies `predicate`.
    ///
    /// # Panics
    ///
    /// After 60 seconds of real time, even under a paused clock, so that a test fails instead of hanging.
    pub async fn wait_for(&self, predicate: impl FnMut(&JournalSnapshot) -> bool) -> JournalSnapshot {
        self.server.wait_until(WAIT_TIMEOUT, predicate).await.unwrap_or_else(|error| {
            let JournalSnapshot { request_count, open, disconnect_count, .. } = self.get_snapshot();
            panic!(
                "Stub::wait_for {error}: request_count={request_count} open={open} disconnect_count={disconnect_count}"
            )
        })
    }

    /// Lists the journal's requests to `path`, such as [`api::ASSIGN_MODEL`], oldest first.
    pub fn list_requests(&self, path: &str) -> Vec<ReceivedRequest> {
        self.get_snapshot().requests.into_iter().filter(|request| request.path == path).collect()
    }

    /// Lists the journal's chat requests, including rejected ones, oldest first.
    pub fn chats(&self) -> Vec<GetChatMessageRequest> {
        self.list_requests(api::GET_CHAT_MESSAGE).iter().filter_map(ReceivedRequest::decode_message).collect()
    }

    /// Lists the rule violations of the journal's requests, oldest first.
    pub fn refusals(&self) -> Vec<Violation> {
        self.get_snapshot().requests.into_iter().filter_map(|request| request.violation).collect()
    }

    /// Opens an in-memory connection and returns the client's end. Works under a paused clock.
    pub fn connect(&self) -> DuplexStream {
        self.server.open_connection()
    }

    /// Handles `request` without a connection. Works under a paused clock.
    pub async fn call(&self, request: http::Request<Bytes>) -> Result<http::Response<ResponseBody>, Abort> {
        self.server.handle_request(request).await
    }
}
