use schema::FlatFile;

use crate::support::*;

fn flatten_sources(sources: &[(&str, &str)], preferred_package: Option<&str>) -> FlatFile {
    schema::flatten_set(&link_and_verify(compile_proto3(sources)).build_index(), preferred_package)
}

fn format_mappings(flat_file: &FlatFile) -> Vec<String> {
    flat_file
        .symbol_mappings
        .iter()
        .map(|mapping| format!("{} {} {}", mapping.kind, mapping.original, mapping.flattened))
        .collect()
}

#[test]
fn root_package_retains_names_and_other_packages_get_prefixes() {
    let sources = [
        ("a.proto", "package x.chat_pb; message M { message Nested {} } enum E { ZERO = 0; }"),
        ("b.proto", "package x.chat.pb; message M {}"),
        ("c.proto", "message M {}"),
        ("z.proto", "package z; message XChatPb_M {} enum Own { OWN = 0; }"),
    ];
    assert_eq!(
        format_mappings(&flatten_sources(&sources, Some("z"))),
        [
            "message z.XChatPb_M z.XChatPb_M",
            "enum z.Own z.Own",
            "enum_value z.OWN z.OWN",
            "message x.chat_pb.M z.XChatPb_M_2",
            "enum x.chat_pb.E z.XChatPb_E",
            "enum_value x.chat_pb.ZERO z.XChatPb_E_ZERO",
            "message x.chat.pb.M z.XChatPb_M_3",
            "message M z.NoPackage_M",
        ]
    );
    assert_eq!(flatten_sources(&sources, Some("absent")).package, "x.chat.pb");
    assert_eq!(flatten_sources(&sources[2..3], None).package, "protoextract_flattened");
}

#[test]
fn flatten_lists_changed_rpc_paths() {
    let build_source = |package| format!("package {package}; message M {{}} service S {{ rpc Get(M) returns (M); }}");
    let flat_file = flatten_sources(&[("a.proto", &build_source("a")), ("b.proto", &build_source("b"))], None);
    let changed_paths: Vec<_> =
        flat_file.changed_rpc_paths.iter().map(|path| (&*path.original, &*path.flattened)).collect();
    assert_eq!(changed_paths, [("/b.S/Get", "/a.B_S/Get")]);
}

#[test]
fn flatten_writes_proto3_defaults_as_explicit_proto2_options() {
    let flat_file = flatten_sources(&ALL_FEATURES_SOURCES, Some("sink.three"));
    for line in [
        "  optional int32 table = 1;\n",
        "  repeated Course courses = 5 [packed = true];\n",
        "  optional SinkTwo_Colour colour = 7 [default = SinkTwo_Colour_GREEN];\n",
        "  optional group SinkTwo_Note = 102 {\n",
    ] {
        assert!(flat_file.source.contains(line), "{line}");
    }
    assert!(!flat_file.source.contains("\nimport ") && !flat_file.source.contains("option ("));
    assert!(flat_file.warnings.iter().any(|warning| warning.starts_with("enums that are closed in proto2")));
}

#[test]
fn verification_reports_compile_errors() {
    let set = link_protos(compile_proto3(&[("a.proto", "message A {}")]));
    let mut flat_file = schema::flatten_set(&set.build_index(), None);
    flat_file.source.push_str("message Broken { optional Nowhere x = 1; }");
    let verification = schema::verify_sources(&set.build_index(), &flat_file);
    assert_eq!((verification.flat_compiles, verification.files_compile), (false, true));
    assert!(verification.errors[0].contains("Nowhere"));
}
