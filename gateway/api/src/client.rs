//! Client detection from request headers, and client-specific timeouts and retry behavior.

use std::time::Duration;

use http::HeaderMap;
use strum::IntoStaticStr;

/// Claude Code aborts a stream of only pings after about 610 s; the remainder is for the model's first token.
const CLAUDE_CODE_QUEUE_TIMEOUT: Duration = Duration::from_mins(8);
/// An unidentified client may time out after 300 s despite keepalives, as the dsh plugin does.
const UNIDENTIFIED_CLIENT_QUEUE_TIMEOUT: Duration = Duration::from_mins(4);
/// The other known clients wait indefinitely while keepalives arrive.
const STREAM_QUEUE_TIMEOUT: Duration = Duration::from_hours(1);
/// The shortest response header timeout among clients that send no timeout header.
const DEFAULT_RESPONSE_TIMEOUT: Duration = Duration::from_mins(5);
/// With a larger `retry-after`, Claude Code fails immediately instead of waiting.
const MAX_CLAUDE_CODE_RETRY_AFTER_SECONDS: u64 = 60;
/// A waiting Claude Code subagent shows no progress and blocks its parent, which could switch to another model.
const MAX_SUBAGENT_WAIT_SECONDS: u64 = 1800;
const CLAUDE_AGENT_ID_HEADER: &str = "x-claude-code-agent-id";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Client {
    kind: ClientKind,
    /// The response timeout that the client declares in an `x-stainless-*` header.
    timeout: Option<Duration>,
    is_claude_subagent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum ClientKind {
    ClaudeCode,
    Codex,
    Opencode,
    Pi,
    AnthropicSdk,
    #[strum(serialize = "openai-sdk")]
    OpenAiSdk,
    #[default]
    Other,
}

impl Client {
    pub fn from_headers(headers: &HeaderMap) -> Self {
        let user_agent = get_header(headers, "user-agent").unwrap_or_default();
        let kind = if headers.contains_key("x-claude-code-session-id") || user_agent.starts_with("claude-cli/") {
            ClientKind::ClaudeCode
        } else if get_header(headers, "originator").unwrap_or(user_agent).starts_with("codex")
            || headers.contains_key("x-codex-window-id")
        {
            ClientKind::Codex
        } else if user_agent.starts_with("opencode") {
            ClientKind::Opencode
        } else if user_agent.starts_with("pi/") {
            ClientKind::Pi
        } else if user_agent.contains("Anthropic/") {
            ClientKind::AnthropicSdk
        } else if user_agent.contains("OpenAI/") {
            ClientKind::OpenAiSdk
        } else {
            ClientKind::Other
        };
        let timeout = ["x-stainless-read-timeout", "x-stainless-timeout"]
            .iter()
            .find_map(|name| Duration::try_from_secs_f64(get_header(headers, name)?.parse().ok()?).ok());
        Self { kind, timeout, is_claude_subagent: get_header(headers, CLAUDE_AGENT_ID_HEADER).is_some() }
    }

    /// Returns a name from a fixed set, never client-supplied text.
    pub fn name(self) -> &'static str {
        self.kind.into()
    }

    /// Returns the maximum time that a turn may be queued. A streaming client is assumed to receive keepalives; a
    /// non-streaming turn reserves half of the client's timeout for generation.
    pub fn compute_queue_timeout(self, is_streaming: bool) -> Duration {
        match (is_streaming, self.kind) {
            (true, ClientKind::ClaudeCode) => CLAUDE_CODE_QUEUE_TIMEOUT,
            (true, ClientKind::Other) => UNIDENTIFIED_CLIENT_QUEUE_TIMEOUT,
            (true, _) => STREAM_QUEUE_TIMEOUT,
            (false, _) => (self.timeout.unwrap_or(DEFAULT_RESPONSE_TIMEOUT) / 2).min(STREAM_QUEUE_TIMEOUT),
        }
    }

    /// Limits `seconds` to a `retry-after` that this client honors. An early retry is rejected locally and costs the
    /// client one attempt.
    pub(crate) fn clamp_retry_after(self, seconds: u64) -> u64 {
        if self.is_claude_code() { seconds.min(MAX_CLAUDE_CODE_RETRY_AFTER_SECONDS) } else { seconds }
    }

    pub(crate) fn should_wait(self, seconds: u64) -> bool {
        !self.is_claude_subagent || seconds <= MAX_SUBAGENT_WAIT_SECONDS
    }

    /// Whether the client would mistake digits in `id` for a retryable HTTP status when `id` is in an error body.
    pub(crate) fn misreads_id_as_status(self, id: &str) -> bool {
        const RETRYABLE_STATUSES: [&str; 8] = ["429", "500", "502", "503", "504", "520", "524", "525"];
        match self.kind {
            ClientKind::Opencode => RETRYABLE_STATUSES.iter().any(|status| id.contains(status)),
            ClientKind::Pi => id.split('-').any(|segment| RETRYABLE_STATUSES.contains(&segment)),
            _ => false,
        }
    }

    pub(crate) fn retries_filtered_response(self) -> bool {
        matches!(self.kind, ClientKind::ClaudeCode | ClientKind::Codex)
    }

    pub(crate) fn is_claude_code(self) -> bool {
        self.kind == ClientKind::ClaudeCode
    }

    pub fn is_codex(self) -> bool {
        self.kind == ClientKind::Codex
    }
}

/// Returns the conversation id from `headers`, or else `body_id`. Subagents share their parent's session and cache
/// key, so Codex's thread id takes precedence and Claude Code's agent id is appended.
pub(crate) fn find_conversation_id(headers: &HeaderMap, body_id: Option<String>) -> Option<String> {
    const SESSION_HEADERS: [&str; 6] =
        ["thread-id", "x-claude-code-session-id", "session-id", "session_id", "x-session-id", "x-session-affinity"];
    let header_id = SESSION_HEADERS.iter().find_map(|name| get_header(headers, name));
    let session_id = header_id.map(str::to_owned).or(body_id.filter(|name| !name.is_empty()))?;
    Some(match get_header(headers, CLAUDE_AGENT_ID_HEADER) {
        Some(agent_id) => format!("{session_id}/{agent_id}"),
        None => session_id,
    })
}

fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
}
