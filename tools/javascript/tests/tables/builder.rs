//! Incomplete and invalid declarations. The support functions assert that each output compiles.

use crate::support::{declare_message, recover_script, recover_scripts};

#[test]
fn unresolved_references_keep_their_wire_types_and_are_marked() {
    let fields =
        "{no: 1, name: 'm', kind: 'message', T: other.M}, {no: 2, name: 'e', kind: 'enum', T: R.getEnumType(other.E)},
        {no: 3, name: 's', kind: 'scalar', T: computeType()}, {no: counter, name: 'n', kind: 'scalar', T: 5}";
    let output = recover_script(&format!(
        "import * as other from './other'; let counter = 4; counter++; const a = {};
        const s = {{typeName: 'p.S', methods: {{get: {{name: 'Get', I: a, O: other.Timestamp, kind: 0}}}}}}",
        declare_message("p.A", fields)
    ));
    output.assert_contains(&["message A { bytes m = 1; int32 e = 2; }", "returns (placeholder.Unresolved)"]);
    assert_eq!(output.list_unresolved_symbols(), ["p.A", "p.A.e", "p.A.m", "p.A.s", "p.S.Get"]);
}

#[test]
fn invalid_fields_are_renamed_or_omitted() {
    let fields = [(1, "a"), (1, "b"), (2, "a"), (0, "c"), (19_000, "d"), (1 << 29, "e"), (3, "f;g"), (4, "Inner")];
    let fields =
        fields.map(|(number, name)| format!("{{no: {number}, name: '{name}', kind: 'scalar', T: 8}}")).join(",");
    let map = "{no: 5, name: 'm', kind: 'map', K: 1, V: {kind: 'scalar', T: 1}}";
    let output = recover_script(
        &[declare_message("p.A", &format!("{fields}, {map}")), declare_message("p.A.Inner", "")].join(";"),
    );
    output.assert_contains(&["a = 1;", "a_2 = 2;", "unnamed_2 = 3;", "Inner_2 = 4;"]);
    assert_eq!(output.source.matches("bool").count(), 4);
    assert_eq!(output.list_unresolved_symbols().len(), 8);
}

#[test]
fn missing_parent_message_is_declared_and_marked() {
    let output = recover_script(&declare_message("p.v1.Outer.Inner", ""));
    output.assert_contains(&["package p.v1; message Outer { message Inner {"]);
    assert_eq!(output.list_unresolved_symbols(), ["p.v1.Outer"]);
}

#[test]
fn mutually_dependent_packages_are_split_into_acyclic_files() {
    let declare_user =
        |name, target: &str| declare_message(name, &format!("{{no: 1, name: 'f', kind: 'message', T: {target}}}"));
    let (first, second, third) = (declare_user("x.A", "b"), declare_user("y.B", "c"), declare_user("x.C", "c"));
    let output = recover_script(&format!("const a = {first}, b = {second}, c = {third}"));
    output.assert_contains(&["message A { y.B f = 1; }", "message B { x.C f = 1; }"]);
    assert_eq!(output.file_names, ["x/reconstructed.proto", "y/reconstructed.proto", "x/reconstructed_2.proto"]);
}

#[test]
fn closed_enum_makes_its_users_proto2() {
    let json = r#"{"nested": {"x": {"nested": {"E": {"values": {"ONE": 1, "UNO": 1}}}},
        "y": {"nested": {"A": {"fields": {"e": {"type": "x.E", "id": 1}}}}}}}"#;
    recover_scripts(&[("a.json", json)]).assert_contains(&["optional x.E e = 1;", "option allow_alias = true;"]);
}

#[test]
fn copies_are_merged_and_conflicts_are_marked() {
    let declare_version = |scalar_types: &[i32]| {
        let fields =
            (1..).zip(scalar_types).map(|(no, it)| format!("{{no: {no}, name: 'f{no}', kind: 'scalar', T: {it}}}"));
        declare_message("p.A", &fields.collect::<Vec<_>>().join(","))
    };
    for (other_version, expected_symbols) in [(&[8], &[][..]), (&[9], &["p.A"])] {
        let output = recover_scripts(&[("a.js", &declare_version(other_version)), ("b.js", &declare_version(&[8, 5]))]);
        output.assert_contains(&["message A { bool f1 = 1; int32 f2 = 2; }"]);
        assert_eq!(output.list_unresolved_symbols(), expected_symbols);
    }
}

#[test]
fn bundled_well_known_types_are_left_to_linker() {
    let (empty, user) = (
        declare_message("google.protobuf.Empty", ""),
        declare_message("p.A", "{no: 1, name: 'e', kind: 'message', T: e}"),
    );
    let output = recover_script(&format!("const e = {empty}; {user}"));
    output.assert_contains(&["import \"google/protobuf/empty.proto\";"]);
    assert_eq!(output.file_names, ["p/reconstructed.proto"]);
}
