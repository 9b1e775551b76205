//! Rewrites valid schema constructs that some providers reject.

use serde_json::{Value, json};

use super::keywords::{COMBINATOR_KEYWORDS, JsonObject, merge_schemas};

/// Applies `edit`, and serializes the result into `json` if `edit` returns true.
pub(super) fn edit_schema(json: &mut String, edit: impl FnOnce(&mut JsonObject) -> bool) -> bool {
    let Ok(mut schema) = serde_json::from_str(json) else { return false };
    let has_changed = edit(&mut schema);
    if has_changed {
        *json = Value::Object(schema).to_string();
    }
    has_changed
}

/// Replaces root combinators, which some providers reject (R30), by one object with every branch's properties.
pub fn flatten_root(json: &mut String) -> bool {
    json.contains("Of\"") && edit_schema(json, flatten_combinators)
}

fn flatten_combinators(schema: &mut JsonObject) -> bool {
    let mut has_changed = false;
    for combinator in COMBINATOR_KEYWORDS {
        let Some(Value::Array(branches)) = schema.shift_remove(combinator) else { continue };
        has_changed = true;
        let mut required_names = Vec::new();
        for branch in branches {
            let Value::Object(mut branch) = branch else { continue };
            flatten_combinators(&mut branch);
            if let Some(Value::Array(names)) = branch.remove("required").filter(|_| combinator == "allOf") {
                required_names.extend(names);
            }
            let Some(Value::Object(properties)) = branch.remove("properties") else { continue };
            let Value::Object(merged_properties) = schema.entry("properties").or_insert(json!({})) else { continue };
            properties
                .into_iter()
                .for_each(|(name, property)| add_property_alternative(merged_properties, name, property));
        }
        if !required_names.is_empty() {
            merge_schemas(schema, JsonObject::from_iter([("required".into(), required_names.into())]));
        }
    }
    has_changed
}

/// Branches often differ in one property, such as an action name, so every alternative must remain valid.
fn add_property_alternative(properties: &mut JsonObject, name: String, alternative: Value) {
    match properties.get_mut(&name) {
        None => _ = properties.insert(name, alternative),
        Some(existing_schema) if *existing_schema == alternative => {}
        Some(existing_schema) => match existing_schema.get_mut("anyOf") {
            Some(Value::Array(alternatives)) => alternatives.push(alternative),
            _ => *existing_schema = json!({"anyOf": [existing_schema.take(), alternative]}),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flattened_schema_accepts_every_branch() {
        let branch = |action: &str| json!({"properties": {"do": {"const": action}, action: {}}, "required": [action]});
        let mut json = json!({"type": "object", "oneOf": [branch("a"), branch("b")]}).to_string();
        assert!(flatten_root(&mut json));
        let properties = json!({"do": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "a": {}, "b": {}});
        assert_eq!(json, json!({"type": "object", "properties": properties}).to_string());
    }
}
