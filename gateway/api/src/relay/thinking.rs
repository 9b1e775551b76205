//! Removes gateway-generated thinking, which is the only edit made to a relayed body.

use std::ops::Range;

use llm::envelope;
use memchr::memmem;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::model::find_model;
use crate::api_kind::ApiKind;
use crate::json::strip_bom;

/// Returns `body` without the thinking that this gateway generated, which another provider would reject. All other
/// bytes are unchanged. Returns `None` if there is nothing to remove.
pub fn remove_gateway_thinking(api_kind: ApiKind, body: &[u8]) -> Option<Vec<u8>> {
    let removal_ranges = match api_kind {
        ApiKind::Messages => find_thinking_ranges(body)?,
        ApiKind::Responses => find_reasoning_ranges(body)?,
        // Chat reasoning is plain text, which any provider can accept or ignore.
        ApiKind::Chat => return None,
    };
    if removal_ranges.is_empty() {
        return None;
    }
    let mut edited_body = Vec::with_capacity(body.len());
    let mut copy_offset = 0;
    for range in removal_ranges {
        edited_body.extend_from_slice(&body[copy_offset..range.start]);
        copy_offset = range.end;
    }
    edited_body.extend_from_slice(&body[copy_offset..]);
    Some(edited_body)
}

/// The history array of either API, or the content array of one message.
#[derive(Deserialize)]
struct EntryArray<'a> {
    #[serde(borrow, alias = "input", alias = "content")]
    messages: Vec<&'a RawValue>,
}

fn parse_entries(json: &[u8]) -> Option<Vec<&RawValue>> {
    serde_json::from_slice::<EntryArray>(strip_bom(json)).ok().map(|array| array.messages)
}

/// Returns the opaque field of a thinking block or reasoning item (empty if absent), or `None` for other entries.
fn parse_opaque_field(entry: &RawValue) -> Option<String> {
    #[derive(Deserialize)]
    struct OpaqueFields {
        #[serde(rename = "type")]
        kind: String,
        signature: Option<String>,
        data: Option<String>,
        encrypted_content: Option<String>,
    }
    let OpaqueFields { kind, signature, data, encrypted_content } = serde_json::from_str(entry.get()).ok()?;
    let field = match &*kind {
        "thinking" => signature,
        "redacted_thinking" => data,
        "reasoning" => encrypted_content,
        _ => return None,
    };
    Some(field.unwrap_or_default())
}

fn find_thinking_ranges(body: &[u8]) -> Option<Vec<Range<usize>>> {
    // A truncated stream leaves thinking without the gateway's prefix. Claude never produces unsigned thinking and
    // rejects it, whereas other models behind this API may require theirs in the history.
    let should_remove_unsigned =
        has_empty_signature(body) && find_model(body).is_some_and(|model| model.contains("claude"));
    if !should_remove_unsigned {
        memmem::find(body, envelope::PREFIX.as_bytes())?;
    }
    let is_removable = |block| {
        parse_opaque_field(block)
            .is_some_and(|field| envelope::is_envelope(&field) || should_remove_unsigned && field.is_empty())
    };
    let thinking_finder = memmem::Finder::new(br#"thinking""#);

    let messages = parse_entries(body)?;
    let mut removal_ranges = Vec::new();
    let mut message_removal_flags = Vec::with_capacity(messages.len());
    for message in &messages {
        let json = message.get().as_bytes();
        let blocks = thinking_finder.find(json).and_then(|_| parse_entries(json)).unwrap_or_default();
        let block_removal_flags: Vec<_> = blocks.iter().map(|block| is_removable(block)).collect();
        // A message without content is also rejected, so it is removed with its last block.
        let is_emptied = !block_removal_flags.is_empty() && !block_removal_flags.contains(&false);
        if !is_emptied {
            removal_ranges.extend(compute_removal_ranges(body, &blocks, &block_removal_flags));
        }
        message_removal_flags.push(is_emptied);
    }
    removal_ranges.extend(compute_removal_ranges(body, &messages, &message_removal_flags));
    removal_ranges.sort_by_key(|range| range.start);
    Some(removal_ranges)
}

fn has_empty_signature(body: &[u8]) -> bool {
    const SIGNATURE_KEY: &[u8] = br#""signature""#;
    let key_suffixes =
        memmem::find_iter(body, SIGNATURE_KEY).map(|offset| body[offset + SIGNATURE_KEY.len()..].trim_ascii_start());
    key_suffixes
        .filter_map(|suffix| suffix.strip_prefix(b":"))
        .any(|value| value.trim_ascii_start().starts_with(br#""""#))
}

fn find_reasoning_ranges(body: &[u8]) -> Option<Vec<Range<usize>>> {
    let prefix_finder = memmem::Finder::new(envelope::PREFIX);
    prefix_finder.find(body)?;
    let items = parse_entries(body)?;
    let is_removable = |item: &&RawValue| {
        prefix_finder.find(item.get().as_bytes()).is_some()
            && parse_opaque_field(item).is_some_and(|field| envelope::is_envelope(&field))
    };
    Some(compute_removal_ranges(body, &items, &items.iter().map(is_removable).collect::<Vec<_>>()))
}

/// Returns the byte ranges in `body` of the `entries` selected by `removal_flags`, each with one adjacent comma.
fn compute_removal_ranges(body: &[u8], entries: &[&RawValue], removal_flags: &[bool]) -> Vec<Range<usize>> {
    let get_start = |index: usize| entries[index].get().as_ptr().addr() - body.as_ptr().addr();
    let get_end = |index: usize| get_start(index) + entries[index].get().len();
    let first_retained_index = removal_flags.iter().position(|is_removed| !is_removed).unwrap_or(entries.len());
    let compute_range = |index: usize| {
        if index > first_retained_index {
            get_end(index - 1)..get_end(index)
        } else if index + 1 < entries.len() {
            get_start(index)..get_start(index + 1)
        } else {
            get_start(index)..get_end(index)
        }
    };
    (0..entries.len()).filter(|&index| removal_flags[index]).map(compute_range).collect()
}
