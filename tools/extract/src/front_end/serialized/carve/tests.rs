use super::*;
use crate::samples::{encode_descriptor, encode_field, encode_message};

fn carve_bytes(bytes: &[u8]) -> CarveResult<'_> {
    carve_descriptor(bytes, &mut 0)
}

#[test]
fn carver_stops_before_text_that_parses_as_fields() {
    let file = encode_descriptor("a.proto", 2);
    let suffixes: [&[u8]; 10] = [
        b"Remove",
        b"push",
        b"PX",
        b"P\x01",
        b"b\x05hello",
        b"z\x07b.proto",
        b"B\x04text",
        b"J\x00",
        b"\x1a\x07b.proto",
        b"\n\x07b.proto",
    ];
    for suffix in suffixes {
        assert_eq!(carve_bytes(&[&file, suffix].concat()), CarveResult::Complete(&file), "{}", suffix.escape_ascii());
    }
}

#[test]
fn carver_accepts_all_trailing_file_fields() {
    let options = encode_field(8, [encode_field(11, "go/pkg"), encode_field(50_000, "custom")].concat());
    let comments =
        encode_field(9, encode_field(1, [encode_field(1, [4, 0]), encode_field(3, " A comment.\n")].concat()));
    let edition = [encode_field(12, "editions"), b"\x70\xe9\x07".to_vec(), encode_field(15, "options.proto")].concat();
    let file = [encode_descriptor("a.proto", 1), options, comments, b"\x50\x00\x58\x00".to_vec(), edition].concat();
    assert_eq!(carve_bytes(&[&file[..], b"push"].concat()), CarveResult::Complete(&file));
}

#[test]
fn carver_rejects_name_and_package_without_content() {
    let header = [encode_field(1, "a.proto"), encode_field(2, "shop")].concat();
    assert_eq!(carve_bytes(&header), CarveResult::NoMatch);
    let empty_file = [header, encode_field(12, "proto3")].concat();
    assert_eq!(carve_bytes(&empty_file), CarveResult::Complete(&empty_file));
}

#[test]
fn name_without_proto_suffix_requires_declaration_member() {
    for name in ["dynamic", "ünï côde.protodevel", "../x", &"long/".repeat(100)] {
        let file = encode_descriptor(name, 1);
        assert_eq!(carve_bytes(&file), CarveResult::Complete(&file));
        assert_eq!(
            carve_bytes(&[encode_field(1, name), encode_field(2, "p"), encode_field(4, encode_field(1, "E"))].concat()),
            CarveResult::NoMatch
        );
    }
}

#[test]
fn carver_ignores_members_of_rejected_declaration() {
    let member = encode_field(2, [encode_field(1, "text"), b"\x18\x01".to_vec()].concat());
    let unnamed_message = encode_field(4, member);
    assert_eq!(
        carve_bytes(&[encode_field(1, "notes"), encode_field(2, "shop"), unnamed_message].concat()),
        CarveResult::NoMatch
    );
}

#[test]
fn string_inside_descriptor_does_not_start_descriptor() {
    assert_eq!(
        carve_bytes(&[encode_field(1, "oneof_name"), encode_message("Next"), encode_field(12, "proto3")].concat()),
        CarveResult::NoMatch
    );
    assert_eq!(
        carve_bytes(&[encode_field(1, "com.shop.proto"), encode_field(12, "proto3")].concat()),
        CarveResult::NoMatch
    );
    let packageless_file = [encode_field(1, "a.proto"), encode_message("A")].concat();
    assert_eq!(carve_bytes(&packageless_file), CarveResult::Complete(&packageless_file));
}

#[test]
fn carver_reports_truncated_descriptor_as_damaged() {
    let file = encode_descriptor("a.proto", 3);
    assert_eq!(carve_bytes(&file[..file.len() - 5]), CarveResult::Damaged("a.proto"));
}

#[test]
fn delimited_descriptor_allows_any_field_order_and_extensions() {
    let file = [
        encode_field(1, "a.proto"),
        encode_field(12, "proto3"),
        encode_message("A"),
        encode_field(2, "shop"),
        encode_field(8042, "buf"),
    ]
    .concat();
    assert!(is_single_descriptor(&file, &mut 0));
    assert!(!is_single_descriptor(&[&file[..], b"Re"].concat(), &mut 0));
}

#[test]
fn carver_rejects_excessive_nesting() {
    let build_nested_message = |depth| {
        (0..depth).fold(encode_field(1, "M"), |inner, _| [encode_field(1, "M"), encode_field(3, inner)].concat())
    };
    let build_file = |depth| [encode_field(1, "a.proto"), encode_field(4, build_nested_message(depth))].concat();
    assert!(matches!(carve_bytes(&build_file(90)), CarveResult::Complete(_)));
    assert_eq!(carve_bytes(&build_file(5000)), CarveResult::Damaged("a.proto"));
}

#[test]
fn stream_read_stops_within_16_bytes_of_descriptor_end() {
    let file = encode_descriptor("a.proto", 50);
    let bytes_read = stream::read_descriptor_bytes(file.iter().copied().cycle());
    assert!(bytes_read.starts_with(&file) && bytes_read.len() < file.len() + 16);
}
