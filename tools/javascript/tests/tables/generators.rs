use schema::Loss;

use crate::support::{recover_script, recover_scripts};

const ES_FIELDS: &str = "R.proto3.util.newFieldList(() => [{no: 1, name: 'item_id', kind: 'scalar', T: 18}])";

#[test]
fn protobuf_es_classes_are_read_in_each_compiled_form() {
    for class in [
        "class a extends M { static typeName = 'p.A'; static fields = FIELDS }",
        "class a extends M {} a.typeName = 'p.A', a.fields = FIELDS",
        "var a = class extends M { static { this.typeName = `p.A` } static { this.fields = FIELDS } }",
        "var b = class b extends M {}; s(b, 'typeName', 'p.A'), s(b, 'fields', FIELDS); var a = b",
        "var a = function (e) { function t() {} return n(t, e), t.typeName = 'p.A', t.fields = FIELDS, t }(M)",
    ] {
        recover_script(&class.replace("FIELDS", ES_FIELDS))
            .assert_contains(&["package p; message A { sint64 item_id = 1; }"]);
    }
}

#[test]
fn protobuf_es_preserves_labels_maps_enums_and_services() {
    let output = recover_script(
        "import {proto3 as r, Timestamp as t, MethodKind as k, MethodIdempotency as i} from '@bufbuild/protobuf';
        var e; !function (e) { e[e.NONE = 0] = 'NONE' }(e || (e = {}));
        r.util.setEnumType(e, 'p.A.Kind', [{no: 0, name: 'KIND_NONE'}, {no: -1, name: 'KIND_BAD'}]);
        const a = r.makeMessageType('p.A', () => [
            {no: 1, name: 'kind', kind: 'enum', T: r.getEnumType(e), opt: !0},
            {no: 2, name: 'time', kind: 'message', T: t, oneof: 'choice'},
            {no: 3, name: 'children', kind: 'map', K: 9, V: {kind: 'message', T: a}},
            {no: 4, name: 'ids', jsonName: 'IDs', kind: 'scalar', T: 5, repeated: !0, packed: !1}]);
        export const s = {typeName: 'p.S', methods: {
            get: {name: 'Get', I: a, O: t, kind: k.Unary, idempotency: i.NoSideEffects},
            chat: {name: 'Chat', I: a, O: a, kind: 3}}};",
    );
    output.assert_contains(&[
        "syntax = \"proto3\";",
        "optional Kind kind = 1;",
        "oneof choice { google.protobuf.Timestamp time = 2; }",
        "map<string, A> children = 3;",
        "json_name = \"IDs\"",
        "packed = false",
        "enum Kind { KIND_NONE = 0; KIND_BAD = -1; }",
        "rpc Get(A) returns (google.protobuf.Timestamp) { option idempotency_level = NO_SIDE_EFFECTS; }",
        "rpc Chat(stream A) returns (stream A);",
    ]);
    assert_eq!(output.list_unresolved_symbols(), [""; 0]);
    assert_eq!(output.reconstructions[0].losses, [Loss::FileNames, Loss::Options, Loss::UnusedDeclarations].into());
}

#[test]
fn protobuf_es_preserves_proto2_defaults_groups_and_extensions() {
    recover_script(
        "const r = make('proto2', () => {}), e = r.makeEnum('p.E', [{no: 2, name: 'TWO'}, {no: 3, name: 'THREE'}]);
        const g = r.makeMessageType('p.A.Part', []), a = r.makeMessageType('p.A', () => [
            {no: 1, name: 'e', kind: 'enum', T: r.getEnumType(e), req: true, default: e.THREE},
            {no: 2, name: 'n', kind: 'scalar', T: 4, opt: true, default: int64.uParse('18446744073709551615')},
            {no: 3, name: 'b', kind: 'scalar', T: 12, opt: true, default: new Uint8Array([0, 65])},
            {no: 4, name: 'f', kind: 'scalar', T: 2, opt: true, default: -1 / 0},
            {no: 5, name: 'part', kind: 'message', T: g, delimited: true, opt: true}]);
        r.makeExtension('p.note', a, {no: 100, kind: 'scalar', T: 9, opt: true});",
    )
    .assert_contains(&[
        "required E e = 1 [default = THREE];",
        "optional uint64 n = 2 [default = 18446744073709551615];",
        "optional bytes b = 3 [default = \"\\000A\"];",
        "optional float f = 4 [default = -inf];",
        "optional group Part = 5",
        "extend A { optional string note = 100; }",
    ]);
}

