//! Static analysis of x86-64 and AArch64 executables. It never executes the input.
//!
//! An [`Image`] maps the addresses of an ELF, Mach-O or PE file to its bytes. [`Architecture::lift_code`] translates
//! instructions into [`Operation`]s, so that an analysis is written once. A [`RegisterState`] propagates constants
//! through them, and a [`MemoryState`] also through memory.

mod aarch64;
mod architecture;
pub mod go;
mod image;
mod memory;
mod operation;
mod state;
#[cfg(test)]
mod tests;
mod x86;

pub use architecture::Architecture;
pub use image::{Image, Segment, list_slices};
pub use memory::MemoryState;
pub use operation::{Address, Operand, Operation, Operator, Register};
pub use state::{RegisterState, Value};
