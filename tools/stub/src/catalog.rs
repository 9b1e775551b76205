//! The stub's models and their catalog entries.

use devin_proto::common::{
    ClientModelConfig, DisplayOption, ModelCostTier, ModelDimension, ModelDimensionKind, ModelDisabledReason,
    ModelFamilyMetadata, ModelFamilyMetadataEntry, ModelFamilyMetadataValue, ModelFeatures, ModelInfo, ModelOrAlias,
    ModelProvider, model_or_alias,
};

use crate::ModelFamily;

/// The catalog's default model.
pub const DEFAULT_MODEL: &str = "swe-2-max";

/// The router that the catalog names for subagents.
pub(crate) const SUBAGENT_ROUTER: &str = "subagent-default";

const THINKING_KEY: &str = "Thinking";

/// One catalog entry.
#[derive(Clone, Debug)]
pub struct Model {
    pub uid: String,
    pub label: String,
    pub family: ModelFamily,
    pub provider: ModelProvider,
    pub context_tokens: i32,
    pub max_output_tokens: i32,
    pub supports_images: bool,
    pub supports_documents: bool,
    pub supports_video: bool,
    /// Uses no quota and reports no cache writes.
    pub is_free: bool,
    /// Listed in the catalog, but rejected by R5.
    pub is_disabled: bool,
    pub effort: Option<Effort>,
    /// The on/off entries of its effort family, such as `Thinking`, `Fast Mode` and `1M Context`.
    pub family_switches: Vec<(String, bool)>,
    pub router: Option<Router>,
    /// Unless `Unspecified`, the entry is omitted when `supported_model_displays` lists only other options.
    pub display_option: DisplayOption,
}

/// A model's level and sort order in an effort family.
#[derive(Clone, Debug)]
pub struct Effort {
    pub family_label: String,
    pub level: String,
    pub order: i32,
}

/// The settings of a model that routes to another.
#[derive(Clone, Debug)]
pub struct Router {
    /// The uid of the model that the router selects.
    pub target_uid: String,
    /// A composite router accepts chats directly, without `AssignModel`.
    pub is_composite: bool,
}

impl Model {
    /// Creates a paid model that supports images.
    pub fn new(uid: &str, label: &str, family: ModelFamily) -> Self {
        let (provider, context_tokens) = match family {
            ModelFamily::Swe => (ModelProvider::Windsurf, 262_000),
            ModelFamily::Claude => (ModelProvider::Anthropic, 200_000),
            ModelFamily::Gpt => (ModelProvider::Openai, 272_000),
            ModelFamily::Gemini => (ModelProvider::Google, 1_048_576),
            ModelFamily::Glm => (ModelProvider::Zai, 200_000),
        };
        Self {
            uid: uid.to_owned(),
            label: label.to_owned(),
            family,
            provider,
            context_tokens,
            max_output_tokens: 128_000,
            supports_images: true,
            supports_documents: matches!(family, ModelFamily::Claude | ModelFamily::Gpt),
            supports_video: false,
            is_free: false,
            is_disabled: false,
            effort: None,
            family_switches: Vec::new(),
            router: None,
            display_option: DisplayOption::Unspecified,
        }
    }

