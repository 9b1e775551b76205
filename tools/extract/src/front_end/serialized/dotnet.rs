//! Descriptors in a .NET assembly (ECMA-335, II.24): base64, in UTF-16 string constants of 60 characters.
//!
//! The string heap stores each distinct chunk only once, and descriptors often end with the same chunk. The order
//! therefore comes from the `ldstr` instructions that load the chunks.

use std::iter;

use memchr::memmem;

use super::base64;
use super::sink::MatchSink;
use crate::location::Encoding;

/// The signature of the metadata root.
pub const MAGIC: &[u8] = b"BSJB";

/// The first bytes of an assembly. A single-file application concatenates hundreds of assemblies.
const DOS_HEADER: &[u8] = b"MZ\x90\0";

const LDSTR: u8 = 0x72;
const STRING_TOKEN: u8 = 0x70;
const CHUNK_CHARACTER_COUNT: usize = 60;

/// The maximum distance between two `ldstr` instructions of one `string.Concat` call.
const MAX_GAP_BYTES: usize = 40;
const MAX_STREAM_COUNT: u16 = 8;

struct StringLoad<'a> {
    instruction_offset: usize,
    /// UTF-16.
    text: &'a [u8],
    text_offset: usize,
}

impl StringLoad<'_> {
    fn iter_characters(&self) -> impl Iterator<Item = u8> {
        self.text.iter().copied().step_by(2)
    }

    fn is_continued_by(&self, next_load: &Self) -> bool {
        self.text.len() == 2 * CHUNK_CHARACTER_COUNT
            && next_load.instruction_offset - self.instruction_offset <= MAX_GAP_BYTES
    }
}

pub fn decode_assembly(input: &[u8], at: usize, sink: &mut MatchSink) {
    let Some((heap_offset, heap)) = find_string_heap(&input[at..]) else { return };
    let start = memmem::rfind(&input[..at], DOS_HEADER).unwrap_or(0);
    let end = memmem::find(&input[at..], DOS_HEADER).map_or(input.len(), |header_offset| at + header_offset);
    let code = &input[start..end];
    // A search is many times faster per byte than decoding, which is the unit of the budget.
    sink.charge_work(code.len() / 16);
    let loads: Vec<_> = memchr::memchr_iter(LDSTR, code)
        .filter_map(|instruction_offset| {
            let &[_, low_byte, middle_byte, high_byte, STRING_TOKEN] = code[instruction_offset..].first_chunk()? else {
                return None;
            };
            let (offset, text) =
                read_heap_string(heap, u32::from_le_bytes([low_byte, middle_byte, high_byte, 0]) as usize)?;
            Some(StringLoad { instruction_offset, text, text_offset: at + heap_offset + offset })
        })
        .collect();
    sink.charge_work(loads.len());
    for (index, first_load) in loads.iter().enumerate() {
        if base64::is_descriptor_prefix(first_load.iter_characters()) && sink.charge_work(0) {
            let following_loads = loads[index..].windows(2).take_while(|pair| pair[0].is_continued_by(&pair[1]));
            let text = iter::once(first_load)
                .chain(following_loads.map(|pair| &pair[1]))
                .flat_map(StringLoad::iter_characters);
            sink.carve_stream(first_load.text_offset, Encoding::Dotnet, base64::decode_bytes(text));
        }
    }
}

/// The `#US` stream and its offset from the metadata root.
fn find_string_heap(root: &[u8]) -> Option<(usize, &[u8])> {
    let mut remaining = root.get(12..)?;
    let version_length = read_u32(&mut remaining)?;
    let (&[_, _, low_byte, high_byte], mut remaining) = remaining.get(version_length..)?.split_first_chunk()?;
    for _ in 0..u16::from_le_bytes([low_byte, high_byte]).min(MAX_STREAM_COUNT) {
        let (offset, size) = (read_u32(&mut remaining)?, read_u32(&mut remaining)?);
        let name_length = remaining.iter().take(32).position(|&byte| byte == 0)?;
        if remaining.split_off(..(name_length + 1).next_multiple_of(4))? == b"#US\0" {
            return Some((offset, root.get(offset..)?.get(..size)?));
        }
    }
    None
}

/// The characters of the string at `index`, and their offset in the heap.
fn read_heap_string(heap: &[u8], index: usize) -> Option<(usize, &[u8])> {
    let (header_length, length) = match *heap.get(index..)? {
        [first_byte @ ..0x80, ..] => (1, u32::from(first_byte)),
        [first_byte @ ..0xc0, second_byte, ..] => (2, u32::from_be_bytes([0, 0, first_byte & 0x3f, second_byte])),
        [first_byte, second_byte, third_byte, fourth_byte, ..] => {
            (4, u32::from_be_bytes([first_byte & 0x1f, second_byte, third_byte, fourth_byte]))
        }
        _ => return None,
    };
    // The last byte is a flag.
    let (_, text) = heap[index + header_length..].get(..length as usize)?.split_last()?;
    Some((index + header_length, text))
}

fn read_u32(input: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(input.split_off(..4)?.try_into().ok()?) as usize)
}
