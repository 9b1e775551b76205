//! The supported instruction sets and their calling conventions.

use crate::operation::{Operation, Register};
use crate::{aarch64, x86};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    /// Decodes `code`, which is loaded at `address`, from start to end without following jumps. Calls
    /// `visit_operation` with each operation and the address of its instruction.
    pub fn lift_code(self, code: &[u8], address: u64, visit_operation: impl FnMut(u64, Operation)) {
        match self {
            Self::X86_64 => x86::lift_code(code, address, visit_operation),
            Self::Aarch64 => aarch64::lift_code(code, address, visit_operation),
        }
    }

    pub(crate) fn get_stack_pointer(self) -> Register {
        match self {
            Self::X86_64 => x86::STACK_POINTER,
            Self::Aarch64 => aarch64::STACK_POINTER,
        }
    }

    /// Lists each pair of registers that holds two consecutive arguments in the C, Rust or Go calling convention.
    pub(crate) fn list_argument_pairs(self) -> impl Iterator<Item = [Register; 2]> {
        let conventions: &[&[u8]] = match self {
            Self::X86_64 => &x86::CALLING_CONVENTIONS,
            Self::Aarch64 => &[&aarch64::ARGUMENT_REGISTERS],
        };
        conventions.iter().flat_map(|numbers| numbers.array_windows().map(|pair| pair.map(Register)))
    }
}
