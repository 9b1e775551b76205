//! The scrubbing action for each field, precomputed from the schema and shared by both codecs.

use std::collections::{BTreeMap, HashMap};

use prost_reflect::{DescriptorPool, FieldDescriptor, Kind};
use recording::Direction;

use crate::is_credential_name;

/// The responses that describe an account. Every string in them is emptied.
#[derive(Clone, Copy, Default)]
pub struct PrivateResponses {
    pub path_prefixes: &'static [&'static str],
    /// The full names of the messages whose own strings are retained in such a response.
    pub public_messages: &'static [&'static str],
}

/// The field numbers of a map entry.
pub(super) const MAP_KEY: u32 = 1;
pub(super) const MAP_VALUE: u32 = 2;

pub struct ScrubPlan {
    private_responses: PrivateResponses,
    messages: Vec<MessageRules>,
    /// The indexes in `messages` of the request and response types, keyed by method path.
    methods: BTreeMap<String, (usize, usize)>,
}

struct MessageRules {
    rules_by_number: BTreeMap<u32, FieldRule>,
    /// Keyed by both the proto name and the JSON name.
    rules_by_name: HashMap<String, FieldRule>,
    /// Whether this message or a nested one has a credential field.
    contains_credential: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldRule {
    Credential,
    /// A credential in a wrapper message, such as a `StringValue`.
    WrappedCredential,
    Text,
    PublicText,
    Number,
    RepeatedNumber,
    Message(usize),
    /// Encoded as a message in protobuf, but in JSON its keys are values, not field names.
    Map(usize),
    /// A map from strings to strings, such as headers, in which a key can name a credential.
    TextMap(usize),
}

/// The context of the message being scrubbed.
#[derive(Clone, Copy)]
pub(super) struct MessageScope<'p> {
    plan: &'p ScrubPlan,
    /// `None` inside a field or method that the schema lacks.
    message: Option<&'p MessageRules>,
    pub is_private: bool,
    /// The enclosing bytes were searched and contain no secret, so nested text needs no search.
    pub is_searched: bool,
}

/// The action to apply to a field.
pub(super) enum FieldAction<'p> {
    /// Replace the value with the placeholder.
    Replace,
    Clear,
    /// Remove credentials from its text.
    Redact,
    /// Preserve numeric values, packed or unpacked.
    KeepNumbers {
        is_repeated: bool,
    },
    ScrubMessage(MessageScope<'p>),
    ScrubMap {
        entry: MessageScope<'p>,
        is_text: bool,
    },
}

impl ScrubPlan {
    pub fn new(pool: &DescriptorPool, private_responses: PrivateResponses) -> Self {
        let message_indexes: HashMap<_, _> = pool
            .all_messages()
            .enumerate()
            .map(|(index, descriptor)| (descriptor.full_name().to_owned(), index))
            .collect();
        let mut messages = Vec::new();
        for descriptor in pool.all_messages() {
            let mut message = MessageRules {
                rules_by_number: BTreeMap::new(),
                rules_by_name: HashMap::new(),
                contains_credential: false,
            };
            for field in descriptor.fields() {
                let rule = FieldRule::from_field(&field, &message_indexes, private_responses);
                message.rules_by_number.insert(field.number(), rule);
                message.rules_by_name.extend([field.name(), field.json_name()].map(|name| (name.to_owned(), rule)));
            }
            messages.push(message);
        }
        propagate_contains_credential(&mut messages);
        let mut methods = BTreeMap::new();
        for service in pool.services() {
            for method in service.methods() {
                let type_indexes =
                    (message_indexes[method.input().full_name()], message_indexes[method.output().full_name()]);
                methods.insert(format!("/{}/{}", service.full_name(), method.name()), type_indexes);
            }
        }
        Self { private_responses, messages, methods }
    }

    pub fn has_method(&self, path: &str) -> bool {
        self.methods.contains_key(path)
    }

    pub(super) fn get_root_scope(&self, path: &str, direction: Direction) -> MessageScope<'_> {
        let is_response = direction == Direction::Response;
        let message_index =
            self.methods.get(path).map(|&(request, response)| if is_response { response } else { request });
        let is_private =
            is_response && self.private_responses.path_prefixes.iter().any(|prefix| path.starts_with(prefix));
        MessageScope {
            plan: self,
            message: message_index.map(|message_index| &self.messages[message_index]),
            is_private,
            is_searched: false,
        }
    }
}

