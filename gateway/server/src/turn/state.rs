//! What the HTTP and WebSocket turn handlers share.

use std::sync::Arc;

use llm::{Adapter, AdapterAdmin};

use crate::admission::Authenticator;
use crate::config::SharedConfig;
use crate::limits::{MemoryBudget, WebSocketLimits};
use crate::request_tracker::RequestTracker;
use crate::shutdown::Shutdown;

pub struct TurnState {
    pub adapter: Arc<dyn Adapter>,
    pub admin: Arc<dyn AdapterAdmin>,
    /// The HTTP client for routes, separate from the adapter's client and its proxy.
    pub relay_client: rpc::Client,
    pub config: SharedConfig,
    pub authenticator: Arc<Authenticator>,
    pub tracker: Arc<RequestTracker>,
    pub body_budget: MemoryBudget,
    pub websocket_limits: WebSocketLimits,
    pub shutdown: Shutdown,
}
