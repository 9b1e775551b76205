//! Matches search hits against a request's `allowed_domains` and `blocked_domains`.

use llm::WebSearch;
use percent_encoding::percent_decode_str;
use url::Url;

#[derive(Debug, thiserror::Error)]
#[error("{parameter} contains {domain:?}, which is not a domain with an optional path")]
pub struct InvalidDomain {
    pub parameter: &'static str,
    domain: String,
}

pub struct DomainFilter {
    /// If empty, every domain is allowed.
    allowed_domains: Vec<HostAndPath>,
    blocked_domains: Vec<HostAndPath>,
}

impl DomainFilter {
    pub fn new(options: &WebSearch) -> Result<Self, InvalidDomain> {
        let parse_domains = |parameter, domains: &[String]| {
            let parse_domain = |text: &String| {
                HostAndPath::from_url(text).ok_or_else(|| InvalidDomain { parameter, domain: text.clone() })
            };
            domains.iter().map(parse_domain).collect::<Result<_, _>>()
        };
        Ok(Self {
            allowed_domains: parse_domains("allowed_domains", &options.allowed_domains)?,
            blocked_domains: parse_domains("blocked_domains", &options.blocked_domains)?,
        })
    }

    pub fn list_allowed_hosts(&self) -> Vec<&str> {
        self.allowed_domains.iter().map(|domain| domain.host.as_str()).collect()
    }

    pub fn has_blocked_domains(&self) -> bool {
        !self.blocked_domains.is_empty()
    }

    /// A `url` that cannot be parsed passes only if both lists are empty.
    pub fn is_allowed(&self, url: &str) -> bool {
        let Some(location) = HostAndPath::from_url(url) else {
            return self.allowed_domains.is_empty() && self.blocked_domains.is_empty();
        };
        let is_listed = |domains: &[HostAndPath]| domains.iter().any(|domain| location.is_within(domain));
        (self.allowed_domains.is_empty() || is_listed(&self.allowed_domains)) && !is_listed(&self.blocked_domains)
    }
}

struct HostAndPath {
    host: String,
    /// Percent-decoded and not empty.
    path_segments: Vec<Vec<u8>>,
}

impl HostAndPath {
    /// The scheme of `text` is optional. A leading `*.` or `.` and a trailing `.` in its host are ignored.
    fn from_url(text: &str) -> Option<Self> {
        let text = text.trim();
        let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '#']));
        let url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{text}")) }.ok()?;
        let host = url.host_str()?.trim_start_matches("*.").trim_matches('.').to_ascii_lowercase();
        let segments = url.path().split('/').filter(|segment| !segment.is_empty());
        let path_segments = segments.map(|segment| percent_decode_str(segment).collect()).collect();
        (!host.is_empty()).then_some(Self { host, path_segments })
    }

    fn is_within(&self, domain: &Self) -> bool {
        let subdomain = self.host.strip_suffix(&domain.host);
        subdomain.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
            && self.path_segments.starts_with(&domain.path_segments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domain_matches_subdomains_and_rejects_similar_hosts() {
        for (url, domain, is_match) in [
            ("https://Docs.Example.com:8443/blog/a?b", "example.com/blog", true),
            ("https://example.com", "https://example.com/", true),
            ("https://docs.example.com/", "*.Example.com", true),
            ("https://xn--bcher-kva.example/", "bücher.example", true),
            ("https://example.com/news", "example.com/blog", false),
            ("https://notexample.com/", "example.com", false),
            ("https://example.com@other.test/example.com", "example.com", false),
            ("https://example.com./x", "example.com", true),
            ("https://example.com/x", ".example.com.", true),
            ("https://example.com//%62log?a#b", "example.com/blog/", true),
            ("https://example.com/blogger", "example.com/blog", false),
            ("example.com/?next=https://other.test/", "example.com", true),
        ] {
            let allow_list = WebSearch { allowed_domains: vec![domain.into()], ..WebSearch::default() };
            let block_list = WebSearch { blocked_domains: vec![domain.into()], ..WebSearch::default() };
            assert_eq!(DomainFilter::new(&allow_list).unwrap().is_allowed(url), is_match, "{url} {domain}");
            assert_eq!(DomainFilter::new(&block_list).unwrap().is_allowed(url), !is_match, "{url} {domain}");
        }
    }

    #[test]
    fn invalid_domain_is_error_and_invalid_hit_fails_block_list() {
        let build_filter =
            |domain: &str| DomainFilter::new(&WebSearch { blocked_domains: vec![domain.into()], ..<_>::default() });
        let message = build_filter("not a domain").err().unwrap().to_string();
        assert!(message.starts_with(r#"blocked_domains contains "not a domain""#), "{message}");
        assert!(!build_filter("example.com").unwrap().is_allowed("not a URL"));
        assert!(DomainFilter::new(&WebSearch::default()).unwrap().is_allowed("not a URL"));
    }
}
