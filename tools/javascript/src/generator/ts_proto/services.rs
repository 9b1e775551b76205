//! Reads services from gRPC definitions and from the default client, which calls `this.rpc`.

use foldhash::HashMap;

use crate::codec::grpc::{Payload, Services};
use crate::codec::message::iter_ancestors;
use crate::codec::pattern::{is_member, match_method_call};
use crate::tree::{Kind, Node, Object, Origin, Program, Value};

pub fn read_services<'a>(program: &Program<'a>, is_message: impl Fn(&'a Object<'a>) -> bool) -> Services<'a> {
    let mut services = Services::from_definitions(program, |value| {
        let object = value.as_object()?;
        if is_message(object) { Some(value) } else { find_codec_receiver(object, &["encode", "decode"], &is_message) }
    });
    let mut names_by_client = HashMap::default();
    for call in &program.calls {
        let (Some(method), Some(owner)) = (match_method_call(call.node), call.owner) else { continue };
        let [service, name, _, ..] = method.arguments else { continue };
        let streaming_flags = match method.name {
            _ if !is_member(method.receiver, "rpc") => continue,
            "request" => [false, false],
            "clientStreamingRequest" => [true, false],
            "serverStreamingRequest" => [false, true],
            "bidirectionalStreamingRequest" => [true, true],
            _ => continue,
        };
        let service = service.value().as_str().or_else(|| {
            let (client, _) = iter_ancestors(owner).nth(1)?;
            *names_by_client.entry(client).or_insert_with(|| find_default_service_name(client))
        });
        if let (Some(service), Some(name)) = (service, name.value().as_str()) {
            let payloads =
                [("encode", streaming_flags[0]), ("decode", streaming_flags[1])].map(|(codec, is_streaming)| {
                    let message_type = find_codec_receiver(owner, &[codec], &is_message).unwrap_or_default();
                    Payload { message_type, is_streaming }
                });
            services.add_method(call.script_index, service, name, payloads);
        }
    }
    services
}

fn iter_definition_nodes<'a>(object: &Object<'a>) -> impl Iterator<Item = &'a Node<'a>> + use<'a> {
    let definition = if let Origin::Node(node) = object.origin { Some(node) } else { None };
    definition.into_iter().flat_map(Node::iter_descendants)
}

/// Returns the first message type or import on which the definition of `object` uses one of `codec_names`.
fn find_codec_receiver<'a>(
    object: &Object<'a>,
    codec_names: &[&str],
    is_message: impl Fn(&'a Object<'a>) -> bool,
) -> Option<Value<'a>> {
    iter_definition_nodes(object).find_map(|node| {
        let Kind::Member(receiver, name) = node.kind else { return None };
        let receiver = receiver.value().as_object().filter(|_| codec_names.contains(&name))?;
        (is_message(receiver) || receiver.find_external_path().is_some()).then_some(Value::Object(receiver))
    })
}

/// Reads `this.service = options?.service || "name"` in the constructor of `client`.
fn find_default_service_name<'a>(client: &Object<'a>) -> Option<&'a str> {
    iter_definition_nodes(client).find_map(|node| match node.kind {
        Kind::Assign(target, value) if is_member(target, "service") => {
            value.iter_descendants().filter_map(|node| node.value().as_str()).last()
        }
        _ => None,
    })
}
