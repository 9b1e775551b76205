//! Reduces a descriptor set to an [`Outline`].

use std::collections::{BTreeMap, HashSet};

use schema::model::{self, FileProto, Label, OptionTarget, Syntax, Type, get_parent_scope};
use schema::{DescriptorFile, DescriptorSet, Features, Loss, Origin};
use wire::{Fields, Value};

use super::change::SymbolKind;
use super::losses::Losses;
use super::outline::{Declaration, FieldDetail, Member, MemberDetail, MemberKey, Outline, RpcDetail, ValueDetail};

const FIELD_DEPRECATED: u32 = 3;
const VALUE_DEPRECATED: u32 = 1;
/// The extension `pb.enumvalue.json`, a message whose only field is the name.
const VALUE_JSON: u32 = 998;
const METHOD_DEPRECATED: u32 = 33;
const IDEMPOTENCY_LEVEL: u32 = 34;

pub fn build_outline(set: &DescriptorSet) -> Outline {
    let mut outline = Outline::default();
    set.files().iter().for_each(|file| add_file(&mut outline, file));
    outline
}

fn add_file(outline: &mut Outline, file: &DescriptorFile) {
    let (original, is_placeholder) = (file.proto(), file.is_placeholder());
    let is_supplied = file.origin() == Origin::Supplied || is_placeholder;
    let reconstruction = file.reconstruction();
    let losses = reconstruction.iter().flat_map(|reconstruction| &reconstruction.losses);
    let losses = losses.fold(Losses::default(), |losses, &loss| losses | loss.into());
    if is_supplied {
        outline.supplied_files.insert(file.name().into());
    } else if reconstruction.is_some() {
        let package_losses = outline.losses_by_package.entry(original.package().into()).or_default();
        *package_losses = *package_losses | losses;
    } else {
        outline.packages.insert(file.name().into(), original.package().into());
    }
    let syntax = original.syntax();
    let lowered_proto = syntax.is_editions().then(|| schema::lower_to_proto2(original));
    let unresolved = reconstruction.iter().flat_map(|reconstruction| &reconstruction.unresolved);
    let lowered_file = LoweredFile {
        proto: lowered_proto.as_ref().unwrap_or(original),
        syntax,
        features: Features::from_file(original),
        unresolved_symbols: unresolved.map(|unresolved| unresolved.symbol.as_str()).collect(),
    };
    let mut omitted_symbols = lowered_file.unresolved_symbols.clone();
    for ((symbol, item), original_item) in
        lowered_file.proto.list_symbols().into_iter().zip(original.list_declarations())
    {
        let (kind, key, name) = match item {
            model::Declaration::Message(_) => (SymbolKind::Message, symbol.clone(), symbol.as_str()),
            model::Declaration::Enum(_) => (SymbolKind::Enum, symbol.clone(), symbol.as_str()),
            model::Declaration::Service(_) => (SymbolKind::Service, symbol.clone(), symbol.as_str()),
            model::Declaration::Extension(_) if is_supplied => continue,
            model::Declaration::Extension(field) => {
                (SymbolKind::Extension, format!("extend {}", field.extendee()), field.extendee())
            }
        };
        let declaration = outline.declarations.entry(key).or_insert_with(|| Declaration {
            kind,
            name: name.into(),
            file: file.name().into(),
            package: original.package().into(),
            losses,
            is_supplied,
            is_placeholder,
            is_map_entry: false,
            is_message_set: false,
            is_closed: false,
            is_in_scope: true,
            members: BTreeMap::new(),
            numbers: BTreeMap::new(),
            first_value: String::new(),
            reserved_numbers: Vec::new(),
            reserved_names: Vec::new(),
        });
        lowered_file.fill_declaration(declaration, &symbol, item, original_item);
        if !omitted_symbols.is_empty() && kind != SymbolKind::Extension {
            declaration.members.values().for_each(|member| _ = omitted_symbols.remove(member.symbol.as_str()));
        }
    }
    // What remains is an incomplete declaration, or a member that the reconstruction omitted from its parent.
    for symbol in omitted_symbols {
        let key = if outline.declarations.contains_key(symbol) { symbol } else { get_parent_scope(symbol) };
        if let Some(declaration) = outline.declarations.get_mut(key) {
            declaration.losses = declaration.losses | Loss::UnusedMembers.into();
        }
    }
}

