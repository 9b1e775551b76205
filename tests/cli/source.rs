//! `.proto` source as the input of protoextract, `diff` and `--schema`.

use std::fs;

use extract::{LoadedSchema, Manifest};
use schema::Origin;

use crate::support::{PROBE, PROTOCENSUS, PROTOEXTRACT, ServerProcess, TempHome, UPSTREAMSTUB};

const SERVICE_SOURCE: &str = "syntax = 'proto3'; package shop.v1; import 'shop/v1/item.proto';
    service Cart { rpc Add(Item) returns (Item); }";
const ITEM_SOURCE: &str =
    "edition = '2023'; package shop.v1; import 'common/money.proto'; message Item { Money price = 1; }";
const MONEY_SOURCE: &str = "syntax = 'proto3'; message Money { int64 cents = 1; }";

fn create_home_with_sources() -> TempHome {
    let home = TempHome::new();
    home.write_file("repo/api/shop/v1/cart.proto", SERVICE_SOURCE);
    home.write_file("repo/api/shop/v1/item.proto", ITEM_SOURCE);
    home.write_file("repo/api/common/money.proto", MONEY_SOURCE);
    home
}

fn extract_manifest(home: &TempHome, inputs: &[&str]) -> Manifest {
    home.run_binary(PROTOEXTRACT, &[inputs, &["out", "--verify"]].concat()).success();
    Manifest::from_file(&home.resolve_path("out/manifest.json")).unwrap()
}

fn list_source_names(manifest: &Manifest) -> Vec<&str> {
    manifest.files.iter().filter(|file| file.origin == Origin::Source).map(|file| &*file.name).collect()
}

#[test]
fn import_names_are_independent_of_input_path() {
    let home = create_home_with_sources();
    for inputs in [
        &["repo"][..],
        &["repo/api"],
        &["repo/api/shop/v1/cart.proto"],
        &["repo/api/shop/v1", "repo/api/common"],
        &["repo/api/common/money.proto", "repo/api/shop/v1/item.proto", "repo/api/shop/v1/cart.proto"],
    ] {
        let manifest = extract_manifest(&home, inputs);
        assert_eq!(
            list_source_names(&manifest),
            ["common/money.proto", "shop/v1/item.proto", "shop/v1/cart.proto"],
            "{inputs:?}"
        );
        assert!(
            manifest.variants.is_empty() && manifest.files.iter().all(|file| file.repairs.is_empty()),
            "{inputs:?}"
        );
    }
}

#[test]
fn names_without_imports_follow_package_or_conventional_directory() {
    let home = TempHome::new();
    home.write_file("repo/src/main/a/b/one.proto", "package a.b; message One {}");
    home.write_file("repo/src/main/c/four.proto", "message Four {}");
    home.write_file("repo/lib/protos/x/TWO.PROTO", "message Two {}");
    home.write_file("repo/misc/three.proto", "message Three {}");
    home.write_file("repo/misc/._three.proto", b"\0\x05\x16\x07");
    let manifest = extract_manifest(&home, &["repo"]);
    assert_eq!(list_source_names(&manifest), ["a/b/one.proto", "c/four.proto", "misc/three.proto", "x/TWO.PROTO"]);
    assert!(manifest.skipped_inputs.is_empty());
}

#[test]
fn invalid_source_is_skipped_with_line_and_cause() {
    let home = create_home_with_sources();
    home.write_file("repo/api/next.proto", "\nedition = '2031';");
    let reason = "cannot compile the source: line 2: the edition \"2031\" is neither 2023 nor 2024";
    let manifest = extract_manifest(&home, &["repo"]);
    assert_eq!((list_source_names(&manifest).len(), &*manifest.skipped_inputs[0].reason), (3, reason));
    let schema = LoadedSchema::from_path(&home.resolve_path("out")).unwrap();
    assert_eq!(schema.skipped_inputs, manifest.skipped_inputs);
    assert!(schema.set.files().iter().all(|file| file.origin() == Origin::Source));
    home.run_binary(UPSTREAMSTUB, &["--schema", "repo/api/next.proto", "--replay", "."])
        .code(2)
        .stderr_eq(format!("[..]next.proto: {reason}\n"));
}

#[test]
fn diff_compares_source_with_extraction() {
    let home = create_home_with_sources();
    extract_manifest(&home, &["repo"]);
    home.run_binary(PROTOCENSUS, &["diff", "out", "repo"]).success();
    home.write_file("repo/api/common/money.proto", MONEY_SOURCE.replace("int64", "string"));
    home.run_binary(PROTOCENSUS, &["diff", "out", "repo/api/shop/v1/cart.proto"]).code(1);
}

#[test]
fn schema_flag_accepts_source_and_binary() {
    let home = create_home_with_sources();
    extract_manifest(&home, &["repo"]);
    home.write_file(
        "app",
        [&b"\x7fELF code"[..], &fs::read(home.resolve_path("out/descriptors.pb")).unwrap(), b"\0\0"].concat(),
    );
    let stub = ServerProcess::spawn_server(&mut home.build_command(UPSTREAMSTUB));
    for path in ["repo", "repo/api/shop/v1/cart.proto", "app"] {
        // The request is validated against the schema before any connection is made.
        let args = ["--base-url", &stub.url, "call", "--schema", path, "Add", r#"{"price": {"euros": 1}}"#];
        home.run_binary(PROBE, &args).code(2).stderr_eq("[..]euros[..]\n...");
    }
}

#[test]
fn source_is_recognized_without_extension() {
    let home = TempHome::new();
    home.write_file("63", MONEY_SOURCE);
    assert_eq!(list_source_names(&extract_manifest(&home, &["63"])), ["63.proto"]);
}

#[test]
fn undeclared_type_is_reported_unless_import_is_missing() {
    let home = TempHome::new();
    home.write_file("repo/typo.proto", "syntax = 'proto3'; package a;\nmessage M { strng x = 1; }");
    home.write_file(
        "repo/partial.proto",
        "syntax = 'proto3'; package b; import 'lost.proto'; message M { Lost x = 1; }",
    );
    let reasons =
        Vec::from_iter(extract_manifest(&home, &["repo"]).skipped_inputs.into_iter().map(|input| input.reason));
    assert_eq!(reasons, ["line 2: a.M uses a.strng, which no file declares; an empty placeholder replaces the type"]);
    home.run_binary(PROTOCENSUS, &["diff", "repo/typo.proto", "repo/typo.proto"]).code(2);
}
