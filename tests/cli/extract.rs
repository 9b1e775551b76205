//! The `protoextract` command line.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{PROCESS_TIMEOUT, PROTOCENSUS, PROTOEXTRACT, TempHome};

fn encode_field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&[number << 3 | 2, u8::try_from(content.len()).ok().filter(|&length| length < 0x80).unwrap()], content].concat()
}

/// A proto3 file in the package `shop`, with one message whose one field is a string or has the given type.
pub fn encode_descriptor(name: &str, message: &str, import: Option<(&str, &str)>) -> Vec<u8> {
    let kind = import.map_or(b"\x28\x09".to_vec(), |(_, name)| [b"\x28\x0b".to_vec(), encode_field(6, name)].concat());
    let member = [encode_field(1, "item"), b"\x18\x01\x20\x01".to_vec(), kind].concat();
    let import = import.map(|(file, _)| encode_field(3, file)).unwrap_or_default();
    let message = encode_field(4, [encode_field(1, message), encode_field(2, member)].concat());
    [encode_field(1, name), encode_field(2, "shop"), import, message, encode_field(12, "proto3")].concat()
}

pub fn build_binary(descriptors: &[Vec<u8>]) -> Vec<u8> {
    [b"some code".to_vec(), descriptors.join(&b"\0\0"[..]), b"Remove".to_vec()].concat()
}

fn create_home_with_binary() -> TempHome {
    let home = TempHome::new();
    home.write_file("app", build_binary(&[encode_descriptor("shop/item.proto", "Item", None)]));
    home
}

pub fn read_manifest(home: &TempHome) -> Value {
    serde_json::from_slice(&fs::read(home.resolve_path("out/manifest.json")).unwrap()).unwrap()
}

pub fn read_directory_tree(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            files.insert(name.clone(), Vec::new());
            files.extend(
                read_directory_tree(&entry.path()).into_iter().map(|(path, content)| (name.join(path), content)),
            );
        } else {
            files.insert(name, fs::read(entry.path()).unwrap_or_default());
        }
    }
    files
}

fn list_paths(root: &Path) -> Vec<String> {
    read_directory_tree(root).keys().map(|path| path.to_str().unwrap().replace('\\', "/")).collect()
}

#[test]
fn extraction_preserves_descriptor_bytes_and_records_location() {
    let home = create_home_with_binary();
    home.run_binary(PROTOEXTRACT, &["app", "out"])
        .success()
        .stdout_eq("Wrote 1 file to out: 1 message, 0 enums, 0 services; 0 repairs.\n")
        .stderr_eq("");
    let descriptor_set = fs::read(home.resolve_path("out/descriptors.pb")).unwrap();
    assert_eq!(descriptor_set, encode_field(1, encode_descriptor("shop/item.proto", "Item", None)));
    let manifest = read_manifest(&home);
    assert_eq!(manifest["files"][0]["found"], json!({"input": "app", "offset": 9, "encoding": "raw"}));
    assert_eq!(manifest["bundle_is_compilable_as_one_proto"], Value::Null);
    assert!(fs::read_to_string(home.resolve_path("out/protos/shop/item.proto")).unwrap().contains("string item = 1;"));
}

#[test]
fn multiple_inputs_link_and_pass_verification() {
    let home = create_home_with_binary();
    home.write_file(
        "lib/cart.so",
        build_binary(&[encode_descriptor("cart.proto", "Cart", Some(("shop/item.proto", ".shop.Item")))]),
    );
    home.run_binary(PROTOEXTRACT, &["lib", "out"]).success();
    assert_eq!(read_manifest(&home)["missing_dependencies"], json!(["shop/item.proto"]));
    home.run_binary(PROTOEXTRACT, &["lib", "app", "out", "--verify"]).success();
    let manifest = read_manifest(&home);
    assert_eq!(manifest["missing_dependencies"], json!([]));
    assert_eq!(manifest["files"][1]["found"]["member"], "cart.so");
    assert_eq!(manifest["bundle_is_compilable_as_one_proto"], true);
}

#[test]
fn manifest_records_overlay_and_roots() {
    let home = TempHome::new();
    home.write_file(
        "app",
        build_binary(&[encode_descriptor("a.proto", "A", None), encode_descriptor("b.proto", "B", None)]),
    );
    home.write_file("overlay/a.proto", "syntax = 'proto3'; package shop; message A { int32 count = 2; }");
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    let original_hash = read_manifest(&home)["files"][0]["sha256"].clone();
    home.run_binary(PROTOEXTRACT, &["app", "out", "--overlay", "overlay", "--keep", "shop.A"]).success();
    let manifest = read_manifest(&home);
    assert_eq!((&manifest["kept"], &manifest["overlay"]["symbols"]), (&json!(["shop.A"]), &json!(["shop.A.count"])));
    assert_eq!(manifest["files"][0]["sha256"], original_hash);
    assert_eq!(list_paths(&home.resolve_path("out/protos")), ["a.proto"]);
}

