//! The error messages that Devin is known to send. `docs/upstream.md` lists them as E1 to E14.

/// An error that is identified by a phrase in its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownError {
    /// E1: an invalid request, an invalid model or an outage.
    InternalError,
    /// E2: a provider outage or an invalid request.
    ProviderError,
    /// E3.
    PromptTooLong,
    /// E4.
    UnsupportedFileInput,
    /// E4.
    UnsupportedVideoInput,
    /// E5.
    UrlWithMimeType,
    /// E6: the limit of the whole account.
    RateLimit,
    /// E6b.
    FreeModelLimit,
    /// E6c, or a rate limit whose scope the message does not state.
    ModelLimit,
    /// E7: an unsupported request type or client version.
    CascadeSession,
    /// E7b.
    OutdatedClient,
    /// E8.
    QuotaExhausted,
    /// E9 and E9b.
    ContentPolicy,
    /// An unknown message with the wording of a policy refusal.
    PolicyWording,
    /// An unknown message with a word that a policy refusal may use, but an invalid request may too.
    AmbiguousWording,
    /// E10: a policy refusal of the tool definitions.
    McpConfiguration,
    /// E11.
    InvalidApiKey,
    /// E12.
    HighDemand,
    /// E14: an invalid request or a context overflow.
    RequestIssue,
    /// A stream between Devin's own servers ended early.
    TruncatedStream,
}

/// Lowercase phrases in order of precedence. Known policy refusals are first, so that no other phrase can cause their
/// retry. Words that suggest a refusal precede every phrase that causes a fallback.
const PHRASES: &[(&str, KnownError)] = &[
    ("content policy", KnownError::ContentPolicy),
    ("verification policy", KnownError::ContentPolicy),
    ("mcp configuration issue", KnownError::McpConfiguration),
    ("prompt is too long", KnownError::PromptTooLong),
    ("quota has been exhausted", KnownError::QuotaExhausted),
    ("free model rate limit", KnownError::FreeModelLimit),
    ("limit for this model", KnownError::ModelLimit),
    ("overall message rate limit", KnownError::RateLimit),
    ("policy", KnownError::PolicyWording),
    ("policies", KnownError::PolicyWording),
    ("flagged", KnownError::PolicyWording),
    ("violat", KnownError::PolicyWording),
    ("prohibit", KnownError::PolicyWording),
    ("moderation", KnownError::PolicyWording),
    ("harmful", KnownError::PolicyWording),
    ("unsafe", KnownError::PolicyWording),
    ("safety", KnownError::PolicyWording),
    ("abuse", KnownError::PolicyWording),
    ("rate limit", KnownError::ModelLimit),
    ("high demand", KnownError::HighDemand),
    ("invalid api key", KnownError::InvalidApiKey),
    ("version is out of date", KnownError::OutdatedClient),
    ("blocked", KnownError::PolicyWording),
    ("flag", KnownError::AmbiguousWording),
    ("block", KnownError::AmbiguousWording),
    ("does not support file inputs", KnownError::UnsupportedFileInput),
    ("does not support video inputs", KnownError::UnsupportedVideoInput),
    ("must not set a mime_type", KnownError::UrlWithMimeType),
    ("incomplete envelope", KnownError::TruncatedStream),
    ("unexpected eof", KnownError::TruncatedStream),
    ("an internal error occurred", KnownError::InternalError),
    ("issue with this request", KnownError::RequestIssue),
    ("third-party model provider", KnownError::ProviderError),
    ("error with your cascade session", KnownError::CascadeSession),
];

/// The complete texts of E1, E2 and E14, in lower case.
const OPAQUE_TEXTS: [&str; 3] = [
    "an internal error occurred",
    "the third-party model provider is experiencing issues and is currently not available. \
     please try this model again later",
    "there is an issue with this request, please try a different model",
];

/// True if `lowercase_message` has nothing beyond one of `OPAQUE_TEXTS` and an error id. Any other text may be a cause.
pub(crate) fn is_opaque_text(lowercase_message: &str) -> bool {
    let (text, error_id) = lowercase_message.split_once("(error id:").unwrap_or((lowercase_message, ")"));
    let text = text.trim_end_matches([' ', '.']);
    error_id.split_once(')').is_some_and(|(_, suffix)| suffix.is_empty())
        && OPAQUE_TEXTS.iter().any(|opaque_text| opaque_text.starts_with(text))
}

impl KnownError {
    /// Returns the error of the first phrase that occurs in `message`, ignoring letter case.
    pub fn from_message(message: &str) -> Option<Self> {
        let message = message.to_ascii_lowercase();
        PHRASES.iter().find(|(phrase, _)| message.contains(phrase)).map(|&(_, error)| error)
    }
}
