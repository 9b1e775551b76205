//! `protocensus diff`. `tests/outside/test_diff.py` compares its verdicts with buf's.

use prost::Message;
use serde_json::Value;
use snapbox::str;

use crate::support::{PROTOCENSUS, PROTOEXTRACT, TempHome};

const HEADER: &str = "syntax = \"proto3\"; package p;\n";

/// Compiles `a.proto` and the files that it imports into `<name>.pb`. A file without a `syntax` gets [`HEADER`].
pub fn compile_schema(home: &TempHome, name: &str, files: &[(&str, &str)]) {
    for (file, body) in files {
        let header = if body.starts_with("syntax") { "" } else { HEADER };
        home.write_file(&format!("{name}-source/{file}"), format!("{header}{body}"));
    }
    let set = protox::compile(["a.proto"], [home.resolve_path(format!("{name}-source"))]).unwrap();
    home.write_file(&format!("{name}.pb"), set.encode_to_vec());
}

pub fn create_schema_pair(old: &str, new: &str) -> TempHome {
    let home = TempHome::new();
    compile_schema(&home, "old", &[("a.proto", old)]);
    compile_schema(&home, "new", &[("a.proto", new)]);
    home
}

/// Returns each change as `list class symbol`, and asserts that the exit status agrees with the report.
pub fn list_changes(home: &TempHome, args: &[&str]) -> Vec<String> {
    let diff_output = home.run_binary(PROTOCENSUS, &[&["diff", "--json"], args].concat()).stderr_eq("");
    let report: Value = serde_json::from_slice(&diff_output.get_output().stdout).unwrap();
    diff_output.code(i32::from(report["breaks"].as_bool().unwrap()));
    let format_change = |list: &str, change: &Value| {
        let unused_suffix = if change["used"] == false { " unused" } else { "" };
        format!("{list} {} {}{unused_suffix}", change["class"].as_str().unwrap(), change["symbol"].as_str().unwrap())
    };
    let lists = ["added", "removed", "changed", "unconfirmed", "confirmed"].into_iter();
    lists
        .flat_map(|list| report[list].as_array().unwrap().iter().map(move |change| format_change(list, change)))
        .collect()
}

#[track_caller]
pub fn assert_changes(old: &str, new: &str, expected: &[&str]) {
    assert_eq!(list_changes(&create_schema_pair(old, new), &["old.pb", "new.pb"]), expected);
}

