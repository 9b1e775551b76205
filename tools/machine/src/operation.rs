//! The form into which both architectures are lifted. It models the general-purpose registers, memory and control flow.

/// A 64-bit general-purpose register, by its number in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub(crate) u8);

impl Register {
    pub(crate) const COUNT: usize = 32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// An immediate, or an address relative to the program counter.
    Constant(u64),
    /// A value that this form does not model, such as a vector or the result of a division.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    And,
    Or,
    Xor,
}

/// `base + (index << shift) + displacement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Operand,
    pub index: Operand,
    pub shift: u8,
    pub displacement: i64,
}

impl Address {
    pub(crate) fn from_base(base: Operand, displacement: i64) -> Self {
        Self { base, index: Operand::Constant(0), shift: 0, displacement }
    }
}

/// One effect of an instruction. Sizes are in bytes, and a result of under 8 bytes is zero-extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Move {
        destination: Register,
        source: Operand,
        size: u8,
    },
    Compute {
        destination: Register,
        operator: Operator,
        left: Operand,
        right: Operand,
        size: u8,
    },
    Load {
        destination: Register,
        address: Address,
        size: u8,
    },
    Store {
        address: Address,
        source: Operand,
        size: u8,
    },
    Call(Operand),
    Jump(Operand),
    /// A conditional jump to this address.
    Branch(u64),
    /// A return, a trap or an invalid instruction.
    Exit,
}

impl Operation {
    pub(crate) fn clobber_register(destination: Register) -> Self {
        Self::Move { destination, source: Operand::Unknown, size: 8 }
    }
}
