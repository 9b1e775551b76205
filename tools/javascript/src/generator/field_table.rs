//! Field tables: `define("package.Message", [{no, name, kind}])`, where `kind` names the scalar type.

use foldhash::HashSet;
use schema::Loss;
use schema::model::Type;

use super::field_info;
use crate::declaration::{
    Body, Cardinality, Declaration, Field, FieldType, Generator, Marker, Reference, list_enum_members,
    parse_scalar_type, restore_field_name,
};
use crate::tree::{CallSite, Kind, Node, Program, Value};

pub const GENERATOR: Generator = Generator {
    name: "field-table",
    losses: &[
        Loss::FieldNames,
        Loss::EnumValueNames,
        Loss::EnumLinks,
        Loss::Presence,
        Loss::Packing,
        Loss::Defaults,
        Loss::JsonNames,
        Loss::Options,
        Loss::Services,
        Loss::UnusedMembers,
    ],
    markers: &[Marker::new("no:", "name:")],
    read_declarations,
};

fn read_declarations<'a>(program: &Program<'a>) -> Vec<Declaration<'a>> {
    // A function is known by a table that only this form has. Its other calls may have no fields, or only messages.
    let calls = || program.calls.iter().filter_map(|call| Some((call, find_table(call)?)));
    let has_scalar_kind = |info: Value| {
        info.get("no").as_i32().is_some() && info.get("kind").as_str().and_then(parse_scalar_type).is_some()
    };
    let is_distinctive = |element: &Node| {
        let variants = element.value().get("variants").as_array().unwrap_or_default();
        has_scalar_kind(element.value()) || variants.iter().any(|variant| variant.value().get("no").as_i32().is_some())
    };
    let table_calls = calls().filter(|(_, (_, elements))| elements.iter().any(is_distinctive));
    let (callees, script_indices): (HashSet<_>, HashSet<_>) =
        table_calls.map(|(call, _)| (call.callee.value().as_object(), call.script_index)).unzip();

    let is_table = |call: &CallSite<'a>, elements: &[Node]| {
        let callee = call.callee.value().as_object();
        callee.is_some() && callees.contains(&callee) || elements.iter().any(is_distinctive)
    };
    // Some of these runtimes have only string keys, and their generators write `string` for any key type.
    let has_other_key_type = |element: &Node| element.value().get("K").as_str().is_some_and(|it| it != "string");
    let has_key_types = calls().any(|(_, (_, elements))| elements.iter().any(has_other_key_type));
    let messages =
        calls().filter(|(call, (_, elements))| is_table(call, elements)).map(|(call, (name, elements))| Declaration {
            object: call.node.value().as_object(),
            ..field_info::read_message(name, call.script_index, elements, |info| read_element(info, has_key_types))
        });
    // No table refers to an enum, so only a declaration in the same TypeScript file is known to belong to the schema.
    let enum_objects = program.objects.iter().filter(|object| {
        matches!(Value::Object(object).as_origin_kind(), Some(Kind::Enum(_)))
            && script_indices.contains(&object.script_index)
    });
    let enums = enum_objects.filter_map(|&object| {
        let values = Some(list_enum_members(Value::Object(object))).filter(|values| !values.is_empty())?;
        let declaration = Declaration::from_object(object.variable_name.get()?, object, Body::Enum(values));
        Some(Declaration { losses: &[Loss::Packages], ..declaration })
    });
    messages.chain(enums).collect()
}

fn find_table<'a>(call: &CallSite<'a>) -> Option<(&'a str, &'a [Node<'a>])> {
    match call.arguments {
        [name] => Some((name.value().as_str()?, &[])),
        [name, table] => Some((name.value().as_str()?, table.value().as_array()?)),
        _ => None,
    }
}

/// Reads a field, or the fields of `{kind: "oneof", name, variants}`.
fn read_element(info: Value<'_>, has_key_types: bool) -> Option<Vec<Field<'_>>> {
    let Some(variants) = info.get("variants").as_array() else { return Some(vec![read_field(info, has_key_types)?]) };
    let oneof = restore_field_name(info.get("name").as_str()?);
    variants
        .iter()
        .map(|variant| Some(Field { oneof: Some(oneof.clone()), ..read_field(variant.value(), has_key_types)? }))
        .collect()
}

fn read_field(info: Value<'_>, has_key_types: bool) -> Option<Field<'_>> {
    let field_type = match info.get("kind").as_str()? {
        "message" => read_type(info.get("T")),
        "map" => match info.get("K").as_str().and_then(parse_scalar_type).filter(|_| has_key_types) {
            Some(key_type) => FieldType::Map(key_type, read_type(info.get("V")).into()),
            None => FieldType::Unknown,
        },
        _ => read_type(info.get("kind")),
    };
    let cardinality = match [["repeat", "repeated"], ["optional", "opt"]]
        .map(|keys| keys.iter().any(|key| info.get(key).is_true()))
    {
        [true, _] => Cardinality::Repeated,
        [_, true] => Cardinality::Optional,
        _ => Cardinality::Singular,
    };
    Some(Field {
        cardinality,
        ..field_info::read_field(info, &restore_field_name(info.get("name").as_str()?), field_type)?
    })
}

/// Reads the name of a scalar type, or a reference to a message.
fn read_type(value: Value<'_>) -> FieldType<'_> {
    match value.as_str() {
        Some("enum") => FieldType::Scalar(Type::Int32),
        Some(keyword) => parse_scalar_type(keyword).map_or(FieldType::Unknown, FieldType::Scalar),
        None => FieldType::Message(Reference::Value(value.unwrap_thunk())),
    }
}
