//! The unary RPCs: the catalog, routers, web search, limits, user status and token exchanges.

use devin_proto::common::{ClientModelConfig, DefaultOverrideModelConfig, KnowledgeBaseItem};
use devin_proto::{api, auth as auth_pb, seat};
use mock::{BodyAction, ResponsePlan};
use prost::Message;
use rpc::{Code, Status};

use crate::call::{AuthenticatedCall, decode_request_metadata};
use crate::catalog::{self, DEFAULT_MODEL, SUBAGENT_ROUTER};
use crate::rejection::Rejection;
use crate::response::build_unary_response;
use crate::rules::{RuleSet, Violation, quote_for_log};
use crate::state::SimulatorState;
use crate::{KnownError, Model, auth};

const DEFAULT_SEARCH_RESULT_COUNT: u32 = 5;
const MAX_SEARCH_RESULT_COUNT: u32 = 20;

pub(crate) fn answer_unary(
    state: &mut SimulatorState,
    rules: RuleSet,
    call: &AuthenticatedCall,
) -> Result<ResponsePlan, Rejection> {
    let default_plan = ResponsePlan::new([BodyAction::Message(build_response_message(state, rules, call)?.into())]);
    Ok(match state.script.take_turn(call.path, call.token, &<_>::default()) {
        Some(turn) => build_unary_response(turn, default_plan),
        None => default_plan,
    })
}

fn build_response_message(
    state: &mut SimulatorState,
    rules: RuleSet,
    call: &AuthenticatedCall,
) -> Result<Vec<u8>, Rejection> {
    let request = &call.message[..];
    let build_default_model =
        || Some(DefaultOverrideModelConfig { model_uid: DEFAULT_MODEL.to_owned(), ..Default::default() });
    Ok(match call.path {
        api::GET_CLI_MODEL_CONFIGS => api::GetCliModelConfigsResponse {
            client_model_configs: list_visible_models(&state.models, request)?,
            default_override_model_config: build_default_model(),
            subagent_default_model_uid: SUBAGENT_ROUTER.to_owned(),
        }
        .encode_to_vec(),
        api::GET_CASCADE_MODEL_CONFIGS => api::GetCascadeModelConfigsResponse {
            client_model_configs: list_visible_models(&state.models, request)?,
            default_override_model_config: build_default_model(),
            ..Default::default()
        }
        .encode_to_vec(),
        api::ASSIGN_MODEL => assign_model(rules, &state.models, Message::decode(request)?)?.encode_to_vec(),
        api::GET_WEB_SEARCH_RESULTS => {
            state.accounts.get_account(call.token).charge_request(rules, false)?;
            build_search_results(Message::decode(request)?).encode_to_vec()
        }
        api::CHECK_CHAT_CAPACITY => {
            api::CheckChatCapacityResponse { has_capacity: true, ..Default::default() }.encode_to_vec()
        }
        // The real service returns these values even while it rate limits messages.
        api::CHECK_USER_MESSAGE_RATE_LIMIT => api::CheckUserMessageRateLimitResponse {
            has_capacity: true,
            messages_remaining: -1,
            max_messages: -1,
            ..Default::default()
        }
        .encode_to_vec(),
        api::GET_MODEL_STATUSES => api::GetModelStatusesResponse::default().encode_to_vec(),
        seat::GET_USER_STATUS => state
            .accounts
            .get_account(call.token)
            .build_user_status(rules)
            .ok_or(Rejection::Status(KnownError::E13.into()))?
            .encode_to_vec(),
        seat::GET_SELF_DEVIN_SESSION_TOKEN => {
            seat::GetSelfDevinSessionTokenResponse { session_token: auth::derive_session_token(call.token) }
                .encode_to_vec()
        }
        auth_pb::GET_USER_JWT => {
            auth_pb::GetUserJwtResponse { user_jwt: auth::derive_user_jwt(call.token), ..Default::default() }
                .encode_to_vec()
        }
        path => return Err(Rejection::Status(Status::new(Code::Unimplemented, format!("{path} is not implemented")))),
    })
}

fn list_visible_models(models: &[Model], request: &[u8]) -> Result<Vec<ClientModelConfig>, Rejection> {
    let displays = decode_request_metadata(request)?.supported_model_displays;
    Ok(models.iter().filter(|model| model.is_visible_to(&displays)).map(Model::to_client_config).collect())
}

fn assign_model(
    rules: RuleSet,
    models: &[Model],
    request: api::AssignModelRequest,
) -> Result<api::AssignModelResponse, Violation> {
    let uid = request.model_router_uid.as_str();
    let model_uid = match catalog::find_enabled_model(models, uid) {
        Some(Model { router: Some(router), .. }) => &router.target_uid,
        Some(_) => {
            rules.enforce_rule(Violation::from_invalid_argument(
                53,
                format!("{} is not a router", quote_for_log(uid)),
            ))?;
            uid
        }
        None => {
            let reason = format!("the router {} is unknown", quote_for_log(uid));
            rules.enforce_rule(Violation::new(53, KnownError::E1.with_code(Code::NotFound), reason))?;
            DEFAULT_MODEL
        }
    };
    let assignment = api::ModelAssignment {
        assignment_jwt: auth::derive_assignment_jwt(&request.cascade_id),
        model_uid: model_uid.to_owned(),
        ..Default::default()
    };
    Ok(api::AssignModelResponse { assignment: Some(assignment) })
}

fn build_search_results(request: api::GetWebSearchResultsRequest) -> api::GetWebSearchResultsResponse {
    let api::GetWebSearchResultsRequest { query, domain, limit, .. } = request;
    // The service accepts one domain, and returns no results for a list.
    if domain.contains([',', ' ']) {
        return api::GetWebSearchResultsResponse::default();
    }
    let host = if domain.is_empty() { "example.com" } else { &domain };
    let result_count = if limit == 0 { DEFAULT_SEARCH_RESULT_COUNT } else { limit.min(MAX_SEARCH_RESULT_COUNT) };
    let build_result = |number| KnowledgeBaseItem {
        document_id: format!("result-{number}"),
        url: format!("https://{host}/result-{number}"),
        title: format!("Result {number} for {query}"),
        summary: format!("Page {number} that upstreamstub made up about {query}."),
        ..Default::default()
    };
    api::GetWebSearchResultsResponse {
        results: (1..=result_count).map(build_result).collect(),
        summary: format!("upstreamstub made up {result_count} results for {query}."),
        ..Default::default()
    }
}
