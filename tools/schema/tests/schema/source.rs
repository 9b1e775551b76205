use crate::support::*;

#[test]
fn parsed_source_prints_like_protox_output() {
    let parsed_set = schema::link_files(ALL_FEATURES_SOURCES.map(|(name, text)| parse_file(name, text)).into());
    let compiled_set = link_protos(compile_sources(&ALL_FEATURES_SOURCES, true));
    assert_usable(&parsed_set);
    for (name, _) in ALL_FEATURES_SOURCES {
        assert_eq!(list_repairs(&parsed_set, name), [""; 0]);
        let [actual, expected] = [&parsed_set, &compiled_set].map(|set| print_file_source(set, name));
        // The compilers format floating-point defaults differently.
        let is_comparable = |line: &&str| !line.contains("default = ");
        assert_eq!(
            Vec::from_iter(actual.lines().filter(is_comparable)),
            Vec::from_iter(expected.lines().filter(is_comparable))
        );
    }
}

#[test]
fn bom_crlf_and_latin1_comments_are_accepted() {
    let text = "// Header.\n\nsyntax = 'proto3';\n/* One\n * two */\nmessage A { // Trailing.\n  int32 x = 1;\n}\n";
    let saved_text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(parse_file("a.proto", &saved_text).bytes(), parse_file("a.proto", text).bytes());
    assert_eq!(schema::parse_source(b"// caf\xe9\nmessage A {}").unwrap().count_comments(), (1, 1));
}

#[test]
fn invalid_source_is_rejected_with_line_and_cause() {
    for (text, expected) in [
        ("message A { int32 x = 1 }", "expected `;`, found `}`"),
        ("message A { int32 x = 1;", "expected `}`, found the end of the input"),
        ("message A { int32 x = 0; }", "expected an integer from 1 to 536870911, found `0`"),
        ("message A { int32 x = 19000; }", "A.x has a number from 19000 to 19999"),
        ("message A { int32 x = 1; int32 y = 1; }", "A.y has the same number as x: 1"),
        ("message A { int32 x = 1; message x {} }", "A.x is declared twice"),
        ("message A { int32 a_b = 1; int32 aB = 2; }", "A.aB has the same JSON name"),
        ("message A { reserved 1 to 9; int32 x = 5; }", "A.x has a name or number that is reserved"),
        ("message A { reserved 1 to 9, 5; }", "A has two ranges that contain the number 5"),
        ("message A { required int32 x = 1; }", "proto3 has no `required` fields"),
        ("message A { map<float, A> x = 1; }", "the key of a map must be"),
        ("message A { oneof o {} }", "the oneof o has no field"),
        ("enum E { A = 1; }", "E must have 0 as its first value"),
        ("enum E { A = 0; } enum F { A = 0; }", "F.A is declared twice"),
        ("import 'a\\q';", "a string has an invalid escape sequence"),
        ("import \u{201c}a\u{201d};", "the byte 0xe2 is valid only in a string or a comment"),
        ("/* open", "a block comment has no closing"),
        (&"message A {".repeat(50_000), "message declarations are nested more than 31 deep"),
    ] {
        let error = schema::parse_source(format!("syntax = 'proto3';\n{text}").as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with(&format!("line 2: {expected}")), "{error}");
    }
    let get_reason = |text: &[u8]| schema::parse_source(text).unwrap_err().reason;
    assert_eq!(get_reason(b"edition = '2031';"), "the edition \"2031\" is neither 2023 nor 2024");
    assert_eq!(get_reason(b"// A.\rmessage A {}\r"), "the lines end with CR only; save the file with LF or CRLF");
    assert_eq!(get_reason(b"\xff\xfes\0"), "the file is UTF-16; save it as UTF-8");
}

#[test]
fn invalid_options_are_dropped_with_reason() {
    let deep_value = ["{ next ".repeat(50_000), "}".repeat(50_000)].concat();
    let text = format!(
        "import 'google/protobuf/descriptor.proto'; import 'lost.proto';
        message Node {{ optional Node next = 1; }} extend google.protobuf.FileOptions {{ optional Node node = 50000; }}
        option (lost.flag) = true; option (node) = {deep_value}; option optimize_for = FAST; option java_package = 'a';"
    );
    let set = schema::link_files(vec![parse_file("a.proto", &text)]);
    assert_usable(&set);
    let expected = [
        "dropped the option (lost.flag): no file declares the extension lost.flag of google.protobuf.FileOptions",
        "dropped the option (node): the value is nested more than 32 deep",
        "dropped the option optimize_for: google.protobuf.FileOptions.OptimizeMode has no value FAST",
    ];
    assert_eq!(list_repairs(&set, "a.proto"), expected);
    assert!(print_file_source(&set, "a.proto").contains("option java_package = \"a\";"));
}

#[test]
fn truncated_and_mutated_source_does_not_panic() {
    let mut parsed_count = 0;
    for (name, text) in ALL_FEATURES_SOURCES {
        for offset in (0..text.len()).step_by(11) {
            let _ = schema::parse_source(&text.as_bytes()[..offset]);
            let mut bytes = text.as_bytes().to_vec();
            bytes[offset] = b"\\\"{}[]<-.0x/"[offset % 12];
            if let Ok(proto) = schema::parse_source(&bytes)
                && let Ok(file) = schema::DescriptorFile::from_source(name.into(), proto)
            {
                print_file_source(&schema::link_files(vec![file]), name);
                parsed_count += 1;
            }
        }
    }
    assert!(parsed_count > 20);
}
