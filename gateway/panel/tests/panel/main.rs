//! HTTP tests of the panel with a real store and a mock host. `tests/outside/test_panel.py` tests the pages.

mod admin;
mod login;
mod released;

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{HeaderMap, Request},
};
use futures_util::future::BoxFuture;
use llm::{Failure, FailureKind, FailureStage, Model, ModelOverride};
use panel::{ActiveRequestStatus, GatewayStatus, PanelHost};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde_json::{Value, json};
use store::Store;
use tempfile::TempDir;
use tower::ServiceExt;

const SECRET: &str = "the-generated-secret";
const BEARER_HEADER: (&str, &str) = ("authorization", "Bearer the-generated-secret");

#[derive(Default)]
struct MockHost {
    password: Mutex<Option<&'static str>>,
    active_requests: Mutex<Vec<ActiveRequestStatus>>,
    is_debug_enabled: Mutex<bool>,
    model_overrides: Mutex<Vec<ModelOverride>>,
}

impl PanelHost for MockHost {
    fn get_status(&self) -> GatewayStatus {
        GatewayStatus { is_debug_enabled: *self.is_debug_enabled.lock(), ..GatewayStatus::default() }
    }

    fn get_password(&self) -> Option<SecretString> {
        self.password.lock().map(Into::into)
    }

    fn list_active_requests(&self) -> Vec<ActiveRequestStatus> {
        self.active_requests.lock().clone()
    }

    fn list_accounts(&self) -> Value {
        json!([])
    }

    fn list_models(&self) -> BoxFuture<'_, Result<Arc<[Model]>, Failure>> {
        Box::pin(async { Err(Failure::new(FailureKind::Upstream, FailureStage::UpstreamConnect, "no catalog")) })
    }

    fn reload_config(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Err("line 3: unknown key".into()) })
    }

    fn validate_model_patterns<'a>(&'a self, _: &'a [String]) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(async { Ok(None) })
    }

    fn set_debug(&self, is_enabled: bool) {
        *self.is_debug_enabled.lock() = is_enabled;
    }

    fn set_model_overrides(&self, model_overrides: Vec<ModelOverride>) {
        *self.model_overrides.lock() = model_overrides;
    }
}

struct PanelFixture {
    router: Router,
    host: Arc<MockHost>,
    store: Store,
    _directory: TempDir,
}

struct TestResponse {
    status: u16,
    headers: HeaderMap,
    /// Null if the body is not JSON.
    json: Value,
}

impl PanelFixture {
    fn new(password: Option<&'static str>) -> Self {
        let directory = tempfile::tempdir().expect("a temporary directory");
        let store = Store::open(directory.path()).expect("a new store");
        let host = Arc::new(MockHost { password: password.into(), ..MockHost::default() });
        Self {
            router: panel::build_router(store.clone(), host.clone(), SECRET.into()),
            host,
            store,
            _directory: directory,
        }
    }

    /// `request_line` is a method and a path, separated by a space.
    async fn send_request(&self, request_line: &str, headers: &[(&str, &str)], body: Value) -> TestResponse {
        let (method, path) = request_line.split_once(' ').expect("a method and a path");
        let request = Request::builder().method(method).uri(path).header("host", "localhost:18089");
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request = request.header("content-type", "application/json").body(Body::from(body.to_string()));
        let Ok(response) = self.router.clone().oneshot(request.expect("a valid request")).await;
        let (parts, body) = response.into_parts();
        let json = serde_json::from_slice(&to_bytes(body, usize::MAX).await.expect("a body")).unwrap_or_default();
        TestResponse { status: parts.status.as_u16(), headers: parts.headers, json }
    }

    async fn send_admin_request(&self, request_line: &str, body: Value) -> TestResponse {
        self.send_request(request_line, &[BEARER_HEADER], body).await
    }

    async fn send_get_request(&self, path: &str) -> TestResponse {
        self.send_admin_request(&format!("GET {path}"), Value::Null).await
    }
}
