//! Maps model names to the providers that their requests are relayed to.

use std::sync::Arc;

use axum::http::HeaderMap;
use rpc::BaseUrl;
use wildmatch::WildMatch;

const ANTHROPIC_URL: &str = "https://api.anthropic.com/v1";
const OPENAI_URL: &str = "https://api.openai.com/v1";
const CHATGPT_URL: &str = "https://chatgpt.com/backend-api/codex";
const OPENAI_MODELS: [&str; 2] = ["gpt-*", "codex-*"];
/// Codex sends this header only with a ChatGPT login, which the OpenAI API does not accept.
pub const CHATGPT_ACCOUNT_HEADER: &str = "chatgpt-account-id";

/// The URL prefix of a request, which selects the routes that apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
pub enum RoutePrefix {
    /// No prefix: the configured routes apply.
    #[strum(serialize = "")]
    Root,
    /// The configured routes, then `claude-*` to Anthropic.
    #[strum(serialize = "/via/claude")]
    Claude,
    /// The configured routes, then `gpt-*` and `codex-*` to OpenAI.
    #[strum(serialize = "/via/codex")]
    Codex,
    /// No route applies.
    #[strum(serialize = "/via/devin")]
    Devin,
}

impl RoutePrefix {
    pub fn as_path(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone)]
pub struct Route {
    models: Arc<[WildMatch]>,
    pub base_url: BaseUrl,
    pub strip_credential: bool,
}

impl Route {
    pub fn new(models: &[impl AsRef<str>], base_url: BaseUrl, strip_credential: bool) -> Self {
        let models = models.iter().map(|glob| WildMatch::new(&glob.as_ref().to_ascii_lowercase())).collect();
        Self { models, base_url, strip_credential }
    }
}

pub struct RouteTable {
    configured_routes: Vec<Route>,
    anthropic: Route,
    openai: Route,
    chatgpt: Route,
}

impl RouteTable {
    /// `claude` and `codex` override the providers' default base URLs.
    pub fn new(configured_routes: Vec<Route>, claude: Option<BaseUrl>, codex: Option<BaseUrl>) -> Self {
        let build_default_route = |models: &[&str], override_url: Option<BaseUrl>, default_url: &str| {
            Route::new(models, override_url.unwrap_or_else(|| default_url.parse().expect("a constant URL")), false)
        };
        Self {
            configured_routes,
            anthropic: build_default_route(&["claude-*"], claude, ANTHROPIC_URL),
            openai: build_default_route(&OPENAI_MODELS, codex.clone(), OPENAI_URL),
            chatgpt: build_default_route(&OPENAI_MODELS, codex, CHATGPT_URL),
        }
    }

    /// One line for each configured route, and for each `via` address that replaces a provider's default.
    pub fn describe_configured_routes(&self) -> Vec<String> {
        let describe_route = |as_path: &str, route: &Route| {
            let patterns: Vec<_> = route.models.iter().map(WildMatch::to_string).collect();
            format!("{}{as_path} -> {}", patterns.join(", "), route.base_url)
        };
        let built_in_routes =
            [(RoutePrefix::Claude, &self.anthropic, ANTHROPIC_URL), (RoutePrefix::Codex, &self.openai, OPENAI_URL)];
        let replaced_routes = built_in_routes
            .into_iter()
            .filter(|(_, route, default_url)| route.base_url.to_string() != *default_url)
            .map(|(route_prefix, route, _)| describe_route(&format!(" under {}", route_prefix.as_path()), route));
        self.configured_routes.iter().map(|route| describe_route("", route)).chain(replaced_routes).collect()
    }

    /// Whether some name matches both the glob `pattern` and a route, under any prefix.
    pub fn overlaps_pattern(&self, pattern: &str) -> bool {
        let pattern: Vec<_> = pattern.to_ascii_lowercase().chars().collect();
        let routes = self.configured_routes.iter().chain([&self.anthropic, &self.openai]);
        routes.flat_map(|route| route.models.iter()).any(|glob| has_common_match(glob.pattern_chars(), &pattern))
    }

    pub fn has_routes(&self, route_prefix: RoutePrefix) -> bool {
        self.iter_candidates(route_prefix, &HeaderMap::new()).next().is_some()
    }

    /// Returns the model in `body` and its route, if any. `body` is not parsed when no route applies.
    pub fn find_by_body(&self, route_prefix: RoutePrefix, headers: &HeaderMap, body: &[u8]) -> Option<(String, Route)> {
        let model = self.iter_candidates(route_prefix, headers).next().and_then(|_| api::relay::find_model(body))?;
        self.find_by_model(route_prefix, headers, &model).map(|route| (model, route.clone()))
    }

