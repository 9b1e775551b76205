//! The rules of a valid file that the grammar does not express, and that need no other file.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use crate::model::{Declaration, Enum, FileProto, Message, Syntax, join_name, tag};

/// The numbers that the protobuf implementation reserves.
const IMPLEMENTATION_NUMBERS: RangeInclusive<i32> = 19000..=19999;

/// The error is a symbol's full name and the rest of a sentence about it.
type CheckResult = Result<(), (String, String)>;

pub(super) fn check_file(file: &FileProto) -> CheckResult {
    check_unique_names(file.package(), file.iter_top_level().flat_map(iter_names))?;
    file.list_symbols().iter().try_for_each(|(name, item)| match item {
        Declaration::Message(message) => check_message(name, message, file.syntax()),
        Declaration::Enum(enumeration) => check_enum(name, enumeration, file.syntax()),
        Declaration::Service(service) => {
            check_unique_names(name, service.method.iter().map(|method| ("", &*method.name)))
        }
        Declaration::Extension(_) => Ok(()),
    })
}

/// Checks the `names` in `scope`, each with the name of its enum if it is a value, and otherwise with "".
fn check_unique_names<'a>(scope: &str, mut names: impl Iterator<Item = (&'a str, &'a str)>) -> CheckResult {
    let mut seen_names = HashSet::default();
    match names.find(|&(_, name)| !seen_names.insert(name)) {
        None => Ok(()),
        Some(("", name)) => Err((join_name(scope, name), "is declared twice".into())),
        Some((enum_name, name)) => {
            Err((join_name(&join_name(scope, enum_name), name), "is declared twice in the scope of its enum".into()))
        }
    }
}

fn iter_names(item: Declaration<'_>) -> impl Iterator<Item = (&str, &str)> {
    item.iter_sibling_names().map(move |name| (if name == item.name() { "" } else { item.name() }, name))
}

fn check_message(name: &str, message: &Message, syntax: Syntax) -> CheckResult {
    let member_names =
        message.field.iter().map(|field| &*field.name).chain(message.oneof_decl.iter().map(|oneof| &*oneof.name));
    check_unique_names(name, member_names.map(|name| ("", name)).chain(message.iter_children().flat_map(iter_names)))?;
    let extension_ranges = message.extension_range.iter().map(|range| range.start..=range.end - 1);
    let ranges = message.iter_reserved_numbers().chain(extension_ranges).collect();
    let members = || message.field.iter().map(|field| (&*field.name, field.number));
    check_members(name, members(), ranges, &message.reserved_name, false)?;
    if let Some((field_name, _)) = members().find(|(_, number)| IMPLEMENTATION_NUMBERS.contains(number)) {
        return Err((join_name(name, field_name), "has a number from 19000 to 19999, which protobuf reserves".into()));
    }
    let mut json_names = HashSet::default();
    let mut fields = message.field.iter().filter(|_| syntax == Syntax::Proto3);
    match fields.find(|field| !json_names.insert(field.derive_default_json_name().collect::<String>())) {
        Some(field) if message.options.get_flag(tag::MESSAGE_LEGACY_JSON_CONFLICTS) != Some(true) => {
            Err((join_name(name, &field.name), "has the same JSON name as another field".into()))
        }
        _ => Ok(()),
    }
}

fn check_enum(name: &str, enumeration: &Enum, syntax: Syntax) -> CheckResult {
    match enumeration.value.first() {
        None => return Err((name.to_owned(), "has no values".into())),
        Some(value) if value.number != 0 && syntax == Syntax::Proto3 => {
            return Err((name.to_owned(), "must have 0 as its first value, since the syntax is proto3".into()));
        }
        Some(_) => {}
    }
    let members = enumeration.value.iter().map(|value| (&*value.name, value.number));
    let allows_aliases = enumeration.options.get_flag(tag::ALLOW_ALIAS) == Some(true);
    check_members(
        name,
        members,
        enumeration.iter_reserved_numbers().collect(),
        &enumeration.reserved_name,
        allows_aliases,
    )
}

/// Checks the names and numbers of fields or enum values against each other and against the unavailable `ranges`.
fn check_members<'a>(
    scope: &str,
    members: impl Iterator<Item = (&'a str, i32)>,
    mut ranges: Vec<RangeInclusive<i32>>,
    reserved_names: &[String],
    allows_aliases: bool,
) -> CheckResult {
    ranges.sort_unstable_by_key(|range| *range.start());
    if let Some([_, range]) = ranges.array_windows().find(|[left, right]| right.start() <= left.end()) {
        return Err((scope.to_owned(), format!("has two ranges that contain the number {}", range.start())));
    }
    let reserved_names: HashSet<_> = reserved_names.iter().map(String::as_str).collect();
    let mut names_by_number = HashMap::default();
    for (name, number) in members {
        let nearest_range = ranges.get(ranges.partition_point(|range| *range.end() < number));
        if reserved_names.contains(name) || nearest_range.is_some_and(|range| range.contains(&number)) {
            return Err((join_name(scope, name), "has a name or number that is reserved".into()));
        }
        if let Some(other_name) = names_by_number.insert(number, name).filter(|_| !allows_aliases) {
            return Err((join_name(scope, name), format!("has the same number as {other_name}: {number}")));
        }
    }
    Ok(())
}
