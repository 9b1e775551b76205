use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::SetupError;

/// A service's URL: `http` or `https`, a host and an optional path prefix. It has no userinfo, so it is safe to log.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BaseUrl(Url);

impl BaseUrl {
    pub fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
            None => false,
        }
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// Returns the URL of the method at `path`. `path` cannot change the host.
    pub fn join_path(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{}", self.0.path().trim_end_matches('/'), path.trim_start_matches('/')));
        url
    }
}

impl FromStr for BaseUrl {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let build_error = |reason: &str| SetupError::BaseUrl(reason.to_owned());
        if !text.contains("://") {
            return Err(build_error("it has no scheme"));
        }
        let mut url = Url::parse(text).map_err(|error| build_error(&error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(build_error("its scheme is neither http nor https"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(build_error("it contains a user name or password"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(build_error("it has a query or fragment"));
        }
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&path);
        Ok(Self(url))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_base_url(text: &str) -> BaseUrl {
        text.parse().unwrap()
    }

    #[test]
    fn equivalent_urls_compare_equal() {
        assert_eq!(parse_base_url(" HTTPS://Example.com:443/api/ "), parse_base_url("https://example.com/api"));
        assert_eq!(
            parse_base_url("https://example.com/api/").join_path("/a.B/C").as_str(),
            "https://example.com/api/a.B/C"
        );
        assert_eq!(
            parse_base_url("https://example.com").join_path("//other.example/C").host_str(),
            Some("example.com")
        );
    }

    #[test]
    fn is_loopback_detects_loopback_hosts() {
        for host in ["localhost", "a.localhost", "127.0.0.9:80", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"] {
            assert!(parse_base_url(&format!("http://{host}")).is_loopback(), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "192.0.2.1"] {
            assert!(!parse_base_url(&format!("http://{host}")).is_loopback(), "{host}");
        }
    }

    #[test]
    fn parse_error_omits_url() {
        for text in ["https://me:hunter2@example.com", "hunter2:80", "ftp://hunter2", "http://h/?k=hunter2"] {
            let error = text.parse::<BaseUrl>().unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
