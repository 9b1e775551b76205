//! Removes credentials from text and from protobuf messages.
//!
//! Only JWTs and credential field names are built in. The caller registers its secrets and its service's token prefixes.

mod credential_name;
mod pattern;
pub mod scrub;
mod text;

pub use credential_name::is_credential_name;
pub use pattern::JWT_PREFIX;
pub use text::{
    REDACTED, contains_known_secret, redact_bytes, redact_text, register_key_prefix, register_secret,
    register_session_token_prefix,
};
