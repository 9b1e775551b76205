//! Finds where strings end in an executable. Rust and Go store them without terminators, so only the code has the length.

use std::collections::{HashSet, VecDeque};

use machine::{Architecture, Image, Operation, RegisterState, Value};
use rayon::prelude::*;

/// The code that one thread evaluates at a time.
const CHUNK_BYTES: usize = 1 << 20;

/// A chunk is extended by this much, so that an instruction sequence on a boundary is complete in one chunk.
const OVERLAP_BYTES: usize = 1024;

/// The maximum number of stores between that of a pointer and that of its length.
const MAX_STORE_DISTANCE: usize = 16;

/// Returns each of the file offsets `offsets` with each length that the code passes or stores beside its address.
pub fn find_string_lengths(bytes: &[u8], offsets: &[usize]) -> Vec<(usize, usize)> {
    let mut lengths = Vec::new();
    for image in Image::parse_all(bytes) {
        let addresses: HashSet<_> = offsets.iter().filter_map(|&offset| image.find_address(offset)).collect();
        let Some(architecture) = image.architecture.filter(|_| !addresses.is_empty()) else { continue };
        let chunks: Vec<_> = image
            .segments
            .iter()
            .filter(|segment| segment.is_executable)
            .flat_map(|segment| (0..segment.bytes.len()).step_by(CHUNK_BYTES).map(move |start| (segment, start)))
            // Segments may overlap.
            .take(2 * bytes.len().div_ceil(CHUNK_BYTES) + 2)
            .collect();
        lengths.par_extend(chunks.into_par_iter().flat_map_iter(|(segment, start)| {
            let code = &segment.bytes[start..segment.bytes.len().min(start + CHUNK_BYTES + OVERLAP_BYTES)];
            let mut chunk_lengths = Vec::new();
            visit_slices(&image, architecture, code, segment.address.wrapping_add(start as u64), |address, length| {
                if addresses.contains(&address) {
                    chunk_lengths.extend(image.find_bytes(address).map(|string| (string.offset, length as usize)));
                }
            });
            chunk_lengths
        }));
    }
    lengths
}

/// Calls `visit_slice` with each two constants that are consecutive arguments, or are stored in consecutive words.
fn visit_slices(
    image: &Image,
    architecture: Architecture,
    code: &[u8],
    code_address: u64,
    mut visit_slice: impl FnMut(u64, u64),
) {
    let mut registers = RegisterState::new(image, architecture);
    let mut recent_stores: VecDeque<(Value, u64)> = VecDeque::new();
    architecture.lift_code(code, code_address, |_, operation| {
        match operation {
            Operation::Store { address, source, size: 8 }
                if let Some(address) = registers.evaluate_address(address)
                    && let Some(constant) = registers.evaluate_operand(source).and_then(Value::to_constant) =>
            {
                for &(other_address, other_constant) in &recent_stores {
                    if other_address.add_offset(8) == address {
                        visit_slice(other_constant, constant);
                    } else if address.add_offset(8) == other_address {
                        visit_slice(constant, other_constant);
                    }
                }
                recent_stores.truncate(MAX_STORE_DISTANCE);
                recent_stores.push_front((address, constant));
            }
            Operation::Call(_) | Operation::Jump(_) | Operation::Exit => {
                recent_stores.clear();
                for (pointer, length) in registers.list_slice_arguments() {
                    pointer.to_constant().into_iter().for_each(|address| visit_slice(address, length));
                }
            }
            _ => {}
        }
        registers.apply_operation(operation);
    });
}
