//! The four APIs that `load` supports, and their URL paths.

use serde::Serialize;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ApiKind {
    /// OpenAI Chat Completions
    Chat,
    /// Anthropic Messages
    Messages,
    /// OpenAI Responses
    Responses,
    /// Devin's GetChatMessage, served by the stub or a relay
    Connect,
}

impl ApiKind {
    fn get_route_path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Messages => "/v1/messages",
            Self::Responses => "/v1/responses",
            Self::Connect => devin_proto::api::GET_CHAT_MESSAGE,
        }
    }

    /// Returns the API and the endpoint: `url` if it ends in an API's route, otherwise `url` with the route appended.
    pub fn resolve_endpoint(mut url: Url, requested_api: Option<Self>) -> (Self, Url) {
        let path = url.path().trim_end_matches('/').to_owned();
        let mut api_kinds = [Self::Chat, Self::Messages, Self::Responses, Self::Connect].into_iter();
        if let Some(inferred_api) =
            api_kinds.find(|api_kind| path.ends_with(api_kind.get_route_path().trim_start_matches("/v1")))
        {
            return (requested_api.unwrap_or(inferred_api), url);
        }
        let api_kind = requested_api.unwrap_or(Self::Chat);
        url.set_path(&format!("{}{}", path.trim_end_matches("/v1"), api_kind.get_route_path()));
        (api_kind, url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoint_resolution_accepts_base_url_or_full_url() {
        for (url, requested_api, api_kind, path) in [
            ("http://h", None, ApiKind::Chat, "/v1/chat/completions"),
            ("http://h/openai/v1/", None, ApiKind::Chat, "/openai/v1/chat/completions"),
            ("http://h/v1", Some(ApiKind::Messages), ApiKind::Messages, "/v1/messages"),
            ("http://h/responses", None, ApiKind::Responses, "/responses"),
            ("http://h/", Some(ApiKind::Connect), ApiKind::Connect, devin_proto::api::GET_CHAT_MESSAGE),
        ] {
            let (resolved_api, endpoint) = ApiKind::resolve_endpoint(url.parse().unwrap(), requested_api);
            assert_eq!((resolved_api, endpoint.path()), (api_kind, path), "{url}");
        }
    }
}
