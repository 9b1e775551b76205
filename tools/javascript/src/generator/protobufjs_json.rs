//! The JSON descriptors of protobuf.js, in a `.json` file or as a literal in a script.

use foldhash::{HashMap, HashSet};
use schema::Loss;
use schema::model::{self, get_parent_scope, get_short_name, join_name};

use crate::declaration::{
    Body, Cardinality, Declaration, Field, FieldType, Generator, Marker, Method, Reference, find_well_known_type,
    list_enum_members, parse_idempotency_level, parse_scalar_type, restore_field_name,
};
use crate::limits::MAX_NAME_BYTES;
use crate::tree::{Kind, Object, Program, Value};

pub const GENERATOR: Generator = Generator {
    name: "protobufjs-json",
    losses: &[Loss::FieldNames, Loss::Presence, Loss::Packing, Loss::JsonNames, Loss::Options],
    markers: &[
        Marker::new("fields:", "id:"),
        Marker::new("fields\":", "\"id\":"),
        Marker::new("nested:", "values:"),
        Marker::new("nested\":", "\"values\":"),
        Marker::new("requestType", "responseType"),
    ],
    read_declarations,
};

/// A namespace, type or extension.
struct Entry<'a> {
    name: String,
    value: Value<'a>,
    package_length: usize,
    script_index: usize,
    /// The `edition` of the top-level type. Only recent versions write it, and only if it is not proto3.
    edition: Option<&'a str>,
}

fn read_declarations<'a>(program: &Program<'a>) -> Vec<Declaration<'a>> {
    let entries = list_entries(program);
    let types = entries.iter().map(|entry| (&*entry.name, entry.value)).collect();
    let reader = Reader { types };
    entries.iter().filter_map(|entry| reader.read_declaration(entry)).collect()
}

/// Lists the entries of each outermost object with a `nested` property, and of each argument of `addJSON`.
fn list_entries<'a>(program: &Program<'a>) -> Vec<Entry<'a>> {
    let added_objects = program.calls.iter().filter(|call| matches!(call.callee.kind, Kind::Member(_, "addJSON")));
    let added_objects = added_objects.filter_map(|call| call.arguments.first()?.value().as_object());
    // An object literal is created before its members, so the outermost comes first.
    let nested_objects = program.objects.iter().filter_map(|object| object.get("nested").as_object());
    let (mut entries, mut visited_objects) = (Vec::new(), HashSet::<&Object>::default());
    for root in added_objects.chain(nested_objects) {
        let script_index = root.script_index;
        let (mut root_entries, mut stack) = (Vec::new(), vec![(root, String::new(), None, None)]);
        while let Some((members, scope, package_length, edition)) = stack.pop() {
            if !visited_objects.insert(members) || scope.len() > MAX_NAME_BYTES {
                continue;
            }
            for (key, value) in Value::Object(members).list_properties() {
                let (name, edition) = (join_name(&scope, key), value.get("edition").as_str().or(edition));
                let is_message = value.get("fields").as_object().is_some();
                if let Some(nested) = value.get("nested").as_object() {
                    stack.push((nested, name.clone(), package_length.or(is_message.then_some(scope.len())), edition));
                }
                root_entries.push(Entry {
                    name,
                    value,
                    package_length: package_length.unwrap_or(scope.len()),
                    script_index,
                    edition,
                });
            }
        }
        // Other formats have the keys `nested` and `fields` too.
        if root_entries.iter().any(|entry| is_distinctive(entry.value)) {
            entries.append(&mut root_entries);
        }
    }
    entries
}

fn is_distinctive(value: Value) -> bool {
    let has_member =
        |key, is_member: fn(Value) -> bool| value.get(key).list_properties().into_iter().any(|(_, it)| is_member(it));
    has_member("fields", |field| field.get("id").as_i32().is_some() && field.get("type").as_str().is_some())
        || has_member("methods", |method| method.get("requestType").as_str().is_some())
        || matches!(value.get("values").as_origin_kind(), Some(Kind::Object([_, ..])))
            && !has_member("values", |it| it.as_i32().is_none())
}

struct Reader<'e, 'a> {
    types: HashMap<&'e str, Value<'a>>,
}

