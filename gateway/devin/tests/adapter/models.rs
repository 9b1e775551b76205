//! The catalog and model name resolution.

use std::time::Duration;

use devin::Settings;
use devin_proto::api;
use llm::{Adapter, AdapterAdmin, Effort, FailureKind, Message, ModelOverride, Request};
use stub::{Config, Fault, KnownError, Model, ModelFamily, Turn, TurnCondition};

use crate::fixture::*;

fn resolve_model(fixture: &AdapterFixture, model: Option<&str>, effort: Option<Effort>) -> String {
    fixture
        .adapter
        .prepare_turn(Request { model: model.map(Into::into), effort, ..build_minimal_request() })
        .unwrap()
        .model()
        .into()
}

fn configure_aliases(aliases: &[(&str, &str)]) -> impl FnOnce(&mut Settings) {
    |settings| settings.aliases = aliases.iter().map(|&(name, target)| (name.into(), target.into())).collect()
}

fn count_catalog_fetches(fixture: &AdapterFixture) -> usize {
    fixture.stub.list_requests(api::GET_CLI_MODEL_CONFIGS).len()
}

fn build_opus_family_config() -> Config {
    let mut config = Config::default();
    config.models.extend(["Low", "X High"].map(|level| Model {
        effort: Some(stub::Effort { family_label: "Opus 5".into(), level: level.into(), order: 0 }),
        ..Model::new(
            &format!("claude-opus-5-{}", Effort::from_name(level).unwrap().as_str()),
            level,
            ModelFamily::Claude,
        )
    }));
    config
}

#[tokio::test]
async fn effort_selects_nearest_tier_with_or_without_catalog() {
    for fixture in
        [AdapterFixture::new([]).await, AdapterFixture::start_without_catalog(Config::default(), |_| {}).await]
    {
        for (model, effort, uid) in [
            (Some("swe-2"), Some(Effort::High), "swe-2-high"),
            (Some("SWE_2"), Some(Effort::None), "swe-2-medium"),
            (Some("swe-2"), Some(Effort::XHigh), "swe-2-max"),
            (Some("swe-2"), None, "swe-2-high"),
            (Some("swe-2-max"), Some(Effort::Low), "swe-2-max"),
            (None, Some(Effort::Max), "swe-2-max"),
            (Some("unheard-of"), Some(Effort::Max), "unheard-of"),
        ] {
            assert_eq!(resolve_model(&fixture, model, effort), uid);
        }
        let count_dropped = |effort| {
            fixture
                .adapter
                .prepare_turn(Request { effort, ..build_minimal_request() })
                .unwrap()
                .dropped_parameters()
                .len()
        };
        assert_eq!(
            [count_dropped(Some(Effort::Low)), count_dropped(Some(Effort::Max)), count_dropped(None)],
            [1, 0, 0]
        );
    }
}

#[tokio::test]
async fn aliases_match_exact_then_normalized_then_wildcard() {
    let fixture = AdapterFixture::from_config(Config::default(), |settings| {
        configure_aliases(&[("Big.One", "next"), ("next", "swe-2"), ("bigone", CLAUDE_MODEL), ("*", "glm-5-2")])(
            settings,
        );
        settings.default_model = Some("gpt-5-4".into());
        settings.reasoning_tiers.insert("swe-2".into(), [(Effort::Low, "swe-1-7".into())].into());
    })
    .await;
    for (model, uid) in
        [(Some("bigone"), CLAUDE_MODEL), (Some("big-one"), "swe-1-7"), (Some("other"), "glm-5-2"), (None, "gpt-5-4")]
    {
        assert_eq!(resolve_model(&fixture, model, None), uid);
    }
}

#[tokio::test]
async fn invalid_settings_are_not_applied() {
    let fixture = AdapterFixture::from_config(Config::default(), configure_aliases(&[("x", CLAUDE_MODEL)])).await;
    let invalid_edits: [&dyn Fn(&mut Settings); 3] = [
        &|settings| configure_aliases(&[("x", "y"), ("y", "x")])(settings),
        &|settings| settings.accounts.push(build_account("a", 1)),
        &|settings| settings.proxy = Some("ftp://".into()),
    ];
    for apply_edit in invalid_edits {
        let mut settings = Settings { aliases: [].into(), ..fixture.settings.clone() };
        apply_edit(&mut settings);
        assert!(fixture.adapter.apply_settings(settings).is_err());
        assert_eq!(resolve_model(&fixture, Some("x"), None), CLAUDE_MODEL);
    }
}

