//! The generators whose output is an encoder and a decoder, in forms that old versions and minifiers write.

use javascript::ScriptError;
use schema::Loss;

use crate::support::{recover_files, recover_script, recover_scripts};

/// Returns a protobuf.js module in which `p` is the package `p` and `a` is the message `p.A`.
fn build_static_module(statements: &str) -> String {
    format!(
        "var P = require('protobufjs/minimal'), u = P.util, r = P.roots.default || (P.roots.default = {{}});
        r.p = function () {{ var p = {{}}; function a() {{}} p.A = a; {statements}; return p }}();"
    )
}

/// Returns the parameters and body of a decoder that reads the tag `t` from `e` and fills the message `m`.
fn build_decoder(dispatch: &str) -> String {
    format!(
        "(e, n) {{ for (var m = {{}}; e.pos < n;) {{ var t = e.uint32(); {dispatch}; e.skipType(7 & t) }} return m }}"
    )
}

#[test]
fn protobufjs_encoder_yields_each_kind_of_field() {
    let output = recover_script(&build_static_module(
        "function g() {} a.MyGroup = g, g.encode = function (e, t) { return t || W.create() };
        a.encode = function (e, t) {
            if (t || (t = W.create()), null != e.itemId && has(e, 'itemId') && t.uint32(8).sint64(e.itemId), e.ids.length) {
                for (t.uint32(18).fork(), i = 0; i < e.ids.length; ++i) t.fixed32(e.ids[i]);
                t.ldelim()
            }
            for (t.uint32(24).bool(e.flag), i = 0; i < e.counts.length; ++i) t.uint32(32).uint32(e.counts[i]);
            for (k = Object.keys(e.children), i = 0; i < k.length; ++i)
                t.uint32(42).fork().uint32(10).string(k[i]), r.p.A.encode(e.children[k[i]], t.uint32(18).fork()).ldelim().ldelim();
            return r.p.A.MyGroup.encode(e.myGroup, t.uint32(51)).uint32(52), t.uint32(58).doubles(e.ratios),
                t.uint32(800).int32(e['.p.extra']), t.uint32(4294967290).bytes(e.last), t
        }",
    ));
    output.assert_contains(&[
        "optional sint64 item_id = 1;",
        "repeated fixed32 ids = 2 [packed = true];",
        "optional bool flag = 3;",
        "repeated uint32 counts = 4;",
        "map<string, A> children = 5;",
        "optional group MyGroup = 6 {",
        "repeated double ratios = 7 [packed = true];",
        "optional bytes last = 536870911;",
        "extend A { optional int32 extra = 100; }",
    ]);
    assert!(output.reconstructions[0].losses.contains(&Loss::EnumLinks));
}

#[test]
fn protobufjs_members_yield_enums_oneofs_defaults_and_required() {
    let decoder = build_decoder(
        "switch (t >>> 3) {
            case 1: m.kind = e.int32(); break;
            case 2: m.text = e.stringVerify(), m.myChoice = 'text'; break;
            case 3: m.size = e.uint64(); break;
            case 4: e.skip().pos++, k = e.int32(), e.pos++, m.names[k] = e.string() }
        if (!has(m, 'size')) throw u.ProtocolError(\"missing required 'size'\")",
    );
    let output = recover_script(&build_static_module(&format!(
        "p.Kind = function () {{ var e = {{}}, t = Object.create(e); return t[e[0] = 'LOW'] = 0, t[e[4] = 'HIGH'] = 4, t }}();
        a.prototype.kind = 4, a.decode = function {decoder};
        Object.defineProperty(a.prototype, 'myChoice', {{get: u.oneOfGetter(o = ['text']), set: u.oneOfSetter(o)}});
        a.toObject = function (e, t) {{ return null != e.kind && (n.kind = r.p.Kind[e.kind]), n }}"
    )));
    output.assert_contains(&[
        "optional Kind kind = 1 [default = HIGH];",
        "oneof my_choice { string text = 2; }",
        "required uint64 size = 3;",
        "map<int32, string> names = 4;",
    ]);
    assert!(output.reconstructions[0].losses.contains(&Loss::Packing));
}

#[test]
fn decoder_with_one_field_is_read_in_each_minified_form() {
    for dispatch in [
        "t >>> 3 == 7 ? m.id = e.sfixed32() : e.skip()",
        "7 !== (t >>>= 3) ? e.skip() : m.id = e.sfixed32()",
        "7 == t >>> 3 && 61 === t && (m.id = e.sfixed32())",
        "t >>> 3 != 7 || 61 !== t || (m.id = e.sfixed32())",
    ] {
        recover_script(&build_static_module(&format!("a.decode = function {}", build_decoder(dispatch))))
            .assert_contains(&["message A { sfixed32 id = 7; }"]);
    }
}

