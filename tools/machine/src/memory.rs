//! Propagates values through stores and loads.

use std::collections::HashMap;

use crate::operation::Operation;
use crate::state::{RegisterState, Value};

/// The bytes that a straight sequence of operations has stored. It assumes that addresses with different symbols do not
/// overlap, and that calls store nothing.
#[derive(Default)]
pub struct MemoryState {
    /// For each address, the stored value and the index of this byte in it.
    bytes: HashMap<Value, (Value, u8)>,
}

impl MemoryState {
    /// Applies `operation` to this memory and to `registers`.
    pub fn apply_operation(&mut self, registers: &mut RegisterState, operation: Operation) {
        match operation {
            Operation::Store { address, source, size } if let Some(address) = registers.evaluate_address(address) => {
                match registers.evaluate_operand(source) {
                    Some(value) => {
                        self.bytes.extend((0..size).map(|index| (address.add_offset(index.into()), (value, index))));
                    }
                    None => self.clear_bytes(address, size.into()),
                }
            }
            Operation::Load { destination, address, size: 8 }
                if let Some(value) =
                    registers.evaluate_address(address).and_then(|address| self.read_word(address)) =>
            {
                registers.write_register(destination, Some(value), 8);
            }
            _ => registers.apply_operation(operation),
        }
    }

    /// Reads up to `length` bytes at `address`, and stops at the first that is not a known constant.
    pub fn read_constant_prefix(&self, address: Value, length: u64) -> Vec<u8> {
        let read_byte = |offset| {
            let &(value, index) = self.bytes.get(&address.add_offset(offset))?;
            value.to_constant()?.to_le_bytes().get(usize::from(index)).copied()
        };
        (0..length).map_while(read_byte).collect()
    }

    pub fn clear_bytes(&mut self, address: Value, length: u64) {
        (0..length).for_each(|offset| _ = self.bytes.remove(&address.add_offset(offset)));
    }

    fn read_word(&self, address: Value) -> Option<Value> {
        let &(value, _) = self.bytes.get(&address)?;
        (0..8u8)
            .all(|index| self.bytes.get(&address.add_offset(index.into())) == Some(&(value, index)))
            .then_some(value)
    }
}
