//! Implements the traits of `llm`.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use llm::{Adapter, Failure, Model, PreparedTurn, Request, Turn, TurnOptions};

use super::constraints::Constraints;
use super::turn::{Retry, ValidatedTurn};

/// Turns an answer that violates its request into one retry, if the client has received nothing, and else a failure.
/// A request without constraints gets the inner adapter's own turn.
pub struct ValidatingAdapter {
    inner: Arc<dyn Adapter>,
}

impl ValidatingAdapter {
    pub fn new(inner: Arc<dyn Adapter>) -> Self {
        Self { inner }
    }
}

impl Adapter for ValidatingAdapter {
    fn prepare_turn(&self, request: Request) -> Result<Box<dyn PreparedTurn>, Failure> {
        let Some(constraints) = Constraints::from_request(&request)? else { return self.inner.prepare_turn(request) };
        let inner = self.inner.prepare_turn(request.clone())?;
        Ok(Box::new(ConstrainedTurn { inner, constraints, retry: Retry { adapter: self.inner.clone(), request } }))
    }

    fn estimate_tokens(&self, request: Request) -> Result<u64, Failure> {
        self.inner.estimate_tokens(request)
    }

    fn list_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>> {
        self.inner.list_models()
    }
}

struct ConstrainedTurn {
    inner: Box<dyn PreparedTurn>,
    constraints: Constraints,
    retry: Retry,
}

impl PreparedTurn for ConstrainedTurn {
    fn model(&self) -> &str {
        self.inner.model()
    }

    fn dropped_parameters(&self) -> &[String] {
        self.inner.dropped_parameters()
    }

    fn start_turn(self: Box<Self>, options: TurnOptions) -> Turn {
        let attempt = self.inner.start_turn(options.clone());
        ValidatedTurn::new(attempt, Arc::new(self.constraints), self.retry, options).into_turn()
    }
}
