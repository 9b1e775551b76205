use std::assert_matches;

use ::base64::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::front_end::DescriptorContent;
use crate::limits::{InputBudget, LimitError};
use crate::samples::{compress_gzip, encode_descriptor, encode_field, encode_message};

fn find_matches(input: &[u8]) -> Vec<(Encoding, DescriptorContent)> {
    let matches = find_descriptors(input, &InputBudget::from_file_size(input.len()).decoding, &|_| {});
    matches.into_iter().map(|descriptor_match| (descriptor_match.encoding, descriptor_match.content)).collect()
}

#[track_caller]
fn assert_descriptors(input: impl AsRef<[u8]>, encoding: Encoding, expected: &[&[u8]]) {
    let expected: Vec<_> = expected.iter().map(|file| (encoding, DescriptorContent::Complete(file.to_vec()))).collect();
    assert!(find_matches(input.as_ref()) == expected, "{}", input.as_ref().escape_ascii());
}

fn build_descriptor_pair() -> (Vec<u8>, Vec<u8>) {
    (encode_descriptor("shop/v1/a/long/name/that/fills/more/than/one/piece.proto", 5), encode_descriptor("b.proto", 3))
}

fn encode_utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn encode_modified_utf8(bytes: &[u8]) -> Vec<u8> {
    let encode_byte =
        |&byte: &u8| if let 1..0x80 = byte { vec![byte] } else { vec![0xc0 | byte >> 6, 0x80 | byte & 0x3f] };
    bytes.iter().flat_map(encode_byte).collect()
}

fn split_chunks(text: &str, length: usize) -> Vec<&str> {
    text.as_bytes().chunks(length).map(|chunk| str::from_utf8(chunk).unwrap()).collect()
}

/// Builds a class file up to the end of its constant pool, in javac's layout.
fn build_class(strings: &[Vec<u8>]) -> Vec<u8> {
    let mut class = b"\xca\xfe\xba\xbe\0\0\0\x3d".to_vec();
    class.extend((3 + 3 * strings.len() as u16).to_be_bytes());
    class.extend(b"\x05 a long ");
    for (index, string) in strings.iter().enumerate() {
        let (text_index, length) = (4 + 3 * index as u16, string.len() as u16);
        class.extend([&[8][..], &text_index.to_be_bytes(), &[1], &length.to_be_bytes(), string].concat());
        class.extend(b"\x01\0\x06member");
    }
    class
}

/// Builds the code and the string heap of an assembly. The heap stores equal strings once.
fn build_assembly(descriptors: &[&[u8]]) -> Vec<u8> {
    let (mut code, mut heap) = (b"MZ\x90\0".to_vec(), vec![0]);
    for descriptor in descriptors {
        for chunk in split_chunks(&BASE64_STANDARD.encode(descriptor), 60) {
            let entry = [vec![2 * chunk.len() as u8 + 1], encode_utf16(chunk), vec![0]].concat();
            let index = memchr::memmem::find(&heap, &entry).unwrap_or(heap.len());
            heap.splice(index..heap.len().min(index + entry.len()), entry);
            code.extend([0x25, 0x1f, 0, 0x72, index as u8, (index >> 8) as u8, 0, 0x70, 0xa2]);
        }
        code.extend([0; 64]);
    }
    let root = b"BSJB\x01\0\x01\0\0\0\0\0\x04\0\0\0v4.0\0\0\x01\0\x24\0\0\0";
    [&code[..], root, &(heap.len() as u32).to_le_bytes(), b"#US\0", &heap].concat()
}

#[test]
fn scan_finds_adjacent_raw_descriptors_and_set_entries() {
    let (first_file, second_file) = build_descriptor_pair();
    assert_descriptors(
        [&b"text\n"[..], &first_file, &second_file, b"Remove"].concat(),
        Encoding::Raw,
        &[&first_file, &second_file],
    );
    let extended_file = [second_file, encode_field(8042, "buf")].concat();
    assert_descriptors(
        [encode_field(1, &first_file), encode_field(1, &extended_file)].concat(),
        Encoding::Raw,
        &[&first_file, &extended_file],
    );
}

