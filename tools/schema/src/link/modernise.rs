//! Repairs descriptors that current compilers reject because of stricter checks or options stripped by a generator.

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::Repair;
use crate::model::{
    Declaration, EDITION_2024, Enum, FileProto, Message, OptionTarget, Syntax, join_name, tag, to_camel_case,
};

const STYLE_LEGACY: i32 = 2;

pub(super) fn modernise_file(file: &mut FileProto, repairs: &mut Vec<Repair>) {
    let syntax = file.syntax();
    file.for_each_message_mut(|name, message| drop_conflicting_json_names(syntax, name, message, repairs));
    if syntax == Syntax::Proto2 {
        file.for_each_enum_mut(|scope, enumeration| {
            if allow_conflicting_values(enumeration) {
                let option = "deprecated_legacy_json_field_conflicts = true".into();
                repairs.push(Repair::OptionAdded { symbol: join_name(scope, &enumeration.name), option });
            }
        });
    }
    if matches!(syntax, Syntax::Editions(EDITION_2024..)) && !follows_naming_style(file) && !sets_naming_style(file) {
        file.options.set_feature(OptionTarget::File, tag::ENFORCE_NAMING_STYLE, STYLE_LEGACY);
        let option = "features.enforce_naming_style = STYLE_LEGACY".into();
        repairs.push(Repair::OptionAdded { symbol: file.name.clone(), option });
    }
}

/// protoc has checked custom JSON names only since 2023.
fn drop_conflicting_json_names(syntax: Syntax, name: &str, message: &mut Message, repairs: &mut Vec<Repair>) {
    // Dropping a custom name restores the default, which may also conflict. Two passes suffice for real files.
    for _ in 0..2 {
        if message.field.iter().all(|field| field.get_custom_json_name().is_none()) {
            return;
        }
        // In proto2, only two custom names conflict.
        let default_named_fields =
            message.field.iter().filter(|field| syntax != Syntax::Proto2 && field.get_custom_json_name().is_none());
        let mut used_names: HashSet<String> =
            default_named_fields.map(|field| field.get_json_name().into_owned()).collect();
        for field in &mut message.field {
            if let Some(custom_name) =
                field.get_custom_json_name().filter(|&custom_name| !used_names.insert(custom_name.to_owned()))
            {
                repairs.push(Repair::JsonNameDropped {
                    field: join_name(name, &field.name),
                    json_name: custom_name.to_owned(),
                });
                field.json_name = None;
            }
        }
    }
}

/// Sets the option that makes protoc accept conflicting value names in proto2. Returns whether it was needed.
pub(crate) fn allow_conflicting_values(enumeration: &mut Enum) -> bool {
    let is_needed = enumeration.options.get_flag(tag::ENUM_LEGACY_JSON_CONFLICTS) != Some(true)
        && has_conflicting_values(enumeration);
    if is_needed {
        enumeration.options.set_flag(tag::ENUM_LEGACY_JSON_CONFLICTS);
    }
    is_needed
}

/// Whether two different values have the same name after prefix removal and case conversion, as in some languages.
fn has_conflicting_values(enumeration: &Enum) -> bool {
    let mut numbers = HashMap::with_capacity(enumeration.value.len());
    enumeration.value.iter().any(|value| {
        let short_name = strip_enum_prefix(&value.name, &enumeration.name).to_ascii_lowercase();
        *numbers.entry(to_camel_case(&short_name, true).collect::<String>()).or_insert(value.number) != value.number
    })
}

/// Ignores case and underscores, as protoc does.
fn strip_enum_prefix<'a>(name: &'a str, prefix: &str) -> &'a str {
    let mut remainder = name;
    for character in prefix.chars().filter(|&character| character != '_') {
        match remainder
            .trim_start_matches('_')
            .strip_prefix(|first_character: char| first_character.eq_ignore_ascii_case(&character))
        {
            Some(suffix) => remainder = suffix,
            None => return name,
        }
    }
    Some(remainder.trim_start_matches('_')).filter(|remainder| !remainder.is_empty()).unwrap_or(name)
}

fn sets_naming_style(file: &FileProto) -> bool {
    let mut is_set = false;
    file.for_each_options(|target, options| is_set |= options.get_feature(target, tag::ENFORCE_NAMING_STYLE).is_some());
    is_set
}

/// Whether `file` follows the naming style of edition 2024. Generators strip the feature that disables the check.
fn follows_naming_style(file: &FileProto) -> bool {
    let is_title_case = |name: &str| name.starts_with(char::is_uppercase) && !name.contains('_');
    let is_snake_case = |name: &str, has_case: fn(char) -> bool| {
        name.split('_').all(|word| {
            word.starts_with(has_case)
                && word.chars().all(|character| has_case(character) || !character.is_alphabetic())
        })
    };
    let is_lower_snake_case = |name: &str| is_snake_case(name, char::is_lowercase);
    let follows_style = |item: Declaration<'_>| match item {
        Declaration::Message(message) => {
            is_title_case(&message.name)
                && message.field.iter().all(|field| is_lower_snake_case(&field.name))
                && message.oneof_decl.iter().all(|oneof| is_lower_snake_case(&oneof.name))
        }
        Declaration::Enum(enumeration) => {
            is_title_case(&enumeration.name)
                && enumeration.value.iter().all(|value| is_snake_case(&value.name, char::is_uppercase))
        }
        Declaration::Service(service) => {
            is_title_case(&service.name) && service.method.iter().all(|method| is_title_case(&method.name))
        }
        Declaration::Extension(field) => is_lower_snake_case(&field.name),
    };
    (file.package().is_empty() || is_lower_snake_case(file.package()))
        && file.list_declarations().into_iter().all(follows_style)
}
