//! Iterators and visitors over the declarations in a file.

use super::enums::Type;
use super::messages::{Enum, Field, FileProto, Message, Service};
use super::names::{get_parent_scope, join_name};
use super::options::{EncodedOptions, OptionTarget};

/// A declaration that has a full name.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Declaration<'a> {
    Message(&'a Message),
    Enum(&'a Enum),
    Service(&'a Service),
    Extension(&'a Field),
}

/// The kind of symbol that a type name must resolve to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExpectedSymbolKind {
    Message,
    Enum,
    /// The descriptor does not specify the kind; the linker determines it.
    MessageOrEnum,
    Extendee,
}

impl ExpectedSymbolKind {
    pub fn from_field(field: &Field) -> Self {
        match field.r#type {
            None => Self::MessageOrEnum,
            Some(Type::Enum) => Self::Enum,
            Some(_) => Self::Message,
        }
    }

    pub fn accepts_declaration(self, item: Declaration<'_>) -> bool {
        match item {
            Declaration::Message(_) => self != Self::Enum,
            Declaration::Enum(_) => matches!(self, Self::Enum | Self::MessageOrEnum),
            Declaration::Service(_) | Declaration::Extension(_) => false,
        }
    }
}

impl<'a> Declaration<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Message(message) => &message.name,
            Self::Enum(enumeration) => &enumeration.name,
            Self::Service(service) => &service.name,
            Self::Extension(field) => &field.name,
        }
    }

    /// Returns the keyword for this kind of declaration.
    pub fn get_keyword(self) -> &'static str {
        self.into()
    }

    /// Iterates over the names that this declaration adds to its scope: an enum's values are its siblings.
    pub(crate) fn iter_sibling_names(self) -> impl Iterator<Item = &'a str> {
        let values = if let Self::Enum(enumeration) = self { &enumeration.value[..] } else { &[] };
        values.iter().map(|value| value.name.as_str()).chain([self.name()])
    }

    /// A message's fields, or an extension itself.
    pub fn fields(self) -> &'a [Field] {
        match self {
            Self::Message(message) => &message.field,
            Self::Extension(field) => std::slice::from_ref(field),
            Self::Enum(_) | Self::Service(_) => &[],
        }
    }

    /// Iterates over the type names in this declaration as written, excluding nested declarations.
    pub(crate) fn iter_type_references(self) -> impl Iterator<Item = (&'a str, ExpectedSymbolKind)> {
        let methods = if let Self::Service(service) = self { &service.method[..] } else { &[] };
        let field_references = self.fields().iter().flat_map(|field| {
            let extendee = field.extendee.as_deref().map(|name| (name, ExpectedSymbolKind::Extendee));
            extendee
                .into_iter()
                .chain(field.type_name.as_deref().map(|name| (name, ExpectedSymbolKind::from_field(field))))
        });
        let method_references = methods.iter().flat_map(|method| [&method.input_type, &method.output_type]);
        field_references.chain(method_references.map(|name| (name.as_str(), ExpectedSymbolKind::Message)))
    }

    /// Visits the options of this declaration and its members, excluding nested declarations.
    pub(crate) fn for_each_options(self, mut visit: impl FnMut(OptionTarget, &'a EncodedOptions)) {
        self.fields().iter().for_each(|field| visit(OptionTarget::Field, &field.options));
        match self {
            Self::Message(message) => {
                visit(OptionTarget::Message, &message.options);
                message.oneof_decl.iter().for_each(|oneof| visit(OptionTarget::Oneof, &oneof.options));
                message.extension_range.iter().for_each(|range| visit(OptionTarget::ExtensionRange, &range.options));
            }
            Self::Enum(enumeration) => {
                visit(OptionTarget::Enum, &enumeration.options);
                enumeration.value.iter().for_each(|value| visit(OptionTarget::EnumValue, &value.options));
            }
            Self::Service(service) => {
                visit(OptionTarget::Service, &service.options);
                service.method.iter().for_each(|method| visit(OptionTarget::Method, &method.options));
            }
            Self::Extension(_) => {}
        }
    }
}

impl Message {
    /// The declarations directly inside this message.
    pub fn iter_children(&self) -> impl Iterator<Item = Declaration<'_>> {
        let messages = self.nested_type.iter().map(Declaration::Message);
        messages
            .chain(self.enum_type.iter().map(Declaration::Enum))
            .chain(self.extension.iter().map(Declaration::Extension))
    }
}