#[test]
fn unknown_writer_method_is_reported_instead_of_guessed() {
    let output = recover_script(&build_static_module(
        "a.encode = function (e, t) { return t.uint32(10).custom(e.a), t.uint32(16).bool(e.b), x.encode(e.c, t.uint32(26).fork()).ldelim(), t }",
    ));
    output.assert_contains(&["message A { bool b = 2; bytes c = 3; }"]);
    assert_eq!(output.list_unresolved_symbols(), ["p.A.a", "p.A.c"]);
}

#[test]
fn protobufjs_service_loses_streaming_only_before_version_8() {
    let method = "s.prototype.get = function e(t, n) { return this.rpcCall(e, r.p.A, r.p.A, t, n) }";
    for (definition, expected, is_lossy) in [
        (format!("Object.defineProperty({method}, 'name', {{value: 'Get'}})"), "rpc Get(A) returns (A)", true),
        (
            format!("Object.defineProperties({method}, {{name: {{value: 'Get'}}, responseStream: {{value: !0}}}})"),
            "rpc Get(A) returns (stream A)",
            false,
        ),
    ] {
        let output = recover_script(&build_static_module(&format!(
            "a.encode = function (e, t) {{ return t }};
            function s() {{}} (s.prototype = Object.create(b)).constructor = s, {definition}, p.S = s"
        )));
        output.assert_contains(&["service S {", expected]);
        assert_eq!(output.reconstructions[0].losses.contains(&Loss::Services), is_lossy);
    }
}

#[test]
fn ts_proto_source_yields_names_maps_unions_and_services() {
    let output = recover_scripts(&[(
        "a.ts",
        "export const protobufPackage = 'p';
        export enum A_Kind { LOW = 0, UNRECOGNIZED = -1 }
        export function a_KindFromJSON(o: any) { switch (o) { case 0: case 'LOW': return A_Kind.LOW } }
        export const A = {
            encode(m: A, w = new BinaryWriter()) {
                Object.entries(m.kinds).forEach(([key, value]) => { A_KindsEntry.encode({key, value}, w.uint32(10).fork()).join() });
                switch (m.myChoice?.$case) { case 'itemId': w.uint32(17).fixed64(m.myChoice.value); break }
                if (m.limit !== undefined) w.uint32(24).uint32(m.limit);
                if (m.name !== undefined && m.name !== '') w.uint32(34).string(m.name);
                return w },
            fromJSON(o: any) { return {kinds: mapValues(o.kinds, value => a_KindFromJSON(value))} } };
        export const A_KindsEntry = {encode(m, w) { w.uint32(8).bool(m.key); w.uint32(16).int32(m.value); return w }};
        export class Client {
            constructor(rpc, options) { this.service = options?.service || 'p.S' }
            Put(a) { return this.rpc.clientStreamingRequest(this.service, 'Put', A.encode(a)).then(A.decode) } }
        export const Definition = {fullName: 'p.T', methods: {
            get: {name: 'Get', requestType: A, requestStream: false, responseType: A, responseStream: true}}};",
    )]);
    output.assert_contains(&[
        "package p;",
        "map<bool, Kind> kinds = 1;",
        "oneof my_choice { fixed64 item_id = 2; } optional uint32 limit = 3; string name = 4;",
        "enum Kind { LOW = 0; }",
        "service S { rpc Put(stream A) returns (A)",
        "service T { rpc Get(A) returns (stream A)",
    ]);
    assert!(!output.source.contains("Entry"));
}

#[test]
fn minified_ts_proto_gets_synthetic_names_and_enums_from_converters() {
    recover_script(
        "function k(e) { return 0 === e || 'NONE' === e ? 0 : -1 }
        var a = {encode: (e, t = new W) => (0 !== e.kind && t.uint32(8).int32(e.kind), t), fromJSON: e => ({kind: s(e.kind) ? k(e.kind) : 0})},
            b = {encode: (e, t = new W) => (void 0 !== e.first && a.encode(e.first, t.uint32(10).fork()).join(), t)};",
    )
    .assert_contains(&[
        "message UnnamedMessage0 { UnnamedEnum2 kind = 1; }",
        "message UnnamedMessage1 { UnnamedMessage0 first = 1; }",
        "enum UnnamedEnum2 { NONE = 0; }",
    ]);
}

#[test]
fn ts_proto_types_with_one_name_and_no_package_are_not_merged() {
    let build_module = |field| format!("exports.Params = {{encode(e, t) {{ return t.uint32(8).bool(e.{field}), t }}}}");
    recover_scripts(&[("a.js", &build_module("first")), ("b.js", &build_module("second"))])
        .assert_contains(&["message Params { bool first = 1; }", "message Params_1 { bool second = 1; }"]);
}

#[test]
fn other_codecs_are_not_messages() {
    let recovery = recover_files(&[(
        "a.js",
        "exports.base64 = {encode(e, t) { return t.write(e.text), t }, decode(e) { return e.pos >>> 3 }};
        exports.frame = {encode(e, t) { return t.uint32(e.length), t.bytes(e.body), t }};
        exports.Status = {OK: 0, UNRECOGNIZED: -1};",
    )]);
    assert!(recovery.files.is_empty());
}

