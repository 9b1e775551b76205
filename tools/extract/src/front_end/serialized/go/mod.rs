//! Checks the descriptors found in a Go program against the names of its functions, and recovers missing ones.

mod init_stores;
mod marshalers;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use machine::Image;
use machine::go::{FunctionTable, MAX_NAME_BYTES};

use super::carve;
use super::sink::MatchSink;
use crate::front_end::interface::{DescriptorContent, DescriptorMatch};
use crate::location::Encoding;
use crate::search::{self, PatternSet};

/// protoc-gen-go registers `a/b.proto` in a function named `file_a_b_proto_init`.
const INIT_SUFFIX: &str = "_proto_init";

pub fn check_programs(input: &[u8], sink: &mut MatchSink) {
    for image in Image::parse_all(input) {
        let Some(table) = FunctionTable::from_image(&image) else { continue };
        let names = list_generated_functions(table.names.bytes);
        let packages: HashSet<_> = list_incomplete_files(&names, sink.matches).map(|(package, ..)| package).collect();
        if !packages.is_empty() {
            init_stores::recover_descriptors(&image, &table, &packages, sink);
        }
        let missing_files = list_incomplete_files(&names, sink.matches)
            // The linker stores identical descriptors once, so one copy can serve several functions.
            .filter(|&(.., found_count)| found_count == 0)
            .map(|(_, function_name, _)| DescriptorContent::Missing(function_name.to_owned()));
        let reports: Vec<_> = missing_files.chain(marshalers::find_undescribed_types(&names, sink.matches)).collect();
        let build_match = |content| DescriptorMatch { offset: table.names.offset, encoding: Encoding::Code, content };
        sink.matches.extend(reports.into_iter().map(build_match));
    }
}

/// Lists the names that contain the name of a function or method that a protobuf generator writes.
fn list_generated_functions(names: &[u8]) -> Vec<&str> {
    static PATTERNS: LazyLock<PatternSet> = LazyLock::new(|| {
        PatternSet::new(&[b"_proto_init\0", b"MarshalToSizedBuffer", b"Unmarshal\0", b"UnmarshalVT\0"])
    });
    let read_name_at = |offset: usize| {
        let window_start = offset.saturating_sub(MAX_NAME_BYTES);
        let start = window_start + memchr::memrchr(0, &names[window_start..offset])? + 1;
        let length = names[offset..].iter().take(MAX_NAME_BYTES).position(|&byte| byte == 0)?;
        str::from_utf8(&names[start..offset + length]).ok()
    };
    search::search_blocks(names, |block, matches| {
        matches.extend(block.find_patterns(&PATTERNS).filter_map(|(_, offset)| read_name_at(offset)));
    })
}

/// Lists the package and name of each init function for whose file `matches` has fewer descriptors than there are
/// such functions, and the number of those descriptors.
fn list_incomplete_files<'a>(
    function_names: &[&'a str],
    matches: &[DescriptorMatch],
) -> impl Iterator<Item = (&'a str, &'a str, usize)> + use<'a> {
    let mut init_functions: HashMap<&str, (Vec<_>, usize)> = HashMap::new();
    for &name in function_names.iter().filter(|name| name.ends_with(INIT_SUFFIX)) {
        if let Some((package, short_name)) = name.rsplit_once('.')
            && let Some(file_identifier) = short_name.strip_prefix("file_").and_then(|name| name.strip_suffix("_init"))
        {
            init_functions.entry(file_identifier).or_default().0.push((package, name));
        }
    }
    for file_name in matches.iter().filter_map(read_file_name) {
        if let Some((_, found_count)) = init_functions.get_mut(&*to_go_identifier(file_name)) {
            *found_count += 1;
        }
    }
    init_functions.into_values().filter(|(functions, found_count)| *found_count < functions.len()).flat_map(
        |(functions, found_count)| functions.into_iter().map(move |(package, name)| (package, name, found_count)),
    )
}

fn read_file_name(descriptor_match: &DescriptorMatch) -> Option<&str> {
    match &descriptor_match.content {
        DescriptorContent::Complete(bytes) => str::from_utf8(carve::split_first_field(bytes)?.0).ok(),
        _ => None,
    }
}

/// As protobuf-go's `strs.GoSanitized`.
fn to_go_identifier(file_name: &str) -> String {
    let prefix = (!file_name.starts_with(char::is_alphabetic)).then_some('_');
    let characters = file_name.chars().map(|character| if character.is_alphanumeric() { character } else { '_' });
    prefix.into_iter().chain(characters).collect()
}
