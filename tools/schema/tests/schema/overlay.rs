use schema::{DescriptorSet, Origin, Overlay, OverlayReport};

use crate::support::*;

const EXTRACTED_SOURCES: [(&str, &str); 2] = [
    (
        "api.proto",
        "package api; import 'types.proto';
        message Request { oneof key { int32 id = 1; } optional types.Kind kind = 2; reserved 9; }
        service Shop { rpc Get(Request) returns (Request); }",
    ),
    ("types.proto", "package types; enum Kind { ZERO = 0; } message Item {}"),
];

fn apply_overlay(files: &[(&str, &str)]) -> Result<(DescriptorSet, OverlayReport), String> {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    let mut set = link_protos(compile_proto3(&EXTRACTED_SOURCES));
    let original_bytes = set.encode_files();
    match Overlay::read_directory(directory.path()).and_then(|overlay| set.apply_overlay(&overlay)) {
        Ok(report) => {
            assert_usable(&set);
            Ok((set, report))
        }
        Err(error) => {
            assert_eq!(set.encode_files(), original_bytes);
            Err(error.to_string().replace(&format!("{}/", directory.path().display()), ""))
        }
    }
}

/// Applies one overlay file in the package `api`. `text` starts on line 2.
fn apply_api_overlay(text: &str) -> Result<(DescriptorSet, OverlayReport), String> {
    apply_overlay(&[("api.proto", &format!("syntax = 'proto3'; package api;\n{text}"))])
}

#[test]
fn overlay_adds_fields_values_types_and_rpcs() {
    let api = "syntax = 'proto3'; package api;
        message Request {
          int32 id = 1;
          optional google.protobuf.Timestamp at = 3 [deprecated = true];
          oneof key { string name = 4; }
          oneof extra { seat.Seat seat = 5; }
          map<string, types.Item> items = 6;
        }
        service Shop { rpc Get(Request) returns (Request); rpc Watch(Request) returns (stream types.Item); }";
    let seat = "syntax = 'proto3'; package seat; message Seat { types.Kind kind = 1; }";
    let types = "syntax = 'proto3'; package types; enum Kind { ONE = 1; }";
    let (set, report) = apply_overlay(&[("api.proto", api), ("seat.proto", seat), ("any_name.proto", types)]).unwrap();
    assert_eq!(
        report.symbols.join(" "),
        "api.Request.at api.Request.items api.Request.name api.Request.seat api.Shop.Watch seat.Seat seat.Seat.kind types.Kind.ONE"
    );
    assert_eq!(report.redundant, ["api.Request.id", "api.Shop.Get"]);
    assert_eq!(list_file_names(&set), ["types.proto", "google/protobuf/timestamp.proto", "seat.proto", "api.proto"]);
    assert_eq!(
        [find_file(&set, "seat.proto").origin(), find_file(&set, "api.proto").origin()],
        [Origin::Overlay, Origin::Embedded]
    );
    let printed_source = print_file_source(&set, "api.proto");
    assert!(
        printed_source.contains("  oneof key {\n    int32 id = 1;\n    string name = 4;\n  }\n"),
        "{printed_source}"
    );
    assert!(
        printed_source.contains("  optional google.protobuf.Timestamp at = 3 [deprecated = true];\n"),
        "{printed_source}"
    );
}

#[test]
fn overlay_ignores_bom_crlf_and_extension_case() {
    let lf_source = "syntax = 'proto3';\npackage api;\n// Note.\nmessage Request { bool fast = 3; }\n";
    let crlf_source = format!("\u{feff}{}", lf_source.replace('\n', "\r\n"));
    let encode_result = |files: &[(&str, &str)]| apply_overlay(files).unwrap().0.encode_files();
    assert_eq!(
        encode_result(&[("API.PROTO", &crlf_source), ("._api.proto", "\0")]),
        encode_result(&[("api.proto", lf_source)])
    );
}

#[test]
fn overlay_errors_include_file_and_line() {
    for (text, expected) in [
        ("message Request {\n string id = 1; }", "api.proto:3: api.Request.id conflicts with `int32 id = 1`"),
        ("message Request { int32 other = 1; }", "api.proto:2: api.Request.other conflicts with `int32 id = 1`"),
        ("message Request { int32 id = 7; }", "api.proto:2: api.Request.id conflicts with `int32 id = 1`"),
        ("message Request { int32 old = 9; }", "api.proto:2: api.Request.old has a name or number that is reserved"),
        ("message New { int32 a = 1;\n int32 b = 1; }", "api.proto:3: api.New.b conflicts with `int32 a = 1`"),
        ("message Request {\n\n Typo x = 3; }", "api.proto:4: neither the extraction nor the overlay has a type Typo"),
        ("enum Request { A = 0; }", "api.proto:2: api.Request already exists, as another kind of symbol: message"),
        ("enum Typo { B = 1; }", "api.proto:2: the extraction has no enum api.Typo, and a new one must start with 0"),
        (
            "service Shop { rpc Get(Request) returns (stream Request); }",
            "api.proto:2: api.Shop.Get conflicts with `rpc Get(",
        ),
        ("message Request { int32 x = 3 }", "api.proto:2: expected `;`"),
        ("message Request { int32 x = 3 [(mine) = 1]; }", "api.proto: cannot set the option (mine)"),
        ("enum A { SAME = 0; } enum B { SAME = 0; }", "the overlay does not compile: name 'api.SAME'"),
        (&"message A {".repeat(5000), "api.proto:2: message declarations are nested more than 31 deep"),
    ] {
        let error = apply_api_overlay(text).map(drop).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn overlay_rejects_import_cycle_syntax_mismatch_and_empty_directory() {
    let get_error = |files: &[(&str, &str)]| apply_overlay(files).map(drop).unwrap_err();
    let cycle_error =
        get_error(&[("types.proto", "syntax = 'proto3'; package types; message Item { api.Request request = 1; }")]);
    assert_eq!(cycle_error, "with the overlay, api.proto and types.proto would import each other");
    let syntax_error = get_error(&[("types.proto", "package types; message Item { optional int32 x = 1; }")]);
    assert_eq!(
        syntax_error,
        "types.proto:1: types.Item is merged into types.proto, so this file needs `syntax = \"proto3\"`"
    );
    assert!(get_error(&[("notes.txt", "")]).ends_with("contains no .proto files"));
}
