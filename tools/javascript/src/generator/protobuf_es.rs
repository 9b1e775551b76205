//! protobuf-es version 1, and the services of connect-es.
//!
//! The TypeScript target declares classes with `typeName` and `fields`. The JavaScript target calls `makeMessageType`.

use schema::Loss;

use super::field_info::{self, find_imported_name};
use crate::declaration::{Body, Cardinality, Declaration, Field, FieldType, Generator, Marker, Method, Reference};
use crate::tree::{CallSite, Kind, Node, Object, Program, Value};

pub const GENERATOR: Generator = Generator {
    name: "protobuf-es-1",
    losses: &[Loss::Options],
    markers: &[
        Marker::new(".newFieldList(", ""),
        Marker::new(".setEnumType(", ""),
        Marker::new(".makeMessageType(", ""),
        Marker::new(".makeEnum(", ""),
        Marker::new(".makeExtension(", ""),
        Marker::new("typeName:", "methods:"),
    ],
    read_declarations,
};

fn read_declarations<'a>(program: &Program<'a>) -> Vec<Declaration<'a>> {
    let objects = program.objects.iter().filter_map(|object| read_class(object).or_else(|| read_service(object)));
    objects.chain(program.calls.iter().filter_map(read_call)).collect()
}

/// Returns whether `runtime` is `proto3` or `proto2`, which is imported, or created with its name.
fn is_proto3_runtime(runtime: &Node) -> Option<bool> {
    let value = runtime.value();
    let created_name =
        if let Some(Kind::Call(_, [name, ..])) = value.as_origin_kind() { name.value().as_str() } else { None };
    let member_name = if let Kind::Member(_, name) = runtime.kind { Some(name) } else { None };
    let mut names =
        [created_name, value.get("syntax").as_str(), find_imported_name(value), member_name].into_iter().flatten();
    names.find(|name| matches!(*name, "proto2" | "proto3")).map(|name| name == "proto3")
}

fn read_class<'a>(class: &'a Object<'a>) -> Option<Declaration<'a>> {
    let name = class.get("typeName").as_str()?;
    let Some(Kind::Call(callee, [fields])) = class.get("fields").as_origin_kind() else { return None };
    let Kind::Member(util, "newFieldList") = callee.kind else { return None };
    let is_proto3 = if let Kind::Member(runtime, _) = util.kind { is_proto3_runtime(runtime) } else { None };
    Some(Declaration { object: Some(class), is_proto3, ..read_message(name, class.script_index, fields)? })
}

fn read_call<'a>(call: &CallSite<'a>) -> Option<Declaration<'a>> {
    let Kind::Member(receiver, method_name) = call.callee.kind else { return None };
    let (runtime, value, declaration) = match (method_name, call.arguments, receiver.kind) {
        ("makeMessageType", [name, fields, ..], _) => {
            (receiver, call.node, read_message(name.value().as_str()?, call.script_index, fields)?)
        }
        ("makeEnum", [name, values, ..], _) => (receiver, call.node, read_enum(name, call.script_index, values)?),
        ("setEnumType", [object, name, values, ..], Kind::Member(runtime, _)) => {
            (runtime, object, read_enum(name, call.script_index, values)?)
        }
        ("makeExtension", [name, extendee, info], _) => {
            let body =
                Body::Extension(Reference::Value(extendee.value()), read_field(info.value().unwrap_thunk(), "")?);
            (receiver, call.node, Declaration::new(name.value().as_str()?, call.script_index, body))
        }
        _ => return None,
    };
    Some(Declaration { object: value.value().as_object(), is_proto3: is_proto3_runtime(runtime), ..declaration })
}

fn read_message<'a>(name: &str, script_index: usize, fields: &Node<'a>) -> Option<Declaration<'a>> {
    let read_fields = |info: Value<'a>| Some([read_field(info, info.get("name").as_str()?)?]);
    Some(field_info::read_message(name, script_index, fields.value().unwrap_thunk().as_array()?, read_fields))
}

