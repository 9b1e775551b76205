//! The declarations that generators read from code. They may be incomplete or invalid; the builder checks them.

use schema::Loss;
use schema::model::{self, Type};

use crate::tree::{Object, Program, Value};

/// A code generator whose output can be read.
pub struct Generator {
    /// The name in the manifest.
    pub name: &'static str,
    /// What its output never shows, beyond the file names and unused declarations that any bundle loses.
    pub losses: &'static [Loss],
    /// A script is parsed only if it contains a marker of some generator.
    pub markers: &'static [Marker],
    pub read_declarations: for<'a> fn(&Program<'a>) -> Vec<Declaration<'a>>,
}

/// Text that survives minification: `prefix`, and then `suffix` within [`Marker::MAX_GAP_BYTES`].
pub struct Marker {
    pub prefix: &'static str,
    /// May be empty.
    pub suffix: &'static str,
}

impl Marker {
    pub const MAX_GAP_BYTES: usize = 256;

    pub const fn new(prefix: &'static str, suffix: &'static str) -> Self {
        Self { prefix, suffix }
    }
}

pub struct Declaration<'a> {
    /// The full name without a leading dot. Of several declarations with one name, the most complete is used.
    pub name: String,
    /// The length of the package at the start of `name`. If `None`, it is inferred from letter case.
    pub package_length: Option<usize>,
    /// The object that a [`Reference::Value`] to this declaration has. An instance refers to its class.
    pub object: Option<&'a Object<'a>>,
    pub script_index: usize,
    /// If `None`, the syntax is proto3 unless a declaration in the package requires proto2.
    pub is_proto3: Option<bool>,
    pub body: Body<'a>,
    /// What this declaration loses in addition to [`Generator::losses`].
    pub losses: &'static [Loss],
    /// What the generator could not read, as sentences for the manifest and a comment.
    pub unresolved: Vec<String>,
}

impl<'a> Declaration<'a> {
    pub fn new(name: impl Into<String>, script_index: usize, body: Body<'a>) -> Self {
        Self {
            name: name.into(),
            package_length: None,
            object: None,
            script_index,
            is_proto3: None,
            body,
            losses: &[],
            unresolved: Vec::new(),
        }
    }

    pub fn from_object(name: impl Into<String>, object: &'a Object<'a>, body: Body<'a>) -> Self {
        Self { object: Some(object), ..Self::new(name, object.script_index, body) }
    }
}

pub enum Body<'a> {
    Message(Vec<Field<'a>>),
    /// The name and number of each value.
    Enum(Vec<(String, i32)>),
    Service(Vec<Method<'a>>),
    /// The extended message and the field, whose name is ignored.
    Extension(Reference<'a>, Field<'a>),
}

#[derive(Clone)]
pub struct Field<'a> {
    pub name: String,
    pub number: i32,
    pub r#type: FieldType<'a>,
    pub cardinality: Cardinality,
    pub oneof: Option<String>,
    pub is_packed: Option<bool>,
    pub json_name: Option<String>,
    /// A constant of the field's type. For an enum, the number or name of a value; for bytes, an array.
    pub default: Value<'a>,
}

impl<'a> Field<'a> {
    pub fn new(name: impl Into<String>, number: i32, r#type: FieldType<'a>) -> Self {
        Self {
            name: name.into(),
            number,
            r#type,
            cardinality: Cardinality::Singular,
            oneof: None,
            is_packed: None,
            json_name: None,
            default: Value::Unknown,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cardinality {
    /// Implicit presence in proto3, `optional` in proto2.
    Singular,
    Optional,
    Required,
    Repeated,
}

#[derive(Clone)]
pub enum FieldType<'a> {
    Scalar(Type),
    /// Declared as `bytes` if the reference is unresolved.
    Message(Reference<'a>),
    /// Declared as `int32` if the reference is unresolved.
    Enum(Reference<'a>),
    Group(Reference<'a>),
    /// The types of the key and the value.
    Map(Type, Box<FieldType<'a>>),
    /// The field is omitted, because even its wire type is unknown.
    Unknown,
}

#[derive(Clone)]
pub enum Reference<'a> {
    /// The object of a declaration, an instance of it, or a well-known type imported from outside the input.
    Value(Value<'a>),
    /// A full name without a leading dot. A message that is not declared gets a placeholder.
    Name(String),
}

#[derive(Clone)]
pub struct Method<'a> {
    pub name: String,
    pub input: Reference<'a>,
    pub output: Reference<'a>,
    pub is_client_streaming: bool,
    pub is_server_streaming: bool,
    /// The number of a `MethodOptions.IdempotencyLevel`.
    pub idempotency_level: Option<i32>,
}

/// Returns the scalar type with this keyword in `.proto` source.
pub fn parse_scalar_type(keyword: &str) -> Option<Type> {
    (1..=18).filter_map(find_scalar_type).find(|scalar_type| scalar_type.keyword() == keyword)
}

/// Returns the scalar type with this number in `FieldDescriptorProto.Type`.
pub fn find_scalar_type(number: i32) -> Option<Type> {
    Type::from_repr(usize::try_from(number).ok()?).filter(|found| !found.is_message() && *found != Type::Enum)
}

/// Returns the conventional field name whose JSON name is `name`. A name that has underscores is returned unchanged.
pub fn restore_field_name(name: &str) -> String {
    if name.contains('_') {
        return name.to_owned();
    }
    let mut field_name = String::with_capacity(name.len() + 4);
    for (index, character) in name.char_indices() {
        if index > 0 && character.is_ascii_uppercase() {
            field_name.extend(['_', character.to_ascii_lowercase()]);
        } else {
            field_name.push(character);
        }
    }
    field_name
}

/// Returns the members of a TypeScript enum object, without its reverse mapping.
pub fn list_enum_members(enum_object: Value<'_>) -> Vec<(String, i32)> {
    let members = enum_object.list_properties().into_iter();
    members.filter_map(|(name, value)| Some((name.to_owned(), value.as_i32()?))).collect()
}

pub fn find_well_known_type(name: &str) -> Option<model::Declaration<'static>> {
    name.starts_with("google.protobuf.").then(|| Some(schema::get_well_known_index().get_symbol(name)?.item))?
}

/// Returns the number of the `MethodOptions.IdempotencyLevel` with this name.
pub fn parse_idempotency_level(name: Value) -> Option<i32> {
    match name.as_str()? {
        "NO_SIDE_EFFECTS" => Some(1),
        "IDEMPOTENT" => Some(2),
        _ => None,
    }
}
