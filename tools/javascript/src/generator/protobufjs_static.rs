//! Static code of protobuf.js (`pbjs --target static-module`): one constructor for each message, in nested namespaces.

use foldhash::{HashMap, HashSet};
use schema::Loss;

use crate::codec::grpc::{Payload, build_method};
use crate::codec::message::{
    build_nested_declaration, filter_declared_default, iter_ancestors, link_enums, read_message_fields, restore_names,
};
use crate::codec::pattern::{is_member, list_matches_by_property, match_method_call};
use crate::declaration::{
    Body, Cardinality, Declaration, Field, Generator, Marker, Method, Reference, list_enum_members,
};
use crate::tree::{CallSite, Kind, Object, Origin, Program, Value};

pub const GENERATOR: Generator = Generator {
    name: "protobufjs-static",
    losses: &[Loss::FieldNames, Loss::Presence, Loss::Defaults, Loss::JsonNames, Loss::Options],
    markers: &[Marker::new(".roots", "={}"), Marker::new(".roots", "= {}")],
    read_declarations,
};

/// The name of each field's oneof, by the prototype of its message and its own name.
type Oneofs<'a> = HashMap<(&'a Object<'a>, &'a str), &'a str>;

fn read_declarations<'a>(program: &Program<'a>) -> Vec<Declaration<'a>> {
    let registries: HashSet<_> = program.objects.iter().filter_map(|object| object.get("roots").as_object()).collect();
    // A root namespace is a property of the runtime's `roots`.
    let declare_type = |object, body, losses| {
        let depth = iter_ancestors(object).position(|(parent, _)| registries.contains(parent))?;
        let is_message = |parent| Value::Object(parent).as_function().is_some();
        Some(Declaration { losses, ..build_nested_declaration(object, depth, body, is_message) })
    };
    let oneofs = read_oneofs(program);
    let mut services = read_services(program);
    let mut declarations = Vec::new();
    for &object in &program.objects {
        if let Some((methods, has_streaming_flags)) = services.remove(object) {
            let losses: &[Loss] = if has_streaming_flags { &[] } else { &[Loss::Services] };
            declarations.extend(declare_type(object, Body::Service(methods), losses));
        } else if Value::Object(object).as_function().is_some() {
            let Some(mut fields) = read_message_fields(object) else { continue };
            complete_fields(object, &mut fields, &oneofs);
            // An extension is compiled into the extended message, as a field with a full name.
            declarations.extend(fields.extract_if(.., |field| field.name.starts_with('.')).map(|field| {
                let name = field.name[1..].to_owned();
                let body = Body::Extension(Reference::Value(Value::Object(object)), field);
                Declaration::new(name, object.script_index, body)
            }));
            fields.iter_mut().for_each(restore_names);
            declarations.extend(declare_type(object, Body::Message(fields), list_message_losses(object)));
        } else if is_enum(object) {
            let values = list_enum_members(Value::Object(object));
            if !values.is_empty() {
                declarations.extend(declare_type(object, Body::Enum(values), &[]));
            }
        }
    }
    declarations
}

/// Returns whether `object` is created as an enum is, by `Object.create(valuesById)`.
fn is_enum(object: &Object<'_>) -> bool {
    matches!(object.origin, Origin::Node(node) if match_method_call(node).is_some_and(|call| call.name == "create"))
}

