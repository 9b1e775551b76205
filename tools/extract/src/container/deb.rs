//! Debian packages: an `ar` archive of compressed tar files.

use std::io;

use object::read::archive::ArchiveFile;

use super::context::MemberContext;

pub const MAGIC: &[u8] = b"!<arch>\ndebian-binary";

pub fn unpack_archive(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    let build_damage_error = |error| io::Error::other(format!("the deb package is truncated or damaged ({error})"));
    let archive = ArchiveFile::parse(bytes).map_err(build_damage_error)?;
    for member in archive.members().take_while(|_| !context.is_over_budget()) {
        let member = member.map_err(build_damage_error)?;
        // The start of a truncated member may still hold complete files.
        let content = member.data(bytes);
        let available_bytes = content.unwrap_or(bytes.get(member.file_range().0 as usize..).unwrap_or_default());
        context.create_child(&String::from_utf8_lossy(member.name())).open_stored_member(available_bytes);
        content.map_err(build_damage_error)?;
    }
    Ok(())
}
