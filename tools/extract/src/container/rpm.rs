//! RPM packages: a lead, two headers, and a compressed cpio archive.

use std::io;

use super::context::MemberContext;

pub const MAGIC: &[u8] = b"\xed\xab\xee\xdb";

const LEAD_BYTES: usize = 96;
const HEADER_MAGIC: &[u8] = b"\x8e\xad\xe8\x01";
const INDEX_ENTRY_BYTES: u64 = 16;

pub fn unpack_archive(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    let payload = find_payload(bytes)
        .ok_or_else(|| io::Error::other("the headers of the rpm package are truncated or damaged"))?;
    context.create_child("").open_stored_member(payload);
    Ok(())
}

/// Only the sizes of the headers are needed. The `rpm` crate parses their entries, and panics on a damaged one.
fn find_payload(bytes: &[u8]) -> Option<&[u8]> {
    // The first header holds the signatures, and is padded to a multiple of 8 bytes.
    let header_offset = find_header_end(bytes, LEAD_BYTES)?.next_multiple_of(8);
    bytes.get(find_header_end(bytes, header_offset)?..).filter(|payload| !payload.is_empty())
}

fn find_header_end(bytes: &[u8], offset: usize) -> Option<usize> {
    let [_reserved, entry_count, data_size, ..] = *bytes.get(offset..)?.strip_prefix(HEADER_MAGIC)?.as_chunks().0
    else {
        return None;
    };
    let [entry_count, data_size] = [entry_count, data_size].map(|number| u64::from(u32::from_be_bytes(number)));
    let end = offset as u64 + 16 + INDEX_ENTRY_BYTES * entry_count + data_size;
    (end <= bytes.len() as u64).then_some(end as usize)
}