impl FileProto {
    pub fn iter_top_level(&self) -> impl Iterator<Item = Declaration<'_>> {
        let types =
            self.message_type.iter().map(Declaration::Message).chain(self.enum_type.iter().map(Declaration::Enum));
        types
            .chain(self.service.iter().map(Declaration::Service))
            .chain(self.extension.iter().map(Declaration::Extension))
    }

    /// Every declaration with its full name, each message before those nested in it.
    pub fn list_symbols(&self) -> Vec<(String, Declaration<'_>)> {
        let qualify_item = |scope: &str, item| (join_name(scope, Declaration::name(item)), item);
        let mut symbols: Vec<_> = self.iter_top_level().map(|item| qualify_item(self.package(), item)).collect();
        let mut next_index = 0;
        while let Some((name, item)) = symbols.get(next_index) {
            if let Declaration::Message(message) = *item {
                let children: Vec<_> = message.iter_children().map(|child| qualify_item(name, child)).collect();
                symbols.extend(children);
            }
            next_index += 1;
        }
        symbols
    }

    /// Every declaration, in the order of [`Self::list_symbols`].
    pub fn list_declarations(&self) -> Vec<Declaration<'_>> {
        let mut items: Vec<_> = self.iter_top_level().collect();
        let mut next_index = 0;
        while let Some(&item) = items.get(next_index) {
            if let Declaration::Message(message) = item {
                items.extend(message.iter_children());
            }
            next_index += 1;
        }
        items
    }

    pub(crate) fn for_each_options<'a>(&'a self, mut visit: impl FnMut(OptionTarget, &'a EncodedOptions)) {
        visit(OptionTarget::File, &self.options);
        self.list_declarations().into_iter().for_each(|item| item.for_each_options(&mut visit));
    }

    /// Visits every message with its full name, each before those nested in it.
    pub(crate) fn for_each_message_mut(&mut self, mut visit: impl FnMut(&str, &mut Message)) {
        fn visit_messages(scope: &str, messages: &mut [Message], visit: &mut impl FnMut(&str, &mut Message)) {
            for message in messages {
                let name = join_name(scope, &message.name);
                visit(&name, message);
                visit_messages(&name, &mut message.nested_type, visit);
            }
        }
        visit_messages(self.package.as_deref().unwrap_or_default(), &mut self.message_type, &mut visit);
    }

    /// Visits every field and extension with the scope that it is declared in.
    pub(crate) fn for_each_field_mut(&mut self, mut visit: impl FnMut(&str, &mut Field)) {
        let package = self.package.as_deref().unwrap_or_default();
        self.extension.iter_mut().for_each(|field| visit(package, field));
        self.for_each_message_mut(|name, message| {
            message.field.iter_mut().chain(&mut message.extension).for_each(|field| visit(name, field));
        });
    }

    /// Visits every enum with the scope that it is declared in.
    pub(crate) fn for_each_enum_mut(&mut self, mut visit: impl FnMut(&str, &mut Enum)) {
        let package = self.package.as_deref().unwrap_or_default();
        self.enum_type.iter_mut().for_each(|enumeration| visit(package, enumeration));
        self.for_each_message_mut(|name, message| {
            message.enum_type.iter_mut().for_each(|nested_enum| visit(name, nested_enum))
        });
    }

    /// Visits every type name with its scope. `visit` may narrow the expected symbol kind.
    pub(crate) fn for_each_reference_mut(&mut self, mut visit: impl FnMut(&str, &mut String, &mut ExpectedSymbolKind)) {
        self.for_each_field_mut(|scope, field| {
            if let Some(extendee) = &mut field.extendee {
                visit(scope, extendee, &mut ExpectedSymbolKind::Extendee);
            }
            let mut expected_kind = ExpectedSymbolKind::from_field(field);
            if let Some(name) = &mut field.type_name {
                visit(scope, name, &mut expected_kind);
                match expected_kind {
                    ExpectedSymbolKind::Enum => field.r#type = Some(Type::Enum),
                    ExpectedSymbolKind::Message => _ = field.r#type.get_or_insert(Type::Message),
                    ExpectedSymbolKind::MessageOrEnum | ExpectedSymbolKind::Extendee => {}
                }
            }
        });
        let package = self.package.as_deref().unwrap_or_default();
        for method in self.service.iter_mut().flat_map(|service| &mut service.method) {
            visit(package, &mut method.input_type, &mut ExpectedSymbolKind::Message);
            visit(package, &mut method.output_type, &mut ExpectedSymbolKind::Message);
        }
    }

    /// Visits all options, each with the scope in which its names are resolved.
    pub(crate) fn for_each_options_mut(&mut self, mut visit: impl FnMut(&str, OptionTarget, &mut EncodedOptions)) {
        self.for_each_field_mut(|scope, field| visit(scope, OptionTarget::Field, &mut field.options));
        self.for_each_message_mut(|name, message| {
            let scope = get_parent_scope(name);
            visit(scope, OptionTarget::Message, &mut message.options);
            message.oneof_decl.iter_mut().for_each(|oneof| visit(name, OptionTarget::Oneof, &mut oneof.options));
            message
                .extension_range
                .iter_mut()
                .for_each(|range| visit(scope, OptionTarget::ExtensionRange, &mut range.options));
        });
        self.for_each_enum_mut(|scope, enumeration| {
            visit(scope, OptionTarget::Enum, &mut enumeration.options);
            enumeration.value.iter_mut().for_each(|value| visit(scope, OptionTarget::EnumValue, &mut value.options));
        });
        let package = self.package.as_deref().unwrap_or_default();
        visit(package, OptionTarget::File, &mut self.options);
        for service in &mut self.service {
            visit(package, OptionTarget::Service, &mut service.options);
            service.method.iter_mut().for_each(|method| visit(package, OptionTarget::Method, &mut method.options));
        }
    }

    /// Retains the top-level declarations whose short name passes `should_retain`.
    pub(crate) fn retain_top_level(&mut self, should_retain: impl Fn(&str) -> bool) {
        self.message_type.retain(|message| should_retain(&message.name));
        self.enum_type.retain(|enumeration| should_retain(&enumeration.name));
        self.service.retain(|service| should_retain(&service.name));
        self.extension.retain(|field| should_retain(&field.name));
    }

    /// Retains the extensions, including nested ones, for which `should_retain(scope, field)` is true.
    pub(crate) fn retain_extensions(&mut self, mut should_retain: impl FnMut(&str, &Field) -> bool) {
        let package = self.package.as_deref().unwrap_or_default();
        self.extension.retain(|field| should_retain(package, field));
        self.for_each_message_mut(|name, message| message.extension.retain(|field| should_retain(name, field)));
    }
}
