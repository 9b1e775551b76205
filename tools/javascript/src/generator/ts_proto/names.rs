//! Names types after `$type`, their exports or their variables. A minifier may leave none of these.

use foldhash::{HashMap, HashSet};

use crate::declaration::{Body, Declaration};
use crate::tree::{Kind, Object, Origin, Program, Value};

/// Minifiers generate names of up to this length.
const MAX_MINIFIED_NAME_LENGTH: usize = 3;

/// The package of a type, and its name with `_` after each enclosing message.
type FlatName<'a> = (&'a str, &'a str);

/// Returns a declaration with a unique name for each of `types`. Only copies of one type have the same name.
pub fn name_types<'a>(program: &Program<'a>, types: Vec<(&'a Object<'a>, Body<'a>)>) -> Vec<Declaration<'a>> {
    let exported_names = list_exported_names(program);
    let find_flat_name = |object| exported_names.get(object).copied().or_else(|| Some(("", find_local_name(object)?)));
    let messages = types.iter().filter(|(_, body)| matches!(body, Body::Message(_)));
    let message_names: HashSet<_> = messages.filter_map(|(object, _)| find_flat_name(*object)).collect();

    let mut members_by_name = HashMap::default();
    let mut declarations = Vec::new();
    for (index, (object, body)) in types.into_iter().enumerate() {
        let flat_name = find_flat_name(object);
        let mut name = match (find_declared_name(object), flat_name) {
            (Some(name), _) => name.to_owned(),
            (None, Some(flat_name)) => build_full_name(flat_name, &message_names),
            (None, None) if matches!(body, Body::Enum(_)) => format!("UnnamedEnum{index}"),
            (None, None) => format!("UnnamedMessage{index}"),
        };
        // Without their packages, different types may have one name.
        let members = list_members(&body);
        if *members_by_name.entry(name.clone()).or_insert_with(|| members.clone()) != members {
            name = format!("{name}_{index}");
        }
        let package = flat_name.map(|(package, _)| package).filter(|it| !it.is_empty() && name.starts_with(it));
        let mut declaration = Declaration::from_object(name, object, body);
        declaration.package_length = package.map(str::len);
        declarations.push(declaration);
    }
    declarations
}

/// Returns the exports of each module whose export names are intact, which its `protobufPackage` proves.
fn list_exported_names<'a>(program: &Program<'a>) -> HashMap<&'a Object<'a>, FlatName<'a>> {
    let mut names = HashMap::default();
    for &exports in &program.objects {
        let package = exports.get("protobufPackage").as_str();
        if package.is_none() && !matches!(exports.origin, Origin::Exports) {
            continue;
        }
        for (name, value) in Value::Object(exports).list_properties() {
            let Some(object) = value.as_object().filter(|object| object.script_index == exports.script_index) else {
                continue;
            };
            if let Some(package) = package {
                names.insert(object, (package, name));
            } else if name.len() > MAX_MINIFIED_NAME_LENGTH && name != "default" {
                names.entry(object).or_insert(("", name));
            }
        }
    }
    names.retain(|object, _| Value::Object(object).as_function().is_none());
    names
}

/// Returns the name of the variable or property that holds `object`, unless a minifier chose it.
fn find_local_name<'a>(object: &'a Object<'a>) -> Option<&'a str> {
    if Value::Object(object).as_function().is_some() {
        return None;
    }
    let decoder_nodes = object.get("decode").as_function().into_iter().flat_map(|it| it.iter_descendants());
    let factory_suffixes: HashSet<_> = decoder_nodes
        .filter_map(|node| if let Kind::Identifier(it) = node.kind { it.name.strip_prefix("createBase") } else { None })
        .collect();
    let mut names = object.parent.get().map(|(_, name)| name).into_iter().chain(object.variable_name.get());
    names.find(|name| name.len() > MAX_MINIFIED_NAME_LENGTH || factory_suffixes.contains(name))
}

/// Returns the full name in `$type`, which the type registry options add, or in the `typeUrl` of derived generators.
fn find_declared_name<'a>(object: &Object<'a>) -> Option<&'a str> {
    object.get("$type").as_str().or_else(|| Some(object.get("typeUrl").as_str()?.rsplit_once('/')?.1))
}

/// Replaces each `_` that follows the name of a message in `messages` with a dot.
fn build_full_name<'a>((package, name): FlatName<'a>, messages: &HashSet<FlatName<'a>>) -> String {
    let mut full_name = if package.is_empty() { String::new() } else { format!("{package}.") };
    for (offset, character) in name.char_indices() {
        let is_separator = character == '_' && messages.contains(&(package, &name[..offset]));
        full_name.push(if is_separator { '.' } else { character });
    }
    full_name
}

fn list_members(body: &Body<'_>) -> Vec<(String, i32)> {
    match body {
        Body::Message(fields) => fields.iter().map(|field| (field.name.clone(), field.number)).collect(),
        Body::Enum(values) => values.clone(),
        Body::Service(_) | Body::Extension(..) => Vec::new(),
    }
}
