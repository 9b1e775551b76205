//! The front end for Dart's `.pbjson.dart` files.
//!
//! Each holds the base64 descriptor of every top-level message, enum and service of one `.proto` file, but not the
//! file's package or syntax.

mod packages;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use schema::model::{Enum, FileProto, Message, Service};
use schema::{DescriptorFile, Loss, Reconstruction};

use super::interface::{GroupFrontEnd, Member, RecoveredFile, Recovery, SiblingReader};
use crate::location::{Encoding, SkippedInput};

pub const FRONT_END: GroupFrontEnd = GroupFrontEnd { select_ranges, recover_files };

const FILE_SUFFIX: &str = ".pbjson.dart";
const GENERATOR: &str = "protoc-gen-dart";

/// Precedes the name of a descriptor's type, in the comment above it.
const TYPE_MARKER: &str = "Decode as a `google.protobuf.";

/// With the generator's `grpc` option, the file has no services.
const LOSSES: [Loss; 4] = [Loss::Presence, Loss::Packing, Loss::Options, Loss::Services];

fn select_ranges(path: &str, bytes: &[u8]) -> Vec<Range<usize>> {
    let is_selected =
        path.to_ascii_lowercase().ends_with(FILE_SUFFIX) && memmem::find(bytes, TYPE_MARKER.as_bytes()).is_some();
    Vec::from_iter(is_selected.then_some(0..bytes.len()))
}

fn recover_files(members: &[Member], read_siblings: SiblingReader) -> Recovery {
    let mut recovery = Recovery::default();
    let mut skip_member = |member: &Member, reason| {
        recovery.skipped_inputs.push(SkippedInput { input_path: member.input_path.clone(), reason });
    };
    let (members, mut protos): (Vec<_>, Vec<_>) = members
        .iter()
        .filter_map(|member| Some((member, parse_member(member).map_err(|reason| skip_member(member, reason)).ok()?)))
        .unzip();
    let has_exact_package = packages::assign_packages(&members, &mut protos, FILE_SUFFIX, read_siblings);
    syntax::assign_syntax(&mut protos);
    for ((member, proto), has_exact_package) in members.into_iter().zip(protos).zip(has_exact_package) {
        let losses = LOSSES.into_iter().chain((!has_exact_package).then_some(Loss::Packages)).collect();
        let reconstruction = Reconstruction { generator: GENERATOR.to_owned(), losses, unresolved: Vec::new() };
        match DescriptorFile::from_reconstruction(proto, reconstruction) {
            Ok(file) => recovery.files.push(RecoveredFile { file, location: member.build_location(0, Encoding::Dart) }),
            Err(error) => skip_member(member, error.to_string()),
        }
    }
    recovery
}

fn parse_member(member: &Member) -> Result<FileProto, String> {
    let text = String::from_utf8_lossy(&member.bytes);
    let name = read_source_name(&text).map_or_else(
        || member.input_path.get_path().rsplit('/').next().unwrap_or_default().replace(FILE_SUFFIX, ".proto"),
        str::to_owned,
    );
    let mut proto = FileProto { name, ..FileProto::default() };
    for (index, declaration) in text.split(TYPE_MARKER).enumerate().skip(1) {
        add_declaration(&mut proto, declaration)
            .ok_or_else(|| format!("descriptor {index} is truncated or damaged"))?;
    }
    Ok(proto)
}

/// Reads the `.proto` file's name from the leading comment, in the wording of old or new generators.
fn read_source_name(text: &str) -> Option<&str> {
    text.split(['\r', '\n']).find_map(|line| {
        let comment = line.strip_prefix("//")?.trim();
        comment.strip_prefix("source: ").or_else(|| comment.strip_prefix("Generated from ")?.strip_suffix('.'))
    })
}

/// `text` follows a [`TYPE_MARKER`].
fn add_declaration(proto: &mut FileProto, text: &str) -> Option<()> {
    let (type_name, code) = text.split_once('`')?;
    let (argument, _) = code.split_once("base64Decode(")?.1.split_once(')')?;
    // The argument is a sequence of adjacent string literals.
    let bytes = BASE64_STANDARD.decode(argument.split(['\'', '"']).skip(1).step_by(2).collect::<String>()).ok()?;
    match type_name {
        "DescriptorProto" => proto.message_type.push(Message::decode(&bytes).ok()?),
        "EnumDescriptorProto" => proto.enum_type.push(Enum::decode(&bytes).ok()?),
        "ServiceDescriptorProto" => proto.service.push(Service::decode(&bytes).ok()?),
        _ => return None,
    }
    Some(())
}
