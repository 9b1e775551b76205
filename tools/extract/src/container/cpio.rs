//! cpio archives in the `newc` format, which are the payload of RPM packages.

use std::io::{self, Read};

use cpio::NewcReader;

use super::context::MemberContext;
use super::queue::run_with_queue;

const HEADER_BYTES: usize = 110;

pub fn is_cpio(bytes: &[u8]) -> bool {
    matches!(bytes.first_chunk(), Some(b"070701" | b"070702"))
        && bytes.first_chunk::<HEADER_BYTES>().is_some_and(|header| header.iter().all(u8::is_ascii_hexdigit))
        // A text of digits has no zero byte after the first name.
        && bytes[HEADER_BYTES..].iter().take(4096).any(|&byte| byte == 0)
}

pub fn unpack_archive(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    unpack_stream(&mut context.meter_reader(bytes), context)
}

pub fn unpack_stream(stream: &mut dyn Read, context: &MemberContext) -> io::Result<()> {
    run_with_queue(context, |queue| {
        while !context.is_over_budget() {
            let mut reader = NewcReader::new(&mut *stream)?;
            let entry = reader.entry().clone();
            if entry.is_trailer() {
                break;
            }
            // Directories, and all but the last of several hard links, are empty.
            if entry.file_size() > 0 {
                queue.push_member(entry.name().trim_start_matches("./"), &mut reader, entry.file_size().into())?;
            }
            reader.finish()?;
        }
        Ok(())
    })
}
