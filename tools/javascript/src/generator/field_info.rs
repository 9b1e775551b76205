//! Reads the lists of `{no, name, kind, ..}` objects that protobuf-es, protobuf-ts and field tables have in common.

use schema::model::Type;

use crate::declaration::{Body, Declaration, Field, FieldType, find_scalar_type, parse_scalar_type};
use crate::tree::{Node, Value};

/// Returns a message with the fields that `read_fields` finds in each element, and marks the elements that have none.
pub fn read_message<'a, I: IntoIterator<Item = Field<'a>>>(
    name: &str,
    script_index: usize,
    elements: &'a [Node<'a>],
    read_fields: impl Fn(Value<'a>) -> Option<I>,
) -> Declaration<'a> {
    let (mut fields, mut unresolved) = (Vec::new(), Vec::new());
    for (index, element) in elements.iter().enumerate() {
        match read_fields(element.value()) {
            Some(element_fields) => fields.extend(element_fields),
            None => unresolved.push(format!("element {index} of its field list is not constant, so it is omitted")),
        }
    }
    Declaration { unresolved, ..Declaration::new(name, script_index, Body::Message(fields)) }
}

/// Returns a field with the properties whose meaning is the same in all these generators.
pub fn read_field<'a>(info: Value<'a>, name: &str, field_type: FieldType<'a>) -> Option<Field<'a>> {
    Some(Field {
        oneof: info.get("oneof").as_str().map(str::to_owned),
        json_name: info.get("jsonName").as_str().map(str::to_owned),
        ..Field::new(name, info.get("no").as_i32()?, field_type)
    })
}

/// Reads a type whose `kind` is `scalar`, `map`, or one of the two that `read_named_type` reads.
pub fn read_type<'a>(
    info: Value<'a>,
    read_named_type: impl Fn(&str, Value<'a>) -> Option<FieldType<'a>>,
) -> FieldType<'a> {
    let read_single_type = |info: Value<'a>| match info.get("kind").as_str()? {
        "scalar" => read_scalar_type(info.get("T")).map(FieldType::Scalar),
        kind => read_named_type(kind, info),
    };
    let field_type = match info.get("kind").as_str() {
        Some("map") => read_scalar_type(info.get("K"))
            .zip(read_single_type(info.get("V")))
            .map(|(key, value)| FieldType::Map(key, value.into())),
        _ => read_single_type(info),
    };
    field_type.unwrap_or(FieldType::Unknown)
}

fn read_scalar_type(value: Value) -> Option<Type> {
    let imported_type = || parse_scalar_type(&find_imported_name(value)?.to_ascii_lowercase());
    value.as_i32().and_then(find_scalar_type).or_else(imported_type)
}

/// Returns the last name of a member of an external module, such as `Unary` for an imported `MethodKind.Unary`.
pub fn find_imported_name(value: Value<'_>) -> Option<&str> {
    value.as_object()?.find_external_path()?.1.pop()
}
