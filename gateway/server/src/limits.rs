//! The memory and socket limits that all requests share.

use std::sync::Arc;
use std::time::Duration;

use llm::{Failure, FailureKind, FailureStage};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The limit on all request bodies in total, each counted from its first byte until the model's first event.
pub const MAX_BUFFERED_BYTES: usize = 256 << 20;
const MAX_SOCKET_COUNT: usize = 2048;

/// Builds the 429 failure for an exceeded gateway limit.
pub fn build_capacity_error(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::RateLimited { retry_after: Duration::from_secs(1) }, FailureStage::Admission, message)
}

#[derive(Clone)]
pub struct MemoryBudget(Arc<Semaphore>);

impl Default for MemoryBudget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_BUFFERED_BYTES)))
    }
}

impl MemoryBudget {
    pub fn create_lease(&self) -> MemoryLease {
        MemoryLease { budget: self.clone(), permit: None }
    }
}

/// One request's share of a [`MemoryBudget`], released on drop.
pub struct MemoryLease {
    budget: MemoryBudget,
    permit: Option<OwnedSemaphorePermit>,
}

impl MemoryLease {
    pub fn byte_count(&self) -> usize {
        self.permit.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }

    pub fn release_bytes(&mut self) {
        self.permit = None;
    }

    /// Reserves `byte_count` received bytes. Reserving a declared length would let idle clients starve the others.
    pub fn reserve_bytes(&mut self, byte_count: usize) -> Result<(), Failure> {
        let new_permit = u32::try_from(byte_count)
            .ok()
            .and_then(|permit_count| Arc::clone(&self.budget.0).try_acquire_many_owned(permit_count).ok());
        let new_permit = new_permit.ok_or_else(|| {
            let limit_mib = MAX_BUFFERED_BYTES >> 20;
            build_capacity_error(format!(
                "cannot buffer {byte_count} more bytes: request bodies are limited to {limit_mib} MiB in total"
            ))
        })?;
        match &mut self.permit {
            Some(permit) => permit.merge(new_permit),
            None => self.permit = Some(new_permit),
        }
        Ok(())
    }
}

/// The limits that all WebSockets share. Their budgets are separate, so that idle sockets cannot starve HTTP bodies.
pub struct WebSocketLimits {
    socket_permits: Arc<Semaphore>,
    /// The budget for incoming messages.
    pub buffer_budget: MemoryBudget,
    pub conversation_budget: MemoryBudget,
}

impl Default for WebSocketLimits {
    fn default() -> Self {
        let socket_permits = Arc::new(Semaphore::new(MAX_SOCKET_COUNT));
        Self { socket_permits, buffer_budget: MemoryBudget::default(), conversation_budget: MemoryBudget::default() }
    }
}

impl WebSocketLimits {
    pub fn acquire_socket_permit(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let permit = Arc::clone(&self.socket_permits).try_acquire_owned();
        permit
            .map_err(|_| build_capacity_error(format!("too many WebSockets are open: the limit is {MAX_SOCKET_COUNT}")))
    }
}
