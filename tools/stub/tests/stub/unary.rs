//! The catalog, routers, web search and scripted unary calls.

use devin_proto::api;
use devin_proto::common::DisplayOption;
use rpc::{Code, Error};
use stub::{Config, Fault, KnownError, Stub, Turn, TurnCondition};

use crate::support::*;

#[tokio::test]
async fn enabled_models_accept_chat_except_non_composite_routers() {
    let stub = Stub::start().await.unwrap();
    let catalog: api::GetCliModelConfigsResponse =
        send_unary(build_metadata_call(&stub, api::GET_CLI_MODEL_CONFIGS, TOKEN)).await.unwrap();
    let mut tiers = Vec::new();
    for model_config in catalog.client_model_configs {
        let info = model_config.model_info.unwrap();
        let is_rejected = model_config.disabled || (info.is_model_router && info.harness_uids.is_empty());
        assert_eq!(
            send_chat(&stub, &build_request(&info.model_uid, [build_user_message("hi")])).await.error.is_some(),
            is_rejected
        );
        assert_eq!(info.model_features.is_none(), info.is_model_router);
        let swe_2_family = model_config.model_family_metadata.filter(|family| family.model_family_label == "SWE-2");
        tiers.extend(swe_2_family.map(|family| family.entries[0].value.clone().unwrap().name));
    }
    assert_eq!(tiers, ["Medium", "High", "Max"]);
}

#[tokio::test]
async fn supported_displays_filter_catalog() {
    let stub = Stub::start().await.unwrap();
    let displays = vec![DisplayOption::ModelRouter.into()];
    let metadata = build_metadata(TOKEN)
        .map(|metadata| apply_edit(metadata, |metadata| metadata.supported_model_displays = displays));
    let call = build_authenticated_call(
        &stub,
        api::GET_CASCADE_MODEL_CONFIGS,
        TOKEN,
        &api::GetCliModelConfigsRequest { metadata },
    );
    let model_configs = send_unary::<api::GetCascadeModelConfigsResponse>(call).await.unwrap().client_model_configs;
    let has_model = |uid| model_configs.iter().any(|model_config| model_config.model_uid == uid);
    assert_eq!((has_model("swe-2-max"), has_model("adaptive"), has_model("swe-check")), (true, true, false));
}

#[tokio::test]
async fn assignment_jwt_is_valid_for_one_cascade_id() {
    let assign_model = async |stub: &Stub, router: &str| {
        let (model_router_uid, cascade_id) = (router.to_owned(), "c".to_owned());
        let request =
            api::AssignModelRequest { metadata: build_metadata(TOKEN), model_router_uid, cascade_id, ..<_>::default() };
        match send_unary::<api::AssignModelResponse>(build_authenticated_call(stub, api::ASSIGN_MODEL, TOKEN, &request))
            .await
        {
            Ok(response) => Ok(response.assignment.unwrap()),
            Err(Error::Server(status)) => Err(status.code),
            Err(error) => panic!("{error}"),
        }
    };
    let stub = Stub::start().await.unwrap();
    let assignment = assign_model(&stub, "adaptive").await.unwrap();
    let jwt = Some(assignment.assignment_jwt);
    let routed_request = apply_edit(build_request(&assignment.model_uid, [build_user_message("hi")]), |request| {
        request.model_assignment_jwt = jwt
    });
    assert_eq!(send_chat(&stub, &routed_request).await.find_final_usage().model_uid, "swe-2-high");
    assert_eq!(
        send_chat(&stub, &apply_edit(routed_request, |request| request.cascade_id = "d".into()))
            .await
            .expect_status()
            .code,
        Code::InvalidArgument
    );

    assert_eq!(assign_model(&stub, "swe-2-max").await, Err(Code::InvalidArgument));
    assert_eq!(assign_model(&stub, "nothing").await, Err(Code::NotFound));
    let permissive_stub = Config::default().without_rule(53).start().await.unwrap();
    assert_eq!(assign_model(&permissive_stub, "swe-1-7").await.unwrap().model_uid, "swe-1-7");
}

#[tokio::test]
async fn search_applies_limit_and_single_domain() {
    let stub = Stub::start().await.unwrap();
    let search_urls = async |domain: &str| {
        let (metadata, domain) = (build_metadata(TOKEN), domain.to_owned());
        let request = api::GetWebSearchResultsRequest { metadata, domain, limit: 2, ..Default::default() };
        let response: api::GetWebSearchResultsResponse =
            send_unary(build_authenticated_call(&stub, api::GET_WEB_SEARCH_RESULTS, TOKEN, &request)).await.unwrap();
        response.results.into_iter().map(|result| result.url).collect::<Vec<_>>()
    };
    assert_eq!(search_urls("a.example").await, ["https://a.example/result-1", "https://a.example/result-2"]);
    assert!(search_urls("a.example,b.example").await.is_empty());
}

#[tokio::test]
async fn rpc_turn_matches_unary_call_and_skips_chats() {
    let build_catalog_turn = || Turn::new().when(TurnCondition::match_rpc("GetCliModelConfigs"));
    let empty_catalog = api::GetCliModelConfigsResponse::default();
    let turns = [
        build_catalog_turn().error(KnownError::E2),
        build_catalog_turn().fault(Fault::Html),
        build_catalog_turn().reply(empty_catalog.clone()),
    ];
    let stub = Config::default().turns(turns).start().await.unwrap();
    assert_eq!(send_chat(&stub, &build_text_request("hi")).await.error, None);
    let fetch_catalog =
        || send_unary::<api::GetCliModelConfigsResponse>(build_metadata_call(&stub, api::GET_CLI_MODEL_CONFIGS, TOKEN));
    assert!(matches!(fetch_catalog().await, Err(Error::Server(status)) if status.code == Code::Unavailable));
    assert_eq!(fetch_catalog().await, Err(Error::UnexpectedHttpResponse { status: 502 }));
    assert_eq!(fetch_catalog().await, Ok(empty_catalog));
    assert!(!fetch_catalog().await.unwrap().client_model_configs.is_empty());
}