    /// Builds the default catalog.
    pub fn build_catalog() -> Vec<Self> {
        let build_tier = |uid, family_label: &str, level: &str, order| Self {
            effort: Some(Effort { family_label: family_label.to_owned(), level: level.to_owned(), order }),
            ..Self::new(uid, &format!("{family_label} {level}"), ModelFamily::Swe)
        };
        let build_opus_variant = |uid, label, states: [bool; 3]| Self {
            effort: Some(Effort { family_label: "Claude Opus 4.6".to_owned(), level: "High".to_owned(), order: 0 }),
            family_switches: [THINKING_KEY, "Fast Mode", "1M Context"]
                .map(String::from)
                .into_iter()
                .zip(states)
                .collect(),
            context_tokens: if states[2] { 1_000_000 } else { 200_000 },
            ..Self::new(uid, label, ModelFamily::Claude)
        };
        let build_router = |uid, label, target_uid: &str, is_composite| Self {
            router: Some(Router { target_uid: target_uid.to_owned(), is_composite }),
            display_option: DisplayOption::ModelRouter,
            ..Self::new(uid, label, ModelFamily::Swe)
        };
        vec![
            build_tier("swe-2-medium", "SWE-2", "Medium", 0),
            build_tier("swe-2-high", "SWE-2", "High", 1),
            build_tier(DEFAULT_MODEL, "SWE-2", "Max", 2),
            build_tier("swe-2-1-medium", "SWE-2.1", "Medium", 0),
            build_tier("swe-2-1-high", "SWE-2.1", "High", 1),
            build_tier("swe-2-flash-medium", "SWE-2 Flash", "Medium", 0),
            build_tier("swe-2-flash-high", "SWE-2 Flash", "High", 1),
            Self::new("swe-1-7", "SWE-1.7", ModelFamily::Swe),
            Self { is_free: true, ..Self::new("swe-1-6", "SWE-1.6", ModelFamily::Swe) },
            Self {
                max_output_tokens: 64_000,
                ..Self::new("claude-sonnet-4-6", "Claude Sonnet 4.6", ModelFamily::Claude)
            },
            build_opus_variant("claude-opus-4-6", "Claude Opus 4.6", [false, false, false]),
            build_opus_variant("claude-opus-4-6-thinking", "Claude Opus 4.6 Thinking", [true, false, false]),
            build_opus_variant("claude-opus-4-6-thinking-fast", "Claude Opus 4.6 Thinking Fast", [true, true, false]),
            build_opus_variant("claude-opus-4-6-thinking-1m", "Claude Opus 4.6 Thinking 1M", [true, false, true]),
            Self::new("gpt-5-4", "GPT-5.4", ModelFamily::Gpt),
            Self { max_output_tokens: 65_535, ..Self::new("gemini-3-1-pro", "Gemini 3.1 Pro", ModelFamily::Gemini) },
            Self { supports_images: false, ..Self::new("glm-5-2", "GLM-5.2", ModelFamily::Glm) },
            Self { supports_video: true, ..Self::new("glm-5-3-flash", "GLM-5.3 Flash", ModelFamily::Glm) },
            Self {
                supports_video: true,
                provider: ModelProvider::Moonshot,
                ..Self::new("kimi-k3", "Kimi K3", ModelFamily::Glm)
            },
            Self {
                supports_images: false,
                provider: ModelProvider::Deepseek,
                ..Self::new("deepseek-v4", "DeepSeek V4", ModelFamily::Glm)
            },
            Self::new("MODEL_SWE_1_5", "SWE-1.5", ModelFamily::Swe),
            build_router("adaptive", "Adaptive", "swe-2-high", false),
            build_router(SUBAGENT_ROUTER, "Subagent default", "swe-2-medium", false),
            build_router("fusion", "Fusion", DEFAULT_MODEL, true),
            build_router("fusion-gpt-5-4-sidekick-swe-2-medium", "Fusion GPT-5.4 + SWE-2 Medium", "gpt-5-4", true),
            build_router("fusion-gpt-5-4-sidekick-swe-2-high", "Fusion GPT-5.4 + SWE-2 High", "gpt-5-4", true),
            Self {
                display_option: DisplayOption::QuickReview,
                ..Self::new("swe-check", "SWE-check", ModelFamily::Swe)
            },
            Self { is_disabled: true, ..Self::new("claude-opus-4-1", "Claude Opus 4.1", ModelFamily::Claude) },
        ]
    }

    pub(crate) fn is_thinking_off(&self) -> bool {
        self.family_switches.iter().any(|(key, is_on)| key == THINKING_KEY && !is_on)
    }

    pub(crate) fn is_visible_to(&self, supported_displays: &[i32]) -> bool {
        self.display_option == DisplayOption::Unspecified
            || supported_displays.is_empty()
            || supported_displays.contains(&self.display_option.into())
    }

