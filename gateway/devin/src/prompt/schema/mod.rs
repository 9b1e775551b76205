//! Normalizes a tool's JSON Schema for the upstream (R26 to R28, R30, R62). An acceptable schema is returned unchanged.

mod dialect;
mod gemini;
mod inline;
mod keywords;

use serde::Deserialize;
use serde_json::{Value, json};

pub use dialect::flatten_root;
pub use gemini::adapt_to_gemini;
use inline::GrowthBudget;
use keywords::{COMBINATOR_KEYWORDS, DEFINITION_KEYWORDS, JsonObject, SCHEMA_MAP_KEYWORDS};

/// A schema that needs changes is parsed into a tree, which can use fifty times its size.
const MAX_TREE_BYTES: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error("is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("is larger than 2 MiB")]
    TooLarge,
}

/// Normalizes the schemas of one request.
#[derive(Default)]
pub struct SchemaNormalizer {
    /// A reference was recursive, over the budget or unresolvable, and was replaced by a less strict schema.
    pub has_relaxed_reference: bool,
    growth_budget: GrowthBudget,
}

impl SchemaNormalizer {
    /// Returns the schema of a tool's arguments, which are always an object.
    pub fn normalize_argument_schema(&mut self, json: String) -> Result<String, SchemaError> {
        if json.len() <= MAX_TREE_BYTES && is_plain_object(&json) {
            return Ok(json);
        }
        Ok(into_object_schema(self.parse_schema(&json)?).to_string())
    }

    /// Returns the object schema for an answer of any type, and whether `json` was wrapped in the property `field`.
    pub fn normalize_answer_schema(&mut self, json: &str, field: &str) -> Result<(String, bool), SchemaError> {
        let schema = self.parse_schema(json)?;
        let is_object = match schema.get("type") {
            Some(type_name) => type_name == "object",
            None => schema.is_empty() || schema.contains_key("properties"),
        };
        let schema = match is_object {
            true => into_object_schema(schema),
            false => {
                json!({
                    "type": "object",
                    "properties": {field: schema},
                    "required": [field],
                    "additionalProperties": false,
                })
            }
        };
        Ok((schema.to_string(), !is_object))
    }

    fn parse_schema(&mut self, json: &str) -> Result<JsonObject, SchemaError> {
        if json.len() > MAX_TREE_BYTES {
            return Err(SchemaError::TooLarge);
        }
        let mut root = if json.trim().is_empty() { Value::Null } else { serde_json::from_str(json)? };
        if let Value::Object(schema) = &mut root
            && is_property_map(schema)
        {
            let definitions = DEFINITION_KEYWORDS.map(|key| schema.shift_remove_entry(key));
            let properties = Value::Object(std::mem::take(schema));
            schema.extend([("type".into(), "object".into()), ("properties".into(), properties)]);
            schema.extend(definitions.into_iter().flatten());
        }
        let (schema, has_relaxed_reference) = self.growth_budget.inline_references(&root, json.len());
        self.has_relaxed_reference |= has_relaxed_reference;
        Ok(schema)
    }
}

/// Detects the common case without building a tree.
fn is_plain_object(json: &str) -> bool {
    #[derive(Deserialize)]
    struct Root<'a> {
        r#type: &'a str,
    }
    json.trim_start().starts_with('{')
        && !json.contains("$ref")
        && !json.contains("\\u0024")
        && serde_json::from_str(json).is_ok_and(|root: Root| root.r#type == "object")
}

/// True for properties without the enclosing object schema, such as `{"path": {"type": "string"}}`.
fn is_property_map(schema: &JsonObject) -> bool {
    let is_keyword =
        |key: &str| [&SCHEMA_MAP_KEYWORDS[..], &DEFINITION_KEYWORDS, &["additionalProperties"]].concat().contains(&key);
    schema.values().all(Value::is_object)
        && !schema.contains_key("properties")
        && schema.keys().any(|key| !is_keyword(key))
}