#[test]
fn scan_finds_gzipped_descriptors_and_sets() {
    let (first_file, second_file) = build_descriptor_pair();
    let input = [
        b"x".to_vec(),
        compress_gzip(&first_file),
        compress_gzip(b"<html>"),
        compress_gzip(&[encode_field(1, &first_file), encode_field(1, &second_file)].concat()),
    ]
    .concat();
    assert_descriptors(input, Encoding::Gzip, &[&first_file, &first_file, &second_file]);
}

#[test]
fn scan_reports_gzip_checksum_mismatch_as_damaged() {
    let mut member = compress_gzip(&encode_descriptor("a.proto", 100));
    let checksum = member.len() - 8;
    member[checksum] ^= 1;
    assert_eq!(find_matches(&member), [(Encoding::Gzip, DescriptorContent::Damaged("a.proto".into()))]);
}

#[test]
fn scan_decodes_string_literals_of_each_language() {
    let (file, _) = build_descriptor_pair();
    let python_literal = file.escape_ascii().to_string();
    let encode_octal = |chunk: &[u8]| -> String {
        chunk.iter().map(|&byte| if byte == b'\n' { r"\n".into() } else { format!("\\{byte:03o}") }).collect()
    };
    let join_chunks = |length, separator| file.chunks(length).map(encode_octal).collect::<Vec<_>>().join(separator);
    for source in [
        format!("AddSerializedFile(b'{python_literal}')\n"),
        format!("serialized_pb=_b('{python_literal}')\n  ,\n"),
        format!("descriptor_data = \"{}\"\n", python_literal.replace(r"\xc3\xa9", r"\u00e9")),
        format!("String[] descriptorData = {{\r\n \"{}\"\r\n}};", join_chunks(40, "\" +\r\n  \"")),
        format!("const char table[] = {{ '{}' }};", join_chunks(1, "', '")),
    ] {
        assert_descriptors(source, Encoding::Literal, &[&file]);
    }
}

#[test]
fn scan_decodes_rust_literal_without_octal_escapes() {
    let file = [encode_descriptor("a.proto", 2), encode_field(8, encode_field(1, "\u{0}33"))].concat();
    let format_byte =
        |byte: &u8| if *byte == 0 { r"\0".into() } else { byte.escape_ascii().to_string().replace(' ', r"\x20") };
    let lines: Vec<String> = file.chunks(30).map(|line| line.iter().map(format_byte).collect()).collect();
    assert_descriptors(format!("b\"\\\n    {}\\\n\";", lines.join("\\\r\n    ")), Encoding::Literal, &[&file]);
}

#[test]
fn scan_decodes_number_lists() {
    let (first_file, second_file) = build_descriptor_pair();
    let format_list =
        |bytes: &[u8], format_byte: fn(&u8) -> String| bytes.iter().map(format_byte).collect::<Vec<_>>().join(",\n\t");
    let format_go_slice =
        |bytes: &[u8]| format!("[]byte{{\n\t// comment\n\t{},\n}}", format_list(bytes, |byte| format!("{byte:#04x}")));
    assert_descriptors(format_go_slice(&first_file), Encoding::Array, &[&first_file]);
    assert_descriptors(format_go_slice(&compress_gzip(&first_file)), Encoding::Gzip, &[&first_file]);
    let set = [encode_field(1, &first_file), encode_field(1, &second_file)].concat();
    assert_descriptors(
        format!("&[{}];", format_list(&set, |byte| format!("{byte}u8"))),
        Encoding::Array,
        &[&first_file, &second_file],
    );
}

