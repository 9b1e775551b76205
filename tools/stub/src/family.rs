//! How each provider's stream differs: signatures, stop reasons and ids.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use devin_proto::common::{ApiProvider, ModelUsageStats, StopReason};
use xxhash_rust::xxh3::xxh3_128;

/// Models that answer in the same frame order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelFamily {
    Swe,
    Claude,
    Gpt,
    Gemini,
    /// Also DeepSeek and Kimi.
    Glm,
}

impl ModelFamily {
    /// Returns the number of empty frames before the first delta, including the opening frame.
    pub(crate) fn get_opening_frame_count(self) -> u32 {
        if self == Self::Swe { 41 } else { 2 }
    }

    pub(crate) fn get_normal_stop_reason(self) -> StopReason {
        match self {
            Self::Claude => StopReason::MinLogProb,
            Self::Gpt => StopReason::Unspecified,
            Self::Swe | Self::Gemini | Self::Glm => StopReason::StopPattern,
        }
    }

    /// Empty for a family that does not sign its thinking.
    pub(crate) fn get_signature_type(self) -> &'static str {
        match self {
            Self::Swe => "sealed",
            Self::Claude => "anthropic",
            Self::Gpt => "openai",
            Self::Gemini => "gemini",
            Self::Glm => "",
        }
    }

    /// Whether the signature directly follows the thinking, rather than all the content.
    pub(crate) fn signs_after_thinking(self) -> bool {
        self == Self::Claude
    }

    /// Whether a turn with a tool call is signed even if it has no thinking.
    pub(crate) fn signs_tool_calls(self) -> bool {
        self == Self::Gemini
    }

    pub(crate) fn generate_signature(self) -> String {
        let signature_bytes = append_checksum(fastrand::u128(..).to_le_bytes());
        match self {
            Self::Swe => format!("sealed.v1.{}", URL_SAFE_NO_PAD.encode(signature_bytes)),
            Self::Gpt => {
                let (id, content) = (generate_id("rs_"), URL_SAFE_NO_PAD.encode(signature_bytes));
                serde_json::json!([{ "id": id, "type": "reasoning", "encrypted_content": content }]).to_string()
            }
            Self::Claude | Self::Gemini | Self::Glm => STANDARD.encode(signature_bytes),
        }
    }

    pub(crate) fn generate_call_id(self) -> String {
        generate_id(match self {
            Self::Swe | Self::Glm => "chatcmpl-tool-",
            Self::Claude => "toolu_",
            Self::Gpt | Self::Gemini => "call_",
        })
    }

    pub(crate) fn generate_output_id(self) -> String {
        if self == Self::Gpt { generate_id("msg_") } else { String::new() }
    }

    /// Builds the usage of an opening frame: the provider and its ids, without token counts.
    pub(crate) fn build_initial_usage(self, model_uid: &str) -> ModelUsageStats {
        let (provider, header, prefix) = match self {
            Self::Swe => (ApiProvider::FireworksDevin, "x-request-id", "chatcmpl-"),
            Self::Claude => (ApiProvider::Anthropic, "Request-Id", "req_"),
            Self::Gpt => (ApiProvider::OpenaiSafetyRetention, "x-request-id", "req_"),
            Self::Gemini => (ApiProvider::GoogleGenaiVertexGlobal, "responseId", ""),
            Self::Glm => (ApiProvider::Coreweave, "x-request-id", ""),
        };
        let traffic_type_header = (self == Self::Gemini).then(|| ("trafficType".to_owned(), "ON_DEMAND".to_owned()));
        ModelUsageStats {
            model_uid: model_uid.to_owned(),
            api_provider: provider.into(),
            message_id: if self == Self::Claude { generate_id("msg_") } else { String::new() },
            response_header: [(header.to_owned(), generate_id(prefix))]
                .into_iter()
                .chain(traffic_type_header)
                .collect(),
            ..Default::default()
        }
    }
}

/// Whether any stub issued this Claude `signature`. The check is stateless, so a signature stays valid after a restart.
pub(crate) fn is_stub_signature(signature: &str) -> bool {
    let bytes = STANDARD.decode(signature).unwrap_or_default();
    bytes.first_chunk().is_some_and(|&nonce| bytes == append_checksum(nonce))
}

fn append_checksum(nonce: [u8; 16]) -> Vec<u8> {
    [nonce, xxh3_128(&nonce).to_le_bytes()].concat()
}

fn generate_id(prefix: &str) -> String {
    format!("{prefix}{:032x}", fastrand::u128(..))
}