fn into_object_schema(mut schema: JsonObject) -> Value {
    if schema.get("type").is_none_or(|type_name| type_name != "object") {
        schema.shift_insert(0, "type".into(), "object".into());
        if !COMBINATOR_KEYWORDS.iter().any(|key| schema.contains_key(*key)) {
            schema.entry("properties").or_insert(json!({}));
        }
    }
    Value::Object(schema)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalize_schema(json: &str) -> (String, bool) {
        let mut normalizer = SchemaNormalizer::default();
        (normalizer.normalize_argument_schema(json.into()).unwrap(), normalizer.has_relaxed_reference)
    }

    #[test]
    fn valid_schema_is_returned_unchanged() {
        let json = r#"{ "properties": {"z": {"maximum": 1e400}, "a": {}}, "type": "object" }"#;
        assert_eq!(normalize_schema(json), (json.into(), false));
    }

    #[test]
    fn non_object_schema_becomes_object_schema() {
        for empty_schema in ["", "null", "true", "{}", r#"["object"]"#] {
            assert_eq!(normalize_schema(empty_schema).0, r#"{"type":"object","properties":{}}"#);
        }
        assert_eq!(
            normalize_schema(r#"{"type":{"type":"string"},"items":{"type":"array"}}"#).0,
            r#"{"type":"object","properties":{"type":{"type":"string"},"items":{"type":"array"}}}"#
        );
        assert_eq!(normalize_schema(r#"{"anyOf":[{}]}"#).0, r#"{"type":"object","anyOf":[{}]}"#);
        assert!(SchemaNormalizer::default().normalize_argument_schema("{".into()).is_err());
        let oversized_schema = format!(r#"{{"enum":[{}0]}}"#, "0,".repeat(1 << 20));
        assert!(matches!(
            SchemaNormalizer::default().normalize_argument_schema(oversized_schema),
            Err(SchemaError::TooLarge)
        ));
    }

    #[test]
    fn references_are_inlined_in_key_order() {
        let json = r##"{"type":"object","$defs":{"a b":{"type":"string","description":"old"}},"properties":{
            "z":{"$ref":"#/$defs/a%20b","description":"new"},"a":{"items":{"$ref":"#/properties/z"}},
            "$ref":{"const":{"$ref":"data"}}}}"##;
        let inlined_schema = r#"{"type":"string","description":"new"}"#;
        let properties =
            format!(r#""z":{inlined_schema},"a":{{"items":{inlined_schema}}},"$ref":{{"const":{{"$ref":"data"}}}}"#);
        assert_eq!(normalize_schema(json), (format!(r#"{{"type":"object","properties":{{{properties}}}}}"#), false));
    }

    #[test]
    fn recursive_and_remote_references_are_relaxed() {
        let json = r##"{"$ref":"#/$defs/n","$defs":{"n":{"type":"object","properties":{
            "next":{"$ref":"#/$defs/n"},"far":{"$ref":"https://example.com/s.json"}}}}}"##;
        let expected = r#"{"type":"object","properties":{"next":{"type":"object"},"far":{}}}"#;
        assert_eq!(normalize_schema(json), (expected.into(), true));
    }

    #[test]
    fn definitions_are_removed_under_any_key() {
        let json = r##"{"$ref":"#/components/a","components":{"a":{"$ref":"#/components/b"},"b":{"type":"object"}}}"##;
        assert_eq!(normalize_schema(json), (r#"{"type":"object"}"#.into(), false));
    }

    #[test]
    fn exponential_references_have_bounded_output() {
        let build_level = |level_index: usize| {
            let reference = json!({"$ref": format!("#/$defs/{}", level_index + 1)});
            let properties = json!({"a": reference, "b": reference, "c": reference});
            (level_index.to_string(), json!({"type": "object", "properties": properties}))
        };
        let json = json!({"$ref": "#/$defs/0", "$defs": (0..40).map(build_level).collect::<JsonObject>()}).to_string();
        let (inlined_schema, has_relaxed_reference) = normalize_schema(&json);
        assert!(
            has_relaxed_reference && inlined_schema.len() < 256 << 10 && !inlined_schema.contains("$ref"),
            "{}",
            inlined_schema.len()
        );
        assert!(
            serde_json::from_str::<Value>(&inlined_schema).unwrap().pointer("/properties/c/properties/c").is_some()
        );

        let mut normalizer = SchemaNormalizer::default();
        let sizes: Vec<_> =
            (0..20).map(|_| normalizer.normalize_argument_schema(json.clone()).unwrap().len()).collect();
        assert!(sizes[19] <= 2 * json.len(), "{sizes:?}");
    }
}
