//! Properties of generated schemas.

use buffa_descriptor::features::FieldPresence;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message as _;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value};
use schema::model::{Declaration, EDITION_2023, Field, FileProto, Label, Message, Syntax, Type};
use schema::{DescriptorFile, DescriptorSet};

use crate::generator::{RandomSource, generate_schema};
use crate::support::{assert_usable, compile_sources, link_protos};

const SYNTAXES_WITHOUT_EDITIONS: [Syntax; 2] = [Syntax::Proto2, Syntax::Proto3];
const ALL_SYNTAXES: [Syntax; 3] = [Syntax::Editions(EDITION_2023), Syntax::Proto2, Syntax::Proto3];

fn generate_random_bytes() -> impl Strategy<Value = Vec<u8>> {
    proptest::collection::vec(any::<u8>(), 0..1500)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn printed_source_compiles_to_identical_descriptors(random_bytes in generate_random_bytes()) {
        let set = link_protos(generate_schema(&random_bytes, &SYNTAXES_WITHOUT_EDITIONS));
        let index = set.build_index();
        let sources: Vec<_> = set.files().iter().map(|file| (file.name(), schema::print_source(&index, file))).collect();
        for recompiled_file in compile_sources(&sources, false) {
            prop_assert_eq!(sort_nested_messages(&recompiled_file), sort_nested_messages(crate::support::find_file(&set, &recompiled_file.name).proto()));
        }
    }

    #[test]
    fn flat_file_decodes_messages_of_original_schema(random_bytes in generate_random_bytes(), values in generate_random_bytes()) {
        let set = link_protos(generate_schema(&random_bytes, &ALL_SYNTAXES));
        let flat_file = schema::flatten_set(&set.build_index(), None);
        let (original, flattened) = (set.build_pool().unwrap(), link_protos(compile_sources(&[("flat.proto", &flat_file.source)], false)).build_pool().unwrap());
        let is_complete = !flat_file.warnings.iter().any(|warning| warning.contains("is omitted"));
        let mut values = RandomSource(values.iter());
        for mapping in flat_file.symbol_mappings.iter().filter(|mapping| mapping.kind == "message") {
            let original_bytes = generate_message(original.get_message_by_name(&mapping.original).unwrap(), &mut values, 0).encode_to_vec();
            let decoded_message = DynamicMessage::decode(flattened.get_message_by_name(&mapping.flattened).unwrap(), &*original_bytes).unwrap();
            prop_assert_eq!(decoded_message.encode_to_vec(), original_bytes);
            prop_assert!(!is_complete || !has_unknown_fields(&Value::Message(decoded_message)));
        }
    }

    #[test]
    fn lowering_agrees_with_buffa(random_bytes in generate_random_bytes()) {
        let set = link_protos(generate_schema(&random_bytes, &ALL_SYNTAXES));
        let index = set.build_index();
        let reference_pool = buffa_descriptor::DescriptorPool::decode(&set.encode_files()).unwrap();
        for lowered_file in set.files().iter().map(DescriptorFile::proto).map(schema::lower_to_proto2) {
            for (name, item) in lowered_file.list_symbols() {
                let Declaration::Message(message) = item else { continue };
                // buffa lets a map inherit `DELIMITED` from its file; protoc never delimits one.
                let is_map = |field: &Field| index.find_message(field.type_name()).is_some_and(Message::is_map_entry);
                for field in message.field.iter().filter(|field| !message.is_map_entry() && !is_map(field)) {
                    let expected = reference_pool.message_by_name(&name).unwrap().field(field.number as u32).unwrap();
                    prop_assert_eq!(field.options.get_flag(2) == Some(true), expected.is_packed());
                    prop_assert_eq!(field.field_type() == Type::Group, expected.is_delimited());
                    prop_assert_eq!(field.label == Label::Required, expected.presence() == FieldPresence::LegacyRequired);
                }
            }
        }
    }

    /// Files of two unrelated schemas share names and symbols, and some dependencies are missing.
    #[test]
    fn mixed_schemas_link(first_bytes in generate_random_bytes(), second_bytes in generate_random_bytes(), file_mask in any::<u8>()) {
        let files = [first_bytes, second_bytes].into_iter().flat_map(|random_bytes| {
            Vec::from_iter(link_protos(generate_schema(&random_bytes, &ALL_SYNTAXES)).files().iter().map(|file| file.proto().clone()))
        });
        let set: DescriptorSet = link_protos(files.enumerate().filter(|(file_index, _)| *file_index == 1 || file_mask >> file_index & 1 == 1).map(|(_, file)| file));
        assert_usable(&set);
    }
}

/// Sorts nested messages, because source does not specify the position of a map entry or a group among them.
fn sort_nested_messages(file: &FileProto) -> FileProto {
    fn sort_messages(messages: &mut [Message]) {
        messages.sort_by(|left, right| left.name.cmp(&right.name));
        messages.iter_mut().for_each(|message| sort_messages(&mut message.nested_type));
    }
    let mut file = file.clone();
    sort_messages(&mut file.message_type);
    file
}

fn generate_message(descriptor: MessageDescriptor, random: &mut RandomSource<'_>, depth: usize) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields().filter(|_| depth < 3) {
        let value = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let key: MapKey = generate_value(&entry.map_entry_key_field(), random, depth).into_map_key().unwrap();
                Value::Map([(key, generate_value(&entry.map_entry_value_field(), random, depth))].into())
            }
            _ if field.is_list() => {
                Value::List(vec![generate_value(&field, random, depth), generate_value(&field, random, depth)])
            }
            _ => generate_value(&field, random, depth),
        };
        if random.draw_index(4) < 3 {
            message.set_field(&field, value);
        }
    }
    message
}

/// Never generates zero, which proto2 and proto3 encode differently.
fn generate_value(field: &FieldDescriptor, random: &mut RandomSource<'_>, depth: usize) -> Value {
    let number = -1 - random.draw_index(200) as i32;
    match Value::default_value(&field.kind()) {
        Value::Message(empty_message) => {
            Value::Message(generate_message(empty_message.descriptor(), random, depth + 1))
        }
        Value::Bool(_) => Value::Bool(true),
        Value::I32(_) => Value::I32(number),
        Value::I64(_) => Value::I64(number.into()),
        Value::U32(_) => Value::U32(number as u32),
        Value::U64(_) => Value::U64(number as u64),
        Value::F32(_) => Value::F32(number as f32),
        Value::F64(_) => Value::F64(number.into()),
        Value::String(_) => Value::String(number.to_string()),
        Value::Bytes(_) => Value::Bytes(number.to_le_bytes().to_vec().into()),
        _ => Value::EnumNumber(-1),
    }
}

fn has_unknown_fields(value: &Value) -> bool {
    match value {
        Value::Message(message) => {
            message.unknown_fields().next().is_some() || message.fields().any(|(_, value)| has_unknown_fields(value))
        }
        Value::List(values) => values.iter().any(has_unknown_fields),
        Value::Map(values) => values.values().any(has_unknown_fields),
        _ => false,
    }
}
