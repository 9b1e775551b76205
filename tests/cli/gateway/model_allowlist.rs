//! A token's `--models`.

use serde_json::{Value, json};

use super::client::ApiKind;
use super::fixture::{GatewayFixture, fetch_json, fetch_status};

const CONFIG: &str = "  aliases: {smart: swe-2, quick: swe-2-medium}
routes: [{models: 'llama-*', base_url: 'http://127.0.0.1:9'}]
dashboard: {password: panel-password}";

async fn request_model(fixture: &GatewayFixture, key: &str, model: &str, effort: Option<&str>) -> u16 {
    let body = json!({"model": model, "reasoning_effort": effort, "messages": [{"role": "user", "content": "Hi"}]});
    fetch_status(fixture.gateway.build_post(ApiKind::Chat.path()).bearer_auth(key).body(body.to_string())).await
}

async fn list_models(fixture: &GatewayFixture, key: &str) -> Vec<String> {
    let models = fetch_json(fixture.gateway.build_get("/v1/models").bearer_auth(key)).await;
    let get_id = |model: &Value| model["id"].as_str().unwrap().to_owned();
    models["data"].as_array().unwrap().iter().map(get_id).collect()
}

#[tokio::test]
async fn every_listed_model_is_allowed_for_family_alias_and_glob() {
    let fixture = GatewayFixture::new(CONFIG).await;
    for (index, (pattern, expected_model, forbidden_model)) in [
        ("swe-2", "swe-2-max", "swe-1-6"),
        ("Smart", "smart", "swe-1-6"),
        ("quick", "quick", "swe-2-max"),
        ("SWE-2-h???", "swe-2", "quick"),
        ("adaptive,swe-1*", "swe-1-6", "swe-2"),
    ]
    .into_iter()
    .enumerate()
    {
        let key = fixture.create_token(&[&index.to_string(), "--models", pattern]).await;
        let models = list_models(&fixture, &key).await;
        for model in &models {
            assert_eq!(request_model(&fixture, &key, model, None).await, 200, "{pattern} lists {model}");
        }
        assert!(models.iter().any(|model| model == expected_model), "{pattern}: {models:?}");
        assert_eq!(request_model(&fixture, &key, forbidden_model, None).await, 403, "{pattern}");
    }
}

#[tokio::test]
async fn family_allows_each_effort_and_tier_lists_only_its_own() {
    let fixture = GatewayFixture::new("").await;
    let family_key = fixture.create_token(&["family", "--models", "swe-2"]).await;
    assert_eq!(request_model(&fixture, &family_key, "swe-2", Some("max")).await, 200);
    let tier_key = fixture.create_token(&["tier", "--models", "swe-2-high"]).await;
    let catalog = fetch_json(fixture.gateway.build_get("/v1/models?client_version=1").bearer_auth(&tier_key)).await;
    let family = catalog["models"].as_array().unwrap().iter().find(|model| model["slug"] == "swe-2").unwrap();
    let levels = family["supported_reasoning_levels"].as_array().unwrap();
    assert_eq!(levels.iter().map(|level| &level["effort"]).collect::<Vec<_>>(), ["high"]);
}

#[tokio::test]
async fn model_assigned_by_router_is_checked_before_chat() {
    let fixture = GatewayFixture::new("").await;
    let router_key = fixture.create_token(&["router", "--models", "adaptive"]).await;
    assert_eq!(request_model(&fixture, &router_key, "adaptive", None).await, 403);
    assert!(fixture.stub.chats().is_empty());
    let wider_key = fixture.create_token(&["wider", "--models", "adaptive,swe-*,claude-*"]).await;
    assert_eq!(request_model(&fixture, &wider_key, "adaptive", None).await, 200);
}

#[tokio::test]
async fn catch_all_alias_does_not_widen_token() {
    let fixture = GatewayFixture::new("  aliases: {'*': swe-2-max}").await;
    let key = fixture.create_token(&["ci", "--models", "claude-haiku"]).await;
    assert_eq!(request_model(&fixture, &key, "claude-haiku", None).await, 403);
}

#[tokio::test]
async fn pattern_without_match_is_rejected_by_command_and_panel() {
    let fixture = GatewayFixture::new(CONFIG).await;
    for (index, (pattern, is_valid)) in
        [("sew-2*", false), ("swe-9", false), ("qui*", false), ("llama-3*", true), ("claude-new", true)]
            .into_iter()
            .enumerate()
    {
        let args = ["token", "create", &format!("command{index}"), "--models", &format!("swe-2,{pattern}")];
        assert_eq!(fixture.run_subcommand(&args).await.0, if is_valid { 0 } else { 2 }, "{pattern}");
        let body = json!({"name": format!("panel{index}"), "limits": {"models": [pattern]}});
        let request = fixture.gateway.build_post("/admin/tokens").bearer_auth("panel-password").body(body.to_string());
        assert_eq!(fetch_status(request).await, if is_valid { 201 } else { 400 }, "{pattern}");
    }
}
