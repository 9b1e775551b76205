//! Replaces each `$ref` by its target (R27), within limits: references can recurse or expand exponentially.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::keywords::{DEFINITION_KEYWORDS, JsonObject, SCHEMA_MAP_KEYWORDS, SUBSCHEMA_KEYWORDS, merge_schemas};

/// JSON parsers accept about 128 levels.
const MAX_NESTING_DEPTH: usize = 120;
/// The total growth of one request's schemas, including abandoned attempts.
const MAX_GROWTH_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct GrowthBudget {
    consumed_bytes: usize,
}

impl GrowthBudget {
    /// Inlines as deeply as a budget proportional to `byte_count` allows. The flag is true if a reference was relaxed.
    pub fn inline_references(&mut self, root: &Value, byte_count: usize) -> (JsonObject, bool) {
        for max_reference_depth in [32, 8, 4, 2, 1, 0] {
            let growth_bytes = (MAX_GROWTH_BYTES - self.consumed_bytes).min((64 << 10) + 16 * byte_count);
            let remaining_bytes = 2 * byte_count + 16 + growth_bytes;
            let mut inliner = Inliner {
                root,
                reference_stack: Vec::new(),
                definition_keys: Vec::new(),
                max_reference_depth,
                remaining_bytes,
                has_relaxed_reference: false,
            };
            let inlined_schema = inliner.inline_schema(root, 0);
            self.consumed_bytes += growth_bytes.saturating_sub(inliner.remaining_bytes);
            if let Some(inlined_schema) = inlined_schema {
                let mut schema = into_object(inlined_schema);
                inliner.definition_keys.sort_unstable();
                schema.retain(|key, _| inliner.definition_keys.binary_search(key).is_err());
                return (schema, inliner.has_relaxed_reference);
            }
        }
        (JsonObject::new(), true)
    }
}

struct Inliner<'a> {
    root: &'a Value,
    /// The targets being expanded, outermost first.
    reference_stack: Vec<&'a Value>,
    /// Root keys that contain only definitions, such as OpenAPI's `components`.
    definition_keys: Vec<String>,
    /// The maximum length of `reference_stack`.
    max_reference_depth: usize,
    /// The approximate number of bytes that the result may still use.
    remaining_bytes: usize,
    has_relaxed_reference: bool,
}

impl<'a> Inliner<'a> {
    /// Returns `None` if the result would exceed the size or nesting limit.
    fn inline_schema(&mut self, schema: &'a Value, nesting_depth: usize) -> Option<Value> {
        self.consume_bytes(2).filter(|()| nesting_depth <= MAX_NESTING_DEPTH)?;
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(list) => {
                return list.iter().map(|schema| self.inline_schema(schema, nesting_depth + 1)).collect();
            }
            literal => return self.copy_literal(literal),
        };
        let mut local_keywords = JsonObject::new();
        for (key, value) in
            keywords.iter().filter(|(key, _)| *key != "$ref" && !DEFINITION_KEYWORDS.contains(&key.as_str()))
        {
            self.consume_bytes(key.len() + 4)?;
            let value = match value {
                Value::Object(schema_map) if SCHEMA_MAP_KEYWORDS.contains(&key.as_str()) => {
                    self.inline_schema_map(schema_map, nesting_depth + 2)?
                }
                _ if SUBSCHEMA_KEYWORDS.contains(&key.as_str()) => self.inline_schema(value, nesting_depth + 1)?,
                _ => self.copy_literal(value)?,
            };
            local_keywords.insert(key.clone(), value);
        }
        let Some(reference) = keywords.get("$ref") else { return Some(Value::Object(local_keywords)) };
        let mut target = self.inline_reference(reference.as_str().unwrap_or_default(), nesting_depth)?;
        merge_schemas(&mut target, local_keywords);
        Some(Value::Object(target))
    }

    fn inline_schema_map(&mut self, schemas: &'a JsonObject, nesting_depth: usize) -> Option<Value> {
        let inline_entry = |(name, schema): (&String, &'a Value)| {
            self.consume_bytes(name.len() + 4)?;
            Some((name.clone(), self.inline_schema(schema, nesting_depth)?))
        };
        schemas.iter().map(inline_entry).collect()
    }

    fn inline_reference(&mut self, reference: &str, nesting_depth: usize) -> Option<JsonObject> {
        self.consume_bytes(reference.len())?;
        let target = self.resolve_pointer(reference);
        let is_on_stack = |target| self.reference_stack.iter().any(|ancestor| std::ptr::eq(*ancestor, target));
        let Some(expandable_target) =
            target.filter(|&target| self.reference_stack.len() < self.max_reference_depth && !is_on_stack(target))
        else {
            self.has_relaxed_reference = true;
            let type_name = target.and_then(|target| target.get("type")).filter(|type_name| type_name.is_string());
            return type_name
                .into_iter()
                .map(|type_name| Some(("type".to_owned(), self.copy_literal(type_name)?)))
                .collect();
        };
        self.reference_stack.push(expandable_target);
        let expanded_schema = self.inline_schema(expandable_target, nesting_depth)?;
        self.reference_stack.pop();
        Some(into_object(expanded_schema))
    }

    /// Resolves only pointers into this schema; remote references are not fetched.
    fn resolve_pointer(&mut self, reference: &str) -> Option<&'a Value> {
        let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy();
        let target = self.root.pointer(&pointer)?;
        let is_definition_key = |key: &&str| !SUBSCHEMA_KEYWORDS.contains(key) && !SCHEMA_MAP_KEYWORDS.contains(key);
        self.definition_keys.extend(pointer.split('/').nth(1).filter(is_definition_key).map(String::from));
        Some(target)
    }

    fn copy_literal(&mut self, value: &Value) -> Option<Value> {
        self.consume_bytes(value.as_str().map_or_else(|| value.to_string().len(), str::len))?;
        Some(value.clone())
    }

    fn consume_bytes(&mut self, byte_count: usize) -> Option<()> {
        self.remaining_bytes = self.remaining_bytes.checked_sub(byte_count)?;
        Some(())
    }
}

fn into_object(schema: Value) -> JsonObject {
    if let Value::Object(keywords) = schema { keywords } else { JsonObject::new() }
}
