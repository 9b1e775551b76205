//! `protocensus diff` on schemas that are incomplete, bundled, or reconstructed from generated code.

use prost::Message;
use serde_json::{Value, json};

use crate::diff::{compile_schema, create_schema_pair, list_changes};
use crate::support::{PROTOCENSUS, PROTOEXTRACT, TempHome};

const NO_CHANGES: [&str; 0] = [];

/// Extracts `<side>.pb` into the directory `side`, and edits its manifest.
fn extract_with_manifest(home: &TempHome, side: &str, edit_manifest: impl FnOnce(&mut Value)) {
    home.run_binary(PROTOEXTRACT, &[&format!("{side}.pb"), side]).success();
    let path = format!("{side}/manifest.json");
    let mut manifest = serde_json::from_slice(&std::fs::read(home.resolve_path(&path)).unwrap()).unwrap();
    edit_manifest(&mut manifest);
    home.write_file(&path, manifest.to_string());
}

/// Compiles `old.pb` from `exact_source`, and the extraction `new` from `lossy_source` as a reconstruction.
fn create_lossy_pair(exact_source: &str, lossy_source: &str, losses: &[&str], unresolved_symbols: &[&str]) -> TempHome {
    let home = create_schema_pair(exact_source, lossy_source);
    let unresolved: Vec<_> = unresolved_symbols.iter().map(|symbol| json!({"symbol": symbol, "reason": ""})).collect();
    extract_with_manifest(&home, "new", |manifest| {
        manifest["files"][0]["origin"] = json!("reconstructed");
        manifest["files"][0]["reconstruction"] =
            json!({"generator": "test", "losses": losses, "unresolved": unresolved});
    });
    home
}

fn list_lossy_changes(exact_source: &str, lossy_source: &str, losses: &[&str]) -> Vec<String> {
    list_changes(&create_lossy_pair(exact_source, lossy_source, losses, &[]), &["old.pb", "new"])
}

#[test]
fn each_loss_hides_only_its_own_difference() {
    let proto2 = |body: &str| format!("syntax = 'proto2'; package p; {body}");
    let cases: [(&str, &str, &str); 11] = [
        ("field_names", "message M { int32 a_b = 1; }", "message M { int32 aB = 1; }"),
        ("enum_value_names", "enum TopHue { TOP_HUE_RED = 0; }", "enum TopHue { RED = 0; }"),
        ("enum_links", "enum E { A = 0; } message M { E e = 1; }", "message M { int32 e = 1; }"),
        ("message_links", "message M { M m = 1; }", "message M { bytes m = 1; }"),
        ("scalar_types", "message M { sint32 a = 1; float b = 2; }", "message M { uint64 a = 1; fixed32 b = 2; }"),
        ("presence", &proto2("message M { required string a = 1; }"), "message M { string a = 1; }"),
        ("oneofs", "message M { oneof o { int32 a = 1; int32 b = 2; } }", "message M { int32 a = 1; int32 b = 2; }"),
        (
            "defaults",
            &proto2("message M { optional int32 a = 1 [default = 2]; }"),
            "message M { optional int32 a = 1; }",
        ),
        ("json_names", "message M { int32 a = 1 [json_name = 'b']; }", "message M { int32 a = 1; }"),
        ("options", "message M { int32 a = 1 [deprecated = true]; reserved 2; }", "message M { int32 a = 1; }"),
        ("services", "message M {} service S { rpc R(M) returns (M); }", "message M {}"),
    ];
    for (loss, exact_source, lossy_source) in cases {
        let home = create_lossy_pair(exact_source, lossy_source, &[loss], &[]);
        assert_ne!(list_changes(&home, &["old.pb", "new.pb"]), NO_CHANGES, "{loss}");
        for [old, new] in [["old.pb", "new"], ["new", "old.pb"]] {
            assert_eq!(list_changes(&home, &[old, new, "--level", "json"]), NO_CHANGES, "{loss} in {new}");
        }
    }
}

const TABLE_LOSSES: [&str; 8] = [
    "packages",
    "field_names",
    "enum_value_names",
    "enum_links",
    "options",
    "services",
    "unused_declarations",
    "unused_members",
];

