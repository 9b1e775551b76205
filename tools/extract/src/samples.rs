//! Sample descriptors for tests.

use std::io::Write;

use flate2::{Compression, GzBuilder};
use wire::{Field, Value};

pub fn encode_field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Field { number, value: Value::Bytes(content.as_ref()) }.write_to(&mut bytes);
    bytes
}

/// A message with one string field, as an entry of a file.
pub fn encode_message(name: &str) -> Vec<u8> {
    let member =
        [encode_field(1, "text"), b"\x18\x96\x01\x20\x01\x28\x09".to_vec(), encode_field(7, "\0\"'\\é")].concat();
    encode_field(4, [encode_field(1, name), encode_field(2, member)].concat())
}

/// A proto2 file that ends with its last message, so that nothing marks its end.
pub fn encode_descriptor(name: &str, message_count: usize) -> Vec<u8> {
    let messages = (0..message_count).flat_map(|index| encode_message(&format!("Message{index}")));
    [encode_field(1, name), encode_field(2, "shop.v1"), encode_field(3, "base.proto"), messages.collect()].concat()
}

pub fn compress_gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzBuilder::new().filename("name").comment("comment").write(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

/// Values of `e_machine`.
pub const X86_64: u16 = 62;
pub const AARCH64: u16 = 183;

pub const CODE_ADDRESS: u64 = 0x40_1000;
pub const DATA_ADDRESS: u64 = 0x40_2000;

/// An ELF file without sections, with one executable and one writable segment.
pub fn build_elf(machine: u16, code: &[u8], data: &[u8]) -> Vec<u8> {
    let (code_offset, data_offset) = (176, (176 + code.len()).next_multiple_of(8));
    let mut file = [&b"\x7fELF\x02\x01\x01"[..], &[0; 9], &[2, 0], &machine.to_le_bytes(), &[1, 0, 0, 0]].concat();
    file.extend([CODE_ADDRESS, 64, 0].map(u64::to_le_bytes).as_flattened());
    file.extend([0, 0, 64, 56, 2, 64, 0, 0].map(u16::to_le_bytes).as_flattened());
    for (flags, offset, address, content) in
        [(5, code_offset, CODE_ADDRESS, code), (6, data_offset, DATA_ADDRESS, data)]
    {
        let size = content.len() as u64;
        file.extend(
            [flags << 32 | 1, offset as u64, address, address, size, size, 1].map(u64::to_le_bytes).as_flattened(),
        );
    }
    file.extend(code);
    file.resize(data_offset, 0);
    [&file, data].concat()
}
