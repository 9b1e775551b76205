//! Builds valid schemas from a sequence of random bytes, which proptest can shrink.
//!
//! Names come from a small list, so that they shadow each other and collide when flattened. The linker adds imports.

use std::collections::HashSet;

use schema::model::*;
use wire::Value;

use crate::support::{build_options, encode_field};

const PACKAGES: [&str; 6] = ["", "a", "a.b", "b.a", "a_b", "option.a"];
const NAMES: [&str; 8] = ["A", "B", "a", "b", "A_A", "AB_A", "string", "stream"];
const SCALARS: [Type; 15] = {
    use Type::*;
    [
        Int32, Int64, Uint32, Uint64, Sint32, Sint64, Fixed32, Fixed64, Sfixed32, Sfixed64, Bool, String, Bytes, Float,
        Double,
    ]
};
/// The number of leading [`SCALARS`] that are valid map key types.
const MAP_KEY_TYPE_COUNT: usize = 12;

pub struct RandomSource<'a>(pub std::slice::Iter<'a, u8>);

impl RandomSource<'_> {
    pub fn draw_index(&mut self, limit: usize) -> usize {
        usize::from(self.0.next().copied().unwrap_or_default()) % limit
    }

    fn draw_bool(&mut self, denominator: usize) -> bool {
        self.draw_index(denominator) == denominator - 1
    }

    fn pick_element<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.draw_index(choices.len())].clone()
    }
}

pub fn generate_schema(random_bytes: &[u8], syntaxes: &[Syntax]) -> Vec<FileProto> {
    let used_names = ["a", "a.b", "b", "b.a", "a_b", "option", "option.a"].map(|name| format!(".{name}")).into();
    let random = RandomSource(random_bytes.iter());
    let mut generator = SchemaGenerator {
        random,
        syntax: Syntax::Proto2,
        used_names,
        messages: Vec::new(),
        enums: Vec::new(),
        enum_count: 0,
    };
    (0..=generator.random.draw_index(4)).map(|file_index| generator.generate_file(file_index, syntaxes)).collect()
}

struct SchemaGenerator<'a> {
    random: RandomSource<'a>,
    syntax: Syntax,
    used_names: HashSet<String>,
    messages: Vec<String>,
    /// Each enum's full name, the name of one value, and whether the enum is open.
    enums: Vec<(String, String, bool)>,
    enum_count: usize,
}

