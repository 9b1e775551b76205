//! protobuf-ts: classes that call `super("name", [fields])`, and `new ServiceType("name", [methods])`.

use foldhash::HashSet;
use schema::Loss;

use super::field_info;
use crate::declaration::{
    Body, Cardinality, Declaration, Field, FieldType, Generator, Marker, Method, Reference, list_enum_members,
    parse_idempotency_level, restore_field_name,
};
use crate::tree::{CallSite, Kind, Node, Program, Value};

pub const GENERATOR: Generator = Generator {
    name: "protobuf-ts",
    losses: &[Loss::Presence, Loss::Defaults, Loss::Options],
    markers: &[
        Marker::new("no:", "name:"),
        Marker::new("MessageType", "super("),
        Marker::new("ServiceType", "options:"),
    ],
    read_declarations,
};

fn read_declarations<'a>(program: &Program<'a>) -> Vec<Declaration<'a>> {
    let (mut declarations, mut enum_objects) = (Vec::new(), HashSet::default());
    let calls: Vec<_> =
        program.calls.iter().filter_map(|call| Some((call, find_constructor_arguments(call)?))).collect();
    let has_fields = calls.iter().any(|(_, (_, elements))| starts_with_field(elements));
    for (call, (name, elements)) in calls {
        // An empty list could be anything, unless the class has a decoder, or a qualified name beside other messages.
        let has_decoder = call.owner.is_some_and(|it| it.get("prototype").get("internalBinaryRead") != Value::Unknown);
        let is_empty_message = elements.is_empty() && (has_decoder || has_fields && is_qualified_type_name(name));
        let values = || elements.iter().map(Node::value);
        if let Some(methods) = values().map(read_method).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) {
            declarations.push(Declaration::new(name, call.script_index, Body::Service(methods)));
        } else if is_empty_message || starts_with_field(elements) {
            let object = if let Kind::New(..) = call.node.kind { call.node.value().as_object() } else { call.owner };
            let read_fields = |info| Some([read_field(info)?]);
            declarations.push(Declaration {
                object,
                ..field_info::read_message(name, call.script_index, elements, read_fields)
            });
            // An enum has a name only where a field uses it.
            let enums = values().flat_map(|info| [info, info.get("V")]).filter_map(find_enum_info);
            let new_enums = enums.filter(|&(name, object, _)| enum_objects.insert((name, object.as_object())));
            for (name, object, prefix) in new_enums {
                let values =
                    list_enum_members(object).into_iter().map(|(name, number)| ([prefix, &name].concat(), number));
                let values: Vec<_> = values.collect();
                if !values.is_empty() {
                    declarations.push(Declaration::new(name, call.script_index, Body::Enum(values)));
                }
            }
        }
    }
    declarations
}

/// Returns the name and the list that `new` or `super` is called with, also after compilation to ES5.
fn find_constructor_arguments<'a>(call: &CallSite<'a>) -> Option<(&'a str, &'a [Node<'a>])> {
    let arguments = match (call.node.kind, call.callee.kind, call.arguments) {
        (Kind::New(..), _, arguments) | (_, Kind::Other([]), arguments) => arguments,
        (_, Kind::Member(_, "call"), [this, arguments @ ..]) if matches!(this.kind, Kind::This) => arguments,
        (_, _, [this, _, arguments]) if matches!(this.kind, Kind::This) => arguments.value().as_array()?,
        _ => return None,
    };
    let [name, list, ..] = arguments else { return None };
    Some((name.value().as_str()?, list.value().as_array()?))
}

fn starts_with_field(elements: &[Node]) -> bool {
    let info = elements.first().map_or_default(Node::value);
    info.get("no").as_i32().is_some()
        && matches!(info.get("kind").as_str(), Some("scalar" | "message" | "enum" | "map"))
}

fn is_qualified_type_name(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, short_name)| short_name.starts_with(|first: char| first.is_ascii_uppercase()))
}

fn read_field(info: Value<'_>) -> Option<Field<'_>> {
    let field_type = field_info::read_type(info, |kind, info| match kind {
        "message" => Some(FieldType::Message(Reference::Value(info.get("T").unwrap_thunk()))),
        "enum" => Some(FieldType::Enum(Reference::Name(find_enum_info(info).map_or("", |(name, ..)| name).to_owned()))),
        _ => None,
    });
    let repeat_type = info.get("repeat").as_i32().filter(|&repeat_type| repeat_type != 0);
    let cardinality = match repeat_type {
        Some(_) => Cardinality::Repeated,
        None if info.get("opt").is_true() => Cardinality::Optional,
        None => Cardinality::Singular,
    };
    let mut field = field_info::read_field(info, info.get("name").as_str()?, field_type)?;
    // The code has the property name of a oneof.
    field.oneof = field.oneof.map(|name| restore_field_name(&name));
    Some(Field { cardinality, is_packed: repeat_type.map(|repeat_type| repeat_type == 1), ..field })
}

/// Reads `T: () => [name, object, prefix]`.
fn find_enum_info(info: Value<'_>) -> Option<(&str, Value<'_>, &str)> {
    let [name, object, rest @ ..] = info.get("T").unwrap_thunk().as_array()? else { return None };
    Some((
        name.value().as_str()?,
        object.value(),
        rest.first().and_then(|prefix| prefix.value().as_str()).unwrap_or_default(),
    ))
}

fn read_method(info: Value<'_>) -> Option<Method<'_>> {
    let object = info.as_object()?;
    object.find_property("I").and(object.find_property("O"))?;
    Some(Method {
        name: info.get("name").as_str()?.to_owned(),
        input: Reference::Value(info.get("I")),
        output: Reference::Value(info.get("O")),
        is_client_streaming: info.get("clientStreaming").is_true(),
        is_server_streaming: info.get("serverStreaming").is_true(),
        idempotency_level: parse_idempotency_level(info.get("idempotency")),
    })
}
