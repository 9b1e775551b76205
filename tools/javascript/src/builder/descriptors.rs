//! Converts symbols to descriptors. What a compiler would reject is changed or omitted, and marked as unresolved.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use foldhash::HashSet;
use schema::model::{self, FileProto, Label, Type, get_parent_scope, get_short_name, join_name, tag, to_camel_case};
use schema::{Loss, Reconstruction, Unresolved};

use super::defaults::format_default;
use super::layout::FileLayout;
use super::names::NameAllocator;
use super::symbols::{SymbolTable, Target};
use crate::declaration::{Body, Cardinality, Declaration, Field, FieldType, Method, find_well_known_type};
use crate::tree::Value;

/// The request or response type of a method if the code does not identify it. The linker marks it as a placeholder.
const UNRESOLVED_MESSAGE_NAME: &str = ".placeholder.Unresolved";

pub struct DescriptorBuilder<'t, 'a> {
    table: &'t SymbolTable<'a>,
    names: NameAllocator<'t, 'a>,
    /// The numbers of the extensions of each symbol.
    extension_numbers: HashMap<usize, BTreeSet<i32>>,
    /// The state of the file being built.
    is_proto3: bool,
    reconstruction: Reconstruction,
}

impl<'t, 'a> DescriptorBuilder<'t, 'a> {
    pub fn new(table: &'t SymbolTable<'a>) -> Self {
        let mut extension_numbers = HashMap::<_, BTreeSet<_>>::new();
        for symbol in &table.symbols {
            if let Body::Extension(extendee, field) = &symbol.declaration.body
                && let Some(index) = table.resolve_message(extendee).and_then(|target| target.symbol_index)
                && is_valid_number(field.number)
            {
                extension_numbers.entry(index).or_default().insert(field.number);
            }
        }
        let names = NameAllocator::new(table);
        Self { table, names, extension_numbers, is_proto3: false, reconstruction: Reconstruction::default() }
    }

    pub fn build_file(&mut self, layout: &FileLayout) -> (FileProto, Reconstruction) {
        let first_symbol = &self.table.symbols[layout.root_indices[0]];
        self.is_proto3 = layout.is_proto3;
        self.reconstruction.generator = first_symbol.generator.name.to_owned();
        self.reconstruction.losses.extend([Loss::FileNames, Loss::UnusedDeclarations]);
        let (mut scope, mut service) = (model::Message::default(), Vec::new());
        layout.root_indices.iter().for_each(|&index| self.add_symbol(index, &mut scope, &mut service));
        let file = FileProto {
            name: layout.name.clone(),
            package: Some(first_symbol.package().to_owned()).filter(|package| !package.is_empty()),
            message_type: scope.nested_type,
            enum_type: scope.enum_type,
            extension: scope.extension,
            service,
            syntax: layout.is_proto3.then(|| "proto3".to_owned()),
            ..FileProto::default()
        };
        self.reconstruction.unresolved.sort();
        self.reconstruction.unresolved.dedup();
        (file, mem::take(&mut self.reconstruction))
    }

    fn mark_unresolved(&mut self, symbol: &str, reason: impl Into<String>) {
        self.reconstruction.unresolved.push(Unresolved { symbol: symbol.to_owned(), reason: reason.into() });
    }

    /// Allocates the name of a member of `scope`, and marks it if it had to be changed.
    fn allocate_name(&mut self, scope: &str, preferred_name: &str) -> String {
        let name = self.names.allocate_name(scope, preferred_name);
        if name != preferred_name {
            self.mark_unresolved(
                &join_name(scope, &name),
                format!("its name {preferred_name:.80?} is invalid or in use"),
            );
        }
        name
    }

