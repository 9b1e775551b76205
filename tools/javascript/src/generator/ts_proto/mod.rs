//! ts-proto: one object with `encode` and `decode` for each message, and for the entry of each map.

mod enums;
mod names;
mod services;

use foldhash::{HashMap, HashSet};
use schema::Loss;

use crate::codec::message::{link_enums, read_message_fields, restore_names};
use crate::codec::pattern::{is_member, list_matches_by_property, match_method_call};
use crate::declaration::{Body, Cardinality, Declaration, Field, FieldType, Generator, Marker, Reference};
use crate::tree::{Kind, Object, Program, Value};
use enums::Enums;

pub const GENERATOR: Generator = Generator {
    name: "ts-proto",
    losses: &[
        Loss::Packages,
        Loss::TypeNames,
        Loss::FieldNames,
        Loss::EnumValueNames,
        Loss::EnumLinks,
        Loss::Presence,
        Loss::Oneofs,
        Loss::Defaults,
        Loss::JsonNames,
        Loss::Options,
    ],
    markers: &[
        Marker::new(".uint32()", ">>>"),
        Marker::new(".uint32(", ".fork()"),
        Marker::new("UNRECOGNIZED", "-1"),
        Marker::new("protobufPackage", "="),
        Marker::new("requestStream:", "responseStream:"),
    ],
    read_declarations,
};

type FieldsByMessage<'a> = HashMap<&'a Object<'a>, Vec<Field<'a>>>;

fn read_declarations<'a>(program: &Program<'a>) -> Vec<Declaration<'a>> {
    let literals =
        program.objects.iter().filter(|it| matches!(Value::Object(it).as_origin_kind(), Some(Kind::Object(_))));
    let mut messages: FieldsByMessage = literals.filter_map(|&it| Some((it, read_message_fields(it)?))).collect();
    if messages.values().all(Vec::is_empty) {
        return Vec::new();
    }
    let services = services::read_services(program, |object| messages.contains_key(object));
    replace_map_entries(&mut messages);

    let mut enums = Enums::from_program(program);
    let mut types = Vec::new();
    for &object in &program.objects {
        let Some(mut fields) = messages.remove(object) else { continue };
        let converters = list_matches_by_property(object.get("fromJSON"), |node| match node.kind {
            Kind::Call(callee, [_]) => callee.value().as_object(),
            _ => None,
        });
        let links =
            converters.into_iter().filter_map(|(name, converter)| Some((name, enums.link_converter(converter)?)));
        link_enums(&mut fields, links.collect());
        fields.iter_mut().for_each(restore_names);
        types.push((object, Body::Message(fields)));
    }
    types.extend(enums.into_bodies());
    let mut declarations = names::name_types(program, types);
    for declaration in &mut declarations {
        if declaration.object.is_some_and(|it| it.get("decode") != Value::Unknown && it.get("encode") == Value::Unknown)
        {
            declaration.losses = &[Loss::Packing];
        }
    }
    declarations.extend(services.into_declarations());
    declarations
}

/// Turns each repeated field whose type is a map's entry into a map, and removes the entry types.
fn replace_map_entries(messages: &mut FieldsByMessage<'_>) {
    let entry_objects: HashSet<_> = messages.keys().flat_map(|message| list_map_entry_types(message)).collect();
    let mut map_types = HashMap::default();
    for object in entry_objects {
        if let Some([key, value]) = messages.get(object).map(Vec::as_slice)
            && let (1, 2, FieldType::Scalar(key_type)) = (key.number, value.number, &key.r#type)
        {
            map_types.insert(object, FieldType::Map(*key_type, Box::new(value.r#type.clone())));
            messages.remove(object);
        }
    }
    for field in messages.values_mut().flatten().filter(|field| field.cardinality == Cardinality::Repeated) {
        if let FieldType::Message(Reference::Value(Value::Object(object))) = field.r#type
            && let Some(map_type) = map_types.get(object)
        {
            field.r#type = map_type.clone();
        }
    }
}

/// Returns the types that `message` encodes from a `{key, value}` literal, or whose `key` it reads after decoding.
fn list_map_entry_types<'a>(message: &Object<'a>) -> Vec<&'a Object<'a>> {
    let mut entry_types = Vec::new();
    let mut decoded_type = None;
    let functions = ["encode", "decode"].into_iter().filter_map(|name| message.get(name).as_function());
    for node in functions.flat_map(|function| function.iter_descendants()) {
        match node.kind {
            Kind::Assign(target, value) if let Some(call) = match_method_call(value) => {
                decoded_type = (call.name == "decode").then_some((target.kind, call.receiver.value()));
            }
            Kind::Member(object, "key")
                if let (Kind::Identifier(variable), Some((Kind::Identifier(target), entry_type))) =
                    (object.kind, decoded_type)
                    && variable == target =>
            {
                entry_types.extend(entry_type.as_object());
            }
            Kind::Call(callee, [value, _]) if is_member(callee, "encode") && has_key_property(value.kind) => {
                entry_types.extend(match_method_call(node).and_then(|call| call.receiver.value().as_object()));
            }
            _ => {}
        }
    }
    entry_types
}

fn has_key_property(kind: Kind<'_>) -> bool {
    matches!(kind, Kind::Object(members) if members.iter().any(|(name, _)| *name == "key"))
}
