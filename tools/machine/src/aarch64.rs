//! Lifts AArch64.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{
    InstDecoder, Instruction, Opcode, Operand as ArmOperand, SIMDSizeCode, ShiftStyle, SizeCode,
};

use crate::operation::{Address, Operand, Operation, Operator, Register};

pub const STACK_POINTER: Register = Register(31);
pub const ARGUMENT_REGISTERS: [u8; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// The number of the zero register, in the operands that cannot be the stack pointer.
const ZERO_REGISTER: u16 = 31;
const PAGE_MASK: u64 = !0xfff;

pub fn lift_code(code: &[u8], address: u64, mut visit_operation: impl FnMut(u64, Operation)) {
    let decoder = InstDecoder::default();
    for (index, word) in code.as_chunks::<4>().0.iter().enumerate() {
        let program_counter = address.wrapping_add(4 * index as u64);
        let mut lifter = Lifter { program_counter, visit_operation: &mut visit_operation };
        match decoder.decode(&mut U8Reader::new(word)) {
            Ok(instruction) => lifter.lift_instruction(instruction),
            Err(_) => lifter.emit_operation(Operation::Exit),
        }
    }
}

struct Lifter<F> {
    program_counter: u64,
    visit_operation: F,
}

impl<F: FnMut(u64, Operation)> Lifter<F> {
    fn emit_operation(&mut self, operation: Operation) {
        (self.visit_operation)(self.program_counter, operation);
    }

    fn lift_instruction(&mut self, Instruction { opcode, operands }: Instruction) {
        use Opcode::*;
        match (opcode, operands) {
            (BL | BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ, [target, ..]) => {
                self.emit_operation(Operation::Call(self.lift_operand(target)));
            }
            // Unoptimized code jumps to the next instruction.
            (B, [ArmOperand::PCOffset(4), ..]) => {}
            (B | BR | BRAA | BRAAZ | BRAB | BRABZ, [target, ..]) => {
                self.emit_operation(Operation::Jump(self.lift_operand(target)));
            }
            (Bcc(_) | BCcc(_), [ArmOperand::PCOffset(offset), ..])
            | (CBZ | CBNZ, [_, ArmOperand::PCOffset(offset), ..])
            | (TBZ | TBNZ, [_, _, ArmOperand::PCOffset(offset), _]) => {
                self.emit_operation(Operation::Branch(self.program_counter.wrapping_add_signed(offset)));
            }
            (RET | RETAA | RETAB | UDF | BRK, _) => self.emit_operation(Operation::Exit),
            (LDR | LDUR | STR | STUR, [data, memory, ..]) => {
                self.lift_transfer(opcode, &[data], memory, get_size(data))
            }
            (LDRB | LDURB | STRB | STURB, [data, memory, ..]) => self.lift_transfer(opcode, &[data], memory, 1),
            (LDRH | LDURH | STRH | STURH, [data, memory, ..]) => self.lift_transfer(opcode, &[data], memory, 2),
            (LDP | STP, [first, second, memory, _]) => {
                self.lift_transfer(opcode, &[first, second], memory, get_size(first));
            }
            (ADRP, [destination, ArmOperand::PCOffset(offset), ..]) => {
                let page_address = (self.program_counter & PAGE_MASK).wrapping_add_signed(offset);
                self.emit_move(destination, Operand::Constant(page_address));
            }
            (MOVZ | ADR, [destination, source, ..]) => self.emit_move(destination, self.lift_operand(source)),
            (MOVN, [destination, ArmOperand::ImmShift(immediate, shift), ..]) => {
                self.emit_move(destination, Operand::Constant(!(u64::from(immediate) << shift)));
            }
            (MOVK, [destination, immediate @ ArmOperand::ImmShift(_, shift), ..]) => {
                self.emit_computation(Operator::And, destination, destination, ArmOperand::Imm64(!(0xffff << shift)));
                self.emit_computation(Operator::Or, destination, destination, immediate);
            }
            (ORR, [destination, ArmOperand::Register(_, ZERO_REGISTER), source, _]) => {
                self.emit_move(destination, self.lift_operand(source));
            }
            (ADD | ADDS, [destination, left, right, _]) => {
                self.emit_computation(Operator::Add, destination, left, right)
            }
            (SUB | SUBS, [destination, left, right, _]) => {
                self.emit_computation(Operator::Subtract, destination, left, right);
            }
            (AND | ANDS, [destination, left, right, _]) => {
                self.emit_computation(Operator::And, destination, left, right)
            }
            (ORR, [destination, left, right, _]) => self.emit_computation(Operator::Or, destination, left, right),
            (EOR, [destination, left, right, _]) => self.emit_computation(Operator::Xor, destination, left, right),
            _ => self.lift_side_effects(operands),
        }
    }

    fn emit_move(&mut self, register: ArmOperand, source: Operand) {
        if let Some(destination) = lift_register(register) {
            self.emit_operation(Operation::Move { destination, source, size: get_size(register) });
        }
    }

    fn emit_computation(&mut self, operator: Operator, register: ArmOperand, left: ArmOperand, right: ArmOperand) {
        if let Some(destination) = lift_register(register) {
            let (left, right, size) = (self.lift_operand(left), self.lift_operand(right), get_size(register));
            self.emit_operation(Operation::Compute { destination, operator, left, right, size });
        }
    }

    /// Lifts a load or a store of `size` bytes for each of `registers`, and the update of the base register.
    fn lift_transfer(&mut self, opcode: Opcode, registers: &[ArmOperand], memory: ArmOperand, size: u8) {
        use Opcode::*;
        let first_address = self.lift_address(memory);
        // A pair that overwrites its own base must load that register last.
        let is_reversed = lift_register(registers[0]).map(Operand::Register) == Some(first_address.base);
        for step in 0..registers.len() {
            let index = if is_reversed { registers.len() - 1 - step } else { step };
            let displacement = first_address.displacement + index as i64 * i64::from(size);
            let address = Address { displacement, ..first_address };
            if matches!(opcode, STR | STUR | STRB | STURB | STRH | STURH | STP) {
                self.emit_operation(Operation::Store { address, source: self.lift_operand(registers[index]), size });
            } else if let Some(destination) = lift_register(registers[index]) {
                self.emit_operation(Operation::Load { destination, address, size });
            }
        }
        if let ArmOperand::RegPreIndex(base, offset, true) | ArmOperand::RegPostIndex(base, offset) = memory {
            let base = ArmOperand::RegisterOrSP(SizeCode::X, base);
            self.emit_computation(Operator::Add, base, base, ArmOperand::Imm64(i64::from(offset) as u64));
        }
    }

    /// Writes an unknown value to each register that an instruction with `operands` may write: the first operand, and
    /// for a memory access every operand.
    fn lift_side_effects(&mut self, operands: [ArmOperand; 4]) {
        let base = operands.iter().find_map(|operand| match *operand {
            ArmOperand::RegPreIndex(_, _, false) => Some(None),
            ArmOperand::RegPreIndex(base, ..)
            | ArmOperand::RegPostIndex(base, _)
            | ArmOperand::RegPostIndexReg(base, _) => Some(Some(Register(base as u8))),
            _ => None,
        });
        let outputs = operands.into_iter().take(if base.is_some() { operands.len() } else { 1 });
        for register in outputs.filter_map(lift_register).chain(base.flatten()) {
            self.emit_operation(Operation::clobber_register(register));
        }
    }

    fn lift_operand(&self, operand: ArmOperand) -> Operand {
        match operand {
            ArmOperand::Register(_, ZERO_REGISTER) => Operand::Constant(0),
            ArmOperand::RegShift(ShiftStyle::LSL | ShiftStyle::UXTX, 0, size, number) => {
                self.lift_operand(ArmOperand::Register(size, number))
            }
            ArmOperand::Immediate(immediate) => Operand::Constant(immediate.into()),
            ArmOperand::Imm64(immediate) => Operand::Constant(immediate),
            ArmOperand::ImmShift(immediate, shift) => Operand::Constant(u64::from(immediate) << shift),
            ArmOperand::PCOffset(offset) => Operand::Constant(self.program_counter.wrapping_add_signed(offset)),
            _ => lift_register(operand).map_or(Operand::Unknown, Operand::Register),
        }
    }

    fn lift_address(&self, memory: ArmOperand) -> Address {
        let build_address =
            |base: u16, offset: i32| Address::from_base(Operand::Register(Register(base as u8)), offset.into());
        match memory {
            ArmOperand::RegPreIndex(base, offset, _) => build_address(base, offset),
            ArmOperand::RegPostIndex(base, _) => build_address(base, 0),
            ArmOperand::RegRegOffset(base, index, size @ SizeCode::X, _, shift) => {
                Address { index: self.lift_operand(ArmOperand::Register(size, index)), shift, ..build_address(base, 0) }
            }
            _ => Address::from_base(self.lift_operand(memory), 0),
        }
    }
}

/// Returns `None` for the zero register, and for any operand but a general-purpose register.
fn lift_register(operand: ArmOperand) -> Option<Register> {
    match operand {
        ArmOperand::Register(_, ZERO_REGISTER) => None,
        ArmOperand::Register(_, number) | ArmOperand::RegisterOrSP(_, number) => Some(Register(number as u8)),
        _ => None,
    }
}

fn get_size(register: ArmOperand) -> u8 {
    match register {
        ArmOperand::SIMDRegister(SIMDSizeCode::B, _) => 1,
        ArmOperand::SIMDRegister(SIMDSizeCode::H, _) => 2,
        ArmOperand::SIMDRegister(SIMDSizeCode::S, _)
        | ArmOperand::Register(SizeCode::W, _)
        | ArmOperand::RegisterOrSP(SizeCode::W, _) => 4,
        ArmOperand::SIMDRegister(SIMDSizeCode::Q, _) => 16,
        _ => 8,
    }
}
