//! The HTTP clients of a [`Client`](super::Client), each built on first use.

use std::sync::OnceLock;

use reqwest::{Proxy, redirect, retry};
use url::Url;

use super::classify::format_causes;
use super::options::{ClientOptions, HttpVersion};
use crate::{BaseUrl, SetupError, TransportError};

const USER_AGENT: &str = concat!("devin-2api/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Copy)]
enum Route {
    /// No proxy and no system certificates. Loading those is most of the cost of building a client.
    PlainLoopback,
    TlsLoopback,
    /// Through the configured proxy, else the environment's, if there is one.
    External,
}

pub(super) struct ConnectionPools {
    proxy: Option<Proxy>,
    http_version: HttpVersion,
    clients_by_route: [OnceLock<reqwest::Client>; 3],
}

impl ConnectionPools {
    pub fn new(options: ClientOptions) -> Result<Self, SetupError> {
        let proxy = options.proxy.as_deref().map(parse_proxy).transpose()?;
        Ok(Self { proxy, http_version: options.http_version, clients_by_route: Default::default() })
    }

    pub fn get_client(&self, base_url: &BaseUrl) -> Result<&reqwest::Client, TransportError> {
        let route = match (self.proxy.is_none() && base_url.is_loopback(), base_url.is_tls()) {
            (true, false) => Route::PlainLoopback,
            (true, true) => Route::TlsLoopback,
            (false, _) => Route::External,
        };
        let slot = &self.clients_by_route[route as usize];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let client = self.build_client(route).map_err(|error| TransportError::Unreachable(format_causes(error)))?;
        Ok(slot.get_or_init(|| client))
    }

    fn build_client(&self, route: Route) -> reqwest::Result<reqwest::Client> {
        let builder = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .tcp_nodelay(true);
        let builder = match self.http_version {
            HttpVersion::V1 => builder.http1_only(),
            HttpVersion::Negotiate => builder,
            HttpVersion::V2 => builder.http2_prior_knowledge(),
        };
        match (route, &self.proxy) {
            (Route::PlainLoopback, _) => builder.no_proxy().tls_certs_only([]),
            (Route::TlsLoopback, _) => builder.no_proxy(),
            (Route::External, Some(proxy)) => builder.proxy(proxy.clone()),
            (Route::External, None) => builder,
        }
        .build()
    }
}

fn parse_proxy(text: &str) -> Result<Proxy, SetupError> {
    let is_proxy = |url: &Url| url.has_host() && matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h");
    Url::parse(text).ok().filter(is_proxy).and_then(|url| Proxy::all(url).ok()).ok_or(SetupError::Proxy)
}