    pub(crate) fn to_client_config(&self) -> ClientModelConfig {
        let is_legacy = self.uid.starts_with("MODEL_");
        let is_default = self.uid == DEFAULT_MODEL;
        ClientModelConfig {
            label: self.label.clone(),
            model_uid: if is_legacy { String::new() } else { self.uid.clone() },
            model_or_alias: is_legacy
                .then(|| ModelOrAlias { choice: Some(model_or_alias::Choice::ModelUid(self.uid.clone())) }),
            credit_multiplier: if self.is_free { 0.0 } else { 1.0 },
            disabled: self.is_disabled,
            disabled_reason: self
                .is_disabled
                .then(|| ModelDisabledReason { short_reason: "Not in your plan".to_owned(), ..Default::default() }),
            supports_images: self.supports_images,
            is_premium: !self.is_free,
            is_recommended: is_default,
            provider: self.provider.into(),
            model_info: Some(self.to_model_info()),
            model_cost_tier: if self.is_free { ModelCostTier::Free } else { ModelCostTier::Medium }.into(),
            model_family_metadata: self
                .effort
                .as_ref()
                .map(|effort| effort.to_family_metadata(&self.family_switches, is_default)),
            is_default_model_in_family: is_default,
            model_dimensions: if self.is_free || self.router.is_some() { Vec::new() } else { build_prices() },
            ..Default::default()
        }
    }

    fn to_model_info(&self) -> ModelInfo {
        let features = ModelFeatures {
            supports_images: self.supports_images,
            supports_tool_calls: true,
            supports_parallel_tool_calls: true,
            supports_thinking: !self.is_thinking_off(),
            preserve_thinking: !self.family.get_signature_type().is_empty(),
            supports_documents: self.supports_documents,
            supports_document_urls: self.supports_documents,
            supports_video: self.supports_video,
            supports_video_urls: self.supports_video,
            ..Default::default()
        };
        let is_composite = self.router.as_ref().is_some_and(|router| router.is_composite);
        ModelInfo {
            model_uid: self.uid.clone(),
            max_tokens: self.context_tokens,
            max_output_tokens: self.max_output_tokens,
            model_features: self.router.is_none().then_some(features),
            is_model_router: self.router.is_some(),
            harness_uids: if is_composite { vec![self.uid.clone()] } else { Vec::new() },
            display_option: self.display_option.into(),
            ..Default::default()
        }
    }
}

impl Effort {
    fn to_family_metadata(&self, switches: &[(String, bool)], is_default: bool) -> ModelFamilyMetadata {
        let build_entry = |key: &str, order, name: &str| ModelFamilyMetadataEntry {
            key: key.to_owned(),
            value: Some(ModelFamilyMetadataValue { order, name: name.to_owned() }),
        };
        let switch_entries =
            switches.iter().map(|(key, is_on)| build_entry(key, (*is_on).into(), if *is_on { "On" } else { "Off" }));
        ModelFamilyMetadata {
            model_family_label: self.family_label.clone(),
            entries: [build_entry("Reasoning Effort", self.order, &self.level)]
                .into_iter()
                .chain(switch_entries)
                .collect(),
            is_default_model_in_family: is_default,
        }
    }
}

fn build_prices() -> Vec<ModelDimension> {
    let build_price = |(label, value): (&str, f32)| ModelDimension {
        label: label.to_owned(),
        value,
        denominator: "1M tokens".to_owned(),
        kind: ModelDimensionKind::Cost.into(),
        ..Default::default()
    };
    [("Input", 1.0), ("Cached input", 0.1), ("Output", 5.0)].map(build_price).into()
}

/// Finds the model with `uid`, unless it is disabled.
pub(crate) fn find_enabled_model<'a>(models: &'a [Model], uid: &str) -> Option<&'a Model> {
    models.iter().find(|model| model.uid == uid && !model.is_disabled)
}
