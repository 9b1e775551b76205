use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::front_end::DescriptorContent;
use crate::front_end::serialized::find_descriptors;
use crate::limits::InputBudget;
use crate::samples::{AARCH64, CODE_ADDRESS, DATA_ADDRESS, X86_64, build_elf, encode_descriptor};

const DESCRIPTOR: &[u8] = b"\x0a\x0ad/s0.proto\x12\x02p0\x22\x03\x0a\x01M\x62\x06proto3";

/// The start of the `init` function that Go 1.26 compiles for `var _ = string([]byte{...})` with [`DESCRIPTOR`].
const X86_64_INIT: &str = "4989e44981ec483100000f82151a00004d3b66100f860b1a0000554889e54881ecc0310000c68424a33100000a\
    c78424a43100000a642f7348ba302e70726f746f1248899424a831000048ba02703022030a014d48899424b031000048ba620670726f746f33\
    48899424b831000031c0488d9c24a3310000b91d0000000f1f00e83b2efeff";
const AARCH64_INIT: &str = "900b40f91b2a86d2f1633beb23ee00543f0210ebe9ed00541b3a86d2f4633bcb9dfa3fa99f020091fd2300d1\
    430180d2fb0f409163af063943818cd2e365aef2e3af31b903c685d2034eaef2e38dcef2e34de2f2e3db18f943008ed20346a4f26340c1f2\
    23a0e9f244cc80d2044eaef2e48dcef2e46de6f2fbe306917b0f4091631300a9e0031faae10f409121ac0691a20380d22b94ff97";

const INIT_FUNCTIONS: [&str; 2] = ["example.com/pb.init", "example.com/pb.file_d_s0_proto_init"];

/// Builds a stripped Go program whose first function has `hex_code`, and whose other functions are empty.
fn build_program(machine: u16, hex_code: &str, function_names: &[&str], constants: &[u8]) -> Vec<u8> {
    let code = hex::decode(hex_code).unwrap();
    let encode_words = |words: &[u64]| -> Vec<u8> { words.iter().flat_map(|word| word.to_le_bytes()).collect() };
    let names = ["go:buildid\0", &function_names.join("\0"), "\0"].concat();
    let count = function_names.len();
    let (mut index, mut records) = (Vec::new(), Vec::new());
    for (position, name) in function_names.iter().enumerate() {
        index.extend([position.min(1) * code.len(), 8 * count + 4 + 8 * position]);
        records.extend([0, names.find(&format!("\0{name}\0")).unwrap() + 1]);
    }
    let index = index.into_iter().chain([code.len()]).chain(records).flat_map(|number| (number as u32).to_le_bytes());
    let (table_offset, names_end, count) = (64, 72 + names.len() as u64, count as u64);
    let data = [
        b"\xff Go buildinf:\0\0".to_vec(),
        encode_words(&[DATA_ADDRESS + table_offset + 8 + names_end, count + 1, count + 1, 0, 0, 0, CODE_ADDRESS]),
        b"\xf1\xff\xff\xff\0\0\x01\x08".to_vec(),
        encode_words(&[count, 0, 0, 72, names_end, names_end, names_end, names_end]),
        names.into_bytes(),
        index.chain([0]).collect(),
        constants.to_vec(),
    ];
    build_elf(machine, &code, &data.concat())
}

fn find_contents(input: &[u8]) -> Vec<DescriptorContent> {
    let matches = find_descriptors(input, &InputBudget::from_file_size(input.len()).decoding, &|_| {});
    matches.into_iter().map(|descriptor_match| descriptor_match.content).collect()
}

#[test]
fn scan_recovers_descriptor_from_stores_on_both_architectures() {
    for (machine, code) in [(X86_64, X86_64_INIT), (AARCH64, AARCH64_INIT)] {
        let program = build_program(machine, code, &INIT_FUNCTIONS, b"");
        assert_eq!(find_contents(&program), [DescriptorContent::Complete(DESCRIPTOR.into())]);
    }
}

#[test]
fn scan_recovers_stores_when_another_package_has_same_file_name() {
    let other_file = encode_descriptor("d/s0.proto", 1);
    let names = [INIT_FUNCTIONS[0], INIT_FUNCTIONS[1], "example.com/other.file_d_s0_proto_init"];
    let contents = find_contents(&build_program(X86_64, X86_64_INIT, &names, &other_file));
    assert_eq!(contents, [other_file, DESCRIPTOR.into()].map(DescriptorContent::Complete));
}

#[test]
fn scan_reports_init_function_without_descriptor() {
    // Another architecture, and code in which `mov rdx, [rdx]` and no-ops replace one of the constants.
    let incomplete_code = X86_64_INIT.replace("48ba02703022030a014d", "488b1290909090909090");
    for (machine, code) in [(243, X86_64_INIT), (X86_64, &incomplete_code)] {
        let program = build_program(machine, code, &INIT_FUNCTIONS, b"");
        assert_eq!(find_contents(&program), [DescriptorContent::Missing(INIT_FUNCTIONS[1].into())]);
    }
}

#[test]
fn init_function_matches_sanitized_file_name() {
    let file = encode_descriptor("1a/b-c.proto", 1);
    let program = build_program(X86_64, "c3", &["pb.file__1a_b_c_proto_init"], &file);
    assert_eq!(find_contents(&program), [DescriptorContent::Complete(file)]);
}

#[test]
fn scan_counts_marshaled_types_without_descriptor() {
    let types = [("pb", "Message0"), ("k8s.io/api", "Pod"), ("k8s.io/api", "Node")];
    let methods = ["MarshalToSizedBuffer", "Unmarshal"];
    let mut names = types.map(|(package, name)| methods.map(|method| format!("{package}.(*{name}).{method}"))).concat();
    names.extend(["pb.(*Pod_Choice).MarshalToSizedBuffer", "json.(*Codec).Unmarshal"].map(String::from));
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let contents = find_contents(&build_program(X86_64, "c3", &names, &encode_descriptor("a.proto", 1)));
    assert_eq!(contents[1..], [DescriptorContent::Undescribed { package: "k8s.io/api".into(), type_count: 2 }]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn corrupted_program_yields_only_descriptor_or_report(edits: [(usize, u8); 3]) {
        let mut program = build_program(X86_64, X86_64_INIT, &INIT_FUNCTIONS, b"");
        let length = program.len();
        edits.iter().for_each(|&(offset, byte)| program[offset % length] = byte);
        prop_assert!(find_contents(&program).len() <= 2);
    }
}
