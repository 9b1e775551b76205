//! Individually gzipped descriptors, as golang/protobuf before 1.4 and gogo store them.

use std::io::Read;

use flate2::bufread::GzDecoder;

use super::carve;
use super::sink::MatchSink;
use crate::limits::MAX_DESCRIPTOR_BYTES;
use crate::location::Encoding;

pub const MAGIC: &[u8] = b"\x1f\x8b\x08";

const RESERVED_FLAGS: u8 = 0xe0;

/// Initializing an inflater takes about as long as reading this many bytes.
const SETUP_COST_BYTES: usize = 1024;

pub fn decode_member(input: &[u8], offset: usize, sink: &mut MatchSink) {
    inflate_member(&input[offset..], offset, sink);
}

/// Inflates and carves `member`, whose encoded form begins at `offset` in the input.
pub fn inflate_member(member: &[u8], offset: usize, sink: &mut MatchSink) {
    if member.get(MAGIC.len()).is_none_or(|flags| flags & RESERVED_FLAGS != 0) {
        return;
    }
    let mut inflater = GzDecoder::new(member);
    let mut bytes = Vec::new();
    let mut read_bytes = |bytes: &mut Vec<u8>, limit: usize| inflater.by_ref().take(limit as u64).read_to_end(bytes);
    // The checksum comes last, so a damaged member may already have produced a plausible descriptor.
    let is_complete = read_bytes(&mut bytes, carve::PREFIX_BYTES).is_ok()
        && carve::is_descriptor_prefix(&bytes)
        && read_bytes(&mut bytes, MAX_DESCRIPTOR_BYTES).is_ok();
    sink.charge_work(SETUP_COST_BYTES + member.len() - inflater.get_ref().len());
    if is_complete {
        sink.carve_bytes(offset, Encoding::Gzip, &bytes);
    } else {
        sink.charge_work(bytes.len());
        sink.add_match(offset, Encoding::Gzip, carve::identify_damaged_descriptor(&bytes));
    }
}
