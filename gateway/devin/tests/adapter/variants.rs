//! The catalog's variants, pairings and defaults.

use devin_proto::api::GetCliModelConfigsResponse;
use devin_proto::common::{ClientModelConfig, DefaultOverrideModelConfig};
use llm::{Adapter, AdapterAdmin, Effort, Request};
use stub::{Config, Turn, TurnCondition};

use crate::fixture::*;

#[tokio::test]
async fn effort_selects_thinking_variant_without_enabling_other_variants() {
    let fixture = AdapterFixture::new([]).await;
    for (model, effort, expected_uid) in [
        ("claude-opus-4-6", None, "claude-opus-4-6"),
        ("claude-opus-4-6", Some(Effort::None), "claude-opus-4-6"),
        ("claude-opus-4-6", Some(Effort::Minimal), "claude-opus-4-6-thinking"),
        ("claude-opus-4-6", Some(Effort::High), "claude-opus-4-6-thinking"),
        ("claude-opus-4-6-1m", Some(Effort::High), "claude-opus-4-6-thinking-1m"),
    ] {
        let outcome = fixture.run_turn(Request { effort, ..build_request(model, [build_user_message("Hi")]) }).await;
        assert_eq!((&*outcome.progress.model, outcome.dropped_parameters), (expected_uid, vec![]));
    }
}

#[tokio::test]
async fn pairings_are_callable_but_not_listed() {
    let fixture = AdapterFixture::new([]).await;
    for models in [fixture.adapter.list_models().await.unwrap(), fixture.adapter.list_all_models().await.unwrap()] {
        let fusion_ids: Vec<_> = models.iter().map(|model| &model.id).filter(|id| id.contains("fusion")).collect();
        assert_eq!(fusion_ids, ["fusion"]);
    }
    let request = build_request("fusion-gpt-5-4-sidekick-swe-2-high", [build_user_message("Hi")]);
    fixture.run_turn(request).await.expect_finish();
}

#[tokio::test]
async fn default_models_are_listed_first() {
    for (default_model, expected_ids) in
        [(None, ["swe-2", "swe-2-medium"]), (Some("GLM-5.2"), ["glm-5-2", "subagent-default"])]
    {
        let configure = |settings: &mut devin::Settings| settings.default_model = default_model.map(Into::into);
        let fixture = AdapterFixture::from_config(Config::default(), configure).await;
        let models = fixture.adapter.list_models().await.unwrap();
        assert_eq!([&models[0].id, &models[1].id], expected_ids);
    }
}

#[tokio::test]
async fn catalog_names_default_and_subagent_model() {
    let uids = ["swe-2-medium", "swe-2-high", "swe-2-1-medium", "swe-2-1-high"];
    let catalog = GetCliModelConfigsResponse {
        client_model_configs: uids.map(|uid| ClientModelConfig { model_uid: uid.into(), ..<_>::default() }).into(),
        default_override_model_config: Some(DefaultOverrideModelConfig { model_uid: uids[3].into(), ..<_>::default() }),
        subagent_default_model_uid: uids[0].into(),
    };
    let catalog_turn = Turn::new().when(TurnCondition::match_rpc("GetCliModelConfigs")).reply(catalog);
    let fixture = AdapterFixture::new([catalog_turn]).await;
    for (model, effort, expected_uid) in [
        (None, None, "swe-2-1-high"),
        (None, Some(Effort::Low), "swe-2-1-medium"),
        (Some("subagent-default".into()), None, "swe-2-medium"),
    ] {
        let prepared_turn = fixture.adapter.prepare_turn(Request { model, effort, ..build_minimal_request() });
        assert_eq!(prepared_turn.unwrap().model(), expected_uid);
    }
}

#[tokio::test]
async fn priority_selects_fast_variant_or_is_dropped() {
    let fixture = AdapterFixture::new([]).await;
    for (model, effort, expected_uid, is_dropped) in [
        ("claude-opus-4-6", Some(Effort::High), "claude-opus-4-6-thinking-fast", false),
        ("claude-opus-4-6-thinking-fast", None, "claude-opus-4-6-thinking-fast", false),
        ("claude-opus-4-6", None, "claude-opus-4-6", true),
        ("claude-opus-4-6-thinking-1m", None, "claude-opus-4-6-thinking-1m", true),
    ] {
        let request = Request { effort, is_priority: true, ..build_request(model, [build_user_message("Hi")]) };
        let prepared_turn = fixture.adapter.prepare_turn(request).unwrap();
        assert_eq!(
            (prepared_turn.model(), prepared_turn.dropped_parameters() == ["service_tier"]),
            (expected_uid, is_dropped)
        );
    }
}
