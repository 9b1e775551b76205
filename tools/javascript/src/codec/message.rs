//! Reads a message type from its `encode` and `decode` functions, and names types after their namespaces.

use foldhash::HashMap;
use schema::model::Type;

use super::decoder::{is_decoder, read_decoder_fields};
use super::encoder::read_encoder_fields;
use super::pattern::{find_parameter, find_returned_variable};
use crate::declaration::{Body, Declaration, Field, FieldType, Reference, restore_field_name};
use crate::tree::{Object, Value};

/// Returns the fields of the message type `object` under their JavaScript names, or `None` if it is no message type.
/// Generators can omit either function. The encoder is preferred, because only it shows packing and presence.
pub fn read_message_fields<'a>(object: &Object<'a>) -> Option<Vec<Field<'a>>> {
    let decoder = object.get("decode").read_function();
    if decoder.is_some_and(|decoder| !is_decoder(decoder)) {
        return None;
    }
    let Some(encoder) = object.get("encode").read_function() else { return read_decoder_fields(decoder?) };
    let returns_writer = find_returned_variable(encoder)
        .is_some_and(|variable| Some(variable) == find_parameter(encoder, 1) && encoder.parameters.len() <= 3);
    // An encoder that neither writes a field nor only returns its writer has an unknown form.
    let fields =
        read_encoder_fields(encoder).filter(|fields| !fields.is_empty() || (returns_writer && decoder.is_none()));
    fields.or_else(|| read_decoder_fields(decoder?))
}

/// Replaces the JavaScript names of `field` and its oneof with conventional protobuf names.
pub fn restore_names(field: &mut Field<'_>) {
    // The field of a group has the group's name in lower case.
    let is_group = matches!(field.r#type, FieldType::Group(_));
    field.name = if is_group { field.name.to_ascii_lowercase() } else { restore_field_name(&field.name) };
    field.oneof = field.oneof.as_deref().map(restore_field_name);
}

/// Links each field to the enum that its JavaScript or protobuf name has in `enums`.
pub fn link_enums<'a>(fields: &mut [Field<'a>], enums: Vec<(&str, &'a Object<'a>)>) {
    let enums_by_field: HashMap<_, _> = enums.into_iter().map(|(name, it)| (restore_field_name(name), it)).collect();
    for field in fields {
        if let Some(enum_object) = enums_by_field.get(&restore_field_name(&field.name)) {
            link_enum(field, Reference::Value(Value::Object(enum_object)));
        }
    }
}

/// Changes the type of `field`, or of its map values, to `enum_type` if it is `int32`, as which an enum is encoded.
pub fn link_enum<'a>(field: &mut Field<'a>, enum_type: Reference<'a>) {
    let value_type = match &mut field.r#type {
        FieldType::Map(_, value_type) => &mut **value_type,
        value_type => value_type,
    };
    if let FieldType::Scalar(Type::Int32) = value_type {
        *value_type = FieldType::Enum(enum_type);
    }
}

/// Returns `value` if it differs from the default that a scalar field has when it declares none.
pub fn filter_declared_default<'a>(field: &Field<'a>, value: Value<'a>) -> Value<'a> {
    match (&field.r#type, value) {
        (FieldType::Scalar(Type::String), Value::String(text)) if !text.is_empty() => value,
        (FieldType::Scalar(_) | FieldType::Enum(_), Value::Number(number)) if number != 0.0 => value,
        (FieldType::Scalar(_), Value::Boolean(true)) => value,
        _ => Value::Unknown,
    }
}

/// Returns a declaration that is named by the last `depth` properties that lead to `object`.
/// Its package consists of the leading namespaces that do not satisfy `is_message`.
pub fn build_nested_declaration<'a>(
    object: &'a Object<'a>,
    depth: usize,
    body: Body<'a>,
    is_message: impl Fn(&'a Object<'a>) -> bool,
) -> Declaration<'a> {
    let mut path: Vec<_> = iter_ancestors(object).take(depth).collect();
    path.reverse();
    let names: Vec<_> = path.iter().map(|(_, name)| *name).collect();
    let package_depth = path.iter().skip(1).take_while(|(parent, _)| !is_message(parent)).count();
    let package_length = Some(names[..package_depth].join(".").len());
    Declaration { package_length, ..Declaration::from_object(names.join("."), object, body) }
}

/// Returns each object that contains `object`, innermost first, with the name of the containing property.
pub fn iter_ancestors<'a>(object: &'a Object<'a>) -> impl Iterator<Item = (&'a Object<'a>, &'a str)> {
    let depth = object.find_access_path().1.len();
    std::iter::successors(object.parent.get(), |(parent, _)| parent.parent.get()).take(depth)
}
