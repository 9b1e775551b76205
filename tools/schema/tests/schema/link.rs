use schema::model::{EDITION_2024, EDITION_2026, EDITION_UNSTABLE, FileProto, Type};
use schema::{DescriptorSet, ExclusionReason, Origin};
use wire::Value;

use crate::support::*;

const OPTION_SOURCE: &str = "syntax = 'proto2'; package opt; import 'google/protobuf/descriptor.proto';
    extend google.protobuf.FieldOptions { optional bool secret = 50000; }";

#[test]
fn valid_files_retain_bytes_and_sort_after_imports() {
    let files = compile_sources(&ALL_FEATURES_SOURCES, true);
    let set = link_and_verify(files.iter().rev().chain(&files[..1]).cloned());
    assert!(set.variants().is_empty());
    assert_eq!(set.encode_files(), link_protos(files.clone()).encode_files());
    for proto in &files {
        assert_eq!((find_file(&set, &proto.name).bytes(), list_repairs(&set, &proto.name)), (&*proto.encode(), vec![]));
    }
    assert_eq!(find_file(&set, "sink/three.proto").input_index(), Some(0));
    let supplied_names = set.files().iter().filter(|file| file.origin() == Origin::Supplied).map(|file| file.name());
    assert!(supplied_names.eq(["any", "descriptor", "timestamp"].map(|name| format!("google/protobuf/{name}.proto"))));
    assert_eq!(set.missing_imports(), [""; 0]);
}

#[test]
fn selection_prefers_referenced_version_then_larger_version() {
    let small_source = ("a.proto", "message Shared {} message Needed {}");
    let large_file = compile_first_file(&[("a.proto", "message Shared {} message One {} message Two {}")]);
    let set = link_and_verify([compile_first_file(&[small_source]), large_file.clone()]);
    assert_eq!((list_file_names(&set), find_file(&set, "a.proto").proto()), (vec!["a.proto"], &large_file));

    let importer_file =
        compile_first_file(&[("user.proto", "import 'a.proto'; message User { Needed it = 1; }"), small_source]);
    let set = link_and_verify([large_file.clone(), compile_first_file(&[small_source]), importer_file]);
    assert_eq!(list_file_names(&set), ["a.proto", "user.proto"]);
    assert_eq!((set.variants()[0].file.proto(), &set.variants()[0].reason), (&large_file, &ExclusionReason::SameName));
}

#[test]
fn selection_prefers_member_count_over_size() {
    let old_file =
        compile_first_file(&[("a.proto", "option java_package = 'com.example.with.a.long.name'; enum E { A = 0; }")]);
    let new_file = compile_first_file(&[("a.proto", "enum E { A = 0; B = 1; }")]);
    assert_eq!(find_file(&link_and_verify([old_file, new_file.clone()]), "a.proto").proto(), &new_file);
}

#[test]
fn unrelated_file_with_same_name_is_renamed() {
    let build_file_pair = |package: &str| {
        let importer_source = format!("package {package}; import 'types.proto'; message User {{ T it = 1; }}");
        compile_proto3(&[
            ("types.proto", &format!("package {package}; message T {{ int32 {package} = 1; }}")),
            (&format!("{package}.proto"), &importer_source),
        ])
    };
    let set = link_and_verify([build_file_pair("one"), build_file_pair("two")].concat());
    assert_eq!(list_repairs(&set, "two.proto"), ["added imports: two/types.proto"]);
    assert_eq!(list_repairs(&set, "two/types.proto"), ["renamed from types.proto, which is another file's name"]);
    assert_eq!((find_file(&set, "two/types.proto").origin(), set.variants().len()), (Origin::Embedded, 0));
    assert_eq!(set.build_index().find_message("two.T").unwrap().field[0].name, "two");
}

