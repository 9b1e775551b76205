//! Searches a large input for many patterns while reading it from memory only once.

use std::iter;

use aho_corasick::{AhoCorasick, Input, MatchKind, packed};
use rayon::prelude::*;

/// Small enough to stay in the processor's cache from one search to the next.
const BLOCK_BYTES: usize = 32 << 10;

/// The unit of work of one thread: one huge page, so that threads do not fault on each other's pages.
const PARTITION_BYTES: usize = 2 << 20;

/// Byte strings that are searched for in one pass, which is several times faster than one pass for each.
pub struct PatternSet {
    searcher: Searcher,
    max_pattern_length: usize,
}

enum Searcher {
    Simd(packed::Searcher),
    /// For processors without the required SIMD instructions.
    Portable(AhoCorasick),
}

impl PatternSet {
    pub fn new(patterns: &[&[u8]]) -> Self {
        let searcher = packed::Searcher::new(patterns).map(Searcher::Simd).unwrap_or_else(|| {
            let automaton = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(patterns);
            Searcher::Portable(automaton.expect("a few short patterns fit in any automaton"))
        });
        Self { searcher, max_pattern_length: patterns.iter().map(|pattern| pattern.len()).max().unwrap_or(0) }
    }
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    haystack: &'a [u8],
    start: usize,
}

impl Block<'_> {
    pub fn get_size(self) -> usize {
        BLOCK_BYTES.min(self.haystack.len() - self.start)
    }

    /// Returns the offsets of `byte` in this block, relative to the start of the haystack.
    pub fn find_byte(self, byte: u8) -> impl Iterator<Item = usize> {
        memchr::memchr_iter(byte, &self.haystack[self.start..][..self.get_size()])
            .map(move |offset| self.start + offset)
    }

    /// Returns the pattern index and the offset of each match that begins in this block.
    pub fn find_patterns(self, patterns: &PatternSet) -> impl Iterator<Item = (usize, usize)> {
        let (mut search_offset, end) = (self.start, self.start + self.get_size());
        let haystack = &self.haystack[..self.haystack.len().min(end + patterns.max_pattern_length)];
        iter::from_fn(move || {
            let pattern_match = match &patterns.searcher {
                Searcher::Simd(searcher) => searcher.find_in(haystack, (search_offset..haystack.len()).into()),
                Searcher::Portable(searcher) => searcher.find(Input::new(haystack).range(search_offset..)),
            }?;
            search_offset = pattern_match.start() + 1;
            (pattern_match.start() < end).then_some((pattern_match.pattern().as_usize(), pattern_match.start()))
        })
    }
}

/// Calls `search_block` for each block of `haystack` in parallel, and concatenates the results in block order.
pub fn search_blocks<T: Send>(haystack: &[u8], search_block: impl Fn(Block, &mut Vec<T>) + Sync) -> Vec<T> {
    let search_partition = |partition_index: usize| {
        let mut matches = Vec::new();
        for start in (partition_index * PARTITION_BYTES..haystack.len().min((partition_index + 1) * PARTITION_BYTES))
            .step_by(BLOCK_BYTES)
        {
            search_block(Block { haystack, start }, &mut matches);
        }
        matches
    };
    if haystack.len() <= PARTITION_BYTES {
        return search_partition(0);
    }
    (0..haystack.len().div_ceil(PARTITION_BYTES))
        .into_par_iter()
        .with_max_len(1)
        .flat_map_iter(search_partition)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_finds_each_match_once_across_block_boundaries() {
        let expected =
            [0, BLOCK_BYTES - 3, 2 * BLOCK_BYTES - 1, 3 * BLOCK_BYTES, PARTITION_BYTES - 2, 2 * PARTITION_BYTES - 3];
        let mut haystack = vec![0; 2 * PARTITION_BYTES];
        expected.iter().for_each(|&offset| haystack[offset..offset + 3].copy_from_slice(b"abc"));
        let patterns = PatternSet::new(&[b"xyz", b"abc"]);
        assert_eq!(
            search_blocks(&haystack, |block, matches| matches.extend(block.find_patterns(&patterns))),
            expected.map(|offset| (1, offset))
        );
        assert_eq!(search_blocks(&haystack, |block, matches| matches.extend(block.find_byte(b'a'))), expected);
    }
}
