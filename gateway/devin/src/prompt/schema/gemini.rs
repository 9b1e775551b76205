//! Rewrites the valid schema constructs that Gemini rejects (R28, R62).

use serde_json::{Value, json};

use super::dialect::edit_schema;
use super::keywords::{DEFINITION_KEYWORDS, JsonObject, SCHEMA_MAP_KEYWORDS, SUBSCHEMA_KEYWORDS};

/// The keywords that move into the `anyOf` branch of their type.
const TYPED_KEYWORDS: [(&str, &str); 5] = [
    ("object", "properties"),
    ("object", "required"),
    ("object", "additionalProperties"),
    ("array", "items"),
    ("array", "prefixItems"),
];

pub fn adapt_to_gemini(json: &mut String) {
    edit_schema(json, rewrite_schema);
}

fn rewrite_schema(schema: &mut JsonObject) -> bool {
    let mut has_changed = set_single_type(schema) | set_item_schema(schema);
    for (key, value) in schema.iter_mut() {
        let subschemas: Vec<&mut Value> = match value {
            Value::Object(schema_map)
                if SCHEMA_MAP_KEYWORDS.iter().chain(&DEFINITION_KEYWORDS).any(|keyword| keyword == key) =>
            {
                schema_map.values_mut().collect()
            }
            Value::Array(list) if SUBSCHEMA_KEYWORDS.contains(&key.as_str()) => list.iter_mut().collect(),
            _ if SUBSCHEMA_KEYWORDS.contains(&key.as_str()) => vec![value],
            _ => continue,
        };
        subschemas
            .into_iter()
            .filter_map(Value::as_object_mut)
            .for_each(|schema| has_changed |= rewrite_schema(schema));
    }
    has_changed
}

/// Replaces a list of types, or the types that `enum` or `properties` imply, by one type or by `anyOf`.
fn set_single_type(schema: &mut JsonObject) -> bool {
    let is_allowed = |type_name: &str| match (schema.get("type"), schema.get("enum")) {
        (Some(Value::Array(type_names)), _) => type_names.iter().any(|name| name == type_name),
        (None, Some(Value::Array(values))) => values.iter().any(|value| get_type_name(value) == type_name),
        _ => type_name == "object",
    };
    if !schema.get("type").map_or(schema.contains_key("properties") || schema.contains_key("enum"), Value::is_array) {
        return false;
    }
    let is_nullable = is_allowed("null");
    let type_names: Vec<_> = ["string", "integer", "number", "boolean", "array", "object"]
        .into_iter()
        .filter(|name| is_allowed(name))
        .collect();
    if is_nullable {
        schema.insert("nullable".into(), true.into());
    }
    if let [type_name] = type_names[..] {
        schema.insert("type".into(), type_name.into());
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        return true;
    }
    schema.shift_remove("type");
    let enum_values = schema.shift_remove("enum");
    let branches: Vec<_> =
        type_names.iter().filter_map(|name| take_branch(schema, name, enum_values.as_ref())).collect();
    schema.shift_remove("properties");
    if !branches.is_empty() {
        schema.entry("anyOf").or_insert(branches.into());
    }
    true
}

/// Moves the keywords of `type_name` out of `schema`. Returns `None` if `enum_values` has no value of that type.
fn take_branch(schema: &mut JsonObject, type_name: &str, enum_values: Option<&Value>) -> Option<Value> {
    let mut branch = JsonObject::from_iter([("type".into(), type_name.into())]);
    let keywords = TYPED_KEYWORDS.iter().filter(|(keyword_type, _)| *keyword_type == type_name);
    branch.extend(keywords.filter_map(|(_, keyword)| schema.shift_remove_entry(*keyword)));
    if let Some(Value::Array(values)) = enum_values {
        let has_type =
            |value: &&Value| get_type_name(value) == type_name || (type_name == "number" && value.is_number());
        let values: Vec<_> = values.iter().filter(has_type).cloned().collect();
        if values.is_empty() {
            return None;
        }
        branch.insert("enum".into(), values.into());
    }
    Some(branch.into())
}

fn get_type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Gives an array one schema for all its items.
fn set_item_schema(schema: &mut JsonObject) -> bool {
    if schema.get("type").is_none_or(|type_name| type_name != "array")
        || schema.get("items").is_some_and(Value::is_object)
    {
        return false;
    }
    let items = schema.entry("items").or_insert(Value::Null);
    *items = match items.take() {
        Value::Array(tuple) if !tuple.is_empty() && tuple.iter().all(Value::is_object) => json!({"anyOf": tuple}),
        _ => json!({}),
    };
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejected_constructs_are_rewritten_at_any_depth() {
        for (property, expected) in [
            (json!({"type": ["string", "null"]}), json!({"type": "string", "nullable": true})),
            (json!({"type": ["string", "number"]}), json!({"anyOf": [{"type": "string"}, {"type": "number"}]})),
            (json!({"type": "array"}), json!({"type": "array", "items": {}})),
            (json!({"type": "array", "items": true}), json!({"type": "array", "items": {}})),
            (
                json!({"type": "array", "items": [{"enum": [1]}, {}]}),
                json!({"type": "array", "items": {"anyOf": [{"type": "integer", "enum": [1]}, {}]}}),
            ),
            (json!({"enum": ["x", null]}), json!({"type": "string", "enum": ["x"], "nullable": true})),
            (
                json!({"enum": ["x", 1]}),
                json!({"anyOf": [{"type": "string", "enum": ["x"]}, {"type": "integer", "enum": [1]}]}),
            ),
            (json!({"properties": {"enum": {}}}), json!({"type": "object", "properties": {"enum": {}}})),
            (
                json!({"type": ["object", "array"], "properties": {}, "description": "d"}),
                json!({
                    "description": "d",
                    "anyOf": [{"type": "array", "items": {}}, {"type": "object", "properties": {}}],
                }),
            ),
        ] {
            let wrap_property = |property| json!({"type": "object", "properties": {"a": {"anyOf": [property]}}});
            let mut json = wrap_property(property).to_string();
            adapt_to_gemini(&mut json);
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), wrap_property(expected));
        }
    }

    #[test]
    fn unreferenced_definitions_are_rewritten() {
        let mut json = r#"{"type":"object","$defs":{"d":{"type":"array"}}}"#.to_owned();
        adapt_to_gemini(&mut json);
        assert_eq!(json, r#"{"type":"object","$defs":{"d":{"type":"array","items":{}}}}"#);
    }

    #[test]
    fn accepted_schema_is_not_reformatted() {
        let original_json = r#"{ "type": "object", "properties": {"a": {"const": {"type": "array"}}} }"#;
        let mut json = original_json.to_owned();
        adapt_to_gemini(&mut json);
        assert_eq!(json, original_json);
    }
}
