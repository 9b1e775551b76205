//! The state that all `/admin` handlers share.

use std::sync::Arc;

use axum::extract::State;
use store::Store;
use tokio::sync::{Mutex, Semaphore};

use crate::{authenticator::Authenticator, error::AdminError, host::PanelHost};

/// Limits the CPU and memory that panel queries take from API requests.
const MAX_CONCURRENT_JOB_COUNT: usize = 3;

pub type PanelState = State<Arc<Panel>>;

pub struct Panel {
    pub store: Store,
    pub host: Arc<dyn PanelHost>,
    pub authenticator: Authenticator,
    /// Held while a model override is stored and applied, so that the host receives updates in order.
    pub override_lock: Mutex<()>,
    job_semaphore: Arc<Semaphore>,
}

impl Panel {
    pub fn new(store: Store, host: Arc<dyn PanelHost>, secret: &str) -> Self {
        Self {
            store,
            host,
            authenticator: Authenticator::new(secret),
            override_lock: Mutex::default(),
            job_semaphore: Arc::new(Semaphore::new(MAX_CONCURRENT_JOB_COUNT)),
        }
    }

    /// Flushes the store and runs `job` on a blocking thread, so that `job` sees requests that just completed.
    pub async fn run_store_job<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Store) -> Result<T, AdminError> + Send + 'static,
    ) -> Result<T, AdminError> {
        let store = self.store.clone();
        let permit = self.job_semaphore.clone().acquire_owned().await;
        let join_handle = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            store.flush();
            job(&store)
        });
        join_handle.await.map_err(AdminError::from_internal_error)?
    }
}