const JSPB_MESSAGES: &str = "
    var g = require('google-protobuf'), t = require('google-protobuf/google/protobuf/timestamp_pb.js');
    g.exportSymbol('proto.p.A', null, global), g.exportSymbol('proto.p.A.MyChoiceCase', null, global);
    g.exportSymbol('proto.p.Kind', null, global);
    proto.p.A = function () {}, proto.p.Kind = {LOW: 0, HIGH: 1};
    proto.p.A.MyChoiceCase = {MY_CHOICE_NOT_SET: 0, TIME: 2}, proto.p.A.prototype.getMyChoiceCase = function () {};
    proto.p.A.deserializeBinaryFromReader = function (m, r) { for (; r.nextField();) switch (r.getFieldNumber()) {
        case 1: m.setKind(r.readEnum()); break;
        case 2: r.readMessage(v, t.Timestamp.deserializeBinaryFromReader), m.setTime(v); break;
        case 3: m.setOldIdsList(r.readPackedInt32()); break;
        case 4: r.readPackableSint64Into(m.getNewIdsList()); break;
        case 5: m.addPlayList(r.readString()); break;
        case 6: r.readMessage(m.getOldChildrenMap(), f); break;
        case 7: r.readMessage(m.getValuesMap(), f); break;
        case 8: m.setExtension$(r.readUint64String()) } };
    proto.p.A.serializeBinaryToWriter = function (m, w) {
        w.writeEnum(1, f), w.writeMessage(2, f, t.Timestamp.serializeBinaryToWriter), w.writePackedInt32(3, f);
        w.writeRepeatedSint64(4, f), w.writeRepeatedString(5, f), w.writeUint64String(8, f);
        f.serializeBinary(6, w, W.writeBool, W.writeMessage, proto.p.A.serializeBinaryToWriter);
        g.serializeMapToBinary(m.getValuesMap(!0), 7, w, W.writeString, W.writeMessage, proto.google.protobuf.Value.serializeBinaryToWriter) };
    /**
     * @return {!proto.p.Kind}
     */
    proto.p.A.prototype.getKind = function () { return g.Message.getFieldWithDefault(this, 1, 0) };
    g.object.extend(exports, proto.p);";

#[test]
fn jspb_fields_are_read_from_versions_3_and_4() {
    let output = recover_script(JSPB_MESSAGES);
    output.assert_contains(&[
        "Kind kind = 1;",
        "oneof my_choice { google.protobuf.Timestamp time = 2; }",
        "repeated int32 old_ids = 3;",
        "repeated sint64 new_ids = 4 [packed = false];",
        "repeated string play_list = 5;",
        "map<bool, A> old_children = 6;",
        "map<string, google.protobuf.Value> values = 7;",
        "uint64 extension = 8;",
        "enum Kind { LOW = 0; HIGH = 1; }",
    ]);
    assert!(!output.source.contains("NOT_SET"));
}

#[test]
fn jspb_services_are_read_from_node_and_web_stubs() {
    let stubs = "var a = require('./a_pb.js');
        exports.S = {put: {path: '/p.S/Put', requestStream: !0, responseStream: !1, requestType: a.A, responseType: a.A}};
        new grpc.web.MethodDescriptor('/p.T/Watch', grpc.web.MethodType.SERVER_STREAMING, a.A, a.A, f, g);";
    recover_scripts(&[("a_grpc_pb.js", stubs), ("a_pb.js", JSPB_MESSAGES)])
        .assert_contains(&["service S { rpc Put(stream A) returns (A)", "service T { rpc Watch(A) returns (stream A)"]);
}

#[test]
fn protobufjs_root_is_found_in_bundled_runtime() {
    let module = build_static_module("a.encode = function (e, t) { return t.uint32(8).bool(e.flag), t }");
    recover_script(&format!(
        "var roots = wrap((e, m) => {{ m.exports = {{}} }}), runtime = wrap(e => {{ e.roots = roots() }}); {}",
        module.replace("require('protobufjs/minimal')", "runtime()")
    ))
    .assert_contains(&["package p; message A { bool flag = 1; }"]);
}

#[test]
fn encoder_shared_by_many_objects_exceeds_read_limit() {
    let writes = "t.uint32(8).bool(e.flag), other(),".to_owned() + &" ".repeat(100_000);
    let text = format!("function f(e, t) {{ return {writes} t }} x = [{}]", "{encode: f},".repeat(1000));
    assert!(matches!(recover_files(&[("a.js", &text)]).errors[..], [(_, ScriptError::TooManyReads(_))]));
}

#[test]
fn jspb_encoder_of_early_versions_is_read_from_prototype() {
    let text = JSPB_MESSAGES
        .replace("A.serializeBinaryToWriter = function (m, w)", "A.prototype.serializeBinaryToWriter = function (w)")
        + "proto.p.A.serializeBinaryToWriter = function (m, w) { m.serializeBinaryToWriter(w) }";
    recover_script(&text).assert_contains(&["repeated int32 old_ids = 3;", "uint64 extension = 8;"]);
}
