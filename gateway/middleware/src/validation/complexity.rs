//! Rejects schemas whose references would overflow the validator's stack or take exponential time.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_DEPTH: usize = 32;
const MAX_SUBSCHEMA_COUNT: usize = 10_000;
/// The keywords whose subschemas apply to the same value as their parent.
const IN_PLACE_KEYWORDS: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
/// These also apply in place, and map a property name to each subschema.
const DEPENDENCY_KEYWORDS: [&str; 2] = ["dependentSchemas", "dependencies"];

#[derive(Debug, thiserror::Error)]
pub(super) enum ComplexityError {
    #[error("the reference {0:?} is not a JSON pointer into the same schema")]
    UnsupportedReference(String),
    #[error("more than {MAX_SUBSCHEMA_COUNT} subschemas, or {MAX_DEPTH} levels of them, apply to one value")]
    LimitExceeded,
}

/// The subschemas that apply to one value, with references expanded.
#[derive(Clone, Copy)]
struct Expansion {
    count: usize,
    depth: usize,
}

pub(super) fn check_complexity(root: &Value) -> Result<(), ComplexityError> {
    let (mut pending_values, mut cache) = (vec![root], HashMap::new());
    while let Some(value) = pending_values.pop() {
        match value {
            Value::Object(keywords) => {
                measure_expansion(root, value, 0, &mut cache)?;
                pending_values.extend(keywords.values());
            }
            Value::Array(values) => pending_values.extend(values),
            _ => {}
        }
    }
    Ok(())
}

fn measure_expansion(
    root: &Value,
    schema: &Value,
    parent_depth: usize,
    cache: &mut HashMap<*const Value, Expansion>,
) -> Result<Expansion, ComplexityError> {
    if let Some(&expansion) = cache.get(&std::ptr::from_ref(schema)) {
        return Ok(expansion);
    }
    if parent_depth == MAX_DEPTH {
        return Err(ComplexityError::LimitExceeded);
    }
    let mut expansion = Expansion { count: 1, depth: 1 };
    for subschema in list_in_place_subschemas(root, schema)? {
        let Expansion { count, depth } = measure_expansion(root, subschema, parent_depth + 1, cache)?;
        expansion = Expansion { count: expansion.count + count, depth: expansion.depth.max(depth + 1) };
        if expansion.count > MAX_SUBSCHEMA_COUNT || expansion.depth > MAX_DEPTH {
            return Err(ComplexityError::LimitExceeded);
        }
    }
    cache.insert(schema, expansion);
    Ok(expansion)
}

fn list_in_place_subschemas<'a>(root: &'a Value, schema: &'a Value) -> Result<Vec<&'a Value>, ComplexityError> {
    let mut subschemas = Vec::new();
    for value in IN_PLACE_KEYWORDS.iter().filter_map(|keyword| schema.get(keyword)) {
        subschemas.extend(value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    }
    for dependencies in DEPENDENCY_KEYWORDS.iter().filter_map(|keyword| schema[keyword].as_object()) {
        subschemas.extend(dependencies.values());
    }
    for reference in ["$ref", "$dynamicRef", "$recursiveRef"].iter().filter_map(|keyword| schema[keyword].as_str()) {
        let pointer = reference.strip_prefix('#').map(|fragment| percent_decode_str(fragment).decode_utf8_lossy());
        let target = pointer.and_then(|pointer| root.pointer(&pointer));
        subschemas.push(target.ok_or_else(|| ComplexityError::UnsupportedReference(reference.into()))?);
    }
    Ok(subschemas)
}