#[test]
fn source_diff_lists_breaking_changes_last() {
    let home = create_schema_pair(
        "message M { int32 a = 1; string b = 2; bool c = 3; bool d = 4; bool e = 5; bool f = 6; bool g = 7; bool h = 8; }",
        "message M { int64 a = 1; bool c = 3; bool d = 4; bool e = 5; bool f = 6; bool g = 7; bool h = 8;
                     map<string, E> i = 9; }
         enum E { NONE = 0; }",
    );
    home.run_binary(PROTOCENSUS, &["diff", "old.pb", "new.pb"]).code(1).stdout_eq(str![[r#"
additive a.proto
+ enum p.E {
+   NONE = 0;
+ }

breaking a.proto
  message p.M {
-   int32 a = 1;
-   string b = 2;  // breaking: deleted without reserving 2
+   int64 a = 1;  // name-only: another type, encoded the same way except in JSON
    bool c = 3;
    bool d = 4;
    ...
    bool g = 7;
    bool h = 8;
+   map<string, E> i = 9;  // additive
  }

Added: 1 field, 1 enum, 1 enum value.
Removed: 1 field.
Changed: 1 field.
1 breaking change.

"#]]);
    let identical_diff = home.run_binary(PROTOCENSUS, &["diff", "old.pb", "old.pb"]);
    identical_diff.success().stdout_eq("No changes in 1 message, 8 fields.\n");
}

#[test]
fn members_are_matched_by_number() {
    assert_changes("message M { int32 a = 1; }", "message M { int32 b = 1; }", &["changed name-only p.M.a"]);
    assert_changes("message M { int32 a = 1; }", "message M { reserved 1; }", &["removed name-only p.M.a"]);
    assert_changes(
        "message M { int32 a = 1; }",
        "message M { int32 a = 2; }",
        &["added additive p.M.a", "removed breaking p.M.a"],
    );
    assert_changes(
        "enum E { A = 0; B = 1; }",
        "enum E { Z = 0; }",
        &["removed breaking p.E.B", "changed name-only p.E.A"],
    );
}

#[test]
fn swapped_field_numbers_are_breaking_changes() {
    let expected_changes = ["changed breaking p.M.a", "changed breaking p.M.b"];
    assert_changes(
        "message M { int32 a = 1; int32 b = 2; }",
        "message M { int32 b = 1; int32 a = 2; }",
        &expected_changes,
    );
    let alias = "enum E { option allow_alias = true; A = 0; B = 0; }";
    assert_changes(alias, "enum E { B = 0; }", &["changed name-only p.E.A"]);
}

#[test]
fn rpcs_are_matched_by_path() {
    let format_service = |name: &str, rpc: &str| format!("message M {{}} service {name} {{ rpc {rpc} returns (M); }}");
    assert_changes(
        &format_service("S", "A(M)"),
        &format_service("S", "B(M)"),
        &["added additive p.S.B", "removed breaking p.S.A"],
    );
    assert_changes(&format_service("S", "A(M)"), &format_service("S", "A(stream M)"), &["changed breaking p.S.A"]);
    assert!(
        list_changes(
            &create_schema_pair(&format_service("S", "A(M)"), &format_service("T", "A(M)")),
            &["old.pb", "new.pb"]
        )
        .contains(&"removed breaking p.S.A".into())
    );
}

#[test]
fn renamed_type_is_compared_with_new_declaration() {
    let format_schema = |name: &str, kind: &str| {
        format!("message M {{ {name} m = 1; }} message {name} {{ {name} next = 1; {kind} x = 2; }}")
    };
    let expected_changes = ["changed name-only p.A", "changed name-only p.A.next", "changed name-only p.M.m"];
    assert_changes(&format_schema("A", "int32"), &format_schema("B", "int32"), &expected_changes);
    assert!(
        list_changes(
            &create_schema_pair(&format_schema("A", "int32"), &format_schema("B", "string")),
            &["old.pb", "new.pb"]
        )
        .contains(&"changed breaking p.A.x".into())
    );
    assert_changes("message A { int32 x = 1; }", "message B { int32 x = 1; }", &["changed name-only p.A"]);
}

#[test]
fn structurally_equal_type_is_not_treated_as_rename() {
    let format_schema = |file: &str, name: &str| {
        format!("import \"google/protobuf/{file}.proto\"; message M {{ google.protobuf.{name} t = 1; }}")
    };
    let home = create_schema_pair(&format_schema("timestamp", "Timestamp"), &format_schema("duration", "Duration"));
    assert!(list_changes(&home, &["old.pb", "new.pb"]).contains(&"changed breaking p.M.t".into()));
}

#[test]
fn map_is_compatible_with_repeated_entry() {
    let repeated_entry_schema = "message M { repeated P m = 1; } message P { string k = 1; int32 v = 2; }";
    let changes = list_changes(
        &create_schema_pair("message M { map<string, int32> m = 1; }", repeated_entry_schema),
        &["old.pb", "new.pb"],
    );
    assert_eq!(changes.last().unwrap(), "changed name-only p.M.m");
}

#[test]
fn moved_type_is_name_only_change() {
    let home = create_schema_pair("message M { N n = 1; } message N {}", "");
    compile_schema(
        &home,
        "new",
        &[("a.proto", "import \"b.proto\"; message M { N n = 1; }"), ("b.proto", "message N {}")],
    );
    assert_eq!(list_changes(&home, &["old.pb", "new.pb"]), ["changed name-only p.N"]);
}

#[test]
fn diff_ignores_missing_imports_and_absent_default_json_names() {
    let home = TempHome::new();
    let main_source = "import \"b.proto\"; message M { N n = 1; E e = 2; int32 x_y = 3; }";
    compile_schema(
        &home,
        "whole",
        &[("a.proto", main_source), ("b.proto", "message N { int32 a = 1; } enum E { A = 0; } message Idle {}")],
    );
    let mut set = protox::compile(["a.proto"], [home.resolve_path("whole-source")]).unwrap();
    set.file.retain(|file| file.name() == "a.proto");
    set.file[0].message_type[0].field.iter_mut().for_each(|field| field.json_name = None);
    home.write_file("stripped.pb", set.encode_to_vec());
    home.run_binary(PROTOEXTRACT, &["stripped.pb", "extracted"]).success();
    for sides in [["whole.pb", "stripped.pb"], ["stripped.pb", "whole.pb"], ["whole.pb", "extracted"]] {
        assert_eq!(list_changes(&home, &sides), [""; 0], "{sides:?}");
    }
}

const SERVICE: &str = "service S { rpc Kept(M) returns (M); rpc Other(N) returns (N); }";

#[test]
fn pruned_extraction_limits_comparison_to_roots() {
    let home = create_schema_pair(
        &format!("{SERVICE} message M {{ int32 a = 1; }} message N {{ int32 a = 1; }}"),
        &format!("{SERVICE} message M {{ int32 a = 1; O o = 2; }} message N {{}} message O {{}}"),
    );
    home.run_binary(PROTOEXTRACT, &["old.pb", "pinned", "--keep", "p.S.Kept"]).success();
    assert_eq!(list_changes(&home, &["pinned", "new.pb"]), ["added additive p.M.o", "added additive p.O"]);
    assert!(list_changes(&home, &["pinned", "new.pb", "--all"]).contains(&"added additive p.S.Other".into()));
    compile_schema(&home, "gone", &[("a.proto", "message M { int32 a = 1; }")]);
    assert!(list_changes(&home, &["pinned", "gone.pb"]).contains(&"removed breaking p.S.Kept".into()));
}

#[test]
fn overlay_symbol_missing_from_new_schema_is_unconfirmed() {
    let home = create_schema_pair(
        "message M { int32 a = 1; } enum E { A = 0; }",
        "message M { int32 a = 1; string clash = 3; } enum E { A = 0; }",
    );
    let overlay = "message M { X x = 2; int32 clash = 3; } message X { int32 y = 1; } enum E { B = 1; }";
    home.write_file("overlay/a.proto", format!("{HEADER}{overlay}"));
    home.run_binary(PROTOEXTRACT, &["old.pb", "pinned", "--overlay", "overlay"]).success();
    let unconfirmed_changes =
        ["p.E.B", "p.M.x", "p.X", "p.X.y"].map(|symbol| format!("unconfirmed unconfirmed {symbol}"));
    assert_eq!(list_changes(&home, &["pinned", "old.pb"]).len(), unconfirmed_changes.len() + 1);
    assert_eq!(
        list_changes(&home, &["pinned", "new.pb"]),
        [&["changed breaking p.M.clash".into()], &unconfirmed_changes[..]].concat()
    );
}

#[test]
fn manifests_are_compared_by_file_hash() {
    let home = create_schema_pair("message M { int32 a = 1; }", "");
    compile_schema(
        &home,
        "new",
        &[("a.proto", "import \"b.proto\"; message M { N n = 2; }"), ("b.proto", "message N {}")],
    );
    for side in ["old", "new"] {
        home.run_binary(PROTOEXTRACT, &[&format!("{side}.pb"), side]).success();
    }
    let expected = ["added additive b.proto", "changed unknown a.proto"];
    assert_eq!(list_changes(&home, &["old/manifest.json", "new/manifest.json"]), expected);
    assert_eq!(list_changes(&home, &["old/manifest.json", "new.pb"]), expected);
    assert_eq!(list_changes(&home, &["new/manifest.json", "new"]), [""; 0]);
}

#[test]
fn diff_extracts_schema_from_binary() {
    let home = create_schema_pair("message M { int32 a = 1; }", "message M { string a = 1; }");
    let descriptors = std::fs::read(home.resolve_path("new.pb")).unwrap();
    home.write_file("program", [b"\x7fELF and so on\0", &descriptors[..], b"\0\0more"].concat());
    assert_eq!(list_changes(&home, &["old.pb", "program"]), ["changed breaking p.M.a"]);
}

#[test]
fn diff_rejects_input_without_descriptors() {
    let home = create_schema_pair("message M {}", "");
    home.write_file("notes.txt", "nothing here");
    home.run_binary(PROTOCENSUS, &["diff", "old.pb", "notes.txt"])
        .code(2)
        .stderr_eq("protocensus: notes.txt: [..]no [..]\n");
    home.run_binary(PROTOCENSUS, &["diff", "absent.pb", "old.pb"]).code(2).stderr_eq("protocensus: absent.pb: [..]\n");
}

#[test]
fn diff_rejects_truncated_descriptor_set() {
    let home = TempHome::new();
    compile_schema(
        &home,
        "whole",
        &[("a.proto", "import \"b.proto\"; message M { N n = 1; }"), ("b.proto", "message N {}")],
    );
    let complete_set = std::fs::read(home.resolve_path("whole.pb")).unwrap();
    home.write_file("cut.pb", &complete_set[..complete_set.len() - 20]);
    home.run_binary(PROTOCENSUS, &["diff", "cut.pb", "whole.pb"])
        .code(2)
        .stderr_eq("protocensus: cut.pb: [..]ends inside a file\n");
}

#[test]
fn used_in_limits_failures_to_recorded_symbols() {
    let home = create_schema_pair(
        &format!(
            "{SERVICE} message M {{ int32 sent = 1; int32 idle = 2; repeated E e = 3; }} message N {{}} enum E {{ A = 0; B = 1; C = 2; }}"
        ),
        "service S { rpc Kept(M) returns (M); } message M { reserved 1; repeated E e = 3; } message N {} enum E { A = 0; }",
    );
    let write_recording = |name: &str, path: &'static str, request: &'static [u8], reply: &[u8]| {
        use recording::{CallOutcome, NoOpScrubber, Recorder};
        let recorder = Recorder::create_file(&home.resolve_path(name), std::sync::Arc::new(NoOpScrubber)).unwrap();
        let call = rpc::Call::new("http://localhost".parse().unwrap(), path, request).record_request(&recorder, false);
        call.record_frame(reply);
        call.record_end(CallOutcome::Clean, b"");
    };
    write_recording("used.rec", "/p.S/Kept", b"\x08\x07", b"\x1a\x01\x01");
    write_recording("harmless.rec", "/p.S/Kept", b"", b"");
    write_recording("foreign.rec", "/q.T/Call", b"", b"");
    let expected = [
        "removed breaking p.E.B",
        "removed breaking p.E.C unused",
        "removed breaking p.M.sent",
        "removed breaking p.M.idle unused",
        "removed breaking p.S.Other unused",
    ];
    assert_eq!(list_changes(&home, &["old.pb", "new.pb", "--used-in", "used.rec"]), expected);
    let run_diff = |recordings| home.run_binary(PROTOCENSUS, &["diff", "old.pb", "new.pb", "--used-in", recordings]);
    run_diff("used.rec").code(1);
    run_diff("harmless.rec").code(0);
    run_diff("foreign.rec").code(2);
}