#[test]
fn scan_decodes_all_php_generator_formats() {
    // The quote in these options ends the raw match early, at a valid but incomplete descriptor.
    let build_file = |name| {
        [
            encode_field(1, name),
            encode_field(2, "shop"),
            encode_field(4, encode_field(1, "M")),
            encode_field(8, encode_field(1, "it's")),
        ]
        .concat()
    };
    let (first_file, second_file) = (build_file("long.proto"), build_file("b.proto"));
    let set = [encode_field(1, &first_file), encode_field(1, &second_file)].concat();
    let unescaped_bytes =
        set.iter().flat_map(|&byte| if byte == b'\'' { br"\'".to_vec() } else { vec![byte] }).collect();
    for argument in [
        format!("hex2bin(\n  \"{}\"\n)", split_chunks(&hex::encode(&set), 60).join("\" .\n  \"")).into_bytes(),
        [b"\n  '".to_vec(), unescaped_bytes, b"'".to_vec()].concat(),
        format!("\n  \"{}\"", set.escape_ascii().to_string().replace(r"\n", r"\x0A")).into_bytes(),
    ] {
        assert_descriptors(
            [&b"$pool->internalAddGeneratedFile("[..], &argument, b"\n, true);"].concat(),
            Encoding::Php,
            &[&first_file, &second_file],
        );
    }
}

