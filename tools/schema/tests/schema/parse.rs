use schema::model::{FileProto, Message};
use schema::{DescriptorFile, DescriptorSet, ParseError};
use wire::Value;

use crate::support::*;

#[test]
fn model_round_trips_unknown_fields() {
    let set = DescriptorSet::from_bytes(include_bytes!("../../well-known/descriptors.pb")).unwrap();
    assert!(set.files().len() > 10);
    for file in set.files() {
        let extended_bytes = [file.bytes(), &encode_field(8042, Value::Bytes(b"from a newer protoc"))].concat();
        assert_eq!(FileProto::decode(&extended_bytes).unwrap().encode(), extended_bytes, "{}", file.name());
    }
}

#[test]
fn parser_rejects_deep_nesting_without_stack_overflow() {
    for depth in [32, 5000] {
        let name_field = encode_field(1, Value::Bytes(b"M"));
        let nested_message = (1..depth).fold(name_field.clone(), |nested_bytes, _| {
            [name_field.clone(), encode_field(3, Value::Bytes(&nested_bytes))].concat()
        });
        let file = [encode_field(1, Value::Bytes(b"a.proto")), encode_field(4, Value::Bytes(&nested_message))].concat();
        assert_eq!(DescriptorFile::from_bytes(file).unwrap_err(), ParseError::TooDeep);
    }
}

#[test]
fn parser_rejects_unprintable_descriptors() {
    let get_parse_error = |mutate_file: fn(&mut FileProto)| {
        let mut file = compile_first_file(&[("a.proto", "message A { int32 x = 1; }")]);
        mutate_file(&mut file);
        DescriptorFile::from_bytes(file.encode()).unwrap_err().to_string()
    };
    assert_eq!(
        get_parse_error(|file| file.message_type[0].name = "A {} message B".into()),
        r#""A {} message B" is not a valid name"#
    );
    assert_eq!(get_parse_error(|file| file.package = Some("a..b".into())), r#""a..b" is not a valid full name"#);
    assert_eq!(
        get_parse_error(|file| file.syntax = Some("proto4".into())),
        r#""a.proto" has the unknown syntax "proto4""#
    );
    assert_eq!(
        get_parse_error(|file| file.message_type[0].field[0].oneof_index = Some(0)),
        "the field x has a oneof that is not declared"
    );
    let add_long_name =
        |file: &mut FileProto| file.message_type.push(Message { name: "A".repeat(2000), ..Default::default() });
    assert_eq!(get_parse_error(add_long_name), "a full name is longer than 1024 bytes");
    assert_eq!(DescriptorSet::from_bytes(b"").unwrap_err().to_string(), "not a descriptor set: it contains no files");
}

#[test]
fn corrupted_descriptors_do_not_panic() {
    let files: Vec<_> = compile_sources(&ALL_FEATURES_SOURCES, false).iter().map(FileProto::encode).collect();
    let mut parsed_count = 0;
    for (corrupted_index, bytes) in files.iter().enumerate() {
        for offset in (0..bytes.len()).step_by(23) {
            let mut files = files.clone();
            files[corrupted_index][offset] ^= 1 << (offset % 7);
            if let Ok(files) = files.into_iter().map(DescriptorFile::from_bytes).collect() {
                let set = schema::link_files(files);
                let index = set.build_index();
                set.files().iter().for_each(|file| _ = schema::print_source(&index, file));
                schema::flatten_set(&index, None);
                parsed_count += 1;
            }
        }
    }
    assert!(parsed_count > 50);
}
