//! Counts the Go types that have generated marshalers (gogo's or vtprotobuf's) and no descriptor.

use std::collections::{BTreeMap, HashSet};

use wire::{Field, Fields, Value};

use crate::front_end::interface::{DescriptorContent, DescriptorMatch};
use crate::front_end::serialized::carve;

/// The numbers of `FileDescriptorProto.message_type` and `DescriptorProto.nested_type`.
const MESSAGE_TYPE: u32 = 4;
const NESTED_TYPE: u32 = 3;

pub fn find_undescribed_types(function_names: &[&str], matches: &[DescriptorMatch]) -> Vec<DescriptorContent> {
    let list_receivers = |method_name: &str| -> HashSet<(&str, &str)> {
        let methods = function_names.iter().filter_map(|name| name.rsplit_once(")."));
        let receivers = methods.filter(|(_, method)| method.trim_end_matches("VT") == method_name);
        receivers.filter_map(|(receiver, _)| receiver.rsplit_once(".(*")).collect()
    };
    // The wrapper type of a oneof member has only the first of these methods.
    let message_types = &list_receivers("MarshalToSizedBuffer") & &list_receivers("Unmarshal");
    if message_types.is_empty() {
        return Vec::new();
    }
    let mut described_names = HashSet::new();
    for descriptor_match in matches {
        if let DescriptorContent::Complete(bytes) = &descriptor_match.content {
            collect_message_names(bytes, MESSAGE_TYPE, 0, &mut described_names);
        }
    }
    let mut type_counts = BTreeMap::new();
    for (package, type_name) in message_types {
        // `Outer_Inner` is a nested message. Matching any suffix can only lower the count.
        let mut suffixes = type_name.match_indices('_').map(|(index, _)| &type_name[index + 1..]).chain([type_name]);
        if !suffixes.any(|suffix| described_names.contains(&fold_name(suffix.as_bytes()))) {
            *type_counts.entry(package).or_default() += 1;
        }
    }
    let build_report =
        |(package, type_count): (&str, _)| DescriptorContent::Undescribed { package: package.into(), type_count };
    type_counts.into_iter().map(build_report).collect()
}

/// Adds the folded name of each message in the fields `number` of `parent`, and of their nested messages.
fn collect_message_names(parent: &[u8], number: u32, depth: usize, names: &mut HashSet<Vec<u8>>) {
    for field in Fields::new(parent).map_while(Result::ok).filter(|field| field.number == number) {
        if let Field { value: Value::Bytes(message), .. } = field
            && depth < wire::MAX_DEPTH
        {
            names.extend(carve::split_first_field(message).map(|(name, _)| fold_name(name)));
            collect_message_names(message, NESTED_TYPE, depth + 1, names);
        }
    }
}

/// A Go type's name differs from its message's name in case and underscores.
fn fold_name(name: &[u8]) -> Vec<u8> {
    name.iter().filter(|&&byte| byte != b'_').map(u8::to_ascii_lowercase).collect()
}
