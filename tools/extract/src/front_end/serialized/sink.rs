//! Collects the matches of the decoders.

use super::carve::{self, CarveResult};
use crate::front_end::interface::{DescriptorContent, DescriptorMatch};
use crate::limits::ByteBudget;
use crate::location::Encoding;

/// Carves decoded bytes into matches, and charges the work to `budget`.
pub struct MatchSink<'a> {
    pub matches: &'a mut Vec<DescriptorMatch>,
    pub budget: &'a ByteBudget,
}

impl MatchSink<'_> {
    /// Work up to this size per anchor is linear in the input, so it skips the contended atomic counter.
    const UNMETERED_WORK_BYTES: usize = 256;

    /// Limits the number of descriptors, each of which occupies about 2 KB once linked.
    const MATCH_OVERHEAD_BYTES: usize = 256;

    /// Charges `work_bytes` to the budget, and returns whether decoding may continue.
    pub fn charge_work(&mut self, work_bytes: usize) -> bool {
        if work_bytes > Self::UNMETERED_WORK_BYTES {
            self.budget.charge_bytes(work_bytes);
        }
        !self.budget.is_exceeded()
    }

    pub fn add_match(&mut self, offset: usize, encoding: Encoding, carve_result: CarveResult) {
        let content = match carve_result {
            CarveResult::Complete(bytes) if self.charge_work(Self::MATCH_OVERHEAD_BYTES + bytes.len()) => {
                DescriptorContent::Complete(bytes.to_vec())
            }
            CarveResult::Damaged(name) if self.charge_work(Self::MATCH_OVERHEAD_BYTES) => {
                DescriptorContent::Damaged(name.to_owned())
            }
            _ => return,
        };
        self.matches.push(DescriptorMatch { offset, encoding, content });
    }

    /// Carves the descriptor or descriptor set at the start of `bytes`, if there is one.
    pub fn carve_bytes(&mut self, offset: usize, encoding: Encoding, bytes: &[u8]) {
        let mut work_bytes = bytes.len();
        if carve::is_descriptor_set(bytes) {
            let mut remaining = bytes;
            while let Some((entry, following)) = carve::split_first_field(remaining)
                && carve::is_single_descriptor(entry, &mut work_bytes)
            {
                self.add_match(offset, encoding, CarveResult::Complete(entry));
                remaining = following;
            }
        } else {
            self.add_match(offset, encoding, carve::carve_descriptor(bytes, &mut work_bytes));
        }
        self.charge_work(work_bytes);
    }

    /// Like [`Self::carve_bytes`], but decodes `bytes` lazily.
    pub fn carve_stream(&mut self, offset: usize, encoding: Encoding, bytes: impl Iterator<Item = u8>) {
        self.carve_bytes(offset, encoding, &carve::stream::read_descriptor_bytes(bytes));
    }
}
