//! Unencoded descriptors, alone or as the entries of a `FileDescriptorSet`.

use super::carve::{self, CarveResult};
use super::sink::MatchSink;
use crate::location::Encoding;

pub fn decode_descriptor(input: &[u8], offset: usize, sink: &mut MatchSink) {
    let mut work_bytes = 0;
    let mut carve_result = carve::carve_descriptor(&input[offset..], &mut work_bytes);
    let carved_length = if let CarveResult::Complete(bytes) = carve_result { bytes.len() } else { 0 };
    if let Some(entry) = find_set_entry(input, offset).filter(|entry| entry.len() > carved_length)
        && carve::is_single_descriptor(entry, &mut work_bytes)
    {
        carve_result = CarveResult::Complete(entry);
    }
    sink.charge_work(work_bytes);
    sink.add_match(offset, Encoding::Raw, carve_result);
}

/// Returns the set entry that begins at `offset`, if a matching tag and length precede it.
fn find_set_entry(input: &[u8], offset: usize) -> Option<&[u8]> {
    (2..=5).find_map(|header_length| {
        let (entry, remaining) = carve::split_first_field(&input[offset.checked_sub(header_length)?..])?;
        (input.len() - remaining.len() - entry.len() == offset).then_some(entry)
    })
}