    pub fn find_by_model(&self, route_prefix: RoutePrefix, headers: &HeaderMap, model: &str) -> Option<&Route> {
        let name = model.to_ascii_lowercase();
        self.iter_candidates(route_prefix, headers).find(|route| route.models.iter().any(|glob| glob.matches(&name)))
    }

    fn iter_candidates(
        &self,
        route_prefix: RoutePrefix,
        headers: &HeaderMap,
    ) -> impl Iterator<Item = &Route> + use<'_> {
        let (configured_routes, default_route) = match route_prefix {
            RoutePrefix::Root => (&self.configured_routes[..], None),
            RoutePrefix::Claude => (&self.configured_routes[..], Some(&self.anthropic)),
            RoutePrefix::Codex if headers.contains_key(CHATGPT_ACCOUNT_HEADER) => {
                (&self.configured_routes[..], Some(&self.chatgpt))
            }
            RoutePrefix::Codex => (&self.configured_routes[..], Some(&self.openai)),
            RoutePrefix::Devin => (&[][..], None),
        };
        configured_routes.iter().chain(default_route)
    }
}

/// Whether some text matches both globs.
fn has_common_match(left: &[char], right: &[char]) -> bool {
    // `row[index]`: whether the prefix of `left` read so far has a common match with `right[..index]`.
    let mut row: Vec<_> = (0..=right.len()).map(|index| right[..index].iter().all(|symbol| *symbol == '*')).collect();
    for &left_symbol in left {
        let mut diagonal = row[0];
        row[0] &= left_symbol == '*';
        for (index, &right_symbol) in right.iter().enumerate() {
            let is_match = match (left_symbol, right_symbol) {
                ('*', _) | (_, '*') => row[index] || row[index + 1],
                ('?', _) | (_, '?') => diagonal,
                _ => diagonal && left_symbol == right_symbol,
            };
            diagonal = std::mem::replace(&mut row[index + 1], is_match);
        }
    }
    row[right.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_overlaps_route_only_if_some_name_matches_both() {
        let routes = RouteTable::new(vec![Route::new(&["qwen?"], "http://a".parse().unwrap(), false)], None, None);
        for pattern in ["Claude-haiku", "*haiku*", "gpt*", "*", "qwen3", "q*3", "qwen3*"] {
            assert!(routes.overlaps_pattern(pattern), "{pattern}");
        }
        for pattern in ["cluade-*", "claude", "qwen", "qwen33", "q*333", "swe-*"] {
            assert!(!routes.overlaps_pattern(pattern), "{pattern}");
        }
    }

    fn find_destination(
        routes: &RouteTable,
        route_prefix: RoutePrefix,
        headers: &HeaderMap,
        model: &str,
    ) -> Option<String> {
        let body = format!(r#"{{"model": "{model}"}}"#);
        routes.find_by_body(route_prefix, headers, body.as_bytes()).map(|(_, route)| route.base_url.to_string())
    }

    #[test]
    fn prefix_routes_only_its_provider() {
        let (routes, empty_headers) = (RouteTable::new(Vec::new(), None, None), HeaderMap::new());
        assert_eq!(
            find_destination(&routes, RoutePrefix::Claude, &empty_headers, "claude-opus-5").unwrap(),
            ANTHROPIC_URL
        );
        assert_eq!(find_destination(&routes, RoutePrefix::Codex, &empty_headers, "gpt-6").unwrap(), OPENAI_URL);
        assert_eq!(
            find_destination(&routes, RoutePrefix::Codex, &empty_headers, "codex-auto-review").unwrap(),
            OPENAI_URL
        );
        let login_headers = HeaderMap::from_iter([(CHATGPT_ACCOUNT_HEADER.parse().unwrap(), 1.into())]);
        assert_eq!(find_destination(&routes, RoutePrefix::Codex, &login_headers, "gpt-6").unwrap(), CHATGPT_URL);
        for (route_prefix, model) in
            [(RoutePrefix::Root, "claude-opus-5"), (RoutePrefix::Claude, "gpt-6"), (RoutePrefix::Codex, "swe-2")]
        {
            assert_eq!(find_destination(&routes, route_prefix, &empty_headers, model), None);
        }
    }

    #[test]
    fn first_configured_match_takes_precedence() {
        let build_route = |glob, url: &str| Route::new(&[glob], url.parse().unwrap(), false);
        let routes =
            RouteTable::new(vec![build_route("Claude-?-*", "http://a"), build_route("*", "http://b")], None, None);
        let resolve_url = |route_prefix, model| find_destination(&routes, route_prefix, &HeaderMap::new(), model);
        assert_eq!(resolve_url(RoutePrefix::Claude, "claude-5-x").unwrap(), "http://a");
        assert_eq!(resolve_url(RoutePrefix::Claude, "claude-opus").unwrap(), "http://b");
        assert_eq!(resolve_url(RoutePrefix::Devin, "claude-opus"), None);
    }
}
