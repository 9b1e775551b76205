//! The scan for generated JavaScript in directories and executables.

#![allow(clippy::unwrap_used, reason = "a failed step should fail its test")]

use extract::Extraction;

const ITEM_SCRIPT: &str =
    "export const Item = proto3.makeMessageType('shop.Item', [{no: 1, name: 'id', kind: 'scalar', T: 9}]);";

fn build_cart_script(item_specifier: &str) -> String {
    format!(
        "import {{Item}} from '{item_specifier}'; proto3.makeMessageType('shop.Cart', [{{no: 1, name: 'item', kind: 'message', T: Item}}]);"
    )
}

fn extract_files(files: &[(&str, &[u8])]) -> Extraction {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(directory.path().join(name), bytes).unwrap());
    Extraction::from_paths(&[directory.path()]).unwrap()
}

#[track_caller]
fn assert_cart_resolved(extraction: &Extraction) {
    assert_eq!(extraction.set.build_index().find_message("shop.Cart").unwrap().field[0].type_name(), "shop.Item");
    assert_eq!(extraction.damaged_descriptors, []);
}

#[test]
fn references_cross_files_and_prose_is_ignored() {
    assert_cart_resolved(&extract_files(&[
        ("item.js", ITEM_SCRIPT.as_bytes()),
        ("cart.js", build_cart_script("./item.js").as_bytes()),
        ("README.md", b"Call `proto3.makeMessageType()` to declare a message."),
    ]));
}

#[test]
fn long_and_short_chunks_of_executable_are_found() {
    let code = b"\x7fELF\xff\x01\x02\0".repeat(1000);
    let (long_chunk, short_chunk) =
        ("var a = 1;\n".repeat(500) + ITEM_SCRIPT, build_cart_script("/$bunfs/root/chunk.js"));
    let executable = [&code, long_chunk.as_bytes(), b"\0", short_chunk.as_bytes(), b"\0", &code].concat();
    let extraction = extract_files(&[("app", &executable)]);
    assert_cart_resolved(&extraction);
    assert_eq!(extraction.find_provenance(&extraction.set.files()[0]).unwrap().location.offset, code.len() as u64);
}

#[test]
fn only_marked_scripts_are_rejected() {
    let brackets = "[".repeat(1 << 20);
    let extraction = extract_files(&[
        ("deep.js", [ITEM_SCRIPT, &brackets].concat().as_bytes()),
        ("truncated.js", &ITEM_SCRIPT.as_bytes()[..80]),
        ("unmarked.js", ["errno: 1, name: ", &brackets].concat().as_bytes()),
    ]);
    let [deep, truncated] = &extraction.damaged_descriptors[..] else { panic!("{:?}", extraction.damaged_descriptors) };
    assert!(deep.reason.contains("nested too deeply"), "{deep}");
    assert!(truncated.reason.contains("syntax error"), "{truncated}");
}
