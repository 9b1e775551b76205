//! gzip, the only compression that all Connect peers support.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::TransportError;

/// The first bytes of gzip data. Neither a protobuf message nor JSON can begin with them.
pub const MAGIC: &[u8] = b"\x1f\x8b";

/// The fastest level with dynamic Huffman codes, without which base64 does not shrink.
const LEVEL: Compression = Compression::new(2);

pub fn compress_bytes(bytes: &[u8]) -> Vec<u8> {
    compress_segments(&[bytes])
}

/// Compresses the concatenation of `segments`.
pub fn compress_segments(segments: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), LEVEL);
    let write_result = segments.iter().try_for_each(|segment| encoder.write_all(segment.as_ref()));
    write_result.and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}

/// Fails as soon as the output exceeds `max_bytes`. Connect defines empty input as an empty message.
pub fn inflate_bytes(compressed_bytes: &[u8], max_bytes: usize) -> Result<Vec<u8>, TransportError> {
    let mut inflated_bytes = Vec::new();
    if !compressed_bytes.is_empty() {
        let mut decoder = MultiGzDecoder::new(compressed_bytes).take((max_bytes as u64).saturating_add(1));
        decoder.read_to_end(&mut inflated_bytes).map_err(|_| TransportError::InvalidGzip)?;
    }
    if inflated_bytes.len() > max_bytes {
        Err(TransportError::TooLarge { limit: max_bytes })
    } else {
        Ok(inflated_bytes)
    }
}