/// Returns what `message` loses because options of `pbjs` omit some of its functions.
fn list_message_losses(message: &Object<'_>) -> &'static [Loss] {
    match ["encode", "toObject"].map(|name| message.get(name).as_function().is_some()) {
        [true, true] => &[],
        [true, false] => &[Loss::EnumLinks],
        [false, true] => &[Loss::Packing],
        [false, false] => &[Loss::EnumLinks, Loss::Packing],
    }
}

/// Adds what an encoder does not show: enum types, oneofs, `required` and default values.
fn complete_fields<'a>(message: &Object<'a>, fields: &mut [Field<'a>], oneofs: &Oneofs<'a>) {
    let enums = list_matches_by_property(message.get("toObject"), |node| match node.kind {
        Kind::Index(enum_object, _) => enum_object.value().as_object().filter(|object| is_enum(object)),
        _ => None,
    });
    link_enums(fields, enums);

    let decoder_nodes = message.get("decode").as_function().into_iter().flat_map(|it| it.iter_descendants());
    let required_names: HashSet<_> = decoder_nodes
        .filter_map(|node| node.value().as_str()?.strip_prefix("missing required '")?.strip_suffix('\''))
        .collect();
    let Some(prototype) = message.get("prototype").as_object() else { return };
    for field in fields {
        field.default = filter_declared_default(field, prototype.get(&field.name));
        match oneofs.get(&(prototype, field.name.as_str())) {
            Some(oneof) if oneof.starts_with('_') => field.cardinality = Cardinality::Optional,
            Some(oneof) => field.oneof = Some((*oneof).to_owned()),
            None if required_names.contains(field.name.as_str()) => field.cardinality = Cardinality::Required,
            None => {}
        }
    }
}

/// Reads each `defineProperty(prototype, "oneof", {get: oneOfGetter(["member", ...])})`.
fn read_oneofs<'a>(program: &Program<'a>) -> Oneofs<'a> {
    let mut oneofs = Oneofs::default();
    for call in program.calls.iter().filter(|call| is_member(call.callee, "defineProperty")) {
        if let [prototype, name, descriptor] = call.arguments
            && let (Some(prototype), Some(name)) = (prototype.value().as_object(), name.value().as_str())
            && let Kind::Object([("get", getter), ..]) = descriptor.kind
            && let Some(getter) = match_method_call(getter).filter(|getter| getter.name == "oneOfGetter")
        {
            let members = getter.arguments.iter().flat_map(|argument| argument.iter_descendants());
            let members = members.filter(|node| matches!(node.kind, Kind::Literal));
            oneofs.extend(members.filter_map(|member| Some(((prototype, member.value().as_str()?), name))));
        }
    }
    oneofs
}

/// Returns the methods of each service's constructor, and whether the code shows which of them stream.
fn read_services<'a>(program: &Program<'a>) -> HashMap<&'a Object<'a>, (Vec<Method<'a>>, bool)> {
    let mut services = HashMap::<_, (Vec<_>, _)>::default();
    for (service, method, has_streaming_flags) in program.calls.iter().filter_map(read_method) {
        let entry = services.entry(service).or_default();
        entry.0.push(method);
        entry.1 = has_streaming_flags;
    }
    services
}

/// Reads the call that names a method: `defineProperty` up to version 7, and `defineProperties` later.
fn read_method<'a>(call: &CallSite<'a>) -> Option<(&'a Object<'a>, Method<'a>, bool)> {
    let (function, name, descriptors) = match call.arguments {
        [function, _, name] if is_member(call.callee, "defineProperty") => (function, name.value(), Value::Unknown),
        [function, descriptors] if is_member(call.callee, "defineProperties") => {
            (function, descriptors.value().get("name"), descriptors.value())
        }
        _ => return None,
    };
    let types =
        function.value().read_function()?.iter_descendants().filter_map(match_method_call).find_map(|call| {
            let [.., request, response, _, _] = call.arguments else { return None };
            (call.name == "rpcCall" || is_member(call.receiver, "rpcCall")).then_some([request, response])
        })?;
    let payloads = [(types[0], "requestStream"), (types[1], "responseStream")].map(|(node, key)| Payload {
        message_type: node.value(),
        is_streaming: descriptors.get(key).get("value").is_true(),
    });
    let (service, _) = iter_ancestors(function.value().as_object()?).nth(1)?;
    Some((service, build_method(name.get("value").as_str()?, payloads), descriptors != Value::Unknown))
}
