//! Verifies the password or the generated secret, throttles failed attempts, and stores login sessions.

use std::{collections::VecDeque, time::Duration};

use axum::http::{HeaderMap, header};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::time::Instant;

const SESSION_TTL: Duration = Duration::from_hours(7 * 24);
const MAX_SESSION_COUNT: usize = 64;
/// After this many failed logins, one attempt is allowed per [`LOGIN_ATTEMPT_INTERVAL`]. The count is global, because
/// client addresses are not reliable behind a proxy.
const LOGIN_BURST_LIMIT: u32 = 5;
const LOGIN_ATTEMPT_INTERVAL: Duration = Duration::from_secs(12);

/// Secrets are compared as hashes in constant time, which also hides their length.
#[derive(Clone, Copy)]
pub struct SecretHash([u8; 32]);

impl SecretHash {
    pub fn from_secret(secret: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(secret).into())
    }
}

impl PartialEq for SecretHash {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

pub struct Authenticator {
    secret_hash: SecretHash,
    /// Derived from the secret, because a browser sends a host's cookies to every port and gateways must not collide.
    cookie_name: String,
    sessions: Mutex<VecDeque<LoginSession>>,
    /// The time at which past failed logins stop counting against the throttle.
    throttle_reset_at: Mutex<Instant>,
}

struct LoginSession {
    key_hash: SecretHash,
    /// The password at login time. Changing the password invalidates the session.
    password_hash: Option<SecretHash>,
    expires_at: Instant,
}

pub enum LoginError {
    InvalidCredential,
    /// The time until the next attempt is allowed.
    Throttled(Duration),
}

impl Authenticator {
    pub fn new(secret: &str) -> Self {
        let secret_hash = SecretHash::from_secret(secret);
        let cookie_name = format!("devin-2api-{:02x}{:02x}", secret_hash.0[0], secret_hash.0[1]);
        Self { secret_hash, cookie_name, sessions: Mutex::default(), throttle_reset_at: Instant::now().into() }
    }

    pub fn verify_credential(&self, credential: &[u8], password_hash: Option<SecretHash>) -> Result<(), LoginError> {
        let credential_hash = SecretHash::from_secret(credential);
        // The secret cannot be guessed and is never throttled, so password guessing cannot lock the operator out.
        if credential_hash == self.secret_hash {
            return Ok(());
        }
        let (now, mut throttle_reset_at) = (Instant::now(), self.throttle_reset_at.lock());
        let retry_after =
            throttle_reset_at.duration_since(now).saturating_sub(LOGIN_ATTEMPT_INTERVAL * (LOGIN_BURST_LIMIT - 1));
        if !retry_after.is_zero() {
            return Err(LoginError::Throttled(retry_after));
        }
        if password_hash == Some(credential_hash) {
            return Ok(());
        }
        *throttle_reset_at = now.max(*throttle_reset_at) + LOGIN_ATTEMPT_INTERVAL;
        Err(LoginError::InvalidCredential)
    }

    /// Returns the `Set-Cookie` value of the new session.
    pub fn create_session(&self, request_headers: &HeaderMap, password_hash: Option<SecretHash>) -> String {
        let key = store::generate_secret();
        let mut sessions = self.sessions.lock();
        sessions.truncate(MAX_SESSION_COUNT - 1);
        sessions.push_front(LoginSession {
            key_hash: SecretHash::from_secret(&key),
            password_hash,
            expires_at: Instant::now() + SESSION_TTL,
        });
        self.format_cookie(&key, SESSION_TTL, request_headers)
    }

    /// Ends the sessions in `request_headers`. Returns the `Set-Cookie` value that deletes the cookie.
    pub fn end_session(&self, request_headers: &HeaderMap) -> String {
        for key_hash in self.parse_session_keys(request_headers) {
            self.sessions.lock().retain(|session| session.key_hash != key_hash);
        }
        self.format_cookie("", Duration::ZERO, request_headers)
    }

    pub fn has_session(&self, headers: &HeaderMap, password_hash: Option<SecretHash>) -> bool {
        let is_valid =
            |session: &LoginSession| session.password_hash == password_hash && Instant::now() < session.expires_at;
        self.parse_session_keys(headers)
            .any(|key| self.sessions.lock().iter().any(|session| session.key_hash == key && is_valid(session)))
    }

    fn parse_session_keys(&self, headers: &HeaderMap) -> impl Iterator<Item = SecretHash> {
        let cookies =
            headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        cookies
            .filter_map(|cookie| cookie.trim_ascii().strip_prefix(self.cookie_name.as_bytes())?.strip_prefix(b"="))
            .map(SecretHash::from_secret)
    }

    fn format_cookie(&self, key: &str, max_age: Duration, request_headers: &HeaderMap) -> String {
        let is_https =
            request_headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
        let secure_attribute = if is_https { "; Secure" } else { "" };
        let (name, seconds) = (&self.cookie_name, max_age.as_secs());
        format!("{name}={key}; Path=/admin; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure_attribute}")
    }
}