#[tokio::test]
async fn model_list_includes_families_and_aliases_and_applies_overrides() {
    let fixture =
        AdapterFixture::from_config(build_opus_family_config(), configure_aliases(&[("fast", "glm-5-2")])).await;
    fixture.adapter.set_model_overrides(vec![
        ModelOverride { model: CLAUDE_MODEL.into(), is_hidden: true, redirect: None },
        ModelOverride { model: "swe-2-high".into(), is_hidden: false, redirect: Some("kimi-k3".into()) },
    ]);
    let models = fixture.adapter.list_models().await.unwrap();
    let find_model = |id: &str| models.iter().find(|model| model.id == id);
    let opus = find_model("claude-opus-5").unwrap();
    assert_eq!((&opus.efforts[..], opus.default_effort), (&[Effort::Low, Effort::XHigh][..], Some(Effort::XHigh)));
    assert_eq!(
        (opus.context_tokens, opus.capabilities.supports_documents, &*opus.owner),
        (Some(200_000), true, "anthropic")
    );
    assert_eq!(find_model("fast").unwrap().alias_of.as_deref(), Some("glm-5-2"));
    assert!(find_model("MODEL_SWE_1_5").is_some() && find_model("adaptive").is_some());
    assert!([CLAUDE_MODEL, "claude-opus-4-1", "swe-check"].iter().all(|id| find_model(id).is_none()));
    assert_eq!(fixture.adapter.list_all_models().await.unwrap().len(), models.len() + 1);
    assert_eq!(
        [resolve_model(&fixture, Some("swe-2-high"), None), resolve_model(&fixture, Some("swe-2"), None)],
        ["kimi-k3", "kimi-k3"]
    );
}

#[tokio::test]
async fn router_assignment_is_reported_in_progress() {
    let fixture = AdapterFixture::new([]).await;
    let first_outcome = fixture.run_turn(build_request("adaptive", [build_user_message("1")])).await;
    assert_eq!(first_outcome.progress.model, "swe-2-high");
    fixture
        .run_turn(build_request(
            "adaptive",
            [build_user_message("1"), Message::Assistant(first_outcome.collect_blocks()), build_user_message("2")],
        ))
        .await
        .expect_finish();
    assert!(fixture.get_last_chat().chat_message_prompts[1].signature.starts_with("sealed."));

    fixture.run_turn(build_request("fusion", [build_user_message("1")])).await.expect_finish();
    assert_eq!((fixture.stub.list_requests(api::ASSIGN_MODEL).len(), fixture.stub.refusals().len()), (2, 0));
}

#[tokio::test]
async fn unlisted_model_fails_as_unknown_model() {
    let outcome = AdapterFixture::new([]).await.run_turn(build_request("swe-9", [build_user_message("Hi")])).await;
    assert_eq!((outcome.expect_failure_kind(), outcome.progress.attempt_count), (FailureKind::UnknownModel, 1));
}

#[tokio::test]
async fn stalled_catalog_fetch_does_not_block_chat() {
    let config =
        Config::default().turn(Turn::new().fault(Fault::Stall).when(TurnCondition::match_rpc("GetCliModelConfigs")));
    let fixture = AdapterFixture::start_without_catalog(config, |_| {}).await;
    for _ in 0..3 {
        assert_eq!(
            fixture.run_turn(build_request("swe-2", [build_user_message("Hi")])).await.collect_text(),
            stub::ANSWER
        );
    }
    assert_eq!(count_catalog_fetches(&fixture), 1);
}

#[tokio::test(start_paused = true)]
async fn idle_adapter_does_not_retry_rejected_catalog_fetch() {
    let config =
        Config::default().turn(Turn::new().error(KnownError::E7).when(TurnCondition::match_rpc("GetCliModelConfigs")));
    let fixture = AdapterFixture::start_without_catalog(config, |_| {}).await;
    tokio::spawn(fixture.adapter.run_maintenance());
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(count_catalog_fetches(&fixture), 1);
    assert!(fixture.adapter.list_models().await.is_ok());
}

#[tokio::test]
async fn family_is_resolved_again_after_catalog_loads() {
    let fixture = AdapterFixture::start_without_catalog(build_opus_family_config(), |_| {}).await;
    let outcome = TurnOutcome::from_turn(fixture.start_turn(Request {
        effort: Some(Effort::Low),
        ..build_request("claude-opus-5", [build_user_message("Hi")])
    }))
    .await;
    assert_eq!((outcome.failure, &*outcome.progress.model), (None, "claude-opus-5-low"));
}

#[tokio::test(start_paused = true)]
async fn catalog_fetch_is_single_flight_and_retains_last_valid_copy() {
    let mut fixture = AdapterFixture::start_without_catalog(Config::default(), |_| {}).await;
    let (first_models, second_models) = tokio::join!(fixture.adapter.list_models(), fixture.adapter.list_models());
    assert_eq!((&first_models, count_catalog_fetches(&fixture)), (&second_models, 1));

    fixture.stub.set_models(Vec::new());
    tokio::time::sleep(Duration::from_secs(301)).await;
    fixture.adapter.list_models().await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((&fixture.adapter.list_models().await, count_catalog_fetches(&fixture)), (&first_models, 2));

    fixture
        .stub
        .push_turn(Turn::new().error(KnownError::E2).when(TurnCondition::match_rpc("GetCliModelConfigs")).forever());
    fixture.restart_adapter();
    assert_eq!(fixture.adapter.list_models().await, first_models);
}