#[test]
fn changed_number_or_wire_type_breaks_across_forms() {
    let exact_source = "message M { int32 a_b = 1; Hue hue = 2; reserved 9; } enum Hue { HUE_RED = 0; HUE_BLUE = 1; }";
    let cases = [
        ("message M { string aB = 1; }", "changed breaking p.M.a_b"),
        ("message M { repeated int32 aB = 1; }", "changed breaking p.M.a_b"),
        ("message M { int32 aB = 3; }", "removed breaking p.M.a_b"),
        ("message M { fixed32 hue = 2; }", "changed breaking p.M.hue"),
        ("message M { int32 other = 9; }", "changed breaking p.M"),
        ("enum Hue { RED = 0; BLUE = 2; }", "removed breaking p.Hue.HUE_BLUE"),
    ];
    for (lossy_source, expected_change) in cases {
        let mut changes = list_lossy_changes(exact_source, lossy_source, &TABLE_LOSSES);
        changes.retain(|change| change.contains("breaking"));
        assert_eq!(changes, [expected_change]);
    }
}

#[test]
fn field_table_in_script_is_compared_with_descriptors() {
    let home = create_schema_pair("message M { string a_b = 1; E e = 2; bool unused = 3; } enum E { A = 0; }", "");
    for (kind, expected_status) in [("string", 0), ("int32", 1)] {
        let fields = format!(r#"{{ no: 1, name: "aB", kind: "{kind}" }}, {{ no: 2, name: "e", kind: "enum" }}"#);
        home.write_file("table.js", format!(r#"import {{ pb }} from "./pb"; export const M = pb("p.M", [{fields}]);"#));
        home.run_binary(PROTOCENSUS, &["diff", "old.pb", "table.js"]).code(expected_status);
    }
}

#[test]
fn symbol_missing_from_tree_shaken_side_is_unconfirmed() {
    let exact_source = "message M { int32 a = 1; int32 b = 2; } message N {} service S { rpc R(M) returns (N); }";
    let lossy_source = "message M { int32 a = 1; }";
    let list_unconfirmed = |symbols: &[&str]| -> Vec<_> {
        symbols.iter().map(|symbol| format!("unconfirmed unconfirmed {symbol}")).collect()
    };
    let home = create_lossy_pair(exact_source, lossy_source, &TABLE_LOSSES, &[]);
    for sides in [["old.pb", "new"], ["new", "old.pb"]] {
        assert_eq!(list_changes(&home, &sides), list_unconfirmed(&["p.M.b", "p.N"]));
    }
    assert_eq!(
        list_lossy_changes(exact_source, lossy_source, &["unused_declarations"]),
        [vec!["removed breaking p.M.b".into()], list_unconfirmed(&["p.N", "p.S", "p.S.R"])].concat()
    );
}

#[test]
fn unresolved_field_is_compared_by_wire_type() {
    let exact_source = "message M { M a = 1; M b = 2; M c = 3; }";
    let home =
        create_lossy_pair(exact_source, "message M { bytes a = 1; int32 b = 2; }", &[], &["p.M.a", "p.M.b", "p.M.c"]);
    assert_eq!(list_changes(&home, &["old.pb", "new"]), ["changed breaking p.M.b", "unconfirmed unconfirmed p.M.c"]);
}

#[test]
fn types_with_inexact_names_are_paired_by_members() {
    let exact_source = "message Order { Item item = 1; message Item { string sku = 1; int32 count = 2; } }";
    let format_source = |outer_name: &str, inner_name: &str| {
        format!(
            "syntax = 'proto3'; message {outer_name} {{ {inner_name} item = 1; }}
             message {inner_name} {{ string sku = 1; string count = 2; }}"
        )
    };
    for (loss, lossy_source) in
        [("packages", format_source("Order", "Order_Item")), ("type_names", format_source("M1", "M2"))]
    {
        assert_eq!(list_lossy_changes(exact_source, &lossy_source, &[loss]), ["changed breaking p.Order.Item.count"]);
    }
    let swapped_sources =
        [("M1", "M2"), ("M2", "M1")].map(|(outer_name, inner_name)| format_source(outer_name, inner_name));
    assert_eq!(list_lossy_changes(&swapped_sources[0], &swapped_sources[1], &["type_names"]), NO_CHANGES);
}

#[test]
fn unrelated_generated_code_is_error() {
    let home = create_lossy_pair("message M { int32 a = 1; }", "message N { int32 b = 1; }", &TABLE_LOSSES, &[]);
    home.run_binary(PROTOCENSUS, &["diff", "old.pb", "new"]).code(2).stderr_eq("[..]no declaration in common[..]\n");
}

#[test]
fn skipped_input_never_passes() {
    let home = create_schema_pair("message M {}", "message M {}");
    home.write_file("app/schema.pb", std::fs::read(home.resolve_path("new.pb")).unwrap());
    home.write_file("app/broken.tgz", b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xff\xff\xff\xff");
    extract_with_manifest(&home, "new", |manifest| {
        manifest["skipped"] = json!([{"input": "broken.tgz", "reason": "bad"}])
    });
    for incomplete_side in ["app", "new", "new/descriptors.pb", "new/manifest.json"] {
        for [old, new] in [["old.pb", incomplete_side], [incomplete_side, "old.pb"]] {
            let expected_output = "...\nSkipped [..]broken.tgz[..]\n...\nIncomplete[..]\n";
            home.run_binary(PROTOCENSUS, &["diff", old, new]).code(2).stdout_eq(expected_output);
        }
    }
}

#[test]
fn report_names_variants() {
    let home = create_schema_pair("message M { int32 a = 1; }", "message M {}");
    let sets = ["old.pb", "new.pb"].map(|name| std::fs::read(home.resolve_path(name)).unwrap());
    home.write_file("both.pb", sets.concat());
    home.run_binary(PROTOEXTRACT, &["both.pb", "both"]).success();
    for side in ["both.pb", "both"] {
        let expected_output = "Not compared, since they are variants in both[..]: a.proto ([..]).\nNo changes[..]\n";
        home.run_binary(PROTOCENSUS, &["diff", "old.pb", side]).success().stdout_eq(expected_output);
    }
}

#[test]
fn changed_source_variant_never_passes() {
    let home = TempHome::new();
    for (side, field) in
        [("old", "int32 x = 1;"), ("commented", "\n// Comment\nint32 x = 1;"), ("new", "string x = 1;")]
    {
        home.write_file(&format!("{side}/a.proto"), format!("syntax = 'proto3'; message M {{ {field} }}"));
        home.write_file(&format!("{side}/b.proto"), "syntax = 'proto3'; message M { bool y = 2; } message N {}");
    }
    home.run_binary(PROTOCENSUS, &["diff", "old", "commented"]).success();
    let expected_output = "...\nSkipped variants that changed: a.proto.\nIncomplete[..]\n";
    home.run_binary(PROTOCENSUS, &["diff", "old", "new"]).code(2).stdout_eq(expected_output);
}

#[test]
fn file_name_reused_by_other_package_is_no_package_change() {
    let home = create_schema_pair("message M {}", "");
    let other_package = "syntax = 'proto3'; package q; import 'b.proto';";
    compile_schema(&home, "new", &[("a.proto", other_package), ("b.proto", "message M {}")]);
    assert_eq!(list_changes(&home, &["old.pb", "new.pb"]), ["changed name-only p.M"]);
}

#[test]
fn well_known_type_is_compared_only_if_used() {
    let import = "import 'google/protobuf/descriptor.proto';";
    let cases = [
        (format!("{import} extend google.protobuf.FileOptions {{ int32 x = 5000; }}"), 0),
        (format!("{import} message M {{ google.protobuf.FileDescriptorProto file = 1; }}"), 1),
    ];
    for (source, expected_status) in cases {
        let home = create_schema_pair(&source, &source);
        let mut set = protox::compile(["a.proto"], [home.resolve_path("new-source")]).unwrap();
        let options = set.file[0].message_type.iter_mut().find(|message| message.name() == "FileOptions").unwrap();
        options.field.iter_mut().find(|field| field.name() == "cc_enable_arenas").unwrap().default_value = None;
        home.write_file("new.pb", set.encode_to_vec());
        home.run_binary(PROTOCENSUS, &["diff", "old.pb", "new.pb"]).code(expected_status);
        home.run_binary(PROTOCENSUS, &["diff", "old.pb", "new.pb", "--all"]).code(1);
    }
}
