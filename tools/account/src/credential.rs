//! A token, and the signing of requests with it.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use devin_proto::common::Metadata;
use devin_proto::seat;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use prost::Message;
use redact::{JWT_PREFIX, redact_text, register_secret};
use rpc::{BaseUrl, Call, Client};
use secrecy::{ExposeSecret, SecretString};

use crate::error::Error;
use crate::token_format::{API_KEY_PREFIX, SESSION_TOKEN_PREFIX, register_token_prefixes};
use crate::token_source::TokenSource;

/// The client name, version and operating system reported to the upstream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientIdentity {
    pub name: String,
    pub version: String,
    pub os: String,
}

impl Default for ClientIdentity {
    fn default() -> Self {
        Self { name: "devin-2api".into(), version: env!("CARGO_PKG_VERSION").into(), os: std::env::consts::OS.into() }
    }
}

/// A token and the only base URL that it is sent to. Cheap to clone; `Debug` omits the token.
#[derive(Clone, Debug)]
pub struct Credential(Arc<CredentialInner>);

#[derive(Debug)]
struct CredentialInner {
    token: SecretString,
    authorization: HeaderValue,
    base_url: BaseUrl,
    source: TokenSource,
}

impl Credential {
    /// Trims `token`, adds the session token prefix to a bare JWT, and registers the result for redaction.
    pub fn new(token: &str, base_url: BaseUrl, source: TokenSource) -> Result<Self, Error> {
        register_token_prefixes();
        // `DEVIN_TOKEN=$(cat FILE)` includes the file's byte order mark.
        let token = cli::strip_byte_order_mark(token.trim()).trim_start();
        let is_bare_jwt = token.starts_with(JWT_PREFIX) && token.matches('.').count() == 2;
        let token = if is_bare_jwt { format!("{SESSION_TOKEN_PREFIX}{token}") } else { token.to_owned() };
        let is_valid_token = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        // The service's nonstandard scheme: the token twice, without base64 encoding.
        let Some(authorization) = build_sensitive_header(&format!("Basic {token}-{token}")).filter(|_| is_valid_token)
        else {
            return Err(Error::InvalidToken(source));
        };
        register_secret(&token);
        Ok(Self(Arc::new(CredentialInner { token: token.into(), authorization, base_url, source })))
    }

    pub fn token(&self) -> &SecretString {
        &self.0.token
    }

    pub fn base_url(&self) -> &BaseUrl {
        &self.0.base_url
    }

    pub fn source(&self) -> &TokenSource {
        &self.0.source
    }

    /// Builds the `metadata` field of a request from the token and `identity`. It contains no device fingerprint.
    pub fn build_metadata(&self, identity: &ClientIdentity) -> Metadata {
        Metadata {
            api_key: self.0.token.expose_secret().to_owned(),
            ide_name: identity.name.clone(),
            ide_version: identity.version.clone(),
            extension_name: identity.name.clone(),
            extension_version: identity.version.clone(),
            locale: "en".to_owned(),
            os: identity.os.clone(),
            ..Metadata::default()
        }
    }

    /// Builds a signed call. `message` must contain the result of [`build_metadata`](Self::build_metadata).
    pub fn build_call(&self, path: impl Into<Cow<'static, str>>, message: impl Into<Bytes>) -> Call {
        let mut call = Call::new(self.0.base_url.clone(), path, message);
        call.headers.insert(AUTHORIZATION, self.0.authorization.clone());
        call
    }

    /// Whether the token is a long-lived `cog_` API key, which authenticates only the key exchange.
    pub(crate) fn is_api_key(&self) -> bool {
        self.0.token.expose_secret().starts_with(API_KEY_PREFIX)
    }

    /// Exchanges this API key for a session token.
    pub(crate) async fn exchange_api_key(&self, client: &Client, identity: &ClientIdentity) -> Result<Self, Error> {
        let request = seat::GetSelfDevinSessionTokenRequest { metadata: Some(self.build_metadata(identity)) };
        let mut call = self.build_call(seat::GET_SELF_DEVIN_SESSION_TOKEN, request.encode_to_vec());
        call.headers = HeaderMap::new();
        if let Some(key) = build_sensitive_header(self.0.token.expose_secret()) {
            call.headers.insert("x-api-key", key);
        }
        let response = client.call_unary(call).await.map_err(|mut error| {
            if let rpc::Error::Server(status) = &mut error {
                status.message = redact_text(&status.message).into_owned();
            }
            Error::KeyExchange(error)
        })?;
        let response = seat::GetSelfDevinSessionTokenResponse::decode(response).map_err(|_| Error::NoSessionToken)?;
        Self::new(&response.session_token, self.base_url().clone(), self.source().clone())
            .map_err(|_| Error::NoSessionToken)
    }
}

impl PartialEq for Credential {
    fn eq(&self, other: &Self) -> bool {
        self.0.authorization == other.0.authorization && self.0.base_url == other.0.base_url
    }
}

impl Eq for Credential {}

fn build_sensitive_header(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}