#[test]
fn importers_of_excluded_file_retain_its_types() {
    let build_file_pair = |name: &str| {
        compile_proto3(&[
            ("types.proto", &format!("message Shared {{}} message {name} {{ int32 id = 1; }}")),
            (&format!("{name}.proto"), &format!("import 'types.proto'; message {name}User {{ {name} it = 1; }}")),
        ])
    };
    let set = link_and_verify([build_file_pair("One"), build_file_pair("Two")].concat());
    assert_eq!(list_repairs(&set, "Two.proto"), ["added imports: types_2.proto"]);
    assert_eq!(list_repairs(&set, "types_2.proto"), ["contains declarations from another file named types.proto"]);
    assert_eq!(set.build_index().find_message("Two").unwrap().field[0].name, "id");
}

#[test]
fn file_is_not_renamed_if_copy_has_unused_name() {
    let large_source = "package two; message A {} message B {}";
    let files = [
        ("api.proto", "package one; message A {} message B {} message C {}"),
        ("api.proto", large_source),
        ("v2.proto", "package two; message A {}"),
    ];
    let set = link_and_verify(files.map(|source| compile_first_file(&[source])));
    assert_eq!(list_file_names(&set), ["api.proto", "v2.proto"]);
}

#[test]
fn file_redefining_symbols_is_excluded() {
    let mut files = compile_proto3(&[
        ("user.proto", "import 'x/a.proto'; message User { A a = 1; }"),
        ("x/a.proto", "message A {}"),
    ]);
    files.insert(0, compile_first_file(&[("b.proto", "enum E { A = 0; }")]));
    let set = link_and_verify(files);
    assert_eq!(list_file_names(&set), ["x/a.proto", "user.proto"]);
    assert_eq!(set.variants()[0].reason.to_string(), "x/a.proto also defines A");
}

#[test]
fn import_resolves_to_file_registered_under_different_path() {
    let importer_source = "import 'lib/opt.proto'; message User { int32 x = 1 [(opt.secret) = true]; }";
    let set = link_and_verify([
        compile_first_file(&[("user.proto", importer_source), ("lib/opt.proto", OPTION_SOURCE)]),
        compile_first_file(&[("opt.proto", OPTION_SOURCE)]),
    ]);
    assert_eq!(list_repairs(&set, "user.proto"), ["imports opt.proto instead of lib/opt.proto"]);
    assert!(print_file_source(&set, "user.proto").contains("[(opt.secret) = true]"));
}

#[test]
fn stripped_imports_are_rebuilt_from_types_and_options() {
    let mut files = compile_sources(&ALL_FEATURES_SOURCES, false);
    files.iter_mut().for_each(|file| file.dependency.clear());
    let set = link_and_verify(files);
    assert_eq!(find_file(&set, "sink/two.proto").proto().dependency, ["sink/options.proto"]);
    assert_eq!(
        find_file(&set, "sink/three.proto").proto().dependency,
        ["google/protobuf/descriptor.proto", "google/protobuf/timestamp.proto", "sink/options.proto", "sink/two.proto"]
    );
}

