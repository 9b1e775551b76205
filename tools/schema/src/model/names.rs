//! Operations on dotted full names and identifiers.

pub fn join_name(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.to_owned() } else { [scope, name].join(".") }
}

/// Returns the scope that contains `name`.
pub fn get_parent_scope(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(scope, _)| scope)
}

pub fn get_short_name(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, short_name)| short_name)
}

/// Removes underscores from `name` and capitalises the character after each.
pub fn to_camel_case(name: &str, mut should_capitalize: bool) -> impl Iterator<Item = char> {
    name.chars().filter_map(move |character| {
        let converted_character = if should_capitalize { character.to_ascii_uppercase() } else { character };
        should_capitalize = character == '_';
        (!should_capitalize).then_some(converted_character)
    })
}
