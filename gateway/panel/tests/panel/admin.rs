use llm::Usage;
use panel::ActiveRequestStatus;
use serde_json::{Value, json};
use store::{RequestId, RequestRow};

use crate::PanelFixture;

#[tokio::test]
async fn request_is_found_while_active_and_immediately_after_completion() {
    let (panel, id) = (PanelFixture::new(None), RequestId::generate());
    let path = format!("/admin/requests/{id}");
    assert_eq!(panel.send_get_request(&path).await.status, 404);

    let (client, model, account, token, usage) = (None, None, None, None, Usage::default());
    let (api_kind, phase) = ("chat", "held");
    let active_request = ActiveRequestStatus {
        id,
        api_kind,
        phase,
        is_streaming: true,
        client,
        model,
        account,
        token,
        attempt_count: 0,
        usage,
    };
    *panel.host.active_requests.lock() = vec![active_request];
    assert_eq!(panel.send_get_request(&path).await.json["phase"], "held");

    panel.store.record_request(RequestRow::new(id, api_kind));
    let completed_request = panel.send_get_request(&path).await.json;
    assert_eq!([&completed_request["outcome"], &completed_request["started_ms"]], [&json!("ok"), &json!(id.unix_ms())]);
    assert_eq!(panel.send_get_request("/admin/status").await.json["last_24h"]["ok"], 1);
    assert_eq!(panel.send_get_request(&format!("{path}/recording")).await.status, 404);
}

#[tokio::test]
async fn invalid_requests_return_json_errors() {
    let panel = PanelFixture::new(None);
    let cases = [
        ("GET /admin/requests/..%2Fpanel-secret/recording", Value::Null, 400, "invalid request id"),
        ("GET /admin/requests?outcom=ok", Value::Null, 400, "unknown field `outcom`"),
        ("GET /admin/activity?window=2h", Value::Null, 400, "expected one of `1h`"),
        ("GET /admin/nothing", Value::Null, 404, "/admin/api lists them"),
        ("POST /admin/tokens", json!({ "name": "ci", "limits": { "model": [] } }), 422, "unknown field `model`"),
        ("POST /admin/tokens", json!({ "name": "x".repeat(100_000) }), 413, "over 65536 bytes"),
        ("DELETE /admin/tokens/ci", Value::Null, 404, "no token named"),
        ("POST /admin/reload", Value::Null, 422, "line 3: unknown key"),
    ];
    for (request_line, body, status, expected_message) in cases {
        let response = panel.send_admin_request(request_line, body).await;
        assert_eq!(response.status, status, "{request_line}");
        assert!(
            response.json["error"].as_str().unwrap().contains(expected_message),
            "{request_line}: {}",
            response.json
        );
    }
}

#[tokio::test]
async fn token_key_is_returned_only_on_creation() {
    let panel = PanelFixture::new(None);
    let created_token = panel.send_admin_request("POST /admin/tokens", json!({ "name": "ci" })).await.json;
    let key = created_token["key"].as_str().unwrap();
    assert!(panel.store.find_token(key).is_some());
    let token_list = panel.send_get_request("/admin/tokens").await.json;
    assert!(token_list["tokens"][0]["name"] == "ci" && !token_list.to_string().contains(key));
    panel.send_admin_request("DELETE /admin/tokens/ci", Value::Null).await;
    assert!(panel.store.find_token(key).is_none());
}

#[tokio::test]
async fn model_override_is_saved_applied_and_listed_without_catalog() {
    let panel = PanelFixture::new(None);
    panel.send_admin_request("PUT /admin/switches", json!({ "model": "a", "redirect": "b" })).await;
    assert_eq!(*panel.host.model_overrides.lock(), panel.store.load_model_overrides().unwrap());
    let models = panel.send_get_request("/admin/models").await.json;
    assert_eq!([&models["catalog_error"], &models["switches"][0]["redirect"]], ["no catalog", "b"]);
}

#[tokio::test]
async fn drift_reports_corrupt_recording_and_counts_valid_recordings() {
    let panel = PanelFixture::new(None);
    let [valid_id, corrupt_id] = [(); 2].map(|()| RequestId::generate());
    panel
        .store
        .start_recording(valid_id, account::build_scrubber())
        .finish_recording(&RequestRow::new(valid_id, "chat"));
    panel.store.flush();
    std::fs::write(panel.store.get_recording_path(corrupt_id), "something else").unwrap();
    let drift = panel.send_get_request("/admin/drift").await.json;
    assert_eq!(drift["unreadable"], json!([{ "id": corrupt_id, "error": "not a recording" }]));
    assert_eq!(drift["census"]["recordings"], 1);
}