/// Iterates to a fixed point, because message types form cycles.
fn propagate_contains_credential(messages: &mut [MessageRules]) {
    loop {
        let mut has_changed = false;
        for index in 0..messages.len() {
            let contains_credential = messages[index].rules_by_number.values().any(|&rule| match rule {
                FieldRule::Message(inner_index) | FieldRule::Map(inner_index) => {
                    messages[inner_index].contains_credential
                }
                rule => matches!(rule, FieldRule::Credential | FieldRule::WrappedCredential | FieldRule::TextMap(_)),
            });
            if contains_credential && !messages[index].contains_credential {
                messages[index].contains_credential = true;
                has_changed = true;
            }
        }
        if !has_changed {
            return;
        }
    }
}

impl FieldRule {
    fn from_field(
        field: &FieldDescriptor,
        message_indexes: &HashMap<String, usize>,
        private_responses: PrivateResponses,
    ) -> Self {
        match field.kind() {
            Kind::Message(_) if is_credential_name(field.name()) => Self::WrappedCredential,
            Kind::Message(entry)
                if field.is_map() && entry.fields().all(|entry_field| entry_field.kind() == Kind::String) =>
            {
                Self::TextMap(message_indexes[entry.full_name()])
            }
            Kind::Message(entry) if field.is_map() => Self::Map(message_indexes[entry.full_name()]),
            Kind::Message(message) => Self::Message(message_indexes[message.full_name()]),
            Kind::String | Kind::Bytes if is_credential_name(field.name()) => Self::Credential,
            Kind::String if private_responses.public_messages.contains(&field.parent_message().full_name()) => {
                Self::PublicText
            }
            Kind::String | Kind::Bytes => Self::Text,
            _ if field.is_list() => Self::RepeatedNumber,
            _ => Self::Number,
        }
    }
}

impl<'p> MessageScope<'p> {
    /// Whether a nested field may need scrubbing even if no text matches a secret pattern.
    pub fn requires_traversal(self) -> bool {
        self.is_private || self.message.is_some_and(|message| message.contains_credential)
    }

    pub fn has_descriptor(self) -> bool {
        self.message.is_some()
    }

    pub fn get_action_by_number(self, number: u32) -> FieldAction<'p> {
        self.resolve_action(self.message.and_then(|message| message.rules_by_number.get(&number).copied()))
    }

    pub fn get_action_by_name(self, name: &str) -> FieldAction<'p> {
        let rule = self.message.and_then(|message| message.rules_by_name.get(name).copied());
        self.resolve_action(rule.or_else(|| is_credential_name(name).then_some(FieldRule::Credential)))
    }

    /// Returns the action for a field that the schema lacks, or whose wire type differs from the schema's.
    pub fn get_unknown_field_action(self) -> FieldAction<'p> {
        if self.is_private { FieldAction::Clear } else { FieldAction::ScrubMessage(Self { message: None, ..self }) }
    }

    fn resolve_action(self, rule: Option<FieldRule>) -> FieldAction<'p> {
        let build_nested_scope =
            |message_index: usize| Self { message: Some(&self.plan.messages[message_index]), ..self };
        match rule {
            None => self.get_unknown_field_action(),
            Some(FieldRule::Credential) => FieldAction::Replace,
            Some(FieldRule::WrappedCredential) => FieldAction::Clear,
            Some(FieldRule::Text) if self.is_private => FieldAction::Clear,
            Some(FieldRule::Text | FieldRule::PublicText) => FieldAction::Redact,
            Some(FieldRule::Number) => FieldAction::KeepNumbers { is_repeated: false },
            Some(FieldRule::RepeatedNumber) => FieldAction::KeepNumbers { is_repeated: true },
            Some(FieldRule::Message(message_index)) => FieldAction::ScrubMessage(build_nested_scope(message_index)),
            Some(FieldRule::Map(message_index)) => {
                FieldAction::ScrubMap { entry: build_nested_scope(message_index), is_text: false }
            }
            Some(FieldRule::TextMap(message_index)) => {
                FieldAction::ScrubMap { entry: build_nested_scope(message_index), is_text: true }
            }
        }
    }
}
