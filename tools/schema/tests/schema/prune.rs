use schema::DescriptorSet;

use crate::support::*;

const FILES: [(&str, &str); 3] = [
    (
        "api.proto",
        "syntax = 'proto3'; package api; import 'forward.proto';
        service Shop {
          // Sells.
          rpc Sell(Unused) returns (Unused);
          // Buys.
          rpc Buy(Order) returns (types.Outer.Inner);
        }
        // Not needed.
        message Unused {}
        // Needed.
        message Order { map<string, types.Kind> kinds = 1; }",
    ),
    ("forward.proto", "syntax = 'proto3'; import public 'types.proto';"),
    (
        "types.proto",
        "syntax = 'proto3'; package types;
        message Outer { message Inner {} message Order {} int32 kept = 1; } enum Kind { ZERO = 0; }",
    ),
];

fn prune_sources(sources: &[(&str, &str)], root: &str) -> Result<DescriptorSet, String> {
    let mut set = link_protos(compile_sources(sources, true));
    set.prune_to_roots(&[root.into()]).map_err(|error| error.to_string())?;
    assert_usable(&set);
    Ok(set)
}

#[test]
fn prune_retains_rpc_dependencies_with_comments() {
    for root in ["api.Shop.Buy", "/api.Shop/Buy", ".api.Shop.Buy", "Shop/Buy", " Buy "] {
        let set = prune_sources(&FILES, root).unwrap();
        assert_eq!(list_file_names(&set), ["types.proto", "api.proto"]);
        assert_eq!(
            print_file_source(&set, "api.proto"),
            "syntax = \"proto3\";\n\npackage api;\n\nimport \"types.proto\";\n\n\
             service Shop {\n  // Buys.\n  rpc Buy(Order) returns (types.Outer.Inner);\n}\n\n\
             // Needed.\nmessage Order {\n  map<string, types.Kind> kinds = 1;\n}\n"
        );
        assert!(
            print_file_source(&set, "types.proto")
                .contains("message Outer {\n  message Inner {}\n\n  int32 kept = 1;\n}")
        );
    }
}

#[test]
fn service_root_retains_all_rpcs_and_type_root_retains_none() {
    assert!(prune_sources(&FILES, "Shop").unwrap().build_index().get_symbol("api.Unused").is_some());
    assert_eq!(list_file_names(&prune_sources(&FILES, "Kind").unwrap()), ["types.proto"]);
}

#[test]
fn prune_retains_extensions_and_used_options() {
    let set = prune_sources(&ALL_FEATURES_SOURCES, "sink.two.Everything").unwrap();
    let has_symbol = |name| set.build_index().get_symbol(name).is_some();
    assert!(has_symbol("sink.two.counts") && has_symbol("sink.opt.ratio") && has_symbol("sink.opt.note"));
    assert!(!has_symbol("sink.opt.host") && !has_symbol("sink.two.Shadows"));
    assert!(!print_file_source(&set, "sink/two.proto").contains("undeclared"));
}

#[test]
fn unknown_root_error_suggests_similar_names() {
    let get_error = |root| prune_sources(&FILES, root).unwrap_err();
    assert_eq!(
        get_error("api.Shop/buy"),
        r#"no RPC, service or type is named "api.Shop/buy"; did you mean api.Shop.Buy?"#
    );
    assert_eq!(get_error("Order"), r#""Order" could mean any of api.Order, types.Outer.Order"#);
    assert_eq!(get_error("Zebra"), r#"no RPC, service or type is named "Zebra""#);
}
