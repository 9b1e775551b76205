//! Propagates constants and pointer offsets through a straight sequence of operations.

use crate::architecture::Architecture;
use crate::image::Image;
use crate::operation::{Address, Operand, Operation, Operator, Register};

/// An unknown quantity plus a known offset. Two values with the same symbol differ by exactly their offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value {
    /// Identifies the unknown quantity. A constant has none.
    symbol: Option<u64>,
    offset: u64,
}

impl Value {
    fn from_constant(offset: u64) -> Self {
        Self { symbol: None, offset }
    }

    pub fn to_constant(self) -> Option<u64> {
        self.symbol.is_none().then_some(self.offset)
    }

    #[must_use]
    pub fn add_offset(self, offset: u64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }
}

/// The values of the registers on the path that takes no conditional jump.
pub struct RegisterState<'a> {
    image: &'a Image<'a>,
    architecture: Architecture,
    values: [Value; Register::COUNT],
    symbol_count: u64,
}

impl<'a> RegisterState<'a> {
    pub fn new(image: &'a Image, architecture: Architecture) -> Self {
        let values = std::array::from_fn(|index| Value { symbol: Some(index as u64), offset: 0 });
        Self { image, architecture, values, symbol_count: Register::COUNT as u64 }
    }

    fn read_register(&self, register: Register) -> Value {
        self.values[usize::from(register.0)]
    }

    /// Lists the arguments of a call at this point that may be a pointer followed by a constant length.
    pub fn list_slice_arguments(&self) -> impl Iterator<Item = (Value, u64)> {
        let pairs = self.architecture.list_argument_pairs();
        pairs.filter_map(|[pointer, length]| {
            Some((self.read_register(pointer), self.read_register(length).to_constant()?))
        })
    }

    /// Returns `None` for [`Operand::Unknown`].
    pub fn evaluate_operand(&self, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Register(register) => Some(self.read_register(register)),
            Operand::Constant(constant) => Some(Value::from_constant(constant)),
            Operand::Unknown => None,
        }
    }

    /// Returns `None` unless the index is constant.
    pub fn evaluate_address(&self, address: Address) -> Option<Value> {
        let index = self.evaluate_operand(address.index)?.to_constant()? << address.shift;
        Some(self.evaluate_operand(address.base)?.add_offset(index.wrapping_add_signed(address.displacement)))
    }

    /// A load has a known result only from a read-only segment. After a call or a jump, only the stack pointer is known.
    pub fn apply_operation(&mut self, operation: Operation) {
        match operation {
            Operation::Move { destination, source, size } => {
                self.write_register(destination, self.evaluate_operand(source), size);
            }
            Operation::Compute { destination, operator, left, right, size } => {
                self.write_register(destination, self.compute_value(operator, left, right), size);
            }
            Operation::Load { destination, address, size } => {
                self.write_register(destination, self.load_constant(address, size), size);
            }
            Operation::Call(_) | Operation::Jump(_) | Operation::Exit => {
                let stack_pointer = self.architecture.get_stack_pointer();
                for register in (0..Register::COUNT as u8).map(Register).filter(|&register| register != stack_pointer) {
                    self.write_register(register, None, 8);
                }
            }
            Operation::Store { .. } | Operation::Branch(_) => {}
        }
    }

    pub(crate) fn write_register(&mut self, register: Register, value: Option<Value>, size: u8) {
        let truncate_value = |value: Value| match size {
            8.. => Some(value),
            _ => Some(Value::from_constant(value.to_constant()? & ((1 << (8 * size)) - 1))),
        };
        self.values[usize::from(register.0)] = value.and_then(truncate_value).unwrap_or_else(|| {
            self.symbol_count += 1;
            Value { symbol: Some(self.symbol_count), offset: 0 }
        });
    }

    fn compute_value(&self, operator: Operator, left: Operand, right: Operand) -> Option<Value> {
        let (left, right) = (self.evaluate_operand(left)?, self.evaluate_operand(right)?.to_constant()?);
        Some(match operator {
            Operator::Add => left.add_offset(right),
            Operator::Subtract => left.add_offset(right.wrapping_neg()),
            Operator::And => Value::from_constant(left.to_constant()? & right),
            Operator::Or => Value::from_constant(left.to_constant()? | right),
            Operator::Xor => Value::from_constant(left.to_constant()? ^ right),
        })
    }

    fn load_constant(&self, address: Address, size: u8) -> Option<Value> {
        let segment = self.image.find_bytes(self.evaluate_address(address)?.to_constant()?)?;
        let bytes = segment.bytes.get(..size.into()).filter(|_| !segment.is_writable)?;
        Some(Value::from_constant(bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))))
    }
}
