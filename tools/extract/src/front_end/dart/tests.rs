use base64::prelude::{BASE64_STANDARD, Engine};
use schema::Loss;
use schema::model::{Enum, EnumValue, Field, Message, Syntax, Type};

use super::{Member, Recovery, recover_files};
use crate::location::InputPath;

fn build_member(path: &str, text: &str) -> Member {
    Member { input_path: InputPath { input: "app".into(), member: path.into() }, offset: 0, bytes: text.into() }
}

fn format_declaration(type_name: &str, descriptor: &[u8]) -> String {
    let text = BASE64_STANDARD.encode(descriptor);
    let (first_literal, second_literal) = text.split_at(6);
    format!(
        "/// Descriptor for `X`. Decode as a `google.protobuf.{type_name}`.\r\n\
        final $typed_data.Uint8List xDescriptor = $convert.base64Decode(\r\n    '{first_literal}'\r\n    '{second_literal}');\r\n"
    )
}

/// A file with the message `Cart`, which uses the enum `shop.v1.Level`, and a file with that enum.
fn build_members(first_value_number: i32) -> [Member; 2] {
    let (r#type, type_name) = (Some(Type::Enum), Some(".shop.v1.Level".into()));
    let field = vec![Field { name: "level".into(), number: 1, r#type, type_name, ..Field::default() }];
    let message =
        format_declaration("DescriptorProto", &Message { name: "Cart".into(), field, ..Message::default() }.encode());
    let value = vec![EnumValue { name: "LOW".into(), number: first_value_number, ..EnumValue::default() }];
    let level =
        format_declaration("EnumDescriptorProto", &Enum { name: "Level".into(), value, ..Enum::default() }.encode());
    [
        build_member("lib/cart.pbjson.dart", &format!("//\r\n// Generated from shop/cart.proto.\r\n{message}")),
        build_member("lib/level.pbjson.dart", &format!("//\n//  source: shop/level.proto\n{level}")),
    ]
}

fn summarize_files(recovery: &Recovery) -> Vec<(&str, &str, Syntax, bool)> {
    let files = recovery.files.iter().map(|recovered_file| &recovered_file.file);
    files
        .map(|file| {
            let has_exact_package = !file.reconstruction().unwrap().losses.contains(&Loss::Packages);
            (file.name(), file.proto().package(), file.proto().syntax(), has_exact_package)
        })
        .collect()
}

#[test]
fn package_comes_from_sibling_or_references() {
    for arguments in ["_omit ? '' : 'shop.cart'", "const $core.bool.fromEnvironment('omit') ? '' : 'shop.cart'"] {
        let sibling =
            format!("BuilderInfo('Cart', package: const $pb.PackageName({arguments}), createEmptyInstance: create)");
        let recovery = recover_files(&build_members(0), &|is_requested| {
            let siblings = ["lib/cart.pb.dart", "other/cart.pb.dart"].map(|path| build_member(path, &sibling));
            siblings.into_iter().filter(|member| is_requested(&member.input_path)).collect()
        });
        assert_eq!(
            summarize_files(&recovery),
            [
                ("shop/cart.proto", "shop.cart", Syntax::Proto3, true),
                ("shop/level.proto", "shop.v1", Syntax::Proto3, false)
            ]
        );
    }
}

#[test]
fn user_of_closed_enum_is_proto2() {
    assert_eq!(
        summarize_files(&recover_files(&build_members(1), &|_| Vec::new())),
        [("shop/cart.proto", "", Syntax::Proto2, false), ("shop/level.proto", "shop.v1", Syntax::Proto2, false)]
    );
}

#[test]
fn truncated_file_is_skipped_and_others_are_recovered() {
    let mut members = build_members(0);
    members[0].bytes.truncate(members[0].bytes.len() - 10);
    let recovery = recover_files(&members, &|_| Vec::new());
    assert_eq!(recovery.files.len(), 1);
    assert_eq!(
        recovery.skipped_inputs[0].to_string(),
        "app: lib/cart.pbjson.dart: descriptor 1 is truncated or damaged"
    );
}
