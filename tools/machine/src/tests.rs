use crate::{Architecture, Image, MemoryState, Operand, Operation, Register, RegisterState, Segment, Value};

const CODE_ADDRESS: u64 = 0x40_1000;

fn build_image(code: &[u8]) -> Image<'_> {
    let segment = Segment { address: CODE_ADDRESS, offset: 0, bytes: code, is_executable: true, is_writable: false };
    Image { architecture: None, segments: vec![segment], sections: Vec::new(), file: None }
}

/// Evaluates `hex_code`, which was assembled with llvm-mc, and returns the constant in the register `number`.
fn evaluate_register(architecture: Architecture, hex_code: &str, number: u8) -> Option<u64> {
    let code = hex::decode(hex_code.replace(' ', "")).unwrap();
    let image = build_image(&code);
    let mut registers = RegisterState::new(&image, architecture);
    architecture.lift_code(&code, CODE_ADDRESS, |_, operation| registers.apply_operation(operation));
    registers.evaluate_operand(Operand::Register(Register(number))).and_then(Value::to_constant)
}

#[test]
fn x86_constants_propagate_until_overwritten() {
    for (assembly, hex_code, number, expected) in [
        ("lea rsi, [rip+16]", "488d3510000000", 6, Some(CODE_ADDRESS + 23)),
        ("mov eax, -1", "b8ffffffff", 0, Some(0xffff_ffff)),
        ("xor ebx, ebx", "31db", 3, Some(0)),
        ("mov edx, 7; mov dl, 1", "ba07000000 b201", 2, None),
        ("lea rsi, [rip+16]; imul rsi, rax", "488d3510000000 480faff0", 6, None),
        ("mov edx, 7; jmp next", "ba07000000 eb00", 2, Some(7)),
        ("mov edx, 7; call rax", "ba07000000 ffd0", 2, None),
    ] {
        assert_eq!(evaluate_register(Architecture::X86_64, hex_code, number), expected, "{assembly}");
    }
}

#[test]
fn aarch64_constants_propagate_until_overwritten() {
    for (assembly, hex_code, number, expected) in [
        ("movn x1, #1", "21008092", 1, Some(!1)),
        ("movn x1, #1; mov w0, w1", "21008092 e003012a", 0, Some(0xffff_fffe)),
        ("movz w2, #0x1234, lsl #16", "8246a252", 2, Some(0x1234_0000)),
        ("orr x3, xzr, #0x0f0f0f0f0f0f0f0f", "e3cf00b2", 3, Some(0x0f0f_0f0f_0f0f_0f0f)),
        ("mov w1, #7; adrp x4, #4096; add x4, x4, #16", "e1008052 040000b0 84400091", 4, Some(0x40_2010)),
        ("ldr w5, #8; nop; mov w1, #7", "45000018 1f2003d5 e1008052", 5, Some(0x5280_00e1)),
        ("adrp x4, #4096; mov x0, x4; mul x0, x1, x2", "040000b0 e00304aa 207c029b", 0, None),
        ("mov w1, #7; b next", "e1008052 01000014", 1, Some(7)),
        ("mov w1, #7; bl #0", "e1008052 00000094", 1, None),
    ] {
        assert_eq!(evaluate_register(Architecture::Aarch64, hex_code, number), expected, "{assembly}");
    }
}

#[test]
fn aarch64_store_addresses_follow_base_register_updates() {
    // str x0, [sp, #-16]!; ldp x6, x7, [sp], #16; str x0, [sp, #-16]!; str x0, [sp, #-16]!
    let code = hex::decode("e00f1ff8e61fc1a8e00f1ff8e00f1ff8").unwrap();
    let image = build_image(&code);
    let (mut registers, mut addresses) = (RegisterState::new(&image, Architecture::Aarch64), Vec::new());
    Architecture::Aarch64.lift_code(&code, CODE_ADDRESS, |_, operation| {
        if let Operation::Store { address, .. } = operation {
            addresses.push(registers.evaluate_address(address).unwrap());
        }
        registers.apply_operation(operation);
    });
    assert_eq!([addresses[1], addresses[2].add_offset(16)], [addresses[0]; 2]);
}

#[test]
fn memory_follows_pointer_through_stack_slot() {
    // lea rdx, [rsp+16]; mov [rsp+8], rdx; mov byte [rsp+16], 1; mov rax, [rsp+8]; mov word [rax+1], 0x302
    let stores = "488d542410 4889542408 c644241001 488b442408 66c740010203";
    // The second sequence ends with: movups [rax+2], xmm0
    for (suffix, expected) in [("", &[1, 2, 3][..]), ("0f114002", &[1, 2])] {
        let code = hex::decode(stores.replace(' ', "") + suffix).unwrap();
        let image = build_image(&code);
        let (mut registers, mut memory) = (RegisterState::new(&image, Architecture::X86_64), MemoryState::default());
        Architecture::X86_64
            .lift_code(&code, CODE_ADDRESS, |_, operation| memory.apply_operation(&mut registers, operation));
        let pointer = registers.evaluate_operand(Operand::Register(Register(2))).unwrap();
        assert_eq!(memory.read_constant_prefix(pointer, 8), expected);
    }
}

#[test]
fn random_code_lifts_to_ascending_addresses_without_panic() {
    let mut code = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut code);
    let image = build_image(&code);
    for architecture in [Architecture::X86_64, Architecture::Aarch64] {
        let (mut registers, mut addresses) = (RegisterState::new(&image, architecture), Vec::new());
        architecture.lift_code(&code, CODE_ADDRESS, |address, operation| {
            registers.apply_operation(operation);
            addresses.push(address);
        });
        assert!(addresses.len() > 100_000 && addresses.is_sorted());
    }
}
