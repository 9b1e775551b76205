//! The properties of one upstream model.

use devin_proto::common::{ClientModelConfig, DisplayOption, ModelCostTier, ModelProvider, model_or_alias};
use llm::{Capabilities, Model};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PriceClass {
    Free,
    Paid,
    #[default]
    Unknown,
}

#[derive(Clone, Debug)]
pub struct ModelSpec {
    /// Its `id` is the upstream's uid.
    pub model: Model,
    /// The catalog lists the uid. An unlisted uid may still work.
    pub is_listed: bool,
    /// Accepts no chat itself; `AssignModel` returns the model to use.
    pub is_router: bool,
    pub price: PriceClass,
    pub supports_document_urls: bool,
    pub supports_video_urls: bool,
}

pub const SUBAGENT_ROUTER: &str = "subagent-default";

const ALL_CAPABILITIES: Capabilities = Capabilities {
    supports_images: true,
    supports_documents: true,
    supports_video: true,
    supports_tool_calls: true,
    supports_parallel_tool_calls: true,
    supports_thinking: true,
    preserves_thinking: true,
};

impl ModelSpec {
    /// Assumes every capability, so that the upstream decides what to reject.
    pub fn from_unlisted_uid(uid: &str) -> Self {
        Self {
            model: Model {
                id: uid.into(),
                display_name: uid.into(),
                capabilities: ALL_CAPABILITIES,
                ..Model::default()
            },
            is_listed: false,
            is_router: matches!(uid, "adaptive" | SUBAGENT_ROUTER),
            price: PriceClass::Unknown,
            supports_document_urls: true,
            supports_video_urls: true,
        }
    }

    /// Returns `None` for a disabled or internal `row`, or one without a uid.
    pub fn from_row(row: &ClientModelConfig) -> Option<Self> {
        let uid = match row.model_or_alias.as_ref().and_then(|model| model.choice.as_ref()) {
            Some(model_or_alias::Choice::ModelUid(uid)) if row.model_uid.is_empty() => uid,
            _ => &row.model_uid,
        };
        let model_info = row.model_info.clone().unwrap_or_default();
        let is_internal = matches!(model_info.display_option(), DisplayOption::QuickReview | DisplayOption::HiddenTool);
        if uid.is_empty() || row.disabled || is_internal {
            return None;
        }
        let mut spec = Self { is_listed: true, price: classify_price(row), ..Self::from_unlisted_uid(uid) };
        if !row.label.is_empty() {
            spec.model.display_name.clone_from(&row.label);
        }
        spec.model.owner = format_owner(row.provider());
        let to_positive_count = |count: i32| u64::try_from(count).ok().filter(|&count| count > 0);
        spec.model.context_tokens = to_positive_count(model_info.max_tokens).or(to_positive_count(row.max_tokens));
        spec.model.max_output_tokens = to_positive_count(model_info.max_output_tokens);
        // A router with harnesses is a composite model that accepts chats directly.
        spec.is_router = model_info.is_model_router && model_info.harness_uids.is_empty();

        let Some(features) = model_info.model_features else {
            // A router's input capabilities depend on the model that it assigns.
            spec.model.capabilities.supports_images = model_info.is_model_router || row.supports_images;
            spec.model.capabilities.supports_documents = model_info.is_model_router;
            spec.model.capabilities.supports_video = model_info.is_model_router;
            return Some(spec);
        };
        spec.model.capabilities = Capabilities {
            // swe-1-6 claims vision but ignores images.
            supports_images: (features.supports_images || row.supports_images) && !uid.starts_with("swe-1-6"),
            supports_documents: features.supports_documents,
            supports_video: features.supports_video,
            supports_tool_calls: features.supports_tool_calls,
            supports_parallel_tool_calls: features.supports_parallel_tool_calls,
            supports_thinking: features.supports_thinking,
            preserves_thinking: features.preserve_thinking,
        };
        spec.supports_document_urls = features.supports_document_urls;
        spec.supports_video_urls = features.supports_video_urls;
        Some(spec)
    }

    pub fn uid(&self) -> &str {
        &self.model.id
    }

    /// Returns the provider whose signatures the model accepts: `swe`, `claude`, `gpt`. Derived from the uid, so it
    /// needs no catalog. A legacy uid (`MODEL_PRIVATE_11`) has no prefix and is treated as a separate provider.
    pub fn derive_provider(&self) -> &str {
        self.uid().split_once('-').map_or(self.uid(), |(prefix, _)| prefix)
    }

    pub fn is_gemini(&self) -> bool {
        self.model.owner == "google" || self.derive_provider() == "gemini"
    }

    /// True if the model accepts a `tool_choice` that forces a call (R34).
    pub fn supports_forced_calls(&self) -> bool {
        !self.uid().starts_with("swe-1-7")
    }
}

fn classify_price(row: &ClientModelConfig) -> PriceClass {
    match row.model_cost_tier() {
        ModelCostTier::Unspecified => PriceClass::Unknown,
        ModelCostTier::Free => PriceClass::Free,
        _ => PriceClass::Paid,
    }
}

fn format_owner(provider: ModelProvider) -> String {
    let provider = if provider == ModelProvider::Unspecified { ModelProvider::Windsurf } else { provider };
    provider.as_str_name().trim_start_matches("MODEL_PROVIDER_").to_ascii_lowercase()
}
