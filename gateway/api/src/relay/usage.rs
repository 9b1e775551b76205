//! Reads the token usage from a relayed response of any of the three APIs, streamed or not, without buffering it.

use llm::Usage;
use memchr::memmem;
use serde::Deserialize;

/// Quotes inside a JSON string are escaped, so a model's text cannot contain this before a colon.
const USAGE_KEY: &[u8] = br#""usage""#;
const MAX_USAGE_BYTES: usize = 8 << 10;
const BYTES_PER_TOKEN: usize = 4;
/// The size of a streamed event without its content, rounded up.
const EVENT_OVERHEAD_BYTES: usize = 400;

#[derive(Default)]
pub struct UsageScanner {
    /// The end of the scanned bytes, from where a usage member may be incomplete.
    pending_bytes: Vec<u8>,
    usage: Usage,
    byte_count: usize,
    event_count: usize,
}

#[derive(Deserialize)]
struct ReportedUsage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    /// Anthropic's cache counts are in addition to `input_tokens`.
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    /// OpenAI's cache count is a part of the prompt's count.
    input_tokens_details: Option<PromptDetails>,
    prompt_tokens_details: Option<PromptDetails>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
}

impl ReportedUsage {
    fn into_usage(self) -> Usage {
        let output_tokens = self.output_tokens.max(self.completion_tokens).unwrap_or(0);
        let details = self.prompt_tokens_details.or(self.input_tokens_details);
        if self.prompt_tokens.is_none() && details.is_none() {
            return Usage {
                input_tokens: self.input_tokens.unwrap_or(0),
                cache_read_tokens: self.cache_read_input_tokens.unwrap_or(0),
                cache_write_tokens: self.cache_creation_input_tokens.unwrap_or(0),
                output_tokens,
            };
        }
        let prompt_tokens = self.prompt_tokens.max(self.input_tokens).unwrap_or(0);
        let cache_read_tokens = details.and_then(|details| details.cached_tokens).unwrap_or(0).min(prompt_tokens);
        Usage {
            input_tokens: prompt_tokens - cache_read_tokens,
            cache_read_tokens,
            cache_write_tokens: 0,
            output_tokens,
        }
    }
}

impl UsageScanner {
    pub fn scan_chunk(&mut self, chunk: &[u8]) {
        self.byte_count += chunk.len();
        self.event_count += memmem::find_iter(chunk, b"data:").count();
        let mut bytes = std::mem::take(&mut self.pending_bytes);
        bytes.extend_from_slice(chunk);
        let mut pending_offset = bytes.len().saturating_sub(USAGE_KEY.len() - 1);
        for key_offset in memmem::find_iter(&bytes, USAGE_KEY) {
            let member = &bytes[key_offset..bytes.len().min(key_offset + MAX_USAGE_BYTES)];
            let value = match member[USAGE_KEY.len()..].trim_ascii_start() {
                [b':', value @ ..] => value,
                [] => &[],
                _ => continue,
            };
            match ReportedUsage::deserialize(&mut serde_json::Deserializer::from_slice(value)) {
                Ok(reported_usage) => self.merge_usage(reported_usage.into_usage()),
                Err(error) if error.is_eof() && member.len() < MAX_USAGE_BYTES => {
                    pending_offset = key_offset;
                    break;
                }
                Err(_) => {}
            }
        }
        self.pending_bytes = bytes[pending_offset..].to_vec();
    }

    /// Keeps the largest counts: a stream reports running totals, and an echoed request must not lower them.
    fn merge_usage(&mut self, usage: Usage) {
        let output_tokens = self.usage.output_tokens.max(usage.output_tokens);
        if usage.count_prompt_tokens() >= self.usage.count_prompt_tokens() {
            self.usage = usage;
        }
        self.usage.output_tokens = output_tokens;
    }

    /// The usage that the provider has reported.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Returns the reported usage, with an estimate for what the provider omitted or an incomplete response lacks.
    pub fn estimate_usage(&self, request_bytes: usize, is_streaming: bool, is_complete: bool) -> Usage {
        let mut usage = self.usage;
        if !is_complete || usage == Usage::default() {
            // An event usually has one token, but a provider may put many in one.
            let event_count = if is_streaming { self.event_count } else { 0 };
            let content_bytes = self.byte_count.saturating_sub(event_count.saturating_mul(EVENT_OVERHEAD_BYTES));
            let output_tokens = event_count + content_bytes / BYTES_PER_TOKEN;
            usage.output_tokens = usage.output_tokens.max(output_tokens as u64);
        }
        if usage.count_prompt_tokens() == 0 {
            usage.input_tokens = (request_bytes / BYTES_PER_TOKEN) as u64;
        }
        usage
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_of_each_api_is_read_at_any_chunk_size() {
        for (response, expected_counts) in [
            (
                r#"data: {"message":{"usage":{"input_tokens":5,"cache_read_input_tokens":7,"cache_creation_input_tokens":2,"output_tokens":1}}}
                   data: {"delta":{"text":"\"usage\":{\"output_tokens\":999}"}}
                   data: {"usage":{"input_tokens":null,"output_tokens":30}}"#,
                [5, 7, 2, 30],
            ),
            (
                r#"data: {"usage":null} data: {"usage" : {"prompt_tokens":12,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":8}}}"#,
                [4, 8, 0, 3],
            ),
            (
                r#"{"name":"usage","usage":{"input_tokens":12,"input_tokens_details":{"cached_tokens":99},"output_tokens":3},"tools":[{"usage":{"input_tokens":0}}]}"#,
                [0, 12, 0, 3],
            ),
            (r#"{"usage":{"input_tokens":-1},"usage":"high"}"#, [0; 4]),
        ] {
            for chunk_size in 1..=response.len() {
                let mut scanner = UsageScanner::default();
                response.as_bytes().chunks(chunk_size).for_each(|chunk| scanner.scan_chunk(chunk));
                let Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens } = scanner.usage();
                let counts = [input_tokens, cache_read_tokens, cache_write_tokens, output_tokens];
                assert_eq!(counts, expected_counts, "chunks of {chunk_size}: {response}");
            }
        }
    }

    #[test]
    fn estimate_counts_content_of_large_event() {
        let mut scanner = UsageScanner::default();
        scanner.scan_chunk(format!("data: {}", "a".repeat(40_394)).as_bytes());
        assert_eq!(scanner.estimate_usage(0, true, true).output_tokens, 10_001);
    }

    #[test]
    fn unterminated_usage_is_not_buffered_beyond_limit() {
        let mut scanner = UsageScanner::default();
        scanner.scan_chunk(br#"{"usage":{"note":""#);
        (0..100).for_each(|_| scanner.scan_chunk(&[b'a'; 1000]));
        assert!(scanner.pending_bytes.len() < MAX_USAGE_BYTES);
    }
}