    fn add_symbol(&mut self, index: usize, parent: &mut model::Message, services: &mut Vec<model::Service>) {
        let symbol = &self.table.symbols[index];
        let declaration = &symbol.declaration;
        self.reconstruction.losses.extend(symbol.generator.losses.iter().chain(declaration.losses));
        if declaration.is_proto3 != Some(self.is_proto3) && !matches!(declaration.body, Body::Service(_)) {
            self.reconstruction.losses.insert(Loss::Presence);
        }
        declaration.unresolved.iter().for_each(|reason| self.mark_unresolved(&declaration.name, reason));
        match &declaration.body {
            Body::Message(fields) => {
                let mut message = self.build_message(index, fields);
                symbol.children.iter().for_each(|&child_index| self.add_symbol(child_index, &mut message, services));
                parent.nested_type.push(message);
            }
            Body::Enum(values) if values.is_empty() => {
                self.mark_unresolved(&declaration.name, "the enum has no known values, so it is omitted")
            }
            Body::Enum(values) => parent.enum_type.push(self.build_enum(index, values)),
            Body::Service(methods) => services.push(self.build_service(&declaration.name, methods)),
            Body::Extension(extendee, field) => {
                let name = get_short_name(&declaration.name).to_owned();
                let field = Field {
                    name,
                    cardinality: if field.cardinality == Cardinality::Repeated {
                        Cardinality::Repeated
                    } else {
                        Cardinality::Singular
                    },
                    json_name: None,
                    ..field.clone()
                };
                match self.table.resolve_message(extendee).filter(|_| !matches!(field.r#type, FieldType::Map(..))) {
                    Some(extendee) => {
                        let extension =
                            self.build_field(declaration, get_parent_scope(&declaration.name), &field, parent);
                        parent.extension.extend(
                            extension.map(|it| model::Field { extendee: Some(format!(".{}", extendee.name)), ..it }),
                        );
                    }
                    None => self.mark_unresolved(
                        &declaration.name,
                        "the extended message is unknown, so the extension is omitted",
                    ),
                }
            }
        }
    }

    fn build_message(&mut self, index: usize, fields: &[Field<'a>]) -> model::Message {
        let declaration = &self.table.symbols[index].declaration;
        let scope = &declaration.name;
        let mut message = model::Message { name: get_short_name(scope).to_owned(), ..model::Message::default() };
        let (mut numbers, mut oneof_indices) = (HashSet::default(), HashMap::new());
        for field in fields {
            if !numbers.insert(field.number) {
                let reason = format!("another field has its number {}, so it is omitted", field.number);
                self.mark_unresolved(&join_name(scope, &field.name), reason);
                continue;
            }
            let field = Field { name: self.allocate_name(scope, &field.name), ..field.clone() };
            let Some(mut proto) = self.build_field(declaration, scope, &field, &mut message) else { continue };
            if let Some(oneof) = field.oneof.filter(|_| proto.label == Label::Optional) {
                proto.proto3_optional = None;
                proto.oneof_index = Some(*oneof_indices.entry(oneof).or_insert_with_key(|oneof| {
                    message
                        .oneof_decl
                        .push(model::Oneof { name: self.allocate_name(scope, oneof), ..Default::default() });
                    message.oneof_decl.len() as i32 - 1
                }));
            }
            message.field.push(proto);
        }
        group_oneof_members(&mut message.field);
        for field in message.field.iter_mut().filter(|field| field.proto3_optional.is_some()) {
            field.oneof_index = Some(message.oneof_decl.len() as i32);
            let name = self.names.allocate_name(scope, &format!("_{}", field.name.trim_start_matches('_')));
            message.oneof_decl.push(model::Oneof { name, ..Default::default() });
        }
        let extension_numbers =
            self.extension_numbers.get(&index).into_iter().flatten().filter(|it| !numbers.contains(it));
        message.extension_range =
            extension_numbers.map(|&start| model::Range { start, end: start + 1, ..Default::default() }).collect();
        message
    }

    /// Builds a field or extension of `scope`, and adds the entry type of a map to `parent`.
    fn build_field(
        &mut self,
        declaration: &Declaration,
        scope: &str,
        field: &Field<'a>,
        parent: &mut model::Message,
    ) -> Option<model::Field> {
        let symbol = join_name(scope, &field.name);
        let mut proto = model::Field {
            name: field.name.clone(),
            number: field.number,
            json_name: field.json_name.clone(),
            ..Default::default()
        };
        let typing = if is_valid_number(field.number) {
            self.set_field_type(scope, &symbol, &field.r#type, &mut proto, parent)
        } else {
            Err("its number is invalid")
        };
        let target = typing
            .inspect_err(|reason| self.mark_unresolved(&symbol, format!("field {} is omitted: {reason}", field.number)))
            .ok()?;
        match field.cardinality {
            _ if proto.is_repeated() => {}
            Cardinality::Singular => {}
            Cardinality::Optional => proto.proto3_optional = self.is_proto3.then_some(true),
            Cardinality::Required => proto.label = Label::Required,
            Cardinality::Repeated => proto.label = Label::Repeated,
        }
        if let Some(is_packed) =
            field.is_packed.or(declaration.is_proto3).filter(|&is_packed| is_packed != self.is_proto3)
            && proto.is_repeated()
            && proto.field_type().is_packable()
        {
            proto.options.push_field(wire::Field { number: tag::PACKED, value: wire::Value::Varint(is_packed.into()) });
        }
        if field.default != Value::Unknown && !proto.is_repeated() {
            let default = match &target {
                Some(target) if proto.field_type() == Type::Enum => self.find_value_name(target, field.default),
                _ => format_default(proto.field_type(), field.default),
            };
            proto.default_value = default.map(|text| text.into_bytes().into());
            if proto.default_value.is_none() {
                self.mark_unresolved(&symbol, "its default value is unknown");
            }
        }
        Some(proto)
    }

    /// Sets the type of `proto`, and returns the message or enum. Returns the reason if the field must be omitted.
    fn set_field_type(
        &mut self,
        scope: &str,
        symbol: &str,
        field_type: &FieldType<'a>,
        proto: &mut model::Field,
        parent: &mut model::Message,
    ) -> Result<Option<Target>, &'static str> {
        let target = self.table.resolve_field_type(field_type).map(|(target, _)| target);
        proto.type_name = target.as_ref().map(|target| format!(".{}", target.name));
        proto.r#type = Some(match (field_type, &target) {
            (FieldType::Scalar(scalar_type), _) => *scalar_type,
            (FieldType::Message(_), Some(_)) => Type::Message,
            (FieldType::Enum(_), Some(_)) => Type::Enum,
            (FieldType::Message(_), None) => {
                self.mark_unresolved(symbol, "its message type is unknown, so it is declared as bytes");
                Type::Bytes
            }
            (FieldType::Enum(_), None) => {
                self.mark_unresolved(symbol, "its enum type is unknown, so it is declared as int32");
                Type::Int32
            }
            (FieldType::Group(_), Some(Target { name, symbol_index: Some(_) }))
                if get_parent_scope(name) == scope
                    && get_short_name(name).to_ascii_lowercase() == proto.name
                    && get_short_name(name).starts_with(|first: char| first.is_ascii_uppercase()) =>
            {
                Type::Group
            }
            (FieldType::Group(_), _) => return Err("it has the delimited encoding, but is not a proto2 group"),
            (FieldType::Map(key_type, value_type), _) => {
                let entry = self.build_map_entry(scope, symbol, *key_type, value_type)?;
                proto.type_name = Some(format!(".{}", join_name(scope, &entry.name)));
                proto.label = Label::Repeated;
                parent.nested_type.push(entry);
                Type::Message
            }
            (FieldType::Unknown, _) => return Err("its type is unknown"),
        });
        Ok(target)
    }