#[test]
fn protobuf_ts_restores_enum_prefixes_and_services() {
    recover_scripts(&[(
        "a.ts",
        "export enum Kind { NONE, BIG = 5, BIGGER }
        class A$Type extends MessageType<A> { constructor() { super('p.A', [
            {no: 1, name: 'kinds', kind: 'enum', repeat: 1, T: () => ['p.Kind', Kind, 'KIND_']},
            {no: 2, name: 'empty', kind: 'message', oneof: 'myChoice', T: () => Empty}]) } }
        export const A = new A$Type(), Empty = new class extends MessageType { constructor() { super('p.Empty', []) } };
        export const S = new ServiceType('p.S', [{name: 'Watch', serverStreaming: true, options: {}, I: A, O: Empty}]);",
    )])
    .assert_contains(&[
        "repeated Kind kinds = 1;",
        "oneof my_choice { Empty empty = 2; }",
        "enum Kind { KIND_NONE = 0; KIND_BIG = 5; KIND_BIGGER = 6; }",
        "rpc Watch(A) returns (stream Empty);",
    ]);
}

const JSON_DESCRIPTOR: &str = r#"{"nested": {"p": {"nested": {
    "A": {"oneofs": {"myChoice": {"oneof": ["itemId"]}, "_note": {"oneof": ["note"]}},
        "fields": {"itemId": {"type": "fixed32", "id": 1}, "note": {"type": "string", "id": 2, "options": {"proto3_optional": true}},
            "kinds": {"keyType": "bool", "type": "Kind", "id": 3}, "time": {"type": "google.protobuf.Timestamp", "id": 4},
            "lost": {"type": "Missing", "id": 5}},
        "nested": {"Kind": {"values": {"NONE": 0}}}},
    "S": {"methods": {"Put": {"requestType": "A", "requestStream": true, "responseType": ".p.A"}}}}}}}"#;

#[test]
fn protobufjs_descriptors_are_read_from_json_literals_and_strings() {
    let one_line = JSON_DESCRIPTOR.replace('\n', "");
    for script in [
        ("protos.json", JSON_DESCRIPTOR.to_owned()),
        ("PROTOS.JSON", format!("\u{feff}\r\n{}", JSON_DESCRIPTOR.replace('\n', "\r\n"))),
        ("a.js", format!("Root.fromJSON({JSON_DESCRIPTOR})")),
        ("a.js", format!("module.exports = JSON.parse('{one_line}')")),
        ("a.js", format!("new Root().addJSON({})", &one_line["{\"nested\": ".len()..one_line.len() - 1])),
    ] {
        let output = recover_scripts(&[(script.0, &script.1)]);
        output.assert_contains(&[
            "oneof my_choice { fixed32 item_id = 1; }",
            "optional string note = 2;",
            "map<bool, Kind> kinds = 3;",
            "google.protobuf.Timestamp time = 4;",
            "rpc Put(stream A) returns (A);",
        ]);
        assert!(!output.source.contains("= 5"));
        assert_eq!(output.list_unresolved_symbols(), ["p.A.lost"]);
    }
}

#[test]
fn field_tables_are_read_with_their_empty_messages_and_enums() {
    let output = recover_scripts(&[(
        "a.ts",
        "import {define} from './runtime';
        export enum Color { UNSPECIFIED = 0, RED = 1 } export enum Size { UNSPECIFIED = 0 }
        export const A: Codec<A> = define<A>('p.A', [
            {no: 1, name: 'itemId', kind: 'uint64', optional: true}, {no: 2, name: 'colors', kind: 'enum', repeat: true},
            {no: 3, name: 'byName', kind: 'map', K: 'int32', V: () => B},
            {kind: 'oneof', name: 'myChoice', variants: [{no: 4, name: 'b', kind: 'message', T: () => B}]}]);
        export const B = define('p.B'); translate('p.Unrelated');",
    )]);
    output.assert_contains(&[
        "optional uint64 item_id = 1; repeated int32 colors = 2; map<int32, B> by_name = 3; oneof my_choice { B b = 4; }",
        "enum Color { COLOR_UNSPECIFIED = 0; COLOR_RED = 1; }",
    ]);
    assert!(!output.source.contains("Unrelated"));
    assert!(output.reconstructions.iter().all(|file| file.losses.contains(&Loss::EnumLinks)));
}

#[test]
fn field_table_map_is_omitted_if_every_key_type_is_string() {
    let output = recover_script(
        "define('p.A', [{no: 1, name: 'id', kind: 'bool'}, {no: 2, name: 'm', kind: 'map', K: 'string', V: 'bool'}])",
    );
    output.assert_contains(&["message A { bool id = 1; }"]);
    assert_eq!(output.list_unresolved_symbols(), ["p.A.m"]);
}

#[test]
fn similar_code_declares_nothing() {
    let output = recover_script(
        "form('user.Profile', [{no: 1, name: 'age', kind: 'number'}]); new Menu('app.Main', []);
        const api = {typeName: 'a.B', methods: {get() {}}}, ui = {nested: {a: {fields: {b: {id: 'x', type: 'text'}}}}};
        class Row { static typeName = 'a.Row'; static fields = ['id'] }",
    );
    assert_eq!(output.file_names, [""; 0]);
}
