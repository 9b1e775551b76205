//! Reads services from the method definitions of gRPC stubs, which several generators share.

use std::collections::BTreeMap;

use super::pattern::is_member;
use crate::declaration::{Body, Declaration, Method, Reference};
use crate::tree::{Object, Program, Value};

/// Collects methods by the full name of their service.
#[derive(Default)]
pub struct Services<'a>(BTreeMap<(usize, &'a str), Vec<Method<'a>>>);

/// The request or response of a method.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub message_type: Value<'a>,
    pub is_streaming: bool,
}

impl<'a> Services<'a> {
    /// Reads the method definitions of grpc-js, grpc-web and nice-grpc. `find_message_type` receives a definition's
    /// type or serializer, and returns the message type if it is from the calling generator.
    pub fn from_definitions(program: &Program<'a>, find_message_type: impl Fn(Value<'a>) -> Option<Value<'a>>) -> Self {
        let mut services = Self::default();
        for &definition in &program.objects {
            let read_payload = |stream_key, type_keys: [&str; 2]| {
                let is_streaming = definition.get(stream_key).as_bool()?;
                let message_type = type_keys.iter().find_map(|key| find_message_type(definition.get(key)));
                Some(Payload { message_type: message_type.unwrap_or_default(), is_streaming })
            };
            if let Some(request) = read_payload("requestStream", ["requestType", "requestSerialize"])
                && let Some(response) = read_payload("responseStream", ["responseType", "responseDeserialize"])
                && let Some((service, name)) = find_method_name(definition)
            {
                services.add_method(definition.script_index, service, name, [request, response]);
            }
        }
        for call in &program.calls {
            if let [path, method_type, request, response, ..] = call.arguments
                && is_member(call.callee, "MethodDescriptor")
                && let Some((service, name)) = split_method_path(path.value())
            {
                let payloads = [(request, false), (response, is_member(method_type, "SERVER_STREAMING"))].map(
                    |(node, is_streaming)| Payload {
                        message_type: find_message_type(node.value()).unwrap_or_default(),
                        is_streaming,
                    },
                );
                services.add_method(call.script_index, service, name, payloads);
            }
        }
        services
    }

    /// Adds a method, unless both of its types are unknown, which means that another generator wrote it.
    pub fn add_method(&mut self, script_index: usize, service: &'a str, name: &str, payloads: [Payload<'a>; 2]) {
        if payloads.iter().any(|payload| payload.message_type != Value::Unknown) {
            self.0.entry((script_index, service)).or_default().push(build_method(name, payloads));
        }
    }

    pub fn into_declarations(self) -> impl Iterator<Item = Declaration<'a>> {
        self.0.into_iter().map(|((script_index, name), mut methods)| {
            // One script may define a method for several kinds of client.
            let mut names = foldhash::HashSet::default();
            methods.retain(|method| names.insert(method.name.clone()));
            let package_length = Some(name.rfind('.').unwrap_or(0));
            Declaration { package_length, ..Declaration::new(name, script_index, Body::Service(methods)) }
        })
    }
}

pub fn build_method<'a>(name: &str, [request, response]: [Payload<'a>; 2]) -> Method<'a> {
    Method {
        name: name.to_owned(),
        input: Reference::Value(request.message_type),
        output: Reference::Value(response.message_type),
        is_client_streaming: request.is_streaming,
        is_server_streaming: response.is_streaming,
        idempotency_level: None,
    }
}

/// Returns the full name of the service and the name of the method.
fn find_method_name<'a>(definition: &Object<'a>) -> Option<(&'a str, &'a str)> {
    if let Some(name) = definition.get("methodName").as_str() {
        Some((definition.get("service").get("serviceName").as_str()?, name))
    } else if let Some(name) = definition.get("name").as_str() {
        let (methods, _) = definition.parent.get()?;
        Some((methods.parent.get()?.0.get("fullName").as_str()?, name))
    } else {
        split_method_path(definition.get("path"))
    }
}

fn split_method_path(path: Value<'_>) -> Option<(&str, &str)> {
    path.as_str()?.strip_prefix('/')?.split_once('/')
}
