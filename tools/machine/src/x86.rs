//! Lifts x86-64.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register as X86Register,
};

use crate::operation::{Address, Operand, Operation, Operator, Register};

pub const STACK_POINTER: Register = Register(4);

/// The argument registers of System V (rdi, rsi, rdx, rcx, r8, r9), Windows (rcx, rdx, r8, r9) and Go (rax, rbx, rcx,
/// rdi, rsi, r8, r9).
pub const CALLING_CONVENTIONS: [&[u8]; 3] = [&[7, 6, 2, 1, 8, 9], &[1, 2, 8, 9], &[0, 3, 1, 7, 6, 8, 9]];

pub fn lift_code(code: &[u8], address: u64, mut visit_operation: impl FnMut(u64, Operation)) {
    let mut info_factory = InstructionInfoFactory::new();
    for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        let mut emit_operation = |operation| visit_operation(instruction.ip(), operation);
        match lift_control_flow(&instruction).or_else(|| lift_data_flow(&instruction)) {
            Some(operation) => emit_operation(operation),
            None => lift_side_effects(&instruction, &mut info_factory, emit_operation),
        }
    }
}

fn lift_control_flow(instruction: &Instruction) -> Option<Operation> {
    Some(match instruction.flow_control() {
        FlowControl::Next => return None,
        // Unoptimized code jumps to the next instruction.
        FlowControl::UnconditionalBranch if instruction.near_branch_target() == instruction.next_ip() => return None,
        FlowControl::Call | FlowControl::IndirectCall => Operation::Call(lift_operand(instruction, 0)),
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Operation::Jump(lift_operand(instruction, 0)),
        FlowControl::ConditionalBranch => Operation::Branch(instruction.near_branch_target()),
        _ => Operation::Exit,
    })
}

/// Returns `None` unless one operation expresses `instruction` exactly.
fn lift_data_flow(instruction: &Instruction) -> Option<Operation> {
    let (mnemonic, source) = (instruction.mnemonic(), lift_operand(instruction, 1));
    let memory_size = instruction.memory_size().size() as u8;
    if mnemonic == Mnemonic::Mov && instruction.op0_kind() == OpKind::Memory {
        return Some(Operation::Store { address: lift_address(instruction), source, size: memory_size });
    }
    // A write of 1 or 2 bytes preserves the rest of the register.
    let size = instruction.op0_register().size() as u8;
    let destination = lift_register(instruction.op0_register()).filter(|_| size >= 4)?;
    let build_computation =
        |operator, left, right| Some(Operation::Compute { destination, operator, left, right, size });
    let left = Operand::Register(destination);
    match mnemonic {
        Mnemonic::Mov | Mnemonic::Movzx if instruction.op1_kind() == OpKind::Memory => {
            Some(Operation::Load { destination, address: lift_address(instruction), size: memory_size })
        }
        Mnemonic::Mov => Some(Operation::Move { destination, source, size }),
        Mnemonic::Lea if instruction.memory_index() == X86Register::None => {
            let Address { base, displacement, .. } = lift_address(instruction);
            build_computation(Operator::Add, base, Operand::Constant(displacement as u64))
        }
        Mnemonic::Xor if source == left => Some(Operation::Move { destination, source: Operand::Constant(0), size }),
        Mnemonic::Add => build_computation(Operator::Add, left, source),
        Mnemonic::Sub => build_computation(Operator::Subtract, left, source),
        Mnemonic::And => build_computation(Operator::And, left, source),
        Mnemonic::Or => build_computation(Operator::Or, left, source),
        Mnemonic::Xor => build_computation(Operator::Xor, left, source),
        _ => None,
    }
}

/// Writes an unknown value to the memory operand and each register that `instruction` may write.
fn lift_side_effects(
    instruction: &Instruction,
    info_factory: &mut InstructionInfoFactory,
    mut emit_operation: impl FnMut(Operation),
) {
    let is_write = |access| {
        matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
    };
    let info = info_factory.info(instruction);
    if instruction.op0_kind() == OpKind::Memory && is_write(info.op0_access()) {
        let size = instruction.memory_size().size().try_into().unwrap_or(u8::MAX);
        emit_operation(Operation::Store { address: lift_address(instruction), source: Operand::Unknown, size });
    }
    for usage in info.used_registers().iter().filter(|usage| is_write(usage.access())) {
        if let Some(register) = lift_register(usage.register()) {
            emit_operation(Operation::clobber_register(register));
        }
    }
}

fn lift_register(register: X86Register) -> Option<Register> {
    register.is_gpr().then(|| Register(register.full_register().number() as u8))
}

fn lift_operand(instruction: &Instruction, index: u32) -> Operand {
    match instruction.op_kind(index) {
        _ if index >= instruction.op_count() => Operand::Unknown,
        OpKind::Register => match instruction.op_register(index) {
            X86Register::AH | X86Register::BH | X86Register::CH | X86Register::DH => Operand::Unknown,
            register => lift_register(register).map_or(Operand::Unknown, Operand::Register),
        },
        OpKind::NearBranch64 => Operand::Constant(instruction.near_branch_target()),
        _ => instruction.try_immediate(index).map_or(Operand::Unknown, Operand::Constant),
    }
}

fn lift_address(instruction: &Instruction) -> Address {
    let lift_term = |register| match register {
        // For rip, the decoder has added the next instruction's address to the displacement.
        X86Register::None | X86Register::RIP => Operand::Constant(0),
        _ => lift_register(register).filter(|_| register.is_gpr64()).map_or(Operand::Unknown, Operand::Register),
    };
    let is_thread_local = matches!(instruction.segment_prefix(), X86Register::FS | X86Register::GS);
    Address {
        base: if is_thread_local { Operand::Unknown } else { lift_term(instruction.memory_base()) },
        index: lift_term(instruction.memory_index()),
        shift: instruction.memory_index_scale().trailing_zeros() as u8,
        displacement: instruction.memory_displacement64() as i64,
    }
}
