//! Compressed files and tar or cpio archives: gzip, bzip2, xz and zstd.

use std::io::{self, BufReader, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};

use super::context::{MemberContext, UnpackFn};
use super::{cpio, tar};
use crate::limits::MAX_IN_MEMORY_BYTES;

pub fn find_unpacker(bytes: &[u8]) -> Option<UnpackFn> {
    Some(match bytes {
        [0x1f, 0x8b, 0x08, ..] => |bytes, context| unpack_stream(MultiGzDecoder::new(bytes), context),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => {
            |bytes, context| unpack_stream(MultiBzDecoder::new(bytes), context)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => unpack_xz,
        // A frame, or the skippable frame with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, ..] => unpack_zstd,
        _ => return None,
    })
}

fn unpack_xz(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    let stream = Stream::new_stream_decoder(MAX_IN_MEMORY_BYTES, CONCATENATED)?;
    unpack_stream(XzDecoder::new_stream(bytes, stream), context)
}

fn unpack_zstd(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    let mut decoder = zstd::Decoder::with_buffer(bytes)?;
    // The default rejects the output of `zstd --long=31`.
    decoder.window_log_max(MAX_IN_MEMORY_BYTES.min(isize::MAX as u64).ilog2())?;
    unpack_stream(decoder, context)
}

/// A compressed archive is streamed, so that only a few members are in memory at a time.
fn unpack_stream(decoder: impl Read, context: &MemberContext) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(64 << 10, context.meter_reader(decoder));
    let mut header = Vec::new();
    reader.by_ref().take(tar::HEADER_BYTES as u64).read_to_end(&mut header)?;
    let content: &mut dyn Read = &mut header.chain(reader);
    if tar::is_tar(&header) {
        tar::unpack_stream(content, context)
    } else if cpio::is_cpio(&header) {
        cpio::unpack_stream(content, context)
    } else {
        context.create_child("").open_compressed_member(content, 0, &mut Vec::new())
    }
}
