//! Descriptors that a Go package's `init` function builds on its stack.
//!
//! protoc-gen-go 1.36.4 and 1.36.5 declare a descriptor as `string([]byte{...})`. The compiler turns one of up to 256
//! bytes into stores of constants, followed by a call that takes their address and length.

use std::collections::HashSet;

use machine::go::FunctionTable;
use machine::{Architecture, Image, MemoryState, Operation, RegisterState, Segment};

use crate::front_end::serialized::carve::{self, CarveResult};
use crate::front_end::serialized::sink::MatchSink;
use crate::location::Encoding;

/// The work of evaluating a byte of code, relative to that of decoding a byte of a descriptor.
const WORK_PER_CODE_BYTE: usize = 32;

pub fn recover_descriptors(image: &Image, table: &FunctionTable, packages: &HashSet<&str>, sink: &mut MatchSink) {
    let Some(architecture) = image.architecture else { return };
    for (name, code) in table.list_functions().into_iter().flatten() {
        if name.strip_suffix(".init").is_some_and(|package| packages.contains(package))
            && sink.charge_work(WORK_PER_CODE_BYTE * code.bytes.len())
        {
            evaluate_function(image, architecture, code, sink);
        }
    }
}

fn evaluate_function(image: &Image, architecture: Architecture, code: Segment, sink: &mut MatchSink) {
    let (mut registers, mut memory) = (RegisterState::new(image, architecture), MemoryState::default());
    architecture.lift_code(code.bytes, code.address, |instruction_address, operation| {
        if matches!(operation, Operation::Call(_)) && sink.charge_work(0) {
            for (pointer, length) in registers.list_slice_arguments() {
                let bytes = memory.read_constant_prefix(pointer, length);
                let mut work_bytes = bytes.len();
                if bytes.len() as u64 == length && carve::is_single_descriptor(&bytes, &mut work_bytes) {
                    let offset = code.offset + instruction_address.wrapping_sub(code.address) as usize;
                    sink.add_match(offset, Encoding::Code, CarveResult::Complete(&bytes));
                    // The compiler may reuse the stack slot for a copy that this evaluation does not follow.
                    memory.clear_bytes(pointer, length);
                }
                sink.charge_work(work_bytes);
            }
        }
        memory.apply_operation(&mut registers, operation);
    });
}
