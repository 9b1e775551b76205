//! Descriptors in the constant pool of a JVM class (JVMS 4.4): protoc's Java and Kotlin, and ScalaPB.
//!
//! A constant holds at most 64 KB, so generators split a descriptor over several, which compilers keep in order.

use super::carve::FIRST_TAG;
use super::sink::MatchSink;
use super::{base64, latin1};
use crate::location::Encoding;

const MAGIC: &[u8] = b"\xca\xfe\xba\xbe";

const UTF8: u8 = 1;
const STRING: u8 = 8;

#[derive(Clone, Copy, Default)]
struct StringConstant<'a> {
    offset: usize,
    bytes: &'a [u8],
}

pub fn decode_class(input: &[u8], offset: usize, sink: &mut MatchSink) {
    let Some(strings) = read_string_constants(&input[offset..]) else { return };
    for (index, first_constant) in strings.iter().enumerate() {
        let chunks = strings[index..].iter().flat_map(|chunk| latin1::decode_bytes(chunk.bytes));
        if first_constant.bytes.first() == Some(&FIRST_TAG) {
            sink.carve_stream(offset + first_constant.offset, Encoding::Java, chunks);
        } else if base64::is_descriptor_prefix(first_constant.bytes.iter().copied()) {
            sink.carve_stream(offset + first_constant.offset, Encoding::Java, base64::decode_bytes(chunks));
        }
        if !sink.charge_work(0) {
            break;
        }
    }
}

/// Returns the `CONSTANT_String` values of `class`, which exclude the names of its members.
fn read_string_constants(class: &[u8]) -> Option<Vec<StringConstant<'_>>> {
    let mut remaining = class.strip_prefix(MAGIC)?.get(4..)?;
    let constant_count = read_u16(&mut remaining)?;
    let mut pool = vec![StringConstant::default()];
    let mut strings = Vec::new();
    while pool.len() < constant_count {
        let tag = *remaining.split_off_first()?;
        let length = match tag {
            UTF8 => read_u16(&mut remaining)?,
            STRING => {
                strings.push(read_u16(&mut remaining)?);
                0
            }
            7 | 16 | 19 | 20 => 2,
            15 => 3,
            3 | 4 | 9..=12 | 17 | 18 => 4,
            5 | 6 => {
                // Longs and doubles take two indexes.
                pool.push(StringConstant::default());
                8
            }
            _ => return None,
        };
        pool.push(StringConstant { offset: class.len() - remaining.len(), bytes: remaining.split_off(..length)? });
    }
    // `take` empties each entry, so the filter removes both repeated and empty strings.
    let texts = strings.into_iter().filter_map(|index| pool.get_mut(index).map(std::mem::take));
    Some(texts.filter(|text| !text.bytes.is_empty()).collect())
}

fn read_u16(input: &mut &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(input.split_off(..2)?.try_into().ok()?).into())
}
