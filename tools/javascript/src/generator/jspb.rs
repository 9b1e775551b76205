//! Google's JavaScript generator (jspb, the `google-protobuf` package), and the gRPC stubs that use its messages.

use foldhash::{HashMap, HashSet};
use schema::Loss;
use schema::model::Type;

use crate::codec::decoder::list_branches;
use crate::codec::encoder::mark_repeated;
use crate::codec::grpc::Services;
use crate::codec::message::{
    build_nested_declaration, filter_declared_default, iter_ancestors, link_enum, restore_names,
};
use crate::codec::pattern::{find_parameter, is_member, match_method_call, match_property, match_variable};
use crate::declaration::{
    Body, Cardinality, Declaration, Field, FieldType, Generator, Marker, Reference, list_enum_members,
    parse_scalar_type,
};
use crate::tree::{Kind, Node, Object, Program, Value};

pub const GENERATOR: Generator = Generator {
    name: "jspb",
    losses: &[
        Loss::FieldNames,
        Loss::EnumValueNames,
        Loss::EnumLinks,
        Loss::Presence,
        Loss::Defaults,
        Loss::JsonNames,
        Loss::Options,
    ],
    markers: &[
        Marker::new(".exportSymbol(", "proto."),
        Marker::new(".deserializeBinaryFromReader", ""),
        Marker::new("requestStream:", "requestType:"),
        Marker::new(".MethodDescriptor(", ".MethodType."),
    ],
    read_declarations,
};

const DECODER: &str = "deserializeBinaryFromReader";
const ENCODER: &str = "serializeBinaryToWriter";

/// The number of bytes before a getter in which its `@return` comment is searched.
const MAX_COMMENT_DISTANCE: usize = 1024;

fn read_declarations<'a>(program: &Program<'a>) -> Vec<Declaration<'a>> {
    let symbols: HashSet<_> = program
        .calls
        .iter()
        .filter(|call| is_member(call.callee, "exportSymbol") || is_member(call.callee, "provide"))
        .filter_map(|call| call.arguments.first()?.value().as_str()?.strip_prefix("proto."))
        .collect();
    if symbols.is_empty() {
        return Vec::new();
    }
    let declare_type = |object: &'a Object<'a>, body| {
        // The namespace `proto` is a global, a property or a minified local, so the exported names locate it.
        let (_, names) = object.find_access_path();
        let depth = (1..=names.len()).rfind(|depth| symbols.contains(&*names[names.len() - depth..].join(".")))?;
        Some(build_nested_declaration(object, depth, body, is_message))
    };
    let types = program
        .objects
        .iter()
        .filter_map(|&object| declare_type(object, read_type(object, program.scripts[object.script_index].0)?));
    let services = Services::from_definitions(program, |value| {
        let object = value.as_object()?;
        let is_imported = object.find_external_path().is_some_and(|(specifier, _)| specifier.contains("_pb"));
        (is_message(object) || is_imported).then_some(value)
    });
    types.chain(services.into_declarations()).collect()
}

fn is_message(object: &Object<'_>) -> bool {
    object.get(DECODER).as_function().is_some()
}

fn read_type<'a>(object: &'a Object<'a>, script: &str) -> Option<Body<'a>> {
    if is_message(object) {
        return read_fields(object, script).map(Body::Message);
    }
    let Kind::Object(members) = Value::Object(object).as_origin_kind()? else { return None };
    let values = list_enum_members(Value::Object(object));
    let (parent, name) = iter_ancestors(object).next()?;
    (!values.is_empty() && values.len() == members.len() && !is_oneof_case_enum(parent, name))
        .then_some(Body::Enum(values))
}

/// Returns whether `message[name]` lists the members of a oneof. Unlike a field, a oneof's case has no setter.
fn is_oneof_case_enum(message: &Object<'_>, name: &str) -> bool {
    let has_accessor = |verb| message.get("prototype").get(&format!("{verb}{name}")).as_function().is_some();
    name.ends_with("Case") && has_accessor("get") && !has_accessor("set")
}

/// Joins the names in the decoder with the types in the encoder.
fn read_fields<'a>(message: &Object<'a>, script: &str) -> Option<Vec<Field<'a>>> {
    let decoder = message.get(DECODER).read_function()?;
    let instance = find_parameter(decoder, 0)?;
    let prototype = message.get("prototype");
    // In early versions, the static encoder only calls a method of the instance.
    let encoder = prototype.get(ENCODER).read_function().or_else(|| message.get(ENCODER).read_function())?;
    let mut fields_by_number: HashMap<_, _> = encoder.iter_descendants().filter_map(read_write_call).collect();
    let mut oneofs = read_oneofs(message);

    let is_field_number = |node: &Node<'_>| {
        match_variable(node).is_some() || match_method_call(node).is_some_and(|call| call.name == "getFieldNumber")
    };
    let branches = list_branches(decoder.body, is_field_number);
    let fields = branches.iter().map(|branch| {
        let unknown_field = || Field::new("", branch.number, FieldType::Unknown);
        let mut field = fields_by_number.remove(&branch.number).unwrap_or_else(unknown_field);
        // The branch calls `setName`, `addName`, `setNameList`, `getNameList` or `getNameMap`.
        let accessor = branch.iter_descendants().find_map(|node| match_property(node, instance))?;
        let stem = accessor.strip_prefix("add").or_else(|| accessor.get(3..)?.strip_suffix(select_suffix(&field)))?;
        // A name that collides with a method of the runtime has the suffix `$`.
        field.name = stem.trim_end_matches('$').to_owned();
        restore_names(&mut field);
        field.name.make_ascii_lowercase();
        field.oneof = oneofs.remove(&field.number);
        complete_field(&mut field, prototype, stem, script);
        Some(field)
    });
    fields.collect()
}

