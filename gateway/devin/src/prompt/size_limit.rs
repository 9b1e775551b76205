//! The upstream's limits on the size of a request, and the failure for a prompt that is too long.

use llm::{DroppedParameters, Failure, FailureKind, FailureStage};
use rpc::gzip;

use super::encoded::EncodedPrompt;
use super::media;

/// Room for the fields that each attempt adds, and for search results.
const MARGIN_BYTES: usize = 128 << 10;
/// The limit after decompression (R50).
const MAX_PROMPT_BYTES: usize = (32 << 20) - MARGIN_BYTES;
/// The front proxy's limit on the body as it is sent (R61).
const MAX_COMPRESSED_BYTES: usize = (10 << 20) - MARGIN_BYTES;
/// Media is omitted in steps of this size, so that the prompt's prefix stays cached over several turns.
const OMISSION_STEP_BYTES: usize = 2 << 20;
/// Assumed for a model whose context window is not in the catalog.
const DEFAULT_CONTEXT_TOKENS: u64 = 200_000;

/// Replaces the oldest media by notes until `prompt` is within the limits. The last message retains its media if
/// `has_new_attachment`. CPU-bound for a prompt of several megabytes.
pub fn fit_to_size_limit(
    prompt: &mut EncodedPrompt,
    has_new_attachment: bool,
    dropped_parameters: &mut DroppedParameters,
) -> Result<(), Failure> {
    let mut omitted_bytes = 0;
    while let excess_bytes @ 1.. = count_excess_bytes(&prompt.bytes) {
        let previous_bytes = omitted_bytes;
        let target_bytes = (omitted_bytes + excess_bytes).next_multiple_of(OMISSION_STEP_BYTES);
        *prompt = prompt.apply_edit(|chat| {
            let messages = &mut chat.chat_message_prompts;
            let last_media_index = messages.iter().rposition(|message| media::count_attachments(message) > 0);
            let end_index = last_media_index.map_or(0, |index| index + usize::from(!has_new_attachment));
            for message in &mut messages[..end_index] {
                omitted_bytes += media::omit_first_media(message, target_bytes.saturating_sub(omitted_bytes));
            }
        });
        if omitted_bytes == previous_bytes {
            let message = format!(
                "the request exceeds the upstream's limit (10 MiB as sent, 32 MiB inflated) by {excess_bytes} bytes"
            );
            return Err(Failure { stage: FailureStage::RequestBuild, message, ..build_overflow_failure(prompt) });
        }
        dropped_parameters.insert_if(true, "oldest_media");
    }
    Ok(())
}

fn count_excess_bytes(prompt_bytes: &[u8]) -> usize {
    match prompt_bytes.len() {
        length if length <= MAX_COMPRESSED_BYTES => 0,
        length if length <= MAX_PROMPT_BYTES => {
            gzip::compress_bytes(prompt_bytes).len().saturating_sub(MAX_COMPRESSED_BYTES)
        }
        length => length - MAX_PROMPT_BYTES,
    }
}

/// Has token counts although the upstream reports none, because clients compact only if they get them.
pub fn build_overflow_failure(prompt: &EncodedPrompt) -> Failure {
    let context_tokens = prompt.adapted_model.as_ref().and_then(|spec| spec.model.context_tokens);
    let limit = context_tokens.unwrap_or(DEFAULT_CONTEXT_TOKENS);
    // The prompt does not fit, so an estimate within the limit is too low.
    let tokens = if prompt.estimated_tokens > limit { prompt.estimated_tokens } else { limit + limit.div_ceil(20) };
    let message = format!("prompt is too long: {tokens} tokens > {limit} maximum");
    Failure::new(FailureKind::ContextOverflow { tokens, limit }, FailureStage::ProviderStream, message)
}
