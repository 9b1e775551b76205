//! Electron's asar: a JSON directory in a Chromium pickle, followed by the files' bytes.

use std::collections::BTreeMap;
use std::io;

use rayon::prelude::*;
use serde::Deserialize;

use super::context::MemberContext;

const JSON_OFFSET: usize = 16;

#[derive(Deserialize)]
struct DirectoryEntry {
    #[serde(default)]
    files: BTreeMap<String, DirectoryEntry>,
    /// A decimal number. Absent for directories, links and files stored outside the archive.
    offset: Option<String>,
    #[serde(default)]
    size: usize,
}

pub fn is_asar(bytes: &[u8]) -> bool {
    bytes.starts_with(&[4, 0, 0, 0]) && bytes.get(JSON_OFFSET..).is_some_and(|json| json.starts_with(br#"{"files":"#))
}

pub fn unpack_archive(bytes: &[u8], context: &MemberContext) -> io::Result<()> {
    let (json, payload) = split_header_and_payload(bytes).ok_or(io::ErrorKind::UnexpectedEof)?;
    unpack_directory(&serde_json::from_slice(json)?, "", payload, context);
    Ok(())
}

fn split_header_and_payload(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let read_u32_at = |offset: usize| Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize);
    Some((bytes.get(JSON_OFFSET..)?.get(..read_u32_at(12)?)?, bytes.get(8..)?.get(read_u32_at(4)?..)?))
}

fn unpack_directory(parent: &DirectoryEntry, path: &str, payload: &[u8], context: &MemberContext) {
    parent.files.par_iter().filter(|_| !context.is_over_budget()).for_each(|(name, entry)| {
        let path = format!("{path}{name}");
        let member = context.create_child(&path);
        let Some(offset) = &entry.offset else { return unpack_directory(entry, &format!("{path}/"), payload, context) };
        match offset.parse::<usize>().ok().and_then(|offset| payload.get(offset..)?.get(..entry.size)) {
            Some(content) => member.open_stored_member(content),
            None => {
                member.report_unreadable(format_args!("offset {offset} and size {} exceed the archive", entry.size))
            }
        }
    });
}
