//! The front end for serialized descriptors, in the encodings in which code generators store them.
//!
//! Each encoding has a [`DecodeFn`], called at every occurrence of its anchor, a fixed byte string. File names and
//! headers are ignored, so descriptors are found in any file type.

mod array;
mod base64;
mod carve;
mod dotnet;
mod go;
mod gzip;
mod java;
mod latin1;
mod literal;
mod php;
mod raw;
mod sink;

use std::cmp::Reverse;
use std::sync::LazyLock;

use self::sink::MatchSink;
use super::interface::{DescriptorMatch, ProgressCallback};
use crate::limits::ByteBudget;
use crate::location::Encoding;
use crate::search::{self, PatternSet};

/// Decodes the descriptors at an anchor, given the input and the anchor's offset, and adds them to the sink.
type DecodeFn = fn(&[u8], usize, &mut MatchSink);

/// Raw and Latin-1 descriptors are anchored at their first tag instead, and a Java class at offset 0.
const ANCHORS: [(&[u8], DecodeFn); 12] = [
    (gzip::MAGIC, gzip::decode_member),
    (literal::ANCHOR, literal::decode_literal),
    (b"\"C", base64::decode_literal),
    (b"'C", base64::decode_literal),
    (b"`C", base64::decode_literal),
    (b"C\0", base64::decode_utf16_literal),
    (dotnet::MAGIC, dotnet::decode_assembly),
    (b"0x0a", array::decode_number_list),
    (b"0x0A", array::decode_number_list),
    (b"0x1f", array::decode_number_list),
    (b"10u8", array::decode_number_list),
    (php::ANCHOR, php::decode_call_argument),
];

/// Returns every descriptor in `input`. Stops once `budget` is exceeded.
pub fn find_descriptors(input: &[u8], budget: &ByteBudget, progress: ProgressCallback) -> Vec<DescriptorMatch> {
    static PATTERNS: LazyLock<PatternSet> = LazyLock::new(|| PatternSet::new(&ANCHORS.map(|(anchor, _)| anchor)));
    let mut matches = search::search_blocks(input, |block, matches| {
        progress(block.get_size());
        let mut sink = MatchSink { matches, budget };
        let start_offsets =
            block.find_byte(carve::FIRST_TAG).filter(|&offset| carve::starts_with_name(&input[offset..]));
        for offset in start_offsets.take_while(|_| !budget.is_exceeded()) {
            raw::decode_descriptor(input, offset, &mut sink);
            latin1::decode_text(input, offset, &mut sink);
        }
        for (anchor_index, offset) in block.find_patterns(&PATTERNS).take_while(|_| !budget.is_exceeded()) {
            let (_, decode_match) = ANCHORS[anchor_index];
            decode_match(input, offset, &mut sink);
        }
    });
    java::decode_class(input, 0, &mut MatchSink { matches: &mut matches, budget });
    remove_overlapping_matches(&mut matches);
    go::check_programs(input, &mut MatchSink { matches: &mut matches, budget });
    matches
}

/// Keeps the longest of overlapping matches. Encoded text also parses as the first fields of a raw descriptor, and the
/// end of a raw descriptor may parse as another one.
fn remove_overlapping_matches(matches: &mut Vec<DescriptorMatch>) {
    matches.sort_by_key(|descriptor_match| {
        (descriptor_match.offset, Reverse(descriptor_match.get_size()), descriptor_match.encoding)
    });
    let (mut previous_match, mut end_offset) = (None, 0);
    matches.retain(|descriptor_match| {
        let DescriptorMatch { offset, encoding, .. } = *descriptor_match;
        let is_overlapping = match previous_match {
            // The entries of one decoded set share an offset and an encoding.
            Some((previous_offset, previous_encoding)) if previous_offset == offset => previous_encoding != encoding,
            _ => offset < end_offset,
        };
        if is_overlapping {
            return false;
        }
        previous_match = Some((offset, encoding));
        // Only these encodings contain unescaped bytes, which can match again at a later offset.
        if matches!(encoding, Encoding::Raw | Encoding::Php) {
            end_offset = end_offset.max(offset) + descriptor_match.get_size();
        }
        true
    });
}

#[cfg(test)]
mod tests;
