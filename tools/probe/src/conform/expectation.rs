//! The expected result of a case, and the evaluation of a response against it.

use std::fmt;

use account::KnownError;
use rpc::{Code, Error, TransportError};
use serde::Serialize;

use crate::call_error::CallError;
use crate::turn::Turn;

#[derive(Clone, Copy)]
pub enum Expectation {
    /// A complete turn that passes these checks.
    Answer(&'static [TurnCheck]),
    /// Like `Answer`, but the case is skipped if the model produced no thinking.
    AnswerWithThinking(&'static [TurnCheck]),
    /// A unary call that succeeds.
    Success,
    Error(Code, ErrorDetail),
    /// At least one frame, followed by a truncated envelope or an error that reports one.
    TruncatedStream,
    /// A response with this HTTP status that is not a Connect error.
    HttpStatus(u16),
}

/// An assertion on a turn: its description and its predicate.
pub struct TurnCheck(pub &'static str, pub fn(&Turn) -> bool);

/// What is expected of an error besides its code.
#[derive(Clone, Copy)]
pub enum ErrorDetail {
    AnyText,
    /// The label for the report, and the errors of which the message must identify one.
    Known(&'static str, &'static [KnownError]),
    /// The error follows frames without content.
    AfterFrames,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Ok,
    Drift,
    /// A mismatch on a rule with conflicting evidence.
    Disputed,
    Skipped,
    /// The response is unrelated to the rule: a transport error, an overloaded model or a rate limit.
    Inconclusive,
}

impl Expectation {
    /// Returns the verdict for `turn` and a description of the observed result.
    pub fn evaluate_turn(self, turn: &Turn) -> (Verdict, String) {
        let to_verdict = |is_expected| if is_expected { Verdict::Ok } else { Verdict::Drift };
        let Some(error) = &turn.error else {
            return match self {
                Self::Success => (Verdict::Ok, "success".into()),
                _ if turn.frames.is_empty() => (Verdict::Drift, "success without frames".into()),
                _ if !turn.is_complete() => (Verdict::Drift, format!("an incomplete turn: {}", summarize_turn(turn))),
                Self::AnswerWithThinking(_)
                    if turn.collect_thinking().is_empty() && turn.find_signature_frame().is_none() =>
                {
                    (Verdict::Skipped, "the model produced no thinking".into())
                }
                Self::Answer(checks) | Self::AnswerWithThinking(checks) => {
                    let failed_checks =
                        checks.iter().filter(|check| !check.1(turn)).map(|check| format!("; NOT {}", check.0));
                    let failed_checks: String = failed_checks.collect();
                    (to_verdict(failed_checks.is_empty()), summarize_turn(turn) + &failed_checks)
                }
                Self::Error(..) | Self::TruncatedStream | Self::HttpStatus(_) => (Verdict::Drift, summarize_turn(turn)),
            };
        };
        let has_frames = !turn.frames.is_empty();
        let observation =
            if has_frames { format!("after {} frames, {error}", turn.frames.len()) } else { error.to_string() };
        let verdict = match (self, error.get_server_status().map(|status| status.code)) {
            (Self::TruncatedStream, None) if has_frames && is_truncation(error) => Verdict::Ok,
            (Self::HttpStatus(status), None) if has_http_status(error, status) => Verdict::Ok,
            (_, None) => Verdict::Inconclusive,
            _ if error.is_one_of(UNRELATED_ERRORS) => Verdict::Inconclusive,
            (Self::TruncatedStream, Some(code)) => {
                to_verdict(has_frames && matches!(code, Code::InvalidArgument | Code::Internal))
            }
            (Self::Error(expected_code, _), Some(code)) if code != expected_code => Verdict::Drift,
            (Self::Error(_, ErrorDetail::AnyText), _) => Verdict::Ok,
            (Self::Error(_, ErrorDetail::Known(_, known_errors)), _) => to_verdict(error.is_one_of(known_errors)),
            (Self::Error(_, ErrorDetail::AfterFrames), _) => to_verdict(has_frames),
            _ => Verdict::Drift,
        };
        (verdict, observation)
    }

    /// Whether `error` is a rate limit, after which no further request may be sent.
    pub fn is_rate_limited(self, error: &CallError) -> bool {
        // An oversized request has the same code as a rate limit, so for such a case only the message counts.
        if matches!(self, Self::Error(Code::ResourceExhausted, _)) && error.get_server_status().is_some() {
            error.is_one_of(&[
                KnownError::RateLimit,
                KnownError::ModelLimit,
                KnownError::FreeModelLimit,
                KnownError::QuotaExhausted,
            ])
        } else {
            error.is_rate_limit()
        }
    }
}

/// Errors that any request can receive.
const UNRELATED_ERRORS: &[KnownError] = &[KnownError::HighDemand, KnownError::ContentPolicy, KnownError::PolicyWording];

fn is_truncation(error: &CallError) -> bool {
    matches!(error, CallError::Upstream(Error::Transport(TransportError::Truncated { .. } | TransportError::Reset(_))))
}

fn has_http_status(error: &CallError, expected_status: u16) -> bool {
    matches!(error, CallError::Upstream(Error::UnexpectedHttpResponse { status }) if *status == expected_status)
}

fn summarize_turn(turn: &Turn) -> String {
    let usage = turn.find_usage();
    let parts = [
        (!turn.collect_thinking().is_empty()).then(|| "thinking".into()),
        turn.find_signature_frame().map(|frame| format!("{} signature", frame.delta_signature_type)),
        (!turn.collect_text().is_empty()).then(|| "text".into()),
        (!turn.collect_tool_calls().is_empty()).then(|| "tool call".into()),
        Some(turn.format_stop_reason()),
        (usage.cache_read_tokens > 0).then(|| format!("{} tokens cached", usage.cache_read_tokens)),
    ];
    format!("answer: {}", parts.into_iter().flatten().collect::<Vec<String>>().join(", "))
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer([]) => write!(f, "answer"),
            Self::Answer(checks) | Self::AnswerWithThinking(checks) => {
                write!(f, "answer: {}", checks.iter().map(|check| check.0).collect::<Vec<_>>().join(", "))
            }
            Self::Success => write!(f, "success"),
            Self::Error(code, ErrorDetail::AnyText) => write!(f, "{code}"),
            Self::Error(code, ErrorDetail::Known(label, _)) => write!(f, "{code}, {label}"),
            Self::Error(code, ErrorDetail::AfterFrames) => write!(f, "{code}, after frames"),
            Self::HttpStatus(status) => write!(f, "HTTP status {status}"),
            Self::TruncatedStream => write!(f, "a truncated stream"),
        }
    }
}
