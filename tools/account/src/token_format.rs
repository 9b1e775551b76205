//! The prefixes of Devin's tokens, and their registration for redaction.

use std::sync::Once;

pub(crate) const SESSION_TOKEN_PREFIX: &str = "devin-session-token$";
pub(crate) const API_KEY_PREFIX: &str = "cog_";
const LEGACY_KEY_PREFIX: &str = "sk-ws-";

/// Makes [`redact`] recognise Devin's tokens in this process. Repeated calls have no effect.
///
/// Creating an account, a credential or a scrubber calls it. A program that redacts text before that must call it first.
pub fn register_token_prefixes() {
    static REGISTRATION: Once = Once::new();
    REGISTRATION.call_once(|| {
        redact::register_session_token_prefix(SESSION_TOKEN_PREFIX);
        redact::register_key_prefix(API_KEY_PREFIX);
        redact::register_key_prefix(LEGACY_KEY_PREFIX);
    });
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use redact::redact_text;

    use super::*;

    const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-bmF0_dXJl";

    #[test]
    fn redaction_replaces_every_token_format_and_preserves_context() {
        register_token_prefixes();
        let session_token = format!("{SESSION_TOKEN_PREFIX}{JWT}");
        for token in [&session_token, JWT, "sk-ws-01-AbCdEfGhIjKlMnOp", "cog_a1b2c3d4e5f6g7h8i9"] {
            assert_eq!(redact_text(&format!("é {token}. Next")), "é [redacted]. Next");
            assert_eq!(redact_text(&format!(r#"{{"a":"\n{token}"}}"#)), r#"{"a":"\n[redacted]"}"#);
        }
        assert_eq!(redact_text(&format!("Basic {session_token}-{session_token}")), "Basic [redacted]$[redacted]");
        assert_eq!(redact_text(&format!("?t=devin-session-token%24{JWT}&")), "?t=devin-session-token%24[redacted]&");
    }

    #[test]
    fn redaction_preserves_source_code() {
        register_token_prefixes();
        let code = "surveyJson.pages.length; cog_loader_for_extensions(); task-ws-9876543210abcdefgh; eyJhbGci \
                    devin-session-token$<JWT>";
        assert!(matches!(redact_text(code), Cow::Borrowed(_)));
    }
}