    fn build_map_entry(
        &mut self,
        scope: &str,
        symbol: &str,
        key_type: Type,
        value_type: &FieldType<'a>,
    ) -> Result<model::Message, &'static str> {
        if matches!(key_type, Type::Float | Type::Double | Type::Bytes)
            || matches!(value_type, FieldType::Map(..) | FieldType::Group(_))
        {
            return Err("its key or value type is invalid for a map");
        }
        let name: String = to_camel_case(get_short_name(symbol), true).chain("Entry".chars()).collect();
        let mut entry = model::Message { name, ..Default::default() };
        let key = model::Field { name: "key".into(), number: 1, r#type: Some(key_type), ..Default::default() };
        let mut value = model::Field { name: "value".into(), number: 2, ..Default::default() };
        let target = self.set_field_type(scope, symbol, value_type, &mut value, &mut entry)?;
        if let Some(index) = target.and_then(|target| target.symbol_index)
            && matches!(&self.table.symbols[index].declaration.body, Body::Enum(values) if values[0].1 != 0)
        {
            self.mark_unresolved(symbol, "the first value of its enum is not 0, so its values are declared as int32");
            (value.r#type, value.type_name) = (Some(Type::Int32), None);
        }
        entry.field = vec![key, value];
        entry.options.set_flag(tag::MAP_ENTRY);
        if self.names.reserve_name(scope, &entry.name) { Ok(entry) } else { Err("the name of its map entry is in use") }
    }

    /// Returns the name of the value of the enum `target` that has the name or number `value`.
    fn find_value_name(&self, target: &Target, value: Value) -> Option<String> {
        let is_match = |name: &str, number: i32| value.as_str() == Some(name) || value.as_i32() == Some(number);
        if let Some(model::Declaration::Enum(enumeration)) = find_well_known_type(&target.name) {
            return enumeration.value.iter().find(|it| is_match(&it.name, it.number)).map(|it| it.name.clone());
        }
        let Body::Enum(values) = &self.table.symbols[target.symbol_index?].declaration.body else { return None };
        let position = values.iter().position(|(name, number)| is_match(name, *number))?;
        Some(self.names.enum_value_names[target.symbol_index?][position].clone())
    }

    fn build_enum(&mut self, index: usize, values: &[(String, i32)]) -> model::Enum {
        let name = get_short_name(&self.table.symbols[index].declaration.name).to_owned();
        let (mut enumeration, mut numbers) = (model::Enum { name, ..Default::default() }, HashSet::default());
        for (&(ref original_name, number), name) in values.iter().zip(&self.names.enum_value_names[index]) {
            if name != original_name {
                self.reconstruction.losses.insert(Loss::EnumValueNames);
            }
            if !numbers.insert(number) {
                enumeration.options.set_flag(tag::ALLOW_ALIAS);
            }
            enumeration.value.push(model::EnumValue { name: name.clone(), number, ..Default::default() });
        }
        enumeration
    }

    fn build_service(&mut self, scope: &str, methods: &[Method<'a>]) -> model::Service {
        let build_method = |method: &Method<'a>| {
            let name = self.allocate_name(scope, &method.name);
            let [input_type, output_type] =
                [(&method.input, "request"), (&method.output, "response")].map(|(reference, role)| {
                    self.table.resolve_message(reference).map(|target| format!(".{}", target.name)).unwrap_or_else(
                        || {
                            self.mark_unresolved(&join_name(scope, &name), format!("its {role} type is unknown"));
                            UNRESOLVED_MESSAGE_NAME.to_owned()
                        },
                    )
                });
            let mut proto = model::Method {
                name,
                input_type,
                output_type,
                client_streaming: method.is_client_streaming.then_some(true),
                server_streaming: method.is_server_streaming.then_some(true),
                ..Default::default()
            };
            if let Some(level @ 1..=2) = method.idempotency_level {
                proto.options.push_field(wire::Field {
                    number: tag::IDEMPOTENCY_LEVEL,
                    value: wire::Value::Varint(level as u64),
                });
            }
            proto
        };
        let method = methods.iter().map(build_method).collect();
        model::Service { name: get_short_name(scope).to_owned(), method, ..Default::default() }
    }
}

fn is_valid_number(number: i32) -> bool {
    matches!(number, 1..19_000 | 20_000..=536_870_911)
}

/// Moves the members of each oneof next to its first member, as compilers require.
fn group_oneof_members(fields: &mut Vec<model::Field>) {
    let mut first_positions = HashMap::new();
    let add_position = |(position, field): (usize, model::Field)| {
        (field.oneof_index.map_or(position, |index| *first_positions.entry(index).or_insert(position)), field)
    };
    let mut positioned_fields: Vec<_> = fields.drain(..).enumerate().map(add_position).collect();
    positioned_fields.sort_by_key(|&(position, _)| position);
    fields.extend(positioned_fields.into_iter().map(|(_, field)| field));
}
