//! The function table of a Go program (`pclntab`), which stripping does not remove. Reads the layout of Go 1.20 and later.

use std::ffi::CStr;

use memchr::memmem;

use crate::image::{Image, Segment};

/// The start of `runtime.pcHeader` on a little-endian processor.
const HEADER_MAGIC: &[u8] = b"\xf1\xff\xff\xff\0\0";

/// The linker aligns this to 16 bytes, near the start of a section or a segment.
const BUILD_INFO_MAGIC: &[u8] = b"\xff Go buildinf:";
const BUILD_INFO_SEARCH_BYTES: usize = 64 << 10;

/// Longer names are those of generic instantiations.
pub const MAX_NAME_BYTES: usize = 1024;

pub struct FunctionTable<'a> {
    image: &'a Image<'a>,
    /// The names of all functions, including inlined ones. A zero byte ends each.
    pub names: Segment<'a>,
    function_count: usize,
    /// A pair of 32-bit offsets for each function, that of its code and that of its record, followed by the records.
    index: Segment<'a>,
}

impl<'a> FunctionTable<'a> {
    /// Returns `None`, after reading only the headers and the start of each data section, unless `image` is a Go program.
    pub fn from_image(image: &'a Image) -> Option<Self> {
        if let Some(&(_, address)) = image.sections.iter().find(|(name, _)| name.ends_with("gopclntab")) {
            return Self::parse_header(image, address);
        }
        // In PE files and some position-independent ELF files, the table has no section.
        let section_starts = image.sections.iter().filter_map(|&(_, address)| image.find_bytes(address));
        section_starts.chain(image.segments.iter().copied()).filter(|region| region.is_writable).find(|region| {
            memmem::find(&region.bytes[..region.bytes.len().min(BUILD_INFO_SEARCH_BYTES)], BUILD_INFO_MAGIC).is_some()
        })?;
        image.segments.iter().filter(|segment| !segment.is_executable).find_map(|segment| {
            memmem::find_iter(segment.bytes, HEADER_MAGIC)
                .find_map(|offset| Self::parse_header(image, segment.address.checked_add(offset as u64)?))
        })
    }

    fn parse_header(image: &'a Image, address: u64) -> Option<Self> {
        let header = image.find_bytes(address)?.bytes.strip_prefix(HEADER_MAGIC)?;
        let [1 | 2 | 4, word_size @ (4 | 8), words @ ..] = header else { return None };
        let read_word = |index: usize| read_u32(words, index * usize::from(*word_size));
        let find_subtable = |index| image.find_bytes(address.checked_add(read_word(index)? as u64)?);
        let names = find_subtable(3)?.truncate_bytes(read_word(4)?.checked_sub(read_word(3)?)?)?;
        let index = find_subtable(7)?;
        let function_count = read_word(0)?;
        // The index ends with the end offset of the last function.
        read_u32(index.bytes, function_count.checked_mul(8)?)?;
        (function_count > 0 && names.bytes.ends_with(b"\0")).then_some(Self { image, names, function_count, index })
    }

    /// Lists the name and the code of each function. Returns `None` if the code cannot be located.
    pub fn list_functions(&self) -> Option<impl Iterator<Item = (&'a str, Segment<'a>)>> {
        let (text_address, index) = (self.find_text_address()?, self.index.bytes);
        Some((0..self.function_count).filter_map(move |position| {
            let (start, end) = (read_u32(index, 8 * position)?, read_u32(index, 8 * position + 8)?);
            let name_offset = read_u32(index, read_u32(index, 8 * position + 4)?.checked_add(4)?)?;
            let code = self.image.find_bytes(text_address.checked_add(start as u64)?)?;
            let name = self.names.bytes.get(name_offset..)?;
            let name = CStr::from_bytes_until_nul(&name[..name.len().min(MAX_NAME_BYTES)]).ok()?.to_str().ok()?;
            Some((name, code.truncate_bytes(end.checked_sub(start)?)?))
        }))
    }

    /// Finds the address that code offsets count from. Since Go 1.26, only `runtime.moduledata` holds it, in this
    /// sequence of words: a pointer to the index, the index's length, its capacity, three other words, the address.
    fn find_text_address(&self) -> Option<u64> {
        let length_and_capacity = (self.function_count as u64 + 1).to_le_bytes().repeat(2);
        // In most programs it is in the last writable segment, and the others are far larger.
        let (segment, offset) =
            self.image.segments.iter().rev().filter(|segment| segment.is_writable).find_map(|segment| {
                Some((segment, memmem::find_iter(segment.bytes, &length_and_capacity).find(|offset| offset % 8 == 0)?))
            })?;
        let length_address = segment.address.checked_add(offset as u64)?;
        let read_word = |position: i64| self.image.read_pointer(length_address.checked_add_signed(8 * position)?);
        // Mach-O's chained fixups use the high bits of a pointer, so only the difference of the low bits is reliable.
        let distance = read_word(5)?.wrapping_sub(read_word(-1)?) as i32;
        self.index.address.checked_add_signed(distance.into())
    }
}

fn read_u32(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}