/// Returns the suffix of the names of the getter and setter of `field`.
fn select_suffix(field: &Field<'_>) -> &'static str {
    match (&field.r#type, field.cardinality) {
        (FieldType::Map(..), _) => "Map",
        (_, Cardinality::Repeated) => "List",
        _ => "",
    }
}

/// Adds what only the accessors of `field` show: its presence, its default value and its enum type.
fn complete_field<'a>(field: &mut Field<'a>, prototype: Value<'a>, stem: &str, script: &str) {
    let suffix = select_suffix(field);
    let Some(getter) = prototype.get(&format!("get{stem}{suffix}")).as_function() else { return };
    if suffix.is_empty() && matches!(field.r#type, FieldType::Scalar(_)) {
        if field.oneof.is_none() && prototype.get(&format!("has{stem}")).as_function().is_some() {
            field.cardinality = Cardinality::Optional;
        }
        let default = getter.iter_descendants().filter_map(match_method_call).find_map(|call| call.arguments.get(2));
        field.default = filter_declared_default(field, default.map_or_default(Node::value));
    }
    if let Some(name) = script.get(..getter.offset).and_then(find_documented_type) {
        link_enum(field, Reference::Name(name.to_owned()));
    }
}

/// Returns `name` if the comment before the last line of `text` ends with a line like `@return {!proto.name}`.
fn find_documented_type(text: &str) -> Option<&str> {
    let text = text.get(text.ceil_char_boundary(text.len().saturating_sub(MAX_COMMENT_DISTANCE))..)?;
    let [_, end, annotation] = text.lines().rev().take(3).collect::<Vec<_>>()[..] else { return None };
    let (_, name) = annotation.split_once("@return {")?.1.split_once("!proto.")?;
    (end.trim() == "*/").then(|| name.trim_end_matches(['>', '}']))
}

/// Reads `writer.writeInt32(1, value)` and the like, or a call that receives a map's key writer and value writer.
fn read_write_call<'a>(node: &'a Node<'a>) -> Option<(i32, Field<'a>)> {
    let call = match_method_call(node)?;
    let number = call.arguments.iter().find(|argument| matches!(argument.kind, Kind::Literal))?.value().as_i32()?;
    let mut field = Field::new("", number, FieldType::Unknown);
    let mut type_names = call.arguments.iter().filter_map(|argument| match argument.kind {
        Kind::Member(_, name) => name.strip_prefix("write"),
        _ => None,
    });
    let parse_type = |name| parse_written_type(name, call.arguments);
    if let Some(type_name) = call.name.strip_prefix("write") {
        let packed_type_name = type_name.strip_prefix("Packed");
        let element_type_name = packed_type_name.or_else(|| type_name.strip_prefix("Repeated"));
        field.r#type = parse_type(element_type_name.unwrap_or(type_name));
        if element_type_name.is_some() {
            mark_repeated(&mut field, packed_type_name.is_some());
        }
    } else if let FieldType::Scalar(key_type) = parse_type(type_names.next()?) {
        field.r#type = FieldType::Map(key_type, Box::new(parse_type(type_names.next()?)));
        field.cardinality = Cardinality::Repeated;
    }
    Some((number, field))
}

/// Parses the type in the name of a writer method. The last of `arguments` is the encoder of a message or group.
fn parse_written_type<'a>(name: &str, arguments: &'a [Node<'a>]) -> FieldType<'a> {
    let reference = || match arguments.last().map(|encoder| encoder.kind) {
        Some(Kind::Member(message, ENCODER)) => build_reference(message),
        _ => Reference::Value(Value::Unknown),
    };
    match name {
        "Message" => FieldType::Message(reference()),
        "Group" => FieldType::Group(reference()),
        // Only the getter's comment names the enum.
        "Enum" => FieldType::Scalar(Type::Int32),
        // `[jstype = JS_STRING]` adds the suffix.
        _ => {
            let keyword = name.strip_suffix("String").filter(|stem| !stem.is_empty()).unwrap_or(name);
            parse_scalar_type(&keyword.to_ascii_lowercase()).map_or(FieldType::Unknown, FieldType::Scalar)
        }
    }
}

/// A map's value type is written as `proto.<full name>` even if another module declares it.
fn build_reference<'a>(message: &'a Node<'a>) -> Reference<'a> {
    let is_resolved = |object: &'a Object<'a>| is_message(object) || object.find_external_path().is_some();
    if message.value().as_object().is_some_and(is_resolved) {
        return Reference::Value(message.value());
    }
    let (mut root, mut names) = (message, Vec::new());
    while let Kind::Member(object, name) = root.kind {
        names.push(name);
        root = object;
    }
    names.reverse();
    if match_variable(root).is_some_and(|variable| variable.name == "proto") {
        Reference::Name(names.join("."))
    } else {
        Reference::Value(message.value())
    }
}

/// Returns the name of each field's oneof by field number, from `KindCase = {KIND_NOT_SET: 0, MEMBER: 1}`.
fn read_oneofs(message: &Object<'_>) -> HashMap<i32, String> {
    let mut oneofs = HashMap::default();
    for (name, _) in message.list_raw_properties().iter().filter(|(name, _)| is_oneof_case_enum(message, name)) {
        if let [(unset_name, 0), members @ ..] = &list_enum_members(message.get(name))[..]
            && let Some(oneof) = unset_name.strip_suffix("_NOT_SET")
        {
            oneofs.extend(members.iter().map(|(_, number)| (*number, oneof.to_ascii_lowercase())));
        }
    }
    oneofs
}
