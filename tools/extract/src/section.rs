//! Finds the executable section that contains an offset. The name only labels a match; the scan does not use it.

use std::ops::Range;

use goblin::options::ParseOptions;
use object::{Object, ObjectSection};

pub struct SectionTable(Vec<(Range<u64>, String)>);

impl SectionTable {
    /// The table is empty if `bytes` is not an executable or its headers cannot be parsed.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut sections = match machine::list_slices(bytes) {
            Some(slices) => Some(slices.into_iter().filter_map(parse_object_sections).flatten().collect()),
            None => parse_object_sections((0, bytes)).or_else(|| parse_damaged_elf_sections(bytes)),
        }
        .unwrap_or_default();
        sections.retain(|(range, name)| !range.is_empty() && !name.is_empty());
        sections.sort_by_key(|(range, _)| range.start);
        Self(sections)
    }

    pub fn find_section_name(&self, offset: u64) -> Option<&str> {
        let (range, name) = self.0[..self.0.partition_point(|(range, _)| range.start <= offset)].last()?;
        range.contains(&offset).then_some(name)
    }
}

type SectionList = Vec<(Range<u64>, String)>;

fn build_section(start: u64, size: u64, name_parts: &[&str]) -> (Range<u64>, String) {
    let name_parts: Vec<_> =
        name_parts.iter().filter(|part| !part.is_empty()).map(|part| format!("{part:.64}")).collect();
    (start..start.saturating_add(size), name_parts.join(","))
}

/// `slice_offset` is 0 unless `bytes` are a slice of a universal binary, whose section names include the architecture.
fn parse_object_sections((slice_offset, bytes): (usize, &[u8])) -> Option<SectionList> {
    let file = object::File::parse(bytes).ok()?;
    let architecture = if slice_offset > 0 { &format!("{:?}", file.architecture()).to_lowercase() } else { "" };
    let sections = file.sections().filter_map(|section| {
        let (start, size) = section.file_range()?;
        let segment = section.segment_name().ok().flatten().unwrap_or_default();
        Some(build_section(
            start.saturating_add(slice_offset as u64),
            size,
            &[architecture, segment, section.name().ok()?],
        ))
    });
    Some(sections.collect())
}

/// goblin parses files that `object` rejects. A truncated file has no section table, but still has its segments.
fn parse_damaged_elf_sections(bytes: &[u8]) -> Option<SectionList> {
    let elf = goblin::elf::Elf::parse_with_opts(bytes, &ParseOptions::permissive()).ok()?;
    let sections = elf.section_headers.iter().filter(|header| header.file_range().is_some()).filter_map(|header| {
        Some(build_section(header.sh_offset, header.sh_size, &[elf.shdr_strtab.get_at(header.sh_name)?]))
    });
    let sections: SectionList = sections.filter(|(_, name)| !name.is_empty()).collect();
    if !sections.is_empty() {
        return Some(sections);
    }
    let load_segments = elf
        .program_headers
        .iter()
        .enumerate()
        .filter(|(_, header)| header.p_type == goblin::elf::program_header::PT_LOAD);
    Some(
        load_segments
            .map(|(index, header)| build_section(header.p_offset, header.p_filesz, &[&format!("segment {index}")]))
            .collect(),
    )
}
