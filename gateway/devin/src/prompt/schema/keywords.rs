//! JSON Schema keywords, grouped by the structure of their values.

use serde_json::{Map, Value};

pub type JsonObject = Map<String, Value>;

/// Keywords whose value is a schema or a list of schemas. Other values are literals, in which `$ref` is ignored.
pub const SUBSCHEMA_KEYWORDS: [&str; 15] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];

/// Keywords whose value maps names to schemas.
pub const SCHEMA_MAP_KEYWORDS: [&str; 4] = ["properties", "patternProperties", "dependentSchemas", "dependencies"];

pub const DEFINITION_KEYWORDS: [&str; 2] = ["$defs", "definitions"];

pub const COMBINATOR_KEYWORDS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Combines `properties` and `required`; for any other keyword the value in `additions` takes precedence.
pub fn merge_schemas(schema: &mut JsonObject, additions: JsonObject) {
    for (key, value) in additions {
        match (schema.get_mut(&key), value) {
            (Some(Value::Object(existing_values)), Value::Object(added_values)) if key == "properties" => {
                existing_values.extend(added_values)
            }
            (Some(Value::Array(existing_values)), Value::Array(added_values)) if key == "required" => {
                existing_values.extend(added_values);
                let mut unique_names = std::collections::HashSet::new();
                existing_values.retain(|name| unique_names.insert(name.to_string()));
            }
            (_, value) => _ = schema.insert(key, value),
        }
    }
}
