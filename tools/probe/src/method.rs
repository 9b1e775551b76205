//! Finds methods in a schema, and converts their messages from and to JSON.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor, SerializeOptions};
use recording::Direction;
use rpc::Codec;
use serde_json::Value;

use crate::call_error::CallError;

pub const METADATA_MESSAGE: &str = "exa.codeium_common_pb.Metadata";

const MAX_LISTED_METHOD_COUNT: usize = 30;

pub fn is_devin_method(method: &MethodDescriptor) -> bool {
    method.full_name().starts_with("exa.") && method.parent_pool().get_message_by_name(METADATA_MESSAGE).is_some()
}

pub fn format_method_path(method: &MethodDescriptor) -> String {
    format!("/{}/{}", method.parent_service().full_name(), method.name())
}

pub fn find_pinned_method(path: &str) -> Result<MethodDescriptor> {
    find_method(devin_proto::get_descriptor_pool(), path)
}

/// Finds the method in `pool` for which `name` is the full name, the path, or a unique suffix of either.
pub fn find_method(pool: &DescriptorPool, name: &str) -> Result<MethodDescriptor> {
    let requested_name = name.trim_start_matches(['/', '.']).replace('/', ".");
    let all_methods: Vec<_> = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect();
    let suffix = format!(".{requested_name}").to_lowercase();
    let has_suffix = |method: &&MethodDescriptor| format!(".{}", method.full_name()).to_lowercase().ends_with(&suffix);
    let matching_methods: Vec<_> = all_methods.iter().filter(has_suffix).cloned().collect();
    if let Some(exact_match) = matching_methods.iter().find(|method| method.full_name() == requested_name) {
        return Ok(exact_match.clone());
    }
    match &matching_methods[..] {
        [method] => Ok(method.clone()),
        [] => {
            bail!("{name} matches none of the schema's {} methods{}", all_methods.len(), format_methods(&all_methods))
        }
        _ => bail!("the method name {name} is ambiguous; it matches{}", format_methods(&matching_methods)),
    }
}

fn format_methods(methods: &[MethodDescriptor]) -> String {
    let listed_methods = methods.iter().take(MAX_LISTED_METHOD_COUNT);
    listed_methods.map(|method| format!("\n  {}", &format_method_path(method)[1..])).collect()
}

pub fn parse_json_request(method: &MethodDescriptor, json: &[u8]) -> Result<DynamicMessage> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let request = DynamicMessage::deserialize(method.input(), &mut deserializer)
        .and_then(|message| deserializer.end().map(|()| message));
    request
        .with_context(|| format!("cannot parse the request as one JSON message of type {}", method.input().full_name()))
}

/// Decodes `message` to JSON. A Devin response is scrubbed first, which removes tokens, names and e-mail addresses.
pub fn decode_response(method: &MethodDescriptor, message: &[u8]) -> Result<Value> {
    let message = if is_devin_method(method) {
        account::build_scrubber().scrub_message(&format_method_path(method), Direction::Response, Codec::Proto, message)
    } else {
        Cow::Borrowed(message)
    };
    let response = DynamicMessage::decode(method.output(), &message[..]).map_err(CallError::Decode)?;
    let options = SerializeOptions::new().use_proto_field_name(true);
    Ok(response.serialize_with_options(serde_json::value::Serializer, &options)?)
}
