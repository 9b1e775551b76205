//! Authentication schemes (R1 and R2), and the tokens that the stub issues.

use devin_proto::common::Metadata;
use devin_proto::{auth, seat};
use http::HeaderMap;
use rpc::Code;
use xxhash_rust::xxh3::xxh3_64;

use crate::KnownError;
use crate::rules::{RuleResult, RuleSet, Violation};

const DURABLE_KEY_PREFIX: &str = "cog_";

/// Derives the session token that `GetSelfDevinSessionToken` returns for the `cog_` key `key`.
pub fn derive_session_token(key: &str) -> String {
    format!("devin-session-token${}", build_jwt("session", key))
}

pub(crate) fn derive_user_jwt(token: &str) -> String {
    build_jwt("user", token)
}

pub(crate) fn derive_assignment_jwt(cascade_id: &str) -> String {
    build_jwt("assignment", cascade_id)
}

/// Builds a token in JWT format, which exercises a scrubber's JWT pattern. Its header is `{"alg":"none"}`.
fn build_jwt(purpose: &str, subject: &str) -> String {
    let digest = xxh3_64(format!("{purpose} {subject}").as_bytes());
    format!("eyJhbGciOiJub25lIn0.eyJzdWIiOiJzdHViIn0.{digest:016x}")
}

/// Checks the credential of a call. If `allowed_tokens` is empty, any token is accepted.
pub(crate) fn check_credentials(
    rules: RuleSet,
    allowed_tokens: &[String],
    path: &str,
    headers: &HeaderMap,
    metadata: &Metadata,
) -> RuleResult {
    let token = metadata.api_key.as_str();
    let get_header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let reject_credentials = |reason: &str| rules.enforce_rule(Violation::new(1, KnownError::E11, reason));
    if token.is_empty() {
        return reject_credentials("metadata.api_key is empty");
    }
    if !allowed_tokens.is_empty()
        && !allowed_tokens
            .iter()
            .any(|allowed_token| allowed_token == token || derive_session_token(allowed_token) == token)
    {
        reject_credentials("metadata.api_key is not one of the allowed tokens")?;
    }
    if path == seat::GET_SELF_DEVIN_SESSION_TOKEN {
        let is_signed = token.starts_with(DURABLE_KEY_PREFIX) && get_header("x-api-key") == Some(token);
        return if is_signed {
            Ok(())
        } else {
            reject_credentials("X-Api-Key and metadata.api_key must contain the same cog_ key")
        };
    }
    if token.starts_with(DURABLE_KEY_PREFIX) {
        reject_credentials("a cog_ key must be exchanged for a session token")?;
    }
    match get_header("authorization").map(|value| value.split_once(' ').unwrap_or((value, ""))) {
        Some(("Basic", token_pair)) if token_pair == format!("{token}-{token}") => Ok(()),
        Some(("Basic", header_token)) if header_token == token => rules.enforce_rule(Violation::new(
            2,
            KnownError::E1.with_code(Code::PermissionDenied),
            "the authorization header has the token once, not twice",
        )),
        Some(("Bearer", header_token)) if header_token == token && path == seat::GET_USER_STATUS => Ok(()),
        Some(_) => {
            reject_credentials("the authorization header is not `Basic TOKEN-TOKEN` for the token in metadata.api_key")
        }
        None if path == auth::GET_USER_JWT || path == seat::GET_USER_STATUS => Ok(()),
        None if metadata.user_jwt == derive_user_jwt(token) => Ok(()),
        None => reject_credentials("there is neither an authorization header nor a metadata.user_jwt from GetUserJwt"),
    }
}