fn add_enum_value(declaration: &mut Declaration, value: &model::EnumValue) {
    let source = format!("{} = {};", value.name, value.number);
    let key = MemberKey::Number(value.number);
    if let Some(Member { source: first_source, detail: MemberDetail::Value(detail), .. }) =
        declaration.members.get_mut(&key)
    {
        *first_source += &format!(" {source}");
        detail.aliases.push(value.name.clone());
        return;
    }
    let json_option = find_bytes(value.options.as_bytes(), VALUE_JSON);
    let custom_json_name = json_option.and_then(|option| Some(String::from_utf8_lossy(find_bytes(option, 1)?).into()));
    let member = Member {
        name: value.name.clone(),
        symbol: format!("{}.{}", declaration.name, value.name),
        is_deprecated: value.options.get_flag(VALUE_DEPRECATED) == Some(true),
        is_unresolved: false,
        source,
        detail: MemberDetail::Value(ValueDetail { aliases: Vec::new(), custom_json_name }),
    };
    declaration.members.insert(key, member);
}

fn find_bytes(message: &[u8], number: u32) -> Option<&[u8]> {
    let field = Fields::new(message).flatten().filter(|field| field.number == number).last()?;
    if let Value::Bytes(bytes) = field.value { Some(bytes) } else { None }
}

/// One file, with editions lowered so that its fields have explicit labels and group types.
struct LoweredFile<'a> {
    proto: &'a FileProto,
    syntax: Syntax,
    features: Features,
    unresolved_symbols: HashSet<&'a str>,
}