#[test]
fn relative_names_resolve_from_innermost_scope() {
    let resolved_file = compile_first_file(&[(
        "a.proto",
        "package p.q; enum E { Z = 0; } message A { message E {} E inner = 1; q.E outer = 2; }",
    )]);
    let mut unresolved_file = resolved_file.clone();
    for (field, name) in unresolved_file.message_type[0].field.iter_mut().zip(["E", "q.E"]) {
        (field.r#type, field.type_name) = (None, Some(name.into()));
    }
    let set = link_and_verify([unresolved_file]);
    assert_eq!(
        (find_file(&set, "a.proto").proto(), list_repairs(&set, "a.proto")),
        (&resolved_file, vec!["resolved 2 relative type names".into()])
    );
}

#[test]
fn missing_file_gets_marked_placeholder() {
    let importer_source = "syntax = 'proto2'; import 'other.proto'; import 'lost/types.proto';
        message User { optional lost.Outer.Inner a = 1; optional lost.Kind b = 2 [default = B]; }
        extend lost.Outer { optional int32 more = 100; }";
    let missing_source =
        "syntax = 'proto2'; package lost; message Outer { message Inner {} extensions 100; } enum Kind { B = 2; }";
    let set = link_and_verify([compile_first_file(&[
        ("user.proto", importer_source),
        ("lost/types.proto", missing_source),
        ("other.proto", ""),
    ])]);
    assert_eq!(set.missing_imports(), ["lost/types.proto", "other.proto"]);
    assert_eq!(list_repairs(&set, "user.proto"), ["dropped the unknown default B of User.b"]);
    assert!(print_file_source(&set, "lost/types.proto").starts_with("// PLACEHOLDER"));
    assert_eq!(find_file(&set, "lost/types.proto").proto().list_symbols().len(), 3);
    let placeholder_flags = DescriptorSet::from_bytes(&set.encode_files())
        .unwrap()
        .files()
        .iter()
        .map(|file| file.is_placeholder())
        .collect::<Vec<_>>();
    assert_eq!(placeholder_flags, [true, true, false]);
}

#[test]
fn version_skew_in_import_is_repaired() {
    let importer_source = "syntax = 'proto2'; import 'a.proto'; message User { optional A.New x = 1; } extend A { optional int32 y = 9; }";
    let newer_source = "syntax = 'proto2'; message A { message New {} extensions 9; }";
    let set = link_and_verify([
        compile_first_file(&[("user.proto", importer_source), ("a.proto", newer_source)]),
        compile_first_file(&[("a.proto", "message A {}")]),
    ]);
    assert_eq!(
        list_repairs(&set, "user.proto"),
        [
            "added imports: placeholder/placeholder.proto",
            "dropped y, whose number is out of range",
            "uses placeholder.A.New instead of A.New"
        ]
    );
    assert_eq!(list_repairs(&set, "a.proto"), [""; 0]);
}

#[test]
fn import_cycle_drops_unused_import() {
    for (importer_name, imported_name) in [("a.proto", "b.proto"), ("b.proto", "a.proto")] {
        let mut files = compile_proto3(&[
            (importer_name, &format!("import '{imported_name}'; message User {{ T t = 1; }}")),
            (imported_name, "message T {}"),
        ]);
        files[0].dependency.push(importer_name.into());
        let set = link_and_verify(files);
        assert_eq!(list_file_names(&set), [imported_name, importer_name]);
        assert_eq!(
            list_repairs(&set, imported_name),
            [format!("dropped the duplicate or circular import {importer_name}")]
        );
    }
}

#[test]
fn type_cycle_is_resolved_with_placeholder() {
    let first_file =
        compile_first_file(&[("a.proto", "import 'b.proto'; message A { B b = 1; }"), ("b.proto", "message B {}")]);
    let second_file =
        compile_first_file(&[("b.proto", "import 'a.proto'; message B { A a = 1; }"), ("a.proto", "message A {}")]);
    let set = link_and_verify([first_file, second_file]);
    let fields = ["A", "B"].map(|name| set.build_index().find_message(name).unwrap().field[0].clone());
    assert_eq!(
        fields
            .iter()
            .filter(|field| field.field_type() == Type::Message && field.type_name().starts_with("placeholder."))
            .count(),
        1
    );
}

#[test]
fn long_import_chain_links_without_stack_overflow() {
    let format_name = |position: usize| format!("{position}.proto");
    let set = link_protos((0..20_000).map(|position| FileProto {
        name: format_name(position),
        dependency: vec![format_name(position + 1)],
        ..Default::default()
    }));
    assert_eq!((list_file_names(&set)[1], set.missing_imports()), ("19999.proto", &[format_name(20_000)][..]));
}

#[test]
fn type_beyond_public_import_limit_is_imported_directly() {
    let format_name = |position: usize| format!("{position}.proto");
    let chain = (0..600).map(|position| FileProto {
        name: format_name(position),
        dependency: vec![format_name(position + 1)],
        public_dependency: vec![0],
        ..Default::default()
    });
    let last_source = ("600.proto", "message End {}");
    let build_importer = |name: &str, start| FileProto {
        dependency: vec![format_name(start)],
        ..compile_first_file(&[
            (name, &format!("import '600.proto'; message From{start} {{ End end = 1; }}")),
            last_source,
        ])
    };
    let set = link_protos(chain.chain([
        compile_first_file(&[last_source]),
        build_importer("far.proto", 0),
        build_importer("near.proto", 100),
    ]));
    assert_eq!(list_repairs(&set, "far.proto"), ["added imports: 600.proto"]);
    assert_eq!(list_repairs(&set, "near.proto"), [""; 0]);
}

#[test]
fn embedded_descriptor_proto_is_replaced_only_if_outdated() {
    const NAME: &str = "google/protobuf/descriptor.proto";
    let mut old_file = find_file(&link_protos(compile_proto3(&[("opt.proto", OPTION_SOURCE)])), NAME).proto().clone();
    old_file.message_type.iter_mut().for_each(|message| message.field.retain(|field| field.name != "debug_redact"));
    let mut importer_source = compile_first_file(&[("a.proto", "message A { int32 x = 1; }")]);
    assert_eq!(find_file(&link_protos([old_file.clone(), importer_source.clone()]), NAME).origin(), Origin::Embedded);

    importer_source.message_type[0].field[0].options = build_options(&encode_field(16, Value::Varint(1)));
    let set = link_and_verify([old_file, importer_source]);
    assert_eq!((find_file(&set, NAME).origin(), set.variants().len()), (Origin::Supplied, 1));
    assert!(print_file_source(&set, "a.proto").contains("[debug_redact = true]"));
}

#[test]
fn legacy_name_conflicts_are_repaired() {
    let mut old_file = compile_first_file(&[("a.proto", "message A { int32 x = 1; int32 y = 2; }")]);
    old_file.message_type[0].field[0].json_name = Some("y".into());
    let set = link_and_verify([
        old_file,
        compile_first_file(&[("b.proto", "syntax = 'proto2'; enum Mode { MODE_ON = 0; on = 1; }")]),
    ]);
    assert_eq!(list_repairs(&set, "a.proto"), ["dropped the conflicting JSON name y of A.x"]);
    assert_eq!(list_repairs(&set, "b.proto"), ["added `deprecated_legacy_json_field_conflicts = true` to Mode"]);
}

#[test]
fn vendored_files_with_same_base_name_resolve_by_directory() {
    let importer_source =
        "import 'k/lost/gen.proto'; import 'k/unused/gen.proto'; import 'k/used/gen.proto'; message U { T t = 1; }";
    let imported_sources = [("k/lost/gen.proto", ""), ("k/unused/gen.proto", ""), ("k/used/gen.proto", "message T {}")];
    let mut files = compile_proto3(&imported_sources[1..]);
    files.iter_mut().for_each(|file| file.name.insert_str(0, "vendor/"));
    files.push(compile_first_file(&[&[("user.proto", importer_source)], &imported_sources[..]].concat()));
    assert_eq!(
        find_file(&link_and_verify(files), "user.proto").proto().dependency,
        ["k/lost/gen.proto", "vendor/k/unused/gen.proto", "vendor/k/used/gen.proto"]
    );
}

#[test]
fn google_internal_dialect_is_translated() {
    let internal_source = "syntax = 'proto2'; package proto2; message FieldOptions { extensions 1000 to max; }";
    let text = "syntax = 'proto2'; package p; import 'net/proto2/proto/descriptor.proto';
        message A { optional string x = 1; } extend proto2.FieldOptions { optional bool secret = 50000; }";
    let mut files = compile_proto3(&[("a.proto", text), ("net/proto2/proto/descriptor.proto", internal_source)]);
    let features = encode_field(21, Value::Bytes(&encode_field(4, Value::Varint(2))));
    files[1].message_type[0].field[0].options =
        build_options(&[features, encode_field(50000, Value::Varint(1))].concat());
    assert!(
        print_file_source(&link_and_verify(files), "a.proto").contains("optional string x = 1 [(p.secret) = true];")
    );
}

#[test]
fn later_edition_is_lowered_to_2024_unless_required() {
    let encode_flag = |number| encode_field(number, Value::Varint(1));
    let encode_cpp_feature = |number| encode_field(1000, Value::Bytes(&encode_flag(number)));
    for later_edition in [EDITION_2026, EDITION_UNSTABLE] {
        let link_edition = |features: Vec<u8>| {
            let options = build_options(&encode_field(50, Value::Bytes(&features)));
            let (syntax, edition) = (Some("editions".into()), Some(later_edition));
            let set =
                link_protos([FileProto { name: "a.proto".into(), syntax, edition, options, ..Default::default() }]);
            find_file(&set, "a.proto").proto().edition.unwrap()
        };
        assert_eq!(
            [encode_flag(1), encode_cpp_feature(2), encode_flag(40), encode_cpp_feature(40)].map(link_edition),
            [EDITION_2024, EDITION_2024, later_edition, later_edition]
        );
    }
}

#[test]
fn placeholder_avoids_enum_value_name() {
    let importer_file = compile_first_file(&[
        ("user.proto", "import 'lost.proto'; message User { A a = 1; }"),
        ("lost.proto", "message A {}"),
    ]);
    let set = link_and_verify([importer_file, compile_first_file(&[("b.proto", "enum E { A = 0; }")])]);
    assert_eq!(set.build_index().find_message("User").unwrap().field[0].type_name(), "placeholder.A");
}

#[test]
fn lite_runtime_is_retained_only_where_valid() {
    let build_lite_source = |text| format!("syntax = 'proto2'; option optimize_for = LITE_RUNTIME; {text}");
    let mut files = compile_proto3(&[
        ("alone.proto", &build_lite_source("import 'base.proto';")),
        ("base.proto", &build_lite_source("message Base { extensions 1; }")),
        ("extender.proto", &build_lite_source("import 'base.proto'; extend Base { optional int32 more = 1; }")),
        ("middle.proto", &build_lite_source("import 'base.proto';")),
    ]);
    files.push(compile_first_file(&[("full.proto", "import 'middle.proto';"), ("middle.proto", "")]));
    let set = link_and_verify(files);
    let repaired_names = list_file_names(&set).into_iter().filter(|name| !list_repairs(&set, name).is_empty());
    assert_eq!(Vec::from_iter(repaired_names), ["base.proto", "extender.proto", "middle.proto"]);
}

#[test]
fn extension_number_conflict_retains_most_used_extension() {
    let build_file_pair = |package: &str| {
        let (name, option) =
            (format!("{package}.proto"), OPTION_SOURCE.replace("package opt", &format!("package {package}")));
        let importer_source =
            format!("package {package}; import '{name}'; message User {{ int32 x = 1 [(secret) = true]; }}");
        compile_proto3(&[(&name, &option), (&format!("{package}_user.proto"), &importer_source)])
    };
    let set = link_protos([build_file_pair("a"), build_file_pair("b")].concat());
    set.build_pool().unwrap();
    assert_eq!(list_repairs(&set, "b.proto"), ["dropped b.secret, because a.secret also has the number 50000"]);
    assert!(print_file_source(&set, "a_user.proto").contains("[(a.secret) = true]"));
    assert!(print_file_source(&set, "b_user.proto").contains("// undeclared option 50000 = 1"));
    let set = link_and_verify([&build_file_pair("a")[..1], &build_file_pair("b")].concat());
    assert_eq!(list_repairs(&set, "a.proto"), ["dropped a.secret, because b.secret also has the number 50000"]);
}