#[test]
fn extraction_reads_standard_input() {
    let home = create_home_with_binary();
    let command = snapbox::cmd::Command::from_std(home.build_command(PROTOEXTRACT)).timeout(PROCESS_TIMEOUT);
    command.args(["-", "out"]).stdin(fs::read(home.resolve_path("app")).unwrap()).assert().success();
    assert_eq!(read_manifest(&home)["binary"], "stdin");
}

#[test]
fn empty_result_prints_diagnosis_and_writes_no_output() {
    let home = TempHome::new();
    home.write_file("app", "\0/registry/prost-0.13.1/src/lib.rs\0/shop.v1.Cart/AddItem\0");
    home.run_binary(PROTOEXTRACT, &["app", "out"]).code(1).stdout_eq("").stderr_eq(
        "protoextract: no protobuf descriptors in app\n\nLikely cause: Rust's prost[..]\n...\n  /shop.v1.Cart/AddItem\n",
    );
    assert!(!home.resolve_path("out").exists());
}

#[test]
fn second_run_replaces_only_previous_output() {
    let home = TempHome::new();
    home.write_file(
        "app",
        build_binary(&[encode_descriptor("old/a.proto", "A", None), encode_descriptor("old/b.proto", "A", None)]),
    );
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    assert!(home.resolve_path("out/variants.pb").exists());
    home.write_file("out/protos/notes.txt", "mine");
    home.write_file("app", build_binary(&[encode_descriptor("new.proto", "A", None)]));
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    let expected =
        ["all-protos.proto", "descriptors.pb", "manifest.json", "protos", "protos/new.proto", "protos/notes.txt"];
    assert_eq!(list_paths(&home.resolve_path("out")), expected);
}

