use schema::{DescriptorFile, DescriptorSet, Loss, Origin, Reconstruction, Unresolved};

use crate::support::*;

fn build_embedded_file(name: &str, text: &str) -> DescriptorFile {
    DescriptorFile::from_bytes(compile_first_file(&[(name, text)]).encode()).unwrap()
}

fn build_reconstructed_file(name: &str, text: &str, unresolved_symbols: &[&str]) -> DescriptorFile {
    let build_item = |symbol: &&str| Unresolved { symbol: symbol.to_string(), reason: "unknown type".into() };
    let unresolved = unresolved_symbols.iter().map(build_item).collect();
    let reconstruction = Reconstruction { generator: "gen".into(), losses: [Loss::EnumLinks].into(), unresolved };
    DescriptorFile::from_reconstruction(compile_first_file(&[(name, text)]), reconstruction).unwrap()
}

fn find_origin(set: &DescriptorSet, symbol: &str) -> Origin {
    set.files()[set.build_index().get_symbol(symbol).unwrap().file_index].origin()
}

#[test]
fn each_symbol_comes_from_most_exact_origin() {
    let set = schema::link_files(vec![
        build_reconstructed_file("code.proto", "message A {} message B {} message C { B b = 1; }", &["A.x", "C.b"]),
        parse_file("a.proto", "syntax = 'proto3'; message A { int32 larger = 1; } message B { A a = 1; }"),
        build_embedded_file("a.proto", "message A {}"),
    ]);
    assert_usable(&set);
    let origins = ["A", "B", "C"].map(|symbol| find_origin(&set, symbol));
    assert_eq!(origins, [Origin::Embedded, Origin::Source, Origin::Reconstructed]);
    assert_eq!(
        list_repairs(&set, "code.proto"),
        ["dropped A, which a.proto declares", "dropped B, which a_2.proto declares", "added imports: a_2.proto"]
    );
    let unresolved_items = &find_file(&set, "code.proto").reconstruction().unwrap().unresolved;
    assert_eq!(Vec::from_iter(unresolved_items.iter().map(|item| &item.symbol)), ["C.b"]);
    assert!(set.variants().is_empty());
}

#[test]
fn import_of_superseded_file_is_redirected() {
    let set = schema::link_files(vec![
        parse_file("user.proto", "import 'types.proto'; message User { optional T t = 1; }"),
        parse_file("types.proto", "message T {}"),
        build_embedded_file("other.proto", "message T {}"),
    ]);
    assert_eq!(find_file(&set, "user.proto").proto().dependency, ["other.proto"]);
    assert_eq!(
        (set.variants().len(), set.superseded_files()[0].reason.to_string()),
        (0, "other.proto supersedes it".into())
    );
}

#[test]
fn well_known_files_supersede_reconstruction() {
    let text = "package google.protobuf; message Timestamp {} message Duration {}";
    let set = schema::link_files(vec![build_reconstructed_file("code.proto", text, &[])]);
    assert_eq!(list_file_names(&set), ["google/protobuf/duration.proto", "google/protobuf/timestamp.proto"]);
}

#[test]
fn source_supersedes_placeholder() {
    let importer = parse_file("user.proto", "import 'types.proto'; message User { optional T t = 1; }");
    let incomplete_set = schema::link_files(vec![importer]);
    let mut files = Vec::from_iter(
        incomplete_set.files().iter().map(|file| DescriptorFile::from_bytes(file.bytes().into()).unwrap()),
    );
    files.push(parse_file("types.proto", "message T { optional int32 id = 1; }"));
    assert_eq!(find_origin(&schema::link_files(files), "T"), Origin::Source);
}

#[test]
fn printed_source_marks_losses_and_unresolved_items() {
    let file = build_reconstructed_file("a.proto", "message A { bytes x = 1; }", &["A.x", "A.omitted", "Missing"]);
    let expected = "\
// RECONSTRUCTED from code that gen generated.
// That code does not preserve:
// - the enum types of fields
// UNRESOLVED Missing: unknown type

syntax = \"proto3\";

// UNRESOLVED A.omitted: unknown type
message A {
  // UNRESOLVED A.x: unknown type
  bytes x = 1;
}
";
    assert_eq!(print_file_source(&schema::link_files(vec![file]), "a.proto"), expected);
}
