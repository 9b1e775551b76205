//! The front end for generated JavaScript and TypeScript: finds the scripts that the `javascript` crate reads.

use std::ops::Range;
use std::sync::LazyLock;

use javascript::{MAX_SCRIPT_BYTES, Marker, Script, ScriptError};
use memchr::memmem;

use super::interface::{GroupFrontEnd, Member, RecoveredFile, Recovery, SiblingReader};
use crate::location::{Encoding, SkippedInput};
use crate::search::{self, PatternSet};

pub const FRONT_END: GroupFrontEnd = GroupFrontEnd { select_ranges, recover_files };

/// A binary is probed for text at this interval instead of being searched, so that most cost almost nothing.
const PROBE_INTERVAL_BYTES: usize = 4096;
const PROBE_BYTES: usize = 32;

/// The length of the longest chain of imports that is followed through scripts without a marker.
const MAX_UNMARKED_IMPORT_DEPTH: usize = 3;

fn select_ranges(path: &str, bytes: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = if javascript::has_script_extension(path) {
        Vec::from_iter(contains_marker(bytes).then_some(0..bytes.len()))
    } else if path.ends_with(".map") || find_marked_runs(bytes, PROBE_INTERVAL_BYTES).next().is_none() {
        // A source map only repeats the markers of its script.
        Vec::new()
    } else {
        // An executable with one script may have short chunks too.
        find_marked_runs(bytes, PROBE_BYTES).collect()
    };
    // One byte beyond the limit suffices to report it.
    ranges.iter_mut().for_each(|range| range.end = range.end.min(range.start + MAX_SCRIPT_BYTES + 1));
    ranges
}

/// Returns the runs of text that contain a marker. A run ends at a NUL, as the scripts in an executable do.
fn find_marked_runs(bytes: &[u8], interval_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end_offset = 0;
    let runs = (0..bytes.len()).step_by(interval_bytes).filter_map(move |offset| {
        (offset >= end_offset).then(|| find_text_run(bytes, offset))?.inspect(|run| end_offset = run.end)
    });
    runs.filter(|run| contains_marker(&bytes[run.clone()]))
}

fn find_text_run(bytes: &[u8], offset: usize) -> Option<Range<usize>> {
    let is_text = bytes[offset..].iter().take(PROBE_BYTES).all(|&byte| byte >= b' ' || byte.is_ascii_whitespace());
    is_text.then(|| {
        let start = memchr::memrchr(0, &bytes[..offset]).map_or(0, |index| index + 1);
        start..memchr::memchr(0, &bytes[offset..]).map_or(bytes.len(), |length| offset + length)
    })
}

fn contains_marker(text: &[u8]) -> bool {
    static MARKERS: LazyLock<(Vec<&Marker>, PatternSet)> = LazyLock::new(|| {
        let markers: Vec<_> = javascript::iter_markers().collect();
        let patterns = PatternSet::new(&markers.iter().map(|marker| marker.prefix.as_bytes()).collect::<Vec<_>>());
        (markers, patterns)
    });
    let (markers, patterns) = &*MARKERS;
    let is_marker_at = |marker: &Marker, offset: usize| {
        let Some(rest) = text[offset..].strip_prefix(marker.prefix.as_bytes()) else { return false };
        // `no:` is also the end of `errno:`.
        let is_inside_word =
            text[offset].is_ascii_lowercase() && text[..offset].last().is_some_and(u8::is_ascii_alphabetic);
        !is_inside_word
            && memmem::find(&rest[..rest.len().min(Marker::MAX_GAP_BYTES)], marker.suffix.as_bytes()).is_some()
    };
    let marker_offsets = search::search_blocks(text, |block, marker_offsets| {
        if marker_offsets.is_empty() {
            // Several markers may begin at one offset.
            let mut offsets = block.find_patterns(patterns).map(|(_, offset)| offset);
            marker_offsets.extend(offsets.find(|&offset| markers.iter().any(|marker| is_marker_at(marker, offset))));
        }
    });
    !marker_offsets.is_empty()
}

fn read_scripts(members: &[&Member]) -> javascript::Recovery {
    let paths: Vec<_> = members.iter().map(|member| member.input_path.get_path()).collect();
    let texts: Vec<_> = members.iter().map(|member| String::from_utf8_lossy(&member.bytes)).collect();
    let scripts: Vec<_> = paths.iter().zip(&texts).map(|(path, text)| Script { path, text }).collect();
    javascript::recover_files(&scripts)
}

fn recover_files(marked_members: &[Member], read_siblings: SiblingReader) -> Recovery {
    let mut siblings = Vec::new();
    let mut recovery = read_scripts(&Vec::from_iter(marked_members));
    // A script that only re-exports types has no marker, so imports are read while they may resolve something.
    for _ in 0..MAX_UNMARKED_IMPORT_DEPTH {
        let mut reconstructions = recovery.files.iter().filter_map(|(_, file)| file.reconstruction());
        if recovery.missing_paths.is_empty()
            || reconstructions.all(|reconstruction| reconstruction.unresolved.is_empty())
        {
            break;
        }
        let imports = read_siblings(&|input_path| {
            let path = input_path.get_path();
            javascript::has_script_extension(path) && recovery.missing_paths.contains(path)
        });
        if imports.is_empty() {
            break;
        }
        siblings.extend(imports);
        recovery = read_scripts(&Vec::from_iter(marked_members.iter().chain(&siblings)));
    }
    let members = Vec::from_iter(marked_members.iter().chain(&siblings));
    let javascript::Recovery { files, errors, .. } = recovery;
    let locate_file = |(index, file): (usize, _)| RecoveredFile {
        file,
        location: members[index].build_location(0, Encoding::Javascript),
    };
    // Documentation and other languages contain markers too.
    let is_relevant = |(index, error): &(usize, ScriptError)| {
        marked_members.get(*index).is_some_and(|member| {
            !matches!(error, ScriptError::Syntax(_)) || javascript::has_script_extension(member.input_path.get_path())
        })
    };
    let locate_error = |(index, error): (usize, ScriptError)| SkippedInput {
        input_path: members[index].input_path.clone(),
        reason: error.to_string(),
    };
    Recovery {
        files: files.into_iter().map(locate_file).collect(),
        skipped_inputs: errors.into_iter().filter(is_relevant).map(locate_error).collect(),
    }
}
