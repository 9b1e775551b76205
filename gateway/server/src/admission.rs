//! Authenticates a request by the key in its headers.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue};
use llm::{Failure, FailureKind, FailureStage};
use secrecy::SecretString;
use store::{Store, TOKEN_PREFIX, Token};

use crate::config::{Config, SharedConfig};
use crate::keys;

/// The named token that a caller presented, or `None` for a caller without per-token limits.
pub type Caller = Option<Arc<Token>>;

pub struct Authenticator {
    config: SharedConfig,
    store: Store,
    launcher_key: SecretString,
    is_loopback: bool,
}

impl Authenticator {
    /// `address` is the gateway's bound address.
    pub fn new(config: SharedConfig, store: Store, panel_secret: &str, address: SocketAddr) -> Self {
        let launcher_key = launch::derive_launcher_key(panel_secret).into();
        Self { config, store, launcher_key, is_loopback: address.ip().is_loopback() }
    }

    pub fn authenticate_caller(&self, headers: &HeaderMap) -> Result<Caller, Failure> {
        let presented_keys = keys::list_presented_keys(headers);
        let iter_keys = || presented_keys.iter().flatten();
        if let Some(token) = iter_keys().find_map(|key| self.store.find_token(key)) {
            return Ok(Some(token));
        }
        // Clients require some key, so anonymous access accepts any, except a revoked token.
        let is_revoked = iter_keys().any(|key| key.starts_with(TOKEN_PREFIX));
        if iter_keys().any(|key| self.is_operator_key(key)) || (self.allows_anonymous_access() && !is_revoked) {
            return Ok(None);
        }
        let message = match iter_keys().next() {
            Some(_) => "the key is not this gateway's auth.api_key or one of its tokens",
            None => "this gateway needs its key, as `Authorization: Bearer KEY`, `X-Api-Key` or `X-Devin-2api-Key`",
        };
        Err(Failure::new(FailureKind::Unauthenticated, FailureStage::Admission, message))
    }

    /// Whether callers need no key. A port that other machines can reach always needs one.
    pub fn allows_anonymous_access(&self) -> bool {
        self.is_loopback && self.config.load().api_key.is_none() && !self.store.requires_key()
    }

    /// Whether `value` contains a gateway key or a Devin credential, which must not be relayed.
    pub fn contains_gateway_secret(&self, value: &HeaderValue) -> bool {
        let key = keys::extract_key(value);
        key.starts_with(TOKEN_PREFIX) || self.is_operator_key(key) || redact::contains_known_secret(value.as_bytes())
    }

    fn is_operator_key(&self, key: &str) -> bool {
        let config = self.config.load();
        config.api_key.iter().chain([&self.launcher_key]).any(|operator_key| keys::is_same_key(operator_key, key))
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is not a loopback address, so anyone who reaches it could use your account: \
     set auth.api_key, or run `devin-2api token create NAME`"
)]
pub struct ExposureError(SocketAddr);

pub fn has_key(config: &Config, store: &Store) -> bool {
    config.api_key.is_some() || store.has_tokens()
}

/// Fails if other machines can reach `address` and no key exists.
pub fn check_exposure(address: SocketAddr, config: &Config, store: &Store) -> Result<(), ExposureError> {
    if address.ip().is_loopback() || has_key(config, store) { Ok(()) } else { Err(ExposureError(address)) }
}