impl<'a> Reader<'_, 'a> {
    fn read_declaration(&self, entry: &Entry<'a>) -> Option<Declaration<'a>> {
        let Entry { name, value, .. } = entry;
        let (mut name, mut unresolved) = (name.clone(), Vec::new());
        let mut mark_omitted =
            |key: &str| unresolved.push(format!("its member {key:.80?} is incomplete, so it is omitted"));
        let body = if value.get("fields").as_object().is_some() {
            let oneofs = list_oneof_members(*value);
            let read_field = |(key, info): (&str, Value<'a>)| {
                let field = self.read_field(&name, key, info).or_else(|| {
                    mark_omitted(key);
                    None
                })?;
                // A synthetic oneof marks a proto3 `optional` field.
                let oneof = oneofs
                    .get(key)
                    .filter(|oneof| field.cardinality != Cardinality::Optional && oneof.strip_prefix('_') != Some(key));
                let cardinality =
                    if oneof.is_none() && oneofs.contains_key(key) { Cardinality::Optional } else { field.cardinality };
                Some(Field { oneof: oneof.map(|oneof| restore_field_name(oneof)), cardinality, ..field })
            };
            Body::Message(value.get("fields").list_properties().into_iter().filter_map(read_field).collect())
        } else if value.get("values").as_object().is_some() {
            Body::Enum(list_enum_members(value.get("values")))
        } else if value.get("methods").as_object().is_some() {
            let read_method = |(key, info)| {
                self.read_method(&name, key, info).or_else(|| {
                    mark_omitted(key);
                    None
                })
            };
            Body::Service(value.get("methods").list_properties().into_iter().filter_map(read_method).collect())
        } else {
            let scope = get_parent_scope(&entry.name);
            let field = self.read_field(scope, get_short_name(&entry.name), *value)?;
            name = join_name(scope, &field.name);
            Body::Extension(self.resolve_message(scope, value.get("extend").as_str()?), field)
        };
        Some(Declaration {
            package_length: Some(entry.package_length),
            is_proto3: entry.edition.filter(|&edition| edition == "proto2").map(|_| false),
            unresolved,
            ..Declaration::new(name, entry.script_index, body)
        })
    }

    fn read_field(&self, scope: &str, key: &str, info: Value<'a>) -> Option<Field<'a>> {
        let (type_name, options) = (info.get("type").as_str()?, info.get("options"));
        let mut name = info.get("protoName").as_str().map_or_else(|| restore_field_name(key), str::to_owned);
        let get_feature = |feature| options.get("features").get(feature).as_str();
        let mut field_type = match (parse_scalar_type(type_name), self.find_type(scope, type_name)) {
            (Some(scalar_type), _) => FieldType::Scalar(scalar_type),
            (_, Some((full_name, true))) => FieldType::Enum(Reference::Name(full_name)),
            (_, Some((full_name, _)))
                if self.types.get(&*full_name).is_some_and(|it| it.get("group").is_true())
                    && get_short_name(&full_name).eq_ignore_ascii_case(key) =>
            {
                name = key.to_ascii_lowercase();
                FieldType::Group(Reference::Name(full_name))
            }
            (_, Some((full_name, _))) if get_feature("message_encoding") == Some("DELIMITED") => {
                FieldType::Group(Reference::Name(full_name))
            }
            (_, Some((full_name, _))) => FieldType::Message(Reference::Name(full_name)),
            // It may be a message or an enum.
            (_, None) => FieldType::Unknown,
        };
        if let Some(key_type) = info.get("keyType").as_str() {
            field_type = parse_scalar_type(key_type)
                .map_or(FieldType::Unknown, |key_type| FieldType::Map(key_type, field_type.into()));
        }
        let cardinality = match (info.get("rule").as_str(), get_feature("field_presence")) {
            (Some("repeated"), _) => Cardinality::Repeated,
            (Some("required"), _) | (_, Some("LEGACY_REQUIRED")) => Cardinality::Required,
            _ if options.get("proto3_optional").is_true() => Cardinality::Optional,
            _ => Cardinality::Singular,
        };
        Some(Field {
            cardinality,
            is_packed: options
                .get("packed")
                .as_bool()
                .or(get_feature("repeated_field_encoding").map(|it| it == "PACKED")),
            json_name: info.get("jsonName").as_str().or(options.get("json_name").as_str()).map(str::to_owned),
            default: options.get("default"),
            ..Field::new(name, info.get("id").as_i32()?, field_type)
        })
    }

    fn read_method(&self, scope: &str, name: &str, info: Value<'a>) -> Option<Method<'a>> {
        Some(Method {
            name: name.to_owned(),
            input: self.resolve_message(scope, info.get("requestType").as_str()?),
            output: self.resolve_message(scope, info.get("responseType").as_str()?),
            is_client_streaming: info.get("requestStream").is_true(),
            is_server_streaming: info.get("responseStream").is_true(),
            idempotency_level: parse_idempotency_level(info.get("options").get("idempotency_level")),
        })
    }

    fn resolve_message(&self, scope: &str, name: &str) -> Reference<'a> {
        self.find_type(scope, name)
            .map_or(Reference::Value(Value::Unknown), |(full_name, _)| Reference::Name(full_name))
    }

    /// Resolves `name` from `scope` outwards. Returns its full name, and whether it is an enum.
    fn find_type(&self, scope: &str, name: &str) -> Option<(String, bool)> {
        let (scope, name) = name.strip_prefix('.').map_or((scope, name), |full_name| ("", full_name));
        let scopes = std::iter::successors(Some(scope), |scope| (!scope.is_empty()).then(|| get_parent_scope(scope)));
        scopes.map(|scope| join_name(scope, name)).find_map(|full_name| {
            let is_enum = match self.types.get(&*full_name) {
                Some(value) if value.get("values").as_object().is_some() => true,
                Some(value) => value.get("fields").as_object().map(|_| false)?,
                None => matches!(find_well_known_type(&full_name)?, model::Declaration::Enum(_)),
            };
            Some((full_name, is_enum))
        })
    }
}

/// Returns the oneof of each field that has one.
fn list_oneof_members(message: Value<'_>) -> HashMap<&str, &str> {
    let oneofs = message.get("oneofs").list_properties().into_iter();
    let members = oneofs.flat_map(|(name, oneof)| {
        oneof.get("oneof").as_array().unwrap_or_default().iter().map(move |member| (member, name))
    });
    members.filter_map(|(member, name)| Some((member.value().as_str()?, name))).collect()
}