#[test]
fn scan_decodes_quoted_and_concatenated_base64() {
    let (first_file, second_file) = build_descriptor_pair();
    let [text, second_text] = [&first_file, &second_file].map(|file| BASE64_STANDARD_NO_PAD.encode(file));
    for source in [
        format!("fileDesc(\"{text}\", [file_base]);"),
        format!("const a=f('{text}'),b=1"),
        format!("(0,n.w)(`{text}`)"),
        format!(r#"{{"sourcesContent":["fileDesc(\"{}\");\n"]}}"#, text.replace('/', r"\/")),
        format!(
            "string.Concat(\r\n\"{}\"));",
            split_chunks(&BASE64_STANDARD.encode(&first_file), 60).join("\",\r\n  \"")
        ),
    ] {
        assert_descriptors(source, Encoding::Base64, &[&first_file]);
    }
    assert_descriptors(format!("['{text}','{second_text}']"), Encoding::Base64, &[&first_file, &second_file]);
    assert_descriptors(
        [vec![0xff], encode_utf16(&format!("f(\"{text}\")"))].concat(),
        Encoding::Base64,
        &[&first_file],
    );
}

#[test]
fn scan_decodes_latin1_text() {
    let (file, _) = build_descriptor_pair();
    let text: String = file.iter().copied().map(char::from).collect();
    assert_descriptors(format!("u\0\0{text}\u{1234}"), Encoding::Latin1, &[&file]);
}

#[test]
fn scan_joins_java_constants_over_64_kilobytes() {
    let file = encode_descriptor("big.proto", 3000);
    let mut strings: Vec<_> = file.chunks(16_000).map(encode_modified_utf8).collect();
    strings.push(b"Remove".to_vec());
    assert!(file.len() > 1 << 16);
    assert_descriptors(build_class(&strings), Encoding::Java, &[&file]);
}

#[test]
fn scan_decodes_wrapped_base64_in_scala_constants() {
    let (file, _) = build_descriptor_pair();
    let text = split_chunks(&BASE64_STANDARD.encode(&file), 100).join("\n  ");
    assert_descriptors(
        build_class(&text.as_bytes().chunks(150).map(Vec::from).collect::<Vec<_>>()),
        Encoding::Java,
        &[&file],
    );
}

#[test]
fn scan_resolves_shared_dotnet_string_chunks() {
    let (first_file, second_file) = (encode_descriptor("a.proto", 4), encode_descriptor("b.proto", 4));
    let bundle = [vec![0], build_assembly(&[&first_file, &second_file]), build_assembly(&[&second_file])].concat();
    assert_descriptors(bundle, Encoding::Dotnet, &[&first_file, &second_file, &second_file]);
}

#[test]
fn long_descriptor_list_stays_within_decoding_budget() {
    let files = (0..2000).map(|index| BASE64_STANDARD_NO_PAD.encode(encode_descriptor(&format!("{index}.proto"), 2)));
    let list = format!("['{}']", files.collect::<Vec<_>>().join("','"));
    assert_eq!(find_matches(list.as_bytes()).len(), 2000);
}

#[test]
fn sibling_declarations_stay_within_decoding_budget() {
    let encode_siblings = |number| -> Vec<u8> {
        (0..20_000).flat_map(|index| encode_field(number, encode_field(1, format!("_name{index}")))).collect()
    };
    let wrap_message = |content| encode_field(4, [encode_field(1, "Outer"), content].concat());
    // The oneofs of proto3 `optional` fields, empty nested messages, and empty top-level messages.
    for declarations in [wrap_message(encode_siblings(8)), wrap_message(encode_siblings(3)), encode_siblings(4)] {
        let file = [encode_descriptor("a.proto", 1), declarations].concat();
        let budget = InputBudget::from_file_size(file.len());
        assert_eq!(find_descriptors(&file, &budget.decoding, &|_| {}).len(), 1);
        assert_eq!(budget.check_limits(), Ok(()));
    }
}

#[test]
fn set_of_100_000_descriptors_stays_within_decoding_budget() {
    let entries = (0..100_000).flat_map(|index| encode_field(1, encode_descriptor(&format!("{index}.proto"), 1)));
    assert_eq!(find_matches(&entries.collect::<Vec<_>>()).len(), 100_000);
}

#[test]
fn overlapping_candidates_exceed_decoding_budget() {
    // Each candidate contains the next in a default value, and all are followed by the same large message.
    let wrap_descriptor = |inner: Vec<u8>, _| {
        let member = [encode_field(1, "f"), b"\x18\x01".to_vec(), encode_field(7, inner)].concat();
        [encode_field(1, "a.proto"), encode_field(4, [encode_field(1, "M"), encode_field(2, member)].concat())].concat()
    };
    let input = [
        (0..2000).fold(Vec::new(), wrap_descriptor),
        encode_field(4, [encode_field(1, "M"), encode_field(10, vec![0; 1 << 20])].concat()),
    ];
    let budget = InputBudget::from_file_size(2 << 20);
    find_descriptors(&input.concat(), &budget.decoding, &|_| {});
    assert_matches!(budget.check_limits(), Err(LimitError::DecodingWork { .. }));
}

#[test]
fn many_small_descriptors_exceed_decoding_budget() {
    let input = b"\n\x07a.proto\x22\x03\n\x01A".repeat(1_000_000);
    let budget = InputBudget::from_file_size(input.len());
    assert!(find_descriptors(&input, &budget.decoding, &|_| {}).len() < 500_000);
    assert_matches!(budget.check_limits(), Err(LimitError::DecodingWork { .. }));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn truncated_and_corrupted_embeddings_never_panic(
        embedding_index in 0..6usize,
        truncation_offset: usize,
        edits: Vec<(usize, u8)>,
    ) {
        let file = [encode_descriptor("a.proto", 2), encode_message("Last")].concat();
        let mut input = match embedding_index {
            0 => encode_field(1, &file),
            1 => compress_gzip(&file),
            2 => format!("'{}'", file.escape_ascii()).into(),
            3 => format!("'{}'", BASE64_STANDARD.encode(&file)).into(),
            4 => build_class(&[encode_modified_utf8(&file)]),
            _ => build_assembly(&[&file]),
        };
        let length = input.len();
        edits.iter().take(3).for_each(|&(offset, byte)| input[offset % length] = byte);
        let truncated_input = &input[..truncation_offset % length];
        for (_, content) in [find_matches(&input), find_matches(truncated_input)].into_iter().flatten() {
            if let DescriptorContent::Complete(bytes) = content {
                prop_assert!(carve::is_single_descriptor(&bytes, &mut 0));
            }
        }
    }
}