impl SchemaGenerator<'_> {
    fn generate_file(&mut self, file_index: usize, syntaxes: &[Syntax]) -> FileProto {
        self.syntax = self.random.pick_element(syntaxes);
        let package = self.random.pick_element(&PACKAGES);
        let scope = if package.is_empty() { String::new() } else { format!(".{package}") };
        let enum_type = self.generate_list(2, |generator| generator.generate_enum(&scope));
        let message_type = self.generate_list(3, |generator| generator.generate_message(&scope, 0));
        FileProto {
            name: format!("f{file_index}.proto"),
            package: (!package.is_empty()).then(|| package.into()),
            enum_type,
            message_type,
            service: self.generate_list(1, |generator| generator.generate_service(&scope)),
            options: self.generate_features(50, &[(1, 2), (3, 2), (5, 2)]),
            syntax: (self.syntax != Syntax::Proto2).then(|| self.syntax.name().into()),
            edition: self.syntax.is_editions().then_some(EDITION_2023),
            ..Default::default()
        }
    }

    fn generate_list<T>(&mut self, max_count: usize, mut generate_item: impl FnMut(&mut Self) -> Option<T>) -> Vec<T> {
        (0..self.random.draw_index(max_count + 1)).filter_map(|_| generate_item(self)).collect()
    }

    fn allocate_name(&mut self, scope: &str) -> Option<(String, String)> {
        let name = self.random.pick_element(&NAMES);
        self.used_names.insert(format!("{scope}.{name}")).then(|| (name.into(), format!("{scope}.{name}")))
    }

    /// In editions, encodes a random subset of `choices` (feature number and value) as the option `number`.
    fn generate_features(&mut self, number: u32, choices: &[(u32, u64)]) -> EncodedOptions {
        let selected_features = choices.iter().filter(|_| self.syntax.is_editions() && self.random.draw_bool(3));
        let feature_set: Vec<_> =
            selected_features.flat_map(|&(feature, value)| encode_field(feature, Value::Varint(value))).collect();
        if feature_set.is_empty() {
            EncodedOptions::default()
        } else {
            build_options(&encode_field(number, Value::Bytes(&feature_set)))
        }
    }

    fn generate_enum(&mut self, scope: &str) -> Option<Enum> {
        let (name, full_name) = self.allocate_name(scope)?;
        self.enum_count += 1;
        let value = Vec::from([0, -1, i32::MAX].map(|number| EnumValue {
            name: format!("V{}_{}", self.enum_count, number.unsigned_abs()),
            number,
            ..Default::default()
        }));
        self.enums.push((full_name, value[1].name.clone(), self.syntax != Syntax::Proto2));
        Some(Enum { name, value, ..Default::default() })
    }

    fn generate_service(&mut self, scope: &str) -> Option<Service> {
        self.messages.first()?;
        let (name, full_name) = self.allocate_name(scope)?;
        let method = self.generate_list(3, |generator| {
            Some(Method {
                name: generator.allocate_name(&full_name)?.0,
                input_type: generator.random.pick_element(&generator.messages),
                output_type: generator.random.pick_element(&generator.messages),
                client_streaming: generator.random.draw_bool(2).then_some(true),
                server_streaming: generator.random.draw_bool(2).then_some(true),
                ..Default::default()
            })
        });
        Some(Service { name, method, ..Default::default() })
    }

    fn generate_message(&mut self, scope: &str, depth: usize) -> Option<Message> {
        let (name, full_name) = self.allocate_name(scope)?;
        self.messages.push(full_name.clone());
        let mut message = Message { name, ..Default::default() };
        message.enum_type = self.generate_list(1, |generator| generator.generate_enum(&full_name));
        message.nested_type =
            self.generate_list(2 - depth, |generator| generator.generate_message(&full_name, depth + 1));
        let (field_count, oneof_member_count) = (self.random.draw_index(7) as i32, self.random.draw_index(3) as i32);
        for number in 1..=field_count {
            let field = if number <= oneof_member_count {
                Field { oneof_index: Some(0), ..self.generate_singular_field(number) }
            } else {
                self.generate_field(&mut message, &full_name, number)
            };
            message.field.push(field);
        }
        if field_count.min(oneof_member_count) > 0 {
            message.oneof_decl.push(Oneof { name: "choice".into(), ..Default::default() });
        }
        for field in message.field.iter_mut().filter(|field| field.proto3_optional.is_some()) {
            field.oneof_index = Some(message.oneof_decl.len() as i32);
            message.oneof_decl.push(Oneof { name: format!("_{}", field.name), ..Default::default() });
        }
        Some(message)
    }

    /// A singular field of any type.
    fn generate_singular_field(&mut self, number: i32) -> Field {
        let usable_enums: Vec<_> =
            self.enums.iter().filter(|(_, _, is_open)| *is_open || self.syntax == Syntax::Proto2).collect();
        let (field_type, type_name) = match self.random.draw_index(4) {
            1 | 2 => (Type::Message, Some(self.random.pick_element(&self.messages))),
            3 if !usable_enums.is_empty() => (Type::Enum, Some(self.random.pick_element(&usable_enums).0.clone())),
            _ => (self.random.pick_element(&SCALARS), None),
        };
        build_field(format!("f{number}"), number, field_type, type_name)
    }

    fn generate_field(&mut self, message: &mut Message, scope: &str, number: i32) -> Field {
        let mut field = self.generate_singular_field(number);
        match (self.random.draw_index(6), self.syntax) {
            (1, _) => {
                field.label = Label::Repeated;
                let encoding =
                    if field.field_type().is_packable() { (3, 1 + self.random.draw_index(2) as u64) } else { (5, 2) };
                if field.field_type().is_packable() || field.field_type() == Type::Message {
                    field.options = self.generate_features(21, &[encoding]);
                }
            }
            (2, _) => {
                let key = build_field("key".into(), 1, self.random.pick_element(&SCALARS[..MAP_KEY_TYPE_COUNT]), None);
                let value = build_field("value".into(), 2, field.field_type(), field.type_name);
                let (name, options) = (format!("F{number}Entry"), build_options(&encode_field(7, Value::Varint(1))));
                field = Field {
                    label: Label::Repeated,
                    ..build_field(field.name, number, Type::Message, Some(format!("{scope}.{name}")))
                };
                message.nested_type.push(Message { name, field: vec![key, value], options, ..Default::default() });
            }
            (3, Syntax::Proto2) => {
                let name = format!("F{number}");
                field = build_field(field.name, number, Type::Group, Some(format!("{scope}.{name}")));
                message.nested_type.push(Message {
                    name,
                    field: vec![self.generate_singular_field(1)],
                    ..Default::default()
                });
            }
            (3, Syntax::Proto3) => field.proto3_optional = Some(true),
            (3, _) if field.field_type() == Type::Message => field.options = self.generate_features(21, &[(5, 2)]),
            (3, _) => field.options = self.generate_features(21, &[(1, 3)]),
            (4, Syntax::Proto2) => {
                field.default_value = self.generate_default_value(&field).map(|text| text.into_bytes().into())
            }
            (5, _) => field.json_name = Some(format!("{number}{}", self.generate_text())),
            _ => {}
        }
        field
    }

    fn generate_default_value(&mut self, field: &Field) -> Option<String> {
        match field.field_type() {
            Type::String => Some(self.generate_text()),
            Type::Enum => self
                .enums
                .iter()
                .find(|enumeration| Some(&enumeration.0) == field.type_name.as_ref())
                .map(|enumeration| enumeration.1.clone()),
            Type::Bool => Some("true".into()),
            Type::Message => None,
            _ => Some("42".into()),
        }
    }

    fn generate_text(&mut self) -> String {
        self.generate_list(4, |generator| Some(char::from(generator.random.draw_index(256) as u8)))
            .into_iter()
            .collect()
    }
}

fn build_field(name: String, number: i32, field_type: Type, type_name: Option<String>) -> Field {
    Field { json_name: Some(name.clone()), name, number, r#type: Some(field_type), type_name, ..Default::default() }
}
