use prost::Message as _;
use prost_reflect::DynamicMessage;
use prost_reflect::prost_types::FileDescriptorProto;
use schema::DescriptorSet;
use schema::model::FileProto;
use wire::Value;

use crate::support::*;

fn recompile_printed_sources(set: &DescriptorSet) -> Vec<FileProto> {
    compile_sources(&ALL_FEATURES_SOURCES.map(|(name, _)| (name, print_file_source(set, name))), true)
}

#[test]
fn all_features_round_trip_with_options() {
    let set = link_and_verify(compile_sources(&ALL_FEATURES_SOURCES, false));
    let descriptor = set.build_pool().unwrap().get_message_by_name("google.protobuf.FileDescriptorProto").unwrap();
    let format_sorted_lines = |file: &FileProto| {
        let file = FileProto { source_code_info: None, ..file.clone() };
        let message = DynamicMessage::decode(descriptor.clone(), &*file.encode()).unwrap();

        // Sorted, because map entries and groups may move among the nested messages.
        let mut lines: Vec<_> = format!("{message:#}")
            .lines()
            .map(|line| line.trim_matches([' ', '[', ']', '{', '}', ',']).to_owned())
            .collect();
        lines.sort();
        lines
    };
    for recompiled_file in recompile_printed_sources(&set) {
        assert_eq!(
            format_sorted_lines(&recompiled_file),
            format_sorted_lines(find_file(&set, &recompiled_file.name).proto())
        );
    }
}

#[test]
fn comments_remain_attached_to_declarations() {
    let list_comments = |file: &FileProto| {
        let file = FileDescriptorProto::decode(&*file.encode()).unwrap();
        // A top-level group changes the message order, so messages are identified by name.
        let format_path = |path: &[i32]| match path {
            [4, position, remaining_steps @ ..] => {
                format!("{} {remaining_steps:?}", file.message_type[*position as usize].name())
            }
            _ => format!("{path:?}"),
        };
        let locations = file.source_code_info.clone().unwrap().location.into_iter();
        let mut comments = Vec::from_iter(locations.map(|location| {
            (
                location.leading_comments,
                location.trailing_comments,
                location.leading_detached_comments,
                format_path(&location.path),
            )
        }));
        comments.retain(|comment| comment.0.is_some() || comment.1.is_some() || !comment.2.is_empty());
        comments.sort();
        comments
    };
    let set = link_protos(compile_sources(&ALL_FEATURES_SOURCES, true));
    for recompiled_file in recompile_printed_sources(&set) {
        assert!(!list_comments(&recompiled_file).is_empty());
        assert_eq!(list_comments(&recompiled_file), list_comments(find_file(&set, &recompiled_file.name).proto()));
    }
}

#[test]
fn conventional_source_is_reproduced_exactly() {
    let text = r#"syntax = "proto3";

package shop.v1;

import "google/protobuf/timestamp.proto";

option go_package = "example.com/shop";

service Shop {
  rpc Watch(Order) returns (stream Order.Line);
  rpc Get(Order) returns (Order) {
    option idempotency_level = NO_SIDE_EFFECTS;
  }
}

// One purchase.
message Order {
  message Line {}

  repeated Line lines = 1; // Never empty.
  map<string, State> states = 2;
  optional google.protobuf.Timestamp paid_at = 3 [json_name = "paid", deprecated = true];

  oneof buyer {
    string email = 4;
    int64 account = 5;
  }

  reserved 6, 10 to max;
  reserved "coupon";
}

enum State {
  STATE_UNSPECIFIED = 0;
}
"#;
    let set = link_protos(compile_sources(&[("shop.proto", text)], true));
    assert_eq!(print_file_source(&set, "shop.proto"), text);
}

#[test]
fn undeclared_option_prints_as_comment_and_retains_bytes() {
    let mut proto = compile_first_file(&[("a.proto", "message A { int32 x = 1; }")]);
    proto.message_type[0].field[0].options = build_options(&encode_field(50000, Value::Bytes(b"two\nlines")));
    let set = link_and_verify([proto.clone()]);
    assert_eq!(find_file(&set, "a.proto").bytes(), proto.encode());
    assert!(
        print_file_source(&set, "a.proto").contains("  // undeclared option 50000 = \"two\\nlines\"\n  int32 x = 1;")
    );
}

#[test]
fn deeply_nested_option_is_truncated() {
    let mut files = compile_sources(&ALL_FEATURES_SOURCES, false);
    let rule = (0..3000).fold(Vec::new(), |nested_bytes, _| encode_field(20, Value::Bytes(&nested_bytes)));
    files[1].options = build_options(&encode_field(50000, Value::Bytes(&rule)));
    let name = files[1].name.clone();
    assert!(print_file_source(&link_protos(files), &name).contains("// undeclared field 20"));
}

#[test]
fn message_set_inside_option_is_decoded() {
    let text = "syntax = 'proto2'; package p; import 'google/protobuf/descriptor.proto';
        message Bag { option message_set_wire_format = true; extensions 4 to max; }
        message Item { optional int32 size = 1; }
        extend Bag { optional Item item = 7; }
        extend google.protobuf.FileOptions { optional Bag bag = 50000; }";
    let item =
        [encode_field(2, Value::Varint(7)), encode_field(3, Value::Bytes(&encode_field(1, Value::Varint(5))))].concat();
    let options = build_options(&encode_field(50000, Value::Bytes(&encode_field(1, Value::Group(&item)))));
    let set = link_protos([FileProto { options, ..compile_first_file(&[("a.proto", text)]) }]);
    assert!(print_file_source(&set, "a.proto").contains("option (p.bag).(p.item).size = 5;"));
}