#[test]
fn conflicting_file_aborts_run_without_changes() {
    for conflicting_path in ["out/manifest.json", "out/descriptors.pb", "out/protos/shop/item.proto", "out/protos/shop"]
    {
        let home = create_home_with_binary();
        home.write_file(conflicting_path, r#"{"format_version": 1}"#);
        let original_tree = read_directory_tree(&home.resolve_path("out"));
        home.run_binary(PROTOEXTRACT, &["app", "out"]).code(2).stderr_eq("protoextract: out/[..] already exists[..]\n");
        assert_eq!(read_directory_tree(&home.resolve_path("out")), original_tree, "{conflicting_path}");
    }
}

#[test]
fn failed_run_preserves_previous_output() {
    let home = create_home_with_binary();
    home.write_file("text", "no descriptors");
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    let original_tree = read_directory_tree(&home.resolve_path("out"));
    home.run_binary(PROTOEXTRACT, &["text", "out"]).code(1);
    home.run_binary(PROTOEXTRACT, &["app", "absent", "out"])
        .code(2)
        .stderr_eq("protoextract: cannot read absent: [..]\n");
    home.run_binary(PROTOEXTRACT, &["app", "out", "--keep", "shop.Absent"]).code(2);
    home.run_binary(PROTOEXTRACT, &["out", "app"]).code(2).stderr_eq("protoextract: app is not a directory[..]\n");
    assert_eq!(read_directory_tree(&home.resolve_path("out")), original_tree);
}

#[test]
fn run_removes_stale_staging_directory() {
    let home = create_home_with_binary();
    home.write_file("out/.protoextract-staging/protos/half.proto", "synt");
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    home.run_binary(PROTOEXTRACT, &["app", "clean"]).success();
    assert_eq!(read_directory_tree(&home.resolve_path("out")), read_directory_tree(&home.resolve_path("clean")));
}

#[test]
fn run_ignores_unsafe_manifest_paths_and_rejects_newer_version() {
    let home = create_home_with_binary();
    let build_manifest = |version| {
        let files = json!([{"source": "protos/../../app"}, {"source": "notes.txt"}]);
        json!({"format_version": version, "generator": "protoextract", "files": files}).to_string()
    };
    home.write_file("out/notes.txt", "mine");
    home.write_file("out/manifest.json", build_manifest(2));
    home.run_binary(PROTOEXTRACT, &["app", "out"]).code(2).stderr_eq("[..] has format version 2, [..]\n");
    home.write_file("out/manifest.json", build_manifest(1));
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    assert!(home.resolve_path("app").exists() && home.resolve_path("out/notes.txt").exists());
}

#[test]
fn descriptor_names_cannot_escape_output_directory() {
    let home = TempHome::new();
    let absolute_path = home.resolve_path("b.proto");
    home.write_file(
        "app",
        build_binary(&[
            encode_descriptor("../../a.proto", "A", None),
            encode_descriptor(absolute_path.to_str().unwrap(), "B", None),
        ]),
    );
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    assert!(list_paths(&home.resolve_path("")).iter().all(|name| name == "app" || name.starts_with("out")));
    assert_eq!(read_manifest(&home)["descriptor_count"], 2);
}

#[test]
fn scan_excludes_output_directory() {
    let home = create_home_with_binary();
    home.run_binary(PROTOEXTRACT, &[".", "out"]).success();
    let original_tree = read_directory_tree(&home.resolve_path("out"));
    home.run_binary(PROTOEXTRACT, &[".", "out"]).success();
    assert_eq!(read_directory_tree(&home.resolve_path("out")), original_tree);
}

#[test]
fn scan_continues_after_damaged_archive() {
    let home = create_home_with_binary();
    home.write_file("cut.jar", b"PK\x03\x04");
    home.run_binary(PROTOEXTRACT, &["cut.jar", "app", "out"])
        .code(2)
        .stderr_eq("protoextract: skipped cut.jar: [..]\n");
    let manifest = read_manifest(&home);
    assert_eq!((&manifest["descriptor_count"], &manifest["skipped"][0]["input"]), (&json!(1), &json!("cut.jar")));
}

#[cfg(unix)]
#[test]
fn symlinks_are_not_followed_in_input_or_output() {
    use std::os::unix::fs::symlink;

    let home = TempHome::new();
    home.write_file("in/app", build_binary(&[encode_descriptor("shop/item.proto", "Item", None)]));
    symlink(".", home.resolve_path("in/loop")).unwrap();
    home.run_binary(PROTOEXTRACT, &["in", "out"]).success();
    fs::rename(home.resolve_path("out/protos/shop"), home.resolve_path("elsewhere")).unwrap();
    symlink("../../elsewhere", home.resolve_path("out/protos/shop")).unwrap();
    let original_tree = read_directory_tree(&home.resolve_path("elsewhere"));
    home.write_file("in/app", build_binary(&[encode_descriptor("shop/item.proto", "Renamed", None)]));
    home.run_binary(PROTOEXTRACT, &["in", "out"]).code(2);
    home.write_file("in/app", build_binary(&[encode_descriptor("other.proto", "Item", None)]));
    home.run_binary(PROTOEXTRACT, &["in", "out"]).success();
    assert_eq!(read_directory_tree(&home.resolve_path("elsewhere")), original_tree);
}

#[cfg(target_os = "linux")]
#[test]
fn extraction_recovers_pinned_schema_from_stub_binary() {
    let home = TempHome::new();
    home.run_binary(PROTOEXTRACT, &[crate::support::UPSTREAMSTUB, "out"]).success();
    let manifest = read_manifest(&home);
    let files = manifest["files"].as_array().unwrap();
    let api = files.iter().find(|file| file["package"] == "exa.api_server_pb").unwrap();
    assert_eq!((&api["found"]["section"], &api["services"]), (&json!(".rodata"), &json!(1)));
    assert_eq!(manifest["flattened"]["package"], "exa.api_server_pb");
}

#[test]
fn parser_accepts_options_between_paths_and_rejects_single_path() {
    let home = create_home_with_binary();
    home.run_binary(PROTOEXTRACT, &["app"]).code(2).stderr_eq("protoextract: expected at least one input[..]\n");
    home.run_binary(PROTOEXTRACT, &["app", "--keep", "shop.Item", "out"]).success();
    assert!(home.resolve_path("out/protos/shop/item.proto").exists());
}

/// An output directory written by release 0.1.0, with every top-level manifest key populated. Never regenerate it.
const MANIFEST_1_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/manifest-1");

#[test]
fn reader_preserves_every_value_of_manifest_1() {
    let path = Path::new(MANIFEST_1_DIRECTORY).join("manifest.json");
    let expected: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert_eq!(json!(::extract::Manifest::from_file(&path).unwrap()), expected);
}

#[test]
fn diff_reads_manifest_1_output_directory() {
    TempHome::new().run_binary(PROTOCENSUS, &["diff", MANIFEST_1_DIRECTORY, MANIFEST_1_DIRECTORY]).code(2).stdout_eq(
        "Not compared, since [..] lacks them: base/money.proto.\n[..] variants in [..]: shop/item.proto [..]\n\
        Skipped truncated.jar: [..]\nLimited to the 1 root [..]\nIncomplete, [..]: 0 breaking changes in the rest.\n",
    );
}

#[test]
fn run_replaces_manifest_1_output_saved_with_byte_order_mark() {
    let home = create_home_with_binary();
    let fixture = read_directory_tree(Path::new(MANIFEST_1_DIRECTORY));
    for (path, content) in fixture.iter().filter(|(path, _)| path.extension().is_some()) {
        let prefix = if path == "manifest.json" { "\u{feff}" } else { "" };
        home.write_file(&format!("out/{}", path.display()), [prefix.as_bytes(), content].concat());
    }
    assert!(home.resolve_path("out/variants.pb").exists());
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success();
    home.run_binary(PROTOEXTRACT, &["app", "clean"]).success();
    assert_eq!(read_directory_tree(&home.resolve_path("out")), read_directory_tree(&home.resolve_path("clean")));
}
