//! Opens nested archives in memory. Formats are detected by content, not by file name.

mod asar;
mod compression;
mod context;
mod cpio;
mod deb;
mod queue;
mod rpm;
mod tar;
mod zip;

pub use self::context::MemberVisitor;
use self::context::{MemberContext, UnpackFn};
use crate::limits::InputBudget;

/// Calls `visitor` for each member of `bytes` that is not an archive, in unspecified order.
pub fn walk_members(bytes: &[u8], budget: &InputBudget, visitor: &dyn MemberVisitor) {
    MemberContext::new(budget, visitor, find_unpacker).open_member(bytes);
}

pub fn is_archive(bytes: &[u8]) -> bool {
    find_unpacker(bytes).is_some()
}

fn find_unpacker(bytes: &[u8]) -> Option<UnpackFn> {
    Some(match bytes {
        _ if let Some(unpack_archive) = compression::find_unpacker(bytes) => unpack_archive,
        _ if bytes.starts_with(deb::MAGIC) => deb::unpack_archive,
        _ if bytes.starts_with(rpm::MAGIC) => rpm::unpack_archive,
        _ if bytes.starts_with(zip::MAGIC) => zip::unpack_archive,
        _ if tar::is_tar(bytes) => tar::unpack_archive,
        _ if cpio::is_cpio(bytes) => cpio::unpack_archive,
        _ if asar::is_asar(bytes) => asar::unpack_archive,
        _ if zip::is_appended(bytes) => zip::unpack_appended_archive,
        _ => return None,
    })
}

#[cfg(test)]
mod tests;
