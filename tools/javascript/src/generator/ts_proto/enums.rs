//! Reads enums from their objects and from their `FromJSON` converters. A bundler may remove either.

use foldhash::{HashMap, HashSet};

use crate::codec::pattern::{find_parameter, match_comparison, match_variable};
use crate::declaration::{Body, list_enum_members};
use crate::tree::{Function, Kind, Object, Program, Value};

/// The member that ts-proto adds to each enum.
const UNRECOGNIZED: &str = "UNRECOGNIZED";

type EnumValues = Vec<(String, i32)>;

#[derive(Default)]
pub struct Enums<'a> {
    /// The object that stands for each enum, and its values.
    enums: Vec<(&'a Object<'a>, EnumValues)>,
    /// The enum of each enum object and converter that was examined.
    enums_by_object: HashMap<&'a Object<'a>, Option<&'a Object<'a>>>,
    /// The enum object of a script that has these member names, or `None` if there are several.
    objects_by_names: HashMap<(usize, Vec<String>), Option<&'a Object<'a>>>,
}

impl<'a> Enums<'a> {
    pub fn from_program(program: &Program<'a>) -> Self {
        let mut enums = Self::default();
        let mut string_enum_scripts = HashSet::default();
        for &object in &program.objects {
            match object.get(UNRECOGNIZED) {
                Value::Number(-1.0) => {
                    let mut values = list_enum_members(Value::Object(object));
                    values.retain(|(name, _)| name != UNRECOGNIZED);
                    enums.add_enum(object, values);
                }
                Value::String(UNRECOGNIZED) => string_enum_scripts.extend([object.script_index]),
                _ => continue,
            }
            let names = object.list_raw_properties().into_iter().map(|(name, _)| name.to_owned());
            let key = (object.script_index, names.filter(|name| name != UNRECOGNIZED).collect());
            enums.objects_by_names.entry(key).and_modify(|found| *found = None).or_insert(Some(object));
        }
        // Only its converter has the numbers of an enum of strings.
        for &object in program.objects.iter().filter(|object| string_enum_scripts.contains(&object.script_index)) {
            if let Some((Some(_), _)) = enums.read_converter(object) {
                enums.link_converter(object);
            }
        }
        enums
    }

    /// Returns the object that stands for the enum of `converter`, or `None` if it is another kind of function.
    pub fn link_converter(&mut self, converter: &'a Object<'a>) -> Option<&'a Object<'a>> {
        if let Some(enum_object) = self.enums_by_object.get(converter) {
            return *enum_object;
        }
        self.enums_by_object.insert(converter, None);
        let (enum_object, values) = self.read_converter(converter)?;
        let enum_object = enum_object.unwrap_or(converter);
        if self.enums_by_object.get(enum_object).is_none_or(Option::is_none) {
            self.add_enum(enum_object, values);
        }
        self.enums_by_object.insert(converter, Some(enum_object));
        Some(enum_object)
    }

    pub fn into_bodies(self) -> impl Iterator<Item = (&'a Object<'a>, Body<'a>)> {
        self.enums.into_iter().map(|(object, values)| (object, Body::Enum(values)))
    }

    /// Returns the enum object of `converter`, if the input has it, and the values.
    fn read_converter(&self, converter: &'a Object<'a>) -> Option<(Option<&'a Object<'a>>, EnumValues)> {
        let function = Value::Object(converter).as_function()?;
        let values = read_converter_values(function)?;
        let referenced_object = function.iter_descendants().find_map(|node| match node.kind {
            Kind::Member(object, name) if name == values[0].0 || name == UNRECOGNIZED => object.value().as_object(),
            _ => None,
        });
        // A bundler inlines the members of an enum.
        let key = (converter.script_index, values.iter().map(|(name, _)| name.clone()).collect());
        Some((referenced_object.or_else(|| *self.objects_by_names.get(&key)?), values))
    }

    fn add_enum(&mut self, object: &'a Object<'a>, values: EnumValues) {
        self.enums_by_object.insert(object, Some(object));
        self.enums.push((object, values));
    }
}

/// Reads `case 0: case "NAME":` for each value, or the comparisons that a minifier replaces them with.
fn read_converter_values(converter: &Function<'_>) -> Option<EnumValues> {
    let parameter = find_parameter(converter, 0).filter(|_| converter.parameters.len() == 1)?;
    let mut constants = Vec::new();
    for node in converter.iter_descendants() {
        if let Kind::Function(_) = node.kind {
            return None;
        } else if let Kind::Switch(discriminant, cases) = node.kind
            && match_variable(discriminant) == Some(parameter)
        {
            constants.extend(cases.iter().filter_map(|case| Some(case.test.as_ref()?.value())));
        } else if let Some(comparison) =
            match_comparison(node).filter(|it| match_variable(it.operand) == Some(parameter))
        {
            constants.push(comparison.constant);
        }
    }
    let (mut values, mut number) = (Vec::new(), None);
    for constant in constants {
        match constant {
            // The converter of `NullValue` also accepts `null`.
            Value::String(UNRECOGNIZED) | Value::Nullish => {}
            Value::String(name) => values.push((name.to_owned(), number?)),
            _ => number = Some(constant.as_i32()?),
        }
    }
    Some(values).filter(|values| !values.is_empty())
}