fn read_field<'a>(info: Value<'a>, name: &str) -> Option<Field<'a>> {
    let field_type = field_info::read_type(info, |kind, info| match kind {
        "message" if info.get("delimited").is_true() => Some(FieldType::Group(Reference::Value(info.get("T")))),
        "message" => Some(FieldType::Message(Reference::Value(info.get("T")))),
        "enum" => Some(FieldType::Enum(Reference::Value(find_enum_object(info).unwrap_or_default()))),
        _ => None,
    });
    let flags = [("repeated", Cardinality::Repeated), ("req", Cardinality::Required), ("opt", Cardinality::Optional)];
    let cardinality =
        flags.into_iter().find(|(flag, _)| info.get(flag).is_true()).map_or(Cardinality::Singular, |(_, it)| it);
    let (is_packed, default) =
        (info.get("packed").as_bool(), find_member(info, "default").map_or_default(read_default));
    Some(Field { cardinality, is_packed, default, ..field_info::read_field(info, name, field_type)? })
}

fn find_member<'a>(info: Value<'a>, name: &str) -> Option<&'a Node<'a>> {
    let Kind::Object(members) = info.as_origin_kind()? else { return None };
    members.iter().find(|(key, _)| *key == name).map(|(_, node)| node)
}

/// Returns the argument in `T: runtime.getEnumType(argument)`.
fn find_enum_object(info: Value<'_>) -> Option<Value<'_>> {
    if let Kind::Call(_, [argument]) = find_member(info, "T")?.kind { Some(argument.value()) } else { None }
}

/// Returns `Value::Nullish`, which the builder marks as unresolved, if the default is not constant.
fn read_default<'a>(node: &Node<'a>) -> Value<'a> {
    let get_local_name = |info: Value<'a>| info.get("localName").as_str().or(info.get("name").as_str());
    // `makeEnum` creates the members of its result at run time.
    if let Kind::Member(object, name) = node.kind
        && let Some(Kind::Call(_, [_, values, ..])) = object.value().as_origin_kind()
        && let Some(values) = values.value().as_array()
        && let Some(info) = values.iter().map(Node::value).find(|&info| get_local_name(info) == Some(name))
    {
        return info.get("name");
    }
    if node.value() == Value::Unknown { Value::Nullish } else { node.value() }
}

fn read_enum<'a>(name: &Node, script_index: usize, values: &Node<'a>) -> Option<Declaration<'a>> {
    let read_value =
        |info: &Node| Some((info.value().get("name").as_str()?.to_owned(), info.value().get("no").as_i32()?));
    let values = values.value().as_array()?.iter().map(read_value).collect::<Option<_>>()?;
    Some(Declaration::new(name.value().as_str()?, script_index, Body::Enum(values)))
}

fn read_service<'a>(object: &'a Object<'a>) -> Option<Declaration<'a>> {
    let (name, methods) = (object.get("typeName").as_str()?, object.get("methods"));
    let Kind::Object(_) = methods.as_origin_kind()? else { return None };
    let (mut known_methods, mut unresolved) = (Vec::new(), Vec::new());
    for (key, info) in methods.list_properties() {
        match read_method(info) {
            Some(method) => known_methods.push(method),
            None => unresolved.push(format!("the name or kind of its method {key:.80?} is unknown, so it is omitted")),
        }
    }
    let is_service = !known_methods.is_empty()
        || methods.list_properties().iter().any(|(_, info)| info.get("I").as_object().is_some());
    is_service
        .then(|| Declaration { unresolved, ..Declaration::from_object(name, object, Body::Service(known_methods)) })
}

fn read_method(info: Value<'_>) -> Option<Method<'_>> {
    let kind = read_constant(info.get("kind"), &["Unary", "ServerStreaming", "ClientStreaming", "BiDiStreaming"])?;
    Some(Method {
        name: info.get("name").as_str()?.to_owned(),
        input: Reference::Value(info.get("I")),
        output: Reference::Value(info.get("O")),
        is_client_streaming: kind >= 2,
        is_server_streaming: kind % 2 == 1,
        idempotency_level: read_constant(info.get("idempotency"), &["", "NoSideEffects", "Idempotent"]),
    })
}

/// Returns the number of a member of one of the runtime's enums, whose names are `names`.
fn read_constant(value: Value, names: &[&str]) -> Option<i32> {
    let imported_name = find_imported_name(value);
    (0..)
        .zip(names)
        .find(|&(number, &name)| value.as_i32() == Some(number) || imported_name == Some(name))
        .map(|(number, _)| number)
}