impl LoweredFile<'_> {
    /// `original_item` is `item` before lowering, which still has its features.
    fn fill_declaration(
        &self,
        declaration: &mut Declaration,
        symbol: &str,
        item: model::Declaration,
        original_item: model::Declaration,
    ) {
        let resolve_field_features =
            |index: usize| self.features.apply_overrides(OptionTarget::Field, &original_item.fields()[index].options);
        match item {
            model::Declaration::Message(message) => {
                declaration.is_map_entry = message.is_map_entry();
                declaration.is_message_set = message.is_message_set();
                declaration.reserved_numbers = message.iter_reserved_numbers().collect();
                declaration.reserved_names = message.reserved_name.clone();
                let entries = message.nested_type.iter().filter(|nested_type| nested_type.is_map_entry());
                let entries: BTreeMap<_, _> =
                    entries.map(|entry| (format!("{symbol}.{}", entry.name), entry)).collect();
                for (index, field) in message.field.iter().enumerate() {
                    let (oneof, entry) = (message.find_oneof(field), entries.get(field.type_name()).copied());
                    let (symbol, features) = (format!("{symbol}.{}", field.name), resolve_field_features(index));
                    let member = self.build_field_member(symbol, field, features, oneof, entry);
                    declaration.members.insert(MemberKey::Number(field.number), member);
                    declaration.numbers.insert(field.name.clone(), field.number);
                }
            }
            model::Declaration::Enum(enumeration) => {
                declaration.reserved_numbers = enumeration.iter_reserved_numbers().collect();
                declaration.reserved_names = enumeration.reserved_name.clone();
                declaration.first_value = enumeration.value.first().map(|value| value.name.clone()).unwrap_or_default();
                if let model::Declaration::Enum(original) = original_item {
                    declaration.is_closed =
                        self.features.apply_overrides(OptionTarget::Enum, &original.options).is_enum_closed();
                }
                for value in &enumeration.value {
                    declaration.numbers.insert(value.name.clone(), value.number);
                    add_enum_value(declaration, value);
                }
            }
            model::Declaration::Service(service) => {
                let methods = service
                    .method
                    .iter()
                    .map(|rpc| (MemberKey::Name(rpc.name.clone()), self.build_rpc_member(symbol, rpc)));
                declaration.members = methods.collect();
            }
            model::Declaration::Extension(field) => {
                let member = self.build_field_member(symbol.into(), field, resolve_field_features(0), None, None);
                let member = Member { name: symbol.into(), ..member };
                declaration.members.entry(MemberKey::Number(field.number)).or_insert(member);
            }
        }
    }

    fn build_field_member(
        &self,
        symbol: String,
        field: &model::Field,
        features: Features,
        oneof: Option<&model::Oneof>,
        map_entry: Option<&model::Message>,
    ) -> Member {
        let has_optional_keyword =
            field.proto3_optional == Some(true) || (self.syntax == Syntax::Proto2 && oneof.is_none());
        let has_presence = !field.is_repeated()
            && (features.has_explicit_presence()
                || field.oneof_index.is_some()
                || field.extendee.is_some()
                || field.field_type().is_message());
        let scalar_fields = map_entry.map_or(std::slice::from_ref(field), |entry| &entry.field);
        let has_string = scalar_fields.iter().any(|field| field.field_type() == Type::String);
        let default_value = field.default_value.as_deref().map(|value| String::from_utf8_lossy(value).into_owned());
        let type_text = match map_entry.map(|entry| &entry.field[..]) {
            Some([key, value]) => format!("map<{}, {}>", self.format_type(key), self.format_type(value)),
            _ if field.label == Label::Optional && !has_optional_keyword => self.format_type(field),
            _ => format!("{} {}", field.label.keyword(), self.format_type(field)),
        };
        let option = match &default_value {
            Some(text) if field.field_type() == Type::String => format!(" [default = {text:?}]"),
            Some(text) => format!(" [default = {text}]"),
            None => String::new(),
        };
        let source = format!("{type_text} {} = {}{option};", field.name, field.number);
        Member {
            name: field.name.clone(),
            is_unresolved: self.unresolved_symbols.contains(symbol.as_str()),
            symbol,
            source: oneof.map(|oneof| format!("oneof {} {{ {source} }}", oneof.name)).unwrap_or(source),
            is_deprecated: field.options.get_flag(FIELD_DEPRECATED) == Some(true),
            detail: MemberDetail::Field(FieldDetail {
                label: field.label,
                kind: field.field_type(),
                type_name: field.type_name().into(),
                oneof: oneof.map(|oneof| oneof.name.clone()),
                has_presence,
                is_utf8_validated: has_string.then(|| features.is_utf8_validated()),
                default_value,
                json_name: field.get_json_name().into_owned(),
            }),
        }
    }

    fn build_rpc_member(&self, service: &str, method: &model::Method) -> Member {
        let idempotency_level = method.options.iter_fields().filter(|option| option.number == IDEMPOTENCY_LEVEL).last();
        let rpc = RpcDetail {
            input: method.input_type.trim_start_matches('.').into(),
            output: method.output_type.trim_start_matches('.').into(),
            is_client_streaming: method.client_streaming == Some(true),
            is_server_streaming: method.server_streaming == Some(true),
            idempotency_level: if let Some(Value::Varint(level)) = idempotency_level.map(|option| option.value) {
                level
            } else {
                0
            },
        };
        let format_message_type =
            |is_streaming, name| format!("{}{}", if is_streaming { "stream " } else { "" }, self.strip_package(name));
        let (input, output) = (
            format_message_type(rpc.is_client_streaming, &rpc.input),
            format_message_type(rpc.is_server_streaming, &rpc.output),
        );
        let symbol = format!("{service}.{}", method.name);
        Member {
            name: method.name.clone(),
            is_unresolved: self.unresolved_symbols.contains(symbol.as_str()),
            symbol,
            source: format!("rpc {}({input}) returns ({output});", method.name),
            is_deprecated: method.options.get_flag(METHOD_DEPRECATED) == Some(true),
            detail: MemberDetail::Rpc(rpc),
        }
    }

    fn format_type(&self, field: &model::Field) -> String {
        match field.field_type() {
            Type::Message | Type::Enum => self.strip_package(field.type_name()).into(),
            Type::Group => format!("group {}", self.strip_package(field.type_name())),
            scalar => scalar.keyword().into(),
        }
    }

    fn strip_package<'n>(&self, name: &'n str) -> &'n str {
        name.strip_prefix(self.proto.package()).and_then(|remaining| remaining.strip_prefix('.')).unwrap_or(name)
    }
}
