//! Tar files, such as npm packages and container images.

use std::io::{self, Cursor, Read};

use tar::{Archive, Entry};

use super::context::MemberContext;
use super::queue::run_with_queue;

pub const HEADER_BYTES: usize = 512;

pub fn is_tar(bytes: &[u8]) -> bool {
    matches!(bytes.get(257..263), Some(b"ustar\0" | b"ustar "))
}

pub fn unpack_archive(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    for entry in Archive::new(Cursor::new(bytes)).entries_with_seek()?.take_while(|_| !context.is_over_budget()) {
        let entry = entry?;
        if let Some(name) = get_file_name(&entry) {
            let content = bytes
                .get(entry.raw_file_position() as usize..)
                .and_then(|remaining| remaining.get(..entry.size() as usize));
            context.create_child(&name).open_stored_member(content.ok_or(io::ErrorKind::UnexpectedEof)?);
        }
    }
    Ok(())
}

pub fn unpack_stream(stream: &mut dyn Read, context: &MemberContext) -> io::Result<()> {
    run_with_queue(context, |queue| {
        for entry in Archive::new(stream).entries()?.take_while(|_| !context.is_over_budget()) {
            let entry = entry?;
            if let Some(name) = get_file_name(&entry) {
                let size = entry.size();
                queue.push_member(&name, entry, size)?;
            }
        }
        Ok(())
    })
}

/// Returns `None` unless `entry` is a regular file.
fn get_file_name(entry: &Entry<impl Read>) -> Option<String> {
    entry.header().entry_type().is_file().then(|| String::from_utf8_lossy(&entry.path_bytes()).into_owned())
}
