//! The model list.

use api::ModelQuery;
use llm::{Capabilities, Effort, Model};
use serde_json::{Value, json};

use crate::support::*;

fn list_models(query: Value) -> Value {
    let tiered_model = Model {
        id: "a".into(),
        efforts: vec![Effort::Medium, Effort::High],
        default_effort: Some(Effort::High),
        context_tokens: Some(262_144),
        capabilities: Capabilities { supports_images: true, ..Capabilities::default() },
        ..Model::default()
    };
    let build_model = |id: &str| Model { id: id.into(), ..Model::default() };
    let query: ModelQuery = serde_json::from_value(query).expect("a query");
    parse_json(&api::encode_model_list(&[tiered_model, build_model("b"), build_model("c")], &query))
}

#[test]
fn model_entry_reports_capabilities() {
    let rows = list_models(json!({}))["data"].take();
    assert_eq!(
        (&rows[0]["reasoning_efforts"], &rows[0]["supports_images"]),
        (&json!(["medium", "high"]), &json!(true))
    );
    assert_eq!((rows[1].get("reasoning_efforts"), &rows[1]["name"]), (None, &json!("b")));
}

#[test]
fn model_list_paginates_in_both_directions() {
    for (query, ids, has_more) in [
        (json!({}), "abc", false),
        (json!({ "limit": 2 }), "ab", true),
        (json!({ "limit": 2, "after_id": "b" }), "c", false),
        (json!({ "limit": 1, "before_id": "c" }), "b", true),
        (json!({ "after_id": "c", "before_id": "a" }), "", false),
        (json!({ "after_id": "gone" }), "", false),
    ] {
        let page = list_models(query);
        assert_eq!(expect_array(&page["data"]).iter().map(|row| expect_string(&row["id"])).collect::<String>(), ids);
        assert_eq!(page["has_more"], has_more);
    }
}

#[test]
fn codex_catalog_requires_client_version() {
    assert_eq!(list_models(json!({})).get("models"), None);
    let row = list_models(json!({ "client_version": "0.177.4" }))["models"][0].take();
    assert_eq!([&row["slug"], &row["multi_agent_version"], &row["default_reasoning_level"]], ["a", "v1", "high"]);
    assert!(expect_string(&row["base_instructions"]).contains("apply_patch"));
}

#[test]
fn codex_download_keeps_first_models_within_size_limit() {
    let models: Vec<_> = (0..500).map(|index| Model { id: index.to_string(), ..Model::default() }).collect();
    let encode_list = |version: &str| {
        api::encode_model_list(&models, &ModelQuery { client_version: Some(version.into()), ..ModelQuery::default() })
    };
    let download = encode_list("0.177.4");
    assert!((1_000_000..=1 << 20).contains(&download.len()));
    assert_eq!(parse_json(&download)["models"][0]["slug"], "0");
    assert_eq!(expect_array(&parse_json(&encode_list("launcher"))["models"]).len(), 500);
}
