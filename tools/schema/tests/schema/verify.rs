use crate::support::*;

#[test]
fn type_behind_two_public_imports_verifies_and_loads() {
    let set = schema::link_files(vec![
        parse_file("a.proto", "import 'b.proto'; message A { optional D d = 1; }"),
        parse_file("b.proto", "import public 'c.proto';"),
        parse_file("c.proto", "import public 'd.proto';"),
        parse_file("d.proto", "message D {}"),
    ]);
    assert_eq!(find_file(&set, "a.proto").proto().dependency, ["b.proto"]);
    assert_usable(&set);
}

#[test]
fn compile_error_names_file_and_line() {
    let mut file = compile_first_file(&[("a.proto", "message A { int32 x = 1; int32 y = 2; }")]);
    file.message_type[0].field[1].number = 1;
    let set = link_protos([file]);
    let index = set.build_index();
    let verification = schema::verify_sources(&index, &schema::flatten_set(&index, None));
    assert!(verification.errors.last().unwrap().starts_with("a.proto:5:"), "{:?}", verification.errors);
}

#[test]
fn non_finite_option_is_reported_as_unchecked() {
    let text = "import 'google/protobuf/descriptor.proto';
        extend google.protobuf.MessageOptions { optional double limit = 50000; optional Range range = 50001; }
        message Range { optional float low = 1; }
        message A { option (limit) = inf; } message B { option (limit) = nan; } message C { option (range).low = -inf; }";
    let set = schema::link_files(vec![parse_file("a.proto", text)]);
    assert_usable(&set);
    let index = set.build_index();
    assert_eq!(
        schema::verify_sources(&index, &schema::flatten_set(&index, None)).unchecked,
        ["limit", "range"].map(|name| format!("a.proto: the option ({name}) contains inf or nan"))
    );
    assert!(print_file_source(&set, "a.proto").contains("limit) = inf;"));
}
