//! The front end for `.proto` source.

mod import_names;

use std::collections::HashSet;
use std::ops::Range;

use rayon::iter::Either;
use rayon::prelude::*;
use schema::DescriptorFile;
use schema::model::FileProto;

use self::import_names::{SourceFile, assign_import_names};
use super::interface::{GroupFrontEnd, Member, RecoveredFile, Recovery, SiblingReader};
use crate::limits::MAX_DESCRIPTOR_BYTES;
use crate::location::{Encoding, SkippedInput};
use crate::source_files::has_source_extension;

pub const FRONT_END: GroupFrontEnd = GroupFrontEnd { select_ranges, recover_files };

/// The number of leading bytes that decide whether a member is text.
const SAMPLE_BYTES: usize = 4096;

fn select_ranges(path: &str, bytes: &[u8]) -> Vec<Range<usize>> {
    let is_source = if has_source_extension(path) {
        // Serialized messages are also saved under this extension. UTF-16 is retained, so that it is reported.
        let is_binary =
            bytes.iter().take(SAMPLE_BYTES).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
        !is_binary || matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
    } else {
        // A pipe has no extension.
        !path.contains(['.', '/']) && schema::starts_with_syntax(bytes)
    };
    // One byte beyond the limit suffices to report it.
    Vec::from_iter(is_source.then(|| 0..bytes.len().min(MAX_DESCRIPTOR_BYTES + 1)))
}

fn recover_files(members: &[Member], _: SiblingReader) -> Recovery {
    let (sources, mut skipped_inputs): (Vec<_>, Vec<_>) =
        members.par_iter().partition_map(|member| match parse_member(member) {
            Ok(proto) => Either::Left(SourceFile { member, proto }),
            Err(reason) => Either::Right(build_skipped_input(member, reason)),
        });
    let names = assign_import_names(&sources);
    let imports: HashSet<_> =
        sources.iter().flat_map(|source| source.proto.iter_imports()).map(str::to_owned).collect();
    let imported_texts: HashSet<_> = sources
        .iter()
        .zip(&names)
        .filter(|(_, name)| imports.contains(*name))
        .map(|(source, _)| &source.member.bytes)
        .collect();
    let mut files = Vec::new();
    for (SourceFile { member, proto }, name) in sources.into_iter().zip(names) {
        // A copy of an imported file, under a name that nothing imports, would only conflict with it.
        if !imports.contains(&name) && imported_texts.contains(&member.bytes) {
            continue;
        }
        match DescriptorFile::from_source(name, proto) {
            Ok(file) => files.push(RecoveredFile { file, location: member.build_location(0, Encoding::Proto) }),
            Err(error) => skipped_inputs.push(build_skipped_input(member, error.to_string())),
        }
    }
    Recovery { files, skipped_inputs }
}

fn parse_member(member: &Member) -> Result<FileProto, String> {
    if member.bytes.len() > MAX_DESCRIPTOR_BYTES {
        return Err(format!("it exceeds the limit of {} MiB", MAX_DESCRIPTOR_BYTES >> 20));
    }
    schema::parse_source(&member.bytes).map_err(|error| error.to_string())
}

fn build_skipped_input(member: &Member, reason: String) -> SkippedInput {
    SkippedInput { input_path: member.input_path.clone(), reason: format!("cannot compile the source: {reason}") }
}
