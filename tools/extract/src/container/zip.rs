//! Zip files: jar, wheel, vsix, apk, nupkg, conda and the like.

use std::io::{self, Cursor};

use rayon::prelude::*;
use zip::ZipArchive;

use super::context::MemberContext;

pub const MAGIC: &[u8] = b"PK\x03\x04";

/// The size of the end of central directory record, without a comment.
const END_RECORD_BYTES: usize = 22;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Whether an archive is appended to other data, as in a self-extracting program, an executable jar or a Python zipapp.
pub fn is_appended(bytes: &[u8]) -> bool {
    bytes.last_chunk::<END_RECORD_BYTES>().is_some_and(|record| record.starts_with(b"PK\x05\x06"))
}

pub fn unpack_archive(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    let build_directory_error = |error| io::Error::other(format!("the zip file is truncated or damaged ({error})"));
    unpack_members(&Archive::new(Cursor::new(bytes)).map_err(build_directory_error)?, context);
    Ok(())
}

pub fn unpack_appended_archive(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    context.visitor.visit_content(&context.member, bytes);
    // The end record may be a coincidence, so a failure is not reported as damage.
    let _ = unpack_archive(bytes, context);
    Ok(())
}

fn unpack_members(archive: &Archive, context: &MemberContext) {
    let create_worker_state = || (archive.clone(), Vec::new());
    (0..archive.len()).into_par_iter().with_max_len(64).for_each_init(
        create_worker_state,
        |(archive, buffer), index| {
            if context.is_over_budget() {
                return;
            }
            let member = context.create_child(&archive.name_for_index(index).and_then(Result::ok).unwrap_or_default());
            let open_result = archive.by_index(index).map_err(io::Error::from).and_then(|file| {
                // Overlapping members can make the inflater read the same input repeatedly without producing output.
                context.budget.unpacking.charge_bytes(file.compressed_size().min(u32::MAX.into()) as usize);
                let size = file.size();
                member.open_compressed_member(context.meter_reader(file), size, buffer)
            });
            if let Err(error) = open_result {
                member.report_unreadable(error);
            }
        },
    );
}
