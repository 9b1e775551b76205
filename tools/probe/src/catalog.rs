//! The account's model catalog, which `probe models` prints and `conform` selects models from.

use anyhow::{Result, ensure};
use devin_proto::api;
use devin_proto::common::model_or_alias::Choice;
use devin_proto::common::{ClientModelConfig, DisplayOption, ModelCostTier, ModelProvider};
use serde::Serialize;

use crate::output::{self, format_enum_value};
use crate::upstream::UpstreamClient;

pub const EMPTY_CATALOG_MESSAGE: &str =
    "the catalog is empty, which indicates that the upstream rejects --client-name or --client-version";

#[derive(Default, Serialize)]
pub struct CatalogModel {
    pub uid: String,
    pub label: String,
    pub provider: String,
    pub cost: String,
    pub context_tokens: u32,
    pub output_tokens: u32,
    #[serde(rename = "tools")]
    pub supports_tools: bool,
    #[serde(rename = "thinking")]
    pub supports_thinking: bool,
    #[serde(rename = "images")]
    pub supports_images: bool,
    #[serde(rename = "documents")]
    pub supports_documents: bool,
    #[serde(rename = "document_urls")]
    pub supports_document_urls: bool,
    #[serde(rename = "video")]
    pub supports_video: bool,
    #[serde(rename = "router")]
    pub is_router: bool,
    /// A router that rejects chat calls until `AssignModel` has selected a model.
    pub needs_assignment: bool,
    /// Reserved for Devin's internal features.
    #[serde(rename = "hidden")]
    pub is_hidden: bool,
    /// The entry `Thinking` of its family is off.
    #[serde(skip)]
    pub is_thinking_off: bool,
    /// The reason, if the model is disabled for this account.
    #[serde(rename = "disabled")]
    pub disabled_reason: Option<String>,
}

impl From<ClientModelConfig> for CatalogModel {
    fn from(config: ClientModelConfig) -> Self {
        let model_info = config.model_info.unwrap_or_default();
        let features = model_info.model_features.unwrap_or_default();
        let uid = match config.model_or_alias.and_then(|model| model.choice) {
            Some(Choice::ModelUid(uid)) if config.model_uid.is_empty() => uid,
            _ => config.model_uid,
        };
        let normalize_enum_name = |name: String| name.to_lowercase().replace("unspecified", "");
        let family_entries = config.model_family_metadata.unwrap_or_default().entries;
        let thinking_entry = family_entries.into_iter().find(|entry| entry.key.eq_ignore_ascii_case("Thinking"));
        Self {
            uid,
            is_thinking_off: thinking_entry.and_then(|entry| entry.value).is_some_and(|value| value.order != 1),
            label: config.label,
            provider: normalize_enum_name(format_enum_value(
                config.provider,
                "MODEL_PROVIDER_",
                ModelProvider::as_str_name,
            )),
            cost: normalize_enum_name(format_enum_value(
                config.model_cost_tier,
                "MODEL_COST_TIER_",
                ModelCostTier::as_str_name,
            )),
            context_tokens: model_info.max_tokens.try_into().unwrap_or(0),
            output_tokens: model_info.max_output_tokens.try_into().unwrap_or(0),
            supports_tools: features.supports_tool_calls,
            supports_thinking: features.supports_thinking,
            supports_images: features.supports_images || config.supports_images,
            supports_documents: features.supports_documents,
            supports_document_urls: features.supports_document_urls,
            supports_video: features.supports_video,
            is_router: model_info.is_model_router,
            needs_assignment: model_info.is_model_router && model_info.harness_uids.is_empty(),
            is_hidden: [DisplayOption::QuickReview, DisplayOption::HiddenTool]
                .map(i32::from)
                .contains(&model_info.display_option),
            disabled_reason: config.disabled.then(|| config.disabled_reason.unwrap_or_default().short_reason),
        }
    }
}

impl CatalogModel {
    pub fn can_chat(&self) -> bool {
        self.disabled_reason.is_none() && !self.needs_assignment
    }

    fn format_traits(&self) -> String {
        let traits = [
            (self.supports_tools, "tools"),
            (self.supports_thinking, "thinking"),
            (self.supports_images, "images"),
            (self.supports_documents, "documents"),
            (self.supports_video, "video"),
            (self.is_router, "router"),
            (self.is_hidden, "hidden"),
            (self.disabled_reason.is_some(), "disabled"),
        ];
        traits.into_iter().filter_map(|(has_trait, name)| has_trait.then_some(name)).collect::<Vec<_>>().join(" ")
    }
}

pub async fn fetch_models(upstream: &UpstreamClient) -> Result<Vec<CatalogModel>> {
    let mut metadata = upstream.build_metadata().await?;
    // The response contains only models whose display option is listed in the request.
    let display_options = (1..).take_while(|&number| DisplayOption::is_valid(number));
    metadata.get_or_insert_default().supported_model_displays = display_options.collect();
    let request = api::GetCliModelConfigsRequest { metadata };
    let response: api::GetCliModelConfigsResponse = upstream.call_unary(api::GET_CLI_MODEL_CONFIGS, &request).await?;
    Ok(response
        .client_model_configs
        .into_iter()
        .map(CatalogModel::from)
        .filter(|model| !model.uid.is_empty())
        .collect())
}

pub async fn run_command(upstream: &UpstreamClient) -> Result<()> {
    let models = fetch_models(upstream).await?;
    ensure!(!models.is_empty(), EMPTY_CATALOG_MESSAGE);
    if upstream.options.is_json {
        return Ok(output::print_json(&models)?);
    }
    let format_token_count = |count: u32| if count == 0 { String::new() } else { count.to_string() };
    let rows = models.iter().map(|model| {
        let CatalogModel { uid, provider, cost, .. } = model;
        [
            uid.clone(),
            provider.clone(),
            cost.clone(),
            format_token_count(model.context_tokens),
            format_token_count(model.output_tokens),
            model.format_traits(),
        ]
    });
    let header_row = ["MODEL", "PROVIDER", "COST", "CONTEXT", "OUTPUT", "TRAITS"].map(String::from);
    Ok(output::print_table([header_row].into_iter().chain(rows))?)
}
