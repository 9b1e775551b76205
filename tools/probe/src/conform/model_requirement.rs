//! Selects a model from the account's catalog that meets the requirement of a case.

use crate::catalog::CatalogModel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelRequirement {
    /// The model of `--model`, else a SWE-2, on which most rules were measured.
    Default,
    Swe2,
    Swe17,
    Claude,
    ThinkingOff,
    FusionPairing,
    Gpt,
    Gemini,
    Vision,
    NoVision,
    DocumentUrls,
    NoDocuments,
    NoVideo,
    Router,
    Disabled,
}

impl ModelRequirement {
    pub fn get_description(self) -> &'static str {
        match self {
            Self::Default => "model that calls tools",
            Self::Swe2 => "SWE-2 model",
            Self::Swe17 => "swe-1-7 model",
            Self::Claude => "thinking Claude model",
            Self::ThinkingOff => "model whose Thinking entry is off",
            Self::FusionPairing => "Fusion pairing",
            Self::Gpt => "thinking GPT model",
            Self::Gemini => "Gemini model",
            Self::Vision => "model that reads images",
            Self::NoVision => "model without vision",
            Self::DocumentUrls => "model that reads documents by URL",
            Self::NoDocuments => "model without documents",
            Self::NoVideo => "model without video",
            Self::Router => "router",
            Self::Disabled => "disabled model",
        }
    }

    fn is_met_by(self, model: &CatalogModel) -> bool {
        let is_in_family = |family: &str| model.uid.to_ascii_lowercase().replace('_', "-").contains(family);
        match self {
            Self::Disabled => model.disabled_reason.is_some(),
            _ if model.disabled_reason.is_some() => false,
            Self::Router => model.needs_assignment,
            Self::FusionPairing => is_in_family("-sidekick-") && model.can_chat(),
            _ if model.is_router || model.is_hidden => false,
            Self::Default => model.supports_tools,
            Self::Swe2 => is_in_family("swe-2"),
            Self::Swe17 => is_in_family("swe-1-7"),
            Self::Claude => is_in_family("claude") && model.supports_thinking && !model.is_thinking_off,
            Self::ThinkingOff => model.is_thinking_off,
            Self::Gpt => is_in_family("gpt") && model.supports_thinking,
            Self::Gemini => is_in_family("gemini"),
            Self::Vision => model.supports_images,
            Self::NoVision => !model.supports_images,
            Self::DocumentUrls => model.supports_documents && model.supports_document_urls,
            Self::NoDocuments => !model.supports_documents,
            Self::NoVideo => !model.supports_video,
        }
    }

    /// Among the models that meet the requirement, prefers `requested_uid`, then a SWE-2 model, then the cheapest.
    pub fn select_model<'a>(
        self,
        catalog: &'a [CatalogModel],
        requested_uid: Option<&str>,
    ) -> Option<&'a CatalogModel> {
        let is_requested = |model: &CatalogModel| Some(model.uid.as_str()) == requested_uid;
        let candidates =
            catalog.iter().filter(|model| self.is_met_by(model) || (self == Self::Default && is_requested(model)));
        candidates.min_by_key(|model| {
            let cost_rank = ["free", "low", "medium"].iter().position(|&tier| tier == model.cost);
            (!is_requested(model), !Self::Swe2.is_met_by(model), cost_rank.unwrap_or(usize::MAX))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_model(uid: &str, cost: &str) -> CatalogModel {
        CatalogModel {
            uid: uid.into(),
            cost: cost.into(),
            supports_tools: true,
            supports_thinking: true,
            ..CatalogModel::default()
        }
    }

    #[test]
    fn selection_prefers_requested_then_swe_2_then_cheapest() {
        let catalog = [
            CatalogModel { disabled_reason: Some("upgrade".into()), ..build_model("claude-free", "free") },
            build_model("claude-opus", "high"),
            build_model("MODEL_CLAUDE_HAIKU", "low"),
            build_model("swe-2-max", "medium"),
        ];
        let select_uid = |requirement: ModelRequirement, requested_uid| {
            requirement.select_model(&catalog, requested_uid).map(|model| model.uid.as_str())
        };
        assert_eq!(select_uid(ModelRequirement::Default, None), Some("swe-2-max"));
        assert_eq!(select_uid(ModelRequirement::Default, Some("claude-opus")), Some("claude-opus"));
        assert_eq!(select_uid(ModelRequirement::Claude, Some("swe-2-max")), Some("MODEL_CLAUDE_HAIKU"));
        assert_eq!(select_uid(ModelRequirement::Disabled, None), Some("claude-free"));
        assert_eq!(select_uid(ModelRequirement::Gemini, None), None);
    }
}
