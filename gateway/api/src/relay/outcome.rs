//! Detects a relayed stream's outcome from its last events. The HTTP status does not indicate the outcome, and
//! clients disconnect before the body ends.

use memchr::{memchr_iter, memrchr_iter};

/// Covers an error event, the `[DONE]` that some providers send after it, and a few comments.
const MAX_TAIL_LINE_COUNT: usize = 12;
/// At least the length of the longest outcome marker.
const MAX_LINE_PREFIX_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamOutcome {
    Finished,
    /// Takes precedence over a success marker, which may follow it.
    Failed,
}

/// Scans only the last lines of each chunk, so its cost is independent of the chunk size.
#[derive(Default)]
pub struct OutcomeDetector {
    /// The first bytes of the current, unterminated line.
    line_prefix: Vec<u8>,
    pending_outcome: Option<StreamOutcome>,
    outcome: Option<StreamOutcome>,
}

impl OutcomeDetector {
    /// The outcome, once the complete event that signals it has been scanned.
    pub fn outcome(&self) -> Option<StreamOutcome> {
        self.outcome
    }

    pub fn scan_chunk(&mut self, mut chunk: &[u8]) {
        if let Some(newline_offset) = memrchr_iter(b'\n', chunk).nth(MAX_TAIL_LINE_COUNT) {
            self.line_prefix.clear();
            chunk = &chunk[newline_offset + 1..];
        }
        let mut start = 0;
        for end in memchr_iter(b'\n', chunk) {
            self.extend_line(&chunk[start..end]);
            match self.line_prefix.trim_ascii_end() {
                [] => self.outcome = self.pending_outcome,
                line => self.pending_outcome = self.pending_outcome.max(parse_outcome_marker(line)),
            }
            self.line_prefix.clear();
            start = end + 1;
        }
        self.extend_line(&chunk[start..]);
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        self.line_prefix.extend_from_slice(&bytes[..bytes.len().min(MAX_LINE_PREFIX_BYTES - self.line_prefix.len())]);
    }
}

fn parse_outcome_marker(line: &[u8]) -> Option<StreamOutcome> {
    if let Some(name) = line.strip_prefix(b"event:") {
        return match name.trim_ascii_start() {
            b"message_stop" | b"response.completed" | b"response.incomplete" => Some(StreamOutcome::Finished),
            b"error" | b"response.failed" => Some(StreamOutcome::Failed),
            _ => None,
        };
    }
    match line.strip_prefix(b"data:")?.trim_ascii_start() {
        b"[DONE]" => Some(StreamOutcome::Finished),
        data => (!data.strip_prefix(br#"{"error":"#)?.trim_ascii_start().starts_with(b"null"))
            .then_some(StreamOutcome::Failed),
    }
}
