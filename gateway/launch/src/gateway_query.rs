//! Builds the [`GatewayEndpoint`] of a running gateway, or of one that would be started.

use llm::{Capabilities, Effort, Model};
use serde_json::Value;

use crate::client::Launch;
use crate::endpoint::{GatewayEndpoint, derive_launcher_key, extract_catalog_rows};
use crate::error::Error;
use crate::instance::GatewayInstance;
use crate::plan::print_warning;
use crate::roles::{MODEL_FAMILY, Tier};

/// SWE-2's context window, used when the catalog is unavailable.
const FALLBACK_CONTEXT_TOKENS: u64 = 262_000;

/// How the gateway routes one client's requests.
pub struct ClientRoute {
    /// The URL prefix that the client is configured with.
    pub path_prefix: &'static str,
    /// The path and query at which a gateway reports the provider of the client's native models.
    pub provider_query: String,
    /// That provider's base URL without any configuration.
    pub default_provider_url: Option<String>,
    /// That provider's base URL under the configuration of a new gateway.
    pub configured_provider_url: Option<String>,
}

pub async fn query_gateway(
    launch: &Launch,
    route: &ClientRoute,
    instance: &GatewayInstance,
) -> Result<GatewayEndpoint, Error> {
    let key = derive_launcher_key(&store::load_or_create_panel_secret(&launch.state_dir)?);
    // The gateway's environment may differ from the launcher's, so the route is queried, not computed.
    let provider = instance.get_json(&route.provider_query, &key).await.unwrap_or_default();
    let catalog = instance.get_json("/v1/models?client_version=launcher", &key).await;
    let mut gateway = build_endpoint(route, provider["base_url"].as_str(), instance.to_url(), key);
    match catalog.ok().and_then(extract_catalog_rows) {
        Some(rows) => gateway.models = rows,
        None => print_warning(
            "cannot fetch Devin's catalog, so its models may fail. Are you logged in? Run `devin-2api doctor`",
        ),
    }
    Ok(gateway)
}

/// Describes a gateway that relays the client's native models to `provider_url`, with the fallback catalog.
pub fn build_endpoint(route: &ClientRoute, provider_url: Option<&str>, url: String, key: String) -> GatewayEndpoint {
    let has_custom_provider = provider_url.is_some() && provider_url != route.default_provider_url.as_deref();
    GatewayEndpoint { url, path_prefix: route.path_prefix, key, models: build_fallback_catalog(), has_custom_provider }
}

fn build_fallback_catalog() -> Vec<Value> {
    let capabilities = Capabilities {
        supports_images: true,
        supports_tool_calls: true,
        supports_parallel_tool_calls: true,
        ..Default::default()
    };
    let build_model =
        |id| Model { id, context_tokens: Some(FALLBACK_CONTEXT_TOKENS), capabilities, ..Model::default() };
    let efforts = Tier::ALL.iter().filter_map(|tier| Effort::from_name(tier.as_effort())).collect();
    let mut models = vec![Model { efforts, default_effort: Some(Effort::High), ..build_model(MODEL_FAMILY.into()) }];
    models.extend(Tier::ALL.map(|tier| build_model(tier.to_model_id())));
    let query = api::ModelQuery { client_version: Some(String::new()), ..Default::default() };
    serde_json::from_slice(&api::encode_model_list(&models, &query))
        .ok()
        .and_then(extract_catalog_rows)
        .unwrap_or_default()
}
